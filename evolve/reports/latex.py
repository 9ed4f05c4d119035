"""Tables as LaTeX, in which every string is typeset as text."""

import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from devdyn_envs.common.atomic_io import write_atomically
from evolve.intervals import Estimate

type Cell = str | int | float | Estimate | None

GREEK_LETTERS = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
GREEK_LETTERS |= {letter: GREEK_LETTERS[letter.lower()].title() for letter in "ΓΔΘΛΞΠΣΥΦΨΩ"}
MATH_SYMBOLS = {"≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "∞": "infty"} | GREEK_LETTERS
ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    # After a row's end, a bracket or an asterisk would be an argument of the line break.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {character: rf"\ensuremath{{\{name}}}" for character, name in MATH_SYMBOLS.items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "−": r"\ensuremath{-}",
    }
)


def escape_latex(text: str) -> str:
    """Return LaTeX that typesets ``text`` literally, on one line.

    pdfLaTeX typesets Latin and Greek letters. Other scripts need XeLaTeX or LuaLaTeX.
    """
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    text = "".join(character for character in text if unicodedata.category(character)[0] != "C")
    # An empty group prevents the ligatures of repeated hyphens and commas.
    return re.sub(r"([-,])(?=\1)", r"\1{}", text.translate(ESCAPES))


def _format_number(value: float, decimal_count: int) -> str:
    if math.isinf(value):
        return r"\infty" if value > 0 else r"-\infty"
    is_whole = isinstance(value, int) or abs(value) >= 100
    return f"{value:z,.{0 if is_whole else decimal_count}f}".replace(",", "{,}")


def _format_cell(cell: Cell, decimal_count: int) -> str:
    if isinstance(cell, str):
        return escape_latex(cell)
    if cell is None or math.isnan(cell):
        return "--"
    if not isinstance(cell, Estimate):
        return f"${_format_number(cell, decimal_count)}$"
    if cell.low is None or cell.high is None:
        return _format_cell(cell.mean, decimal_count)
    mean, low, high = (
        _format_number(value, decimal_count) for value in (cell.mean, cell.low, cell.high)
    )
    return rf"${mean}$ {{\scriptsize $[{low}, {high}]$}}"


def format_latex_table(
    header: Sequence[str], rows: Sequence[Sequence[Cell]], note: str = "", decimal_count: int = 3
) -> str:
    """Return a ``tabular`` environment, which needs the package ``booktabs``.

    Args:
        header: The column titles.
        rows: The cells. A string is escaped, an ``Estimate`` is its mean and interval, and None
            or NaN is a dash. A column of strings is aligned left, and any other right.
        note: A description of the table, which becomes a comment above it.
        decimal_count: The decimals of each float below 100. Other numbers have none.
    """
    columns = list(zip(header, *rows, strict=True))
    alignment = "".join(
        "l" if all(isinstance(cell, str | None) for cell in column) else "r" for column in columns
    )
    header_line, *row_lines = (
        " & ".join(_format_cell(cell, decimal_count) for cell in row) + r" \\"
        for row in (header, *rows)
    )
    # TeX decodes ^^ sequences, so a comment is escaped too.
    lines = [f"% {escape_latex(note)}"] if note else []
    lines += [r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{{alignment}}}"]
    lines += [r"\toprule", header_line, r"\midrule", *row_lines, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def write_latex_table(
    path: Path,
    header: Sequence[str],
    rows: Sequence[Sequence[Cell]],
    note: str = "",
    decimal_count: int = 3,
) -> None:
    """Write ``format_latex_table`` of the other arguments to ``path`` atomically, as UTF-8."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(format_latex_table(header, rows, note, decimal_count), "utf-8")
