"""Fills the compile cache on all cores, so that measuring waits for little compilation."""

import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, groupby

from benchmarks import c_peers
from benchmarks.timing import Options, run_subprocess
from evolve.processes import get_cpu_count

C_SECTIONS = {"c-avx2": "AVX2", "c-avx512": "AVX-512"}
QUICK_SECTIONS = (
    "act",
    "interfaces",
    "networks",
    "vector",
    "step",
    "repeat",
    "neat",
    "batched",
    "from-torch",
)
"""The other sections with programs of their own, slowest first. Each is run with ``--quick``."""


def _pin_thread(thread_indices: count) -> None:
    """Give this thread a core of its own, since a section pins itself to the last allowed core."""
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[next(thread_indices) % len(cores)]])


def compile_sections(names: Sequence[str], options: Options) -> None:
    arguments = [
        *(f"--task={task}" for task in options.tasks),
        *(f"--controller={controller}" for controller in options.controllers),
        *(f"--interface={text}" for text in options.interfaces),
        *([f"--reference={options.reference}"] if options.reference else []),
    ]
    run_module = partial(run_subprocess, sys.executable, "-m")
    jobs = [
        partial(run_module, "benchmarks", name, "--quick", *arguments)
        for name in QUICK_SECTIONS
        if name in names
    ]
    for name, instruction_set in C_SECTIONS.items():
        if name in names and c_peers.is_supported(instruction_set):
            environment = c_peers.get_numba_environment(instruction_set)
            for _, pairs in groupby(c_peers.select_pairs(options), key=lambda pair: pair[0]):
                jobs.append(partial(run_module, __name__, *map(":".join, pairs), **environment))
    with ThreadPoolExecutor(get_cpu_count(), initializer=_pin_thread, initargs=(count(),)) as pool:
        for index, _ in enumerate(pool.map(lambda job: job(), jobs), 1):
            print(f"Compiled {index} of {len(jobs)} groups of programs.", flush=True)


if __name__ == "__main__":
    for pair_name in sys.argv[1:]:
        task, controller = pair_name.split(":")
        c_peers.compile_pair(c_peers.get_env_id(task), controller)
