"""The observation and action specs of an env, which are its task's with the learner options."""

from itertools import product
from typing import Any

import numpy as np
from gymnasium import spaces

from devdyn_envs.common.errors import DevDynError
from devdyn_envs.common.sensors import FeedbackLayout, SensorLayout
from devdyn_envs.core.actions import ActionSpec, ContinuousActions, DiscreteChoice
from devdyn_envs.core.task import Task

FEEDBACK_OPTIONS = "observe_action", "observe_reward"
SPACE_OPTIONS = "action_mode", *FEEDBACK_OPTIONS
LEARNER_OPTIONS = "action_repeat", "max_episode_steps", *SPACE_OPTIONS
MAX_DISCRETE_ACTIONS = 6
"""Six actions have 729 combinations, and a controller has at most 1,024 motors."""
MAX_REWARD = np.finfo(np.float32).max


class DiscreteActions:
    """The integer actions of an env, and the vector that its kernels receive for each.

    Attributes:
        table: A row of ``spec.count`` values for each choice. Those of a ``DiscreteChoice`` are
            one-hot. Those of ``action_mode="discrete"`` are every combination of -1, 0 and 1.
    """

    def __init__(self, spec: ActionSpec) -> None:
        self._origin = "with action_mode='discrete'"
        if isinstance(spec, DiscreteChoice):
            self.table, self._origin = np.eye(spec.count, dtype=np.float32), f"for {spec}"
            return
        if spec.count > MAX_DISCRETE_ACTIONS:
            raise DevDynError(
                f"action_mode='discrete' requires a task with at most {MAX_DISCRETE_ACTIONS} "
                f"actions, got {spec.count}."
            )
        self.table = np.array(list(product((-1, 0, 1), repeat=spec.count)), np.float32)

    def make_space(self) -> spaces.Discrete:
        """Return the action space of one env."""
        return spaces.Discrete(len(self.table))

    def convert_actions(self, actions: Any, batch_shape: tuple[int, ...] = ()) -> np.ndarray:
        """Return the rows of ``table`` for ``actions``, integers of shape ``batch_shape``."""
        choice_count = len(self.table)
        is_scalar = type(actions) is int or isinstance(actions, np.integer)
        if is_scalar and not batch_shape and 0 <= actions < choice_count:
            return self.table[actions]
        try:
            array = np.asarray(actions)
        except TypeError, ValueError:
            array = np.empty(0, object)
        is_valid = array.dtype.kind in "iu" and array.shape == batch_shape
        if not (is_valid and array.min() >= 0 and array.max() < choice_count):
            expected = f"integers of shape {batch_shape}" if batch_shape else "an integer"
            raise DevDynError(
                f"action must be {expected} from 0 to {choice_count - 1} {self._origin}, "
                f"got {actions!r}."
            )
        return self.table.take(array, axis=0)


def make_action_spec(task: Task) -> ContinuousActions | DiscreteActions:
    """Return the spec of the actions that an env of ``task`` takes."""
    spec = task.action_spec
    if isinstance(spec, ContinuousActions) and task.settings.action_mode == "continuous":
        return spec
    return DiscreteActions(spec)


def count_feedback_values(task: Task) -> int:
    """Return the number of values that ``observe_action`` and ``observe_reward`` append."""
    return task.action_spec.count * task.settings.observe_action + task.settings.observe_reward


def make_sensor_layout(task: Task) -> SensorLayout:
    """Return the layout of an env's observation, in which appended values count as signals."""
    sensors, feedback_count = task.sensors, count_feedback_values(task)
    if not feedback_count:
        return sensors
    options = tuple(name for name in FEEDBACK_OPTIONS if getattr(task.settings, name))
    signal_count, names = sensors.signals + feedback_count, sensors.names
    if names:
        sources = task.action_spec.names * task.settings.observe_action
        for source in sources + ("reward",) * task.settings.observe_reward:
            name = f"previous_{source}"
            while name in names:
                name += "_"
            names += (name,)
    return FeedbackLayout(
        sensors.directional,
        signal_count,
        sensors.kind,
        sensors.time_step,
        names=names,
        options=options,
    )


def has_same_spaces(task: Task, other: Task) -> bool:
    """Return whether the envs of two variants of a task have the same observations and actions."""
    is_same_layout = task.sensors == other.sensors and task.sensors.names == other.sensors.names
    return is_same_layout and all(
        getattr(task.settings, name) == getattr(other.settings, name) for name in SPACE_OPTIONS
    )


def make_observation_space(task: Task) -> spaces.Box:
    """Return the space of the sensors in [0, 1], then any action in [-1, 1], then any reward."""
    count = task.sensors.count + count_feedback_values(task)
    low, high = np.zeros(count, np.float32), np.ones(count, np.float32)
    low[task.sensors.count :] = -1
    if task.settings.observe_reward:
        low[-1], high[-1] = -MAX_REWARD, MAX_REWARD
    return spaces.Box(low, high)
