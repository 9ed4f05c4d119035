"""The frames of one episode: the env, the controller's network and the scoreboard."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_agents import Brain, CompiledPolicy, Policy
from devdyn_envs import DevDynError, Task, TaskEnv
from devdyn_envs.common.events import MILESTONE
from evolve.rollouts.policy_adapter import PolicyAdapter, iterate_steps
from evolve.video.ffmpeg import check_frame_shape, validate_frame
from evolve.video.output import Recorder
lazy from devdyn_envs.learning.task import LearningTask
lazy from devdyn_envs.rendering.viewer import Viewer
lazy from evolve.video.network_view import NetworkView
lazy from evolve.video.scoreboard import RoundOutcome, Scoreboard


def iterate_simulation_steps(
    env: gym.Env, policy: object, seed: int, options: dict[str, Any] | None
) -> Generator[float]:
    """Yield after the reset and each simulation step: an action's reward once, and otherwise 0."""
    task_env = env.unwrapped
    is_repeated = isinstance(task_env, TaskEnv) and task_env.settings.action_repeat > 1
    collector: Any = task_env._collect_replays() if is_repeated else nullcontext([])  # type: ignore[attr-defined]
    with collector as replays:
        for reward, _ in iterate_steps(env, PolicyAdapter(policy), seed, options):
            if not replays:
                yield float(reward)
            while replays:
                for _ in replays.pop(0):
                    yield float(reward)
                    reward = 0.0


def estimate_frame_count(env: gym.Env, frame_interval: int) -> int | None:
    """Return the frame count of the episode that has just begun, or None if it is unknown."""
    task_env = env.unwrapped
    if not isinstance(task_env, TaskEnv) or not (step_count := task_env.robot.expected_steps()):
        return None
    settings = task_env.settings
    for action_limit in settings.max_episode_steps, env.spec and env.spec.max_episode_steps:
        if action_limit:
            step_count = min(step_count, action_limit * settings.action_repeat)
    return -(-int(step_count) // frame_interval) + 1


def has_network(policy: object) -> bool:
    if isinstance(policy, CompiledPolicy) and type(policy).snapshot is CompiledPolicy.snapshot:
        return type(policy.brain).snapshot is not Brain.snapshot
    return isinstance(policy, Policy) and type(policy).snapshot is not Policy.snapshot


def check_renderable(env: gym.Env) -> None:
    if env.render_mode != "rgb_array" and not isinstance(env.unwrapped, TaskEnv):
        raise DevDynError(
            f'env must have render_mode="rgb_array" to be recorded, got {env.render_mode!r}.'
        )


class RoundReader:
    """Reads the rounds' outcomes from a task's state, which wrappers cannot alter."""

    def __init__(self, task_env: TaskEnv) -> None:
        self._task, self._state = task_env.task, task_env.robot
        self._round_count, self._success_count = int(self._state.rounds), int(self._state.successes)

    def read_new_outcomes(self) -> list[RoundOutcome]:
        state: Task = self._state
        if (round_count := int(state.rounds)) == self._round_count:
            return []
        new_success_count = int(state.successes) - self._success_count
        is_change = bool(state.events & MILESTONE) and isinstance(self._task, LearningTask)
        outcomes = [
            RoundOutcome(int(index < new_success_count), 1, is_change)
            for index in range(round_count - self._round_count)
        ]
        self._round_count, self._success_count = round_count, int(state.successes)
        return outcomes


def generate_episode_frames(
    recorder: Recorder,
    policy: Any,
    env: gym.Env,
    label: str | None,
    show_network: bool,
    remaining_episode_count: int = 1,
) -> Generator[np.ndarray]:
    """Yield new, contiguous frames of one episode, and append its return to ``recorder``.

    Args:
        recorder: The open recorder.
        policy: Anything that ``PolicyAdapter`` accepts.
        env: An env that passes ``check_renderable``.
        label: The scoreboard's label, or None for no scoreboard.
        show_network: Whether to draw the policy's network, if it has one.
        remaining_episode_count: The episodes that the video still needs, including this one.
    """
    task_env, interval, total_reward = env.unwrapped, recorder.frame_interval, 0.0
    scoreboard = None if label is None else Scoreboard(label, recorder.theme)
    round_reader = network_view = frame_shape = None
    if show_network and has_network(policy):
        # A policy's file may predate the names of its task's sensors.
        sensors = task_env.sensors if isinstance(task_env, TaskEnv) else policy.sensors
        network_view = NetworkView(
            policy.name,
            sensors if sensors == policy.sensors else policy.sensors,
            recorder.theme,
            motor_names=policy.motors.names,
            label_neurons=True,
        )

    def render_frame() -> np.ndarray:
        nonlocal frame_shape
        recorder.count_frame()
        frame = render_env()
        frame_shape = check_frame_shape(frame_shape, frame)
        if network_view:
            frame = network_view.append_to_frame(frame, policy.snapshot())
        if scoreboard:
            return scoreboard.prepend_to_frame(frame, total_reward)
        # Another library's env may reuse its array.
        return frame if network_view else frame.copy()

    rewards = iterate_simulation_steps(env, policy, recorder.seed, recorder.options)
    with _open_renderer(env, recorder) as (update_viewer, render_env), closing(rewards):
        total_reward, step = next(rewards), 0
        if frame_count := estimate_frame_count(env, interval):
            recorder.expect_frames(frame_count * remaining_episode_count)
        if scoreboard and isinstance(task_env, TaskEnv):
            round_reader = RoundReader(task_env)
        update_viewer()
        # A frame is yielded one step late, when it is known whether the episode has ended.
        pending_frame: np.ndarray | None = render_frame()
        for step, reward in enumerate(rewards, 1):
            if pending_frame is not None:
                yield pending_frame
            total_reward += reward
            update_viewer()
            if scoreboard and round_reader:
                for outcome in round_reader.read_new_outcomes():
                    scoreboard.add_outcome(outcome)
            pending_frame = None if step % interval else render_frame()
        last_frame = render_frame() if pending_frame is None else pending_frame
    if scoreboard:
        scoreboard.draw(last_frame, total_reward, is_final=True)
    recorder.total_rewards.append(total_reward)
    yield last_frame


@contextmanager
def _open_renderer(
    env: gym.Env, recorder: Recorder
) -> Iterator[tuple[Callable[[], Any], Callable[[], np.ndarray]]]:
    """Yield a function to call after every step, and a function that renders a frame."""
    task_env = env.unwrapped
    env_functions = lambda: None, lambda: validate_frame(env.render())
    if not isinstance(task_env, TaskEnv):
        yield env_functions
    elif env.render_mode == "rgb_array":
        original_theme = task_env._render_theme
        task_env.set_render_theme(recorder.theme_name)
        try:
            yield env_functions
        finally:
            task_env.set_render_theme(original_theme)
    else:
        viewer = Viewer(task_env.task_id, task_env.robot, recorder.theme)

        def update_viewer() -> None:
            # A reset after set_arguments moves the state to new memory.
            viewer.set_state(task_env.robot)
            viewer.update()

        yield update_viewer, viewer.render_frame
