"""The walls around the floor of a grid.

The two diagonals divide a cell into four triangles, so that a slanted wall is a boundary between
triangles like any other. Coordinates are integers in half cells, with y upwards.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

Vertex = tuple[int, int]
Edge = tuple[Vertex, Vertex]
CORNER_OFFSETS = (-1, -1), (1, -1), (1, 1), (-1, 1)
"""From a cell's centre, anticlockwise. Triangle ``side`` lies between corner ``side`` and the next.
"""
DIAGONAL_CORNERS = {"/": (0, 2), "\\": (1, 3)}


class Triangle(NamedTuple):
    """The centre of a cell, and one of its sides: 0 is the bottom, 1 the right, and so on."""

    x: int
    y: int
    side: int

    def get_corner(self, index: int) -> Vertex:
        dx, dy = CORNER_OFFSETS[index % 4]
        return self.x + dx, self.y + dy

    def list_neighbours(self) -> Iterator[tuple[Triangle, Edge, int | None]]:
        """Yield each neighbour, the anticlockwise edge to it, and the corner of a diagonal edge."""
        x, y, side = self
        start, end = self.get_corner(side), self.get_corner(side + 1)
        yield Triangle(start[0] + end[0] - x, start[1] + end[1] - y, side ^ 2), (start, end), None
        yield Triangle(x, y, (side + 1) % 4), (end, (x, y)), (side + 1) % 4
        yield Triangle(x, y, (side - 1) % 4), ((x, y), start), side


def map_centres(rows: Sequence[str]) -> dict[Vertex, str]:
    """Return the symbol at each cell's centre, in reading order."""
    return {
        (2 * column_index + 1, 2 * (len(rows) - row_index) - 1): symbol
        for row_index, row in enumerate(rows)
        for column_index, symbol in enumerate(row)
    }


def find_floor(symbols: dict[Vertex, str]) -> set[Triangle]:
    """Return the triangles that are connected to the start."""
    start = next(centre for centre, symbol in symbols.items() if symbol == "S")
    pending = [Triangle(*start, 0)]
    floor = set(pending)
    while pending:
        triangle = pending.pop()
        blocked_corners = DIAGONAL_CORNERS.get(symbols[triangle[:2]], ())
        for neighbour, _, corner in triangle.list_neighbours():
            is_open = symbols.get(neighbour[:2], "#") != "#" and corner not in blocked_corners
            if is_open and neighbour not in floor:
                floor.add(neighbour)
                pending.append(neighbour)
    return floor


def list_free_walls(symbols: dict[Vertex, str], floor: set[Triangle]) -> list[Edge]:
    """Return the slanted walls that have floor on both sides."""
    walls = []
    for centre, symbol in symbols.items():
        if symbol in DIAGONAL_CORNERS and {Triangle(*centre, 0), Triangle(*centre, 2)} <= floor:
            start, end = map(Triangle(*centre, 0).get_corner, DIAGONAL_CORNERS[symbol])
            walls.append((start, end))
    return walls


def trace_outlines(floor: set[Triangle]) -> list[list[Vertex]]:
    """Return the corners of the floor's outer boundary, then those of each of its holes."""
    successors = defaultdict[Vertex, list[Vertex]](list)
    for triangle in sorted(floor):
        for neighbour, (start, end), _ in triangle.list_neighbours():
            if neighbour not in floor:
                successors[start].append(end)
    outlines, visited = [], set[Edge]()
    # The leftmost vertex is on the outer boundary, so that outline is traced first.
    for edge in sorted((start, end) for start, ends in successors.items() for end in ends):
        corners = []
        while edge not in visited:
            visited.add(edge)
            # Where two outlines touch, the sharpest right turn keeps to one solid region.
            turn, end = min((_compute_turn(*edge, end), end) for end in successors[edge[1]])
            if turn:
                corners.append(edge[1])
            edge = edge[1], end
        if corners:
            outlines.append(corners)
    return outlines


def _compute_turn(start: Vertex, corner: Vertex, end: Vertex) -> float:
    """Return the anticlockwise change of direction at ``corner``, in radians."""
    x1, y1 = corner[0] - start[0], corner[1] - start[1]
    x2, y2 = end[0] - corner[0], end[1] - corner[1]
    return math.atan2(x1 * y2 - y1 * x2, x1 * x2 + y1 * y2)
