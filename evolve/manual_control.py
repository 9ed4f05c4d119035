"""``evolve.play``: drive a robot from the keyboard."""

from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_envs import DevDynError, TaskEnv
from devdyn_envs.common.validation import validate_seed
from devdyn_envs.core.actions import DiscreteChoice
from devdyn_envs.rendering.canvas import pygame
from devdyn_envs.rendering.key_bindings import AxisKeys, ChoiceKeys, MotorKeys
from devdyn_envs.rendering.observation_view import ObservationView, draw_caption
from devdyn_envs.rendering.viewer import Viewer
from devdyn_envs.rendering.window import Window
from evolve.interrupts import guard_interrupts
from evolve.rollouts.resolution import open_env

FPS = 30
MAX_SPEED = 1000
KEY_REPEAT_DELAY_FRAMES = 10
HELP_TEXT = "Hold Tab to see the world. Esc quits."
HEADLESS_DRIVERS = ("dummy", "offscreen")


def make_key_bindings(env: TaskEnv) -> MotorKeys | AxisKeys | ChoiceKeys:
    """Return the bindings for the task of ``env``, which has been reset."""
    spec = env.task.action_spec
    if isinstance(spec, DiscreteChoice):
        return ChoiceKeys(spec.names)
    if spec.count == 2 and "left" in spec.names[0] and "right" in spec.names[1]:
        return MotorKeys(env.robot.scene().robot.wheeled)
    return AxisKeys(spec.names)


class ManualControl:
    """The state of a keyboard-controlled env, which is paused before and after each episode."""

    def __init__(self, env: gym.Env, seed: int | None, speed: float) -> None:
        task_env = env.unwrapped
        if not isinstance(task_env, TaskEnv):
            raise DevDynError(f"env_id must name a DevDyn task to be played, got {task_env}.")
        if env.action_space.shape != task_env.action_space.shape:
            raise DevDynError(
                f"{task_env.task_id} must have its own actions to be played, "
                f"{task_env.action_space}, got {env.action_space} from a wrapper."
            )
        self.env, self.task_env, self.fitnesses = env, task_env, list[float]()
        self.sensors, self.action_repeat = task_env.task.sensors, task_env.settings.action_repeat
        self.steps_per_frame = speed / self.sensors.time_step / FPS
        self.observation_view = ObservationView(task_env.task_id, self.sensors)
        self.reset_episode(seed)
        self.viewer = Viewer(task_env.task_id, task_env.robot)
        self.viewer.update()
        self.bindings = make_key_bindings(task_env)
        self._held_choice: int | None = None
        self._held_frame_count = 0

    def reset_episode(self, seed: int | None = None) -> None:
        self.observation, _ = self.env.reset(seed=seed)
        self.step_count, self.pending_steps, self.has_started, self.has_ended = 0, 0.0, False, False

    def advance_frame(self, keys: Any) -> None:
        """Step the env for one frame's duration. ``keys`` maps key codes to their pressed state."""
        action, is_pressed = self.bindings.read_action(keys)
        if self.has_ended and keys[pygame.K_SPACE]:
            self.reset_episode()
            self.viewer.update()
        self.has_started |= is_pressed
        if isinstance(self.bindings, ChoiceKeys):
            self._schedule_choice(action)
        else:
            self.pending_steps += self.steps_per_frame * self.has_started
            if isinstance(self.env.action_space, gym.spaces.Discrete):
                action = int(np.ravel_multi_index(np.array(action, int) + 1, (3,) * len(action)))
        while self.pending_steps >= self.action_repeat and not self.has_ended:
            self.observation, _, terminated, truncated, _ = self.env.step(action)
            robot, self.has_ended = self.task_env.robot, terminated or truncated
            self.step_count = int(robot.steps)
            self.pending_steps -= self.action_repeat
            self.viewer.update()
            if self.has_ended:
                self.fitnesses.append(robot._cumulative_reward)

    def _schedule_choice(self, choice: int | None) -> None:
        """Take one action when a key is pressed, and repeat it if the key is held.

        No choice need be neutral, so time stands still while no key is pressed.
        """
        if choice is None or choice != self._held_choice:
            self.pending_steps = 0.0 if choice is None else self.action_repeat
            self._held_choice, self._held_frame_count = choice, 0
        elif self._held_frame_count >= KEY_REPEAT_DELAY_FRAMES:
            self.pending_steps += self.steps_per_frame
        self._held_frame_count += 1

    def render_frame(self, show_world: bool) -> np.ndarray:
        frame = (
            self.viewer.render_frame()
            if show_world
            else self.observation_view.render_frame(
                self.observation[: self.sensors.count], self.step_count
            )
        )
        help_lines = [*self.bindings.list_help_lines(), HELP_TEXT]
        if self.has_ended:
            heading = f"Fitness {self.fitnesses[-1]:.3f}. Press Space for a new life."
            draw_caption(frame, [heading, *help_lines])
        elif not self.has_started:
            draw_caption(frame, ["Press a control key to begin.", *help_lines])
        elif not (show_world or isinstance(self.bindings, MotorKeys)):
            draw_caption(frame, ["", *help_lines])
        return frame


@guard_interrupts()
def play(
    env_id: str,
    *,
    seed: int | None = None,
    speed: float = 7.5,
    env_args: dict[str, Any] | None = None,
) -> list[float]:
    """Control a robot from the keyboard, in a window that shows only its observation.

    Args:
        env_id: The id or name of a DevDyn task. The window lists its keys.
        seed: The seed of the first episode. Defaults to a random one.
        speed: Simulated seconds per real second, above 0 and at most 1,000.
        env_args: Arguments for ``gymnasium.make``.

    Returns:
        The fitness of each completed episode.

    Raises:
        DevDynError: If there is no display, the env is not a DevDyn task, or an argument is
            invalid.
    """
    if not 0 < speed <= MAX_SPEED:
        raise DevDynError(f"speed must be above 0 and at most {MAX_SPEED:,}, got {speed}.")
    with open_env(env_id, env_args) as env:
        control = ManualControl(env, None if seed is None else validate_seed(seed), speed)
        window = Window(f"Play {control.task_env.task_id}")
        try:
            if (driver := pygame.display.get_driver()) in HEADLESS_DRIVERS:
                raise DevDynError(f"There is no display: the SDL video driver is {driver!r}.")
            while window.is_open() and not (keys := pygame.key.get_pressed())[pygame.K_ESCAPE]:
                control.advance_frame(keys)
                window.show(control.render_frame(keys[pygame.K_TAB]), FPS)
        finally:
            window.close()
    return control.fitnesses
