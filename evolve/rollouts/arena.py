"""``Arena``: the public facade that chooses an evaluator and divides its work into chunks."""

from collections.abc import Callable, Iterator
from math import inf
from time import perf_counter
from typing import Any, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from devdyn_agents import BatchedPolicy, CompiledPolicy, Policy
from devdyn_envs import DevDynError, Task, Trial
from devdyn_envs.common.validation import MAX_SEED, validate_integer, validate_seed
from devdyn_envs.core.env import get_task
from devdyn_envs.core.vector_env import MAX_ENVS
from devdyn_envs.kernel.device import validate_device
from evolve.processes import resolve_worker_count
from evolve.rollouts.batch_adapter import SINGLE_EPISODE_POLICIES, find_policy_obstacle
from evolve.rollouts.diagnostics import build_table_error
from evolve.rollouts.evaluator import BatchEvaluator, Evaluator, select_rows
from evolve.rollouts.fused_evaluator import FusedEvaluator, find_fallback_reason
from evolve.rollouts.gymnasium_evaluator import GymnasiumEvaluator
from evolve.rollouts.outcomes import Outcomes
from evolve.rollouts.policy_adapter import PolicyLike
from evolve.rollouts.resolution import check_compatibility
from evolve.rollouts.vector_evaluator import VectorEvaluator
from evolve.rollouts.vector_forms import find_env_obstacle
lazy from evolve.rollouts.cuda_evaluator import CudaEvaluator

DEFAULT_TRIAL = Trial(lifetimes=4)
"""For an env of another library."""
MAX_TRIALS = 100_000
CHUNK_SECONDS = 0.25
"""The target duration of a chunk. Work can be checkpointed or interrupted between chunks."""


class Arena:
    """Evaluates genomes of one policy architecture on an env.

    A DevDyn task with a compiled policy uses the fused route. A policy that takes batches uses the
    vector route. Any other pair is stepped through Gymnasium, one episode at a time. Use it as a
    context manager, which shuts down its threads.

    Args:
        env: The env. The caller closes it.
        policy: Defines the architecture. Its own genome is used only by ``live(None, seeds)``.
        workers: The number of threads for the fused route. By default, one for each core.
        num_envs: Declares that the policy takes batches, and sets their size. A ``BatchedPolicy``
            needs none.
        device: ``"cpu"``, or ``"cuda"`` to run the fused route on a GPU, with the same results.

    Attributes:
        route: ``"fused"``, ``"vector"`` or ``"gymnasium"``.
        route_reason: Why the pair does not use the fused route, or None if it does.
        workers: The number of threads in use.
        device: ``"cpu"`` or ``"cuda"``.
        trial: The task's ``Trial``.

    Raises:
        DevDynError: If the policy's observations or actions are not those of the env, or if
            ``num_envs`` is given for a pair that cannot be stepped in batches, or
            ``device="cuda"`` for one that cannot be fused.
        DeviceError: If ``device`` is ``"cuda"``, and no GPU can be used.
    """

    def __init__(
        self,
        env: gym.Env,
        policy: PolicyLike,
        workers: int | None = None,
        num_envs: int | None = None,
        device: str = "cpu",
    ) -> None:
        check_compatibility(policy, env)
        worker_count = resolve_worker_count(workers)
        if num_envs is not None:
            num_envs = validate_integer("num_envs", num_envs, 1, MAX_ENVS)
        self.env, self.policy, self.task = env, policy, get_task(env)
        self.route_reason = find_fallback_reason(env, policy)
        self._evaluator: Evaluator
        self.device = validate_device(device)
        if self.route_reason is None:
            assert self.task and isinstance(policy, CompiledPolicy)
            evaluator_class = CudaEvaluator if self.device == "cuda" else FusedEvaluator
            self._evaluator = evaluator_class(env, self.task, policy, worker_count)
        elif self.device == "cuda":
            raise DevDynError(
                f"device='cuda' needs the fused route, but {self.route_reason}. Use device='cpu'."
            )
        elif num_envs or isinstance(policy, BatchedPolicy):
            self._evaluator = self._create_batch_evaluator(num_envs)
        else:
            self._evaluator = GymnasiumEvaluator(env, policy)
        self.route, self.workers = self._evaluator.route, self._evaluator.worker_count
        self._chunk_size = 0
        evaluator = self._evaluator
        self._batch_size = evaluator.batch_size if isinstance(evaluator, BatchEvaluator) else None

    def _create_batch_evaluator(self, num_envs: int | None) -> Evaluator:
        """Return the vector route's evaluator, or else one that steps single episodes."""
        env, policy = self.env, self.policy
        if isinstance(policy, SINGLE_EPISODE_POLICIES):
            obstacle = "the scripted and random policies take no batches"
        elif not (obstacle := find_env_obstacle(env) or find_policy_obstacle(policy) or ""):
            return VectorEvaluator(env, policy, num_envs)
        elif num_envs:
            raise DevDynError(
                f"num_envs={num_envs} needs the vector route, but {obstacle}. Omit num_envs to "
                "evaluate one episode at a time."
            )
        self.route_reason = f"{self.route_reason}, nor the vector route, because {obstacle}"
        return GymnasiumEvaluator(env, policy)

    @property
    def trial(self) -> Trial:
        return self.task.trial if self.task else DEFAULT_TRIAL

    def fitness(self, genomes: ArrayLike, seed: int, trials: int = 1) -> np.ndarray:
        """Evaluate every genome on the same episodes.

        Args:
            genomes: Genes in [-1, 1], with shape ``(genome_count, policy.genes)``.
            seed: The seed of the first episode. The others count up from it.
            trials: The number of trials for each genome.

        Returns:
            Each genome's mean trial fitness, with shape ``(genome_count,)``.

        Raises:
            DevDynError: If an argument is invalid, or an episode gives a non-finite value.
        """
        genomes = self._validate_genomes(genomes)
        episode_count = validate_integer("trials", trials, 1, MAX_TRIALS) * self.trial.lifetimes
        seeds = np.tile(validate_seed(seed) + np.arange(episode_count), (len(genomes), 1))
        return self.live(genomes, seeds).mean_trial_fitness(self.trial)

    def live(self, genomes: ArrayLike | None, seeds: ArrayLike) -> Outcomes:
        """Evaluate each genome on its own row of seeds.

        Args:
            genomes: Genes in [-1, 1], with shape ``(genome_count, policy.genes)``, or None to
                evaluate the policy itself on one row.
            seeds: Integers with shape ``(genome_count, episode_count)``. The columns take the
                trial's scenarios in turn.

        Returns:
            Arrays with the shape of ``seeds``.

        Raises:
            DevDynError: If an argument is invalid, or an episode gives a non-finite value.
        """
        genomes = None if genomes is None else self._validate_genomes(genomes)
        seeds, row_count = np.asarray(seeds), 1 if genomes is None else len(genomes)
        is_integer_table = seeds.dtype.kind in "iu" and seeds.shape[:-1] == (row_count,)
        if not (is_integer_table and seeds.size and 0 <= seeds.min() <= seeds.max() <= MAX_SEED):
            raise DevDynError(
                f"seeds must be {row_count:,} rows of integers from 0 to 2**62, got shape "
                f"{seeds.shape} and dtype {seeds.dtype}."
            )
        table = np.concatenate(list(self.iterate_chunks(genomes, seeds)))
        return Outcomes.from_table(table, seeds.shape[1])

    def set_task(self, task: Task) -> None:
        """Use a variant of the env's task from now on, without modifying the env."""
        if task is not self.task:
            self.task = task
            self._evaluator.set_task(task)

    def _set_overlapped_work(self, function: Callable[[], None]) -> None:
        """Call ``function`` in each chunk that has other threads, once they have started on it."""
        if isinstance(self._evaluator, FusedEvaluator):
            self._evaluator.overlapped_work = function

    def warm_up(self) -> None:
        """Compile now, so that no timing includes compilation."""
        self._evaluator.warm_up()

    def iterate_chunks(
        self,
        genomes: np.ndarray | None,
        seeds: np.ndarray,
        start: int = 0,
        with_task_fitness: bool = False,
    ) -> Iterator[np.ndarray]:
        """Yield the tables of ``Evaluator.evaluate_episodes`` for ``seeds.flat[start:]``."""
        seeds = np.ascontiguousarray(seeds, np.int64)
        # A GPU's minimum depends on the compiled program.
        self._chunk_size = self._chunk_size or self._evaluator.min_chunk_size
        while start < seeds.size:
            batch_size = self._batch_size
            size = batch_size - start % batch_size if batch_size else self._chunk_size
            stop, start_time = min(start + size, seeds.size), perf_counter()
            episodes = genomes, seeds, start, stop
            if stop - start < seeds.size:
                episodes = select_rows(*episodes)
            table = self._evaluator.evaluate_episodes(*episodes, with_task_fitness)
            # The extremes are NaN if any value is. This has less overhead than np.isfinite.
            if not -inf < table.item(table.argmin()) <= table.item(table.argmax()) < inf:
                raise build_table_error(self.env, self.policy, table)
            seconds = perf_counter() - start_time
            if seconds < CHUNK_SECONDS / 2 and len(table) == self._chunk_size:
                self._chunk_size *= 2
            elif seconds > 2 * CHUNK_SECONDS:
                self._chunk_size = max(self._chunk_size // 2, self._evaluator.min_chunk_size)
            start = stop
            yield table

    def close(self) -> None:
        """Shut down the threads, and close any vector env."""
        self._evaluator.close()

    def _validate_genomes(self, genomes: ArrayLike) -> np.ndarray:
        if not isinstance(self.policy, Policy):
            raise DevDynError(f"genomes need a Policy, but policy={self.policy!r} has no genes.")
        return self.policy.validate_genomes(genomes, 2)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()
