"""Rendering a page, and saving its figures and tables as files beside it."""

import base64
import math
import warnings
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from matplotlib import rc_context

from evolve.intervals import Estimate
from evolve.reports.figures import STYLE, CaptionedFigure
from evolve.reports.latex import write_latex_table
from evolve.reports.tables import Emphasis, ReportTable

QUICK_NOTE = "Reduced budget, from --quick."


class EmbeddedFigure(NamedTuple):
    caption: str
    data_url: str
    path_stem: str
    """The path of its PDF and SVG files, relative to the page and without the suffix."""


class EmbeddedTable(NamedTuple):
    table: ReportTable
    latex_path: str
    """Relative to the page."""


def _encode_data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _format_number(value: float) -> str:
    if math.isinf(value):
        return "∞"
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{value:z.3f}"


def export_figures(
    output_directory: Path, prefix: str, figures: Iterable[CaptionedFigure]
) -> list[EmbeddedFigure]:
    """Save each figure as ``figures/PREFIX-NAME.svg`` and ``.pdf``, and return it for the page."""
    embedded_figures = []
    (output_directory / "figures").mkdir(exist_ok=True)
    with rc_context(STYLE), warnings.catch_warnings():
        # The browser renders the SVG's text, and has the fonts for any label.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for name, caption, figure in figures:
            stem = f"figures/{prefix}-{name}"
            figure.savefig(svg_path := output_directory / f"{stem}.svg", metadata={"Date": None})
            # Layout takes as long as drawing, so the PDF reuses the SVG's.
            figure.set_layout_engine("none")
            figure.savefig(output_directory / f"{stem}.pdf", metadata={"CreationDate": None})
            data_url = _encode_data_url("image/svg+xml", svg_path.read_bytes())
            embedded_figures.append(EmbeddedFigure(caption, data_url, stem))
    return embedded_figures


def export_tables(
    output_directory: Path, prefix: str, tables: dict[str, ReportTable], is_quick: bool
) -> dict[str, EmbeddedTable]:
    """Save each table as ``tables/PREFIX-NAME.tex``, and return it for the page."""
    embedded_tables = {}
    for name, table in tables.items():
        path = f"tables/{prefix}-{name}.tex"
        note = f"{QUICK_NOTE} {table.note}" if is_quick else table.note
        write_latex_table(output_directory / path, table.header, table.rows, note)
        embedded_tables[name] = EmbeddedTable(table, path)
    return embedded_tables


def render_page(package: str, template_name: str, **context: Any) -> Iterable[str]:
    """Yield the text of a template of ``package``, which may use macros.html and style.css."""
    loaders = [jinja2.PackageLoader(name, ".") for name in (package, "evolve.reports")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_number": _format_number,
        "embed_video": lambda path: _encode_data_url("video/mp4", path.read_bytes()),
    }
    environment.tests |= {
        "estimate": lambda cell: isinstance(cell, Estimate),
        "emphasis": lambda cell: isinstance(cell, Emphasis),
    }
    return environment.get_template(template_name).generate(version=version("devdyn"), **context)
