"""``python -m benchmarks.optimizer_speed``: time ``ask`` and ``tell`` at large populations."""

import importlib.util
import time

import numpy as np

from benchmarks.tables import format_table
from evolve.optimizers.base import Problem
from evolve.plugins import optimizers

GENE_COUNT, POPULATION, REPEATS = 217, 100_000, 3
"""The gene count is that of the default ``gru`` on TMaze."""


def measure_generation(ask, tell) -> list[float]:
    """Return the least wall-clock and CPU milliseconds of one ``ask`` and ``tell``."""
    fitness, times = np.random.default_rng(0).random(POPULATION), []
    for _ in range(REPEATS):
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        ask()
        tell(fitness)
        times.append([time.perf_counter() - wall_start, time.process_time() - cpu_start])
    return (1000 * np.min(times, axis=0)).tolist()


def main() -> None:
    rows = []
    for name in ("openai-es", "snes"):
        rng = np.random.default_rng(0)
        optimizer = optimizers[name](Problem(GENE_COUNT), rng, population=POPULATION)
        rows.append([name, *measure_generation(optimizer.ask, optimizer.tell)])
    if importlib.util.find_spec("ribs"):
        from ribs.emitters.opt import OpenAIEvolutionStrategy

        peer = OpenAIEvolutionStrategy(0.1, GENE_COUNT, POPULATION, dtype=np.float32)
        peer.reset(np.zeros(GENE_COUNT, np.float32))
        times = measure_generation(peer.ask, lambda value: peer.tell(np.argsort(-value), value, 0))
        rows.append(["pyribs's OpenAI-ES", *times])
    print(f"{POPULATION:,} genotypes of {GENE_COUNT} genes")
    print(format_table(["Optimiser", "Milliseconds", "CPU milliseconds"], rows))


if __name__ == "__main__":
    main()
