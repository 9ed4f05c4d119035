"""A study's output directory. Only the main process writes to it."""

import logging
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from devdyn_envs.common.atomic_io import find_unused_path, write_atomically
from devdyn_envs.common.errors import DevDynError, FileFormatError
from devdyn_envs.common.serialization import FileFormat
from evolve.runs.components import open_components
from evolve.runs.config import RunConfig
from evolve.runs.directory import RunDirectory, remove_temporary_files
from evolve.runs.identity import RunIdentity
from evolve.runs.result import CHECKPOINT_FILE, Result, read_result
from evolve.studies.model import Condition, Study, compute_digest, compute_run_key
from evolve.studies.schema import TemplateSpec
from evolve.studies.sources import (
    DesignMatch,
    Source,
    filter_numbered_names,
    match_design,
)

MAX_RECORD_BYTES = 64 << 20
TEMPLATE_RECORD_KIND = "race"
"""The name of the file format of a template experiment's results."""
TESTS_FILE, FAILURE_FILE = "tests.json", "failure.txt"
TestResults = dict[str, dict[str, float | None]]
"""The mean of each measure, by test key and measure name."""
_TEST_RESULTS, _STUDY = TypeAdapter(TestResults), TypeAdapter(Study)
logger = logging.getLogger(__name__)


class SavedStudy(Study):
    source: Source | None = None
    """None for a shipped study, and in the files of releases that did not record it."""


_SAVED_STUDY = TypeAdapter(SavedStudy)


def write_record(path: Path, kind: str, content: Any) -> None:
    """Write ``content`` as a versioned JSON file of format ``kind``."""
    path.parent.mkdir(parents=True, exist_ok=True)
    FileFormat(kind, 1, MAX_RECORD_BYTES).write_json(path, {"content": content}, indent=None)


def read_record[Content](path: Path, kind: str, adapter: TypeAdapter[Content]) -> Content:
    """Return the content that ``write_record`` wrote, validated by ``adapter``."""
    with FileFormat(kind, 1, MAX_RECORD_BYTES).open_json(path) as record:
        return adapter.validate_python(record["content"])


class StudyDirectory:
    """The designs and runs of one or more studies. A run that several contain is stored once."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def get_design_paths(self) -> dict[str, Path]:
        return {path.stem: path for path in sorted((self.path / "studies").glob("[!.]*.json"))}

    def find_design(self, study: Study, file: Path | None) -> tuple[DesignMatch, str]:
        """Return the best match for ``study`` among the saved designs, and that design's name.

        ``file`` is None for a shipped study, which owns the design of its name that has no source.
        """
        paths, best_match = self.get_design_paths(), (DesignMatch.NONE, study.name)
        for name in filter_numbered_names(study.name, paths):
            try:
                saved = read_record(paths[name], "design", _SAVED_STUDY)
            except DevDynError:
                # A damaged design is rewritten, unless it is another study's by its name.
                match = DesignMatch.EXTENDED if name == study.name else DesignMatch.NONE
            else:
                if file is None:
                    match = DesignMatch.NONE if saved.source else DesignMatch.SAME_FILE
                elif saved.source or name == study.name:
                    source_paths = saved.source.get_paths(self.path) if saved.source else set()
                    design = Study.model_validate(saved.model_dump(exclude={"source"}))
                    match = match_design(design, source_paths, study, file)
                else:
                    match = DesignMatch.NONE
            if match > best_match[0]:
                best_match = match, name
        return best_match

    def save_design(self, study: Study, file: Path | None = None) -> None:
        """Save the design, under a numbered name if another file's design has its name."""
        match, name = self.find_design(study, file)
        if match == DesignMatch.COPY:
            return
        if match < DesignMatch.EXTENDED:
            name = find_unused_path(str(self.path / "studies" / study.name), ".json").stem
            if name != study.name:
                message = (
                    "%s contains another study named %r, so this one is saved beside it as %r."
                )
                logger.warning(message, self.path, study.name, name)
        source = Source.from_path(file, self.path).model_dump() if file else None
        content = study.model_dump() | {"name": name, "source": source}
        write_record(self.path / "studies" / f"{name}.json", "design", content)

    def load_studies(self) -> list[Study]:
        """Load every saved design, those of the thesis's tables first."""
        paths = self.get_design_paths().values()
        if not paths:
            raise DevDynError(f"There is no study in {self.path}. `devdyn study` creates one.")
        designs = [read_record(path, "design", _STUDY) for path in paths]
        return sorted(designs, key=lambda study: study.table is None)

    def get_run(self, condition: Condition, seed: int) -> StudyRun:
        return StudyRun(self.path / "runs" / condition.key / f"seed-{seed}", condition, seed)

    def get_template_paths(self, spec: TemplateSpec) -> dict[int, Path]:
        """Return the result file of each template experiment, by its number."""
        digest, directory = compute_digest(spec.model_dump()), self.path / "templates"
        return {number: directory / f"experiment-{number}-{digest}.json" for number in (1, 2)}


def find_default_directory(study: Study, file: Path) -> Path:
    """Return the first of runs/NAME, runs/NAME-2... that holds this study, or else holds none."""
    parent = Path("runs")
    names = filter_numbered_names(study.name, (path.name for path in parent.glob("*")))
    directories = {name: StudyDirectory(parent / name) for name in names}
    matches = {name: each.find_design(study, file)[0] for name, each in directories.items()}
    if any(matches.values()):
        return parent / max(matches, key=matches.__getitem__)
    free_names = [name for name, each in directories.items() if not each.get_design_paths()]
    free_names.append(find_unused_path(str(parent / study.name)).name)
    return parent / filter_numbered_names(study.name, free_names)[0]


class StudyRun:
    """One seed of one condition: a run directory, with its test results and its last failure."""

    def __init__(self, path: Path, condition: Condition, seed: int) -> None:
        self.path, self.condition, self.seed = path, condition, seed
        self.directory = RunDirectory(path)

    def __str__(self) -> str:
        return f"{self.condition.config.task}, {self.condition.label}, seed {self.seed}"

    @property
    def config(self) -> RunConfig:
        return self.condition.config.replace(seed=self.seed)

    def load_result(self) -> Result:
        result = read_result(self.path)
        config = self.condition.config
        if result.stop_reason not in ("max_steps", "target_fitness"):
            config = config.replace(generations=result.generations)
        key = compute_run_key(RunIdentity(result.settings, result.behaviours), config)
        if not self.condition.key.startswith(key) or result.settings["seed"] != self.seed:
            raise FileFormatError(
                f"{self.path} contains the run {key} with seed={result.settings['seed']}, "
                f"expected {self.condition.key} with seed={self.seed}."
            )
        return result

    def save_outputs(self, files: dict[str, bytes]) -> None:
        """Write the optimiser's own files, given by relative path."""
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            with write_atomically(self.path / name) as temporary_path:
                temporary_path.write_bytes(content)

    def save_result(self, result: Result) -> None:
        """Replace the checkpoint by the result. A study never extends a run."""
        self.path.mkdir(parents=True, exist_ok=True)
        remove_temporary_files(self.path)
        for name in (TESTS_FILE, FAILURE_FILE):
            (self.path / name).unlink(missing_ok=True)
        if result.champion.name != result.settings["controller"]:
            # A plugin's class returns from a worker process as a copy, which no name registers.
            with open_components(self.config) as components:
                result.champion = components.controller.with_genome(result.champion.genome)
                result.champion.origin = components.origin
        self.directory.save_log(result.history)
        self.directory.save_result(result, plot=False)
        (self.path / CHECKPOINT_FILE).unlink(missing_ok=True)

    def load_test_results(self) -> TestResults:
        path = self.path / TESTS_FILE
        return read_record(path, "tests", _TEST_RESULTS) if path.exists() else {}

    def add_test_results(self, results: TestResults) -> None:
        write_record(self.path / TESTS_FILE, "tests", self.load_test_results() | results)
        (self.path / FAILURE_FILE).unlink(missing_ok=True)

    def load_failure(self) -> str | None:
        path = self.path / FAILURE_FILE
        return path.read_text("utf-8", "replace") if path.exists() else None

    def save_failure(self, cause: str) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / FAILURE_FILE).write_text(cause, "utf-8", "replace")
