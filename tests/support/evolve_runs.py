"""Helpers that start, interrupt and compare small evolution runs, and that run commands."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import evolve
from evolve import cli
from evolve.runs import runner
from evolve.runs.directory import RunDirectory

ROOT = Path(__file__).parents[2]
TMAZE = "DevDyn-TMaze-v0"
SHORT_EPISODE_ARGS = {"maze_time": 15}
TINY_COMMAND = ("evolve", TMAZE, "-e", "maze_time=15", "-o", "population=6", "--workers", "1")
DEVDYN = (sys.executable, "-m", "evolve")


@pytest.fixture
def no_plots(monkeypatch):
    """Write an empty fitness.png, because plotting takes longer than a small run."""
    monkeypatch.setattr("evolve.runs.result.Result.plot", lambda *_: None)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path: path.touch())


def run_tiny_evolution(env=TMAZE, controller="plastic", **overrides):
    defaults = {"generations": 4, "workers": 1, "progress": False}
    defaults |= {"env_args": SHORT_EPISODE_ARGS} if env == TMAZE else {}
    defaults |= {} if "optimizer" in overrides else {"optimizer_args": {"population": 6}}
    return evolve.run(env, controller, **defaults | overrides)


def get_deterministic_fields(result):
    """Return every numeric field of ``result`` except its timings."""
    genome, history = result.champion.genome.tobytes(), result.history.to_array()
    # log.csv stores seven significant digits.
    log = [f"{value:.7g}" for value in history.flat]
    return result.score, result.test_fitness, result.steps, result.generations, genome, log


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.name != ".lock"}


@contextmanager
def checkpoint_every_chunk():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "CHECKPOINT_INTERVAL", -1)
        yield patch


def interrupt_after_saves(save_count, run):
    """Call ``run``, raising KeyboardInterrupt after ``save_count`` checkpoints.

    Return whether the run was interrupted.
    """
    save_checkpoint, remaining_saves = RunDirectory.save_checkpoint, iter(range(1, save_count))

    def save_then_interrupt(directory, checkpoint):
        save_checkpoint(directory, checkpoint)
        if next(remaining_saves, None) is None:
            raise KeyboardInterrupt

    with checkpoint_every_chunk() as patch:
        patch.setattr(RunDirectory, "save_checkpoint", save_then_interrupt)
        try:
            run()
        except KeyboardInterrupt:
            return True
    return False


def run_command(*arguments):
    """Run a command in this process. Return its exit status, or its error message."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as exit_info:
        patch.setattr(sys, "argv", ["devdyn", *map(str, arguments)])
        cli.main()
    return exit_info.value.code


def run_process(*command, **options):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=600, **options
    )


def run_interpreter(*arguments, cwd=ROOT, expected_status=0, **variables):
    """Run Python with extra environment ``variables``, and assert its exit status."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    process = run_process(sys.executable, *arguments, cwd=cwd, env=environment)
    assert process.returncode == expected_status, process.stdout + process.stderr
    assert "Traceback" not in process.stderr
    return process


def read_python_blocks(page_name):
    """Return the Python code blocks of ``docs/page_name``, joined into one module."""
    text = (ROOT / "docs" / page_name).read_text("utf-8")
    return "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))


def assert_same_results(first, *others):
    """Assert that all the results have equal deterministic fields."""
    for other in others:
        assert get_deterministic_fields(other) == get_deterministic_fields(first)


def rewrite_archive(path, edit):
    """Save an archive again, with valid checksums, after ``edit(header, arrays)``."""
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").tobytes())
    edit(header, arrays)
    np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
