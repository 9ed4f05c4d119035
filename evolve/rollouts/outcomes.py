"""The results of evaluated episodes."""

from typing import NamedTuple

import numpy as np

from devdyn_envs import Trial


class Outcomes(NamedTuple):
    """Float64 arrays with a row for each genome and a column for each lifetime."""

    fitness: np.ndarray
    """The episode's return."""
    steps: np.ndarray
    """The number of simulation steps. An action lasts ``action_repeat`` of them."""
    rounds: np.ndarray
    """The number of mazes, objects or other events that the success rate counts."""
    successes: np.ndarray
    """The number of those rounds that succeeded."""
    goals: np.ndarray
    """The number of goals reached."""
    structure: np.ndarray
    """The controller's structure term f_c (Balaam 2006, equations 6.7 and 6.9)."""
    changed: np.ndarray
    """The fraction of synapses whose state at the end differs from that at the milestone."""
    x: np.ndarray
    """The robot's final x coordinate."""
    y: np.ndarray
    """The robot's final y coordinate."""

    @classmethod
    def from_table(cls, table: np.ndarray, episode_count: int) -> Outcomes:
        """Convert a table that has ``episode_count`` consecutive rows for each genome."""
        fields = table.T.astype(np.float64, order="C").reshape(FIELD_COUNT, -1, episode_count)
        # Unpacking would end by raising an IndexError, which takes as long as the rest.
        return cls._make(map(fields.__getitem__, range(FIELD_COUNT)))

    def trial_fitness(self, trial: Trial) -> np.ndarray:
        """Combine consecutive lifetimes into trials (Balaam 2006, equations 6.7, 6.9 and 8.17).

        Args:
            trial: The number of lifetimes in a trial, and the weight of each term.

        Returns:
            Each trial's fitness, with shape ``(genome_count, trial_count)``.
        """
        shape = len(self.fitness), -1, trial.lifetimes
        fitness = self.fitness.reshape(shape)
        total = np.add.reduce(fitness, 2) * ((1 - trial.worst - trial.structure) / trial.lifetimes)
        if trial.worst:
            total += trial.worst * np.minimum.reduce(fitness, 2)
        if trial.structure:
            structure = np.add.reduce(self.structure.reshape(shape), 2) / trial.lifetimes
            total += trial.structure * structure
        return total

    def mean_trial_fitness(self, trial: Trial) -> np.ndarray:
        """Average ``trial_fitness`` over the trials.

        Args:
            trial: The task's trial.

        Returns:
            Each genome's fitness, with shape ``(genome_count,)``.
        """
        trials = self.trial_fitness(trial)
        return trials[:, 0] if trials.shape[1] == 1 else trials.mean(axis=1)


FIELD_COUNT = len(Outcomes._fields)
FITNESS, STEPS, ROUNDS, SUCCESSES, GOALS, STRUCTURE, CHANGED, X, Y = range(FIELD_COUNT)
"""The columns of a table of outcomes."""


def append_task_fitness(table: np.ndarray) -> np.ndarray:
    """Add the column for the return before any wrapper, to a table of an env that has none."""
    return np.column_stack([table, table[:, FITNESS]])
