"""Policies that are a stack of linear, GRU and LSTM layers."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from devdyn_agents.core.brain import Brain
from devdyn_agents.core.compiled_policy import CompiledPolicy
from devdyn_agents.gated.architecture import (
    LayerSpec,
    count_parameters,
    list_tensor_shapes,
    parse_layers,
)
from devdyn_agents.gated.network import SharedStackNetwork, StackNetwork
from devdyn_agents.gated.packed_network import PackedStackNetwork
from devdyn_agents.gated.torch_modules import build_modules
from devdyn_envs.common.errors import DevDynError
from devdyn_envs.common.settings import Settings, setting

DEFAULT_WEIGHT_GAIN = 4.0
MAX_RANGE = 2.0**127
MIN_SHARED_PARAMETERS = 1000
"""Below this count, a copy for each lane is nearly as fast, and needs no second compilation."""
MIN_PACKED_PARAMETERS = 2000
"""Below this count, padding and partly filled groups cost more than the cache misses save."""


class StackPolicy(CompiledPolicy):
    """The base class of policies whose kernel is a ``StackNetwork``."""

    _layers: list[LayerSpec]
    _weight_limit: float
    _shared_brain: tuple[np.ndarray, Brain] | None = None
    """The latest result of ``_get_shared_brain``, after the genome that it was built from."""

    def to_torch(self) -> list[Any]:
        """Convert the network to PyTorch, as ``devdyn_agents.to_torch`` does.

        Returns:
            A float32 CPU module for each layer, in order.
        """
        return build_modules(self._layers, self.compute_parameters(self.genome[None])[0])

    def _create_network(self) -> StackNetwork:
        return StackNetwork(self._layers, self.motors, self._weight_limit)

    def _get_lesionable_brain(self) -> Brain:
        # A lesion breaks the symmetry that lets mirrored rows share their storage.
        return self._create_network() if type(self.brain) is StackNetwork else self.brain

    def _get_fused_brain(self, width: int) -> Brain:
        parameter_count = count_parameters(self._layers)
        if type(self.brain) is not StackNetwork or parameter_count < MIN_PACKED_PARAMETERS:
            return self.brain
        return PackedStackNetwork(self._layers, self.motors, width)

    def _get_shared_brain(self) -> Brain:
        parameter_count = count_parameters(self._layers)
        if type(self.brain) is not StackNetwork or parameter_count < MIN_SHARED_PARAMETERS:
            return self.brain
        if not (self._shared_brain and self._shared_brain[0] is self.genome):
            parameters = self.compute_parameters(self.genome[None])[0]
            brain = SharedStackNetwork(self._layers, self.motors, self._weight_limit, parameters)
            self._shared_brain = self.genome, brain
        return self._shared_brain[1]


def list_default_ranges(layers: list[LayerSpec]) -> list[float]:
    """Return a range for each tensor: 1 for biases, and for weights one that suits the fan-in."""
    return [
        DEFAULT_WEIGHT_GAIN / math.sqrt(shape[1]) if len(shape) == 2 else 1.0
        for shape in list_tensor_shapes(layers)
    ]


class LayerStack(StackPolicy):
    """Any sequence of linear, GRU, LSTM and activation layers, as ``from_torch`` returns."""

    class Arguments(Settings):
        layers: str = setting(
            "linear:8 tanh gru:8 linear",
            "Layers from the sensors on, each with its size. The last size may be omitted.",
        )
        ranges: tuple[Annotated[float, Field(gt=0, le=MAX_RANGE)], ...] = setting(
            (), "Each tensor's value at a gene of 1. By default, it depends on the fan-in."
        )

    def prepare(self) -> None:
        self._layers = parse_layers(self.settings.layers, self.sensors.count, self.motors.count)
        shapes = list_tensor_shapes(self._layers)
        ranges = np.array(self.settings.ranges or list_default_ranges(self._layers), np.float32)
        if len(ranges) != len(shapes):
            raise DevDynError(
                f"ranges must have {len(shapes)} numbers, one for each bias vector and weight "
                f"matrix of layers={self.settings.layers!r}, got {len(ranges)}."
            )
        self._gene_scales = ranges.repeat([math.prod(shape) for shape in shapes])
        self._weight_limit = float(ranges[1::2].max())
        self.brain, self.genes = self._create_network(), len(self._gene_scales)

    def express(self, genomes: np.ndarray) -> np.ndarray:
        return genomes * self._gene_scales

    def _list_mirror_pairs(self, layers: list[list[str]]) -> list[tuple[str, str]]:
        return []
