"""A run's directory, which one process writes at a time and no other run overwrites."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
lazy from matplotlib.figure import Figure

from devdyn_agents import Policy
from devdyn_envs.common.atomic_io import TEMPORARY_FILE_GLOB
from devdyn_envs.common.errors import DevDynError, OutputConflictError
from evolve.runs.checkpoint import Checkpoint
from evolve.runs.history import History
from evolve.runs.identity import RunIdentity, describe_mismatch
from evolve.runs.media import RunMedia
from evolve.runs.result import (
    CHAMPION_FILE,
    CHECKPOINT_FILE,
    GENOMES_FILE,
    LOG_FILE,
    RESULT_FILE,
    RUN_FILES,
    Result,
    compute_result_digest,
    read_result,
    write_result_file,
)
from evolve.runs.stopping import StopRules

OUTPUT_DIRECTORY_HINT = "Choose another directory with out= (--out)."


@contextmanager
def lock_directory(path: Path) -> Iterator[None]:
    """Create the directory ``path``, and be its only writer until the block ends."""
    if path.exists() and not path.is_dir():
        raise OutputConflictError(f"{path} is a file, not a directory.")
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / ".lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise OutputConflictError(
            f"Another run is writing to {path}, or a killed one left its lock file on a file "
            f"system without flock. If none is running on any host, delete {lock.lock_file}. "
            f"{OUTPUT_DIRECTORY_HINT}"
        ) from None
    except OSError as error:
        error.filename = error.filename or lock.lock_file
        raise
    try:
        remove_temporary_files(path)
        yield
    finally:
        lock.release()


def remove_temporary_files(directory: Path) -> None:
    """Delete what a killed process left in ``directory``. The caller must hold the lock."""
    for path in directory.glob(TEMPORARY_FILE_GLOB):
        path.unlink()


class RunDirectory:
    """The files of one run, whether ``evolve.run`` or a study made it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._logged_row_count = self._log_size = 0

    def lock(self) -> AbstractContextManager[None]:
        return lock_directory(self.path)

    def has_file(self, name: str) -> bool:
        return (self.path / name).exists()

    def is_finished(self) -> bool:
        """Return whether there is a result, with its champion and a source for its history."""
        has_history = self.has_file(LOG_FILE) or self.has_file(CHECKPOINT_FILE)
        return self.has_file(RESULT_FILE) and self.has_file(CHAMPION_FILE) and has_history

    def has_unfitted_schedule(self) -> bool:
        """Return whether the stored run began under a default schedule that was not compressed."""
        if checkpoint := self.read_checkpoint():
            return not checkpoint.fits_schedule
        return self.has_file(RESULT_FILE) and not read_result(self.path).platforms

    def read_checkpoint(self) -> Checkpoint | None:
        path = self.path / CHECKPOINT_FILE
        return Checkpoint.read(path) if path.exists() else None

    def find_result(
        self, identity: RunIdentity, rules: StopRules, policy_class: type[Policy]
    ) -> Result | None:
        """Return the result if ``rules`` end the run there, and raise if another is stored here."""
        if not self.has_file(RESULT_FILE):
            return None
        result = read_result(self.path, policy_class)
        stored_identity = RunIdentity(result.settings, result.behaviours)
        self._check_same_run(stored_identity, result.generations, identity, rules.generations)
        if not self.is_finished():
            return None
        has_reached_target = result.stop_reason == "target_fitness"
        checkpoint = self.read_checkpoint() if rules.can_stop_early or has_reached_target else None
        if checkpoint is None or len(checkpoint.history) != result.generations:
            return result if result.generations == rules.generations else None
        self._check_step_budget(checkpoint.history, rules)
        reason = rules.find_reason(result.generations, checkpoint.step_count, checkpoint.stop_state)
        # Reaching the target adds a finalist, so the scoring may differ.
        return result if reason and (reason == "target_fitness") == has_reached_target else None

    def find_checkpoint(self, identity: RunIdentity, rules: StopRules) -> Checkpoint | None:
        """Return this run's checkpoint, or None if it has not started. Raise for another run."""
        if checkpoint := self.read_checkpoint():
            completed_count = len(checkpoint.history)
            self._check_same_run(checkpoint.identity, completed_count, identity, rules.generations)
            self._check_step_budget(checkpoint.history, rules)
        elif name := next(filter(self.has_file, RUN_FILES), None):
            raise OutputConflictError(
                f"{self.path} contains {name} but no {CHECKPOINT_FILE} to resume from. "
                f"{OUTPUT_DIRECTORY_HINT}"
            )
        return checkpoint

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        checkpoint.write(self.path / CHECKPOINT_FILE)
        self.save_log(checkpoint.history)

    def save_log(self, history: History) -> None:
        path = self.path / LOG_FILE
        # Appending is safe only if the file is as the previous call left it.
        is_intact = path.exists() and path.stat().st_size == self._log_size
        history.write(path, self._logged_row_count if is_intact else 0)
        self._logged_row_count, self._log_size = len(history), path.stat().st_size

    def save_result(self, result: Result, plot: bool = True) -> None:
        """Write the genomes, the plot and the result, and set ``result.folder``."""
        # The result is removed first and written last, so it never describes another champion.
        (self.path / RESULT_FILE).unlink(missing_ok=True)
        if plot:
            RunMedia(self.path).remove_outdated(has_earlier_result=self.has_file(CHAMPION_FILE))
        result.champion.save(self.path / CHAMPION_FILE)
        if result._kept_genomes:
            result._kept_genomes.write(self.path / GENOMES_FILE, compute_result_digest(result))
        if plot:
            figure = Figure(figsize=(8, 4.5), dpi=120, layout="constrained")
            result.plot(figure.subplots())
            RunMedia(self.path).save_plot(figure)
        write_result_file(self.path / RESULT_FILE, result)
        result.folder = self.path

    def repair_log(self, identity: RunIdentity, generations: int) -> None:
        """Rebuild a finished run's log from its checkpoint, if the two disagree."""
        try:
            checkpoint = self.read_checkpoint()
        except DevDynError:
            # A finished run needs no checkpoint. Result.history reports a damaged log.
            return
        if checkpoint is None or describe_mismatch(checkpoint.identity, identity):
            return
        history = History(checkpoint.history.to_array()[:generations])
        is_extending = len(checkpoint.history) > generations
        if not history.matches_file(self.path / LOG_FILE, allow_extra_rows=is_extending):
            with self.lock():
                self.save_log((self.read_checkpoint() or checkpoint).history)

    def _check_step_budget(self, history: History, rules: StopRules) -> None:
        if rules.max_steps and len(history) > 1 and history["steps"][-2] >= rules.max_steps:
            raise OutputConflictError(
                f"The run in {self.path} has already trained for {history['steps'][-1]:,.0f} "
                f"steps, more than max_steps={rules.max_steps:,}. {OUTPUT_DIRECTORY_HINT}"
            )

    def _check_same_run(
        self, stored: RunIdentity, completed_count: int, requested: RunIdentity, generations: int
    ) -> None:
        if mismatch := describe_mismatch(stored, requested):
            raise OutputConflictError(f"{self.path} contains {mismatch} {OUTPUT_DIRECTORY_HINT}")
        if completed_count > generations:
            raise OutputConflictError(
                f"The run in {self.path} has already completed {completed_count:,} generations, "
                f"more than generations={generations:,}. {OUTPUT_DIRECTORY_HINT}"
            )
