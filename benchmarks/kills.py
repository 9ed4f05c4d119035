"""Signal runs at random times, resume them, and compare each with an uninterrupted run.

    python benchmarks/kills.py [--runs 50] [--signal KILL|INT] [--seed 0]

Each run is the real command in a forked process, with a short checkpoint interval so that it saves
many checkpoints. Signals target each stage in turn. It requires Linux or macOS.
"""

import argparse
import json
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from evolve import cli
from evolve.interrupts import guard_interrupts
from evolve.plugins import optimizers
from evolve.runs import runner
from evolve.runs.directory import RunDirectory

GENERATION_COUNT = 60
STAGES = ("starting or exiting", "evolving", "saving", "scoring", "writing the result")
STAGE_METHODS = {
    "evolving": (runner, "_train"),
    "saving": (RunDirectory, "save_checkpoint"),
    "scoring": (runner, "_score"),
    "writing the result": (RunDirectory, "save_result"),
}
FORK = multiprocessing.get_context("fork")
current_stage, save_count = FORK.RawValue("i"), FORK.RawValue("i")
stage_cpu_seconds = FORK.RawArray("d", len(STAGES))
"""The CPU time of each stage's last call, which bounds the delay before a signal."""


def instrument_stage(name: str, owner: object, method: str) -> None:
    """Patch ``owner.method`` to publish its stage and duration to the parent process."""
    original, stage_index = getattr(owner, method), STAGES.index(name)

    def call_in_stage(*arguments: object) -> object:
        outer_stage, start_time = current_stage.value, time.process_time()
        current_stage.value = stage_index
        value = original(*arguments)
        current_stage.value = outer_stage
        stage_cpu_seconds[stage_index] = time.process_time() - start_time
        if name == "saving":
            save_count.value += 1
        return value

    setattr(owner, method, call_in_stage)


def run_evolve_command(
    output_directory: Path, seed: int, optimizer: str, worker_count: int
) -> None:
    sys.argv = ["devdyn", "evolve", "DevDyn-TMaze-v0", "--out", str(output_directory)]
    sys.argv += ["--optimizer", optimizer, "--generations", str(GENERATION_COUNT)]
    sys.argv += ["--seed", str(seed), "--workers", str(worker_count)]
    with open(os.devnull, "w") as null_file, redirect_stdout(null_file), redirect_stderr(null_file):
        try:
            cli.main()
        except SystemExit as exit_error:
            if exit_error.code:
                raise


def run_child_process(*arguments: Any) -> None:
    """Handle Ctrl-C as the ``devdyn`` entry point does, so that a late one is ignored."""
    try:
        with guard_interrupts(next_handler=signal.SIG_IGN):
            run_evolve_command(*arguments)
    except KeyboardInterrupt:
        sys.exit(130)


def interrupt_run(
    arguments: tuple, target_stage: str, signal_number: int, rng: random.Random
) -> str | None:
    """Start a run and signal it. Return the interrupted stage, or None if the run finished."""
    current_stage.value = save_count.value = 0
    process = FORK.Process(target=run_child_process, args=arguments)
    process.start()
    min_save_count = rng.randint(1, 4) if target_stage == "saving" else 1
    while process.is_alive() and not (
        STAGES[current_stage.value] == target_stage and save_count.value >= min_save_count
    ):
        time.sleep(0.0002)
    time.sleep(rng.uniform(0, stage_cpu_seconds[STAGES.index(target_stage)]))
    if process.is_alive():
        os.kill(process.pid, signal_number)
    process.join()
    if process.exitcode not in (0, 130, -signal_number):
        raise SystemExit(f"The run {arguments} exited with status {process.exitcode}.")
    return STAGES[current_stage.value] if process.exitcode else None


def read_run_outputs(output_directory: Path) -> tuple:
    """Return the content of a run's output directory, without timings or the worker count."""
    result = json.loads((output_directory / "result.json").read_text())
    del result["seconds"], result["workers"]
    with np.load(output_directory / "checkpoint.npz") as checkpoint:
        arrays = {name: checkpoint[name].tobytes() for name in checkpoint}
    header = json.loads(arrays.pop("header"))
    del header["counts"][2]
    with np.load(output_directory / "champion.npz") as champion:
        policy = {name: champion[name].tobytes() for name in champion}
    files = [(output_directory / name).read_bytes() for name in ("log.csv", "fitness.png")]
    return result, header, arrays, policy, files, sorted(os.listdir(output_directory))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--signal", choices=("KILL", "INT"), default="KILL")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--optimizer", action="append", help="By default, each in turn.")
    options = parser.parse_args()
    signal_number, rng = signal.Signals[f"SIG{options.signal}"], random.Random(options.seed)
    runner.CHECKPOINT_INTERVAL = 0.02
    for name, (owner, method) in STAGE_METHODS.items():
        instrument_stage(name, owner, method)

    optimizer_names, target_stages = cycle(options.optimizer or optimizers), cycle(STAGE_METHODS)
    signals_by_stage: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    identical_count = 0
    for seed in range(options.runs):
        optimizer = next(optimizer_names)
        with tempfile.TemporaryDirectory() as temporary_directory:
            reference = Path(temporary_directory, "reference")
            resumed = Path(temporary_directory, "resumed")
            run_evolve_command(reference, seed, optimizer, 1)
            interrupt_count = rng.choice((1, 1, 2, 3))
            worker_counts: list[int] = []
            while len(worker_counts) < interrupt_count:
                worker_count = rng.randint(1, 3)
                arguments = resumed, seed, optimizer, worker_count
                if interrupted_stage := interrupt_run(
                    arguments, next(target_stages), signal_number, rng
                ):
                    signals_by_stage[interrupted_stage] += 1
                    worker_counts.append(worker_count)
                    has_checkpoint = (resumed / "checkpoint.npz").exists()
                    totals["signals with a checkpoint on disk"] += has_checkpoint
                elif worker_counts:
                    break
                else:
                    # The run finished before its first signal, so restart it.
                    for path in resumed.iterdir():
                        path.unlink()
            worker_count = rng.randint(1, 3)
            run_evolve_command(resumed, seed, optimizer, worker_count)
            totals["runs stopped more than once"] += len(worker_counts) > 1
            totals["runs resumed with another worker count"] += (
                len({*worker_counts, worker_count}) > 1
            )
            if read_run_outputs(resumed) == read_run_outputs(reference):
                identical_count += 1
            else:
                print(f"Seed {seed} with {optimizer} differs.")

    print(f"{identical_count} of {options.runs} runs resumed to the bit-identical result.")
    stage_summary = ", ".join(f"{count} {name}" for name, count in signals_by_stage.items())
    print(f"{signals_by_stage.total()} times {signal_number.name}: {stage_summary}")
    print(*(f"{count} {description}" for description, count in totals.items()), sep="\n")
    sys.exit(0 if identical_count == options.runs else 1)


if __name__ == "__main__":
    main()
