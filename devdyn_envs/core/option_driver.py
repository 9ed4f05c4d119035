"""The kernel of the learner options, for the envs and for the fused loop."""

from devdyn_envs.common.events import CORRECT, EPISODE_END, ROUND_END, TRUNCATION
from devdyn_envs.core.actions import DiscreteChoice
from devdyn_envs.core.finiteness import has_user_code
from devdyn_envs.core.spaces import count_feedback_values
from devdyn_envs.core.task import Task
from devdyn_envs.core.task_driver import RANDOM_SCENARIO, TaskDriver
from devdyn_envs.kernel import (
    Floats,
    Ints,
    Mask,
    any_lane,
    clear_state,
    clip,
    floats,
    ints,
    lanes_in,
    masks,
    view_as_floats,
    where,
)
from devdyn_envs.kernel.layout import compute_layout

NO_STEP_LIMIT = 1e30


def uses_option_driver(task: Task) -> bool:
    """Return whether an env of ``task`` needs an ``OptionDriver``, which the defaults avoid."""
    settings = task.settings
    return bool(
        settings.action_repeat > 1
        or settings.max_episode_steps
        or count_feedback_values(task)
        or isinstance(task.action_spec, DiscreteChoice)
    )


class OptionDriver(TaskDriver):
    """A driver that repeats actions, truncates episodes and observes its action and reward."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.action_repeat = task.settings.action_repeat
        self.set_action_limit(task.settings.max_episode_steps)
        self.observed_action_count = task.action_spec.count * task.settings.observe_action
        self.feedback_count = count_feedback_values(task)
        self.computes_reward = True
        # A user's act may read what sense wrote, and a user's sense may vary its draw count.
        self.has_user_task = has_user_code(task)
        self.actions = floats(task.action_spec.count)
        self.previous_cumulative_reward = floats()
        self.action_events = ints()
        self.is_suspended = masks()
        self.saved_rng_position = ints()
        layout = compute_layout(task, [])
        assert layout is not None
        self.saved_rows = floats(layout.row_count)

    def set_action_limit(self, action_count: int | None) -> None:
        """Truncate episodes after ``action_count`` actions. Call this before making a batch."""
        # An episode's last action may be cut short, so the test is for the step at which it starts.
        self.last_action_start = (
            NO_STEP_LIMIT if action_count is None else (action_count - 1.0) * self.action_repeat
        )

    def get_action(self, index: int) -> Floats:
        return clip(self.actions[index], -1.0, 1.0)

    def get_events(self) -> Ints:
        return self.action_events

    def get_feedback(self, index: int) -> Floats:
        """Return item ``index`` of the values that follow the sensors in an observation."""
        if index < self.observed_action_count:
            value = self.get_action(index)
        else:
            value = self.task._cumulative_reward - self.previous_cumulative_reward
        return where(self.task.steps > 0.0, value, 0.0)

    def apply_action(self) -> None:
        """Advance a block by one action, and set ``action_events``."""
        self.previous_cumulative_reward = self.task._cumulative_reward
        self.repeat_steps(self.action_repeat)
        for lane in lanes_in(self.task.steps > self.last_action_start):
            self[lane].action_events |= TRUNCATION

    def repeat_steps(self, step_count: int) -> None:
        """Advance each lane of a sensed block by ``step_count`` steps, or until it terminates."""
        task = self.task
        sensing_rng_offset = task.random.position - self.sensing_rng_position
        self.action_events, self.is_suspended = 0, False
        for step_index in range(step_count):
            has_ended = (task.events & EPISODE_END) != 0
            if any_lane(has_ended):
                if not any_lane(~(has_ended | self.is_suspended)):
                    break
                self._suspend_lanes(has_ended)
            if not self.has_user_task:
                # Nothing reads these observations, so only their random draws are accounted for.
                task.random.position = self.sensing_rng_position + sensing_rng_offset
            elif step_index > 0 or any_lane(has_ended):
                self.update_observation()
            self.step_task()
            if self.computes_reward:
                self.update_cumulative_reward()
            for lane in lanes_in((task.events != 0) & ~self.is_suspended):
                self[lane]._merge_events()
        if any_lane(self.is_suspended):
            self._restore_lanes()

    def _merge_events(self) -> None:
        if self.task.events & ROUND_END:
            # If several rounds end in one action, CORRECT describes the last.
            self.action_events -= self.action_events & CORRECT
        self.action_events |= self.task.events

    def _suspend_lanes(self, mask: Mask) -> None:
        """Save the final state of the lanes in ``mask``, and give them a temporary episode.

        All lanes of a block step together, and a task must not be stepped after it terminates.
        """
        # A block's floats are only copied here, which preserves the bits of integer rows too.
        rows, is_new = view_as_floats(self.task), mask & ~self.is_suspended
        for index in range(len(rows)):
            self.saved_rows[index] = where(is_new, rows[index], self.saved_rows[index])
        self.saved_rng_position = where(is_new, self.sensing_rng_position, self.saved_rng_position)
        self.is_suspended |= mask
        clear_state(self.task, mask)
        for lane in lanes_in(mask):
            self[lane].start_task(0, 0, RANDOM_SCENARIO, self.default_options)

    def _restore_lanes(self) -> None:
        rows, mask = view_as_floats(self.task), self.is_suspended
        for index in range(len(rows)):
            rows[index] = where(mask, self.saved_rows[index], rows[index])
        self.sensing_rng_position = where(mask, self.saved_rng_position, self.sensing_rng_position)
