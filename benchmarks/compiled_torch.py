"""The compiled GRU against the same network in PyTorch."""

from functools import partial
from importlib.util import find_spec
from typing import Any

import gymnasium as gym

import devdyn_agents
import evolve
from benchmarks.tables import Table, Target
from benchmarks.timing import (
    T_MAZE,
    Options,
    SectionSkipped,
    measure_best_rates,
    pin_to_cores,
    time_call,
)
lazy from examples import gru_ppo

EPISODE_COUNT = 1000


class TorchPolicy:
    """Applies layers to a batch with no other work, which is the vector route's best case."""

    def __init__(self, modules: list) -> None:
        *self.encoder, self.gru, self.actor = modules

    def reset(self) -> None:
        self.state = None

    def act(self, observations: Any) -> Any:
        values = gru_ppo.torch.from_numpy(observations)[None]
        for module in self.encoder:
            values = module(values)
        values, self.state = self.gru(values, self.state)
        return self.actor(values[0]).clamp(-1, 1)


def sample_evaluation(policy: Any, env: gym.Env, episode_count: int) -> float:
    """Return the steps per second of a whole ``evolve.evaluate`` call."""
    arguments = {"lifetimes": episode_count, "num_envs": episode_count, "workers": 1}
    seconds, evaluation = time_call(evolve.evaluate, policy, env, progress=False, **arguments)
    return evaluation.steps / seconds


def measure_compiled_torch(options: Options) -> Table:
    if not find_spec("torch"):
        raise SectionSkipped("it needs the extra torch")
    torch, size, round_count = gru_ppo.torch, gru_ppo.HIDDEN_SIZE, options.get_round_count(5)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    agent, rows, targets = gru_ppo.Agent(8, 2), [], []
    for label, modules, env_args in [
        (f"GRU of {size}", [torch.nn.GRU(8, size), agent.actor], {}),
        ("`gru_ppo.py`'s policy", [agent.encoder, agent.gru, agent.actor], gru_ppo.ENV_ARGS),
    ]:
        env = gym.make(T_MAZE, **env_args)
        policies = TorchPolicy(modules), devdyn_agents.from_torch(modules, env)
        for policy in policies:
            sample_evaluation(policy, env, 4)  # Compile before timing.
        samplers = [partial(sample_evaluation, policy, env, EPISODE_COUNT) for policy in policies]
        with pin_to_cores(1):
            vector, fused = measure_best_rates(round_count, dict(enumerate(samplers))).values()
        rows.append([label, vector / 1e6, fused / 1e6, fused / vector])
        targets.append(Target(f"`from_torch` against batched PyTorch: {label}", fused / vector, 5))
    return Table(
        f"Million steps a second of a whole `evolve.evaluate` call, for {EPISODE_COUNT:,} episodes "
        f"of the T maze on one core, interleaved, best of {round_count}. PyTorch gets them as one "
        "batch. The example's policy has a linear encoder before its GRU, and `action_repeat=10`.",
        ["Network", "PyTorch, vector route", "`from_torch`, fused", "Ratio"],
        rows,
        targets,
    )
