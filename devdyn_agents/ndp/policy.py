"""The ``ndp`` controller: its arguments and its genome."""

import numpy as np

from devdyn_agents.core.compiled_policy import CompiledPolicy
from devdyn_agents.core.gene_map import GeneMap, Span, find_mirror_indices
from devdyn_agents.core.reward_sensor import make_reward_sensor_setting, resolve_reward_sensor
from devdyn_agents.ndp.network import DevelopingNetwork
from devdyn_agents.ndp.programs import NodeProgram, SynapseProgram
from devdyn_envs.common.settings import Settings, setting

EMBEDDING = Span(-1, 1)
NODE_BIAS = Span(-3, 3)


class NDPSettings(Settings):
    neurons: int = setting(4, "The number of hidden neurons.", 1, 64)
    features: int = setting(4, "The length of each node's state vector.", 2, 16)
    alive_at_birth: float = setting(0.5, "The probability that a synapse is initially alive.", 0, 1)
    symmetric: bool = setting(True, "Mirrored parts share genes, if the robot has a mirror image.")
    reward_sensor: int | None = make_reward_sensor_setting()


class NDP(CompiledPolicy):
    """A network whose synapses are grown, pruned and reweighted by evolved local networks."""

    Arguments = NDPSettings

    def prepare(self) -> None:
        settings, feature_count = self.settings, self.settings.features
        reward_sensor = resolve_reward_sensor(self)
        brain = DevelopingNetwork(self.sensors, self.motors.count, settings, reward_sensor)
        mirrored = settings.symmetric and self.mirrored
        mirror_indices = find_mirror_indices(
            mirrored, self.sensors.mirror(), *brain.layer_sizes[1:]
        )
        program_spans = NodeProgram.list_spans(feature_count) + SynapseProgram.list_spans(
            feature_count
        )
        parts: list[tuple] = [("programs", "programs", program_spans)]
        for node, mirror_index in enumerate(mirror_indices):
            bias = NODE_BIAS if node >= self.sensors.count else Span(0, 0)
            side = np.sign(node - mirror_index) if mirrored else 1
            parts.append(
                (node, mirror_index, [bias, Span(side, side), *[EMBEDDING] * feature_count])
            )
        self.wire(brain, GeneMap(parts))
