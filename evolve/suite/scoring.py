"""Testing one policy on a cell's fixed episodes, and the job that stores the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from devdyn_agents import Policy
from devdyn_envs import DevDynError
from evolve.evaluation import evaluate
from evolve.rollouts.origins import PASSIVE_WRAPPERS, convert_time_limit, detach_origin
from evolve.rollouts.resolution import open_env, validate_arguments
from evolve.runs.result import Result
from evolve.studies.directory import read_record, write_record
from evolve.studies.dispatch import WorkerCall
from evolve.studies.suite_definition import Cell, Suite
from evolve.suite.scores import DECIMAL_COUNT, RunScore
lazy from evolve.analysis.memory_swaps import memory_location

INTERFACE_ARGUMENTS = ("action_repeat", "action_mode", "observe_action", "observe_reward")
"""The env arguments that a method may choose. Any other would change the task."""
RUN_SCORE_KIND = "benchmark-run"
MIN_ANALYSED_SCORE = 0.25
"""A champion nearer to the memoryless floor has too little memory to locate."""
WITHIN_ROUND_TASKS = ("TMaze", "DoubleTMaze", "Flexibility")
"""``memory_location`` intervenes between rounds, when these tasks have nothing to remember."""
_RUN_SCORE = TypeAdapter(RunScore)


def validate_interface_arguments(env_args: Any) -> dict[str, Any]:
    arguments = validate_arguments("env_args", env_args)
    if other_names := arguments.keys() - set(INTERFACE_ARGUMENTS):
        raise DevDynError(
            f"env_args may set only {', '.join(INTERFACE_ARGUMENTS)}, since the suite fixes the "
            f"tasks, got {min(other_names)!r}."
        )
    return arguments


def get_origin_arguments(policy: Any) -> dict[str, Any]:
    """Return the interface arguments that ``policy`` records it was trained with.

    Raises:
        DevDynError: If it was trained on a held-out variant, or under a wrapper.
    """
    if not (isinstance(policy, Policy) and policy.origin):
        return {}
    origin = convert_time_limit(policy.origin)
    if origin.env_args.get("held_out"):
        raise DevDynError("policy was trained with held_out=True, which the suite keeps for tests.")
    if wrappers := [name for name in origin.wrappers if name not in PASSIVE_WRAPPERS]:
        raise DevDynError(
            f"policy was trained under {', '.join(wrappers)}, but the suite's envs have no "
            "wrappers. Pass an object whose act method applies the same transformation."
        )
    return {name: value for name, value in origin.env_args.items() if name in INTERFACE_ARGUMENTS}


def count_run_steps(result: Result) -> tuple[int, int]:
    """Return the training steps and the selection steps that ``result`` records."""
    steps = int(result.history["steps"][-1])
    return steps, result.steps - steps + result.validation_steps


class RunSpec(NamedTuple):
    """One run of a method, and how its policy is tested."""

    suite: Suite
    cell: Cell
    seed: int
    env_args: dict[str, Any]
    """The method's interface arguments. They update those of the policy's origin."""
    num_envs: int | None = None
    locates_memory: bool = False

    def __str__(self) -> str:
        return f"{self.cell.name}, seed {self.seed}"


def score_policy(policy: Any, spec: RunSpec, steps: int, selection_steps: int = 0) -> RunScore:
    """Evaluate ``policy`` on the cell of ``spec``, and on its held-out variant if it has one."""
    cell, interface_arguments = spec.cell, get_origin_arguments(policy) | spec.env_args
    env_args = cell.env_args | interface_arguments
    policy = detach_origin(policy) if isinstance(policy, Policy) else policy
    mean_return, success_rate = _measure_policy(policy, spec, env_args)
    held_out_return = held_out_success_rate = None
    if cell.has_held_out_variant:
        held_out_return, held_out_success_rate = _measure_policy(
            policy, spec, env_args | {"held_out": True}
        )
    is_analysed = (
        spec.locates_memory
        and cell.task not in WITHIN_ROUND_TASKS
        and cell.anchors
        and cell.anchors.normalize_return(mean_return) >= MIN_ANALYSED_SCORE
    )
    return RunScore(
        task=cell.task,
        difficulty=cell.difficulty,
        seed=spec.seed,
        mean_return=mean_return,
        success_rate=success_rate,
        held_out_return=held_out_return,
        held_out_success_rate=held_out_success_rate,
        steps=steps,
        selection_steps=selection_steps,
        genes=policy.genes if isinstance(policy, Policy) else None,
        env_args=interface_arguments,
        memory=_locate_memory(policy, spec, env_args) if is_analysed else None,
    )


def _measure_policy(
    policy: Any, spec: RunSpec, env_args: dict[str, Any]
) -> tuple[float, float | None]:
    """Return the mean return and the success rate."""
    evaluation = evaluate(
        policy,
        spec.cell.env_id,
        env_args=env_args,
        lifetimes=spec.suite.test_episode_count,
        seed=spec.suite.test_seed,
        num_envs=spec.num_envs,
        workers=1,
        progress=False,
    )
    rate = evaluation.success_rate
    mean_return = round(evaluation.mean_return.mean, DECIMAL_COUNT)
    return mean_return, round(rate.mean, DECIMAL_COUNT) if rate else None


def _locate_memory(policy: Any, spec: RunSpec, env_args: dict[str, Any]) -> str:
    with open_env(spec.cell.env_id, env_args) as env:
        location = memory_location(policy, env, seed=spec.suite.test_seed)
    return location.carrier or ("distributed" if location.has_memory else "none")


@dataclass
class ScoringJob:
    """One worker call that returns a ``RunScore``. With ``path``, the result is stored there."""

    spec: RunSpec
    call: WorkerCall
    path: Path | None = None
    policy_path: Path | None = None
    score: RunScore | None = None
    is_cached: bool = False

    def __str__(self) -> str:
        return str(self.spec)

    def start(self) -> WorkerCall | None:
        if self.path and self.path.exists():
            try:
                self.score = read_record(self.path, RUN_SCORE_KIND, _RUN_SCORE)
            except DevDynError as error:
                raise type(error)(f"{error} Delete that file to recompute it.") from None
            self.is_cached = True
            return None
        return self.call

    def handle_result(self, result: Any) -> None:
        self.score = result
        if self.path:
            write_record(self.path, RUN_SCORE_KIND, result.model_dump())

    def record_failure(self, cause: str) -> None:
        """Store nothing: the method's scores file lists the failures."""


class ScoredRuns(NamedTuple):
    """The fields of ``BenchmarkResult`` that come from a method's jobs."""

    runs: list[RunScore]
    failures: dict[str, str]
    policy_paths: dict[str, dict[int, Path]]


def collect_results(jobs: Sequence[ScoringJob], failures: dict[str, str]) -> ScoredRuns:
    policy_paths: dict[str, dict[int, Path]] = {}
    for job in jobs:
        if job.policy_path and job.policy_path.exists():
            policy_paths.setdefault(job.spec.cell.name, {})[job.spec.seed] = job.policy_path
    return ScoredRuns([job.score for job in jobs if job.score], failures, policy_paths)
