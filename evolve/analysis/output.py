"""The output directory of ``evolve.analyze``, which holds the files of one policy on one env."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import gymnasium as gym
from matplotlib.figure import Figure

from devdyn_agents import Policy
from devdyn_agents.heuristics import HeuristicPolicy
from devdyn_agents.lesions import Lesioned
from devdyn_envs.common.atomic_io import find_unused_path, write_atomically
from devdyn_envs.common.errors import DevDynError, OutputConflictError
from devdyn_envs.fingerprinting.versions import compute_code_version, find_unverifiable
from evolve.analysis.table import Table
from evolve.analysis.trace import Life
from evolve.manifest import Manifest
from evolve.rollouts.origins import describe_origin
from evolve.rollouts.resolution import RandomPolicy
from evolve.runs.code_versions import compute_task_version

MANIFEST_NAME = "analysis.json"
PRINTED_ROW_COUNT = 14
SUFFIXES = {Table: ".csv", Figure: ".png", Life: ".npz"}


@dataclass
class AnalysisResult:
    """The output ``directory``, the ``tables`` by file stem, and the names of the ``files``."""

    directory: Path
    tables: dict[str, Table] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        tables = (table.text(PRINTED_ROW_COUNT) for table in self.tables.values())
        listing = f"Files in {self.directory}, indexed by {MANIFEST_NAME}: {', '.join(self.files)}"
        return "\n\n".join([*tables, listing])


def _describe_policy(policy: object) -> Any:
    """Return JSON values that identify ``policy``, or None if it is an arbitrary object."""
    if isinstance(policy, Policy):
        description = {
            "controller": policy.name,
            "arguments": policy.settings.as_dict(),
            "behaviour": policy.compute_code_version(),
            "genome": hashlib.sha256(policy.genome.tobytes()).hexdigest(),
        }
        if isinstance(policy, Lesioned):
            description["whole"] = _describe_policy(policy.base_policy)
        return description
    if isinstance(policy, HeuristicPolicy | RandomPolicy):
        return {"controller": type(policy).__name__, "behaviour": compute_code_version(policy)}
    return None


def describe_source(policy: object, env: gym.Env, **options: Any) -> dict[str, Any]:
    """Return the inputs that determine an analysis's files, as JSON values."""
    source = {"policy": _describe_policy(policy), **asdict(describe_origin(env)), **options}
    return json.loads(json.dumps(source | {"task": compute_task_version(env)}))


def _create_default_directory() -> Path:
    while True:
        # Another process may create the same directory first.
        with suppress(FileExistsError):
            (directory := find_unused_path("analysis")).mkdir()
            return directory
        if directory.is_symlink():
            raise DevDynError(f"{directory} is a broken symbolic link. Remove it, or pass out=.")


class OutputWriter:
    """Writes outputs to ``directory``, or to a new one, which is created at the first write."""

    def __init__(
        self, directory: Path | None, source: dict[str, Any], reserved_names: Iterable[str]
    ) -> None:
        """Check that writing to ``directory`` overwrites no other results.

        Raises:
            OutputConflictError: If it holds an analysis of another ``source``, or a user's file
                whose name is in ``reserved_names``.
        """
        self._directory, self._source = directory, source
        self._tables: dict[str, Table] = {}
        self._file_names: list[str] = []
        if directory is None:
            return
        if directory.exists() and not directory.is_dir():
            raise DevDynError(f"out={directory} is a file, not a directory.")
        manifest = Manifest(directory / MANIFEST_NAME)
        if any(map(manifest.owns_file, manifest.digests)):
            stored_source = manifest.source if isinstance(manifest.source, dict) else {}
            changed_keys = [key for key in source if stored_source.get(key) != source[key]]
            if changed_keys or source["policy"] is None or find_unverifiable(source):
                raise OutputConflictError(
                    f"{directory} contains an analysis that differs in its "
                    f"{', '.join(changed_keys) or 'policy'}. Choose another output directory."
                )
        for name in filter(manifest.is_user_file, reserved_names):
            raise OutputConflictError(
                f"{directory} contains {name}, which this analysis did not write. "
                "Choose another output directory."
            )

    def write_output(self, stem: str, output: Table | Figure | Life) -> None:
        self._directory = self._directory or _create_default_directory()
        self._directory.mkdir(parents=True, exist_ok=True)
        path = self._directory / (stem + SUFFIXES[type(output)])
        manifest = Manifest(self._directory / MANIFEST_NAME)
        manifest.source = self._source
        with write_atomically(path) as temporary_path:
            if isinstance(output, Figure):
                output.savefig(temporary_path)
            else:
                output.save(temporary_path)
            manifest.add_file(path.name, temporary_path)
        if isinstance(output, Table):
            self._tables[stem] = output
        self._file_names.append(path.name)

    def get_summary(self) -> AnalysisResult:
        assert self._directory
        return AnalysisResult(self._directory, self._tables, self._file_names)
