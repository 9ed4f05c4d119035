"""The kernel that starts, observes and steps a task, for the envs and for the fused loop."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from devdyn_envs.common.errors import DevDynError
from devdyn_envs.common.events import EPISODE_END
from devdyn_envs.common.validation import validate_integer
from devdyn_envs.core.actions import ActionSpec, DiscreteChoice
from devdyn_envs.core.task import Task
from devdyn_envs.kernel import Floats, Ints, Kernel, floats, fma, ints, where

RANDOM_SCENARIO = -1


def copy_reset_options(options: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the ``options`` of ``reset`` as a new dict."""
    if not isinstance(options, Mapping | None):
        raise DevDynError(f"options must be a dict, got {options!r}.")
    # Gymnasium's array-conversion wrappers pass a number as an array with no dimensions.
    return {
        name: value.item() if isinstance(value, np.ndarray) and not value.ndim else value
        for name, value in (options or {}).items()
    }


def parse_reset_options(task: Task, options: Mapping[str, Any] | None) -> tuple[int, np.ndarray]:
    """Return the scenario, or ``RANDOM_SCENARIO``, and the array that ``task.begin`` receives."""
    task_options, scenario = copy_reset_options(options), RANDOM_SCENARIO
    if (value := task_options.pop("scenario", None)) is not None:
        scenario = validate_integer("scenario", value, 0, task.trial.lifetimes - 1)
    return scenario, np.array(task.encode_options(task_options), np.float64)


@cache
def _generate_act_call(argument: str, count: int) -> Callable[[TaskDriver], None]:
    """Return a kernel function that calls ``act`` with ``argument`` formatted for each index.

    Kernels have no variadic calls, so the source is generated for each count.
    """
    arguments = ", ".join(map(argument.format, range(count)))
    namespace: dict[str, Any] = {"__name__": __name__}
    exec(f"def call_act(driver): driver.task.act({arguments})", namespace)
    return namespace["call_act"]


def _call_act_with_array(driver: Any) -> None:
    activations = driver.dispatcher.activations
    for index in range(len(activations)):
        activations[index] = driver.get_activation(index)
    driver.task.act(activations)


def _call_act_with_index(driver: Any) -> None:
    dispatcher = driver.dispatcher
    dispatcher.choice = 0
    for index in range(dispatcher.action_count):
        dispatcher.choice = where(driver.get_action(index) > 0.0, index, dispatcher.choice)
    driver.task.act(dispatcher.choice)


class ActDispatcher(Kernel):
    """The call of ``act`` for an action spec, in a form that can be pickled.

    A discrete choice reaches the driver as a one-hot action.
    """

    def __init__(self, spec: ActionSpec) -> None:
        self.spec, self.action_count = spec, spec.count
        is_choice = isinstance(spec, DiscreteChoice)
        if not spec.is_numbered:
            argument = "driver.get_action({}) > 0.0" if is_choice else "driver.get_activation({})"
            self.call_act = _generate_act_call(argument, spec.count)
        elif is_choice:
            self.choice, self.call_act = ints(), _call_act_with_index
        else:
            self.activations, self.call_act = floats(spec.count), _call_act_with_array

    def __reduce__(self) -> tuple:
        return ActDispatcher, (self.spec,)


class TaskDriver(Kernel):
    """A task and the calls of its hooks. A subclass supplies the actions, in ``get_action``."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.scenario_count = task.trial.lifetimes
        self.default_options = parse_reset_options(task, None)[1]
        self.dispatcher = ActDispatcher(task.action_spec)
        self.sensing_rng_position = ints()

    def get_action(self, index: int) -> Floats:
        """Return action ``index`` of a block, in [-1, 1]."""
        raise NotImplementedError

    def get_activation(self, index: int) -> Floats:
        """Return action ``index`` of a block, scaled to [0, 1]."""
        return fma(self.get_action(index), 0.5, 0.5)

    def get_events(self) -> Ints:
        """Return the event bits of the latest action."""
        return self.task.events

    def start_task(self, seed: int, episode_index: int, scenario: int, options: np.ndarray) -> None:
        """Start episode ``episode_index`` of ``seed`` in one lane, whose task state is zero."""
        task = self.task
        # Controllers use the odd streams of a seed.
        task.random.seed(seed, 2 * episode_index)
        sampled_scenario = task.random.sample_index(self.scenario_count)
        task.scenario = sampled_scenario if scenario == RANDOM_SCENARIO else scenario
        task.begin(options)
        self.sensing_rng_position = task.random.position

    def update_observation(self) -> None:
        """Compute ``task.observation`` for a block."""
        # Rewinding repeats the noise, so a block can sense again after some of its lanes reset.
        self.task.random.position = self.sensing_rng_position
        self.task.sense()

    def step_task(self) -> None:
        """Advance a block by one step."""
        task = self.task
        task.events = 0
        task.steps += 1.0
        self.dispatcher.call_act(self)
        self.sensing_rng_position = task.random.position

    def update_cumulative_reward(self) -> None:
        """Compute the sum of a block's rewards so far. Call this once after each step."""
        task = self.task
        if task._is_reward_dense:
            task._cumulative_reward = task.credit()
        is_terminated = (task.events & EPISODE_END) != 0
        task._cumulative_reward = where(is_terminated, task.fitness, task._cumulative_reward)
