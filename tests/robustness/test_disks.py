"""Full disks, read-only directories, and concurrent runs in one output directory."""

import errno
import os
import threading
from contextlib import contextmanager

import pytest
from support.evolve_plugins import Target
from support.evolve_runs import (
    TINY_COMMAND,
    assert_same_results,
    checkpoint_every_chunk,
    read_files,
    run_command,
    run_tiny_evolution,
)

import evolve
from devdyn_envs import DevDynError

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.usefixtures("no_plots")
NOBODY_UID = 65534


@contextmanager
def limit_file_size(max_bytes):
    previous_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, previous_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous_limits)


@contextmanager
def enter_read_only_directory(directory):
    """Change to ``directory`` and make it read-only, even if the tests run as root."""
    is_root = os.geteuid() == 0
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        directory.chmod(0o555)
        if is_root:
            os.seteuid(NOBODY_UID)
        try:
            yield
        finally:
            if is_root:
                os.seteuid(0)
            directory.chmod(0o755)


def test_full_disk_error_names_file_and_preserves_files(tmp_path):
    run_tiny_evolution(out=tmp_path, generations=2)
    files = read_files(tmp_path)
    with limit_file_size(2000):
        message = run_command(*TINY_COMMAND, "--generations", 4, "--out", tmp_path)
    assert message == f"Error: {tmp_path / 'checkpoint.npz'}: {os.strerror(errno.EFBIG)}."
    assert read_files(tmp_path) == files
    assert_same_results(run_tiny_evolution(out=tmp_path), run_tiny_evolution())


@pytest.mark.parametrize("successful_write_count", range(5))
def test_run_recovers_from_each_failed_write(successful_write_count, tmp_path):
    run_tiny_evolution(out=tmp_path, generations=2)
    successes = iter(range(successful_write_count))

    def fail_when_disk_is_full(_):
        if next(successes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.MonkeyPatch.context() as patch, pytest.raises(OSError, match=tmp_path.name):
        patch.setattr("evolve.runs.runner.CHECKPOINT_INTERVAL", 1e9)
        patch.setattr(os, "fsync", fail_when_disk_is_full)
        run_tiny_evolution(out=tmp_path)
    assert not list(tmp_path.glob(".*draft*"))
    assert_same_results(run_tiny_evolution(out=tmp_path), evolve.load_result(tmp_path))
    assert_same_results(evolve.load_result(tmp_path), run_tiny_evolution())


def test_log_append_error_names_file(tmp_path):
    history = run_tiny_evolution().history
    history.write(tmp_path / "log.csv")
    with pytest.raises(OSError, match=r"log\.csv"), limit_file_size(10):
        history.write(tmp_path / "log.csv", 2)


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_full_disk_preserves_existing_video(name, tmp_path):
    (tmp_path / name).write_bytes(b"old")
    with pytest.raises(DevDynError, match=f"Cannot write .*{name}: ."), limit_file_size(500):
        evolve.record("random", Target(render_mode="rgb_array"), tmp_path / name)
    assert read_files(tmp_path) == {name: b"old"}


def test_read_only_directory_allows_only_finished_run(tmp_path, capsys):
    command = *TINY_COMMAND, "--generations", 4
    assert run_command(*command, "--out", tmp_path) == 0
    files = read_files(tmp_path)
    with enter_read_only_directory(tmp_path):
        exit_code = run_command(*command, "--out", ".")
        error_messages = (
            run_command(*command),
            run_command(*command, "--out", ".", "--generations", 5),
        )
    assert exit_code == 0 and read_files(tmp_path) == files
    assert all(os.strerror(errno.EACCES) in message for message in error_messages)


def test_concurrent_run_in_same_directory_is_rejected(tmp_path):
    error_messages = []

    def start_second_run():
        try:
            run_tiny_evolution(out=tmp_path, seed=1)
        except DevDynError as error:
            error_messages.append(str(error))

    class SecondRunTerm(evolve.FitnessTerm):
        def apply(self, outcomes, genomes):
            thread = threading.Thread(target=start_second_run)
            thread.start()
            thread.join()
            return outcomes.fitness

    with checkpoint_every_chunk():
        result = run_tiny_evolution(out=tmp_path, terms=SecondRunTerm)
    assert len(error_messages) == 5 and all(
        "Another run is writing" in message for message in error_messages
    )
    assert_same_results(evolve.load_result(tmp_path), result, run_tiny_evolution())
