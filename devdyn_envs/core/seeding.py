"""The ``np_random`` of an env, whose state determines the next episode, as in Gymnasium's envs."""

from typing import Any

import numpy as np

from devdyn_envs.common.errors import DevDynError


class EpisodePCG64(np.random.PCG64):
    """PCG64, whose ``state`` also holds each env's seed and its episode count since that seed.

    A task draws from a stream that those two numbers select, and not from ``np_random``. Keeping
    them in its state makes saving, restoring or copying ``np_random`` act on the episodes too,
    while draws from it by wrappers do not.
    """

    counters: np.ndarray | None = None
    """Shape (blocks, 3, width): a seed's low and high words, and the count. It is a view of an
    env's memory while this generator belongs to that env."""
    env_count = 0

    def attach_counters(self, counters: np.ndarray, env_count: int) -> None:
        """Move the counters, if there are any yet, into an env's memory."""
        episodes = self.state["episodes"]
        self.counters, self.env_count = counters, env_count
        if episodes is not None:
            self._write_counters(episodes)

    def _write_counters(self, episodes: list[list[int]]) -> None:
        if self.counters is None:
            self.counters = np.zeros((1, 3, len(episodes)), np.uint32)
            self.env_count = len(episodes)
        if len(episodes) != self.env_count:
            raise DevDynError(
                f"The np_random state is for {len(episodes)} envs, but num_envs={self.env_count}."
            )
        block_indices, lanes = np.divmod(np.arange(self.env_count), self.counters.shape[2])
        self.counters[block_indices, :, lanes] = episodes

    def jumped(self, jumps: int = 1) -> Any:
        """Return an independent generator, which therefore has no counters."""
        bit_generator: Any = super().jumped(jumps)
        bit_generator.counters, bit_generator.env_count = None, 0
        return bit_generator

    @property
    def state(self) -> Any:
        episodes = None
        if self.counters is not None:
            episodes = self.counters.transpose(0, 2, 1).reshape(-1, 3)[: self.env_count].tolist()
        return {**_BASE_STATE.__get__(self), "episodes": episodes}

    @state.setter
    def state(self, value: Any) -> None:
        if value.get("episodes") is None:
            # The state of a plain PCG64: the env draws its next seeds from the generator.
            self.counters, self.env_count = None, 0
        else:
            self._write_counters(value["episodes"])
        name = type(self).__name__ if value["bit_generator"] == "PCG64" else value["bit_generator"]
        _BASE_STATE.__set__(self, {**value, "bit_generator": name})


_BASE_STATE = vars(np.random.PCG64)["state"]
