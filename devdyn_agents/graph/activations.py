"""The activation functions of a graph's nodes, with the gains and clamps of neat-python."""

from typing import Literal, get_args

from devdyn_envs.kernel import (
    Floats,
    Ints,
    any_lane,
    clip,
    exp,
    maximum,
    sigmoid,
    sin_cos,
    tanh,
    where,
)

type Activation = Literal["tanh", "sigmoid", "relu", "identity", "clamped", "abs", "sin", "gauss"]
ACTIVATIONS: tuple[Activation, ...] = get_args(Activation.__value__)
TANH, SIGMOID, RELU, IDENTITY, CLAMPED, ABS, SIN, GAUSS = range(len(ACTIVATIONS))
MAX_NODE_INPUT = 1e30
"""Keeps a cycle of unbounded nodes finite, as ``EdgeList.propagate`` requires."""


def apply_activation(activation: Ints, node_input: Floats) -> Floats:
    """Apply in each lane the function whose index in ``ACTIVATIONS`` is ``activation``."""
    z = clip(node_input, -MAX_NODE_INPUT, MAX_NODE_INPUT)
    output = z
    if any_lane(activation == TANH):
        output = where(activation == TANH, tanh(2.5 * z), output)
    if any_lane(activation == SIGMOID):
        output = where(activation == SIGMOID, sigmoid(5.0 * z), output)
    if any_lane(activation > SIGMOID):
        output = where(activation == RELU, maximum(z, 0.0), output)
        output = where(activation == CLAMPED, clip(z, -1.0, 1.0), output)
        output = where(activation == ABS, abs(z), output)
        if any_lane(activation == SIN):
            output = where(activation == SIN, sin_cos(clip(5.0 * z, -60.0, 60.0))[0], output)
        if any_lane(activation == GAUSS):
            clamped = clip(z, -3.4, 3.4)
            output = where(activation == GAUSS, exp(-5.0 * clamped * clamped), output)
    return output
