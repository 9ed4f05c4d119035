"""Benchmark results as tables, in a JSON file and in the marked blocks of a Markdown page."""

import os
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from importlib.metadata import version
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

lazy from llvmlite.binding import get_host_cpu_name

from devdyn_envs.common.atomic_io import write_atomically
from devdyn_envs.common.errors import FileFormatError, make_unknown_name_error
from devdyn_envs.common.serialization import FileFormat
lazy from devdyn_envs.kernel import get_simd_width

RESULTS_FORMAT = FileFormat("benchmark", version=1, max_bytes=16 << 20)
PACKAGES = ("devdyn", "numba", "numpy", "gymnasium", "pygame-ce")
NOT_MEASURED = "Not measured."
MARKED_BLOCK = re.compile(
    r"(<!-- benchmark: (\S+) -->)(?:(?!<!-- benchmark:).)*?(<!-- end -->)", re.S
)


class Target(NamedTuple):
    """A measured value and its bound: a maximum if ``is_upper_bound``, otherwise a minimum.

    A ``limit`` of None is no bound. A page's summary lists it if ``is_published``.
    """

    description: str
    measured: float
    limit: float | None
    unit: str = "x"
    is_upper_bound: bool = False
    is_published: bool = True

    def format_row(self) -> list[str]:
        cells = [self.description, format_cell(self.measured) + self.unit]
        if self.limit is None:
            return [*cells, "", ""]
        is_met = self.measured <= self.limit if self.is_upper_bound else self.measured >= self.limit
        requirement = (
            f"{'at most' if self.is_upper_bound else 'at least'} {self.limit:g}{self.unit}"
        )
        return [*cells, requirement, "met" if is_met else "missed"]


class Table(NamedTuple):
    """One section's results. The field names are keys of the results file."""

    method: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    targets: Sequence[Target] = ()
    details: Sequence[Mapping[str, Any]] = ()
    """The measurements that ``rows`` summarise. A page omits them."""


def format_cell(value: Any) -> str:
    """Format a number to three significant digits, or as an integer from 100 upwards."""
    if not isinstance(value, int | float):
        return "" if value is None else str(value)
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 99.95 else f"{value:#.3g}"


def format_table(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Return a Markdown table with aligned columns."""
    cells = [list(columns), *([format_cell(value) for value in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths, strict=True))} |" for row in cells)


def format_targets(sections: Mapping[str, Any]) -> str:
    rows = [
        Target(*target).format_row()
        for section in sections.values()
        for target in section["targets"]
    ]
    return format_table(["Path", "Measured", "Target", "Result"], rows)


def format_summary(sections: Mapping[str, Any]) -> str:
    """Return the published figures of ``sections``, without their bounds."""
    rows = [
        [f"{target.description}{', from `--quick`' * section['quick']}", target.format_row()[1]]
        for section in sections.values()
        for target in starmap(Target, section["targets"])
        if target.is_published
    ]
    return format_table(["Path", "Measured"], rows) if rows else NOT_MEASURED


def format_section(section: Mapping[str, Any]) -> str:
    quick_note = " These are rough figures, from `--quick`." if section["quick"] else ""
    return f"{section['method']}{quick_note}\n\n{format_table(section['columns'], section['rows'])}"


def _get_cpu_model() -> str:
    with suppress(OSError):
        if match := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return match[1]
    return platform.machine()


def describe_machine() -> str:
    versions = ", ".join(f"{package} {version(package)}" for package in PACKAGES)
    return (
        f"{os.cpu_count()} cores of {_get_cpu_model()} ({get_host_cpu_name()}, "
        f"{get_simd_width()} lanes), {platform.system()}, Python {platform.python_version()}, "
        f"{versions}, on {date.today()}"
    )


def format_machines(sections: Mapping[str, Any]) -> str:
    """Return the machine of ``sections``, or if there are several, each with its sections."""
    names_by_machine: dict[str, list[str]] = {}
    for name, section in sections.items():
        names_by_machine.setdefault(section["machine"], []).append(name)
    if len(names_by_machine) < 2:
        return next((f"{machine}." for machine in names_by_machine), NOT_MEASURED)
    return "\n".join(
        f"- {machine}: {', '.join(section_names)}."
        for machine, section_names in names_by_machine.items()
    )


def read_results(path: Path) -> dict[str, Any]:
    with RESULTS_FORMAT.open_json(path) as content:
        return content["sections"]


def write_results(path: Path, sections: Mapping[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    RESULTS_FORMAT.write_json(path, {"sections": sections}, indent=1)


def rewrite_page(path: Path, sections: Mapping[str, Any], known_names: Iterable[str]) -> None:
    """Fill a page's blocks. Its ``summary`` covers the sections that have no block of their own."""
    sections = {name: section for name, section in sections.items() if section["is_complete"]}
    block_names = {match[2] for match in MARKED_BLOCK.finditer(path.read_text("utf-8"))}
    other_sections = {name: sections[name] for name in sections if name not in block_names}
    texts = {
        name: format_section(sections[name]) if name in sections else NOT_MEASURED
        for name in known_names
    }
    texts |= {"summary": format_summary(other_sections), "machine": format_machines(sections)}
    fill_page(path, texts)


def fill_page(path: Path, texts: Mapping[str, str]) -> None:
    """Replace the text between each ``<!-- benchmark: NAME -->`` and its ``<!-- end -->``."""

    def replace_block(match: re.Match) -> str:
        if match[2] not in texts:
            raise make_unknown_name_error("measured section", match[2], texts)
        return f"{match[1]}\n\n{texts[match[2]]}\n\n{match[3]}"

    page, block_count = MARKED_BLOCK.subn(replace_block, path.read_text("utf-8"))
    if not block_count or block_count != page.count("<!-- benchmark:"):
        raise FileFormatError(
            f"{path} must contain pairs of <!-- benchmark: NAME --> and <!-- end -->."
        )
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(page, "utf-8")
