"""The study files that ship with DevDyn, and the thesis's published scores."""

import csv
from functools import cache
from pathlib import Path

THESIS_SCORES = Path(__file__).with_name("thesis-scores.csv")
"""From tables 7.1, 7.2 and 9.1 to 9.8 of Balaam (2006). See README.md beside it."""
PLAIN_MEAN_TABLES = ("7.1", "7.2", "9.1")
"""The tables whose tasks weight the worst lifetime, so that ``score`` is not their plain mean."""


def get_table_measure(table: str | None) -> str:
    """Return the ``Result`` field that a thesis table's caption describes.

    Table 9.3 gives the mean bonus, which is ``score`` on its task. Every other caption gives "the
    mean fitness over 100 lifetimes", which equals ``score`` wherever a trial is a plain mean.
    """
    return "mean_return" if table in PLAIN_MEAN_TABLES else "score"


def list_shipped_studies() -> dict[str, Path]:
    """Return the path of each built-in study, by name."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


@cache
def read_thesis_scores() -> dict[tuple[str | None, ...], list[float]]:
    """Return the published scores, by table, task and controller."""
    scores: dict[tuple[str | None, ...], list[float]] = {}
    with THESIS_SCORES.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            cell = row["table"], row["task"], row["controller"]
            scores.setdefault(cell, []).append(float(row["score"]))
    return scores
