"""The controllers of ``jax_t_maze``. Robots are on the last axis of every array.

A step has two parts. ``compute_motors`` returns the motor activations and any pending state, which
the loop carries, and ``update`` then returns the next state.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

RAY_COUNT, SENSOR_COUNT, NEURON_COUNT, MOTOR_COUNT = 6, 8, 6, 2
SOURCE_COUNT = SENSOR_COUNT + NEURON_COUNT
WEIGHT_GAIN, BIAS_RANGE, MAX_TIME_CONSTANT = 8.0, 4.0, 150.0
"""The defaults of DevDyn's GRU."""


def list_mirror_indices(neuron_count: int) -> list[int]:
    """Return the mirror image of each ray, signal and neuron."""
    neurons = range(SENSOR_COUNT, SENSOR_COUNT + neuron_count)
    return [*reversed(range(RAY_COUNT)), RAY_COUNT + 1, RAY_COUNT, *reversed(neurons)]


def assign_genes(*parts: tuple[tuple[int, ...], tuple]) -> tuple[int, list[np.ndarray]]:
    """Return the gene count, and the gene indices of each ``(shape, mirroring index)``."""
    gene_count, gene_indices = 0, []
    for shape, mirror in parts:
        ids = np.arange(np.prod(shape)).reshape(shape)
        unique_ids, indices = np.unique(np.minimum(ids, ids[mirror]), return_inverse=True)
        gene_indices.append(gene_count + indices)
        gene_count += len(unique_ids)
    return gene_count, gene_indices


def sum_inputs(weights: Array, sources: Array) -> Array:
    return (weights * sources[:, None]).sum(axis=0)


def update_weights(weights: Array, genes: Array, pre: Array, post: Array) -> Array:
    pre = pre[:, None]
    drive = (genes[2] * pre + genes[1]) * post + genes[0] * pre
    return jnp.clip(weights + 0.5 * (drive - abs(drive) * weights / 8), -8, 8)


class PlasticState(NamedTuple):
    potentials: Array
    rates: Array
    neuron_weights: list[Array]
    motor_weights: Array


class Plastic:
    """DevDyn's ``plastic``."""

    block_size = 32
    """The robots in a block, whose weights then stay in the L1 cache."""

    def __init__(self) -> None:
        self.gene_count, self.gene_indices = assign_genes(
            ((2, NEURON_COUNT), np.s_[:, ::-1]),
            ((3, SOURCE_COUNT, NEURON_COUNT), np.s_[:, list_mirror_indices(NEURON_COUNT), ::-1]),
            ((3, NEURON_COUNT, MOTOR_COUNT), np.s_[:, ::-1, ::-1]),
        )

    def initialize(self, genes: Array, sample: Callable[..., Array]) -> tuple[tuple, PlasticState]:
        """Return the parameters and the state. ``sample(stream_id, *shape)`` returns noise."""
        neuron_genes, synapse_genes, motor_genes = (genes[part] for part in self.gene_indices)
        bias, leak = 5 * neuron_genes[0], 0.5 / (1.5 + 0.5 * neuron_genes[1])
        # Joining the three kinds of source in one array would stop XLA from vectorising.
        synapse_genes = jnp.split(synapse_genes, [RAY_COUNT, SENSOR_COUNT], axis=1)
        state = PlasticState(
            jnp.zeros_like(bias),
            jax.nn.sigmoid(bias),
            jnp.split(8 * sample(1, SOURCE_COUNT, NEURON_COUNT), [RAY_COUNT, SENSOR_COUNT]),
            8 * sample(2, NEURON_COUNT, MOTOR_COUNT),
        )
        return (bias, leak, synapse_genes, motor_genes), state

    def compute_motors(
        self, parameters: tuple, state: PlasticState, rays: Array, signals: Array
    ) -> tuple[Array, tuple]:
        motors = jnp.clip(sum_inputs(state.motor_weights, state.rates), 0, 1)
        return motors, (rays, signals, motors)

    def update(
        self, parameters: tuple, state: PlasticState, pending: tuple, noise: Array
    ) -> PlasticState:
        (bias, leak, synapse_genes, motor_genes), (rays, signals, motors) = parameters, pending
        sources = rays, signals, state.rates
        drive = sum(map(sum_inputs, state.neuron_weights, sources, strict=True))
        change = leak * (drive - state.potentials)
        potentials = jnp.clip(state.potentials + change + 0.01 * noise, -8, 8)
        rates = jax.nn.sigmoid(potentials + bias)
        neuron_weights = list(
            map(
                update_weights,
                state.neuron_weights,
                synapse_genes,
                sources,
                [rates] * 3,
                strict=True,
            )
        )
        motor_weights = update_weights(state.motor_weights, motor_genes, state.rates, motors)
        return PlasticState(potentials, rates, neuron_weights, motor_weights)


class GRU:
    """DevDyn's ``gru``."""

    block_size = 32

    def __init__(self, unit_count: int) -> None:
        self.unit_count = unit_count
        self.gene_count, self.gene_indices = assign_genes(
            ((4, unit_count), np.s_[:, ::-1]),
            (
                (3, SENSOR_COUNT + unit_count, unit_count),
                np.s_[:, list_mirror_indices(unit_count), ::-1],
            ),
            ((MOTOR_COUNT,), np.s_[::-1]),
            ((unit_count, MOTOR_COUNT), np.s_[::-1, ::-1]),
        )

    def initialize(self, genes: Array, sample: Callable[..., Array]) -> tuple[tuple, Array]:
        size, last_unit = self.unit_count, self.unit_count - 1
        biases, weights, motor_biases, motor_weights = (genes[part] for part in self.gene_indices)
        distances = np.minimum(np.arange(size), last_unit - np.arange(size))
        centres = np.zeros((4, size, 1), np.float32)
        centres[1, :, 0] = (1 - distances / max(last_unit // 2, 1)) * np.log(MAX_TIME_CONSTANT - 1)
        fan_ins = np.float32([SENSOR_COUNT] * SENSOR_COUNT + [size] * size)[:, None, None]
        gate_weights = [
            jnp.split(gate * (WEIGHT_GAIN / fan_ins**0.5), [RAY_COUNT, SENSOR_COUNT])
            for gate in weights
        ]
        motor_weights *= WEIGHT_GAIN / size**0.5
        parameters = list(BIAS_RANGE * biases + centres), gate_weights, motor_biases, motor_weights
        return parameters, jnp.zeros_like(biases[0])

    def compute_motors(
        self, parameters: tuple, hidden: Array, rays: Array, signals: Array
    ) -> tuple[Array, Array]:
        biases, gate_weights, motor_biases, motor_weights = parameters
        # Without the barriers, XLA recomputes a value in each of its consumers.
        sources = *lax.optimization_barrier((rays, signals)), hidden
        reset, update, candidate = lax.optimization_barrier(
            [list(map(sum_inputs, weights, sources, strict=True)) for weights in gate_weights]
        )
        reset = jax.nn.sigmoid(sum(reset) + biases[0])
        update = jax.nn.sigmoid(sum(update) + biases[1])
        candidate = jnp.tanh(sum(candidate[:2]) + biases[2] + reset * (candidate[2] + biases[3]))
        hidden = lax.optimization_barrier(candidate + update * (hidden - candidate))
        actions = sum_inputs(motor_weights, hidden) + motor_biases
        return jnp.clip(0.5 * actions + 0.5, 0, 1), hidden

    def update(self, parameters: tuple, hidden: Array, pending: Array, noise: Array) -> Array:
        return pending


type Network = Plastic | GRU
