"""Measure the speed of user kernels with run-time checks, relative to their speed without.

python benchmarks/checks.py [--rounds 15]

It times the task of examples/new_task.py and the compiled controller of docs/extending.md.
"""

import argparse
import os
import re
import statistics
from collections.abc import Callable
from pathlib import Path
from time import process_time

import gymnasium as gym
import numpy as np

import devdyn_agents
import devdyn_envs
import evolve

ROOT = Path(__file__).parent.parent
USER_TASK, BUILTIN_TASK = "Pursuit-v0", "DevDyn-TMaze-v0"
ENV_COUNT = 256
TARGET_RATIO = 0.7

type Workload = Callable[[], object]


def load_user_code() -> None:
    devdyn_envs.load_plugin(str(ROOT / "examples" / "new_task.py"))
    guide = (ROOT / "docs" / "extending.md").read_text("utf-8")
    blocks = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    exec(next(block for block in blocks if "class LeakyBrain" in block), {"__name__": "guide"})


def create_step_workload(env: gym.Env | gym.vector.VectorEnv, step_count: int) -> Workload:
    action = np.full(env.action_space.shape or (), 0.5, np.float32)

    def step_env() -> None:
        env.reset(seed=0)
        for _ in range(step_count):
            env.step(action)

    return step_env


def create_act_workload(shape: tuple[int, ...], step_count: int) -> Workload:
    policy = devdyn_agents.make("leaky", gym.make(BUILTIN_TASK))
    policy = policy.with_genome(np.full(policy.genes, 0.1))
    observation = np.full((*shape, policy.sensors.count), 0.5, np.float32)
    return lambda: [policy.act(observation) for _ in range(step_count)]


def create_fused_workload(env_id: str, controller: str) -> Workload:
    env = gym.make(env_id)
    arena = evolve.Arena(env, devdyn_agents.make(controller, env), workers=1)
    genomes = np.random.default_rng(0).uniform(-1, 1, (ENV_COUNT, arena.policy.genes))
    return lambda: arena.fitness(genomes, seed=0)


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "Pursuit, env.step": lambda: create_step_workload(gym.make(USER_TASK).unwrapped, 599),
    "Pursuit, vector step": lambda: create_step_workload(gym.make_vec(USER_TASK, ENV_COUNT), 2000),
    "Pursuit and plastic, fused": lambda: create_fused_workload(USER_TASK, "plastic"),
    "Pursuit and leaky, fused": lambda: create_fused_workload(USER_TASK, "leaky"),
    "TMaze and leaky, fused": lambda: create_fused_workload(BUILTIN_TASK, "leaky"),
    "leaky, policy.act": lambda: create_act_workload((), 10_000),
    "leaky, batched policy.act": lambda: create_act_workload((ENV_COUNT,), 2000),
}


def measure_ratios(create_workload: Callable[[], Workload], round_count: int) -> list[float]:
    """Return, for each round, the CPU time without checks divided by the time with them."""
    workloads = {}
    for setting in "0", "1":
        os.environ["DEVDYN_CHECKS"] = setting
        workloads[setting] = create_workload()
        workloads[setting]()  # This compiles the programs, and so fixes the setting.

    def measure_time(setting: str) -> float:
        start = process_time()
        workloads[setting]()
        return process_time() - start

    return [measure_time("0") / measure_time("1") for _ in range(round_count)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=15)
    round_count = parser.parse_args().rounds
    load_user_code()
    print(f"Speed with checks over speed without. The target is {TARGET_RATIO:.0%}.\n")
    print("| Workload | Median | Range |\n|---|---|---|")
    for name, create_workload in WORKLOADS.items():
        ratios = measure_ratios(create_workload, round_count)
        median = statistics.median(ratios)
        print(f"| {name} | {median:.0%} | {min(ratios):.0%} to {max(ratios):.0%} |", flush=True)


if __name__ == "__main__":
    main()
