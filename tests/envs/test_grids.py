"""Mazes from text grids: their syntax, their errors and their geometry."""

import textwrap

import numpy as np
import pytest
from support import wheeled_equations as thesis

from devdyn_envs import DevDynError, TaskEnv
from devdyn_envs.mazes import Box, Circle, Grid, GridMazeTask
from devdyn_envs.mazes.geometry_tables import MazeTables

ROWS = ("#######", "#/..LG#", "#.#O#.#", "#S..\\.#", "#######")
TEXT = "\n".join(ROWS) + "\n"
VARIANTS = {
    "lower case": TEXT.lower(),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "BOM": "\ufeff" + TEXT,
    "no final newline": TEXT.strip(),
    "blank rows": "\n \n" + TEXT.replace("\n", "\n\t\n"),
    "trailing whitespace": TEXT.replace("\n", " \t\n", 3),
    "indented": "\n" + textwrap.indent(TEXT, "    ") + "    ",
    "first row after the quotes": textwrap.indent(TEXT, "    ").lstrip(),
    "tabs and spaces as indentation": textwrap.indent(TEXT, "    ").replace("    ", "\t", 2),
    "spaces as floor": TEXT.replace(".", " "),
    "no-break spaces": TEXT.replace(".", "\xa0"),
    "other wall characters": TEXT.replace("#######", "+-----+").replace("#", "x"),
    "spaced": "\n".join(map(" ".join, ROWS)),
    "spaced, with spaces as floor": "\n".join(map(" ".join, ROWS)).replace(".", " "),
    "spreadsheet": "\n".join(map("\t".join, ROWS)).replace(".", ""),
    "commas": "\n".join(map(", ".join, ROWS)),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_typed_variant_gives_the_same_rows(variant, tmp_path):
    path = tmp_path / "maze.txt"
    path.write_bytes(VARIANTS[variant].encode())
    assert Grid.parse(VARIANTS[variant]).rows == Grid.load(path).rows == ROWS


def test_autocorrected_ellipsis_is_three_cells():
    assert Grid.parse("S…G\n.###.").rows == ("S...G", ".###.")


@pytest.mark.parametrize(
    ("text", "line", "column", "fault"),
    [
        ("\n\n  S..\r\n  .?G", 4, 4, r"expected # \(wall\).* got '\?'"),
        ("S…?G", 1, 3, r"got '\?'"),
        ("S . .\n. 1 G", 2, 3, "got '1'"),
        ("#####\n#S\tG#\n#####", 2, 3, "width is ambiguous"),
        ("S,.,.\n.,..,G", 2, 4, "expected the separator ','"),
        ("####\n#S.G#\n#####", 1, 5, "a row of 5 cells, got 4"),
        ("#####\n#S..G#\n#####", 2, 6, "a row of 5 cells, got 6"),
        ("#####\n#S\\G\n#####", 2, 5, "raw string"),
        ("\n #S.\n  #.#\n ##G", 3, 3, "indentation of the other rows"),
        ("S..\n.SG", 2, 2, "another S besides the one at line 1, column 1"),
        ("SGG\n.G.", 2, 2, "another G"),
        ("...\n..G", 2, 3, "expected a start"),
        ("S..\n...", 2, 3, "expected a goal"),
        ("S.#\n.#G", 2, 3, "walls block it"),
        ("S./\n./.\n/.G", 3, 3, "walls block it"),
        (" \n", 1, 1, "no rows"),
        ("S.#\n   \n#.G", 2, 1, "got only spaces"),
        ("SG" + "." * 63, 1, 65, "at most 64 cells, got 65"),
        ("S\nG" + "\n." * 63, 65, 1, "at most 64 rows, got 65"),
        (
            "SG" + "." * 62 + f"\n{'#.' * 32}\n{'.' * 64}" * 31,
            63,
            64,
            "at most 2,048 straight walls",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_grid_is_rejected_with_its_location(text, line, column, fault):
    with pytest.raises(DevDynError, match=f"^Grid, line {line}, column {column}: .*{fault}"):
        Grid.parse(text)


def test_invalid_file_is_rejected_with_its_name(tmp_path):
    path = tmp_path / "maze.txt"
    with pytest.raises(DevDynError, match=r"Cannot read the grid .*maze\.txt"):
        Grid.load(path)
    for content, message in (
        (TEXT.encode("utf-16"), r"maze\.txt must be encoded as UTF-8"),
        (b"S?G", r"maze\.txt, line 1, column 2"),
        (b"S.G" + b"\n" * 100_000, "at most 100,000 characters"),
    ):
        path.write_bytes(content)
        with pytest.raises(DevDynError, match=message):
            Grid.load(path)
    with pytest.raises(DevDynError, match=r"Use Grid\.load"):
        Grid.parse(str(path))


@pytest.mark.parametrize(
    ("rows", "message"),
    [(TEXT, r"got str\. Use Grid\.parse"), (("S#", "#G"), "line 2, column 2: .*walls block it")],
)
def test_constructor_rejects_unparsed_rows(rows, message):
    with pytest.raises(DevDynError, match=message):
        Grid(rows)


def test_cells_give_the_start_finish_signals_and_shapes():
    maze = Grid.parse("#/.GG\n..\\R.\nS.O..").to_maze(cell_size=60)
    assert set(maze.outline) == {(0, 0), (300, 0), (300, 180), (120, 180), (60, 120), (0, 120)}
    assert (maze.start, maze.finish) == (Box(20, 40, 20, 40), Box(180, 300, 120, 180))
    assert maze.goals == [(240, 150)] and maze.signals == [(Box(180, 240, 60, 120), "right")]
    assert [set(wall) for wall in maze.walls] == [{(120, 120), (180, 60)}]
    assert maze.round_obstacles == [Circle(150, 30, 18)] and not maze.obstacles


def find_reachable_pixels(rows, size):
    """Flood-fill a bitmap of ``rows`` with ``size`` pixels to a cell. The first axis is y."""
    tiles = {"#": np.ones((size, size)), "/": np.eye(size)[::-1], "\\": np.eye(size)}
    blocks = [[tiles.get(symbol, np.zeros((size, size))) for symbol in row] for row in rows]
    is_free = np.block(blocks) == 0
    reached = np.kron([[symbol == "S" for symbol in row] for row in rows], tiles["#"]) > 0
    for _ in range(is_free.size):
        padded, previous = np.pad(reached, 1), reached
        neighbours = padded[:-2, 1:-1] | padded[2:, 1:-1] | padded[1:-1, :-2] | padded[1:-1, 2:]
        reached = reached | (is_free & neighbours)
        if (reached == previous).all():
            break
    return reached[::-1]


@pytest.mark.parametrize("seed", range(30))
def test_outlines_enclose_exactly_the_reachable_floor(seed):
    cells = np.random.default_rng(seed).choice([*"....##/\\"], (7, 8))
    cells[3, 3:5] = "S", "G"
    rows = list(map("".join, cells))
    maze, reached = Grid.parse("\n".join(rows)).to_maze(cell_size=5), find_reachable_pixels(rows, 5)
    MazeTables({"A": maze})
    for row, column in np.ndindex(cells.shape):
        for dx, dy in (2, 0), (4, 2), (2, 4), (0, 2):
            x, y = 5 * column + dx, 5 * row + dy
            point = x + 0.5, y + 0.5
            is_floor = thesis.contains_point(maze.outline, point) and not any(
                thesis.contains_point(obstacle, point) for obstacle in maze.obstacles
            )
            assert is_floor == reached[y, x]


@pytest.mark.parametrize(
    ("grid", "arguments", "message"),
    [
        (TEXT, {}, r"grid of Custom .* must be Grid\.parse\(text\) or Grid\.load\(path\), got str"),
        (Grid.parse(TEXT), {"cell_size": 14}, "cell_size must exceed twice the maximum radius"),
    ],
)
def test_invalid_grid_task_is_rejected(grid, arguments, message):
    with pytest.raises(DevDynError, match=message):
        TaskEnv(
            type("Custom", (GridMazeTask,), {"__module__": __name__, "grid": grid}), **arguments
        )
