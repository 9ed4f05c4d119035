"""Keyboard control, without a window."""

from collections import defaultdict

import gymnasium as gym
import numpy as np
import pytest
from support.evolve_runs import SHORT_EPISODE_ARGS, TMAZE, run_command

from devdyn_envs import DevDynError
from devdyn_envs.rendering.canvas import pygame
from evolve.manual_control import ManualControl


def make_key_state(*keys):
    return defaultdict(bool, dict.fromkeys(keys, True))


def hold_keys(control, frame_count, *keys):
    for _ in range(frame_count):
        control.advance_frame(make_key_state(*keys))
    return control


@pytest.mark.parametrize(("key", "side"), [(pygame.K_LEFT, -1), (pygame.K_RIGHT, 1)])
def test_arrow_key_steers_wheeled_and_sliding_robots(key, side):
    wheeled = ManualControl(gym.make("DevDyn-Phototaxis-v0"), 0, 15)
    initial_heading = wheeled.task_env.pose[2]
    assert np.sign(np.sin(hold_keys(wheeled, 5, key).task_env.pose[2] - initial_heading)) == side
    sliding = hold_keys(ManualControl(gym.make("DevDyn-Orientation-v0"), 0, 3), 10, key)
    assert sliding.task_env.pose[0] == pytest.approx(200 + side * 5, abs=0.51)


def test_env_is_paused_before_and_after_episode():
    control = hold_keys(ManualControl(gym.make(TMAZE, **SHORT_EPISODE_ARGS), 0, 15), 10)
    assert control.step_count == 0
    assert hold_keys(control, 200, pygame.K_UP).step_count == 120 and len(control.fitnesses) == 1
    assert hold_keys(control, 3, pygame.K_SPACE).step_count == 0 and not control.has_ended


def test_default_view_shows_only_observation():
    controls = [ManualControl(gym.make(TMAZE, turns=turn), 0, 15) for turn in "LR"]
    assert np.array_equal(*(control.render_frame(show_world=False) for control in controls))
    assert not np.array_equal(*(control.render_frame(show_world=True) for control in controls))
    controls[0].observation[-1] = 0.9
    assert not np.array_equal(*(control.render_frame(show_world=False) for control in controls))


def test_missing_display_foreign_env_and_invalid_speed_are_rejected(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    assert "no display" in run_command("play", TMAZE)
    assert "must name a DevDyn task" in run_command("play", "CartPole-v1")
    assert "speed must be" in run_command("play", TMAZE, "--speed", "nan")


@pytest.mark.parametrize("action_count", [1, 3])
def test_wrapper_with_other_actions_is_rejected(action_count):
    env = gym.Wrapper(gym.make(TMAZE))
    env.action_space = gym.spaces.Box(-1, 1, (action_count,))
    with pytest.raises(DevDynError, match=f"{TMAZE} must have its own actions"):
        ManualControl(env, 0, 15)
