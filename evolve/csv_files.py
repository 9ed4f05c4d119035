"""Writing CSV files that are safe from formula injection."""

import csv
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from devdyn_envs.common.atomic_io import write_atomically

FORMULA_PREFIXES = ("=", "+", "-", "@")


def format_field(value: Any) -> Any:
    """Return ``value`` for a CSV field, with a quote before text that starts like a formula."""
    if value is None or type(value) in (int, float):
        return value
    text = value if isinstance(value, str) else json.dumps(value)
    return f"'{text}" if text.lstrip().startswith(FORMULA_PREFIXES) else text


def write_rows(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    """Write ``rows`` atomically, with a column for each key that any row has."""
    rows = list(rows)
    columns = dict.fromkeys(name for row in rows for name in row)
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([format_field(row.get(name)) for name in columns] for row in rows)
