"""``evolve.benchmark``: scoring one method on the suite, and reporting it beside the baselines."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError

from devdyn_envs import DevDynError
from devdyn_envs.common.errors import OutputConflictError
from devdyn_envs.common.validation import (
    describe_validation_cause,
    validate_flag,
    validate_integer,
    validate_path,
)
from devdyn_envs.kernel.device import parse_device_name, validate_device
from evolve.interrupts import guard_interrupts
from evolve.processes import resolve_worker_count
from evolve.rollouts.resolution import validate_arguments
from evolve.runs.directory import lock_directory
from evolve.studies.dry_run import DryRunEstimate
from evolve.studies.executors import Scheduler
from evolve.studies.model import compute_digest
from evolve.studies.plugin_transfer import load_plugin_files
from evolve.studies.schema import Text
from evolve.studies.suite_definition import MAX_SEED_COUNT, Suite, load_suite
from evolve.suite.evolution import build_study, evolve_method
from evolve.suite.external import (
    Trainer,
    create_policy_jobs,
    create_training_jobs,
    run_scoring_jobs,
    validate_steps,
)
from evolve.suite.report import write_report
from evolve.suite.result import BenchmarkResult
from evolve.suite.scores import (
    MethodScores,
    get_scores_path,
    load_method_scores,
    save_method_scores,
)
from evolve.suite.scoring import RunSpec, ScoredRuns, ScoringJob, validate_interface_arguments
from evolve.suite.summary import MethodSummary

DEFAULT_OPTIMIZER = "snes"
"""The optimiser of the baselines, except NEAT."""
MAX_DEFAULT_LABEL_LENGTH = 100
_TEXT = TypeAdapter[str](Text, config={"strict": True})


@guard_interrupts()
def benchmark(
    controller: str | None = None,
    optimizer: str | None = None,
    *,
    controller_args: dict[str, Any] | None = None,
    optimizer_args: dict[str, Any] | None = None,
    encoding: str | None = None,
    encoding_args: dict[str, Any] | None = None,
    policy: Any = None,
    train: Trainer | None = None,
    steps: float | None = None,
    num_envs: int | None = None,
    env_args: dict[str, Any] | None = None,
    label: str | None = None,
    tasks: str | Sequence[str] | None = None,
    seeds: int | None = None,
    quick: bool = False,
    out: str | Path | None = None,
    plugins: Sequence[str | Path] = (),
    workers: int | None = None,
    scheduler: Scheduler | None = None,
    worker_timeout: float | None = None,
    device: str = "cpu",
    dry_run: bool = False,
    progress: bool = True,
) -> BenchmarkResult | DryRunEstimate:
    """Score a method on the benchmark suite, and write a report of every method in ``out``.

    The method is evolved here (``controller``, ``optimizer``), trained by ``train``, or already
    trained (``policy``). With none of those, only the report is written. The same call resumes.

    Args:
        controller: A registered controller's name. By default, the optimiser's, as for ``run``.
        optimizer: A registered optimiser's name. By default, ``"snes"``.
        controller_args: As for ``run``.
        optimizer_args: As for ``run``.
        encoding: A registered encoding's name. By default, the optimiser's.
        encoding_args: As for ``run``.
        policy: Anything that ``evaluate`` takes, or a list with one for each run. A policy that
            records its env is scored on that cell, and any other on each cell of ``tasks``.
        train: A function of ``(env, seed)``, called for each run. It returns ``(policy, steps)``,
            or with ``steps`` only the policy. A ``max_steps`` parameter receives the budget.
        steps: The simulation steps that trained each policy. Required with ``policy``.
        num_envs: Declares that those policies take batches, as for ``evaluate``.
        env_args: Any of ``action_repeat``, ``action_mode``, ``observe_action`` and
            ``observe_reward``.
        label: The method's name. Its scores replace any that ``out`` has under that label.
        tasks: A subset of the cells, such as ``["TMaze", "Foraging", "Inversion-easy"]``.
        seeds: The number of runs in each cell. By default, 5, or 3 with ``quick``.
        quick: Whether to use the reduced suite, whose scores are not comparable with full ones.
        out: The output directory. By default, ``runs/benchmark`` or ``runs/benchmark-quick``.
        plugins: Files that register names. They are loaded here and on every worker.
        workers: The number of local processes. By default, one for each core, but ``policy`` and
            ``train`` then run in this process.
        scheduler: As for ``study``.
        worker_timeout: As for ``study``.
        device: As for ``study``. Only evolution uses it.
        dry_run: Whether only to estimate the time of the evolution that is left.
        progress: Whether to show progress on standard error.

    Returns:
        The method's scores and the path of the report, or with ``dry_run`` the estimate.

    Raises:
        DevDynError: If an argument is invalid, or the arguments describe several kinds of method.
        OutputConflictError: If ``out`` has scores of another suite, or another process writes it.
        WorkerError: As for ``study``.
    """
    suite = load_suite(validate_flag("quick", quick))
    default_directory = Path("runs", "benchmark-quick" if quick else "benchmark")
    output_directory = default_directory if out is None else validate_path("out", out)
    settings = _collect_settings(
        {"controller": controller, "optimizer": optimizer, "encoding": encoding},
        {"controller": controller_args, "optimizer": optimizer_args, "encoding": encoding_args},
    )
    _check_method_arguments(
        settings,
        {"policy": policy, "train": train, "steps": steps, "num_envs": num_envs}
        | {"env_args": env_args or None, "label": label, "tasks": tasks, "seeds": seeds}
        | {"device": None if parse_device_name(device) == "cpu" else device}
        | {"dry_run": validate_flag("dry_run", dry_run) or None},
    )
    resolve_worker_count(workers)
    options: dict[str, Any] = {"workers": workers, "scheduler": scheduler}
    options |= {"worker_timeout": worker_timeout, "progress": validate_flag("progress", progress)}
    options["plugins"] = load_plugin_files(plugins)
    cells = suite.select_cells(tasks)
    env_args = _convert_to_json(validate_interface_arguments(env_args))
    seed_count = suite.seed_count if seeds is None else seeds
    specs = [
        RunSpec(suite, cell, suite.get_seed(cell, index), env_args, num_envs)
        for index in range(validate_integer("seeds", seed_count, 1, MAX_SEED_COUNT))
        for cell in cells
    ]
    step_count = None if steps is None else validate_steps(steps)
    run_method: Callable[[], Any] | None = None
    jobs: list[ScoringJob] = []
    if settings:
        label = _resolve_label(label, _describe_settings(settings, env_args))
        study = build_study(label, settings, specs)
        # A scheduler's workers may have a GPU where this process has none.
        options |= {"device": device if scheduler else validate_device(device), "dry_run": dry_run}
        run_method = partial(evolve_method, study, specs, output_directory, **options)
        if dry_run:
            return cast(DryRunEstimate, run_method())
    elif train is not None:
        label = _resolve_label(label, getattr(train, "__name__", "train"))
        jobs = create_training_jobs(train, step_count, label, specs, output_directory)
        run_method = partial(run_scoring_jobs, jobs, **options)
    elif policy is not None:
        assert step_count is not None
        label = _resolve_label(label, "policy")
        jobs = create_policy_jobs(policy, step_count, specs[0], None if tasks is None else cells)
        run_method = partial(run_scoring_jobs, jobs, **options)
    # Conflicting scores files fail before any work.
    previous = _load_previous_scores(output_directory, suite, label)
    with lock_directory(output_directory):
        if not (run_method and label):
            report = write_report(output_directory, suite)
            return BenchmarkResult(suite.name, suite.is_quick, None, report)
        result = _store_method(label, settings, run_method(), suite, output_directory)
    result.notes = _list_notes(result, previous, jobs, suite)
    return result


def _load_previous_scores(
    output_directory: Path, suite: Suite, label: str | None
) -> MethodScores | None:
    """Return the scores that a method with ``label`` will replace, if there are any."""
    for method in load_method_scores(output_directory, suite):
        if method.label != label:
            continue
        if not (path := get_scores_path(output_directory, method.label)).exists():
            raise OutputConflictError(
                f"A file that was copied to {path.parent} has the label {label!r}. Choose another "
                "label= (--label), or remove that file."
            )
        return method
    return None


def _list_notes(
    result: BenchmarkResult, previous: MethodScores | None, jobs: list[ScoringJob], suite: Suite
) -> list[str]:
    """Describe the stored results that the call reused, and those that it dropped."""
    notes = []
    if cached_paths := [job.path for job in jobs if job.is_cached and job.path]:
        notes.append(
            f"{len(cached_paths):,} of {len(jobs):,} runs were reused without calling train. To "
            f"repeat them, delete {cached_paths[0].parents[2]}."
        )
    keys = {(row["task"], row["difficulty"]) for row in result.runs}
    if names := [
        cell.name
        for cell in suite.cells
        if previous and previous.get_runs(cell) and (cell.task, cell.difficulty) not in keys
    ]:
        notes.append(
            f"This replaced the label's earlier scores, which also covered {', '.join(names)}. "
            "One call must cover all of a method's cells."
        )
    return notes


def _store_method(
    label: str, settings: dict[str, Any], scored: ScoredRuns, suite: Suite, output_directory: Path
) -> BenchmarkResult:
    method = MethodScores(
        label=label,
        suite=suite.name,
        settings=settings,
        runs=scored.runs,
        failures=scored.failures,
        devdyn_version=version("devdyn"),
    )
    save_method_scores(output_directory, method)
    summary = MethodSummary(method, suite)
    return BenchmarkResult(
        suite=suite.name,
        quick=suite.is_quick,
        label=label,
        report=write_report(output_directory, suite),
        exceeds_budget=summary.exceeds_budget,
        scores=summary.interquartile_means,
        runs=list(method.iterate_rows(suite)),
        policy_paths=scored.policy_paths,
        failures=scored.failures,
    )


def _collect_settings(names: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """Return an evolved method's keys of a study file, which are none for any other method."""
    settings: dict[str, Any] = {}
    for kind, name in names.items():
        if not isinstance(name, str | None):
            raise DevDynError(
                f"{kind} must be a registered name, got {name!r}. Workers load your own {kind} "
                "from a file that registers it: pass that file in plugins."
            )
        if name is not None:
            settings[kind] = name
        if values := validate_arguments(f"{kind}_args", arguments[kind]):
            settings[f"{kind}_args"] = _convert_to_json(values)
    if settings and not settings.keys() & {"controller", "optimizer"}:
        raise DevDynError(f"{min(settings)} requires controller or optimizer, got neither.")
    return settings and settings | {"optimizer": settings.get("optimizer", DEFAULT_OPTIMIZER)}


def _convert_to_json(value: Any) -> Any:
    """Return ``value`` with lists for tuples, and Python's numbers for NumPy's."""
    if isinstance(value, dict):
        return {key: _convert_to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_convert_to_json, value))
    return value.tolist() if hasattr(value, "tolist") else value


def _check_method_arguments(settings: dict[str, Any], arguments: dict[str, Any]) -> None:
    """Raise unless each of ``arguments`` that is not None applies to the kind of method."""
    names = {name for name, value in arguments.items() if value is not None}
    common = {"env_args", "label", "tasks"}
    if settings:
        kind, accepted = "controller or optimizer", common | {"seeds", "device", "dry_run"}
    elif "train" in names:
        kind, accepted = "train", common | {"train", "steps", "num_envs", "seeds"}
    elif "policy" in names:
        kind, accepted = "policy", common | {"policy", "steps", "num_envs"}
    elif names:
        raise DevDynError(f"{min(names)} requires one of controller, optimizer, policy and train.")
    else:
        return
    if unused := names - accepted:
        name = min(unused)
        raise DevDynError(f"{name} cannot be combined with {kind}, got {name}={arguments[name]!r}.")
    if kind == "policy" and "steps" not in names:
        raise DevDynError(
            "steps (--steps) is required with policy: the simulation steps that trained each one, "
            "such as 1e7, or 0 for a hand-written policy. To evolve one, pass --controller."
        )


def _describe_settings(settings: dict[str, Any], env_args: dict[str, Any]) -> str:
    """Return a label that differs for different settings, such as ``gru(neurons=16) + snes``."""

    def format_arguments(arguments: dict[str, Any]) -> str:
        pairs = (f"{name}={arguments[name]}" for name in sorted(arguments))
        return f"({', '.join(pairs)})" if arguments else ""

    parts = [
        settings.get(kind, "") + format_arguments(settings.get(f"{kind}_args", {}))
        for kind in ("controller", "optimizer", "encoding")
    ]
    parts.append(env_args and f"env{format_arguments(env_args)}")
    label = " + ".join(filter(None, parts))
    if len(label) <= MAX_DEFAULT_LABEL_LENGTH:
        return label
    return f"{label[:MAX_DEFAULT_LABEL_LENGTH]}… {compute_digest(label)[:6]}"


def _resolve_label(label: Any, default_label: str) -> str:
    try:
        return _TEXT.validate_python(default_label if label is None else label)
    except ValidationError as error:
        raise DevDynError(f"label: {describe_validation_cause(error)}") from None
