"""The generated tables and figures of docs/baselines.md and docs/benchmark.md."""

import csv
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from matplotlib import rc_context

from benchmarks import suite_coverage, suite_timing
from benchmarks.tables import fill_page, format_table
from benchmarks.timing import ROOT
from evolve.reports.figures import STYLE
from evolve.studies.suite_definition import OVERALL, CellGroup, Suite
from evolve.suite.figures import generate_figures
from evolve.suite.scores import MethodScores
from evolve.suite.scoring import WITHIN_ROUND_TASKS
from evolve.suite.summary import MethodSummary, format_estimate, format_range, rank_summaries

DOCS_DIRECTORY = ROOT / "docs"
MEMORY_COLUMNS = {
    "activations": "Activations",
    "weights": "Weights",
    "wiring": "Wiring",
    "distributed": "No one kind",
    "none": "None shown",
}
FIGURE_DESCRIPTIONS = {
    "scores": "Each baseline's interquartile mean, by capability",
    "profiles": "Each baseline's performance profile, by capability",
}


def format_name(summary: MethodSummary) -> str:
    return f"`{summary.method.label}`"


def format_status(suite: Suite, summaries: Sequence[MethodSummary]) -> str:
    rows = []
    for summary in summaries:
        method = summary.method
        counts = [count for cell in suite.cells if (count := len(method.list_scores(cell)))]
        rows.append(
            [
                format_name(summary),
                method.settings.get("optimizer", "PPO"),
                f"{len(counts)} of {len(suite.cells)}",
                format_range(counts),
                format_range(run.genes for run in method.runs if run.genes),
                f"{max(run.steps for run in method.runs) / 1e6:.1f}",
                f"{max(run.selection_steps for run in method.runs) / 1e6:.1f}",
            ]
        )
    columns = "Method", "Optimiser", "Cells run", "Seeds in each", "Genes"
    return format_table([*columns, "Training steps", "Selection steps"], rows)


def _describe_leader(group: CellGroup, summaries: Sequence[MethodSummary]) -> list[str]:
    """Return a row that names the best method, and the others that it is not shown to beat."""
    rivals = [summary for summary in summaries if group.name in summary.scores]
    if len(rivals) < 2:
        return [group.name, "Fewer than two methods have run", "", ""]
    rivals.sort(key=lambda summary: -summary.interquartile_means[group.name].mean)
    leader = rivals[0]
    peers = [
        format_name(other)
        for other, by_group in leader.compare_with(rivals).items()
        if not (by_group[group.name].low or 0) > 0.5
    ]
    score = format_estimate(leader.interquartile_means[group.name])
    return [group.name, format_name(leader), score, ", ".join(peers) or "None"]


def format_leaders(suite: Suite, summaries: Sequence[MethodSummary]) -> str:
    rows = [_describe_leader(group, summaries) for group in suite.list_groups()]
    return format_table(["Capability", "Highest", "Its score", "Not shown to be worse"], rows)


def format_scores(suite: Suite, summaries: Sequence[MethodSummary]) -> str:
    names = [group.name for group in suite.list_groups()]
    rows = [
        [
            format_name(each),
            *(format_estimate(each.interquartile_means.get(name)) for name in names),
        ]
        for each in summaries
    ]
    return format_table(["Method", *names], rows)


def format_improvements(summaries: Sequence[MethodSummary]) -> str:
    if len(rivals := [summary for summary in summaries if OVERALL in summary.scores]) < 2:
        return "Fewer than two methods have an overall score."
    rows = []
    for summary in rivals:
        row, improvements = [format_name(summary)], summary.compare_with(rivals)
        for other in rivals:
            if other is summary:
                row.append("")
            else:
                mean, low, _ = improvements[other][OVERALL]
                row.append(f"**{mean:.2f}**" if (low or 0) > 0.5 else f"{mean:.2f}")
        rows.append(row)
    return format_table(["Row beats column", *map(format_name, rivals)], rows)


def format_cell_means(group: CellGroup, summaries: Sequence[MethodSummary]) -> str:
    rows = []
    for cell in group.cells:
        scores = (summary.method.list_scores(cell, group.is_held_out) for summary in summaries)
        rows.append([cell.name, *(f"{fmean(each):z.2f}" if each else "–" for each in scores)])
    return format_table(["Cell", *map(format_name, summaries)], rows)


def format_memory(suite: Suite, summaries: Sequence[MethodSummary]) -> str:
    rows = []
    for summary in summaries:
        runs = [run for run in summary.method.runs if run.task not in WITHIN_ROUND_TASKS]
        if counts := Counter(run.memory for run in runs if run.memory):
            row = [format_name(summary), f"{counts.total()} of {len(runs)}"]
            rows.append([*row, *(counts[kind] for kind in MEMORY_COLUMNS)])
    if not rows:
        return "No champion has been analysed yet."
    return format_table(["Method", "Champions analysed", *MEMORY_COLUMNS.values()], rows)


def format_anchors(suite: Suite) -> str:
    rows = []
    for cell in suite.cells:
        pairs = cell.anchors, cell.held_out_anchors
        texts = [f"{pair.floor:z.3f} to {pair.ceiling:z.3f}" if pair else "" for pair in pairs]
        rows.append([cell.name, cell.capability, texts[0] or "Not measured yet", texts[1]])
    return format_table(["Cell", "Capability", "Floor to ceiling", "Held out"], rows)


def format_blocks(suite: Suite, summaries: Sequence[MethodSummary]) -> dict[str, str]:
    """Return the text of each marked block of docs/baselines.md."""
    overall, *_, held_out = suite.list_groups()
    held_out_summaries = [each for each in summaries if held_out.name in each.scores]
    images = (
        f"![{description}](images/baselines-{name}.png)"
        for name, description in FIGURE_DESCRIPTIONS.items()
    )
    has_figures = any(summary.scores for summary in summaries)
    return {
        "status": format_status(suite, summaries),
        "leaders": format_leaders(suite, summaries),
        "figures": "\n\n".join(images) if has_figures else "No capability has all of its runs yet.",
        "scores": format_scores(suite, summaries),
        "improvement": format_improvements(summaries),
        "cells": format_cell_means(overall, summaries),
        "held-out": format_cell_means(held_out, held_out_summaries),
        "memory": format_memory(suite, summaries),
        "anchors": format_anchors(suite),
    }


def format_benchmark_blocks() -> dict[str, str]:
    """Return the text of each marked block of docs/benchmark.md."""
    coverage_rows, timing_rows = (
        list(csv.DictReader(module.RESULTS_PATH.read_text("utf-8").splitlines()))
        for module in (suite_coverage, suite_timing)
    )
    return {
        "coverage": suite_coverage.format_coverage(coverage_rows),
        "timing": suite_timing.format_timings(timing_rows),
    }


def summarize_methods(suite: Suite, methods: Sequence[MethodScores]) -> list[MethodSummary]:
    return rank_summaries([MethodSummary(method, suite, is_baseline=True) for method in methods])


def write_pages(suite: Suite, methods: Sequence[MethodScores]) -> None:
    summaries = summarize_methods(suite, methods)
    fill_page(DOCS_DIRECTORY / "baselines.md", format_blocks(suite, summaries))
    fill_page(DOCS_DIRECTORY / "benchmark.md", format_benchmark_blocks())
    with rc_context(STYLE):
        for name, _, figure in generate_figures(suite, summaries):
            figure.savefig(DOCS_DIRECTORY / "images" / f"baselines-{name}.png", dpi=100)
