"""Advancing runs that differ only in their seed together, so that their episodes share blocks."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from time import perf_counter

import numpy as np

from devdyn_envs.common.provenance import is_builtin_module
from evolve.rollouts.arena import Arena
from evolve.runs.components import RunComponents
from evolve.runs.loop import EvolutionLoop
from evolve.runs.optimizer_driver import count_training_episodes
from evolve.runs.requests import EpisodeRequest, Stage

MAX_MERGED_EPISODES = 512
"""In a generation of one run. With more, the idle lanes of its last block cost at most 3%."""


class SharedClock:
    """Seconds of one run, out of ``run_count`` that share a process equally."""

    def __init__(self, run_count: int) -> None:
        self.run_count, self._seconds, self._read_time = run_count, 0.0, perf_counter()

    def __call__(self) -> float:
        previous_time, self._read_time = self._read_time, perf_counter()
        self._seconds += (self._read_time - previous_time) / self.run_count
        return self._seconds


def can_merge(components: RunComponents, arena: Arena) -> bool:
    """Return whether ``arena`` can evaluate this run's other seeds too, and whether that helps."""
    population = getattr(components.optimizer.settings, "population", MAX_MERGED_EPISODES)
    return (
        arena.route == "fused"
        # A user's encoding could make the controller depend on the seed.
        and is_builtin_module(type(components.encoding).__module__)
        and population * count_training_episodes(components) <= MAX_MERGED_EPISODES
    )


def iterate_merged_chunks(loops: Sequence[EvolutionLoop], arena: Arena) -> Iterator[None]:
    """Complete the next request of each of ``loops``, and yield after each chunk of episodes."""
    groups: dict[Hashable, list[tuple[EvolutionLoop, EpisodeRequest]]] = defaultdict(list)
    for loop in loops:
        if request := loop.get_request():
            groups[_get_merge_key(loop, request)].append((loop, request))
    for group in groups.values():
        first = group[0][1]
        assert first.task
        arena.set_task(first.task)
        genomes = np.concatenate([request.genomes for _, request in group])
        seeds = np.concatenate([request.seeds for _, request in group])
        for table in arena.iterate_chunks(genomes, seeds, first.completed_count):
            for loop, request in group:
                if row_count := min(request.seeds.size - request.completed_count, len(table)):
                    loop.add_results(table[:row_count])
                    table = table[row_count:]
            yield


def _get_merge_key(loop: EvolutionLoop, request: EpisodeRequest) -> Hashable:
    if request.stage is not Stage.TRAINING or request.completed_count:
        return loop
    schedule = loop.components.schedule
    return request.seeds.shape[1], len(loop.history) if schedule and schedule.points else None
