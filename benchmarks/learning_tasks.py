"""``python -m benchmarks.learning_tasks``: plot the shipped champions in docs/learning-tasks.md."""

from statistics import fmean

from matplotlib.figure import Figure

import devdyn_agents
from benchmarks.suite import FLOOR_METHOD
from benchmarks.timing import ROOT
from evolve.analysis import measure_learning, plot_learning
from evolve.studies.suite_definition import Cell, load_suite
from evolve.suite.scores import load_baselines

PLOT_SEED, PLOT_EPISODE_COUNT = 2_000_000, 200


def save_plot(cell: Cell, floor_success_rate: float) -> None:
    figure = Figure((7.5, 2.6), layout="constrained")
    champion = devdyn_agents.pretrained(cell.env_id)
    panels = dict(zip(("start", "change"), figure.subplots(1, 2, sharey=True), strict=True))
    for policy, label, color in ("scripted", "scripted", "0.55"), (champion, champion.name, "C0"):
        table = measure_learning(policy, cell.env_id, lifetimes=PLOT_EPISODE_COUNT, seed=PLOT_SEED)
        for since, axes in panels.items():
            plot_learning(axes, table, since, label=label, color=color)  # type: ignore[arg-type]
    for axes in panels.values():
        axes.axhline(floor_success_rate, color="C3", linestyle=":", label="memoryless")
        axes.label_outer()
    panels["start"].legend(loc="lower right", fontsize="small")
    figure.suptitle(f"{cell.task}, easy")
    figure.savefig(ROOT / "docs" / "images" / f"learning-{cell.task}.png", dpi=100)


def main() -> None:
    suite = load_suite()
    [floor] = [method for method in load_baselines(suite) if method.label == FLOOR_METHOD]
    for cell in (cell for cell in suite.cells if cell.difficulty == "easy"):
        save_plot(cell, fmean(run.success_rate or 0 for run in floor.get_runs(cell)))


if __name__ == "__main__":
    main()
