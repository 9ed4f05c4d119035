"""The memory and the checkpoint cost of a run as its generations grow to 100,000."""

import tempfile
from pathlib import Path
from time import process_time

import numpy as np

from benchmarks.tables import Table
from benchmarks.timing import T_MAZE, Options
from evolve.rollouts.outcomes import FIELD_COUNT
from evolve.runs.components import open_components
from evolve.runs.config import RunConfig
from evolve.runs.identity import compute_run_identity
from evolve.runs.loop import EvolutionLoop

GENERATION_COUNT = 100_000


def _advance_loop(loop: EvolutionLoop, generation_count: int) -> None:
    """Give every episode the same outcome, so that no time goes to simulation."""
    while len(loop.history) < generation_count and (request := loop.get_request()):
        loop.add_results(np.ones((request.seeds.size, FIELD_COUNT), np.float32))


def _measure_checkpoint(loop: EvolutionLoop, path: Path) -> list[float]:
    start_time = process_time()
    checkpoint = loop.create_checkpoint()
    checkpoint.write(path)
    milliseconds = 1000 * (process_time() - start_time)
    assert checkpoint.genomes
    champions = checkpoint.genomes.champions
    return [len(champions), champions.nbytes / 1e6, path.stat().st_size / 1e6, milliseconds]


def measure_kept_champions(options: Options) -> Table:
    rows, total = [], options.scale_count(GENERATION_COUNT)
    for label, chosen in ("default", ()), ("every generation", range(total + 1)):
        config = RunConfig.parse(
            task=T_MAZE,
            generations=total,
            optimizer_args={"population": 2},
            champion_generations=chosen,
        )
        with open_components(config) as components, tempfile.TemporaryDirectory() as directory:
            loop = EvolutionLoop(components, compute_run_identity(components))
            for generation_count in total // 100, total // 10, total:
                _advance_loop(loop, generation_count)
                figures = _measure_checkpoint(loop, Path(directory, "checkpoint.npz"))
                rows.append([label, generation_count, *figures])
    return Table(
        "The GA with a population of 2 and 150 genes, with constant outcomes instead of episodes.",
        ["Kept", "Generations", "Champions", "Their MB", "Checkpoint MB", "CPU ms to save it"],
        rows,
    )
