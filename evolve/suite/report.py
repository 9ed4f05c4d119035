"""The page that sets every method of an output directory beside the baselines."""

from pathlib import Path
from tempfile import TemporaryDirectory

from evolve.csv_files import write_rows
from evolve.reports.pages import export_figures, export_tables, render_page
from evolve.reports.publishing import PAGE_FILE, publish_report
from evolve.studies.suite_definition import Suite
from evolve.suite.figures import generate_figures
from evolve.suite.scores import load_baselines, load_method_scores
from evolve.suite.summary import MethodSummary, rank_summaries
from evolve.suite.tables import list_csv_rows, tabulate_summaries


def list_warnings(suite: Suite, summaries: list[MethodSummary]) -> list[str]:
    """Return a sentence for each way in which the report is incomplete."""
    warnings = []
    if names := [cell.name for cell in suite.cells if not cell.anchors]:
        warnings.append(f"These cells have no floor yet, and so no scores: {', '.join(names)}.")
    if not any(summary.is_baseline for summary in summaries):
        warnings.append(f"This DevDyn has no baselines for suite {suite.name}.")
    if names := [
        summary.name
        for summary in summaries
        if any(0 < len(summary.method.get_runs(cell)) < suite.seed_count for cell in suite.cells)
    ]:
        warnings.append(
            f"These have fewer than the suite's {suite.seed_count} runs in a cell: "
            f"{', '.join(names)}."
        )
    return warnings


def write_report(output_directory: Path, suite: Suite) -> Path:
    """Write ``report/`` in ``output_directory`` from its scores files, and return its page."""
    summaries = rank_summaries(
        [MethodSummary(method, suite) for method in load_method_scores(output_directory, suite)]
        + [MethodSummary(method, suite, is_baseline=True) for method in load_baselines(suite)]
    )
    with TemporaryDirectory(prefix="devdyn-report-") as temporary_directory:
        directory, csv_tables = Path(temporary_directory), list_csv_rows(suite, summaries)
        for name, rows in csv_tables.items():
            write_rows(directory / name, rows)
        tables = tabulate_summaries(suite, summaries)
        figures = export_figures(directory, suite.name, generate_figures(suite, summaries))
        page = render_page(
            "evolve.suite",
            "benchmark.html",
            suite=suite,
            summaries=summaries,
            warnings=list_warnings(suite, summaries),
            csv_names=list(csv_tables),
            tables=export_tables(directory, suite.name, tables, suite.is_quick),
            figures={
                figure.path_stem.removeprefix(f"figures/{suite.name}-"): [figure]
                for figure in figures
            },
        )
        with (directory / PAGE_FILE).open("w", encoding="utf-8") as file:
            file.writelines(page)
        publish_report(directory, output_directory / "report")
    return output_directory / "report" / PAGE_FILE
