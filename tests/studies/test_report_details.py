"""A report's descriptions of conditions, references and steps to a threshold."""

import csv
import math
import shutil

import gymnasium as gym
import numpy as np
import pytest
from matplotlib.figure import Figure
from support.evolve_runs import ROOT, run_command
from support.studies import run_study_in_threads, write_study_file

import evolve
from devdyn_envs import DevDynError
from evolve.intervals import Estimate
from evolve.reports import references
from evolve.reports.aggregation import load_study_results
from evolve.reports.descriptions import Description, tabulate_settings
from evolve.reports.figures import plot_ranked_runs, plot_threshold
from evolve.reports.references import MEMORYLESS, RANDOM, SCRIPTED, References
from evolve.reports.tables import tabulate_task
from evolve.reports.thresholds import ThresholdSummary, TrainingProgress, find_default_threshold
from evolve.runs.components import open_components
from evolve.runs.config import RunConfig
from evolve.runs.history import History
from evolve.runs.identity import compute_run_identity
from evolve.studies.directory import StudyDirectory
from evolve.studies.suite_definition import load_suite

STUDY = """
seeds = 2
controller = "fixed"
conditions = [
    { label = "mirrored" },
    { label = "free", controller_args.symmetric = false, max_steps = 5000 },
    { label = "fields", optimizer = "saga", encoding = "restricted" },
]
"""


def load_task(directory):
    study_directory = StudyDirectory(directory)
    return load_study_results(study_directory.load_studies()[0], study_directory).tasks[0]


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("details")
    run_study_in_threads(write_study_file(directory, STUDY), directory / "out")
    return directory / "out"


@pytest.fixture
def without_figures(monkeypatch):
    monkeypatch.setattr("evolve.reports.html.generate_task_figures", lambda task: [])


def test_tables_give_genes_symmetry_and_budgets(output_directory):
    tables = tabulate_task(load_task(output_directory))
    # 6 neurons with 2 genes each, and 6 * (8 sensors + 6 neurons + 2 motors) weights.
    assert [row[4:] for row in tables["conditions"].rows] == [
        ["4 generations", "mirrored", 54],
        ["4 generations or 5,000 steps", "none", 108],
        ["4 generations", "mirrored", "evolved"],
    ]
    # A generation is 6 genomes * 4 lifetimes * 4 mazes * 30 steps = 2,880 steps.
    assert tables["results"].header[-2:] == ["Generations", "Training steps"]
    assert [row[-2:] for row in tables["results"].rows[:2]] == [[4, 11_520], [2, 5760]]
    assert ("env_args.maze_time", "15.0", "all") in tables["settings"].rows


def test_settings_list_differences_first():
    descriptions = [
        Description({"env": "a", "env_args": {"pace": pace}}, "1", 1, None) for pace in (1, 1, 2, 1)
    ]
    assert tabulate_settings(descriptions) == [
        ("env_args.pace", "1", "1–2, 4"),
        ("env_args.pace", "2", "3"),
        ("env", "a", "all"),
    ]


def test_released_study_has_every_section(tmp_path, without_figures):
    directory = shutil.copytree(ROOT / "tests/regression/fixtures/study", tmp_path / "study")
    shutil.rmtree(directory / "templates")
    page = evolve.report(directory, videos=False, progress=False).read_text("utf-8")
    assert all(text in page for text in ("scripted policy", "Steps to a threshold", "mirrored"))
    rows = read_rows(directory / "report/conditions.csv")
    assert {row["controller"]: row["genes"] for row in rows}["fixed"] == "54"


def test_references_are_measured_once(output_directory, tmp_path, monkeypatch):
    calls, measure_policy = [], references._measure_policy
    monkeypatch.setattr(references, "_measure_policy", lambda *args: calls.append(args) or scores)
    results = load_task(output_directory).conditions[0]
    scores = measure_policy("random", results.condition.config, "1", 4)
    arguments = results.condition.config, results.description, StudyDirectory(tmp_path), True
    assert references.load_references(*arguments) == references.load_references(*arguments)
    assert [call[0] for call in calls] == ["random", "scripted"]
    next(tmp_path.glob("references/random-*")).write_text("damaged")
    assert references.load_references(*arguments).scores[RANDOM] == scores and len(calls) == 3


@pytest.mark.parametrize(
    ("env_args", "task_version", "names", "cause"),
    [({"sensor_count": 4}, "1", [RANDOM], "sensor_count=6"), ({}, "2", [], "has changed")],
)
def test_unmeasurable_reference_is_explained(
    output_directory, tmp_path, env_args, task_version, names, cause
):
    results = load_task(output_directory).conditions[0]
    config = results.condition.config.replace(env_args={"maze_time": 15} | env_args)
    description = results.description._replace(task_version=task_version)
    result = references.load_references(config, description, StudyDirectory(tmp_path), True)
    assert list(result.scores) == names and cause in result.failures[-1]


def test_only_suite_cell_has_memoryless_floor(tmp_path, monkeypatch):
    monkeypatch.setattr(references, "_measure_policy", lambda *args: {})
    [cell] = load_suite().select_cells("TMaze")

    def load_estimates(**env_args):
        config = RunConfig.parse(task=cell.env_id, controller="fixed", env_args=env_args)
        with open_components(config) as components:
            settings, versions = compute_run_identity(components)
        description = Description(settings, versions["task"], None, None)
        result = references.load_references(config, description, StudyDirectory(tmp_path), False)
        return {name: scores.get("test_fitness") for name, scores in result.scores.items()}

    floor, ceiling = ((mean, None, None) for mean in cell.anchors)
    assert load_estimates() == load_estimates(pace=2) == {MEMORYLESS: floor, SCRIPTED: ceiling}
    assert list(load_estimates(pace=1)) == [RANDOM, SCRIPTED]


def test_suite_trials_are_plain_means():
    for cell in load_suite().cells:
        trial = gym.make(cell.env_id, **cell.env_args).unwrapped.task.trial
        assert (trial.worst, trial.structure, trial.points_per_goal) == (0, 0, None)


def create_references(floor, ceiling):
    estimates = {RANDOM: Estimate(floor, None, None), SCRIPTED: Estimate(ceiling, None, None)}
    return References({name: {"test_fitness": value} for name, value in estimates.items()})


def test_default_threshold_needs_ceiling_above_floor():
    assert find_default_threshold(create_references(0.5, 1.0)) == 0.9
    assert find_default_threshold(create_references(0.5, 0.4)) is None
    assert find_default_threshold(References()) is None


def test_reference_lines_are_named_and_placed(output_directory):
    conditions, axes = load_task(output_directory).conditions, Figure().subplots()
    for results in conditions[:2]:
        results.references = create_references(-3, 7)
    plot_ranked_runs(axes, conditions)
    labels = [text.get_text() for text in axes.get_legend().get_texts()]
    assert labels[3].startswith("random policy, for 2 of the")
    assert [line.get_ydata()[0] for line in axes.lines[-2:]] == [-3, 7] and axes.get_ylim()[1] > 7


def create_progress(best, test_fitness, target=None, schedule=None):
    """Return the progress of a run whose generations take 100 steps each."""
    result = evolve.Result(0, test_fitness, 0, 1, len(best), "fused", 1, 0, 1, {}, {})
    result.settings["schedule"], result.history = schedule, History()
    result.stop_reason = "generations" if target is None else "target_fitness"
    for generation, fitness in enumerate(best, 1):
        result.history.record(generation, 100 * generation, [fitness], 1)
    return TrainingProgress.from_result(result, target)


STEP_CURVE = [0] * 20 + [1] * 20


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        # Five of the last ten generations have fitness 1 at generation 25.
        ((STEP_CURVE, 0.9), 2500),
        ((STEP_CURVE, 0.4), math.inf),
        (([0] * 5 + [1] + [0] * 14 + [1] * 20, 0.9), 2500),
        (([0] * 40, 0.9), 4000),
        (([1] * 3, 0.9), 300),
        (([1] * 40, 0.9, None, {"pace": [[0, 1], [15, 2], [30, 2]]}), 2500),
        ((STEP_CURVE, 0.45, 0.5), 4000),
        ((STEP_CURVE, 0.45, 0.8), 2500),
        ((STEP_CURVE, 0.45, 0.3), math.inf),
    ],
)
def test_steps_to_threshold(arguments, expected):
    assert create_progress(*arguments).count_steps(0.5) == expected


def test_summary_counts_runs_that_never_reach_threshold():
    summary = ThresholdSummary(1, np.array([10, 20, 30, 40, math.inf, math.inf]), np.full(6, 100))
    # The extremes of 6 values contain the median with probability 1 - 2 / 64.
    assert summary.median == (35, 10, math.inf)
    assert (summary.reached_count, summary.steps_per_success) == (4, (100 + 200) / 4)
    summary = ThresholdSummary(1, np.array([10, math.inf, math.inf]), np.full(3, 100))
    assert summary.median == (math.inf, None, None)


def test_threshold_plot_ends_at_share_of_all_runs(output_directory):
    results, axes = load_task(output_directory).conditions[0], Figure().subplots()
    results.threshold = results.get_values().mean()
    plot_threshold(axes, [results])
    assert axes.lines[0].get_xydata().tolist() == [[0, 0], [11_520, 0.5]]


def test_threshold_option(output_directory, without_figures):
    options = "--no-videos", "--no-references", "--threshold", 5
    assert run_command("report", output_directory, *options) == 0
    rows = read_rows(output_directory / "report/thresholds.csv")
    assert {(row["threshold"], row["reached"], row["steps_to_threshold"]) for row in rows} == {
        ("5.0", "false", "")
    }
    assert not (output_directory / "references").exists()
    for threshold in (math.nan, "high", True):
        with pytest.raises(DevDynError, match="threshold must be a finite number"):
            evolve.report(output_directory, threshold=threshold)
