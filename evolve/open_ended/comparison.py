"""The result of a template experiment, as a table and as files."""

import csv
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devdyn_envs.common.atomic_io import write_atomically
from devdyn_envs.common.errors import FileFormatError, OutputConflictError
from devdyn_envs.common.serialization import FileFormat, wrap_parse_errors
from devdyn_envs.common.validation import validate_path
from evolve.open_ended.series import Series
from evolve.open_ended.template import Template
from evolve.text_tables import align_columns
lazy from evolve.open_ended.plots import create_comparison_figure

SETTINGS_FORMAT = FileFormat("templates", version=1, max_bytes=1 << 20)
CUT_OFF_TEXT = "cut off"


@dataclass(frozen=True)
class Comparison:
    """The result of ``compare_encodings``.

    ``print(comparison)`` shows the table, ``comparison["symmetric", "direct"]`` is one ``Series``,
    and iteration yields every ``Series``.
    """

    name: str
    series: tuple[Series, ...]
    settings: dict[str, Any]
    """Every argument that determines the result."""

    def __getitem__(self, key: tuple[str, str]) -> Series:
        return {(series.template.name, series.encoding): series for series in self.series}[key]

    def __iter__(self) -> Iterator[Series]:
        return iter(self.series)

    def as_dict(self) -> dict[str, Any]:
        rows = [
            [series.template.name, series.encoding, series.evaluations, series.paper]
            for series in self.series
        ]
        return {"name": self.name, "series": rows, "settings": self.settings}

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Comparison:
        """Return the comparison that ``as_dict`` serialised as ``content``."""
        rows = content["settings"]["templates"]
        series = (
            Series(Template(name, tuple(rows[name])), encoding, tuple(evaluations), paper)
            for name, encoding, evaluations, paper in content["series"]
        )
        return cls(content["name"], tuple(series), content["settings"])

    def format_rows(self) -> tuple[list[list[str]], list[str]]:
        """Return the table's rows, starting with the header, and its footnotes."""
        budget = self.settings["budget"]
        rows = [
            ["Template", "Encoding", "Mean", "± s.e.", "Median", "95% interval", "Cut off", "Paper"]
        ]
        notes = []
        for series in self.series:
            cells = [*map(_format_number, (series.mean, series.standard_error, series.median))]
            cells.append(_format_interval(series.median_interval))
            cut_off_text = str(series.cut_off_count) if series.evaluations else "-"
            paper = f"{series.paper:,}" if series.paper else "-"
            rows.append([series.template.name, series.encoding, *cells, cut_off_text, paper])
            if not series.evaluations:
                notes.append(
                    f"{series.encoding} cannot match {series.template.name}, "
                    "where a # lies opposite a '.', so it was not run."
                )
        notes.append("The interval is the median's, and needs 6 runs. ± s.e. is no 95% interval.")
        if any(series.cut_off_count for series in self.series):
            notes.append(f"Means leave out the runs cut off at {budget:,}, and so are too low.")
        if any(series.paper for series in self.series):
            notes.append("Our templates are a reconstruction. The paper's figures are for its own.")
        else:
            rows = [row[:-1] for row in rows]
        return rows, notes

    def __str__(self) -> str:
        (rows, notes), run_count = self.format_rows(), self.settings["runs"]
        lines = align_columns(rows, [heading in ("Template", "Encoding") for heading in rows[0]])
        title = f"{self.name}: evaluations to reach fitness 2, over {run_count:,} runs"
        return "\n".join([title, *lines, *notes])

    __repr__ = __str__

    def save(self, directory: str | Path) -> None:
        """Write the runs to NAME.csv, the settings to NAME.json and the rank plots to NAME.png.

        Args:
            directory: The output directory, which is created if necessary.

        Raises:
            OutputConflictError: If one of the files exists and is from other settings.
        """
        path = prepare_output_path(directory, self.name, self.settings)
        # An existing file already has these settings.
        if not path.exists():
            SETTINGS_FORMAT.write_json(path, self.settings)
        executed_series = [series for series in self.series if series.evaluations]
        with (
            write_atomically(path.with_suffix(".csv")) as temporary_path,
            temporary_path.open("w", encoding="utf-8", newline="") as file,
        ):
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(
                [
                    "run",
                    *(f"{series.encoding} on {series.template.name}" for series in executed_series),
                ]
            )
            for run_index, counts in enumerate(
                zip(*(series.evaluations for series in executed_series), strict=True)
            ):
                writer.writerow([run_index, *(count or CUT_OFF_TEXT for count in counts)])
        with write_atomically(path.with_suffix(".png")) as temporary_path:
            create_comparison_figure(self).savefig(temporary_path)


def prepare_output_path(directory: str | Path, name: str, settings: dict[str, Any]) -> Path:
    """Create ``directory``, and return the path of the settings file in it.

    Raises:
        OutputConflictError: If a file of this ``name`` was not written with ``settings``.
    """
    settings_path = validate_path("out", directory) / f"{name}.json"
    settings_path.parent.mkdir(parents=True, exist_ok=True)
    if not _has_same_settings(settings_path, settings):
        for path in map(settings_path.with_suffix, (".json", ".csv", ".png")):
            if path.exists():
                raise OutputConflictError(
                    f"{path} was not written with these settings. Choose another output directory."
                )
    return settings_path


def _has_same_settings(path: Path, settings: dict[str, Any]) -> bool:
    if not path.is_file():
        return False
    try:
        with wrap_parse_errors(path, SETTINGS_FORMAT.kind):
            SETTINGS_FORMAT.check_size(path.stat().st_size)
            stored_content = json.loads(path.read_bytes())
            # The "format" key is optional in version 1, so open_json cannot read this file.
            file_format = stored_content.pop("format", f"devdyn-{SETTINGS_FORMAT.kind}")
            SETTINGS_FORMAT.check_header(
                {"format": file_format, "version": stored_content.pop("version")}
            )
    except FileFormatError:
        return False
    # Unlike dicts, the strings differ when the templates are reordered, as the CSV columns do.
    return json.dumps(stored_content) == json.dumps(settings)


def _format_interval(interval: tuple[int | None, int | None] | None) -> str:
    if interval is None:
        return "-"
    return " to ".join(CUT_OFF_TEXT if end is None else f"{end:,}" for end in interval)


def _format_number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}"
