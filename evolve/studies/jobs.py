"""The jobs that a study directory still needs. Each is a sequence of calls to a worker."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from devdyn_envs.common.errors import DevDynError, FileFormatError
from evolve.runs.checkpoint import Checkpoint
from evolve.runs.result import Result
from evolve.studies import worker
from evolve.studies.directory import (
    TEMPLATE_RECORD_KIND,
    StudyDirectory,
    StudyRun,
    TestResults,
    write_record,
)
from evolve.studies.dispatch import WorkerCall
from evolve.studies.model import Study
from evolve.studies.schema import TemplateSpec, TestSpec

TIME_SLICE_SECONDS = 5.0
"""The approximate time for which a worker advances a run before it returns a checkpoint."""


class RunJob(NamedTuple):
    """Evolves one run in time slices, then tests its champion."""

    run: StudyRun
    needs_evolution: bool
    tests: dict[str, TestSpec]
    """The tests that have no stored result, by key."""
    device: str

    def __str__(self) -> str:
        return str(self.run)

    @property
    def merge_key(self) -> str | None:
        """Jobs with one key can share a worker's lanes. A GPU's launches are merged later."""
        return self.run.condition.key if self.needs_evolution and self.device == "cpu" else None

    def start(self) -> WorkerCall | None:
        try:
            if self.needs_evolution:
                return self._create_evolution_call(self.run.directory.read_checkpoint())
            result = self.run.load_result()
            # A damaged file must fail the job before a worker repeats its tests.
            self.run.load_test_results()
        except DevDynError as error:
            raise FileFormatError(f"{error} Delete that file to recompute it.") from None
        return self._create_test_call(result)

    def handle_result(
        self, result: Checkpoint | worker.FinishedRun | TestResults
    ) -> WorkerCall | None:
        if isinstance(result, Checkpoint):
            self.run.directory.save_checkpoint(result)
            return self._create_evolution_call(result)
        if isinstance(result, worker.FinishedRun):
            self.run.save_outputs(result.output_files)
            self.run.save_result(result.result)
            return self._create_test_call(result.result)
        self.run.add_test_results(result)
        return None

    def record_failure(self, cause: str) -> None:
        self.run.save_failure(cause)

    def _create_evolution_call(self, checkpoint: Checkpoint | None) -> WorkerCall:
        config, key = self.run.config, self.run.condition.key
        return worker.TimeSlice(config, key, checkpoint, TIME_SLICE_SECONDS, self.device)

    def _create_test_call(self, result: Result) -> WorkerCall | None:
        if not self.tests:
            return None
        config, key, genome = self.run.config, self.run.condition.key, result.champion.genome
        return partial(worker.run_tests, config, key, genome, result.test_seed, self.tests)


class TemplateJob(NamedTuple):
    """Runs one of Jakobi's two template experiments."""

    path: Path
    spec: TemplateSpec
    experiment_number: int

    def __str__(self) -> str:
        return f"Jakobi's experiment {self.experiment_number}, {self.spec.runs:,} runs"

    def start(self) -> WorkerCall:
        return partial(worker.run_template_experiment, self.spec, self.experiment_number)

    def handle_result(self, result: dict[str, Any]) -> None:
        write_record(self.path, TEMPLATE_RECORD_KIND, result)

    def record_failure(self, cause: str) -> None:
        """Store nothing: the report counts the experiment as unfinished."""


type StudyJob = RunJob | TemplateJob


def _create_run_job(run: StudyRun, tests: dict[str, TestSpec], device: str) -> RunJob | None:
    """Return the job that completes ``run`` and its ``tests``, or None if they are complete."""
    if not run.directory.is_finished():
        return RunJob(run, True, tests, device)
    try:
        run.load_result()
        stored_results = run.load_test_results()
    except DevDynError:
        # The job fails on the same file, and reports its name.
        return RunJob(run, False, tests, device)
    missing_tests = {key: test for key, test in tests.items() if key not in stored_results}
    return RunJob(run, False, missing_tests, device) if missing_tests else None


def list_pending_jobs(
    studies: Sequence[Study], directory: StudyDirectory, device: str = "cpu"
) -> list[StudyJob]:
    """Return the jobs whose results ``directory`` lacks.

    Conditions are interleaved, so that an interrupted study has some seeds of every condition.
    """
    runs: dict[Path, StudyRun] = {}
    tests_by_run: dict[Path, dict[str, TestSpec]] = defaultdict(dict)
    for study in studies:
        for condition in study.conditions:
            tests = {condition.get_test_key(test): test for test in study.tests}
            for seed in condition.seeds:
                run = directory.get_run(condition, seed)
                runs.setdefault(run.path, run)
                tests_by_run[run.path].update(tests)
    queues: dict[str, list[StudyJob]] = defaultdict(list)
    for path, run in runs.items():
        if job := _create_run_job(run, tests_by_run[path], device):
            queues[run.condition.key].append(job)
    for spec in filter(None, (study.templates for study in studies)):
        for number, path in directory.get_template_paths(spec).items():
            if not path.exists():
                queues[str(path)] = [TemplateJob(path, spec, number)]
    return [job for jobs in zip_longest(*queues.values()) for job in jobs if job]
