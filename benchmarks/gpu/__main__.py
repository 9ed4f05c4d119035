"""Compare a GPU with its host's CPU and with JAX, and write the figures as JSON.

    python -m benchmarks.gpu [SECTION ...] [--json results/gpu.json] [--jax PYTHON]

A section replaces its own keys in the file, which must be from the same model of GPU.
"""

import argparse
import json
import multiprocessing
import platform
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from pathlib import Path
from typing import Any

import gymnasium as gym
import numba
import numpy as np
from llvmlite import binding

import evolve
from benchmarks.gpu import pairs
from benchmarks.timing import ROOT, run_json_module, time_call
from devdyn_envs.kernel.device import DeviceArray, get_device
from evolve.processes import get_cpu_count
from evolve.studies.shipped import list_shipped_studies

PLASTIC = pairs.T_MAZE, "plastic"
FULL_EPISODE_COUNT, MAX_GENE_COUNT = 1 << 20, 1 << 27
RUN_POPULATION, RUN_GENERATIONS = 250_000, 20


def measure_rate(
    pair: tuple[str, str], episode_count: int, device: str, workers: int | None = None
) -> float:
    """Return the median steps a second of ``Arena.live``, with decoding and transfers."""
    env, policy, genomes, seeds = pairs.make_inputs(*pair, episode_count // 4)
    with evolve.Arena(env, policy, workers, device=device) as arena:
        timings = [time_call(arena.live, genomes, seeds) for _ in range(4)]
    return timings[0][1].steps.sum() / statistics.median(seconds for seconds, _ in timings[1:])


def compare_bits(options: argparse.Namespace) -> dict[str, Any]:
    # Processes compile in parallel, and fill the cache for the other sections.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(get_cpu_count(), context) as executor:
        results = executor.map(pairs.is_bit_identical, pairs.list_pairs())
        by_pair = dict(zip(map(" ".join, pairs.list_pairs()), results, strict=True))
    return {"bit_identical": all(by_pair.values()), "bit_identical_by_pair": by_pair}


def compare_with_jax(options: argparse.Namespace) -> dict[str, Any]:
    rate = measure_rate(PLASTIC, FULL_EPISODE_COUNT, "cuda")
    trials = run_json_module(options.jax, "benchmarks.peers.jax_gpu")
    best_rate = max(trial["steps_per_second"] for trial in trials)
    return {"steps_per_second": rate, "jax_ratio": rate / best_rate, "jax_trials": trials}


def compare_controllers(options: argparse.Namespace) -> dict[str, Any]:
    rows = {}
    for pair in pairs.list_controller_pairs():
        gene_count = pairs.make_inputs(*pair, 1)[1].genes
        episode_count = min(FULL_EPISODE_COUNT // 4, 4 * MAX_GENE_COUNT // gene_count)
        rows[pair[1]] = {
            "task": pair[0],
            "episodes": episode_count,
            "gpu": measure_rate(pair, episode_count, "cuda"),
            "cpu": measure_rate(pair, episode_count // 32, "cpu"),
        }
    return {"controllers": rows}


def compare_batch_sizes(options: argparse.Namespace) -> dict[str, Any]:
    rows = [
        {
            "episodes": count,
            "gpu": measure_rate(PLASTIC, count, "cuda"),
            "cpu": measure_rate(PLASTIC, count, "cpu"),
            "one_core": measure_rate(PLASTIC, count, "cpu", workers=1),
        }
        for count in (32, 64, 120, 256, 512, 1024, 2048, 4096, 16_384)
    ]
    return {"batch_sizes": rows}


def measure_whole_run(options: argparse.Namespace) -> dict[str, Any]:
    arguments = {"population": RUN_POPULATION}
    settings = {"optimizer": "openai-es", "optimizer_args": arguments, "progress": False}
    measure_rate(PLASTIC, 120, "cuda")
    with tempfile.TemporaryDirectory() as out:
        seconds, result = time_call(
            evolve.run, *PLASTIC, generations=RUN_GENERATIONS, out=out, device="cuda", **settings
        )
    row = {"generations": RUN_GENERATIONS, "steps_per_second": result.steps / seconds}
    return {"whole_run": arguments | row | {"test_fitness": result.test_fitness}}


def compare_studies(options: argparse.Namespace) -> dict[str, Any]:
    file, row, scores = list_shipped_studies()["table-9.4"], {}, []
    for device in ("cuda", "cpu"):
        with tempfile.TemporaryDirectory() as out:
            evolve.study(file, Path(out, "warm-up"), quick=True, device=device, progress=False)
            directory = Path(out, "study")
            row[f"{device}_seconds"], summary = time_call(
                evolve.study, file, directory, device=device, progress=False
            )
            paths = sorted(directory.glob("runs/*/*/result.json"))
            assert not summary.failures, summary
            scores.append([evolve.load_result(path).test_fitness for path in paths])
    return {"study": row | {"runs": len(paths), "identical": scores[0] == scores[1]}}


def measure_vector_rate(env_count: int, device: str) -> float:
    """Return steps a second, with actions that are already on ``device``."""
    envs = gym.make_vec(pairs.T_MAZE, env_count, device=device)
    envs.reset(seed=0)
    actions: Any = np.random.default_rng(0).random((env_count, 2), np.float32)
    actions = DeviceArray.from_numpy(actions) if device == "cuda" else actions
    envs.step(actions)
    # A whole episode, except where the CPU would take minutes.
    step_count = 1201 if device == "cuda" else min(1201, 20_000_000 // env_count)
    seconds, _ = time_call(lambda: [envs.step(actions) and None for _ in range(step_count)])
    return step_count * env_count / seconds


def measure_vector_env(options: argparse.Namespace) -> dict[str, Any]:
    rows = []
    for env_count in (1024, 65_536, 1 << 20):
        row: dict[str, float] = {"envs": env_count}
        for device in ("cuda", "cpu"):
            row[device] = measure_vector_rate(env_count, device)
        rows.append(row)
    return {"vector_env": rows}


SECTIONS = {
    "bits": compare_bits,
    "jax": compare_with_jax,
    "controllers": compare_controllers,
    "batch-sizes": compare_batch_sizes,
    "whole-run": measure_whole_run,
    "vector-env": measure_vector_env,
    "study": compare_studies,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", choices=SECTIONS, metavar="SECTION")
    parser.add_argument("--json", type=Path, default=ROOT / "results/gpu.json")
    parser.add_argument("--jax", default=sys.executable, help="A Python with JAX for CUDA.")
    options = parser.parse_args()
    report = json.loads(options.json.read_text("utf-8")) if options.json.exists() else {}
    if report.setdefault("device", get_device().name) != get_device().name:
        parser.error(f"{options.json} is from a {report['device']}. Pass another --json.")
    report["host"] = f"{get_cpu_count()} cores of {binding.get_host_cpu_name()}"
    report["versions"] = {"python": platform.python_version(), "numba": numba.__version__}
    report["date"] = date.today().isoformat()
    for name in options.sections or SECTIONS:
        report |= (figures := SECTIONS[name](options))
        print(name, json.dumps(figures), flush=True)
        options.json.write_text(json.dumps(report, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
