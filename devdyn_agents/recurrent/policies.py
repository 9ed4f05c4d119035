"""The fixed, plastic and growth-and-pruning controllers."""

from typing import Any, ClassVar, cast

from devdyn_agents.core.brain import MAX_NEURONS, TIME_CONSTANT, Brain
from devdyn_agents.core.compiled_policy import CompiledPolicy
from devdyn_agents.core.gene_map import Span
from devdyn_agents.core.reward_sensor import RewardSensor, make_reward_sensor_setting
from devdyn_agents.recurrent.network import GrowthPruningNetwork, RecurrentNetwork
from devdyn_agents.recurrent.plasticity_rules import rules
from devdyn_agents.recurrent.pruning import PrunableSynapses
from devdyn_agents.recurrent.rule_settings import (
    RuleName,
    compute_rule_version,
    resolve_modulation_sensor,
)
from devdyn_agents.recurrent.synapses import PlasticSynapses, Synapses
from devdyn_agents.recurrent.wiring import Wiring
from devdyn_envs.common.provenance import is_builtin_module
from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.common.settings import Settings, like, setting

LONG_TIME_CONSTANT = Span(1, 150, logarithmic=True)


class NetworkSettings(Settings):
    """Settings common to networks with a fixed number of neurons."""

    neurons: int = setting(6, "The number of neurons.", 1, MAX_NEURONS)
    neuron_noise: float = setting(
        0.01, "Uniform noise of ± this on each step of a potential.", 0, 8
    )
    long_time_constants: bool = setting(
        False, "Time constants span 1 to 150 on a log scale (equation 8.13), not 1 to 2."
    )
    symmetric: bool = setting(True, "Mirrored parts share genes, if the robot has a mirror image.")
    substeps: int = setting(
        1, "The neurons' Euler steps in each step of the env. Noise keeps its variance.", 1, 100
    )
    _neutral_values: ClassVar[dict[str, Any]] = {"substeps": 1}


class NetworkPolicy(CompiledPolicy):
    """The base class of policies whose kernel is a ``RecurrentNetwork``."""

    def _set_network(self, network: RecurrentNetwork) -> None:
        span = LONG_TIME_CONSTANT if self.settings.long_time_constants else TIME_CONSTANT
        self.wire(network, network.build_gene_map(span, self.settings.symmetric and self.mirrored))

    def _create_wiring(self, may_share_genes: bool = True) -> Wiring:
        # A user's subclass may produce asymmetric parameters, or a mirror that Wiring cannot index.
        is_symmetric = (
            self.settings.symmetric
            and self.mirrored
            and is_builtin_module(type(self).__module__)
            and type(self.sensors).mirror is SensorLayout.mirror
        )
        shares_genes = may_share_genes and is_symmetric
        return Wiring(self.sensors, self.settings.neurons, self.motors.count, shares_genes)


class Fixed(NetworkPolicy):
    """A recurrent network whose weights are genes."""

    Arguments = NetworkSettings

    def prepare(self) -> None:
        self._set_network(self._create_network(self._create_wiring()))

    def _get_lesionable_brain(self) -> Brain:
        if type(self.brain) is not RecurrentNetwork:
            return self.brain
        return self._create_network(self._create_wiring(may_share_genes=False))

    def _create_network(self, wiring: Wiring) -> RecurrentNetwork:
        return RecurrentNetwork(self.sensors, Synapses(wiring), self.settings, RewardSensor())


class MediumFixed(Fixed):
    """A fixed network of 18 neurons with long time constants."""

    class Arguments(NetworkSettings):
        neurons: int = like(NetworkSettings, "neurons", 18)
        long_time_constants: bool = like(NetworkSettings, "long_time_constants", True)


class LargeFixed(Fixed):
    """A fixed network of 28 neurons with long time constants."""

    class Arguments(MediumFixed.Arguments):
        neurons: int = like(NetworkSettings, "neurons", 28)


class PlasticSettings(NetworkSettings):
    rule: RuleName = setting("hebbian", "The name of the plasticity rule.")
    reward_sensor: int | None = make_reward_sensor_setting()
    _neutral_values: ClassVar = NetworkSettings._neutral_values | {"reward_sensor": None}


class Plastic(NetworkPolicy):
    """A recurrent network whose weights start at random and change by evolved rules."""

    Arguments = PlasticSettings

    def prepare(self) -> None:
        rule, reward_sensor = rules[self.settings.rule], resolve_modulation_sensor(self)
        synapses = PlasticSynapses(self._create_wiring(), rule, self.sensors.time_step)
        self._set_network(RecurrentNetwork(self.sensors, synapses, self.settings, reward_sensor))

    def compute_code_version(self, attributes: dict[str, Any] | None = None) -> str:
        return compute_rule_version(self, attributes)


class GrowthPruningSettings(PlasticSettings):
    alive_at_birth: float = setting(
        1.0, "γ: the probability that a synapse is initially alive.", 0, 1
    )
    growth_rate: float = setting(
        0.2, "λ: the growth probability per second inside the growth window.", 0, 1
    )
    death_rate: float = setting(
        0.2, "μ: the pruning probability per second inside the death window.", 0, 1
    )
    guided_growth: bool = setting(
        True, "If false, any pruned synapse grows at rate λ, regardless of activity."
    )
    guided_death: bool = setting(
        True, "If false, any live synapse is pruned at rate μ, regardless of activity."
    )
    spontaneous_rate: float = setting(
        0.0, "The probability per second of growth or pruning, regardless of activity.", 0, 0.5
    )


class GrowthPruning(Plastic):
    """A plastic network whose synapses also grow and are pruned by evolved rules."""

    Arguments = GrowthPruningSettings

    def prepare(self) -> None:
        settings, time_step = self.settings, self.sensors.time_step
        rule, reward_sensor = rules[settings.rule], resolve_modulation_sensor(self)
        synapses = PrunableSynapses(self._create_wiring(), rule, time_step, settings)
        self._set_network(GrowthPruningNetwork(self.sensors, synapses, settings, reward_sensor))

    def get_prunable_mask(self) -> list[bool]:
        """Return whether each synapse can be pruned, by its death window or spontaneously.

        Returns:
            One flag per synapse, in the order of ``brain.ends()``.
        """
        settings, brain = (
            self.settings,
            cast(RecurrentNetwork, self.with_genome(self.genome)._get_first_state().brain),
        )
        return [
            bool(
                settings.spontaneous_rate
                or (settings.death_rate and brain.synapses.death_window[slot].is_satisfiable())
            )
            for slot in brain.synapses.wiring.slots
        ]


class NoisyGrowthPruning(GrowthPruning):
    """The thesis's growth and pruning 95*, whose synapses also flip spontaneously."""

    class Arguments(GrowthPruningSettings):
        alive_at_birth: float = like(GrowthPruningSettings, "alive_at_birth", 0.95)
        spontaneous_rate: float = like(GrowthPruningSettings, "spontaneous_rate", 0.001)
