"""Write the saved files in ``fixtures`` with whichever DevDyn is imported. See README.md."""

import os
import shutil
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
from regression.digests import read_npz_header

# Imported on first use, since DevDyn must bind the mock clock when it loads.
lazy from regression import cases, file_cases, run_cases

import devdyn_agents
import devdyn_envs


class MockClock:
    """Jumps by hours on every ``calls_per_jump``-th call, which makes a checkpoint due."""

    JUMP_SECONDS = 10_000.0

    def __init__(self):
        self.calls_per_jump, self._call_count, self._seconds = 1, 0, 0.0

    def __call__(self):
        self._call_count += 1
        self._seconds += 0.001 if self._call_count % self.calls_per_jump else self.JUMP_SECONDS
        return self._seconds


@contextmanager
def interrupt_after_checkpoint(should_interrupt):
    """Raise KeyboardInterrupt after the first checkpoint for which ``should_interrupt(path)``."""
    replace_file = os.replace

    def replace_and_interrupt(source, destination):
        replace_file(source, destination)
        if Path(destination).name == "checkpoint.npz" and should_interrupt(Path(destination)):
            raise KeyboardInterrupt

    try:
        with mock.patch("os.replace", replace_and_interrupt):
            yield
    except KeyboardInterrupt:
        return
    raise RuntimeError("No checkpoint satisfied should_interrupt.")


def write_interrupted_run(directory, run_args, stage):
    def is_mid_stage(path):
        with np.load(path) as archive:
            return len(archive["history"]) >= 3 and read_npz_header(path)["stages"] == [stage]

    with interrupt_after_checkpoint(is_mid_stage):
        run_cases.execute_run(directory, **run_args)


def write_champion(path, **run_args):
    with run_cases.create_temporary_directory() as directory:
        run_cases.execute_run(directory, **run_args)
        devdyn_agents.load(directory / "champion.npz").save(path)


def write_champions(directory):
    directory.mkdir()
    devdyn_envs.load_plugin(directory.parent / "custom_task.py")
    built_in_args = {"controller": "growth-pruning-90", "controller_args": {"neuron_noise": 0.1}}
    for name, run_args in {
        "built-in": run_cases.SHORT_T_MAZE | built_in_args,
        "custom-task": {"env": "RegressionSlider-v0", "controller": "fixed"},
        "discrete-actions": {"env": "CartPole-v1", "controller": "memoryless"},
        "box-actions": {"env": "Pendulum-v1", "controller": "memoryless"},
    }.items():
        write_champion(directory / f"{name}.npz", **run_args, **run_cases.SMALL_POPULATION)


def write_unfinished_study(directory):
    """Leave two runs finished, one with a checkpoint and one not started, and both races done."""
    file_cases.run_study(directory)
    for run_directory in directory.glob("runs/*/seed-1"):
        shutil.rmtree(run_directory)

    def is_resumable(path):
        with np.load(path) as archive:
            return len(archive["history"]) >= 2

    with interrupt_after_checkpoint(is_resumable):
        file_cases.run_study(directory)
    for checkpoint in sorted(directory.glob("runs/*/seed-1/checkpoint.npz")):
        if not is_resumable(checkpoint):
            shutil.rmtree(checkpoint.parent)


def write_fixtures(directory, clock):
    for name in ("champions", "runs", "study", "templates"):
        shutil.rmtree(directory / name, ignore_errors=True)
    write_champions(directory / "champions")
    for name, run_args in run_cases.OPTIMIZER_RUNS.items():
        run_cases.execute_run(directory / "runs" / name, **run_args)
    for name, (optimizer, stage) in file_cases.INTERRUPTED_RUNS.items():
        write_interrupted_run(directory / "runs" / name, run_cases.OPTIMIZER_RUNS[optimizer], stage)
    # A study pauses a run at each jump, so the run needs some calls between jumps to advance.
    clock.calls_per_jump = 25
    write_unfinished_study(directory / "study")
    file_cases.run_template_experiment(directory / "templates")
    file_cases.save_life(directory / "life.npz")
    # Nothing reads the plots, and they would be most of the fixtures' size.
    for path in [*directory.rglob("*.png"), *directory.rglob(".lock")]:
        path.unlink()


if __name__ == "__main__":
    time.perf_counter = MockClock()
    if cases.PINNED_CPU_VARIABLES.items() <= os.environ.items():
        write_fixtures(file_cases.FIXTURES, time.perf_counter)
    else:
        cases.run_pinned_module("write_fixtures")
