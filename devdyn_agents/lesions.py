"""Policies with lesioned synapses."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol, TypeGuard, cast, runtime_checkable

import numpy as np

from devdyn_agents.core.brain import Brain
from devdyn_agents.core.compiled_policy import CompiledPolicy
from devdyn_agents.core.env_spec import EnvSpec
from devdyn_agents.core.policy import Policy
from devdyn_agents.core.snapshot import NetworkSnapshot, get_node_names
from devdyn_envs.common.errors import DevDynError, make_unknown_name_error
from devdyn_envs.kernel import Floats, Mask, floats


@runtime_checkable
class FixedTopology(Protocol):
    """The methods that a ``Brain`` defines to support lesions."""

    def ends(self) -> Iterator[tuple[int, int]]:
        """Yield the source and target node index of each synapse."""

    def scale_weights(self, factors: Floats) -> None:
        """Multiply each weight by its factor, in the order of ``ends``."""


class LesionedBrain(Brain):
    """Masks the weights of a brain. Its parameters are that brain's, then 1 or 0 per synapse."""

    def __init__(self, base_brain: Any, synapse_count: int) -> None:
        super().__init__(base_brain.motors.length)
        self.base_brain = base_brain
        self.weight_mask = floats(synapse_count)

    def start(self, seed: int, episode_index: int, parameters: np.ndarray) -> None:
        self.base_brain.start(seed, episode_index, parameters)
        self.read_mask(parameters)

    def read_mask(self, parameters: np.ndarray) -> None:
        for index in range(len(self.weight_mask)):
            self.weight_mask[index] = parameters[len(parameters) - len(self.weight_mask) + index]

    def think(self, observation: Floats) -> None:
        # Applied at every step, because plasticity would move a weight away from zero.
        self.base_brain.scale_weights(self.weight_mask)
        self.step_base_brain(observation)

    def step_base_brain(self, observation: Floats) -> None:
        self.base_brain.think(observation)
        for motor in range(len(self.motors)):
            self.motors[motor] = self.base_brain.motors[motor]

    def has_nan_weight(self) -> Mask:
        return self.base_brain.has_nan_weight()

    def snapshot(self, observation: list[float]) -> NetworkSnapshot:
        edges = zip(self.base_brain.ends(), self.weight_mask, strict=True)
        intact_edges = {edge for edge, factor in edges if factor}
        snapshot = self.base_brain.snapshot(observation)
        links = [link for link in snapshot.links if link[:2] in intact_edges]
        return snapshot._replace(links=links)


class ConstantLesionedBrain(LesionedBrain):
    """Masks the weights once, at birth, for a brain that sets ``_has_constant_weights``."""

    def start(self, seed: int, episode_index: int, parameters: np.ndarray) -> None:
        self.base_brain.start(seed, episode_index, parameters)
        self.read_mask(parameters)
        self.base_brain.scale_weights(self.weight_mask)

    def think(self, observation: Floats) -> None:
        self.step_base_brain(observation)


def has_fixed_wiring(policy: object) -> TypeGuard[CompiledPolicy]:
    """Return whether ``policy`` has the same synapses in every episode, and supports lesions."""
    return isinstance(policy, CompiledPolicy) and isinstance(policy.brain, FixedTopology)


class Lesioned(CompiledPolicy):
    """A policy with one gene per synapse, which is intact if its gene is above 0.

    Args:
        policy: The base policy, whose brain defines ``ends`` and ``scale_weights``.
        neurons: Neurons or sensors, such as ``"n0"``, whose outgoing synapses are all lesioned.
        synapses: The ``(source, target)`` names of other synapses to lesion.

    Raises:
        DevDynError: If ``policy`` has no fixed wiring, or a name is unknown.
    """

    def __init__(
        self, policy: Policy, neurons: Iterable[str] = (), synapses: Iterable[tuple[str, str]] = ()
    ) -> None:
        if not has_fixed_wiring(policy):
            raise DevDynError(f"policy must be a network with fixed wiring, got {policy!r}.")
        self.base_policy = policy
        snapshot = policy.with_genome(policy.genome).snapshot()
        assert snapshot
        names = get_node_names(snapshot.nodes)
        self.neurons = [name for name in names if name.startswith("n")]
        layers = defaultdict[int, list[str]](list)
        for name, node in zip(names, snapshot.nodes, strict=True):
            if node.kind == "neuron":
                layers[node.layer].append(name)
        self.mirror_pairs = policy._list_mirror_pairs(list(layers.values()))
        edges = cast(FixedTopology, policy.brain).ends()
        self.synapses = [(names[source], names[target]) for source, target in edges]
        super().__init__(EnvSpec(policy.sensors, policy.motors))
        self.genome = self.validate_genomes(self.build_lesion_genome(neurons, synapses), 1)
        self.origin = policy.origin

    def prepare(self) -> None:
        self.genes = len(self.synapses)
        brain = self.base_policy._get_lesionable_brain()
        is_constant = getattr(brain, "_has_constant_weights", False)
        self.brain = (ConstantLesionedBrain if is_constant else LesionedBrain)(brain, self.genes)

    def build_lesion_genome(
        self, neurons: Iterable[str] = (), synapses: Iterable[tuple[str, str]] = ()
    ) -> np.ndarray:
        """Return the genome that lesions only ``neurons`` and ``synapses``.

        Args:
            neurons: Neurons or sensors whose outgoing synapses are all lesioned.
            synapses: The ``(source, target)`` names of other synapses to lesion.

        Returns:
            Float32 with shape ``(genes,)``: 0 for a lesioned synapse and 1 for an intact one.

        Raises:
            DevDynError: If a name is unknown.
        """
        neurons = [neurons] if isinstance(neurons, str) else list(neurons)
        lesioned_edges, sources = set(map(tuple, synapses)), dict(self.synapses)
        for name in neurons:
            if name not in sources:
                raise make_unknown_name_error("neuron or sensor", name, sources)
        if unknown_edges := lesioned_edges - set(self.synapses):
            raise DevDynError(
                f"The network has no synapse {unknown_edges.pop()}. synapses must contain "
                f"(source, target) pairs such as {self.synapses[0]}."
            )
        is_intact = [not (edge in lesioned_edges or edge[0] in neurons) for edge in self.synapses]
        return np.array(is_intact, np.float32)

    def express(self, genomes: np.ndarray) -> np.ndarray:
        parameters = self.base_policy.express(self.base_policy.genome[None]).repeat(
            len(genomes), axis=0
        )
        return np.concatenate([parameters, genomes > 0], axis=1, dtype=np.float32)

    @property
    def name(self) -> str:
        return f"{self.base_policy.name}, cut"

    def save(self, path: str | Path) -> None:
        raise DevDynError("A lesioned policy cannot be saved. Save its base_policy.")
