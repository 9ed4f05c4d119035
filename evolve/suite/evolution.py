"""Evolving a method on the suite: a study, and then a scoring job for each champion."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from devdyn_envs import DevDynError
from devdyn_envs.common.validation import format_validation_error
from evolve.runs.components import open_components
from evolve.runs.config import RunConfig
from evolve.runs.result import CHAMPION_FILE
from evolve.studies.directory import StudyDirectory, StudyRun
from evolve.studies.dry_run import DryRunEstimate
from evolve.studies.expansion import expand_study
from evolve.studies.model import Study
from evolve.studies.runner import run_studies
from evolve.studies.schema import StudyFile
from evolve.studies.suite_definition import Cell
from evolve.studies.worker import verify_identity
from evolve.suite.scores import RunScore, get_label_stem
from evolve.suite.scoring import (
    RunSpec,
    ScoredRuns,
    ScoringJob,
    collect_results,
    count_run_steps,
    score_policy,
)

STUDY_DIRECTORY = "study"


def group_specs(specs: Sequence[RunSpec]) -> dict[Cell, list[RunSpec]]:
    groups: dict[Cell, list[RunSpec]] = {}
    for spec in specs:
        groups.setdefault(spec.cell, []).append(spec)
    return groups


def build_study(label: str, settings: dict[str, Any], specs: Sequence[RunSpec]) -> Study:
    """Return the study of ``specs``, with a condition for each of ``group_specs``, in order.

    ``settings`` holds the method's keys of a study file, such as ``controller``.
    """
    suite = specs[0].suite
    conditions = [
        {
            "task": cell.env_id,
            "env_args": cell.env_args | cell_specs[0].env_args,
            "seeds": [spec.seed for spec in cell_specs],
        }
        for cell, cell_specs in group_specs(specs).items()
    ]
    content = settings | {"max_steps": suite.max_steps, "conditions": conditions, "label": label}
    content |= {"title": f"Suite {suite.name}: {label}"[:200], "measure": "test_mean_return"}
    try:
        file = StudyFile.model_validate(content)
    except ValidationError as error:
        raise DevDynError(format_validation_error(error)) from None
    return expand_study(file, get_label_stem(label), locates_errors=False)


def _score_champion(
    config: RunConfig, key: str, genome: np.ndarray, spec: RunSpec, steps: int, selection_steps: int
) -> RunScore:
    with open_components(config) as components:
        verify_identity(components, key)
        champion = components.controller.with_genome(genome)
    return score_policy(champion, spec, steps, selection_steps)


def _create_scoring_job(run: StudyRun, spec: RunSpec) -> ScoringJob:
    result, config = run.load_result(), run.config
    genome, step_counts = result.champion.genome, count_run_steps(result)
    call = partial(_score_champion, config, run.condition.key, genome, spec, *step_counts)
    file_name = f"benchmark-{spec.suite.name}{'-memory' if spec.locates_memory else ''}.json"
    return ScoringJob(spec, call, run.path / file_name, run.path / CHAMPION_FILE)


def evolve_method(
    study: Study, specs: Sequence[RunSpec], output_directory: Path, **options: Any
) -> ScoredRuns | DryRunEstimate:
    """Run what ``output_directory`` lacks of ``study``, which ``build_study`` made of ``specs``.

    ``options`` are the keywords of ``run_studies``.
    """
    directory = StudyDirectory(output_directory / STUDY_DIRECTORY)
    jobs: list[ScoringJob] = []
    failures: dict[str, str] = {}

    def list_scoring_jobs() -> list[ScoringJob]:
        for condition, cell_specs in zip(
            study.conditions, group_specs(specs).values(), strict=True
        ):
            for spec in cell_specs:
                run = directory.get_run(condition, spec.seed)
                try:
                    if run.directory.is_finished():
                        jobs.append(_create_scoring_job(run, spec))
                except DevDynError as error:
                    failures[str(run)] = f"{error} Delete {run.path} to repeat the run."
        return jobs

    summary = run_studies([study], directory.path, list_final_jobs=list_scoring_jobs, **options)
    if isinstance(summary, DryRunEstimate):
        return summary
    return collect_results(jobs, failures | summary.failures)
