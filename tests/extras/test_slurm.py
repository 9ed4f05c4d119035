"""The manual's SLURM example, with the real dask-jobqueue and mocks of SLURM, on 127.0.0.1."""

import os
import re
import signal
import sys
from contextlib import suppress

import psutil
from support.evolve_runs import ROOT
from support.processes import is_alive, start_process_group, wait_until
from support.studies import write_study_file

SBATCH = f"""#!{sys.executable}
import subprocess, sys
with open("jobs.log", "a") as log:
    script = open(sys.argv[1]).read()
    job = subprocess.Popen(["bash", "-c", script], stdout=log, stderr=log, process_group=0)
print(job.pid, file=open("job-ids", "a"))
print("Submitted batch job", job.pid)
"""
SCANCEL = f"""#!{sys.executable}
import os, signal, sys
os.killpg(int(sys.argv[1]), signal.SIGKILL)
"""


def test_slurm_example_uses_tls_and_survives_walltime(tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/clusters.md").read_text(), re.S)[1]
    example = example.replace('"ib0"', '"lo"').replace("jobs=64", "jobs=1")
    write_study_file(tmp_path, "seeds = 100", "noise.toml")
    for name, source in (("sbatch", SBATCH), ("scancel", SCANCEL)):
        (tmp_path / name).write_text(source)
        (tmp_path / name).chmod(0o755)
    environment = os.environ | {
        "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT": "1s",
    }

    def get_job_ids():
        return [int(line) for path in tmp_path.glob("job-ids") for line in path.open()]

    def count_results():
        return len(list(tmp_path.glob("runs/noise/runs/*/*/result.json")))

    try:
        with start_process_group(
            sys.executable, "-c", example, cwd=tmp_path, env=environment
        ) as main_process:
            wait_until(count_results, main_process)
            job = psutil.Process(get_job_ids()[0])
            processes = [main_process, job, *job.children(recursive=True)]
            hosts = {
                connection.laddr.ip
                for process in processes
                for connection in process.net_connections()
            }
            (key,) = tmp_path.glob(".dask-jobqueue.worker.key.*")
            assert hosts == {"127.0.0.1"} and key.stat().st_mode & 0o077 == 0
            # SLURM kills a job at its walltime.
            os.killpg(job.pid, signal.SIGKILL)
            assert count_results() < 100
            stderr = main_process.communicate(timeout=300)[1]
        assert (main_process.returncode, count_results(), len(get_job_ids())) == (0, 100, 2), stderr
        assert not any(map(is_alive, processes[1:]))
        assert set(re.findall(r"(\w+)://127", (tmp_path / "jobs.log").read_text())) == {"tls"}
    finally:
        for job_id in get_job_ids():
            with suppress(ProcessLookupError):
                os.killpg(job_id, signal.SIGKILL)
