"""The suite's cells, budgets, seeds and anchors, which are package data."""

import csv
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from devdyn_envs.common.errors import DevDynError, make_unknown_name_error

SUITE_VERSION = "v1"
DATA_DIRECTORY = Path(__file__).parent / "suite_data"
DEFAULT_DIFFICULTY = "default"
"""The difficulty of a task that has no levels."""
MAX_SEED_COUNT = 500
"""More seeds would overlap those of the quick suite."""
OVERALL, GENERALISATION = "Overall", "Generalisation"


class Anchors(NamedTuple):
    """The mean returns that have the scores 0 and 1."""

    floor: float
    ceiling: float

    def normalize_return(self, mean_return: float) -> float:
        return (mean_return - self.floor) / (self.ceiling - self.floor)


@dataclass(frozen=True)
class Cell:
    """One task at one difficulty. Its anchors are None until they have been measured."""

    task: str
    capability: str
    first_seed: int
    difficulty: str = DEFAULT_DIFFICULTY
    anchors: Anchors | None = None
    held_out_anchors: Anchors | None = None

    @property
    def has_held_out_variant(self) -> bool:
        return self.difficulty != DEFAULT_DIFFICULTY

    @property
    def name(self) -> str:
        return f"{self.task}-{self.difficulty}" if self.has_held_out_variant else self.task

    @property
    def env_id(self) -> str:
        return f"DevDyn-{self.task}-v0"

    @property
    def env_args(self) -> dict[str, str]:
        return {"difficulty": self.difficulty} if self.has_held_out_variant else {}


class CellGroup(NamedTuple):
    """The cells that one aggregate score covers."""

    name: str
    cells: tuple[Cell, ...]
    is_held_out: bool = False


@dataclass(frozen=True)
class Suite:
    """The full suite or the quick one. Their scores are never compared."""

    is_quick: bool
    cells: tuple[Cell, ...]
    max_steps: int
    """The training budget of each run, in simulation steps."""
    seed_count: int
    seed_offset: int
    test_seed: int
    test_episode_count: int

    @property
    def name(self) -> str:
        return f"{SUITE_VERSION}-quick" if self.is_quick else SUITE_VERSION

    def get_seed(self, cell: Cell, run_index: int) -> int:
        return cell.first_seed + self.seed_offset + run_index

    def get_cell(self, task: str, difficulty: str) -> Cell:
        """Return the cell of ``task`` at ``difficulty``, or raise a ``DevDynError``."""
        for cell in self.cells:
            if (cell.task, cell.difficulty) == (task, difficulty):
                return cell
        names = ", ".join(cell.name for cell in self.cells)
        raise DevDynError(
            f"Suite {self.name} has no task {task!r} with difficulty={difficulty!r}, only {names}."
        )

    def select_cells(self, tasks: str | Iterable[str] | None) -> list[Cell]:
        """Return the cells that ``tasks`` names, by cell name, task or env id. None selects all."""
        if tasks is None:
            return list(self.cells)
        names = (
            list(tasks) if isinstance(tasks, Iterable) and not isinstance(tasks, str) else [tasks]
        )
        if not names:
            raise DevDynError(f"tasks must be None or name at least one task, got {tasks!r}.")
        selected = set()
        for name in names:
            matches = {
                cell
                for cell in self.cells
                if str(name).lower() in map(str.lower, (cell.name, cell.task, cell.env_id))
            }
            if not matches:
                choices = (cell.name for cell in self.cells)
                raise make_unknown_name_error(f"{self.name} task", name, choices)
            selected |= matches
        return [cell for cell in self.cells if cell in selected]

    def list_groups(self) -> list[CellGroup]:
        """Return all cells, then each capability's, then the held-out variants."""
        capabilities = [
            CellGroup(name, tuple(cell for cell in self.cells if cell.capability == name))
            for name in dict.fromkeys(cell.capability for cell in self.cells)
        ]
        held_out_cells = tuple(cell for cell in self.cells if cell.has_held_out_variant)
        held_out_group = CellGroup(GENERALISATION, held_out_cells, is_held_out=True)
        return [CellGroup(OVERALL, self.cells), *capabilities, held_out_group]


def get_data_path(name: str) -> Path:
    return DATA_DIRECTORY / name


def get_anchors_path() -> Path:
    return get_data_path(f"{SUITE_VERSION}-anchors.csv")


def _read_anchors() -> dict[tuple[str, str], dict[str, Any]]:
    """Return the anchor fields of each measured ``Cell``, by task and difficulty."""
    with get_anchors_path().open(encoding="utf-8", newline="") as file:
        return {
            (row["task"], row["difficulty"]): {
                f"{prefix}anchors": Anchors(
                    float(row[f"{prefix}floor"]), float(row[f"{prefix}ceiling"])
                )
                for prefix in ("", "held_out_")
                if row.get(f"{prefix}floor")
            }
            for row in csv.DictReader(file)
        }


def load_suite(is_quick: bool = False) -> Suite:
    """Read the current version of the suite. The quick one has the full one's anchors."""
    content = tomllib.loads(get_data_path(f"{SUITE_VERSION}.toml").read_text("utf-8"))
    anchors, settings = _read_anchors(), content["quick" if is_quick else "full"]
    cells = [
        Cell(**row, **anchors.get((row["task"], row.get("difficulty", DEFAULT_DIFFICULTY)), {}))
        for row in content["cells"]
    ]
    if names := settings.pop("cell_names", None):
        cells = [cell for cell in cells if cell.name in names]
    return Suite(is_quick, tuple(cells), **settings)
