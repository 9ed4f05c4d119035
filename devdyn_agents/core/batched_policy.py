"""Policies in plain Python that step a batch of episodes, each with its own genome."""

import secrets
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from devdyn_agents.core.policy import Policy
from devdyn_agents.core.tensors import convert_to_numpy
from devdyn_envs.common.errors import DevDynError, PluginError
from devdyn_envs.common.validation import MAX_SEED, validate_seed
from devdyn_envs.core.hooks import check_hooks, locate_hook, locate_uses


class _UnavailableGenome:
    """A descriptor that raises if ``genome`` is read where each row has its own."""

    def __get__(self, policy: Policy | None, cls: type) -> Any:
        if policy is None:
            return self
        raise PluginError(
            f"{locate_uses(cls, 'genome')} reads self.genome, but each row of a batch has its own "
            "genome. Use the genomes parameter of reset_batch."
        )


class BatchedPolicy(Policy):
    """A controller in NumPy or PyTorch, which evolution evaluates a population at a time.

    Set ``genes`` in ``prepare``, and implement ``reset_batch`` and ``act_batch``. The rows of a
    batch must not affect each other. ``reset`` and ``act`` are derived from those two hooks, and
    use ``genome`` for every row. The constructor's arguments are those of ``Policy``.
    """

    genome = cast(np.ndarray, _UnavailableGenome())
    _next_seed: int | None = None
    _observation_shape: tuple[int, ...] | None = None
    """The observation shape of this episode, or None before its first step."""

    @classmethod
    def check_class(cls) -> None:
        check_hooks(cls, BatchedPolicy, ["reset_batch", "act_batch"], ())
        super().check_class()

    def reset_batch(self, genomes: np.ndarray, seeds: np.ndarray) -> None:
        """Start an episode in every row: decode its parameters, and clear its state.

        Args:
            genomes: Float32 genes in [-1, 1], with shape ``(batch_size, genes)``.
            seeds: Each episode's seed, with shape ``(batch_size,)``, for any random numbers.
        """
        raise NotImplementedError

    def act_batch(self, observations: np.ndarray) -> Any:
        """Advance every row by one step.

        Args:
            observations: Sensor readings with shape ``(batch_size, sensors.count)``.

        Returns:
            An array or a tensor with an action in the env's action space for each row.
        """
        raise NotImplementedError

    def reset(self, seed: int | None = None) -> None:
        """Start a new episode.

        Args:
            seed: Row ``i`` of a batch uses ``seed + i``. None continues from the last seed.
        """
        if seed is not None:
            self._next_seed = validate_seed(seed)
        self._observation_shape = None

    def act(self, observation: Any) -> np.ndarray:
        """Advance the policy by one step.

        Args:
            observation: Shape ``(sensors.count,)`` or ``(batch_size, sensors.count)``.

        Returns:
            A new array with one action, or with one for each row of a batch.

        Raises:
            DevDynError: If ``observation`` has the wrong shape.
            PluginError: If ``act_batch`` returns the wrong shape.
        """
        observation = np.asarray(observation)
        if observation.shape != self._observation_shape:
            self._start_episodes(observation.shape)
        observations = np.atleast_2d(observation)
        actions = np.array(convert_to_numpy(self.act_batch(observations)))
        action_shape = (self.motors.count,) if self.motors.first_choice is None else ()
        if actions.shape != (expected_shape := (len(observations), *action_shape)):
            raise PluginError(
                f"{locate_hook(type(self), 'act_batch')} must return actions of shape "
                f"{expected_shape}, got {actions.shape}."
            )
        return actions if observation.ndim == 2 else actions[0]

    def with_genome(self, genome: ArrayLike) -> Self:
        clone = super().with_genome(genome)
        clone._observation_shape = None
        return clone

    def _start_episodes(self, shape: tuple[int, ...]) -> None:
        if shape[-1:] != (self.sensors.count,) or len(shape) > 2 or 0 in shape:
            raise DevDynError(
                f"This policy is for {self.sensors}, so observation must have "
                f"{self.sensors.count} readings for each robot, got shape {shape}."
            )
        if self._observation_shape is not None:
            raise DevDynError(
                f"observation must have shape {self._observation_shape} within an episode, "
                f"got {shape}. Call reset() first."
            )
        row_count = shape[0] if len(shape) == 2 else 1
        seed = secrets.randbelow(MAX_SEED) if self._next_seed is None else self._next_seed
        self.reset_batch(np.tile(self.genome, (row_count, 1)), seed + np.arange(row_count))
        self._next_seed, self._observation_shape = seed + row_count, shape

    def _copy_for_batch(self, genomes: np.ndarray, seeds: np.ndarray) -> Self:
        """Return a copy that has started an episode for each row of ``genomes``."""
        clone = self.with_genome(self.genome)
        del clone.genome
        clone.reset_batch(genomes, seeds)
        return clone
