"""Subprocesses that receive SIGINT, SIGTERM or SIGKILL."""

import os
import select
import signal
import sys
from contextlib import suppress

import pytest
from support.evolve_runs import (
    DEVDYN,
    ROOT,
    TMAZE,
    assert_same_results,
    run_command,
    run_process,
    run_tiny_evolution,
)
from support.processes import has_descendant, is_alive, start_process_group, wait_until

import evolve
from devdyn_envs import load_plugin
from evolve.plugins import optimizers
from evolve.runs.checkpoint import Checkpoint

pytestmark = pytest.mark.usefixtures("default_sigint_handler")
pty = pytest.importorskip("pty")
LONG_RUN_COMMAND = ("evolve", TMAZE, "--generations", "1000000", "--workers", "1")


@pytest.mark.parametrize("name", ["KILL", "INT"])
def test_randomly_interrupted_runs_resume_to_equal_result(name):
    script = ROOT / "benchmarks" / "kills.py"
    process = run_process(
        sys.executable, script, "--runs", 2, "--signal", name, "--optimizer", "ga"
    )
    assert process.returncode == 0 and "2 of 2 runs" in process.stdout, (
        process.stdout + process.stderr
    )


def test_killed_example_optimizer_resumes_to_equal_result(tmp_path, monkeypatch, no_plots):
    monkeypatch.setattr(optimizers, "_entries", dict(optimizers._entries))
    example = ROOT / "examples" / "new_optimizer.py"
    command = (
        *LONG_RUN_COMMAND,
        "--plugin",
        example,
        "--optimizer",
        "cross-entropy",
        "--out",
        tmp_path,
    )
    with start_process_group(*DEVDYN, *command) as process:
        wait_until((tmp_path / "checkpoint.npz").exists, process)
        assert "Another run is writing" in run_command(*command)
    assert process.returncode == -signal.SIGKILL

    generations = len(Checkpoint.read(tmp_path / "checkpoint.npz").history) + 20
    assert run_command(*command, "--generations", generations) == 0
    load_plugin(example)
    uninterrupted = run_tiny_evolution(
        optimizer="cross-entropy", generations=generations, env_args={}
    )
    assert_same_results(evolve.load_result(tmp_path), uninterrupted)
    assert uninterrupted.history["mean"][-1] > uninterrupted.history["mean"][0]


def test_sigint_in_terminal_restores_cursor_and_prints_resume_hint(tmp_path):
    master_fd, slave_fd = pty.openpty()
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    options = {"stdout": slave_fd, "stderr": slave_fd, "env": variables}
    with start_process_group(*DEVDYN, *LONG_RUN_COMMAND, "--out", tmp_path, **options) as process:
        os.close(slave_fd)
        output, is_interrupted = b"", False
        # Linux reports the end of a terminal as an error.
        with suppress(OSError):
            while select.select([master_fd], [], [], 300)[0] and (
                chunk := os.read(master_fd, 4096)
            ):
                output += chunk
                if b" left" in output and not is_interrupted:
                    process.send_signal(signal.SIGINT)
                    is_interrupted = True
        assert process.wait(60) == 130
    os.close(master_fd)
    hide_cursor, show_cursor = b"\x1b[?25l", b"\x1b[?25h"
    assert b"best fitness" in output and output.rindex(show_cursor) > output.rindex(hide_cursor)
    assert b"The same command resumes" in output and b"Traceback" not in output


@pytest.mark.parametrize("module", ["typer", "numpy._core._multiarray_umath", "pydantic_core"])
def test_sigint_during_startup_and_exit_returns_130(module):
    script = f"""
import atexit, signal, sys
class Interrupter:
    def find_spec(self, name, *_):
        if name == {module!r}:
            signal.raise_signal(signal.SIGINT)
sys.meta_path.insert(0, Interrupter())
atexit.register(signal.raise_signal, signal.SIGINT)
from evolve.__main__ import main
main()
"""
    process = run_process(sys.executable, "-c", script, "list")
    assert (process.returncode, process.stderr) == (130, "")


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("ffmpeg_argument", ["palettegen", "paletteuse"])
def test_ffmpeg_exits_with_parent_process(tmp_path, signal_number, ffmpeg_argument):
    # The input of the chosen pass stalls, so the signal always arrives during it.
    script = f"""
import sys, time, pathlib, numpy as np
from evolve.video import ffmpeg
def stall():
    pathlib.Path("stalled").touch()
    while True:
        time.sleep(0.01)
    yield
run_ffmpeg = ffmpeg._run_ffmpeg
ffmpeg._run_ffmpeg = lambda path, arguments, chunks: run_ffmpeg(
    path, arguments, stall() if {ffmpeg_argument!r} in str(arguments) else chunks
)
try:
    ffmpeg.write_video(pathlib.Path("a.gif"), [np.zeros((8, 8, 3), np.uint8)], 25)
except KeyboardInterrupt:
    sys.exit(130)
"""
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    with start_process_group(sys.executable, "-c", script, **options) as parent:
        wait_until((tmp_path / "stalled").exists, parent)
        assert has_descendant(parent, ffmpeg_argument)
        (ffmpeg,) = parent.children()
        (os.killpg if signal_number == signal.SIGINT else os.kill)(parent.pid, signal_number)
        stderr = parent.communicate(timeout=60)[1]
        wait_until(lambda: not is_alive(ffmpeg), timeout=10)
    if signal_number == signal.SIGINT:
        assert (parent.returncode, stderr, os.listdir(tmp_path)) == (130, "", ["stalled"])


def test_process_with_a_window_ends_on_sigterm():
    script = (
        "import os, signal, gymnasium;"
        f"env = gymnasium.make('devdyn_envs:{TMAZE}', render_mode='human');"
        "env.reset(); os.kill(os.getpid(), signal.SIGTERM); env.step([0, 0])"
    )
    # Another test's window may have set the variable that the child must set itself.
    environment = os.environ | {"SDL_VIDEODRIVER": "dummy"}
    environment.pop("SDL_NO_SIGNAL_HANDLERS", None)
    with start_process_group(sys.executable, "-c", script, env=environment) as process:
        assert process.wait(300) == -signal.SIGTERM
