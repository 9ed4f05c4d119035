"""The interface of a route that evaluates episodes."""

from typing import Protocol, runtime_checkable

import numpy as np

from devdyn_envs import Task


class Evaluator(Protocol):
    """Evaluates genomes of one policy architecture on one env.

    An episode's results depend only on its genome, its seed and its column in ``seeds``, never on
    the evaluator or on how a batch is divided. The exception is a ``BatchEvaluator``.
    """

    route: str
    """The name that a result reports."""
    worker_count: int

    @property
    def min_chunk_size(self) -> int:
        """The fewest episodes that keep all of its threads and lanes busy."""

    def set_task(self, task: Task) -> None:
        """Use a variant of the env's task from now on, without modifying the env."""

    def warm_up(self) -> None:
        """Compile now, so that no timing includes compilation."""

    def evaluate_episodes(
        self,
        genomes: np.ndarray | None,
        seeds: np.ndarray,
        start: int,
        stop: int,
        with_task_fitness: bool,
    ) -> np.ndarray:
        """Evaluate the episodes ``seeds.flat[start:stop]``.

        Args:
            genomes: A float32 row for each row of ``seeds``, or None to use the policy itself.
            seeds: C-contiguous int64, with shape ``(genome_count, episode_count)``.
            start: The flat index of the first episode.
            stop: The flat index after the last episode.
            with_task_fitness: Whether to append a column for the return before any wrapper.

        Returns:
            A float32 table with a row for each episode and a column for each field of ``Outcomes``.
        """

    def close(self) -> None:
        """Release its threads or devices."""


@runtime_checkable
class BatchEvaluator(Evaluator, Protocol):
    """An evaluator whose results can depend on the batch, as the rounding of a BLAS routine does.

    Its chunks are therefore fixed: each starts at a multiple of ``batch_size`` in ``seeds.flat``.
    """

    batch_size: int


def select_rows(
    genomes: np.ndarray | None, seeds: np.ndarray, start: int, stop: int
) -> tuple[np.ndarray | None, np.ndarray, int, int]:
    """Return the arguments of ``evaluate_episodes`` with only the rows that the episodes use."""
    column_count = seeds.shape[1]
    rows = slice(start // column_count, (stop - 1) // column_count + 1)
    offset = rows.start * column_count
    return None if genomes is None else genomes[rows], seeds[rows], start - offset, stop - offset
