"""The compiled reset and step of the single env and the vector env."""

import math
from typing import Any

import numpy as np

from devdyn_envs.common.events import EPISODE_END, TRUNCATION
from devdyn_envs.core.finiteness import are_finite, has_user_code, is_any_below, is_finite
from devdyn_envs.core.option_driver import OptionDriver, uses_option_driver
from devdyn_envs.core.task import Task
from devdyn_envs.core.task_driver import RANDOM_SCENARIO, TaskDriver
from devdyn_envs.kernel import (
    Floats,
    Mask,
    any_lane,
    clear_state,
    clip,
    floats,
    ints,
    lanes_in,
    masks,
    where,
)
from devdyn_envs.kernel.tuning import prefetch_row

NON_FINITE_ACTION = -1
"""The status of a step that rejected an action and changed nothing."""
TASK_FAULT = -2
"""The status of a step in which the task produced NaN or infinity."""
KEEP_SEED, SKIP_RESET = -1, -2
"""The values that ``reset_envs`` accepts in addition to seeds."""
EVENT_COLUMN_COUNT = 5
PREFETCH_PART_COUNT = 4


class EnvState(TaskDriver):
    """A task, its actions, and the state that persists across its episodes."""

    _cold_members = "seed_low", "seed_high", "episode_count", "fixed_scenario", "reset_mask"

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        # EpisodePCG64 views these three as consecutive rows.
        self.seed_low = ints()
        self.seed_high = ints()
        self.episode_count = ints()
        self.fixed_scenario = ints()
        """One more than the scenario of resets that name none, or 0 for a random scenario."""
        self.reset_mask = masks()
        self.actions = floats(task.action_spec.count)
        self.previous_cumulative_reward = floats()

    def get_action(self, index: int) -> Floats:
        return clip(self.actions[index], -1.0, 1.0)

    def clear_events(self, mask: Mask) -> None:
        """Clear the events that are stored outside the task."""

    def reset_lanes(self, mask: Mask, scenario: int, options: np.ndarray) -> None:
        clear_state(self.task, mask)
        self.clear_events(mask)
        for lane in lanes_in(mask):
            env = self[lane]
            seed = env.seed_high << 32 | env.seed_low
            lane_scenario = env.fixed_scenario - 1 if scenario == RANDOM_SCENARIO else scenario
            env.start_task(seed, env.episode_count, lane_scenario, options)
            env.episode_count += 1

    def is_done(self) -> Mask:
        return (self.get_events() & (EPISODE_END | TRUNCATION)) != 0

    def is_success(self) -> bool:
        """Return whether one env's episode has terminated, with a success in every round."""
        task = self.task
        return (task.events & EPISODE_END) != 0 and task.successes == task.rounds > 0

    def step_block(self) -> None:
        self.previous_cumulative_reward = self.task._cumulative_reward
        self.step_task()
        self.update_cumulative_reward()

    def step_or_reset_lanes(self) -> None:
        """Step the lanes of a block, but reset those whose episode has ended."""
        is_done = self.is_done()
        if any_lane(is_done):
            # All lanes step together, and a task must not be stepped after it terminates.
            # So these lanes take the step in a temporary episode, which is then discarded.
            self.reset_lanes(is_done, RANDOM_SCENARIO, self.default_options)
            self.episode_count = where(is_done, self.episode_count - 1, self.episode_count)
        self.step_block()
        self.autoreset_lanes(is_done)

    def autoreset_lanes(self, mask: Mask) -> None:
        if any_lane(mask):
            self.reset_lanes(mask, RANDOM_SCENARIO, self.default_options)
            self.previous_cumulative_reward = where(mask, 0.0, self.previous_cumulative_reward)

    def compute_reward(self) -> float:
        # In float64 the difference is exact, so rewards sum to the fitness.
        return self.task._cumulative_reward - self.previous_cumulative_reward

    def write_observation(self, output: np.ndarray) -> None:
        for index in range(len(self.task.observation)):
            output[index] = self.task.observation[index]
        self.write_feedback(output)

    def write_feedback(self, output: np.ndarray) -> None:
        """Write the part of one env's observation that follows the sensors."""

    def has_fault(self, lane_count: int) -> bool:
        """Return whether one of the first ``lane_count`` lanes has a non-finite output."""
        return False


def _has_non_finite_output(task: Task, lane_count: int) -> bool:
    is_valid = (
        are_finite(task.observation) & is_finite(task._cumulative_reward) & is_finite(task.goals)
    )
    return is_any_below(~is_valid, lane_count)


class CheckedEnvState(EnvState):
    """The state of an env whose task contains user code."""

    def has_fault(self, lane_count: int) -> bool:
        return _has_non_finite_output(self.task, lane_count)


class OptionEnvState(EnvState, OptionDriver):
    """The state of an env with learner options. One program serves all their values."""

    _cold_members = ("saved_rows",)  # type: ignore[assignment]

    def clear_events(self, mask: Mask) -> None:
        for lane in lanes_in(mask):
            self[lane].action_events = 0

    def step_block(self) -> None:
        self.apply_action()

    def step_or_reset_lanes(self) -> None:
        is_done = self.is_done()
        self.apply_action()
        self.autoreset_lanes(is_done)

    def write_feedback(self, output: np.ndarray) -> None:
        for index in range(self.feedback_count):
            output[len(self.task.observation) + index] = self.get_feedback(index)

    def has_fault(self, lane_count: int) -> bool:
        return self.has_user_task and _has_non_finite_output(self.task, lane_count)


def make_env_state(task: Task) -> EnvState:
    if uses_option_driver(task):
        return OptionEnvState(task)
    return CheckedEnvState(task) if has_user_code(task) else EnvState(task)


def reset_envs(
    batch: Any, seeds: np.ndarray, scenario: int, options: np.ndarray, observations: np.ndarray
) -> bool:
    """Reset the envs, and return False if the task produces NaN or infinity.

    ``seeds`` has an entry for each lane, padding included. ``observations`` has a row for each env.
    """
    width = batch.width
    for block_index in range(len(seeds) // width):
        block, start = batch[block_index], block_index * width
        for lane in range(width):
            env, seed = block[lane], int(seeds[start + lane])
            env.reset_mask = seed != SKIP_RESET
            if seed >= 0:
                env.seed_low, env.seed_high, env.episode_count = seed, seed >> 32, 0
        block.reset_lanes(block.reset_mask, scenario, options)
        block.update_observation()
        _write_observations(block, observations, start, width)
        if block.has_fault(len(observations) - start):
            return False
    return True


def _write_observations(block: EnvState, observations: np.ndarray, start: int, width: int) -> None:
    for lane in range(min(width, len(observations) - start)):
        block[lane].write_observation(observations[start + lane])


def step_env(batch: Any, action: np.ndarray, observation: np.ndarray) -> tuple[float, int]:
    """Step one env. Return the reward, and the event bits or a negative status."""
    block = batch[0]
    for index in range(len(block.actions)):
        if not math.isfinite(action[index]):
            return 0.0, NON_FINITE_ACTION
        block[0].actions[index] = action[index]
    block.step_block()
    block.update_observation()
    if block.has_fault(1):
        return 0.0, TASK_FAULT
    block[0].write_observation(observation)
    return block[0].compute_reward(), block[0].get_events()


def step_envs(
    batch: Any,
    actions: np.ndarray,
    observations: np.ndarray,
    rewards: np.ndarray,
    event_rows: np.ndarray,
) -> int:
    """Step every env, or reset it if it is done. Return a row count or a negative status.

    Each env with events writes a row of ``event_rows``: its index, events, fitness, goal count
    and ``is_success``.
    """
    are_actions_finite = True
    for index in range(actions.size):
        are_actions_finite &= math.isfinite(actions.flat[index])
    if not are_actions_finite:
        return NON_FINITE_ACTION
    # A small batch is in the cache already, but an empty tuple of rows has no item type.
    return step_env_chunk(batch, actions, observations, rewards, event_rows, (0,), 0, len(actions))


def _prefetch_part(block: EnvState, rows: Any, part_index: int) -> None:
    """Prefetch a part of ``rows``. All at once would block on the CPU's limit of cache misses."""
    start = len(rows) * part_index // PREFETCH_PART_COUNT
    for index in range(start, len(rows) * (part_index + 1) // PREFETCH_PART_COUNT):
        prefetch_row(block, rows[index])


def step_env_chunk(
    batch: Any,
    actions: np.ndarray,
    observations: np.ndarray,
    rewards: np.ndarray,
    event_rows: np.ndarray,
    prefetched_rows: np.ndarray | tuple[int],
    first_index: int,
    stop_index: int,
) -> int:
    """Run ``step_envs`` for a range of envs that starts at a block. ``actions`` must be finite."""
    width, row_count = batch.width, 0
    for start in range(first_index, stop_index, width):
        block, lane_count = batch[start // width], min(width, stop_index - start)
        _prefetch_part(block, prefetched_rows, 0)
        for lane in range(lane_count):
            for index in range(len(block.actions)):
                block[lane].actions[index] = actions[start + lane, index]
        _prefetch_part(block, prefetched_rows, 1)
        block.step_or_reset_lanes()
        _prefetch_part(block, prefetched_rows, 2)
        block.update_observation()
        _prefetch_part(block, prefetched_rows, 3)
        _write_observations(block, observations, start, width)
        if block.has_fault(lane_count):
            return TASK_FAULT
        for lane in range(lane_count):
            rewards[start + lane] = block[lane].compute_reward()
        for lane in lanes_in(block.get_events() != 0):
            if lane < lane_count:
                env, row = block[lane], event_rows[row_count]
                row[0], row[1] = start + lane, env.get_events()
                row[2], row[3], row[4] = env.task.fitness, env.task.goals, env.is_success()
                row_count += 1
    return row_count


def replay_step(batch: Any, actions: np.ndarray) -> None:
    """Advance each running env of an ``OptionEnvState`` by one simulation step, for rendering."""
    for start in range(0, len(actions), batch.width):
        block = batch[start // batch.width]
        for lane in range(min(batch.width, len(actions) - start)):
            for index in range(len(block.actions)):
                block[lane].actions[index] = actions[start + lane, index]
        block.repeat_steps(1)
        block.update_observation()
