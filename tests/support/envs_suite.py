"""Helpers for tests that are parametrised over the registered tasks."""

import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np

from devdyn_envs import tasks

TASK_NAMES = [env_id.split("-")[1] for env_id in tasks if env_id.startswith("DevDyn-")]
SHORT_EPISODE_ARGUMENTS = {
    "maze_time": 6,
    "duration": (5, 25),
    "search_time": 20,
    "extra_time": 9,
    "segment_length": (41, 60),
    # In the learning tasks, every phase then lasts 7 steps, which no action repeat of 7 extends.
    "rounds": 4,
    "change_interval": 2,
    "timeout": 3.5,
    "feedback_time": 3.5,
}


def format_env_id(name):
    return f"DevDyn-{name}-v0"


def make_test_env(name, **arguments):
    return gym.make(format_env_id(name), **arguments)


def get_short_episode_args(name):
    """Return task arguments for short episodes, whose length varies in the corridor tasks."""
    fields = tasks[format_env_id(name)].Arguments.model_fields
    return {field: value for field, value in SHORT_EPISODE_ARGUMENTS.items() if field in fields}


def generate_random_actions(seed, *batch_shape, action_count=2):
    """Yield random actions indefinitely, each repeated so that the robot covers distance."""
    rng = np.random.default_rng(seed)
    while True:
        action = rng.uniform(-0.6, 1, (*batch_shape, action_count)).astype(np.float32)
        for _ in range(7):
            yield action


def assert_same(actual, expected):
    """Assert equality of structure, types and values, with no tolerance."""
    assert type(actual) is type(expected)
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key in expected:
            assert_same(actual[key], expected[key])
    elif isinstance(expected, np.ndarray) and expected.dtype != object:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert actual.tolist() == expected.tolist()
    elif isinstance(expected, tuple | list | np.ndarray):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    else:
        assert actual == expected


def run_python(code, directory=None, **environment):
    """Run ``code`` in a subprocess that can import ``support``, and return its stdout."""
    environment = {name: str(value) for name, value in environment.items()}
    result = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=directory,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])} | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout
