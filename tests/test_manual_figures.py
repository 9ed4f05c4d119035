"""The measured figures in the manual's topic pages agree with results/."""

import csv
import json
import re

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats
from support.evolve_runs import ROOT

import devdyn_agents
from benchmarks import methods, tables
from evolve.studies.shipped import read_thesis_scores

RESULTS = ROOT / "results"
ENCODINGS = "direct", "biased", "restricted", "hybrid"


def read_page(name):
    return (ROOT / "docs" / f"{name}.md").read_text("utf-8")


def read_column(file_name, column, **filters):
    """Return ``column`` of the rows of ``results/file_name`` that match ``filters``."""
    with (RESULTS / file_name).open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if filters.items() <= row.items()]
    return np.array([float(row[column]) for row in rows])


def format_mean_and_interval(values, digit_count):
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    return f"{values.mean():.{digit_count}f} | {low:.{digit_count}f} to {high:.{digit_count}f}"


def format_mean_and_error(values):
    return f"{values.mean():,.0f} ± {stats.sem(values):,.0f}"


def generate_method_texts():
    yield methods.format_results(methods.RESULTS_DIRECTORY)


def generate_recommended_pair_texts():
    def read_runs(column, task="TMaze", optimizer="recommended"):
        filters = {"task": task, "controller": "recommended", "optimizer": optimizer}
        return read_column("optimizers.csv", column, **filters)

    published = read_thesis_scores()
    for task in "TMaze", "DoubleTMaze", "Learning", "Relearning", "Flexibility":
        best_mean = max(np.mean(scores) for cell, scores in published.items() if cell[1] == task)
        step_count = read_runs("steps", task).mean()
        step_fraction = step_count / read_column("thesis.csv", "steps", task=task).mean()
        yield (
            f"| {task} | {format_mean_and_interval(read_runs('test_fitness', task), 3)} | "
            f"{best_mean:.2f} | {step_count / 1e6:.0f} | {step_fraction:.0%} |"
        )
    ga, cma_es = (read_runs("test_fitness", optimizer=name).mean() for name in ("ga", "cma-es"))
    yield f"GA reaches {ga:.3f} with it, and plain `cma-es` {cma_es:.3f},"


def generate_template_texts():
    run_count = json.loads((RESULTS / "jakobi/experiment-1.json").read_text("utf-8"))["runs"]
    yield f"{run_count} runs each"
    rank = int(stats.binom.ppf(0.025, run_count, 0.5))
    for encoding in ENCODINGS:
        counts = np.sort(read_column("jakobi/experiment-1.csv", f"{encoding} on symmetric"))
        yield (
            f"| `{encoding}` | {format_mean_and_error(counts)} | {np.median(counts):,.0f} | "
            f"{counts[rank - 1]:,.0f} to {counts[-rank]:,.0f} |"
        )
    for template in "mirrors-0", "mirrors-2", "mirrors-3", "mirrors-4":
        direct, biased = (
            read_column("jakobi/experiment-2.csv", f"{name} on {template}")
            for name in ("direct", "biased")
        )
        yield (
            f"| `{template}` | {format_mean_and_error(direct)} | {format_mean_and_error(biased)} | "
            f"{biased.mean() / direct.mean():.2g} |"
        )


def generate_encoding_texts():
    def read_runs(column, encoding):
        return read_column("encodings/tmaze.csv", column, encoding=encoding)

    def compute_p_value(*encodings):
        return stats.mannwhitneyu(*(read_runs("test_fitness", name) for name in encodings)).pvalue

    for name in ENCODINGS:
        yield f"({read_runs('steps', name).mean() / 1e6:.0f} million steps)"
        yield (
            f"| `{name}` | {format_mean_and_interval(read_runs('test_fitness', name), 2)} | "
            f"{read_runs('mean_fields', name).mean():.0f} | "
            f"{read_runs('synapses', name).mean():.0f} |"
        )
    yield f"p = {compute_p_value('direct', 'restricted'):.4f} without wildcards"
    yield f"{compute_p_value('biased', 'hybrid'):.4f} with them"
    yield f"(p = {compute_p_value('direct', 'biased'):.2f} and"
    yield f"and {compute_p_value('restricted', 'hybrid'):.2f})"


@pytest.mark.parametrize(
    ("page_name", "generate_texts"),
    [
        ("optimizers", generate_method_texts),
        ("optimizers", generate_recommended_pair_texts),
        ("open-ended", generate_template_texts),
        ("open-ended", generate_encoding_texts),
    ],
)
def test_figures_match_results(page_name, generate_texts):
    page = " ".join(read_page(page_name).split())
    assert [text for text in generate_texts() if " ".join(text.split()) not in page] == []


def test_readme_headlines_match_results():
    sections = tables.read_results(RESULTS / "benchmark.json")
    avx2, avx512, jax, step = (
        sections[name]["targets"][0][1] for name in ("c-avx2", "c-avx512", "jax", "step")
    )
    readme = " ".join((ROOT / "README.md").read_text("utf-8").split())
    for text in (
        f"{avx2:.1f} times the speed of optimised C on an AVX2 core",
        f"{avx512:.1f} times with AVX-512",
        f"{jax:.1f} times a JAX program",
        f"at least {step:.1f} times as fast",
        re.search(r"\d+ of the 36 cells", read_page("reproduction"))[0],
    ):
        assert text in readme


def test_gene_counts_match_controllers():
    env = gym.make("DevDyn-TMaze-v0")
    rows = re.findall(r"^\| (`.*?) \| `[A-Z].*? \| (\d.*?) \|", read_page("controllers"), re.M)
    assert rows
    for names, gene_counts in rows:
        policies = (
            devdyn_agents.make(name.replace("-N", "-90"), env)
            for name in re.findall(r"`(.*?)`", names)
        )
        assert gene_counts == ", ".join(f"{policy.genes:,}" for policy in policies), names
