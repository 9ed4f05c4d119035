"""Times public interfaces on request, in the checkout that ``PYTHONPATH`` names.

    python -P benchmarks/interface_worker.py SCALE

It prints the directory of its packages, and the unit of each interface. Then, for each name that it
reads, it prints one rate, or an error. Everything is a line of JSON. It imports nothing from
``benchmarks`` and uses only documented names, so that it runs on other revisions.
"""

import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from functools import cache, partial
from pathlib import Path
from time import perf_counter
from typing import Any

import gymnasium as gym
import numpy as np

import devdyn_agents
import evolve

T_MAZE = "DevDyn-TMaze-v0"
FIRST_STEP_SCRIPT = f"import gymnasium; gymnasium.make('devdyn_envs:{T_MAZE}').reset()"
MIN_TRAINING_SECONDS = 0.3
scale = 1.0

type Workload = Callable[[], float]
"""Does the work, and returns its amount in the interface's unit."""


class TrainingStopped(Exception):
    """Raised by a callback, to end a run without its final scoring."""


def scale_count(count: int) -> int:
    return math.ceil(count * scale)


def sample_values(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)


def make_policy() -> Any:
    policy = devdyn_agents.make("plastic", T_MAZE)
    return policy.with_genome(sample_values(policy.genes))


def prepare_env_steps(task: str, step_count: int, render_mode: str | None = None) -> Workload:
    env, action = gym.make(task, render_mode=render_mode), np.float32([0.3, 0.5])

    def run_steps() -> float:
        env.reset(seed=0)
        for _ in range(scale_count(step_count)):
            if env.step(action)[2]:
                env.reset()
            if render_mode:
                env.render()
        return scale_count(step_count)

    return run_steps


def prepare_resets() -> Workload:
    env = gym.make(T_MAZE)
    return lambda: len([env.reset(seed=seed) for seed in range(scale_count(1500))])


def prepare_calls(target: Any, method: str, value: np.ndarray, call_count: int) -> Workload:
    """Return a workload that resets ``target``, and calls its ``method`` on a row or a batch."""
    function, row_count = getattr(target, method), len(np.atleast_2d(value))

    def run_calls() -> float:
        target.reset(seed=0)
        for _ in range(scale_count(call_count)):
            function(value)
        return scale_count(call_count) * row_count

    return run_calls


def prepare_vector_steps(env_count: int, step_count: int) -> Workload:
    envs = gym.make_vec(T_MAZE, env_count)
    return prepare_calls(envs, "step", sample_values(env_count, 2), step_count)


def prepare_actions(shape: tuple[int, ...], call_count: int) -> Workload:
    return prepare_calls(make_policy(), "act", abs(sample_values(*shape)), call_count)


def prepare_run(generation_count: int, is_saved: bool = False, **arguments: Any) -> Workload:
    arguments = {"workers": 1, "generations": scale_count(generation_count)} | arguments

    def run_evolution() -> float:
        with tempfile.TemporaryDirectory() as directory:
            out = directory if is_saved else None
            return evolve.run(T_MAZE, "plastic", out=out, progress=False, **arguments).steps

    return run_evolution


def prepare_evaluation(policy: Any, env: Any, episode_count: int, **arguments: Any) -> Workload:
    arguments |= {"lifetimes": scale_count(episode_count), "workers": 1, "progress": False}
    return lambda: evolve.evaluate(policy, env, **arguments).steps


def prepare_recording() -> Workload:
    record = partial(evolve.record, make_policy(), T_MAZE, every=round(16 / scale), progress=False)

    def record_video() -> float:
        with tempfile.TemporaryDirectory() as directory:
            return record(Path(directory, "video.mp4")).frames

    return record_video


def prepare_process(*arguments: str) -> Workload:
    def run_process() -> float:
        subprocess.run([sys.executable, "-P", *arguments], capture_output=True, check=True)
        return 1

    return run_process


INTERFACES: dict[str, tuple[str, Callable[[], Workload]]] = {
    "env.step, TMaze": ("steps", partial(prepare_env_steps, T_MAZE, 30_000)),
    "env.step, Discrimination": (
        "steps",
        partial(prepare_env_steps, "DevDyn-Discrimination-v0", 30_000),
    ),
    "env.reset": ("resets", prepare_resets),
    "env.render": ("frames", partial(prepare_env_steps, T_MAZE, 150, "rgb_array")),
    "Vector env of 1": ("steps", partial(prepare_vector_steps, 1, 24_000)),
    "Vector env of 64": ("steps", partial(prepare_vector_steps, 64, 12_000)),
    "Vector env of 1,024": ("steps", partial(prepare_vector_steps, 1024, 2400)),
    "policy.act": ("steps", partial(prepare_actions, (8,), 50_000)),
    "policy.act, batch of 1,024": ("steps", partial(prepare_actions, (1024, 8), 2000)),
    "evolve.run": ("steps", partial(prepare_run, 40)),
    "evolve.run, saved": ("steps", partial(prepare_run, 40, is_saved=True)),
    "evolve.run, cma-es": ("steps", partial(prepare_run, 20, optimizer="cma-es")),
    "evolve.run, two workers": ("steps", partial(prepare_run, 60, workers=2)),
    "evolve.run, short generations": (
        "steps",
        partial(prepare_run, 600, optimizer_args={"population": 6}, env_args={"maze_time": 15}),
    ),
    "evolve.evaluate": ("steps", lambda: prepare_evaluation(make_policy(), T_MAZE, 4000)),
    "evolve.evaluate, one trial": ("steps", lambda: prepare_evaluation(make_policy(), T_MAZE, 4)),
    "evolve.evaluate, wrapped env": (
        "steps",
        lambda: prepare_evaluation(make_policy(), gym.Wrapper(gym.make(T_MAZE)), 24),
    ),
    "evolve.evaluate, function": (
        "steps",
        partial(prepare_evaluation, lambda observation: observation[:2], T_MAZE, 32),
    ),
    "evolve.evaluate, batched function": (
        "steps",
        partial(prepare_evaluation, lambda batch: batch[:, :2], T_MAZE, 1000, num_envs=1000),
    ),
    "evolve.record": ("frames", prepare_recording),
    "devdyn --help": ("processes", partial(prepare_process, "-m", "evolve", "--help")),
    "Import to first reset": ("processes", partial(prepare_process, "-c", FIRST_STEP_SCRIPT)),
}


@cache
def get_warm_workload(name: str) -> Workload:
    workload = INTERFACES[name][1]()
    workload()  # Compile before timing.
    return workload


def measure_interface(name: str) -> float:
    workload = get_warm_workload(name)
    start_time = perf_counter()
    return workload() / (perf_counter() - start_time)


def measure_training(controller: str, unit_count: int) -> float:
    """Return the steps a second of the GA's generations after its first, on one core."""
    samples = []

    def record_generation(latest: Any) -> None:
        samples.append((latest.steps, perf_counter()))
        if samples[-1][1] - samples[0][1] > MIN_TRAINING_SECONDS * scale:
            raise TrainingStopped

    with suppress(TrainingStopped):
        evolve.run(
            T_MAZE,
            controller,
            controller_args={"neurons": unit_count},
            optimizer_args={"population": scale_count(30)},
            workers=1,
            callbacks=[record_generation],
            progress=False,
        )
    step_count, seconds = np.subtract(samples[-1], samples[0])
    return step_count / seconds


def serve_requests() -> None:
    """Answer each request: an interface's name, or the arguments of ``measure_training``."""
    units = {name: unit for name, (unit, _) in INTERFACES.items()}
    print(
        json.dumps({"root": str(Path(evolve.__file__).parent.parent), "units": units}), flush=True
    )
    for request in map(json.loads, sys.stdin):
        try:
            with redirect_stdout(sys.stderr):
                is_name = isinstance(request, str)
                rate = measure_interface(request) if is_name else measure_training(*request)
            reply = {"rate": rate}
        except Exception as error:  # Another revision may lack this interface.
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    scale = float(sys.argv[1])
    serve_requests()
