"""Dask schedulers on 127.0.0.1."""

import subprocess
from concurrent.futures import Future, ThreadPoolExecutor

import dask
import pytest
from distributed import Client, LocalCluster, Security, core
from support.evolve_runs import run_command
from support.studies import write_study_file

import evolve
from devdyn_envs.common.errors import DevDynError, WorkerError
from evolve.studies import executors
from evolve.studies.directory import StudyRun


def start_cluster(worker_count, **options):
    addresses = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    options = {"host": "127.0.0.1", "protocol": "tcp://", "processes": False} | addresses | options
    return LocalCluster(n_workers=worker_count, threads_per_worker=1, **options)


def test_study_without_workers_warns_and_times_out(tmp_path, caplog):
    command = "study", write_study_file(tmp_path, "seeds = 1"), "--out", tmp_path / "out"
    with start_cluster(0) as cluster:
        error = run_command(
            *command, "--scheduler", cluster.scheduler_address, "--worker-timeout", 0.5
        )
    assert "no workers for worker_timeout=0.5 s" in error
    assert caplog.text.count("The scheduler has no workers") == 1


def test_study_times_out_after_losing_workers_and_resumes(tmp_path, monkeypatch):
    file, save_result = write_study_file(tmp_path, "seeds = 6"), StudyRun.save_result
    with start_cluster(1) as cluster, Client(cluster, set_as_default=False) as client:

        def save_and_remove_workers(run, result):
            save_result(run, result)
            cluster.scale(0)
            cluster.sync(cluster._correct_state)

        with monkeypatch.context() as patch, pytest.raises(WorkerError, match="no workers"):
            patch.setattr(StudyRun, "save_result", save_and_remove_workers)
            evolve.study(file, tmp_path / "out", scheduler=cluster, worker_timeout=0)
        cluster.scale(1)
        summary = evolve.study(file, tmp_path / "out", scheduler=client)
        assert 0 < summary.jobs < 6 and not summary.failures
        assert client.submit(abs, -2).result() == 2
    for closed in (client, cluster):
        with pytest.raises(DevDynError, match="status='closed'"):
            evolve.study(file, tmp_path / "out", scheduler=closed)


@pytest.mark.parametrize(("cancellation_count", "failure_count"), [(2, 0), (3, 1)])
def test_cancelled_call_is_attempted_three_times(tmp_path, cancellation_count, failure_count):
    cancelled_futures = [Future() for _ in range(cancellation_count)]
    for future in cancelled_futures:
        future.cancel()
        future.set_running_or_notify_cancel()

    class CancellingExecutor(ThreadPoolExecutor):
        def submit(self, *call):
            return cancelled_futures.pop() if cancelled_futures else super().submit(*call)

    with CancellingExecutor(1) as executor:
        summary = evolve.study(
            write_study_file(tmp_path, "seeds = 1"), tmp_path / "out", scheduler=executor
        )
    assert len(summary.failures) == failure_count


def test_study_survives_broken_connections(tmp_path, monkeypatch):
    failed_operations, send_recv = set(), core.send_recv

    async def fail_once(comm, **message):
        if message["op"] in {"ncores", "gather"} - failed_operations:
            failed_operations.add(message["op"])
            comm.abort()
        return await send_recv(comm, **message)

    monkeypatch.setattr(core, "send_recv", fail_once)
    with start_cluster(1) as cluster:
        summary = evolve.study(
            write_study_file(tmp_path, "seeds = 1"), tmp_path / "out", scheduler=cluster
        )
    assert not summary.failures and failed_operations == {"ncores", "gather"}


def test_worker_timeout_restarts_when_workers_return(monkeypatch):
    watchdog, now = executors.WorkerWatchdog(10), 0
    monkeypatch.setattr(executors, "monotonic", lambda: now)
    for now, worker_count in (0, 0), (9, 1), (20, 0), (29, 0):  # noqa: B007
        watchdog.check_worker_count(worker_count)
    now = 30
    with pytest.raises(WorkerError, match="worker_timeout=10 s"):
        watchdog.check_worker_count(0)


@pytest.mark.parametrize("timeout", [-1, float("nan"), "60", True])
def test_invalid_worker_timeout_is_rejected(tmp_path, timeout):
    with pytest.raises(DevDynError, match="worker_timeout must be"):
        evolve.study(write_study_file(tmp_path, ""), tmp_path / "out", worker_timeout=timeout)


def test_command_line_reaches_tls_scheduler_only_with_credentials(tmp_path):
    key, certificate = str(tmp_path / "key.pem"), str(tmp_path / "cert.pem")
    openssl = "openssl req -x509 -newkey rsa:3072 -nodes -days 365 -subj /CN=dask"
    subprocess.run([*openssl.split(), "-keyout", key, "-out", certificate], check=True)
    tls = {role: {"key": key, "cert": certificate} for role in ("scheduler", "worker", "client")}
    config = {"distributed.comm.tls": dask.config.get("distributed.comm.tls") | tls}
    config["distributed.comm.tls"]["ca-file"] = certificate
    with dask.config.set(config):
        security = Security(require_encryption=True)
    command = (
        "study",
        write_study_file(tmp_path, "seeds = 1"),
        "--out",
        tmp_path / "out",
        "--scheduler",
    )
    with start_cluster(1, protocol="tls://", security=security) as cluster:
        assert "needs TLS credentials" in run_command(*command, cluster.scheduler_address)
        with dask.config.set(config):
            assert run_command(*command, cluster.scheduler_address) == 0
    assert len(list(tmp_path.glob("out/runs/*/*/result.json"))) == 1
