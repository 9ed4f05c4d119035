"""The order of an episode's mazes: which shows a signal, and which specification each uses."""

from collections.abc import Callable, Hashable

import numpy as np

from devdyn_envs.kernel import CounterRNG, Kernel
from devdyn_envs.mazes.settings import MAX_MAZE_COUNT, MazeSettings, parse_turns


class MazeOrder(Kernel):
    """The ``turns``, ``random_turns`` and ``signal_mazes`` arguments, as arrays.

    Args:
        settings: The task's arguments.
        names: The name of each maze specification.
        get_group: Maps a name to a key. ``random_turns`` replaces a maze only within its group.
    """

    def __init__(
        self, settings: MazeSettings, names: list[str], get_group: Callable[[str], Hashable]
    ) -> None:
        orders = np.array(
            [np.resize(parse_turns(turns, names), settings.mazes) for turns in settings.turns]
        )
        self.maze_count, self.is_random = settings.mazes, settings.random_turns
        # Array lengths are compiled in, so padding to a power of two limits recompilation.
        self.spec_indices = np.resize(orders, 1 << max(10, orders.size.bit_length()))
        all_indices = np.arange(MAX_MAZE_COUNT)
        self.shows_signal = np.isin(
            all_indices, all_indices if settings.signal_mazes == "all" else settings.signal_mazes
        )
        self.repeats_previous = np.zeros(MAX_MAZE_COUNT, bool)
        self.repeats_previous[1 : settings.mazes] = (np.diff(orders) == 0).all(axis=0)

        self.alternatives = np.zeros((len(names), len(names)), int)
        self.alternative_counts = np.zeros(len(names), int)
        used_indices = sorted(set(orders.ravel().tolist()))
        for index in used_indices:
            group = get_group(names[index])
            row = [other for other in used_indices if get_group(names[other]) == group]
            self.alternatives[index, : len(row)], self.alternative_counts[index] = row, len(row)

    def select_spec(
        self, scenario: int, maze_index: int, previous_spec_index: int, random: CounterRNG
    ) -> int:
        """Return the index of one robot's next specification. A fixed order draws nothing."""
        spec_index = self.spec_indices[scenario * self.maze_count + maze_index]
        if not self.is_random:
            return spec_index
        if self.repeats_previous[maze_index]:
            return previous_spec_index
        row_index = random.sample_index(self.alternative_counts[spec_index])
        return self.alternatives[spec_index][row_index]

    def depends_on_earlier_mazes(self, maze_index: int) -> bool:
        """Return whether earlier answers can predict the answer of maze ``maze_index``."""
        return self.repeats_previous[maze_index] or not self.is_random
