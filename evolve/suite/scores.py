"""A method's results on the suite, and their JSON and CSV forms."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, JsonValue, NonNegativeInt, field_validator

from devdyn_envs.common.errors import FileFormatError, OutputConflictError
from devdyn_envs.common.serialization import FileFormat
from evolve.studies.model import compute_digest, sanitize_file_name
from evolve.studies.schema import Text, check_unique
from evolve.studies.suite_definition import Cell, Suite, get_data_path

SCORES_FORMAT = FileFormat("benchmark-scores", version=1, max_bytes=16 << 20)
SCORES_DIRECTORY = "scores"
DECIMAL_COUNT = 5
BUDGET_TOLERANCE = 0.1
"""Training ends with a whole generation, so it may exceed the budget by this fraction."""


class RunScore(BaseModel):
    """One trained policy's results on its cell's test episodes. The field names are file keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    task: str
    difficulty: str
    seed: int
    mean_return: float
    success_rate: float | None = None
    held_out_return: float | None = None
    held_out_success_rate: float | None = None
    steps: NonNegativeInt
    """The simulation steps of training."""
    selection_steps: NonNegativeInt = 0
    """The simulation steps that chose the champion among the finalists, and tested it."""
    genes: int | None = None
    env_args: dict[str, JsonValue] = {}
    """The interface arguments that it was tested with."""
    memory: str | None = None
    """The kind of state that carries its choice, ``"distributed"`` or ``"none"``, if analysed."""

    def compute_score(self, cell: Cell, is_held_out: bool = False) -> float | None:
        """Return the normalised score, or None if ``cell`` has no anchors for that variant."""
        anchors = cell.held_out_anchors if is_held_out else cell.anchors
        mean_return = self.held_out_return if is_held_out else self.mean_return
        if anchors is None or mean_return is None:
            return None
        return round(anchors.normalize_return(mean_return), DECIMAL_COUNT)

    def exceeds_budget(self, suite: Suite) -> bool:
        is_training_over = self.steps > suite.max_steps * (1 + BUDGET_TOLERANCE)
        return is_training_over or self.selection_steps > 2 * suite.max_steps


class MethodScores(BaseModel):
    """All runs of one method. The field names are file keys."""

    label: Text
    suite: str
    settings: dict[str, JsonValue] = {}
    runs: list[RunScore] = []
    failures: dict[str, str] = {}
    """The cause of each failure, by the description of its run."""
    devdyn_version: str | None = None

    @field_validator("runs")
    @classmethod
    def _validate_runs(cls, runs: list[RunScore]) -> list[RunScore]:
        # A repeated run would pass for an independent one, and narrow the intervals.
        check_unique(((run.task, run.difficulty, run.seed) for run in runs), "The run")
        return runs

    def get_runs(self, cell: Cell) -> list[RunScore]:
        """Return the runs of ``cell``, in the order of their seeds."""
        key = cell.task, cell.difficulty
        runs = (run for run in self.runs if (run.task, run.difficulty) == key)
        return sorted(runs, key=lambda run: run.seed)

    def list_scores(self, cell: Cell, is_held_out: bool = False) -> list[float]:
        scores = (run.compute_score(cell, is_held_out) for run in self.get_runs(cell))
        return [score for score in scores if score is not None]

    def iterate_rows(self, suite: Suite) -> Iterator[dict[str, Any]]:
        """Yield a CSV row for each run."""
        for cell in suite.cells:
            for run in self.get_runs(cell):
                yield (
                    {"suite": self.suite, "method": self.label}
                    | run.model_dump(include={"task", "difficulty", "seed"})
                    | {"normalized_score": run.compute_score(cell)}
                    | {"held_out_score": run.compute_score(cell, is_held_out=True)}
                    | run.model_dump()
                    | {name: self.settings.get(name) for name in ("controller", "optimizer")}
                )


def read_score_table(path: Path) -> dict[str, MethodScores]:
    """Return the methods of a CSV file of ``iterate_rows``, by label. A missing file has none."""
    methods: dict[str, MethodScores] = {}
    for row in csv.DictReader(path.read_text("utf-8").splitlines() if path.exists() else ()):
        values = {name: text for name, text in row.items() if text}
        settings = {name: values[name] for name in ("controller", "optimizer") if name in values}
        method = MethodScores(label=row["method"], suite=row["suite"], settings=settings)
        run = RunScore.model_validate(values | {"env_args": json.loads(row["env_args"])})
        methods.setdefault(method.label, method).runs.append(run)
    return methods


def get_baselines_path(suite: Suite) -> Path:
    return get_data_path(f"{suite.name}-baselines.csv")


def load_baselines(suite: Suite) -> list[MethodScores]:
    return list(read_score_table(get_baselines_path(suite)).values())


def get_label_stem(label: str) -> str:
    """Return a file stem that differs for any two labels, on any file system."""
    return f"{sanitize_file_name(label)[:40]}-{compute_digest(label)[:6]}"


def get_scores_path(output_directory: Path, label: str) -> Path:
    return output_directory / SCORES_DIRECTORY / f"{get_label_stem(label)}.json"


def save_method_scores(output_directory: Path, method: MethodScores) -> Path:
    """Write the scores file of ``method``, in place of any with its label, and return its path."""
    path = get_scores_path(output_directory, method.label)
    path.parent.mkdir(parents=True, exist_ok=True)
    SCORES_FORMAT.write_json(path, method.model_dump(), indent=1)
    return path


def load_method_scores(output_directory: Path, suite: Suite) -> list[MethodScores]:
    """Read every scores file of ``output_directory``.

    Raises:
        FileFormatError: If a file is damaged, or two have the same label.
        OutputConflictError: If a file is of another suite than ``suite``.
    """
    methods: dict[str, MethodScores] = {}
    for path in sorted((output_directory / SCORES_DIRECTORY).glob("[!.]*.json")):
        with SCORES_FORMAT.open_json(path) as content:
            method = MethodScores.model_validate(content)
        if method.suite != suite.name:
            raise OutputConflictError(
                f"{path} contains scores of suite {method.suite}, which cannot be compared with "
                f"those of {suite.name}. Change quick= (--quick), or choose another out= (--out)."
            )
        if methods.setdefault(method.label, method) is not method:
            raise FileFormatError(f"{path} repeats the label {method.label!r} of another file.")
    return list(methods.values())
