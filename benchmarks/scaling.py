"""Time and peak memory at ten times the default size. Each job runs in a new process."""

import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from operator import itemgetter
from pathlib import Path

import psutil

import evolve
from benchmarks.env_step import create_vector_sampler
from benchmarks.tables import Table, Target
from benchmarks.timing import T_MAZE, Options, measure_median_pair, run_json_module, time_call

MAX_TIME_RATIO, MAX_MEGABYTES = 12, 400
SAMPLE_SECONDS = 0.05


def _run_evolution(directory: Path, **arguments: object) -> evolve.Result:
    return evolve.run(T_MAZE, "plastic", out=directory / "run", progress=False, **arguments)


def time_population(size: int, directory: Path) -> float:
    return _run_evolution(
        directory, generations=100, workers=1, optimizer_args={"population": size}
    ).seconds


def time_generations(size: int, directory: Path) -> float:
    return _run_evolution(directory, generations=size).seconds


def time_vector_env(size: int, directory: Path) -> float:
    sampler = create_vector_sampler(T_MAZE, size, 1)
    return min(time_call(sampler)[0] for _ in range(3))


def time_recording(size: int, directory: Path) -> float:
    champion = _run_evolution(directory, generations=5, env_args={"mazes": size}).champion
    return time_call(evolve.record, champion, path=directory / "video.mp4", progress=False)[0]


JOBS = {
    "Population": (time_population, 30),
    "Generations": (time_generations, 1000),
    "Envs": (time_vector_env, 1024),
    "Mazes in a video": (time_recording, 4),
}


def _get_resident_bytes() -> int:
    """Return the resident memory of this process and its ffmpeg children."""
    process = psutil.Process()
    total_bytes = process.memory_info().rss
    for child in process.children():
        with suppress(psutil.NoSuchProcess):
            # Until a child has called exec, it reports its parent's memory.
            total_bytes += child.memory_info().rss if child.name() != process.name() else 0
    return total_bytes


def profile_job(name: str, size: int) -> dict[str, float]:
    """Run one job, and return its duration and this process's peak memory."""
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(1) as executor:
        future, peak = executor.submit(JOBS[name][0], size, Path(directory)), 0
        while wait([future], SAMPLE_SECONDS).not_done:
            peak = max(peak, _get_resident_bytes())
        return {"seconds": future.result(), "megabytes": peak / 1e6}


def measure_scaling(options: Options) -> Table:
    round_count, rows, targets, peaks = options.get_round_count(3), [], [], []

    def profile_in_subprocess(name: str, size: int) -> dict[str, float]:
        [sample] = run_json_module(sys.executable, "benchmarks.scaling", name, size)
        peaks.append(sample["megabytes"])
        return sample

    # Compile in this process, so that the jobs' peak memory excludes compilation.
    with tempfile.TemporaryDirectory() as directory:
        time_recording(1, Path(directory))
        time_vector_env(1, Path(directory))
    for name, (_, default_size) in JOBS.items():
        size = max(options.scale_count(default_size), 2 if name == "Population" else 1)
        small, large = measure_median_pair(
            round_count,
            partial(profile_in_subprocess, name),
            (size, 10 * size),
            itemgetter("seconds"),
        )
        time_ratio = large["seconds"] / small["seconds"]
        memory = small["megabytes"], large["megabytes"]
        rows.append([name, size, small["seconds"], large["seconds"], time_ratio, *memory])
        description = f"Time at ten times the {name.lower()}"
        targets.append(Target(description, time_ratio, MAX_TIME_RATIO, is_upper_bound=True))
    peak = max(peaks)
    targets.append(
        Target(
            "Peak memory, a run and its video included",
            peak,
            MAX_MEGABYTES,
            " MB",
            is_upper_bound=True,
        )
    )
    return Table(
        f"The plastic controller in the T maze, the median of {round_count} pairs: 100 "
        "generations on one core for the population, all cores for the generations, a lifetime for "
        "the envs (best of 3), and a short run and its MP4 for the video. Memory is the resident "
        f"size of the process and its ffmpeg together, sampled every {SAMPLE_SECONDS} s, with the "
        "cache warm.",
        ["Size", "Usual", "Seconds", "Seconds at 10x", "Ratio", "Peak MB", "Peak MB at 10x"],
        rows,
        targets,
    )


if __name__ == "__main__":
    print(json.dumps(profile_job(sys.argv[1], int(sys.argv[2]))))
