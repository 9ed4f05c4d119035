"""The result of a finished run, and its file."""

import hashlib
import json
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter
lazy from deap.tools import Logbook
lazy from matplotlib import pyplot
lazy from matplotlib.axes import Axes

import devdyn_agents
from devdyn_agents import Policy
from devdyn_agents.core.policy import POLICY_FORMAT
from devdyn_envs import DevDynError
from devdyn_envs.common.serialization import FileFormat, wrap_parse_errors
from devdyn_envs.common.validation import validate_integer, validate_path
from evolve.optimizers.base import Optimizer
from evolve.runs.history import History
from evolve.runs.kept_genomes import KeptGenomes
from evolve.runs.media import PLOT_FILE, VIDEO_FILE
from evolve.runs.schedule import MAX_GENERATIONS
from evolve.runs.stopping import StopReason
from evolve.video.plot_labels import format_label, validate_style

RESULT_FORMAT = FileFormat("result", version=1, max_bytes=16 << 20)
RESULT_FILE, CHAMPION_FILE, CHECKPOINT_FILE = "result.json", "champion.npz", "checkpoint.npz"
LOG_FILE, GENOMES_FILE = "log.csv", "kept_genomes.npz"
RUN_FILES = (
    *(CHAMPION_FILE, VIDEO_FILE, PLOT_FILE, LOG_FILE),
    *(RESULT_FILE, GENOMES_FILE, CHECKPOINT_FILE),
)
EARLY_STOP_DESCRIPTIONS = {
    "max_steps": "at max_steps",
    "target_fitness": "at target_fitness",
    "callback": "by a callback",
}
REQUIRED_SETTINGS = ("env", "controller", "optimizer", "seed")


class StoredRun:
    """A run's files as they were when its result was loaded. Parsing them is deferred."""

    def __init__(self, directory: Path, policy_class: type[Policy] | None) -> None:
        self._directory, self._policy_class = directory.absolute(), policy_class
        self._champion_bytes, self._champion_error = b"", ""
        # An extension replaces this file, and parsing it now would need the controller's plugin.
        path = directory / CHAMPION_FILE
        try:
            with wrap_parse_errors(path, "policy"):
                POLICY_FORMAT.check_size(path.stat().st_size)
            self._champion_bytes = path.read_bytes()
        except OSError as error:
            self._champion_error = f"There is no policy file at {path} ({error.strerror})."
        except DevDynError as error:
            self._champion_error = str(error)

    def load_champion(self) -> Policy:
        if self._champion_error:
            raise DevDynError(self._champion_error)
        with tempfile.TemporaryDirectory(prefix="devdyn-") as directory:
            Path(directory, CHAMPION_FILE).write_bytes(self._champion_bytes)
            try:
                return devdyn_agents.load(directory, self._policy_class)
            except DevDynError as error:
                raise type(error)(str(error).replace(directory, str(self._directory))) from None

    def load_history(self, result: Result) -> History:
        """Read the log's first rows, which an extension of the same run leaves unchanged."""
        history = History.read(self._directory / LOG_FILE, result.generations)
        if (self._directory / RESULT_FILE).exists():
            current = _parse_result_file(self._directory / RESULT_FILE)
            if _dump_identity(current) != _dump_identity(result):
                raise DevDynError(f"Another run has replaced the loaded one in {self._directory}.")
        return history

    def load_genomes(self, result: Result) -> KeptGenomes | None:
        path = self._directory / GENOMES_FILE
        if not path.exists():
            return None
        return KeptGenomes.read(path, compute_result_digest(result), result.generations)


def compute_result_digest(result: Result) -> str:
    """Return a digest that differs between two runs, and between two lengths of one run."""
    return hashlib.sha256(f"{_dump_identity(result)}{result.generations}".encode()).hexdigest()


def _dump_identity(result: Result) -> str:
    return json.dumps([result.settings, result.behaviours], sort_keys=True)


@dataclass
class Result:
    """A finished run. Its fields, except ``folder``, are the keys of ``result.json``."""

    score: float
    """The best mean trial fitness in the last generation, over at least 100 lifetimes."""
    test_fitness: float
    """The champion's mean trial fitness on held-out lifetimes."""
    steps: int
    """The env steps of training, scoring and testing."""
    seconds: float
    """The wall-clock time, without compilation."""
    generations: int
    """The number of generations completed."""
    route: str
    """How episodes were evaluated: ``"fused"``, ``"vector"`` or ``"gymnasium"``."""
    workers: int
    """The number of threads."""
    test_seed: int
    """``evaluate(champion, seed=test_seed, lifetimes=test_lifetimes)`` repeats the test."""
    test_lifetimes: int
    """The number of lifetimes used for ``test_fitness``."""
    settings: dict[str, Any]
    """The env, the seed, and each component's name and arguments."""
    behaviours: dict[str, Any] = field(repr=False)
    """Each component's version or fingerprint."""
    mean_return: float | None = None
    """The champion's unweighted mean return over the ``score`` lifetimes, or None if not saved."""
    test_mean_return: float | None = None
    """The champion's unweighted mean return over the lifetimes used for ``test_fitness``."""
    route_reason: str | None = None
    """Why the run did not use the fused route."""
    platforms: list[dict[str, Any]] = field(default_factory=list, repr=False, compare=False)
    """The CPU, BLAS kernel and library versions of each machine that executed the run."""
    folder: Path | None = None
    """The run's directory, if it has one."""
    stop_reason: StopReason | None = field(default=None, kw_only=True)
    """``"generations"``, ``"max_steps"``, ``"target_fitness"`` or ``"callback"``, if saved."""
    validation_steps: int = field(default=0, kw_only=True)
    """The env steps that checked ``target_fitness``. They are in ``seconds``, not in ``steps``."""

    @cached_property
    def _stored_run(self) -> StoredRun:
        assert self.folder
        return StoredRun(self.folder, None)

    @cached_property
    def champion(self) -> Policy:
        """The best policy of the last generation."""
        return self._stored_run.load_champion()

    @cached_property
    def history(self) -> History:
        """The fitness of each generation, as in ``history["best"]``."""
        return self._stored_run.load_history(self)

    @cached_property
    def optimizer(self) -> Optimizer:
        """The finished optimiser, on a result that ``evolve.run`` returned in this process."""
        return self._restore_optimizer()

    @cached_property
    def _restore_optimizer(self) -> Callable[[], Optimizer]:
        raise DevDynError(
            "A loaded or unpickled result has no optimizer. Repeat the call of evolve.run with "
            "the same out=, which restores it from the checkpoint."
        )

    @property
    def logbook(self) -> Logbook:
        """The history as a new DEAP logbook, as in ``logbook.select("gen", "max", "avg")``."""
        return self.history.to_logbook()

    @cached_property
    def _kept_genomes(self) -> KeptGenomes | None:
        return self._stored_run.load_genomes(self)

    def _require_kept_genomes(self) -> KeptGenomes:
        if self._kept_genomes is None:
            raise DevDynError(
                f"{self.folder} has no {GENOMES_FILE}, which holds the population and the "
                "champions. Extend the run by a generation to write it."
            )
        return self._kept_genomes

    @property
    def population(self) -> np.ndarray:
        """The last generation's genomes, fittest first, with shape ``(population, genes)``."""
        kept = self._require_kept_genomes()
        return kept.population[np.argsort(-kept.population_fitness, stable=True)]

    @property
    def population_fitness(self) -> np.ndarray:
        """The training fitness of each row of ``population``."""
        return -np.sort(-self._require_kept_genomes().population_fitness)

    @property
    def champion_generations(self) -> list[int]:
        """The generations that ``get_champion`` accepts, in increasing order."""
        generations = self._require_kept_genomes().champion_generations.tolist()
        return sorted({*generations, self.generations})

    def get_champion(self, generation: int | None = None) -> Policy:
        """Return the policy with the best training fitness in a generation.

        Args:
            generation: One of ``champion_generations``. They count from 1, as in ``history``.
                None selects ``champion``, which the final scoring chose on more lifetimes.

        Returns:
            A policy whose origin is the run's env.

        Raises:
            DevDynError: If the run did not keep the champion of ``generation``.
        """
        if generation is None:
            return self.champion
        generation = validate_integer("generation", generation, 1, self.generations)
        kept = self._require_kept_genomes()
        if generation == self.generations:
            genome = kept.population[kept.population_fitness.argmax()]
        elif generation in kept.champion_generations:
            genome = kept.champions[kept.champion_generations.searchsorted(generation)]
        else:
            nearest = min(self.champion_generations, key=lambda other: abs(other - generation))
            raise DevDynError(
                f"The run did not keep the champion of generation={generation}. The nearest that "
                f"it kept is {nearest}. evolve.run(champion_generations=...) keeps others."
            )
        policy = self.champion.with_genome(genome)
        policy.origin = self.champion.origin
        return policy

    def __getstate__(self) -> dict[str, Any]:
        """Omit the optimiser, which may be large or impossible to pickle."""
        omitted_names = "optimizer", "_restore_optimizer"
        return {name: value for name, value in vars(self).items() if name not in omitted_names}

    def plot(self, ax: Axes | None = None, *, label: str | None = None, color: Any = None) -> Axes:
        """Plot fitness by generation.

        Args:
            ax: The axes to draw on. By default, those of a new figure.
            label: The start of each line's entry in the legend. It replaces the title.
            color: A Matplotlib colour for all the lines, which then differ in their dashes.

        Returns:
            The axes.
        """
        validate_style(label, color)
        if ax is None:
            ax = pyplot.subplots(layout="constrained")[1]
        self.history.plot(ax, label, color)
        colour, text = "0.25" if color is None else color, format_label(label, "champion's test")
        ax.axhline(self.test_fitness, color=colour, linestyle="--", lw=1, label=text)
        if not label:
            ax.set_title(self._format_title(), parse_math=False)
        ax.legend(loc="lower right")
        return ax

    def as_dict(self) -> dict[str, Any]:
        """Return the fields that ``result.json`` holds."""
        names = (result_field.name for result_field in fields(self))
        return {name: getattr(self, name) for name in names if name != "folder"}

    def _format_title(self) -> str:
        settings = self.settings
        return f"{settings['env']}, {settings['controller']}, seed {settings['seed']}"

    def __str__(self) -> str:
        optimizer = self.settings["optimizer"]
        stop = EARLY_STOP_DESCRIPTIONS.get(self.stop_reason or "")
        rate = (self.steps + self.validation_steps) / self.seconds / 1e6
        validation = (
            f" and {self.validation_steps:,} of validation" if self.validation_steps else ""
        )
        lines = [
            f"{self._format_title()}: {self.generations:,} generations of {optimizer}"
            + (f", stopped {stop}" if stop else ""),
            f"Score         {self.score:,.3f}",
            f"Test fitness  {self.test_fitness:,.3f}  (on {self.test_lifetimes} new lifetimes)",
            f"Steps         {self.steps:,}{validation} in {self.seconds:,.1f} s "
            f"({rate:.3g} million a second, by the {self.route} route)",
        ]
        if self.route_reason:
            lines.append(f"The fused route was not used, because {self.route_reason}.")
        if self.folder:
            names = (name for name in RUN_FILES if (self.folder / name).exists())
            lines.append(f"Files in {self.folder}: {', '.join(names)}")
        return "\n".join(lines)


@cache
def _get_result_adapter() -> TypeAdapter[Result]:
    return TypeAdapter(Result)


def write_result_file(path: Path, result: Result) -> None:
    RESULT_FORMAT.write_json(path, result.as_dict())


def _parse_result_file(path: Path) -> Result:
    with RESULT_FORMAT.open_json(path) as content:
        result = _get_result_adapter().validate_json(json.dumps(content), strict=True)
        validate_integer("generations", result.generations, 1, MAX_GENERATIONS)
        if not result.seconds > 0:
            raise ValueError(f"seconds must be positive, got {result.seconds}")
        if missing := [name for name in REQUIRED_SETTINGS if name not in result.settings]:
            raise KeyError(missing[0])
    return result


def read_result(directory: Path, policy_class: type[Policy] | None = None) -> Result:
    """Read a run's result. ``policy_class`` is for a controller that has no registered name."""
    path = directory / RESULT_FILE
    # A run removes this file before it replaces the champion, so an unchanged mtime shows that the
    # two belong together.
    while path.is_file():
        with suppress(FileNotFoundError):
            modified_at = path.stat().st_mtime_ns
            result = _parse_result_file(path)
            result.folder, result._stored_run = directory, StoredRun(directory, policy_class)
            if path.stat().st_mtime_ns == modified_at:
                return result
    raise DevDynError(f"There is no finished run in {directory}: it has no {RESULT_FILE}.")


def load_result(folder: str | Path) -> Result:
    """Load a finished run, without its plugins.

    Args:
        folder: The run's directory, or its ``result.json``.

    Returns:
        The result. Extending the run later does not change its ``champion`` or ``history``.

    Raises:
        DevDynError: If there is no result there, or the file is damaged.
    """
    path = validate_path("folder", folder)
    return read_result(path.parent if path.name == RESULT_FILE else path)
