"""Which changes to files make ``evolve.benchmark`` call ``train`` again."""

import os
import runpy
import subprocess
import time
from pathlib import Path

import pytest

CLOCK_TICK_SECONDS = 0.02
"""A file's modification time can lag the clock by one tick."""


def write_externally(path, text="changed"):
    """Write as native code or an editor would, with no audit event in this process."""
    time.sleep(CLOCK_TICK_SECONDS)
    subprocess.run(["tee", path], input=text.encode(), capture_output=True, check=True)


def read_computed_path(seed):
    Path(f"inputs/{seed}.py").read_text()


def run_config(seed):
    runpy.run_path(f"inputs/{seed}.py")


def list_checkpoints(seed):
    list(Path("inputs").glob("*.py"))


def name_optional_file(seed):
    os.path.exists("optional.h5")


def name_existing_file(seed):
    subprocess.run(["cat", "inputs/1000.py"], capture_output=True, check=True)


def read_during_edit(seed):
    Path(f"inputs/{seed}.py").read_text()
    write_externally(f"inputs/{seed}.py")


def reload_checkpoint(seed):
    write_externally("best.pt", str(seed))
    Path("best.pt").read_text()


def update_history(seed):
    path = Path("inputs/1000.py")
    path.write_text(f"{path.read_text()}# {seed}")


def create_log_directory(seed):
    time.sleep(CLOCK_TICK_SECONDS)
    Path("inputs", f"run-{len(os.listdir('inputs'))}").mkdir()


@pytest.mark.parametrize(
    ("access_files", "changed_path", "expected_call_count"),
    [
        (read_computed_path, None, 0),
        (read_computed_path, "inputs/unread.py", 0),
        (read_computed_path, "inputs/1001.py", 2),
        (run_config, "inputs/1000.py", 2),
        (list_checkpoints, "inputs/1000.py", 0),
        (list_checkpoints, "inputs/1002.py", 2),
        (name_optional_file, "optional.h5", 2),
        (name_existing_file, None, 0),
        (name_existing_file, "inputs/1000.py", 2),
        (read_during_edit, None, 2),
        (reload_checkpoint, None, 0),
        (update_history, None, 0),
        (create_log_directory, None, 0),
    ],
)
def test_train_is_repeated_only_if_an_input_has_changed(
    run_benchmark, capsys, access_files, changed_path, expected_call_count
):
    def train(env, seed):
        print("trained")
        access_files(seed)
        return "scripted", 0

    Path("inputs").mkdir()
    for seed in (1000, 1001):
        Path(f"inputs/{seed}.py").write_text("value = 1")
    run_benchmark(train=train, tasks="TMaze", seeds=2)
    assert capsys.readouterr().out.count("trained") == 2
    if changed_path:
        Path(changed_path).write_text("value = 2")
    run_benchmark(train=train, tasks="TMaze", seeds=2)
    assert capsys.readouterr().out.count("trained") == expected_call_count
