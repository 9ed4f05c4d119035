"""The syntax of a text grid: from typed text to rows of cells that know their line and column."""

import unicodedata
from collections import Counter
from typing import NamedTuple

from devdyn_envs.common.errors import DevDynError

MAX_GRID_SIZE = 64
"""The maximum number of rows, and of columns."""
MAX_CHARACTER_COUNT = 100_000
SYMBOLS = {
    **dict.fromkeys("#X█+-|", "#"),
    **dict.fromkeys(". ·", "."),
    **{symbol: symbol for symbol in "SGOLR/\\"},
}
"""The canonical symbol of each accepted upper-case character."""
LEGEND = (
    "# (wall), . (floor), S (start), G (goal), O (round obstacle), / and \\ (slanted walls), "
    "or L and R (signals)"
)
SEPARATORS = "\t,;"
TAB_SIZES = 2, 4, 8


class Cell(NamedTuple):
    """A character or a canonical symbol, and its 1-based location in the text."""

    symbol: str
    line: int
    column: int


def make_grid_error(name: str, cell: Cell, fault: str) -> DevDynError:
    return DevDynError(f"{name}, line {cell.line}, column {cell.column}: {fault}.")


def parse_cells(text: str, name: str) -> list[list[Cell]]:
    """Return the rows of ``text``, which have equal lengths and canonical symbols."""
    if len(text) > MAX_CHARACTER_COUNT:
        raise DevDynError(f"{name} must have at most {MAX_CHARACTER_COUNT:,} characters.")
    lines = text.removeprefix("\ufeff").splitlines()
    rows = [_read_line(line, number) for number, line in enumerate(lines, 1) if line.strip()]
    if not rows:
        raise make_grid_error(name, Cell("", 1, 1), f"expected rows of {LEGEND}, got no rows")
    first_cells = [row[0] for row in rows]
    rows = [[_convert_cell(cell, name) for cell in row] for row in _remove_separators(rows, name)]
    if len(rows) > MAX_GRID_SIZE:
        fault = f"a grid must have at most {MAX_GRID_SIZE} rows, got {len(rows)}"
        raise make_grid_error(name, rows[MAX_GRID_SIZE][0], fault)
    _check_row_lengths(rows, name)
    _check_indentation(first_cells, lines, name)
    _check_blank_lines(rows, lines, name)
    return rows


def _read_line(line: str, number: int) -> list[Cell]:
    """Return the characters between the indentation and the trailing whitespace."""
    start, end = len(line) - len(line.lstrip()), len(line.rstrip())
    # NFKC converts no-break spaces and full-width forms, and expands an ellipsis to three dots.
    return [
        Cell(character, number, index + 1)
        for index in range(start, end)
        for character in unicodedata.normalize("NFKC", line[index])
    ]


def _remove_separators(rows: list[list[Cell]], name: str) -> list[list[Cell]]:
    """Remove the spaces, tabs, commas or semicolons that stand between all cells."""
    for separator in SEPARATORS:
        if all(any(cell.symbol == separator for cell in row) for row in rows):
            return [_split_row(row, separator, name) for row in rows]
    if all(cell.symbol == " " for row in rows for cell in row[1::2]):
        return [row[::2] for row in rows]
    return rows


def _split_row(row: list[Cell], separator: str, name: str) -> list[Cell]:
    """Return one cell for each field of ``row``. An empty field is floor."""
    cells, field = [], None
    for cell in [*row, Cell(separator, row[-1].line, row[-1].column + 1)]:
        if cell.symbol == separator:
            cells.append(field or cell._replace(symbol="."))
            field = None
        elif cell.symbol != " ":
            if field:
                fault = f"expected the separator {separator!r} after each cell, got {cell.symbol!r}"
                raise make_grid_error(name, cell, fault)
            field = cell
    return cells


def _convert_cell(cell: Cell, name: str) -> Cell:
    if symbol := SYMBOLS.get(cell.symbol.upper()):
        return cell._replace(symbol=symbol)
    hint = ". Its width is ambiguous: replace it with dots" if cell.symbol == "\t" else ""
    raise make_grid_error(name, cell, f"expected {LEGEND}, got {cell.symbol!r}{hint}")


def _check_row_lengths(rows: list[list[Cell]], name: str) -> None:
    # The most common length is the expected one, so that the error names the mistyped row.
    [(expected_length, _)] = Counter(map(len, rows)).most_common(1)
    for row in rows:
        if len(row) > MAX_GRID_SIZE:
            fault = f"a row must have at most {MAX_GRID_SIZE} cells, got {len(row)}"
            raise make_grid_error(name, row[MAX_GRID_SIZE], fault)
        if len(row) != expected_length:
            end = row[-1]._replace(column=row[-1].column + 1)
            fault = (
                f"expected a row of {expected_length} cells, got {len(row)}. Fill the whole "
                "rectangle, with # or . at both ends of each row"
            )
            if any(cell.symbol in "/\\" for other in rows for cell in other):
                fault += '. In Python, write a grid with backslashes as a raw string, r"""..."""'
            raise make_grid_error(name, [*row, end][min(len(row), expected_length)], fault)


def _check_indentation(first_cells: list[Cell], lines: list[str], name: str) -> None:
    """Reject rows that are not aligned, because their leading spaces could be cells."""
    if first_cells[0][1:] == (1, 1):
        # This row may follow the opening quotes of a string.
        first_cells = first_cells[1:]
    indents = [lines[cell.line - 1][: cell.column - 1] for cell in first_cells]
    if any(len({len(indent.expandtabs(size)) for indent in indents}) <= 1 for size in TAB_SIZES):
        return
    [(expected, _)] = Counter(indents).most_common(1)
    for cell, indent in zip(first_cells, indents, strict=True):
        if indent != expected:
            fault = f"expected the indentation of the other rows, {expected!r}, got {indent!r}"
            raise make_grid_error(name, cell, fault)


def _check_blank_lines(rows: list[list[Cell]], lines: list[str], name: str) -> None:
    """Reject a line of only spaces that spans the grid between two rows, as it could be floor."""
    last_cell = rows[-1][-1]
    for number in range(rows[0][0].line + 1, last_cell.line):
        line = lines[number - 1]
        if line.isspace() and len(line) == last_cell.column:
            fault = "expected a row or an empty line, got only spaces. Write a row of floor as dots"
            raise make_grid_error(name, Cell(" ", number, 1), fault)
