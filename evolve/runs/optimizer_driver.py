"""A run's calls to its optimiser, each seeded by its generation."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from devdyn_envs.common.validation import validate_integer
from evolve.rollouts.outcomes import Outcomes
from evolve.runs.checkpoint import SerializedState
from evolve.runs.components import RunComponents
from evolve.runs.generation import decode_genotypes
from evolve.runs.plugin_invoker import call_plugin, uses_global_random
from evolve.runs.requests import SCORING_EPISODES, check_request_size

MAX_TRIALS = 10**6
RESTORE_CALL, ASK_CALL, TELL_CALL = OPTIMIZER_CALLS = range(3)
"""Offsets of the optimiser's ``call_index`` within a generation."""


def count_training_episodes(components: RunComponents) -> int:
    """Return the episodes for each genotype that the optimiser has just proposed."""
    optimizer = components.optimizer
    trial_count = call_plugin(optimizer, optimizer.trials)
    if type(trial_count) is not int or trial_count < 1:
        label = f"trials() of the optimizer {optimizer.name!r}"
        trial_count = validate_integer(label, trial_count, 1, MAX_TRIALS)
    return trial_count * components.trial.lifetimes


def check_population_size(components: RunComponents) -> None:
    """Reject at the start a population that would be too large to score at the end."""
    scoring_count = components.trial.round_up_to_trials(SCORING_EPISODES)
    population = getattr(components.optimizer.settings, "population", 1)
    check_request_size(population, count_training_episodes(components))
    finalist_count = components.optimizer.max_finalists or population
    initial_count = len(components.initial_finalists)
    has_target = components.config.target_fitness is not None
    check_request_size(finalist_count + initial_count + has_target, scoring_count)


class OptimizerDriver:
    """Each ``generation`` argument is the number of generations that the run has completed."""

    def __init__(self, components: RunComponents) -> None:
        self._components, self._optimizer = components, components.optimizer
        self._is_seeded = uses_global_random(components.optimizer)
        self._can_prefetch = "_prefetch" in vars(type(components.optimizer))
        """It is not inherited, since a subclass could draw from ``rng`` between the two calls."""
        self._rng_state_before_prefetch: Mapping[str, Any] | None = None

    def start(self) -> None:
        """Give the optimiser the run's initial genomes, if it has any."""
        if (genomes := self._components.initial_genomes) is not None:
            self._call(0, RESTORE_CALL, self._optimizer.start_from, genomes.copy())

    def ask(self, generation: int) -> tuple[np.ndarray, float]:
        """Return the next genomes, and the mean length of their genotypes."""
        optimizer, self._rng_state_before_prefetch = self._optimizer, None
        genotypes = self._call(generation, ASK_CALL, optimizer.ask)
        genomes = decode_genotypes(self._components, genotypes, generation)
        length = sum(map(len, genotypes)) / len(genomes) if optimizer.takes_fields else 0
        return genomes, length or optimizer.problem.genes

    def prefetch(self) -> None:
        """Do the part of the next ``ask`` that needs no fitness, unless it has been done."""
        if self._can_prefetch and self._rng_state_before_prefetch is None:
            self._rng_state_before_prefetch = self._optimizer.rng.bit_generator.state
            self._optimizer._prefetch()

    def _undo_prefetch(self) -> None:
        if self._rng_state_before_prefetch is not None:
            self._optimizer._discard_prefetched()
            self._optimizer.rng.bit_generator.state = self._rng_state_before_prefetch
            self._rng_state_before_prefetch = None

    def tell(self, generation: int, outcomes: Outcomes, fitness: np.ndarray) -> None:
        self._call(generation, TELL_CALL, self._update_optimizer, outcomes, fitness)

    def _update_optimizer(self, outcomes: Outcomes, fitness: np.ndarray) -> None:
        self._optimizer.observe(outcomes)
        # The optimiser may modify the array.
        self._optimizer.tell(fitness.copy())

    def ask_finalists(self, generation: int) -> np.ndarray:
        self._undo_prefetch()
        finalists = self._call(generation, ASK_CALL, self._optimizer.finalists)
        return decode_genotypes(self._components, finalists, generation)

    def serialize(self) -> SerializedState:
        self._undo_prefetch()
        optimizer = self._optimizer
        rng_state = optimizer.rng.bit_generator.state
        return call_plugin(
            optimizer, lambda: SerializedState.from_value([rng_state, optimizer.state()])
        )

    def restore(self, generation: int, serialized: SerializedState) -> None:
        def restore_optimizer() -> None:
            rng_state, state = serialized.deserialize()
            self._optimizer.restore(state)
            self._optimizer.rng.bit_generator.state = rng_state

        self._call(generation, RESTORE_CALL, restore_optimizer)

    def _call(self, generation: int, offset: int, method: Callable, *arguments: Any) -> Any:
        optimizer, invoker = self._optimizer, self._components.invoker
        call_index = len(OPTIMIZER_CALLS) * generation + offset
        if self._is_seeded:
            return invoker.call_seeded(optimizer, call_index, method, *arguments)
        if offset == ASK_CALL and optimizer._seed_legacy_rng:
            optimizer._seed_legacy_rng(invoker.get_seed(optimizer, call_index))
        return call_plugin(optimizer, method, *arguments)
