"""Compare the four field encodings under saga on the T maze, with seeds from 0 upwards."""

import csv
from pathlib import Path

import numpy as np
import typer
from matplotlib.figure import Figure

import devdyn_agents
import evolve
from evolve.encodings.address_schemes import SCHEMES
from evolve.open_ended.plots import COLOURS
from evolve.plugins import encodings

TASK = "DevDyn-TMaze-v0"
PLOT_POINT_COUNT = 100


def summarize_run(name: str, seed: int, result: evolve.Result) -> dict[str, object]:
    encoding = encodings[name](devdyn_agents.make("fixed", TASK), TASK)
    neuron_count, synapse_count = encoding.count_neurons_and_synapses(result.champion.genome)
    return {
        "encoding": name,
        "seed": seed,
        "test_fitness": round(result.test_fitness, 3),
        "score": round(result.score, 3),
        "mean_fields": round(result.history["length"][-1], 1),
        "neurons": neuron_count,
        "synapses": synapse_count,
        "generations": result.generations,
        "steps": result.steps,
    }


def downsample(values: np.ndarray) -> list[float]:
    """Return the means of at most ``PLOT_POINT_COUNT`` consecutive chunks of ``values``."""
    return [chunk.mean() for chunk in np.array_split(values, min(PLOT_POINT_COUNT, len(values)))]


def plot_results(results: dict[str, list[evolve.Result]]) -> Figure:
    figure = Figure((12, 5.5), layout="constrained")
    grid = figure.subplots(2, len(results), sharex=True, sharey="row")
    for (name, runs), panels in zip(results.items(), grid.T, strict=True):
        generations = downsample(runs[0].history["generation"])
        for axes, column in zip(panels, ("best", "length"), strict=True):
            curves = np.array([downsample(run.history[column]) for run in runs])
            axes.plot(generations, curves.T, color=COLOURS[name], linewidth=0.7, alpha=0.6)
            axes.plot(generations, curves.mean(axis=0), color="black")
            axes.grid(alpha=0.3)
        mean_test_fitness = np.mean([run.test_fitness for run in runs])
        panels[0].set(title=f"{name}: mean test fitness {mean_test_fitness:.2f}", ylim=(0, 1))
        panels[1].set_xlabel("Generation")
    grid[0, 0].set_ylabel("Best score of a generation")
    grid[1, 0].set(ylabel="Mean genotype length (fields)", ylim=(0, None))
    figure.supxlabel("Coloured: each run. Black: their mean.", size="small")
    return figure


def main(
    seeds: int = 10,
    generations: int | None = None,
    workers: int | None = None,
    table: Path = Path("results/encodings/tmaze.csv"),
    picture: Path = Path("docs/images/saga-encodings.png"),
) -> None:
    results: dict[str, list[evolve.Result]] = {name: [] for name in SCHEMES}
    rows = []
    for name, runs in results.items():
        for seed in range(seeds):
            options = {"seed": seed, "generations": generations, "workers": workers}
            runs.append(
                evolve.run(TASK, optimizer="saga", encoding=name, progress=False, **options)
            )
            rows.append(summarize_run(name, seed, runs[-1]))
            print(*(f"{key}={value}" for key, value in rows[-1].items()), flush=True)
    with table.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    plot_results(results).savefig(picture)


if __name__ == "__main__":
    typer.run(main)
