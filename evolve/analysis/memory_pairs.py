"""Chooses when to intervene in a lifetime, and pairs robots that had opposite things to learn."""

from typing import Any

import numpy as np

from devdyn_envs import Task
from devdyn_envs.learning.association import Association
from devdyn_envs.learning.foraging import Foraging
from devdyn_envs.learning.inversion import Inversion
from devdyn_envs.learning.reward_t_maze import RewardTMaze
from devdyn_envs.learning.task import LearningTask
from devdyn_envs.mazes.task import MazeTask
from evolve.analysis.interventions import AnswerReader, MidLife


def _read_maze_answer(state: Any) -> list[bool]:
    return [state._spec_index == index for index in range(len(state._specs))]


def _read_paying_arm(state: Any) -> list[bool]:
    return [state.correct_path == arm for arm in range(state._arm_count)]


def _read_cue_turns(state: Any) -> list[int]:
    return [state.turn_bits >> cue & 1 for cue in range(state._cue_count)]


def _read_nutritious_kinds(state: Any) -> list[bool]:
    kinds = list(state._diet_table[state.diet_index])[: state._nutritious_count]
    return [kind in kinds for kind in range(2 * state._nutritious_count)]


def _read_inversion(state: Any) -> list[bool]:
    return [state._damages[state.damage_index].is_inverted]


ANSWER_READERS: dict[type[Task], AnswerReader] = {
    MazeTask: _read_maze_answer,
    RewardTMaze: _read_paying_arm,
    Association: _read_cue_turns,
    Foraging: _read_nutritious_kinds,
    Inversion: _read_inversion,
}


def get_answer_reader(task: Task) -> AnswerReader | None:
    """Return the function that reads a built-in task's hidden answer, or None if it has none."""
    return next((read for cls, read in ANSWER_READERS.items() if isinstance(task, cls)), None)


def choose_round_count(task: Task) -> int | None:
    """Return a round count near mid-life after which only memory gives the answer.

    Returns None if the task's schedule is unknown, or has no such round.
    """
    if isinstance(task, MazeTask):
        return _find_unsignalled_maze(task)
    if not isinstance(task, LearningTask) or task._change_interval == 1:
        return None
    # Changes cluster at mid-life, so stop before the earliest round at which one can happen.
    interval, middle = task._change_interval, task._round_count // 2
    if interval >= task._round_count:
        return middle or None
    return max(middle // interval, 1) * interval - interval // 3 - 1 or None


def _find_unsignalled_maze(task: MazeTask) -> int | None:
    """Return the index of the later maze without a signal that is nearest to mid-life, if any."""
    maze_count, signal_mazes = task.settings.mazes, task.settings.signal_mazes
    if signal_mazes == "all":
        return None
    indices = (index for index in range(1, maze_count) if index not in signal_mazes)
    return min(indices, key=lambda index: abs(index - maze_count // 2), default=None)


def pair_robots(mid_life: MidLife) -> np.ndarray:
    """Return disjoint pairs of robot indices, with shape ``(pair_count, 2)``.

    Each robot in turn takes the unpaired robot whose answer differs most from its own, and is left
    out if none differs. Without answers, it takes the next robot. Behaviour plays no part, so the
    pairing cannot bias the measurement.
    """
    is_unpaired, answers, pairs = mid_life.is_reached.copy(), mid_life.answers, []
    for index in range(len(answers)):
        if is_unpaired[index]:
            is_unpaired[index] = False
            distances = np.abs(answers - answers[index]).sum(axis=1) if answers.size else 1
            distances = distances * is_unpaired
            if distances.any():
                is_unpaired[partner := distances.argmax()] = False
                pairs.append((index, partner))
    return np.array(pairs, np.int64).reshape(-1, 2)


def select_control_donors(mid_life: MidLife) -> np.ndarray:
    """Return for each robot the index of another whose answer is nearest to its own.

    Of equally near robots it is the next in cyclic order, so that few robots share a donor.
    """
    answers, indices = mid_life.answers, np.flatnonzero(mid_life.is_reached)
    donors = np.arange(len(answers))
    for position, index in enumerate(indices):
        candidates = np.roll(indices, -position)[1:]
        donors[index] = candidates[
            np.abs(answers[candidates] - answers[index]).sum(axis=1).argmin()
        ]
    return donors
