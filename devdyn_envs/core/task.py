"""The base class of tasks."""

import warnings
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, ClassVar, Literal

import numpy as np

from devdyn_envs.common.errors import DevDynError, make_unknown_name_error
from devdyn_envs.common.events import CORRECT, EPISODE_END, MILESTONE, ROUND_END
from devdyn_envs.common.provenance import is_builtin_module
from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.common.settings import Settings, setting
from devdyn_envs.core.actions import ActionSpec, ContinuousActions
from devdyn_envs.core.execution_modes import runs_in_python, runs_per_block, runs_per_robot
from devdyn_envs.core.hooks import get_user_members
from devdyn_envs.kernel import CounterRNG, Floats, Kernel, floats, ints
from devdyn_envs.rendering.scene import Area, Backdrop, Point, Robot, Scene

MAX_STEPS = 1_000_000
"""The maximum episode length. Steps are counted in float32, which is exact up to ``2 ** 24``."""


class TaskSettings(Settings):
    """The arguments that every task has, and the base class of a task's ``Arguments``."""

    reward_mode: Literal["dense", "final", "goal"] = setting(
        "dense",
        "`dense` pays for progress without revealing the answer; `goal` pays for progress to the "
        "true goal; `final` pays all on the last step.",
    )
    action_repeat: int = setting(
        1, "The simulation steps for each action. Their rewards are summed.", 1, MAX_STEPS
    )
    action_mode: Literal["continuous", "discrete"] = setting(
        "continuous", "`discrete` offers every combination of -1, 0 and 1 for the actions."
    )
    observe_action: bool = setting(False, "Append the previous action to the observation.")
    observe_reward: bool = setting(False, "Append the previous reward to the observation.")
    max_episode_steps: int | None = setting(
        None, "Truncate an episode after this many actions.", 1, MAX_STEPS
    )
    _neutral_values: ClassVar[dict[str, Any]] = {
        "action_repeat": 1,
        "action_mode": "continuous",
        "observe_action": False,
        "observe_reward": False,
        "max_episode_steps": None,
    }

    def _warn_if_goal_reward_is_observed(self) -> None:
        if self.reward_mode == "goal" and self.observe_reward:
            warnings.warn(
                "With observe_reward=True, reward_mode='goal' reveals the answer without the cue, "
                "so success does not show memory. Use reward_mode='dense' or 'final' to test that.",
                stacklevel=2,
            )


@dataclass(frozen=True)
class Trial:
    """The episodes that one fitness is computed from, and the weights of its terms.

    The mean episode fitness has the weight ``1 - worst - structure``.

    Args:
        lifetimes: The episode count. Episode ``i`` uses scenario ``i``.
        worst: The weight of the lowest episode fitness.
        structure: The weight of the controller's structure term.
        points_per_goal: If set, a run's score is the goal count times this, instead of the fitness.
    """

    lifetimes: int
    worst: float = 0.0
    structure: float = 0.0
    points_per_goal: float | None = None

    def round_up_to_trials(self, episode_count: int) -> int:
        """Return ``episode_count`` rounded up to a multiple of ``lifetimes``."""
        return ceil(episode_count / self.lifetimes) * self.lifetimes


class SensorIndices(Kernel):
    """The index of each named sensor, as an attribute that kernels can read."""

    def __init__(self, names: tuple[str, ...]) -> None:
        vars(self).update({name: index for index, name in enumerate(names)})


class Task(Kernel):
    """The dynamics, sensors and fitness of one episode, as a kernel.

    A subclass defines ``begin``, ``sense`` and ``act``. Its state is all zero before ``begin``.
    It increments ``scenery`` whenever the result of ``backdrop`` changes.

    Args:
        settings: An instance of the class's ``Arguments``.
        sensors: The observation spec. If it has names, ``self.sensor_index.NAME`` is the index of
            each in ``self.observation``.

    Raises:
        TypeError: If ``sensors`` is not a ``SensorLayout``.
        DevDynError: If ``reward_mode`` is ``"goal"`` and the task does not support it.
    """

    Arguments: ClassVar[type[TaskSettings]] = TaskSettings
    """The settings class that validates the task's arguments."""
    action_spec: ClassVar[ActionSpec] = ContinuousActions("left", "right")
    """The env's actions, a ``ContinuousActions`` or a ``DiscreteChoice``, which ``act`` takes."""
    generations: ClassVar[int] = 1000
    """The default generation count of a run."""
    trial = Trial(lifetimes=4)
    """The episodes that one fitness is computed from."""
    has_milestone: ClassVar[bool] = False
    """Whether the task calls ``pass_milestone``."""
    mirror_symmetric: ClassVar[bool] = False
    """Whether the task is invariant under swapping its two actions and the sensor pairs of
    ``SensorLayout.mirror``. A user's task does not inherit this from a built-in class."""
    supports_goal_reward: ClassVar[bool] = False
    """Whether ``credit`` measures progress to the true goal under ``reward_mode="goal"``. A user's
    task that overrides ``credit`` does not inherit this from a built-in class."""

    @runs_in_python
    def __init__(self, settings: Any, sensors: SensorLayout) -> None:
        if not isinstance(sensors, SensorLayout):
            raise TypeError(f"sensors must be a SensorLayout, got {sensors!r}")
        cls = type(self)
        if cls.mirror_symmetric and (
            is_builtin_module(cls.__module__) or "mirror_symmetric" in get_user_members(cls)
        ):
            sensors = replace(sensors, mirrored=True)
        if settings.reward_mode == "goal":
            _check_goal_reward_support(cls)
        self.settings, self.sensors = settings, sensors
        self._is_reward_dense = settings.reward_mode != "final"
        self.random = CounterRNG()
        self.observation = floats(sensors.count)
        if sensors.names:
            self.sensor_index: Any = SensorIndices(sensors.names)
        self.scenario = ints()
        self.events = ints()
        self.scenery = ints()
        self.steps = floats()
        self.rounds = floats()
        self.successes = floats()
        self.goals = floats()
        self.fitness = floats()
        self._cumulative_reward = floats()

    # Hooks that a subclass overrides

    @runs_per_robot
    def begin(self, options: np.ndarray) -> None:
        """Initialise the state for an episode of ``self.scenario``.

        Args:
            options: The result of ``encode_options``, as a one-dimensional float64 array.
        """

    @runs_per_block
    def sense(self) -> None:
        """Write values in [0, 1] to ``self.observation``, and modify no other state."""

    @runs_per_block
    def act(self, left: Floats, right: Floats) -> None:
        """Advance the state by one step. ``action_spec`` determines the parameters.

        Args:
            left: The left motor's activation, in [0, 1].
            right: The right motor's activation, in [0, 1].
        """

    @runs_per_block
    def credit(self) -> Floats:
        """Return the cumulative reward, which must not depend on state hidden from the robot.

        Only under ``reward_mode="goal"`` may it depend on such state.
        The envs call it once per step. The fused loop does so only under ``observe_reward`` or a
        step limit.
        """
        return self._cumulative_reward

    @runs_per_robot
    def position(self) -> Point:
        """Return the robot's x and y. An episode's outcome records the final values."""
        return 0.0, 0.0

    @runs_in_python
    def encode_options(self, options: dict[str, Any]) -> list[float]:
        """Validate the reset options and encode them as numbers.

        Args:
            options: The ``options`` of ``env.reset``, without ``scenario``.

        Returns:
            The values that ``begin`` receives.

        Raises:
            DevDynError: If an option is unknown or invalid.
        """
        for name in options:
            raise make_unknown_name_error("reset option", name, ["scenario"])
        return []

    @runs_in_python
    def schedule(self) -> dict[str, list[tuple[int, Any]]]:
        """Return the default ``schedule`` of ``evolve.run``: (generation, value) pairs by name."""
        return {}

    @runs_in_python
    def backdrop(self) -> Backdrop:
        """Return the static geometry of the rendered frame."""
        return Backdrop(Area(-150, -150, 150, 150))

    @runs_in_python
    def scene(self) -> Scene:
        """Return the moving objects of the rendered frame."""
        return Scene(Robot(*self.pose(), radius=5))

    @runs_in_python
    def expected_steps(self) -> float | None:
        """Return the episode's step count for progress bars, or None if it is unknown."""
        return getattr(self, "last_step", None)

    @runs_in_python
    def pose(self) -> tuple[float, float, float]:
        """Return the robot's x, y and heading. The default is ``position`` with a heading of 0."""
        return *self.position(), 0.0

    @runs_in_python
    def goal(self) -> Point | None:
        """Return the x and y of the goal, or None if the task has none."""
        return None

    # Methods that a subclass calls

    @runs_per_robot
    def end_round(self, correct: bool) -> None:
        """Record the end of a round, the unit of the success rate, such as a maze or an object.

        Args:
            correct: Whether the round was a success.
        """
        self.events |= ROUND_END + CORRECT * correct
        self.rounds += 1
        self.successes += correct

    @runs_per_robot
    def pass_milestone(self) -> None:
        """Record the step from which selection for change measures the controller."""
        self.events |= MILESTONE

    @runs_per_robot
    def end_life(self, fitness: float) -> None:
        """Terminate the episode.

        Args:
            fitness: The episode's fitness, which its rewards sum to.
        """
        self.events |= EPISODE_END
        self.fitness = fitness

    @classmethod
    @runs_in_python
    def has_pose(cls) -> bool:
        """Return whether the task defines ``position`` or ``pose``."""
        return cls.position is not Task.position or cls.pose is not Task.pose


def _check_goal_reward_support(cls: type[Task]) -> None:
    members = get_user_members(cls)
    if not members.get(
        "supports_goal_reward", cls.supports_goal_reward and "credit" not in members
    ):
        raise DevDynError(
            f"reward_mode must be 'dense' or 'final' for {cls.__name__}, got 'goal'. To support "
            "it, set supports_goal_reward = True, and measure progress to the true goal in credit."
        )
