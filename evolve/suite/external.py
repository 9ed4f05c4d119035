"""Scoring policies that DevDyn does not evolve: given ones, and those of a training function."""

import inspect
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import TypeAdapter

from devdyn_agents import Policy
from devdyn_envs import DevDynError
from devdyn_envs.common.atomic_io import write_atomically
from devdyn_envs.common.validation import MAX_SEED, validate_integer
from devdyn_envs.core.task_names import shorten_env_id
from devdyn_envs.fingerprinting.versions import split_value_version
from evolve.progress import Progress
from evolve.rollouts.origins import describe_origin
from evolve.rollouts.resolution import BUILTIN_POLICY_NAMES, open_env, resolve_source
from evolve.runs.result import CHAMPION_FILE, RESULT_FILE, Result, load_result
from evolve.studies.directory import read_record, write_record
from evolve.studies.dispatch import run_jobs
from evolve.studies.executors import Scheduler, open_worker_pool
from evolve.studies.model import compute_digest, make_unique_if_unverifiable
from evolve.studies.plugin_transfer import PluginFile
from evolve.studies.schema import prefix_errors
from evolve.studies.suite_definition import DEFAULT_DIFFICULTY, Cell, Suite
from evolve.suite.input_files import Digests, have_inputs_changed, record_inputs
from evolve.suite.scores import RunScore, get_label_stem
from evolve.suite.scoring import (
    RunSpec,
    ScoredRuns,
    ScoringJob,
    collect_results,
    count_run_steps,
    get_origin_arguments,
    score_policy,
)

TRAINED_DIRECTORY, POLICY_FILE, SCORE_FILE = "trained", "policy.npz", "score.json"
INPUTS_FILE, INPUTS_KIND = "inputs.json", "benchmark-inputs"
_INPUTS = TypeAdapter(dict[str, str | None])

type Trainer = Callable[..., Any]
"""Maps an env and a seed to a policy, or to a policy and its training steps."""


def validate_steps(steps: Any) -> int:
    """Return ``steps`` as an integer. A whole float, such as ``1e7``, is accepted."""
    is_whole_float = isinstance(steps, float) and steps.is_integer()
    return validate_integer("steps", int(steps) if is_whole_float else steps, 0, MAX_SEED)


def _count_steps(source: Any, reported_steps: int) -> tuple[int, int]:
    """Return the training and selection steps, which are at least those that a run records."""
    if isinstance(source, str | os.PathLike) and source not in BUILTIN_POLICY_NAMES:
        path = Path(source).expanduser()
        directory = path.parent if path.name == CHAMPION_FILE else path
        if (directory / RESULT_FILE).is_file():
            source = load_result(directory)
    steps, selection_steps = count_run_steps(source) if isinstance(source, Result) else (0, 0)
    return max(steps, reported_steps), selection_steps


def _find_origin_cell(policy: Any, suite: Suite) -> Cell | None:
    if not (isinstance(policy, Policy) and policy.origin):
        return None
    task = shorten_env_id(policy.origin.env_id)
    has_levels = any(cell.task == task and cell.has_held_out_variant for cell in suite.cells)
    default_difficulty = "easy" if has_levels else DEFAULT_DIFFICULTY
    return suite.get_cell(task, policy.origin.env_args.get("difficulty", default_difficulty))


def _identify_policy(policy: Any) -> object:
    if isinstance(policy, Policy) and policy.genes:
        return type(policy), policy.genome.tobytes()
    return policy if isinstance(policy, str) else id(policy)


def create_policy_jobs(
    sources: Any, steps: int, template: RunSpec, cells: list[Cell] | None
) -> list[ScoringJob]:
    """Return a job for each policy on the cell of its origin, or else on each of ``cells``.

    A policy's ``seed`` is its index among those of its cell.
    """
    jobs, policy_counts = [], Counter[Cell]()
    seen_policies: set[tuple[Cell, object]] = set()
    for index, source in enumerate(sources if isinstance(sources, list | tuple) else [sources]):
        with prefix_errors(source if isinstance(source, str | Path) else f"policy[{index}]"):
            policy = resolve_source(source)
            get_origin_arguments(policy)
            origin_cell = _find_origin_cell(policy, template.suite)
            step_counts = _count_steps(source, steps)
            if origin_cell and cells and origin_cell not in cells:
                raise DevDynError(f"it was trained on {origin_cell.name}, which tasks omits.")
            if not (origin_cell or cells):
                raise DevDynError(
                    "tasks (--task) is required for a policy that does not record its env, such "
                    'as tasks=["TMaze", "Foraging-easy"].'
                )
            for cell in [origin_cell] if origin_cell else cells or []:
                # A repeated policy would pass for an independent run, and narrow the intervals.
                if (key := (cell, _identify_policy(policy))) in seen_policies:
                    raise DevDynError(f"it repeats an earlier policy for {cell.name}.")
                seen_policies.add(key)
                spec = template._replace(cell=cell, seed=policy_counts[cell])
                policy_counts[cell] += 1
                jobs.append(ScoringJob(spec, partial(score_policy, policy, spec, *step_counts)))
    if not jobs:
        raise DevDynError(f"policy must contain at least one policy, got {sources!r}.")
    return jobs


def _train_and_score(
    train: Trainer, spec: RunSpec, steps: int | None
) -> tuple[RunScore, bytes | None]:
    """Return the score of a new policy, and its file's content if it is a ``Policy``."""
    takes_budget = "max_steps" in inspect.signature(train).parameters
    keywords = {"max_steps": spec.suite.max_steps} if takes_budget else {}
    with open_env(spec.cell.env_id, spec.cell.env_args | spec.env_args) as env:
        origin, policy = describe_origin(env), train(env, spec.seed, **keywords)
    if isinstance(policy, tuple) and len(policy) == 2:
        policy, steps = policy
    if steps is None:
        raise DevDynError(
            "train must return (policy, steps), with the simulation steps that it used, unless "
            f"steps is given, got a {type(policy).__name__}."
        )
    step_counts = _count_steps(policy, validate_steps(steps))
    # A path resolves here, so that the checks of its origin and its interface arguments apply.
    policy = resolve_source(policy)
    score = score_policy(policy, spec, *step_counts)
    if not (isinstance(policy, Policy) and policy.genes):
        return score, None
    saved_policy = policy.with_genome(policy.genome)
    saved_policy.origin = policy.origin or origin
    with TemporaryDirectory(prefix="devdyn-") as directory:
        saved_policy.save(Path(directory, POLICY_FILE))
        return score, Path(directory, POLICY_FILE).read_bytes()


def _list_named_paths(train: Trainer) -> list[str]:
    """Return the files that ``train`` names, which native code may read with no audit event."""
    return [os.path.relpath(path) for path in split_value_version(train)[1]]


def _run_training(
    train: Trainer, spec: RunSpec, steps: int | None
) -> tuple[RunScore, bytes | None, Digests]:
    """Return the results of ``_train_and_score``, and the digests of the files that it read."""
    with record_inputs() as recorder:
        results = _train_and_score(train, spec, steps)
    for path in _list_named_paths(train):
        recorder.add_path(path)
    return *results, recorder.digests


def _find_run_directory(stem: Path, train: Trainer) -> Path:
    """Return the first numbered directory that is new, or whose runs' inputs are unchanged."""
    named_paths = _list_named_paths(train)

    def is_current(directory: Path) -> bool:
        paths = directory.glob(f"*/*/{INPUTS_FILE}")
        records = [read_record(path, INPUTS_KIND, _INPUTS) for path in paths]
        return not have_inputs_changed(records, named_paths)

    return next(filter(is_current, (Path(f"{stem}-{number}") for number in count(1))))


@dataclass
class TrainingJob(ScoringJob):
    """Also stores the trained policy and the digests of its input files, beside its score."""

    def handle_result(self, result: tuple[RunScore, bytes | None, Digests]) -> None:
        score, policy_content, digests = result
        if self.path:
            write_record(self.path.with_name(INPUTS_FILE), INPUTS_KIND, digests)
        if policy_content and self.policy_path:
            self.policy_path.parent.mkdir(parents=True, exist_ok=True)
            with write_atomically(self.policy_path) as temporary_path:
                temporary_path.write_bytes(policy_content)
        super().handle_result(score)


def create_training_jobs(
    train: Trainer, steps: int | None, label: str, specs: Sequence[RunSpec], output_directory: Path
) -> list[ScoringJob]:
    """Return a job for each of ``specs``. Results last until ``train`` or its inputs change."""
    try:
        inspect.signature(train).bind_partial(None, None)
    except TypeError, ValueError:
        raise DevDynError(f"train must be a function of (env, seed), got {train!r}.") from None
    version, first = split_value_version(train)[0], specs[0]
    parts = [version, steps, first.suite.name, first.env_args, first.num_envs, first.locates_memory]
    key = make_unique_if_unverifiable(compute_digest(parts), version)
    stem = output_directory / TRAINED_DIRECTORY / f"{get_label_stem(label)}-{key}"
    directory = _find_run_directory(stem, train)
    jobs: list[ScoringJob] = []
    for spec in specs:
        run_directory = directory / spec.cell.name / f"seed-{spec.seed}"
        call = partial(_run_training, train, spec, steps)
        jobs.append(
            TrainingJob(spec, call, run_directory / SCORE_FILE, run_directory / POLICY_FILE)
        )
    return jobs


def run_scoring_jobs(
    jobs: Sequence[ScoringJob],
    *,
    workers: int | None,
    scheduler: Scheduler | None,
    worker_timeout: float | None,
    plugins: Sequence[PluginFile],
    progress: bool,
) -> ScoredRuns:
    """Run ``jobs`` in this process, unless ``workers`` is above 1 or there is a ``scheduler``.

    Here, a user's policy need not be picklable, and an error propagates with its traceback.
    """
    failures: dict[str, str] = {}
    if scheduler is None and workers in (None, 1):
        with Progress("Run", len(jobs), progress) as progress_bar:
            for finished_count, job in enumerate(jobs, 1):
                with prefix_errors(job):
                    if call := job.start():
                        job.handle_result(call())
                progress_bar.update(finished_count)
    else:
        with open_worker_pool(workers, scheduler, worker_timeout) as pool:
            failures = run_jobs("Run", jobs, pool, plugins, progress)
    return collect_results(jobs, failures)
