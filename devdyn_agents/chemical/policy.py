"""The chemical controller and its settings."""

import math
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from devdyn_agents.chemical.mappings import DIRECTION, MAPPINGS
from devdyn_agents.chemical.network import (
    PROPERTY_NAMES,
    ChemicalNetwork,
    compute_property_ranges,
)
from devdyn_agents.core.compiled_policy import CompiledPolicy
from devdyn_agents.core.presets import collect_task_defaults
from devdyn_envs.common.errors import DevDynError, make_unknown_name_error
from devdyn_envs.common.settings import Settings, setting


class ChemicalSettings(Settings):
    mapping: Literal["sines", "polynomial", "grid"] = setting(
        "grid", "The genotype mapping. On Orientation and Discrimination the default is `sines`."
    )
    time_input: bool = setting(
        True, "Pass the time input (equation 6.3) to the mapping. Off on those two tasks."
    )
    symmetric: bool = setting(
        True, "Mirror the chemicals and growth, if the robot has a mirror image. Off on those two."
    )
    neuron_radius: float = setting(
        0.1, "The radius in the unit square. On those two tasks, 0.05.", 0.02, 0.5
    )


class Chemical(CompiledPolicy):
    """A network that grows during an episode, in a square with two chemical gradients."""

    Arguments = ChemicalSettings
    task_defaults = collect_task_defaults("chemical")

    def prepare(self) -> None:
        self.mapping = MAPPINGS[self.settings.mapping](self.settings.time_input)
        symmetric, radius = self.settings.symmetric and self.mirrored, self.settings.neuron_radius
        self.brain = ChemicalNetwork(
            self.sensors, self.motors.count, self.mapping, symmetric, radius
        )
        self.genes = self.mapping.genes

    def express(self, genomes: np.ndarray) -> np.ndarray:
        return self.mapping.express(genomes)

    def get_growth_state(self) -> list[tuple[float, float]]:
        """Return each neuron's growth sum and growth angle.

        Returns:
            A pair per neuron. The angle is in radians from the direction of the motors, positive
            towards the robot's right, and NaN if the neuron has no energy.
        """
        network: Any = self._get_first_state().brain
        states = []
        for index in range(self.sensors.count, network.neuron_count):
            neuron = network.neurons[index]
            sign = -1 if network.symmetric and neuron.y < 0 else 1
            angle = (
                network.evaluate_property(DIRECTION, neuron, neuron.potential)
                if neuron.energy
                else math.nan
            )
            states.append((neuron.growth_sum, sign * math.pi * angle))
        return states

    def evaluate_mapping(
        self,
        property_name: str,
        position: tuple[float, float],
        potentials: Iterable[float],
        time: float = 0.5,
    ) -> np.ndarray:
        """Evaluate one property of the genotype mapping.

        Args:
            property_name: The property, such as ``"bias"``.
            position: The neuron's coordinates in the unit square.
            potentials: The potentials to evaluate at.
            time: The time input, in [0, 1].

        Returns:
            The property's values, with shape ``(len(potentials),)``.

        Raises:
            DevDynError: If the property is unknown, or ``position`` or ``time`` is out of range.
        """
        if property_name not in PROPERTY_NAMES:
            raise make_unknown_name_error("property", property_name, PROPERTY_NAMES)
        if not all(0 <= value <= 1 for value in (*position, time)):
            raise DevDynError(f"position and time must lie in [0, 1], got {position} and {time}.")
        network: Any = self.with_genome(self.genome)._get_first_state().brain
        neuron, mapping, index = (
            network.neurons[0],
            self.mapping,
            PROPERTY_NAMES.index(property_name),
        )
        neuron.x, neuron.y = position[0], position[1] - 0.5
        network.time = time if mapping.has_time_input else 0.0
        outputs = [network.evaluate_property(index, neuron, potential) for potential in potentials]
        return np.interp(outputs, (-1, 1), compute_property_ranges(mapping)[property_name])
