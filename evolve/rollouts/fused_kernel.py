"""The fused loop: complete episodes of a task and a controller in one compiled call."""

from typing import Any

import numpy as np

from devdyn_agents import Brain
from devdyn_envs import Task
from devdyn_envs.common.events import EPISODE_END, MILESTONE, TRUNCATION
from devdyn_envs.core.finiteness import are_finite, has_user_code
from devdyn_envs.core.option_driver import OptionDriver, uses_option_driver
from devdyn_envs.core.spaces import DiscreteActions, make_action_spec
from devdyn_envs.core.task import MAX_STEPS
from devdyn_envs.core.task_driver import TaskDriver
from devdyn_envs.kernel import (
    Floats,
    any_lane,
    clear_state,
    clip,
    floats,
    ints,
    lanes_in,
    masks,
    where,
)
from evolve.rollouts.outcomes import (
    CHANGED,
    FITNESS,
    GOALS,
    ROUNDS,
    STEPS,
    STRUCTURE,
    SUCCESSES,
    X,
    Y,
)

STEP_LIMIT_CHECK_INTERVAL = 1 << 16
"""The maximum step count between two checks of ``MAX_STEPS``."""


class RolloutState(TaskDriver):
    """A block of episodes. A lane starts the next episode as soon as its current one terminates."""

    def __init__(self, task: Task, brain: Brain) -> None:
        super().__init__(task)
        self.brain = brain
        self.episode_index = ints()
        self.is_recorded = masks()
        self.is_idle = masks()

    def get_action(self, index: int) -> Floats:
        return self.brain.action(index)

    def start_episode(self, episode_index: int, parameters: np.ndarray, seeds: np.ndarray) -> None:
        row, column = divmod(episode_index, seeds.shape[1])
        seed = int(seeds[row, column])
        self.episode_index = episode_index
        self.start_task(seed, 0, column % self.scenario_count, self.default_options)
        self.brain.start(seed, 0, parameters[row])

    def write_outcome(self, outcome: np.ndarray) -> None:
        task = self.task
        outcome[FITNESS], outcome[STEPS], outcome[GOALS] = task.fitness, task.steps, task.goals
        outcome[ROUNDS], outcome[SUCCESSES] = task.rounds, task.successes
        outcome[STRUCTURE], outcome[CHANGED] = self.brain.measures()
        outcome[X], outcome[Y] = task.position()

    def step_block(self) -> bool:
        """Step every lane. A subclass returns False at a non-finite observation or motor."""
        self.update_observation()
        self.brain.think(self.task.observation)
        self.step_task()
        return True

    def has_nan_weight(self) -> bool:
        return False

    def count_actions_per_check(self) -> int:
        return STEP_LIMIT_CHECK_INTERVAL

    def step_until_event(self) -> bool:
        """Step until a lane terminates or passes its milestone. Return False at a fault."""
        # With no test before the first step, LLVM can hoist the loads of settings out of the loop.
        remaining_count = self.count_actions_per_check()
        while True:
            if not self.step_block():
                return False
            remaining_count -= 1
            has_event = any_lane((self.get_events() & (EPISODE_END | MILESTONE)) != 0)
            if has_event or remaining_count == 0:
                break
        # A NaN weight stays NaN, so one check per event is enough.
        return not self.has_nan_weight()


class CheckedRolloutState(RolloutState):
    """The state for a task or a brain with user code. No lane is padding, so all are checked."""

    def get_action(self, index: int) -> Floats:
        # The envs clip actions too. Built-in brains stay within the range.
        return clip(self.brain.action(index), -1.0, 1.0)

    def step_block(self) -> bool:
        self.update_observation()
        if any_lane(~are_finite(self.task.observation)):
            return False
        self.brain.think(self.task.observation)
        if any_lane(~are_finite(self.brain.motors)):
            return False
        self.step_task()
        return True

    def has_nan_weight(self) -> bool:
        return any_lane(self.brain.has_nan_weight())


class OptionRolloutState(RolloutState, OptionDriver):
    """The state for a task with learner options, or with a limit of ``action_limit`` actions."""

    get_action = OptionDriver.get_action

    def __init__(self, task: Task, brain: Brain, action_limit: int | None) -> None:
        super().__init__(task, brain)
        self.set_action_limit(action_limit)
        self.computes_reward = task.settings.observe_reward or action_limit is not None
        self.is_checked = has_user_code(task, brain)
        self.observation = floats(task.sensors.count + self.feedback_count)
        spec = make_action_spec(task)
        self.is_discrete = isinstance(spec, DiscreteActions)
        self.action_table = getattr(spec, "table", np.zeros((1, task.action_spec.count)))

    def observe(self) -> None:
        self.update_observation()
        sensor_count = len(self.task.observation)
        for index in range(sensor_count):
            self.observation[index] = self.task.observation[index]
        for index in range(sensor_count, len(self.observation)):
            self.observation[index] = self.get_feedback(index - sensor_count)

    def select_action(self) -> None:
        """Set ``actions``: with discrete actions, to the choice of the first most active motor."""
        for index in range(len(self.actions)):
            self.actions[index] = self.brain.action(index)
        if self.is_discrete:
            max_output = self.brain.action(0)
            for choice in range(len(self.action_table)):
                output = self.brain.action(choice)
                is_chosen = output > max_output if choice else output == max_output
                max_output = where(is_chosen, output, max_output)
                for index in range(len(self.actions)):
                    value = self.action_table[choice][index]
                    self.actions[index] = where(is_chosen, value, self.actions[index])

    def step_block(self) -> bool:
        self.observe()
        if self.is_checked and any_lane(~are_finite(self.observation)):
            return False
        self.brain.think(self.observation)
        if self.is_checked and any_lane(~are_finite(self.brain.motors)):
            return False
        self.select_action()
        self.apply_action()
        for lane in lanes_in((self.action_events & TRUNCATION) != 0):
            # The fitness of a truncated episode is the sum of its rewards.
            self[lane].task.fitness = self[lane].task._cumulative_reward
            self[lane].action_events |= EPISODE_END
        return True

    def has_nan_weight(self) -> bool:
        return self.is_checked and any_lane(self.brain.has_nan_weight())

    def count_actions_per_check(self) -> int:
        return max(STEP_LIMIT_CHECK_INTERVAL // self.action_repeat, 1)


def make_rollout_state(task: Task, brain: Brain, time_limit: int | None) -> RolloutState:
    """Return the kernel for a pair. ``time_limit`` is that of a ``TimeLimit`` wrapper, if any."""
    if time_limit or uses_option_driver(task) or task.settings.action_mode == "discrete":
        limits = filter(None, [time_limit, task.settings.max_episode_steps])
        return OptionRolloutState(task, brain, min(limits, default=None))
    state_class = CheckedRolloutState if has_user_code(task, brain) else RolloutState
    return state_class(task, brain)


def advance_rollouts(
    block: Any,
    parameters: np.ndarray,
    seeds: np.ndarray,
    outcomes: np.ndarray,
    start: int,
    next_index: int,
) -> bool:
    """Start an episode in each idle lane, step until an event, and write the finished episodes.

    Args:
        block: A block of ``RolloutState``.
        parameters: Brain parameters, of shape (genome count, parameter count).
        seeds: Episode seeds, of shape (genome count, episodes per genome).
        outcomes: The output, of shape (episode count, ``FIELD_COUNT``).
        start: The index in ``seeds.flat`` of the first row of ``outcomes``.
        next_index: The index in ``seeds.flat`` of the first idle lane's episode.

    Returns:
        False at a non-finite value, or if an episode exceeds ``MAX_STEPS``.
    """
    stop = start + len(outcomes)
    clear_state(block.task, block.is_idle)
    block.brain._clear_lanes(block.is_idle)
    for lane in lanes_in(block.is_idle):
        # With no episode left, a lane repeats the last one, so that its state stays valid.
        block[lane].is_recorded = next_index < stop
        block[lane].start_episode(min(next_index, stop - 1), parameters, seeds)
        next_index += 1
    if not block.step_until_event() or any_lane(block.task.steps > MAX_STEPS):
        return False
    for lane in lanes_in((block.get_events() & MILESTONE) != 0):
        block[lane].brain.mark()
    block.is_idle = (block.get_events() & EPISODE_END) != 0
    for lane in lanes_in(block.is_idle & block.is_recorded):
        block[lane].write_outcome(outcomes[block[lane].episode_index - start])
    return True
