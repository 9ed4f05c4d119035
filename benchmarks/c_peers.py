"""Whole runs against the C programs in ``peers``, for each instruction set.

Numba fixes its target at import, so a child process measures the pairs:

    python -m benchmarks.c_peers INSTRUCTION_SET GENERATIONS TASK:CONTROLLER ...
"""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean
from time import process_time
from typing import Any

lazy from llvmlite.binding import get_host_cpu_features

import evolve
from benchmarks.tables import Table, Target
from benchmarks.timing import (
    ROOT,
    Options,
    SectionSkipped,
    TrainingStopped,
    open_json_process,
    pin_to_cores,
    run_subprocess,
)
from devdyn_envs import DevDynError
lazy from devdyn_envs.kernel import get_simd_width

WHEELED_TASKS = (
    "Phototaxis",
    "Corridor",
    "PredictableChange",
    "TMaze",
    "DoubleTMaze",
    "Learning",
    "Relearning",
    "Flexibility",
)
FALLING_TASKS = "Orientation", "Discrimination"
PAIRS = [
    *((task, name) for task in WHEELED_TASKS for name in ("fixed", "plastic", "growth-pruning")),
    *((task, name) for task in FALLING_TASKS for name in ("ctrnn", "chemical")),
]
GENERATION_COUNT, TURN_GENERATION_COUNT = 300, 10
MATH_FLAGS = {"wheeled": "-fno-math-errno", "falling": "-ffast-math"}
# Without the alignment of branches, code layout changes the speed by up to a tenth on Skylake.
COMMON_FLAGS = "-O3", "-Wa,-mbranches-within-32B-boundaries"
# On a Skylake Xeon, -mprefer-vector-width=512 makes both programs slower by a tenth or more.
TARGET_FLAGS = {"AVX2": ["-march=native", "-mno-avx512f"], "AVX-512": ["-march=native"]}
CPU_FEATURES = {"AVX2": "avx2", "AVX-512": "avx512f"}
LANE_COUNTS = {"AVX2": 8, "AVX-512": 16}
MIN_RATIOS = {"AVX2": (3.5, 2.2), "AVX-512": (6, 3)}
"""The targets for whole runs: the geometric mean, and the lowest pair."""
WINDOWS = "whole", "new", "evolved"

type Pair = tuple[str, str]
type Sample = Sequence[float]
"""The cumulative steps and CPU seconds of one side."""


def get_env_id(task: str) -> str:
    return f"DevDyn-{task}-v0"


def select_pairs(options: Options, pairs: Sequence[Pair] = PAIRS) -> list[Pair]:
    return [
        (task, controller)
        for task, controller in pairs
        if get_env_id(task) in options.tasks and controller in options.controllers
    ]


def is_supported(instruction_set: str) -> bool:
    return get_host_cpu_features().get(CPU_FEATURES[instruction_set], False)


def get_numba_environment(instruction_set: str) -> dict[str, str]:
    """Return the variables that restrict Numba to ``instruction_set``, if the CPU has more."""
    is_restricted = instruction_set == "AVX2" and is_supported("AVX-512")
    return {"NUMBA_CPU_NAME": "skylake", "NUMBA_CPU_FEATURES": ""} if is_restricted else {}


def build_peer(name: str, instruction_set: str, output_directory: Path) -> Path:
    """Compile ``peers/NAME.c``, unless ``output_directory`` already has its executable."""
    executable = output_directory / name
    if not executable.exists():
        flags = *COMMON_FLAGS, *TARGET_FLAGS[instruction_set], MATH_FLAGS[name]
        source = ROOT / "benchmarks" / "peers" / f"{name}.c"
        run_subprocess("gcc", *flags, source, "-o", executable, "-lm")
    return executable


def compile_pair(task: str, controller: str, workers: int = 1, **arguments: Any) -> None:
    """Run one generation, so that the pair's program is in memory."""

    def stop_training(_: evolve.Generation) -> None:
        raise TrainingStopped

    with suppress(TrainingStopped):
        evolve.run(
            task,
            controller,
            workers=workers,
            progress=False,
            callbacks=[stop_training],
            **arguments,
        )


def compute_window_speeds(samples: Sequence[Sample]) -> dict[str, float]:
    """Return the millions of steps a second in each of ``WINDOWS``.

    Args:
        samples: One before each generation, and one at the end of the run.
    """
    count = len(samples) - 1
    # The first generation includes set-up, and the last one the final scoring.
    bounds = (0, count), (1, max(count // 10, 2)), (min(2 * count // 3, count - 2), count - 1)
    return {
        window: (samples[end][0] - samples[start][0]) / (samples[end][1] - samples[start][1]) / 1e6
        for window, (start, end) in zip(WINDOWS, bounds, strict=True)
    }


def measure_pair(executable: Path, task: str, controller: str, generation_count: int) -> dict:
    """Run both sides, which alternate every ``TURN_GENERATION_COUNT`` generations."""
    compile_pair(get_env_id(task), controller)
    with open_json_process(executable, task, controller, 1, generation_count, "paced=1") as peer:
        peer_samples = [peer.read()]

        def run_peer_turn(latest: evolve.Generation) -> None:
            samples.append((latest.steps, process_time()))
            if latest.generation % TURN_GENERATION_COUNT and latest.generation < generation_count:
                return
            # Each byte releases one generation. DevDyn's CPU clock stops while it waits.
            pending_count = latest.generation + 1 - len(peer_samples)
            peer.write("\n" * pending_count)
            peer_samples.extend(peer.read() for _ in range(pending_count))

        samples = [(0, process_time())]
        result = evolve.run(
            get_env_id(task),
            controller,
            generations=generation_count,
            workers=1,
            progress=False,
            callbacks=[run_peer_turn],
        )
        samples[-1] = result.steps, process_time()
    report = peer_samples[-1]
    peer_samples[-1] = report["steps"], report["seconds"]
    if report["genes"] != result.champion.genes:
        raise DevDynError(
            f"{task} with {controller} must have {report['genes']} genes as in the C peer, "
            f"got {result.champion.genes}."
        )
    speeds, peer_speeds = compute_window_speeds(samples), compute_window_speeds(peer_samples)
    return {
        "task": task,
        "controller": controller,
        "speed": speeds["whole"],
        "c_speed": peer_speeds["whole"],
        **{f"{window}_ratio": speeds[window] / peer_speeds[window] for window in WINDOWS},
        "steps": result.steps,
        "c_steps": report["steps"],
        "score": result.score,
        "c_score": report["scores"][0],
    }


def summarize_pairs(instruction_set: str, generation_count: int, details: list[dict]) -> Table:
    """Return the geometric means for each controller, and for all pairs."""
    groups: dict[str, list[dict]] = {}
    for pair in details:
        groups.setdefault(f"`{pair['controller']}`", []).append(pair)
    keys = "speed", "c_speed", *(f"{window}_ratio" for window in WINDOWS)
    rows = [
        [
            label,
            len(pairs),
            *(geometric_mean(pair[key] for pair in pairs) for key in keys),
            min(pair["whole_ratio"] for pair in pairs),
        ]
        for label, pairs in (groups | {"All": details}).items()
    ]
    lowest = min(details, key=lambda pair: pair["whole_ratio"])
    label, (min_mean, min_ratio) = f"Against C with {instruction_set}", MIN_RATIOS[instruction_set]
    return Table(
        f"With {instruction_set} on both sides, over {generation_count} generations:",
        ["Controller", "Pairs", "DevDyn", "C", "Ratio", "New", "Evolved", "Lowest ratio"],
        rows,
        [
            Target(f"{label}, geometric mean of {len(details)} pairs", rows[-1][4], min_mean),
            Target(
                f"{label}, lowest ({lowest['task']}, {lowest['controller']})",
                lowest["whole_ratio"],
                min_ratio,
            ),
        ],
        list(details),
    )


def compare_with_c(instruction_set: str, options: Options) -> Iterator[Table]:
    """Yield the table so far after each pair. Pairs in ``options.saved_details`` are not rerun."""
    if not is_supported(instruction_set):
        raise SectionSkipped(f"this CPU has no {instruction_set}")
    if not shutil.which("gcc"):
        raise SectionSkipped("it needs gcc")
    if not (pairs := select_pairs(options)):
        raise SectionSkipped("the C peers have none of the selected pairs")
    generation_count, details = options.scale_count(GENERATION_COUNT), list(options.saved_details)
    saved_pairs = {(pair["task"], pair["controller"]) for pair in details}
    if details:
        yield summarize_pairs(instruction_set, generation_count, details)
    names = [":".join(pair) for pair in pairs if pair not in saved_pairs]
    command = sys.executable, "-m", __name__, instruction_set, generation_count, *names
    with (
        pin_to_cores(1),
        open_json_process(*command, **get_numba_environment(instruction_set)) as child,
    ):
        for name in names:
            details.append(child.read())
            print(f"{instruction_set} {name}: {details[-1]['whole_ratio']:.2f}x", flush=True)
            yield summarize_pairs(instruction_set, generation_count, details)


def main(instruction_set: str, generation_count: str, *pair_names: str) -> None:
    if get_simd_width() != LANE_COUNTS[instruction_set]:
        raise DevDynError(
            f"{instruction_set} needs {LANE_COUNTS[instruction_set]} lanes, got "
            f"{get_simd_width()}. Unset NUMBA_CPU_NAME and NUMBA_CPU_FEATURES."
        )
    with tempfile.TemporaryDirectory() as directory:
        for pair_name in pair_names:
            task, controller = pair_name.split(":")
            name = "wheeled" if task in WHEELED_TASKS else "falling"
            executable = build_peer(name, instruction_set, Path(directory))
            result = measure_pair(executable, task, controller, int(generation_count))
            print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
