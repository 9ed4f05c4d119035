"""Running studies: equality with single runs, resuming, and recovery from failures."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.evolve_runs import (
    DEVDYN,
    checkpoint_every_chunk,
    get_deterministic_fields,
    run_command,
    run_tiny_evolution,
)
from support.processes import default_sigint_handler as default_sigint_handler
from support.processes import has_descendant, is_alive, start_process_group, wait_until
from support.studies import TINY, load_all_results, run_study_in_threads, write_study_file

import evolve
from devdyn_envs.common.errors import WorkerError
from evolve.plugins import terms
from evolve.runs.directory import RunDirectory, lock_directory
from evolve.studies import dask_client, jobs
from evolve.studies.plugin_transfer import PluginFile, call_with_plugins

TWO_CONTROLLERS = 'controller = ["fixed", "plastic"]\n'
MOTOR_GAIN_TEST = '[[tests]]\nname = "strong"\nenv_args.left_motor_gain = 2\n'
CRASHING_PLUGIN = """
import os, pathlib, signal
import evolve

class CrashingTerm(evolve.FitnessTerm):
    call_count = 0

    def apply(self, outcomes, genomes):
        self.call_count += 1
        trigger = pathlib.Path({trigger!r})
        if self.call_count == 3 and self.consume_trigger(trigger):
            os.kill(os.getpid(), signal.SIGKILL)
        return outcomes.fitness

    def consume_trigger(self, trigger):
        try:
            trigger.rmdir()
        except OSError as error:
            return not isinstance(error, FileNotFoundError)
        return True

evolve.register("crashing", CrashingTerm)
"""


@pytest.fixture
def crashing_plugin(tmp_path, monkeypatch):
    """Kill the worker once if ``trigger`` is a directory, or always if it is a file."""
    monkeypatch.setattr(terms, "_entries", dict(terms._entries))
    trigger = tmp_path / "trigger"
    return write_study_file(
        tmp_path, CRASHING_PLUGIN.format(trigger=str(trigger)), "crashing.py", ""
    ), trigger


def test_study_matches_single_run_and_evaluation(tmp_path):
    summary = run_study_in_threads(
        write_study_file(tmp_path, f"seeds = [3]\n{MOTOR_GAIN_TEST}"), tmp_path / "out"
    )
    ((run_directory, (fields, tests)),) = load_all_results(tmp_path / "out").items()
    expected = run_tiny_evolution(seed=3)
    assert (summary.jobs, summary.failures, fields) == (1, {}, get_deterministic_fields(expected))
    evaluation = evolve.evaluate(
        tmp_path / "out" / run_directory, env_args={"left_motor_gain": 2}, seed=expected.test_seed
    )
    assert f'"trial_fitness": {evaluation.trial_fitness.mean}' in tests[0]
    assert evaluation.trial_fitness.mean != expected.test_fitness


def test_only_new_jobs_are_run(tmp_path):
    def count_jobs_run(text):
        return run_study_in_threads(write_study_file(tmp_path, text), tmp_path / "out").jobs

    def get_modification_times():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("result.json")}

    assert [count_jobs_run("seeds = 2"), count_jobs_run("seeds = 2\nlabel = 'renamed'")] == [2, 0]
    first = get_modification_times()
    assert [count_jobs_run("seeds = 3"), count_jobs_run(f"seeds = 3\n{TWO_CONTROLLERS}")] == [1, 3]
    assert first.items() < (before_tests := get_modification_times()).items()
    assert [count_jobs_run(f"seeds = 3\n{TWO_CONTROLLERS}{MOTOR_GAIN_TEST}") for _ in range(2)] == [
        6,
        0,
    ]
    assert count_jobs_run("seeds = 1") == 0 and get_modification_times() == before_tests


@pytest.mark.parametrize("optimizer", ["ga", "recommended", "saga"])
def test_time_slices_and_interrupt_do_not_change_results(tmp_path, optimizer):
    prefix = TINY.replace("optimizer_args.population = 6", "")
    file = write_study_file(tmp_path, f"seeds = 1\noptimizer = '{optimizer}'", prefix=prefix)
    run_study_in_threads(file, tmp_path / "uninterrupted")
    save_checkpoint, saved_generations = RunDirectory.save_checkpoint, []

    def save_then_interrupt(run, checkpoint):
        save_checkpoint(run, checkpoint)
        saved_generations.append(len(checkpoint.history))
        if len(saved_generations) % 7 == 0:
            raise KeyboardInterrupt

    with checkpoint_every_chunk() as patch:
        patch.setattr(jobs, "TIME_SLICE_SECONDS", 0)
        patch.setattr(RunDirectory, "save_checkpoint", save_then_interrupt)
        with pytest.raises(KeyboardInterrupt):
            run_study_in_threads(file, tmp_path / "resumed")
    assert list(tmp_path.glob("resumed/runs/*/*/checkpoint.npz"))
    run_study_in_threads(file, tmp_path / "resumed")
    assert load_all_results(tmp_path / "resumed") == load_all_results(tmp_path / "uninterrupted")
    assert not list(tmp_path.glob("resumed/runs/*/*/checkpoint.npz"))


def test_crashing_job_fails_alone_and_is_retried(tmp_path, crashing_plugin, capsys):
    plugin, trigger = crashing_plugin
    file = write_study_file(tmp_path, "seeds = 1\nconditions = [{terms = ['crashing']}, {}]")
    command = "study", file, "--out", tmp_path / "out", "--plugin", plugin, "--workers", 1
    trigger.touch()
    assert run_command(*command) == 1
    stdout = capsys.readouterr().out
    assert "Finished 1 of 2" in stdout and "crashing, seed 0: The worker process died 3" in stdout
    page = evolve.report(tmp_path / "out", videos=False, progress=False)
    assert "died 3 times" in page.read_text()
    trigger.unlink()
    assert run_study_in_threads(file, tmp_path / "out", plugins=plugin).jobs == 1
    assert len(load_all_results(tmp_path / "out")) == 2 and not list(tmp_path.rglob("failure.txt"))


@pytest.mark.parametrize("name", ["checkpoint.npz", "result.json", "tests.json"])
def test_damaged_file_fails_only_its_job_and_is_preserved(tmp_path, name):
    run_study_in_threads(
        write_study_file(tmp_path, f"seeds = 1\n{MOTOR_GAIN_TEST}"), tmp_path / "out"
    )
    (run,) = tmp_path.glob("out/runs/*/seed-0")
    (run / name).write_text("junk")
    if name == "checkpoint.npz":
        (run / "result.json").unlink()
    file = write_study_file(tmp_path, f"seeds = 2\n{MOTOR_GAIN_TEST}")
    summary = run_study_in_threads(file, tmp_path / "out")
    assert [f"{name} is damaged" in cause for cause in summary.failures.values()] == [True]
    assert summary.jobs == 2 and (run / name).read_text() == "junk"
    (run / name).unlink()
    assert not run_study_in_threads(file, tmp_path / "out").failures
    assert [len(tests) for _, tests in load_all_results(tmp_path / "out").values()] == [1, 1]


def test_worker_loads_original_plugin_or_copy(tmp_path):
    source = f"open({str(tmp_path / 'loaded')!r}, 'a').write(__file__ + '\\n')"
    existing_path = write_study_file(tmp_path, source, "existing.py", "")
    plugins = [
        PluginFile(str(path), {path.name: source.encode()}, "token")
        for path in (existing_path, tmp_path / "missing.py")
    ]
    assert [call_with_plugins(plugins, abs, -2) for _ in range(2)] == [2, 2]
    first, second = map(Path, (tmp_path / "loaded").read_text().splitlines())
    assert (first, second.name) == (existing_path, "missing.py") and second.parent != tmp_path


def test_processes_and_dask_match_threads_after_worker_crash(tmp_path, crashing_plugin):
    from distributed import LocalCluster

    plugin, trigger = crashing_plugin
    file = write_study_file(
        tmp_path, f"seeds = 2\nterms = ['crashing']\n{TWO_CONTROLLERS}{MOTOR_GAIN_TEST}"
    )
    run_study_in_threads(file, tmp_path / "threads", plugins=[plugin])
    options = {"plugins": [plugin], "progress": False}
    trigger.mkdir()
    assert not evolve.study(file, tmp_path / "local", workers=2, **options).failures
    assert not trigger.exists()
    trigger.mkdir()
    addresses = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **addresses) as cluster:
        address = cluster.scheduler_address
        assert not evolve.study(file, tmp_path / "dask", scheduler=address, **options).failures
    assert not trigger.exists()
    expected = load_all_results(tmp_path / "threads")
    assert len(expected) == 4
    assert load_all_results(tmp_path / "local") == load_all_results(tmp_path / "dask") == expected


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("stage", ["worker start-up", "running"])
def test_local_study_opens_no_socket_and_leaves_no_process(
    tmp_path, stop_signal, stage, default_sigint_handler
):
    file = write_study_file(tmp_path, "seeds = 10000")
    command = *DEVDYN, "study", file, "--out", tmp_path / "out", "--workers", "1"
    with start_process_group(*command) as main_process:
        if stage == "running":
            wait_until(lambda: any(tmp_path.glob("out/runs/*/*/result.json")), main_process)
        else:
            wait_until(lambda: has_descendant(main_process, "--process-name"), main_process)
        descendants = main_process.children(recursive=True)
        assert descendants and not any(
            each.net_connections() for each in [main_process, *descendants]
        )
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if stop_signal == signal.SIGINT else os.kill)(main_process.pid, stop_signal)
        stderr = main_process.communicate(timeout=120)[1]
        wait_until(lambda: not any(map(is_alive, descendants)), timeout=10)
    assert stop_signal == signal.SIGKILL or (
        main_process.returncode == 130 and "Traceback" not in stderr
    )


def test_dry_run_lists_pending_jobs_and_writes_nothing(tmp_path):
    run_study_in_threads(write_study_file(tmp_path, "seeds = [2]"), tmp_path / "out")
    before = sorted(tmp_path.rglob("*"))
    estimate = evolve.study(
        write_study_file(tmp_path, f"seeds = 6\n{TWO_CONTROLLERS}"), tmp_path / "out", dry_run=True
    )
    assert [(row.description, row.job_count) for row in estimate.estimates] == [
        ("TMaze, fixed, 4 generations: seeds 0-5", 6),
        ("TMaze, plastic, 4 generations: seeds 0-1, 3-5", 5),
    ]
    assert estimate.seconds > 0 and "11 jobs" in str(estimate)
    assert sorted(tmp_path.rglob("*")) == before


def test_locked_directory_and_unresponsive_scheduler_are_reported(tmp_path, monkeypatch):
    file = write_study_file(tmp_path, "seeds = 1")
    with lock_directory(tmp_path / "out"), ThreadPoolExecutor(1) as executor:
        error = executor.submit(run_study_in_threads, file, tmp_path / "out").exception()
    assert "Another run is writing" in str(error)
    monkeypatch.setattr(dask_client, "CONNECT_TIMEOUT", 0.2)
    with socket.socket() as unused_socket, pytest.raises(WorkerError, match="No Dask scheduler"):
        unused_socket.bind(("127.0.0.1", 0))
        evolve.study(
            file, tmp_path / "out", scheduler=f"127.0.0.1:{unused_socket.getsockname()[1]}"
        )
