"""The description of a layer stack: its layers, and the tensors that its parameters fill."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from devdyn_agents.gated.activations import ACTIVATIONS
from devdyn_envs.common.errors import DevDynError, make_unknown_name_error

MAX_LAYER_SIZE = 1024
MAX_LAYERS = 32
MAX_PARAMETERS = 4_000_000
"""A block of 16 lanes with this many parameters takes 256 MB."""
GATE_COUNTS = {"linear": 1, "gru": 3, "lstm": 4}
"""The number of weighted sums in one unit of each kind of layer that has weights."""


class LayerSpec(NamedTuple):
    """A layer. ``kind`` is a key of ``GATE_COUNTS`` or of ``ACTIVATIONS``."""

    kind: str
    input_size: int
    size: int
    arguments: tuple[float, ...] = ()
    """The settings of an activation."""

    @property
    def has_weights(self) -> bool:
        return self.kind in GATE_COUNTS

    @property
    def is_recurrent(self) -> bool:
        return self.has_weights and self.kind != "linear"


def parse_layer(text: str, input_size: int, motor_count: int) -> LayerSpec:
    """Parse ``"kind"`` or ``"kind:number..."``. A size defaults to ``motor_count``."""
    kind, *fields = text.split(":")
    if kind in GATE_COUNTS:
        size = ":".join(fields) if fields else str(motor_count)
        if not (size.isdecimal() and 1 <= int(size) <= MAX_LAYER_SIZE):
            raise DevDynError(
                f"In layers, a size must be an integer from 1 to {MAX_LAYER_SIZE:,}, got {text!r}."
            )
        return LayerSpec(kind, input_size, int(size))
    if kind not in ACTIVATIONS:
        raise make_unknown_name_error("layer", kind, [*GATE_COUNTS, *ACTIVATIONS])
    defaults = ACTIVATIONS[kind].defaults
    try:
        arguments = tuple(map(float, fields)) or defaults
    except ValueError:
        arguments = (math.nan,)
    if len(arguments) != len(defaults) or not all(map(math.isfinite, arguments)):
        raise DevDynError(f"In layers, {kind} takes {len(defaults)} finite numbers, got {text!r}.")
    return LayerSpec(kind, input_size, input_size, arguments)


def parse_layers(text: str, sensor_count: int, motor_count: int) -> list[LayerSpec]:
    """Parse a description such as ``"linear:32 tanh gru:32 linear"``.

    Raises:
        DevDynError: If a layer is invalid, or the last one does not have ``motor_count`` outputs.
    """
    layers: list[LayerSpec] = []
    for word in text.split():
        layers.append(parse_layer(word, layers[-1].size if layers else sensor_count, motor_count))
    if len(layers) > MAX_LAYERS or not any(layer.has_weights for layer in layers):
        raise DevDynError(
            f"layers must have at most {MAX_LAYERS} layers, among them a linear, GRU or LSTM "
            f"layer, got {text!r}."
        )
    if layers[-1].size != motor_count:
        raise DevDynError(
            f"The last layer must have {motor_count} outputs, one for each action or choice of "
            f"the env, got {layers[-1].size} in {text!r}."
        )
    if (parameter_count := count_parameters(layers)) > MAX_PARAMETERS:
        raise DevDynError(
            f"The layers must have at most {MAX_PARAMETERS:,} parameters, got "
            f"{parameter_count:,} in {text!r}."
        )
    return layers


def list_tensor_shapes(layers: Iterable[LayerSpec]) -> list[tuple[int, ...]]:
    """Return the shapes in parameter order: biases then weights, for the input then the state."""
    shapes: list[tuple[int, ...]] = []
    for layer in filter(lambda layer: layer.has_weights, layers):
        row_count = GATE_COUNTS[layer.kind] * layer.size
        for source_count in [layer.input_size, layer.size][: 1 + layer.is_recurrent]:
            shapes += [(row_count,), (row_count, source_count)]
    return shapes


def count_parameters(layers: Iterable[LayerSpec]) -> int:
    return sum(map(math.prod, list_tensor_shapes(layers)))


def iterate_tensors(layers: Iterable[LayerSpec], parameters: np.ndarray) -> Iterator[np.ndarray]:
    """Split a row of ``parameters`` into the tensors of ``list_tensor_shapes``."""
    start = 0
    for shape in list_tensor_shapes(layers):
        yield parameters[start : start + math.prod(shape)].reshape(shape)
        start += math.prod(shape)
