"""``python -m benchmarks.suite_timing``: how long ``devdyn benchmark`` takes, from a cold cache."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import psutil

from benchmarks.tables import describe_machine, format_table
from benchmarks.timing import ROOT, run_subprocess, time_call
from evolve.csv_files import write_rows

RESULTS_PATH = ROOT / "results" / "suite-timing.csv"
ARGUMENTS = "--controller gru --quick", "--controller gru"


def get_child_cpu_seconds() -> float:
    times = psutil.Process().cpu_times()
    return times.children_user + times.children_system


def measure_command(arguments: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as directory:
        command = sys.executable, "-m", "evolve", "benchmark", *arguments.split()
        cache, start_cpu_seconds = str(Path(directory, "cache")), get_child_cpu_seconds()
        seconds, _ = time_call(
            run_subprocess, *command, "--out", Path(directory, "out"), DEVDYN_CACHE=cache
        )
    return {
        "command": f"devdyn benchmark {arguments}",
        "seconds": round(seconds),
        "cpu_seconds": round(get_child_cpu_seconds() - start_cpu_seconds),
        "machine": describe_machine(),
    }


def format_timings(rows: list[dict]) -> str:
    cells = [[f"`{row['command']}`", row["seconds"], row["cpu_seconds"]] for row in rows]
    table = format_table(["Command", "Seconds", "CPU seconds"], cells)
    return f"{table}\n\nOn {rows[0]['machine']}."


if __name__ == "__main__":
    write_rows(RESULTS_PATH, list(map(measure_command, ARGUMENTS)))
