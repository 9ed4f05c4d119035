"""The base class of controller kernels, and their common neuron model."""

import math
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from devdyn_agents.core.gene_map import Span
from devdyn_agents.core.snapshot import NetworkSnapshot, Node
from devdyn_envs.core.execution_modes import runs_in_python, runs_per_block, runs_per_robot
from devdyn_envs.kernel import (
    CounterRNG,
    Floats,
    Kernel,
    Mask,
    clear_state,
    clip,
    floats,
    fma,
    sigmoid,
    view_as_floats,
)

MAX_NEURONS = 256
POTENTIAL_LIMIT = 8.0
BIAS = Span(-5, 5)
TIME_CONSTANT = Span(1, 2)
FIXED_WEIGHT = Span(-5, 5)
SENSOR_INPUT_SCALE = 10.0
"""Scales an observation in [0, 1] to the input of a CTRNN's or chemical sensor neuron."""


class Brain(Kernel):
    """The state and step function of a controller. See ``Kernel`` for the execution model.

    Args:
        motors: The number of motor outputs.
    """

    def __init__(self, motors: int = 2) -> None:
        self.random = CounterRNG()
        self.motors = floats(motors)
        """The activation of each motor, in [0, 1]."""

    @runs_per_robot
    def birth(self, parameters: np.ndarray) -> None:
        """Initialize the state, which is all zeros, at the start of an episode.

        Args:
            parameters: One float32 row of ``CompiledPolicy.express``.
        """

    @runs_per_block
    def think(self, observation: Floats) -> None:
        """Advance one step, and set ``self.motors`` to activations in [0, 1].

        Args:
            observation: One reading for each sensor.
        """

    @runs_per_robot
    def mark(self) -> None:
        """Record the baseline against which ``measures`` counts changed synapses."""

    @runs_per_robot
    def measures(self) -> tuple[float, float]:
        """Return the structural metrics of the current episode.

        Returns:
            The structure term f_c, and the fraction of synapses changed since ``mark``.
        """
        return 1.0, 0.0

    @runs_in_python
    def snapshot(self, observation: list[float]) -> NetworkSnapshot | None:
        """Return the current state of one robot's network.

        Args:
            observation: The latest sensor readings.

        Returns:
            The nodes and links, or None if the controller has no network.
        """
        return None

    def has_nan_weight(self) -> Mask:
        """Return whether a plasticity rule has made a weight NaN, which motors would not show."""
        # False in every lane. A plain False would not be a mask.
        return self.motors[0] > math.inf

    def _pack_parameters(self, parameters: np.ndarray) -> np.ndarray:
        """Return rows of ``CompiledPolicy.express`` in the order that ``birth`` takes."""
        return parameters

    def _clear_lanes(self, mask: Mask) -> None:
        """Prepare the lanes in ``mask`` for ``start``, in the fused loop."""
        clear_state(self, mask)

    def start(self, seed: int, episode_index: int, parameters: np.ndarray) -> None:
        # Tasks use the even streams of a seed.
        self.random.seed(seed, 2 * episode_index + 1)
        self.birth(parameters)

    def action(self, motor: int) -> Floats:
        return fma(self.motors[motor], 2.0, -1.0)


class Neuron(Kernel):
    """A leaky integrator, stepped by Euler's method (Balaam 2006, equations 5.1, 5.2 and 8.8).

    Args:
        time_step: The integration step, in the unit of the time constant.
    """

    def __init__(self, time_step: float) -> None:
        self.time_step = time_step
        self.bias = floats()
        self.leak = floats()
        self.input = floats()
        self.potential = floats()
        self.firing_rate = floats()

    def birth(self, bias: float, time_constant: float) -> None:
        self.bias, self.leak, self.potential = bias, self.time_step / time_constant, 0.0
        self.firing_rate = sigmoid(bias)

    def integrate(self, noise: Floats) -> None:
        self.advance_potential(noise)
        self.update_firing_rate()

    def advance_potential(self, noise: Floats) -> None:
        delta = fma(self.leak, self.input - self.potential, noise)
        self.potential = clip(self.potential + delta, -POTENTIAL_LIMIT, POTENTIAL_LIMIT)

    def update_firing_rate(self) -> None:
        self.firing_rate = sigmoid(self.potential + self.bias)

    def to_node(
        self, kind: Literal["sensor", "neuron", "motor"] = "neuron", **position: Any
    ) -> Node:
        return Node(kind, self.firing_rate, potential=self.potential, **position)


class NamedParameters(Kernel):
    """A kernel with one float attribute for each of ``names``."""

    def __init__(self, names: Iterable[str]) -> None:
        for name in names:
            setattr(self, name, floats())


def read_into(genes: Kernel, parameters: np.ndarray, start: int) -> int:
    """Copy ``parameters[start:]`` into one lane's floats of ``genes``. Return the next offset."""
    values = view_as_floats(genes)
    for index in range(len(values)):
        values[index] = parameters[start + index]
    return start + len(values)
