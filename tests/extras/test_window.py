"""``devdyn play`` in a real window, with real key presses."""

import os
import subprocess
import time

import gymnasium as gym
import pytest
from PIL import ImageGrab
from support.evolve_runs import DEVDYN

import devdyn_envs  # noqa: F401


@pytest.fixture
def display():
    command = (
        "Xvfb",
        "-displayfd",
        "1",
        "-nolisten",
        "tcp",
        "-noreset",
        "-screen",
        "0",
        "640x480x24",
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield os.environ | {
            "DISPLAY": f":{server.stdout.readline().strip()}",
            "SDL_VIDEODRIVER": "x11",
        }
        server.terminate()


def test_pressed_key_drives_robot_and_escape_quits(display):
    task = "DevDyn-Orientation-v0"
    env, terminated = gym.make(task), False
    env.reset(seed=3)
    while not terminated:
        _, _, terminated, _, info = env.step([1, -1])

    def run_xdotool(*args):
        subprocess.run(["xdotool", *args], env=display, check=True, timeout=120)

    def wait_for_screen_change(previous):
        for _ in range(300):
            if (screenshot := ImageGrab.grab(xdisplay=display["DISPLAY"]).tobytes()) != previous:
                return screenshot
            time.sleep(0.2)
        raise AssertionError("The screen did not change.")

    blank_screen = wait_for_screen_change(previous=None)
    command = *DEVDYN, "play", task, "--seed", "3", "--speed", "1000"
    with subprocess.Popen(command, env=display, stdout=subprocess.PIPE, text=True) as process:
        try:
            initial_screen = wait_for_screen_change(previous=blank_screen)
            run_xdotool("keydown", "Left")
            wait_for_screen_change(previous=initial_screen)
            # The rest of the episode takes a few frames.
            time.sleep(1)
            run_xdotool("keyup", "Left", "keydown", "Escape")
            stdout = process.communicate(timeout=60)[0]
        finally:
            process.kill()
    assert (process.returncode, stdout) == (0, f"Life 1: fitness {info['fitness']:.3f}\n")
