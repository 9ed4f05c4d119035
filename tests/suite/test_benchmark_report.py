"""The benchmark's report, from scores files, and the shipped data."""

import csv
import html
from xml.etree import ElementTree

import pytest
from scipy import stats
from support.evolve_runs import ROOT

import evolve
from benchmarks import suite as baselines
from benchmarks import suite_page
from devdyn_envs.common.errors import FileFormatError
from evolve.csv_files import write_rows
from evolve.studies.suite_definition import MAX_SEED_COUNT, load_suite
from evolve.suite.scores import (
    MethodScores,
    RunScore,
    get_baselines_path,
    load_baselines,
    read_score_table,
    save_method_scores,
)

LABEL = r"=<b>$x_1^2$ & \alpha 50%"


def create_method(label, maze_returns, learning_returns=(), suite_name="v1"):
    cells = {("TMaze", "default"): maze_returns, ("RewardTMaze", "easy"): learning_returns}
    runs = [
        RunScore(task=task, difficulty=difficulty, seed=seed, mean_return=value, steps=10)
        for (task, difficulty), values in cells.items()
        for seed, value in enumerate(values)
    ]
    return MethodScores(label=label, suite=suite_name, runs=runs)


def read_rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def test_aggregates_cover_only_complete_groups_with_equal_run_counts(run_benchmark, tmp_path):
    suite = load_suite()
    baseline = create_method("old", [0.7, 0.7, 0.7])
    write_rows(get_baselines_path(suite), baseline.iterate_rows(suite))
    method = create_method("new", [0.6, 0.7, 0.8, 1.0], [0.4, 0.6, 1.2])
    save_method_scores(tmp_path / "out", method)
    page = run_benchmark(out="out").report
    rows = read_rows(page.with_name("scores.csv"))
    scores = {(row["method"], row["group"]): float(row["interquartile_mean"]) for row in rows}
    assert scores == pytest.approx(
        {
            ("new", "Overall"): stats.trim_mean([0.2, 0.4, 0.6, 0, 0.5, 2], 0.25),
            ("new", "Memory"): 0.5,
            ("new", "Learning"): 2.5 / 3,
            ("old", "Memory"): 0.4,
        }
    )
    rows = read_rows(page.with_name("improvement.csv"))
    probabilities = {(row["method"], row["group"]): float(row["probability"]) for row in rows}
    assert probabilities == {("new", "Memory"): 2.5 / 4, ("old", "Memory"): 1.5 / 4}
    assert "old (baseline, " in page.read_text()


def test_failed_runs_and_a_baseline_with_fewer_steps_are_marked(run_benchmark, tmp_path):
    suite, baseline = load_suite(), create_method("old", [0.7])
    rows = (row | {"steps": 20_000} for row in baseline.iterate_rows(suite))
    write_rows(get_baselines_path(suite), rows)
    method = create_method("new", [0.9, 0.9, 0.9])
    method.failures = {"TMaze, seed 3": "diverged", "TMaze, seed 4": "diverged"}
    save_method_scores(tmp_path / "out", method)
    directory = run_benchmark(out="out").report.parent
    latex = (directory / "tables/v1-scores.tex").read_text("utf-8")
    assert "new (2 failed) &" in latex and r"old (baseline, 20\% of budget) &" in latex
    counts = {row["method"]: row["failed_runs"] for row in read_rows(directory / "scores.csv")}
    assert counts == {"new": "2", "old": "0"}


def test_scores_file_with_a_repeated_run_is_refused(run_benchmark, tmp_path):
    method = create_method("new", [0.9])
    method.runs *= 3
    path = save_method_scores(tmp_path / "out", method)
    with pytest.raises(FileFormatError, match=f"{path.name}.*duplicated"):
        run_benchmark(out="out")


def test_cell_without_anchors_has_no_score(run_benchmark, data_directory, tmp_path):
    (data_directory / "v1-anchors.csv").write_text("task,difficulty,floor,ceiling\n")
    save_method_scores(tmp_path / "out", create_method("new", [0.6], [0.4]))
    page = run_benchmark(out="out").report
    assert not page.with_name("scores.csv").exists()
    assert "no floor yet, and so no scores: TMaze, RewardTMaze-easy" in page.read_text()


def test_label_stays_text_and_quick_is_marked_in_every_file(data_directory, tmp_path):
    for label in LABEL, "other":
        method = create_method(label, [0.6, 0.7, 0.9], suite_name="v1-quick")
        save_method_scores(tmp_path / "out", method)
    directory = evolve.benchmark(out="out", quick=True).report.parent
    page = (directory / "index.html").read_text("utf-8")
    assert html.escape(LABEL) in page and "<b>$x" not in page
    assert {row["method"] for row in read_rows(directory / "runs.csv")} == {f"'{LABEL}", "other"}
    latex = (directory / "tables/v1-quick-scores.tex").read_text("utf-8")
    assert r"\$x\_1\textasciicircum{}2\$ \& \textbackslash{}alpha 50\%" in latex
    assert (
        LABEL in ElementTree.parse(directory / "figures/v1-quick-scores.svg").getroot().itertext()
    )
    paths = [path for path in directory.rglob("[!.]*.*") if path.suffix != ".pdf"]
    assert len(paths) > 10
    assert all("quick" in path.read_text("utf-8").lower() for path in paths)


def test_suites_share_no_seed():
    seeds = [
        suite.get_seed(cell, index)
        for suite in (load_suite(), load_suite(is_quick=True))
        for cell in suite.cells
        for index in range(MAX_SEED_COUNT)
    ]
    assert len(set(seeds)) == len(seeds) == (17 + 5) * MAX_SEED_COUNT


@pytest.mark.parametrize("is_quick", [False, True])
def test_shipped_baselines_are_the_results_on_the_shipped_anchors(is_quick):
    suite = load_suite(is_quick)
    path = baselines.get_results_path(suite)
    assert load_baselines(suite) == list(read_score_table(path).values())
    for row in read_rows(path):
        cell = suite.get_cell(row["task"], row["difficulty"])
        assert row["suite"] == suite.name
        assert int(row["steps"]) <= 1.1 * suite.max_steps
        if cell.anchors:
            floor, ceiling = cell.anchors
            expected = (float(row["mean_return"]) - floor) / (ceiling - floor)
            assert float(row["normalized_score"]) == pytest.approx(expected, abs=1e-5)


def test_each_floor_is_the_best_memoryless_run_and_well_below_its_ceiling():
    suite = load_suite()
    [method] = [each for each in load_baselines(suite) if each.label == "memoryless"]
    for cell in (cell for cell in suite.cells if cell.anchors):
        returns = [run.mean_return for run in method.get_runs(cell)[: suite.seed_count]]
        assert (len(returns), max(returns)) == (suite.seed_count, cell.anchors.floor)
        for floor, ceiling in filter(None, [cell.anchors, cell.held_out_anchors]):
            assert ceiling - floor > 0.2, cell.name


def test_manual_shows_the_recorded_results():
    suite, page = load_suite(), (ROOT / "docs/baselines.md").read_text("utf-8")
    summaries = suite_page.summarize_methods(suite, load_baselines(suite))
    for name, text in suite_page.format_blocks(suite, summaries).items():
        assert text in page, f"{name}: run `python -m benchmarks.suite page`"
    page = (ROOT / "docs/benchmark.md").read_text("utf-8")
    for name, text in suite_page.format_benchmark_blocks().items():
        assert text in page, f"{name}: run `python -m benchmarks.suite page`"
