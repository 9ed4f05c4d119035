"""The thesis's fitness terms."""

from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_agents import GrowthPruning, Policy
from devdyn_agents.recurrent.network import GrowthPruningNetwork
from devdyn_envs import DevDynError
from devdyn_envs.core.env import get_task
from evolve.plugins import FitnessTerm
from evolve.rollouts.outcomes import Outcomes

_compute_base_measures = GrowthPruningNetwork.measures


class SelectionForChange(FitnessTerm):
    """Rewards synapses that grow or die after the task's milestone: equations 8.23 and 8.24."""

    uses_global_random = False

    def check(self, controller: Policy, env: gym.Env) -> None:
        if not ((task := get_task(env)) and task.has_milestone):
            raise DevDynError(
                f"{self.name} needs a task with a milestone, such as PredictableChange."
            )
        if not isinstance(controller, GrowthPruning):
            raise DevDynError(f"{self.name} needs synapses that grow and die: growth-pruning.")

    def apply(self, outcomes: Outcomes, genomes: np.ndarray) -> np.ndarray:
        return (0.5 + np.minimum(outcomes.changed, 0.5)) * outcomes.fitness


class ConnectivityNetwork(GrowthPruningNetwork):
    """A growth-and-pruning network whose structure term is its fraction of live synapses."""

    def measures(self) -> tuple[float, float]:
        alive_count = 0
        for index in range(self.count_synapses()):
            alive_count += self.synapses.alive[index]
        return alive_count / self.count_synapses(), _compute_base_measures(self)[1]


class SelectionForConnectivity(FitnessTerm):
    """Scales fitness by the fraction of synapses that are alive at the end of the lifetime.

    Balaam (2006, section 10.1.2) gives no equation. For a fitness f and a fraction c, this returns
    ``f - |f| (1 - c)``, so that missing synapses also lower a negative fitness.
    """

    uses_global_random = False

    def check(self, controller: Policy, env: gym.Env) -> None:
        if not (
            isinstance(controller, GrowthPruning)
            and type(controller.brain) in (GrowthPruningNetwork, ConnectivityNetwork)
        ):
            raise DevDynError(
                f"{self.name} needs synapses that grow and die: controller must be "
                f"growth-pruning, got {controller.name}."
            )
        if (task := get_task(env)) and task.trial.structure:
            raise DevDynError(
                f"{self.name} replaces the structure term, so the task's trial must give that "
                f"a weight of 0, got {task.trial.structure:g}."
            )

    def _adapt_controller(self, controller: Any) -> Policy:
        """Return a copy whose structure term is its connectivity."""
        adapted = controller.with_genome(controller.genome)
        adapted.brain = object.__new__(ConnectivityNetwork)
        vars(adapted.brain).update(vars(controller.brain))
        return adapted

    def apply(self, outcomes: Outcomes, genomes: np.ndarray) -> np.ndarray:
        return outcomes.fitness - np.abs(outcomes.fitness) * (1 - outcomes.structure)
