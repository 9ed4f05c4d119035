"""The functions that a worker runs. They use only their arguments, so no shared disk is needed."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from devdyn_envs.common.errors import OutputConflictError
from evolve.evaluation import evaluate
from evolve.optimizers.base import Optimizer
from evolve.rollouts.arena import Arena
from evolve.rollouts.resolution import open_env
from evolve.runs.checkpoint import Checkpoint
from evolve.runs.code_versions import compute_task_version
from evolve.runs.components import RunComponents, open_components
from evolve.runs.config import RunConfig
from evolve.runs.identity import RunIdentity, compute_run_identity, describe_mismatch
from evolve.runs.loop import EvolutionLoop, iterate_chunks
from evolve.runs.merging import SharedClock, can_merge, iterate_merged_chunks
from evolve.runs.plugin_invoker import call_plugin
from evolve.runs.requests import SCORING_EPISODES
from evolve.runs.result import Result
from evolve.studies.directory import TestResults
from evolve.studies.model import compute_run_key, compute_test_key, get_test_env
from evolve.studies.plugin_transfer import VersionMismatchError
from evolve.studies.schema import TemplateSpec, TestSpec
lazy from evolve.open_ended.experiments import experiment_1, experiment_2

VERSION_MISMATCH = (
    "This process has another version of DevDyn, of a plugin, or of a value that a plugin reads, "
    "than the study was planned with. A value that is drawn without a seed differs in each process."
)
SAMPLE_SECONDS = 0.2


@dataclass
class FinishedRun:
    result: Result
    output_files: dict[str, bytes]
    """What ``Optimizer.write_outputs`` wrote, by relative path."""


def _collect_output_files(optimizer: Optimizer) -> dict[str, bytes]:
    if getattr(optimizer.write_outputs, "__func__", None) is Optimizer.write_outputs:
        return {}
    with TemporaryDirectory(prefix="devdyn-") as name:
        directory = Path(name)
        call_plugin(optimizer, optimizer.write_outputs, directory)
        paths = filter(Path.is_file, directory.rglob("*"))
        return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def verify_identity(components: RunComponents, key: str) -> RunIdentity:
    """Return the identity, or raise unless it is the one that the study planned as ``key``."""
    identity = compute_run_identity(components)
    if not key.startswith(compute_run_key(identity, components.config)):
        raise VersionMismatchError(VERSION_MISMATCH)
    return identity


@dataclass(frozen=True)
class TimeSlice:
    """The call that advances a run for about ``seconds``, or to its end."""

    config: RunConfig
    key: str
    checkpoint: Checkpoint | None
    seconds: float
    device: str

    def __call__(self) -> Checkpoint | FinishedRun:
        return run_time_slices([self])[0]


def run_time_slices(
    slices: Sequence[TimeSlice], thread_count: int = 1
) -> list[Checkpoint | FinishedRun]:
    """Advance runs of one condition together, each with the result that it has alone.

    Returns:
        A value for each of ``slices``, or an empty list if there are several and they cannot merge.
    """
    with ExitStack() as stack:
        first = stack.enter_context(open_components(slices[0].config))
        arena = stack.enter_context(
            Arena(first.env, first.controller, thread_count, device=slices[0].device)
        )
        if len(slices) > 1 and not can_merge(first, arena):
            return []
        others = (stack.enter_context(open_components(each.config)) for each in slices[1:])
        runs = [
            (components, _verify_checkpoint(components, each), each.checkpoint)
            for components, each in zip([first, *others], slices, strict=True)
        ]
        arena.warm_up()
        clock = SharedClock(len(runs))
        loops = [EvolutionLoop(*run, creates_checkpoints=True, clock=clock) for run in runs]
        return _advance_loops(loops, arena, clock, perf_counter() + slices[0].seconds)


def _verify_checkpoint(components: RunComponents, time_slice: TimeSlice) -> RunIdentity:
    identity, checkpoint = verify_identity(components, time_slice.key), time_slice.checkpoint
    if checkpoint and checkpoint.identity != identity:
        mismatch = describe_mismatch(checkpoint.identity, identity) or "another run."
        raise OutputConflictError(
            f"checkpoint.npz contains {mismatch} Delete it to restart the run."
        )
    return identity


def _advance_loops(
    loops: list[EvolutionLoop], arena: Arena, clock: SharedClock, deadline: float
) -> list[Checkpoint | FinishedRun]:
    finished: dict[EvolutionLoop, FinishedRun] = {}
    is_due = False
    while (active := [loop for loop in loops if loop not in finished]) and not is_due:
        clock.run_count = len(active)
        is_merged = len(active) > 1
        chunks = (
            iterate_merged_chunks(active, arena) if is_merged else iterate_chunks(active[0], arena)
        )
        for _ in chunks:
            if perf_counter() > deadline and all(loop.can_checkpoint for loop in active):
                is_due = True
                break
        for loop in active:
            if loop.is_finished:
                result = loop.create_result(arena)
                finished[loop] = FinishedRun(
                    result, _collect_output_files(loop.components.optimizer)
                )
    return [finished.get(loop) or loop.create_checkpoint() for loop in loops]


def run_tests(
    config: RunConfig, key: str, genome: np.ndarray, test_seed: int, tests: dict[str, TestSpec]
) -> TestResults:
    """Evaluate a champion in each test, on the run's test seeds."""
    with open_components(config) as components:
        verify_identity(components, key)
        champion = components.controller.with_genome(genome)
    results = {}
    for test_key, test in tests.items():
        with open_env(*get_test_env(config, test)) as env:
            if not test_key.startswith(compute_test_key(test, compute_task_version(env))):
                raise VersionMismatchError(VERSION_MISMATCH)
            evaluation = evaluate(
                champion, env, lifetimes=test.lifetimes, seed=test_seed, workers=1, progress=False
            )
        results[test_key] = {
            "trial_fitness": evaluation.trial_fitness.mean,
            "mean_return": evaluation.mean_return.mean,
            "success_rate": evaluation.success_rate.mean if evaluation.success_rate else None,
        }
    return results


def run_template_experiment(spec: TemplateSpec, experiment_number: int) -> dict[str, Any]:
    """Run Jakobi's experiment 1 or 2, and return its comparison as JSON values."""
    run_experiment = (experiment_1, experiment_2)[experiment_number - 1]
    return run_experiment(**spec.model_dump(), workers=1, progress=False).as_dict()


def estimate_seconds(config: RunConfig) -> tuple[float, float]:
    """Return the seconds of one run and of one episode on one core, from the first generations.

    The run is assumed never to reach ``target_fitness``.
    """
    with (
        open_components(config.replace(target_fitness=None)) as components,
        Arena(components.env, components.controller, 1) as arena,
    ):
        arena.warm_up()
        loop = EvolutionLoop(components, compute_run_identity(components))
        start_time, seconds, generation_count = perf_counter(), 0.0, 0
        for _ in iterate_chunks(loop, arena):
            if len(loop.history) > generation_count:
                seconds, generation_count = perf_counter() - start_time, len(loop.history)
                if seconds > SAMPLE_SECONDS or not loop.is_training:
                    break
        episode_seconds = seconds / loop.episode_count
        scoring_count = getattr(components.optimizer.settings, "population", 1) * SCORING_EPISODES
        training_seconds = seconds * min(
            components.generations / generation_count,
            (config.max_steps or math.inf) / max(loop.step_count, 1),
        )
        return training_seconds + scoring_count * episode_seconds, episode_seconds
