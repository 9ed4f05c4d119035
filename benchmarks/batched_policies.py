"""The vector route against the Gymnasium route, for the same networks in NumPy and PyTorch."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from time import perf_counter
from typing import Any

import gymnasium as gym
import numpy as np

import evolve
from benchmarks.tables import Table, Target
from benchmarks.timing import (
    T_MAZE,
    Options,
    TrainingStopped,
    measure_best_rates,
    pin_to_cores,
    time_call,
)
from devdyn_agents import Policy

# Importing the example registers its controller, which the other sections must not see.
lazy from examples.batched_rnn import HIDDEN_SIZE, RNN, WEIGHT_SCALE

TORCH_HIDDEN_SIZE = 32
EPISODE_COUNT = 1000
SINGLE_EPISODE_COUNT = 50
"""The Gymnasium route's rate does not depend on the episode count, so it runs fewer."""
POPULATIONS = 30, 100
"""The GA's default, and a larger one."""


class SingleRNN(Policy):
    """The Elman network of ``examples/batched_rnn.py``, for one episode."""

    def prepare(self) -> None:
        self.input_size = HIDDEN_SIZE + self.sensors.count + 1
        self.genes = HIDDEN_SIZE * self.input_size + self.motors.count * HIDDEN_SIZE

    def reset(self, seed: int | None = None) -> None:
        hidden, output = np.split(WEIGHT_SCALE * self.genome, [HIDDEN_SIZE * self.input_size])
        self.hidden_weights = hidden.reshape(HIDDEN_SIZE, -1)
        self.output_weights = output.reshape(-1, HIDDEN_SIZE)
        self.inputs = np.zeros(self.input_size, np.float32)
        self.inputs[-1] = 1

    def act(self, observation: Any) -> np.ndarray:
        self.inputs[HIDDEN_SIZE:-1] = observation
        self.inputs[:HIDDEN_SIZE] = hidden = np.tanh(self.hidden_weights @ self.inputs)
        return np.tanh(self.output_weights @ hidden)


class SharedWeightRNN:
    """An Elman network with fixed weights, for one observation or a batch."""

    def __init__(self, sensor_count: int) -> None:
        rng = np.random.default_rng(0)
        shapes = (sensor_count, HIDDEN_SIZE), (HIDDEN_SIZE, HIDDEN_SIZE), (HIDDEN_SIZE, 2)
        self.weights = [rng.uniform(-1, 1, shape).astype(np.float32) for shape in shapes]

    def reset(self) -> None:
        self.hidden = np.zeros(HIDDEN_SIZE, np.float32)

    def act(self, observation: np.ndarray) -> np.ndarray:
        input_weights, hidden_weights, output_weights = self.weights
        self.hidden = np.tanh(observation @ input_weights + self.hidden @ hidden_weights)
        return np.tanh(self.hidden @ output_weights)


def make_torch_policy(sensor_count: int) -> Any:
    import torch
    from torch import nn

    torch.manual_seed(0)
    torch.set_num_threads(1)
    hidden_layer = nn.Linear(sensor_count, TORCH_HIDDEN_SIZE)
    return nn.Sequential(hidden_layer, nn.Tanh(), nn.Linear(TORCH_HIDDEN_SIZE, 2), nn.Tanh())


def sample_evaluation(policy: Any, episode_count: int, num_envs: int | None) -> float:
    """Return the steps per second of a whole ``evolve.evaluate`` call."""
    arguments = {"lifetimes": episode_count, "num_envs": num_envs, "progress": False}
    seconds, evaluation = time_call(evolve.evaluate, policy, T_MAZE, **arguments)
    return evaluation.steps / seconds


def sample_evolution(controller: type[Policy], population: int, generation_count: int) -> float:
    """Return the steps per second of ``generation_count`` generations, after the first."""
    samples = []

    def record_generation(generation: evolve.Generation) -> None:
        samples.append((perf_counter(), generation.steps))
        # The final scoring has larger batches, which would favour the vector route.
        if generation.generation > generation_count:
            raise TrainingStopped

    with suppress(TrainingStopped):
        evolve.run(
            T_MAZE,
            controller,
            optimizer_args={"population": population},
            callbacks=[record_generation],
            progress=False,
        )
    seconds, step_count = np.subtract(samples[-1], samples[0])
    return step_count / seconds


def measure_vector_route(options: Options) -> Table:
    round_count = options.get_round_count(3)
    single_count = options.scale_count(SINGLE_EPISODE_COUNT)
    sensor_count = gym.make(T_MAZE).get_wrapper_attr("sensors").count
    rows, targets = [], []

    def compare_routes(label: str, limit: float, *samplers: Callable[[], float]) -> None:
        with pin_to_cores(1):
            single, batched = measure_best_rates(round_count, dict(enumerate(samplers))).values()
        rows.append([label, single / 1e6, batched / 1e6, batched / single])
        targets.append(Target(f"{label}: batched against one at a time", batched / single, limit))

    policies = {"NumPy RNN": SharedWeightRNN(sensor_count)}
    if find_spec("torch"):
        policies["PyTorch MLP"] = make_torch_policy(sensor_count)
    for name, policy in policies.items():
        # Compile before timing.
        for num_envs in (None, 4):
            sample_evaluation(policy, 1, num_envs)
        compare_routes(
            f"Evaluating a {name}",
            30,
            partial(sample_evaluation, policy, single_count, None),
            partial(sample_evaluation, policy, EPISODE_COUNT, EPISODE_COUNT),
        )
    for population in POPULATIONS:
        compare_routes(
            f"Evolving a NumPy RNN, population {population}",
            50,
            partial(sample_evolution, SingleRNN, population, 1),
            partial(sample_evolution, RNN, population, options.scale_count(10)),
        )
    return Table(
        f"Million steps a second in the T maze on one core, interleaved, best of {round_count}. "
        f"Evaluation is the whole call: {EPISODE_COUNT:,} episodes in one batch, against "
        f"{single_count} one at a time. Evolution is the GA's generations after its first, with "
        f"four episodes for each genome. The RNNs have {HIDDEN_SIZE} hidden units, and the MLP has "
        f"{TORCH_HIDDEN_SIZE}.",
        ["Work", "Gymnasium route", "Vector route", "Ratio"],
        rows,
        targets,
    )
