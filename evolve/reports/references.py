"""The scores of reference policies on a condition's env: a chart's floor and ceiling."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version

import numpy as np
from pydantic import TypeAdapter

from devdyn_agents.heuristics import HEURISTIC_POLICIES
from devdyn_envs import DevDynError
from devdyn_envs.common.errors import collapse_whitespace
from devdyn_envs.core.env import get_task
from evolve.intervals import Estimate, estimate_mean
from evolve.reports.descriptions import Description
from evolve.rollouts.arena import Arena
from evolve.rollouts.outcomes import Outcomes
from evolve.rollouts.resolution import open_env, open_policy_and_env
from evolve.runs.code_versions import compute_task_version
from evolve.runs.config import RunConfig
from evolve.studies.directory import StudyDirectory, read_record, write_record
from evolve.studies.model import RUN_MEASURES, compute_digest
from evolve.studies.suite_definition import Anchors, load_suite

RANDOM, MEMORYLESS, SCRIPTED = "random policy", "memoryless floor", "scripted policy"
EPISODE_COUNT, QUICK_EPISODE_COUNT = 100, 20
RECORD_KIND = "reference"

type Scores = dict[str, Estimate]
"""A policy's estimate of each run measure."""
_SCORES: TypeAdapter[Scores] = TypeAdapter(Scores)


@dataclass(frozen=True)
class References:
    scores: dict[str, Scores] = field(default_factory=dict)
    """By the name of the line: ``RANDOM`` or ``MEMORYLESS``, then ``SCRIPTED``."""
    failures: tuple[str, ...] = ()
    """Why each missing policy could not be measured."""

    def get_estimates(self, measure: str) -> dict[str, Estimate]:
        return {name: scores[measure] for name, scores in self.scores.items() if measure in scores}


def _measure_policy(
    policy_name: str, config: RunConfig, task_version: object, episode_count: int
) -> Scores:
    """Return the scores of ``"random"`` or ``"scripted"`` on the episodes of seeds 0, 1..."""
    with (
        open_policy_and_env(policy_name, config.task, config.env_args) as (policy, env),
        Arena(env, policy, 1) as arena,
    ):
        if compute_task_version(env) != task_version:
            raise DevDynError(f"The code of {config.task} has changed since these runs.")
        trial = arena.trial
        seeds = np.arange(trial.round_up_to_trials(episode_count))[None]
        table = np.concatenate(list(arena.iterate_chunks(None, seeds)))
    outcomes = Outcomes.from_table(table, seeds.size)
    fitness = estimate_mean(outcomes.trial_fitness(trial)[0])
    mean_return, goals = (
        estimate_mean(values.reshape(-1, trial.lifetimes).mean(axis=1))
        for values in (outcomes.fitness, outcomes.goals * (trial.points_per_goal or 0))
    )
    return {
        "score": goals if trial.points_per_goal else fitness,
        "test_fitness": fitness,
        "mean_return": mean_return,
        "test_mean_return": mean_return,
    }


def _find_suite_anchors(description: Description) -> Anchors | None:
    """Return the anchors of the suite's cell whose env is exactly that of ``description``."""
    settings = description.settings
    for cell in load_suite().cells:
        if cell.env_id != settings["env"] or settings.get("wrappers"):
            continue
        for anchors, variant in (cell.anchors, {}), (cell.held_out_anchors, {"held_out": True}):
            if anchors is None:
                continue
            with open_env(cell.env_id, cell.env_args | variant) as env:
                task = get_task(env)
                assert task
                env_args = json.loads(json.dumps(task.settings.get_identity_values()))
                is_same_version = compute_task_version(env) == description.task_version
            if is_same_version and env_args == settings.get("env_args"):
                return anchors
    return None


def load_references(
    config: RunConfig, description: Description, directory: StudyDirectory, is_quick: bool
) -> References:
    """Return the references of a condition's env. Each is measured once, and then stored."""
    if anchors := _find_suite_anchors(description):
        # On the suite's tasks, a trial's fitness is its mean return.
        means = {MEMORYLESS: anchors.floor, SCRIPTED: anchors.ceiling}
        return References(
            {
                name: dict.fromkeys(RUN_MEASURES, Estimate(mean, None, None))
                for name, mean in means.items()
            }
        )
    env_id, env_args = description.settings["env"], description.settings.get("env_args")
    episode_count = QUICK_EPISODE_COUNT if is_quick else EPISODE_COUNT
    identity = [env_id, env_args, description.task_version, episode_count, version("devdyn")]
    scores, failures = {}, []
    for name in (RANDOM, SCRIPTED) if env_id in HEURISTIC_POLICIES else (RANDOM,):
        policy_name = name.split()[0]
        path = directory.path / "references" / f"{policy_name}-{compute_digest(identity)}.json"
        with suppress(DevDynError, OSError):
            scores[name] = read_record(path, RECORD_KIND, _SCORES)
            continue
        try:
            scores[name] = _measure_policy(
                policy_name, config, description.task_version, episode_count
            )
        except Exception as error:
            # A plugin's task can raise anything, and the rest of the report does not need it.
            failures.append(f"No line for the {name}. {collapse_whitespace(error)}")
        else:
            write_record(path, RECORD_KIND, scores[name])
    return References(scores, tuple(failures))
