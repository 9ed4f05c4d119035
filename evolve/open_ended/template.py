"""Templates on the 8 by 8 grid, and genotype fitness under one (Jakobi 1996, section 3.2)."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from devdyn_envs.common.atomic_io import expand_path
from devdyn_envs.common.errors import DevDynError, FileFormatError, make_unknown_name_error
from evolve.encodings.address_schemes import AddressScheme, decode_address

GRID_SIZE, ADDRESS_BITS = 8, 6
FILLED, EMPTY, FREE = MARKS = "#.?"
VIOLATION_FITNESS, BLANK_FITNESS, MATCH_FITNESS = 0.0, 1.0, 2.0
MAX_CHARACTERS = 10_000
TEMPLATE_DIRECTORY = Path(__file__).with_name("grids")
SEPARATORS = re.compile(r"""[\s,;|"'\ufeff]""")
"""The separators that editors and spreadsheets insert between marks."""


def get_square_index(row: int, column: int) -> int:
    """Return a square's address: the interleaved Gray codes of ``row`` and ``column``.

    The last bit mirrors left to right, the previous bit top to bottom, and so on within quadrants.
    """
    index = 0
    for bit in range(3):
        for coordinate in (row, column):
            index = 2 * index + ((coordinate ^ coordinate >> 1) >> bit & 1)
    return index


def _pack_bits(indices: list[int]) -> np.int64:
    return np.uint64(sum(1 << index for index in indices)).astype(np.int64)


WILDCARD_BITSETS = np.array(
    [
        _pack_bits([index for index in range(64) if index & ~wildcard_mask == 0])
        for wildcard_mask in range(64)
    ]
)
"""For each wildcard mask, the bitset of squares matched by an address whose other digits are 0."""


def compute_grid_fitness(
    digits: np.ndarray, mirrored: bool, filled_mask: int, empty_mask: int
) -> float:
    """Return 0, 1 or 2. The masks are the bitsets of the template's ``#`` and ``.`` squares."""
    grid, field_length = 0, ADDRESS_BITS - mirrored
    for start in range(0, len(digits), field_length):
        base_index, wildcard_mask = decode_address(digits, start, field_length, mirrored)
        grid |= WILDCARD_BITSETS[wildcard_mask] << base_index
    if grid & empty_mask:
        return VIOLATION_FITNESS
    return MATCH_FITNESS if grid & filled_mask == filled_mask else BLANK_FITNESS


@dataclass(frozen=True)
class Template:
    """Eight rows of eight marks: ``#`` must be filled, ``.`` must stay empty, and ``?`` is free.

    A grid scores 1 if its ``.`` squares are empty, 2 if its ``#`` squares are filled too, else 0.
    """

    name: str
    rows: tuple[str, ...]

    @classmethod
    def parse(cls, text: str, name: str = "template") -> Template:
        """Parse a template from text.

        Args:
            text: Rows separated by line breaks or slashes. Spaces, commas, quotes and blank lines
                are ignored.
            name: The template's name, which error messages also use.

        Returns:
            The template.

        Raises:
            DevDynError: If ``text`` is not 8 rows of 8 marks, or has no ``#``.
        """
        if len(text) > MAX_CHARACTERS:
            raise DevDynError(
                f"{name} is too long: expected at most {MAX_CHARACTERS:,} characters."
            )
        rows = []
        # NFKC normalisation expands an ellipsis character to three dots.
        for line_number, line in enumerate(unicodedata.normalize("NFKC", text).splitlines(), 1):
            for row in filter(None, SEPARATORS.sub("", line).split("/")):
                if invalid_marks := [mark for mark in row if mark not in MARKS]:
                    raise DevDynError(
                        f"Line {line_number} of {name} has {invalid_marks[0]!r}, but expected only "
                        "# (filled), . (empty) and ? (free)."
                    )
                if len(row) != GRID_SIZE:
                    raise DevDynError(
                        f"Line {line_number} of {name} has a row of {len(row)} marks, "
                        f"expected {GRID_SIZE}."
                    )
                rows.append(row)
        if len(rows) != GRID_SIZE:
            raise DevDynError(f"{name} has {len(rows)} rows, expected {GRID_SIZE}.")
        if FILLED not in "".join(rows):
            raise DevDynError(f"{name} has no # square, so the blank grid already matches it.")
        return cls(name, tuple(rows))

    @classmethod
    def load(cls, source: Template | str | Path) -> Template:
        """Return the template that ``source`` specifies.

        Args:
            source: A template, a built-in template's name, the path of a UTF-8 file, or text.

        Raises:
            DevDynError: If the name or file does not exist, or the text is invalid.
        """
        if isinstance(source, Template):
            return source
        if not isinstance(source, str | Path):
            raise DevDynError(f"A template must be a name, a file or text, got {source!r}.")
        if isinstance(source, str) and ("\n" in source or sum(map(source.count, "#?")) > 1):
            return cls.parse(source)
        builtin_paths = {path.stem: path for path in sorted(TEMPLATE_DIRECTORY.glob("*.txt"))}
        path = (isinstance(source, str) and builtin_paths.get(source)) or expand_path(source)
        if not path.is_file():
            raise make_unknown_name_error("template or file", str(source), builtin_paths)
        try:
            with path.open(encoding="utf-8") as file:
                text = file.read(MAX_CHARACTERS + 1)
        except UnicodeError:
            raise FileFormatError(f"{path} must be encoded as UTF-8.") from None
        return cls(path.stem, cls.parse(text, str(path)).rows)

    def get_square_mask(self, mark: str) -> int:
        """Return the bitset of the squares that have ``mark``, as a signed 64-bit integer."""
        coordinates = np.argwhere(np.array([list(row) for row in self.rows]) == mark).tolist()
        return int(_pack_bits([get_square_index(row, column) for row, column in coordinates]))

    def can_be_matched(self, scheme: AddressScheme) -> bool:
        """Return False if ``scheme`` is mirrored and the mirror image of a ``#`` is a ``.``."""
        mirror_pairs = (pair for row in self.rows for pair in zip(row, reversed(row), strict=True))
        return not scheme.mirrored or (FILLED, EMPTY) not in mirror_pairs

    def __str__(self) -> str:
        return "\n".join(self.rows)
