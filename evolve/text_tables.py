"""Column alignment for tables that are printed as plain text."""

from collections.abc import Sequence


def align_columns(rows: Sequence[Sequence[str]], is_left_aligned: Sequence[bool]) -> list[str]:
    """Return one line for each row, with each column padded to the width of its widest cell.

    Args:
        rows: The cells, including the header row.
        is_left_aligned: For each column, True to align it left and False to align it right.
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if is_left else cell.rjust(width)
            for cell, width, is_left in zip(row, widths, is_left_aligned, strict=True)
        ).rstrip()
        for row in rows
    ]
