"""``python -m benchmarks.videos``: the cost of a four-way video against its four single ones."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import psutil
import typer

import evolve
from benchmarks.tables import format_table
from benchmarks.timing import ROOT

TASK = "DevDyn-RewardTMaze-v0"
POLICY_SETS = {
    "4 networks, equal lengths": [TASK] * 4,
    "2 networks, unequal lengths": [TASK, TASK, "scripted", "random"],
}
ROUND_COUNT, FRAME_INTERVAL, SAMPLE_SECONDS = 8, 2, 0.1


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and of its finished ffmpeg processes."""
    return sum(psutil.Process().cpu_times()[:4])


def record(policy: Any, path: Path, round_count: int = ROUND_COUNT) -> Any:
    return evolve.record(
        policy, TASK, path, every=FRAME_INTERVAL, env_args={"rounds": round_count}, progress=False
    )


def measure_times(policies: list[str], path: Path, repeat_count: int) -> list[float]:
    """Return the best CPU and wall seconds of the single videos, then those of the four-way one."""
    samples: list[list[tuple[float, float]]] = [[], []]
    for _ in range(repeat_count):
        for side, calls in zip(samples, (policies, [policies]), strict=True):
            cpu_start, wall_start = get_cpu_seconds(), time.perf_counter()
            for policy in calls:
                record(policy, path)
            side.append((get_cpu_seconds() - cpu_start, time.perf_counter() - wall_start))
    return [min(values) for side in samples for values in zip(*side, strict=True)]


def measure_peak_memory(round_count: int) -> list[float]:
    """Return a new process's four-way frame count, and its peak MB alone and with its ffmpeg."""
    command = sys.executable, "-m", "benchmarks.videos", "--memory-rounds", str(round_count)
    own_peak = total_peak = 0
    with psutil.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                own_bytes = process.memory_info().rss
                # Until it executes ffmpeg, a child reports its parent's memory.
                children = (child for child in process.children() if "ffmpeg" in child.name())
                total_bytes = own_bytes + sum(child.memory_info().rss for child in children)
                own_peak, total_peak = max(own_peak, own_bytes), max(total_peak, total_bytes)
            time.sleep(SAMPLE_SECONDS)
        return [int(process.stdout.read()), own_peak / 1e6, total_peak / 1e6]


def main(
    repeats: Annotated[int, typer.Option(help="Timings to take the best of.")] = 1,
    memory: Annotated[bool, typer.Option(help="Also measure peak memory.")] = True,
    memory_rounds: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "video.mp4")
        if memory_rounds:
            print(record([TASK] * 4, path, memory_rounds).frames)
            return
        # Compile, and fill the sprite caches, before timing.
        record([TASK, "scripted"], path, 2)
        rows = []
        for name, policies in POLICY_SETS.items():
            single_cpu, single_wall, cpu, wall = measure_times(policies, path, repeats)
            rows.append([name, single_cpu, cpu, cpu / single_cpu, single_wall, wall])
    header = ["Policies", "Singles, CPU s", "Four-way, CPU s", "Ratio", "Singles, s", "Four-way, s"]
    print(format_table(header, rows), end="\n\n")
    if not memory:
        return
    rows = [measure_peak_memory(round_count) for round_count in (3, 30)]
    print(format_table(["Four-way frames", "Python, peak MB", "With ffmpeg, peak MB"], rows))


if __name__ == "__main__":
    typer.run(main)
