"""The manual's reproduction tables agree with results/*.csv."""

import csv
import re
from collections import defaultdict

import numpy as np
import pytest
from scipy import stats
from support.evolve_runs import ROOT

from evolve.studies.shipped import get_table_measure, read_thesis_scores

PAGE, DETAILS, DEPARTURES = (
    (ROOT / f"docs/{name}.md").read_text("utf-8")
    for name in ("reproduction", "reproduction-details", "departures")
)


def parse_number(text):
    return float(text.strip("*%").replace(",", ""))


def test_thesis_table_matches_results():
    cells = defaultdict(list)
    with (ROOT / "results/thesis.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            assert (row["score"] == row["trial_score"]) == (row["measure"] == "score")
            assert row["measure"] == get_table_measure(row["table"])
            cells[row["table"], row["task"], row["controller"]].append(row["score"])
    lines = PAGE.split("<!-- benchmark: thesis -->")[1].split("<!-- end -->")[0].strip()
    rows = [[text.strip(" `") for text in line.split("|")[1:-1]] for line in lines.split("\n")[2:]]
    assert len(rows) == len(cells) == 36
    ratios = []
    for table, task, controller, run_count, mean, interval, thesis, ratio in rows:
        scores = np.array(cells[table, task, controller], float)
        published = np.mean(read_thesis_scores()[table, task, controller])
        expected = scores.mean(), *stats.ttest_1samp(scores, 0).confidence_interval(), published
        actual = [*map(parse_number, (mean, *interval.split(" to "), thesis))]
        assert actual == pytest.approx(expected, abs=0.501 if published > 100 else 0.00501)
        ratios.append(scores.mean() / published)
        assert parse_number(ratio) == pytest.approx(100 * ratios[-1], abs=0.501)
        assert int(run_count) == len(scores)
    passing_count = sum(ratio >= 0.9 for ratio in ratios)
    assert passing_count >= 33 and f"{passing_count} of the 36 cells" in PAGE
    assert f"all {sum(map(len, cells.values()))} runs" in PAGE


def test_generated_tables_are_current(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.reproduction import format_tables

    assert [name for name, table in format_tables().items() if table not in PAGE + DETAILS] == []


def read_values(name, column, **filters):
    with (ROOT / f"results/{name}.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if filters.items() <= row.items()]
    assert rows, filters
    return np.array([float(row[column]) for row in rows])


def compute_p_value(first, second):
    """Return the p-value of a permutation test of U, which is exact for small samples."""
    method = stats.PermutationMethod(rng=0) if len(first) <= 5 else "exact"
    return stats.mannwhitneyu(first, second, method=method).pvalue


def test_text_on_smaller_experiments_matches_results():
    def read_experiment(column, **filters):
        return read_values("smaller-experiments", column, **filters)

    default = read_values("thesis", "test_fitness", table="9.4", controller="fixed")[:5]
    substeps = read_experiment("test_fitness", study="section-8.2.2")
    low, high = stats.ttest_ind(substeps, default, equal_var=False).confidence_interval()
    assert f"interval {low:.2f} to {high:.2f}." in DETAILS
    guided = read_values("proposals", "test_fitness", study="proposal-growth-or-death")[:5]
    with_term = read_experiment("test_fitness", study="section-10.1.2-connectivity")
    assert f"death) (p = {compute_p_value(with_term, guided):.1f})" in DETAILS
    correlations = read_experiment("scored by correlation", study="section-7.3.2").reshape(2, 5)
    assert f"correlations (p = {compute_p_value(*correlations):.2f})" in DETAILS
    scores = read_values("multiple-discrimination", "score")
    assert f"{(scores > 0.5).sum()} of {len(scores)} do" in PAGE


def test_text_on_noisy_network_matches_results():
    samples = {}
    for name in re.findall(
        r"^\| ([a-z]\S+) ", DETAILS.split("figure-9.26 -->")[1].split("<")[0], re.M
    ):
        disrupted, baseline, seeds = (
            read_values("robustness", column, study="figure-9.26", controller=name)
            for column in ("trial_fitness", "test_fitness", "seed")
        )
        samples[name] = [
            np.array([values[seeds == seed].mean() for seed in set(seeds)])
            for values in (disrupted, disrupted / baseline)
        ]
    noisy_fitness, noisy_share = samples.pop("growth-pruning-95-noisy")
    assert len(samples) == 5 and "(each p < 0.02)" in DETAILS
    for fitness, share in samples.values():
        assert noisy_fitness.mean() < fitness.mean() and noisy_share.mean() > share.mean()
        assert compute_p_value(noisy_fitness, fitness) < 0.02 > compute_p_value(noisy_share, share)


def list_published_scores(table):
    cells = read_thesis_scores().items()
    return np.concatenate([scores for key, scores in cells if key[0] == table])


def test_text_on_published_corridor_runs_matches_thesis():
    scores = list_published_scores("9.2")
    successful = scores[scores >= 0.8]
    assert f"{len(scores) - len(successful)} runs that stayed below 0.8" in DETAILS
    assert f"Its {len(successful)} others average {successful.mean():.2f}" in DETAILS


def test_text_on_motionless_robot_matches_thesis():
    # tests/envs/test_falling_fitness.py derives this score.
    score, published = 0.61, list_published_scores("7.1")
    beaten_count = (published < score + 0.005).sum()
    assert f"fitness of {score} and" in DEPARTURES
    assert f"at least {beaten_count} of the {len(published)} runs" in DEPARTURES
