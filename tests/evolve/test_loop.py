"""The steppable evolution loop, its callbacks, its configuration and its choice of evaluator."""

from contextlib import ExitStack

import gymnasium as gym
import numpy as np
import pytest
from support.evolve_plugins import Target
from support.evolve_runs import (
    SHORT_EPISODE_ARGS,
    TMAZE,
    assert_same_results,
    get_deterministic_fields,
    run_tiny_evolution,
)

import devdyn_agents
import evolve
from devdyn_envs import DevDynError
from evolve.optimizers.ga import ThesisGA
from evolve.runs.components import open_components
from evolve.runs.config import RunConfig
from evolve.runs.identity import compute_run_identity
from evolve.runs.loop import EvolutionLoop
from evolve.studies.model import Condition

pytestmark = pytest.mark.usefixtures("no_plots")
CONFIG = RunConfig(
    task=TMAZE,
    controller="plastic",
    generations=4,
    env_args=SHORT_EPISODE_ARGS,
    optimizer_args={"population": 6},
)


def test_loops_evaluated_in_one_batch_equal_separate_runs():
    with ExitStack() as stack:
        runs = [stack.enter_context(open_components(CONFIG.replace(seed=seed))) for seed in (0, 1)]
        loops = [EvolutionLoop(run, compute_run_identity(run)) for run in runs]
        arena = stack.enter_context(evolve.Arena(runs[0].env, runs[0].controller, 1))
        while all(requests := [loop.get_request() for loop in loops]):
            genomes = np.concatenate([request.genomes for request in requests])
            seeds = np.concatenate([request.seeds for request in requests])
            table = np.concatenate(list(arena.iterate_chunks(genomes, seeds)))
            for loop, rows in zip(loops, np.split(table, 2), strict=True):
                loop.add_results(rows)
        results = [loop.create_result(arena) for loop in loops]
    assert [get_deterministic_fields(result) for result in results] == [
        get_deterministic_fields(run_tiny_evolution(seed=seed)) for seed in (0, 1)
    ]


def test_callback_receives_each_generation():
    generations = []
    result = run_tiny_evolution(callbacks=[generations.append])
    assert [report.generation for report in generations] == [1, 2, 3, 4]
    assert [report.fitness.max() for report in generations] == list(result.history["best"])
    steps = np.cumsum([report.outcomes.steps.sum() for report in generations])
    assert [report.steps for report in generations] == list(steps)
    assert generations[-1].genomes.shape == (6, result.champion.genes)
    assert_same_results(result, run_tiny_evolution())


def test_run_stopped_by_callback_is_finished_and_extendable(tmp_path):
    stopped = run_tiny_evolution(callbacks=[lambda report: report.generation < 2], out=tmp_path)
    repeated = run_tiny_evolution(callbacks=[lambda _: False], out=tmp_path)
    assert (repeated.generations, repeated.seconds) == (2, stopped.seconds)
    shortened = run_tiny_evolution(callbacks=[lambda _: True], generations=3, out=tmp_path)
    assert (shortened.generations, shortened.seconds) == (2, stopped.seconds)
    assert_same_results(stopped, evolve.load_result(tmp_path))
    assert_same_results(stopped, run_tiny_evolution(generations=2))
    assert_same_results(run_tiny_evolution(out=tmp_path), run_tiny_evolution())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"callbacks": print}, "callbacks must be a list of functions"),
        ({"seed": -1}, "seed must be"),
        ({"generations": 1.5}, "generations must be"),
        ({"optimizer": dict}, "subclass of Optimizer"),
        ({"terms": [3]}, "subclass of FitnessTerm"),
        ({"encoding_args": [1]}, "encoding_args must be a dict"),
        ({"schedule": {1: []}}, "schedule="),
    ],
)
def test_invalid_argument_error_names_parameter(arguments, message):
    with pytest.raises(DevDynError, match=message):
        run_tiny_evolution(**arguments)


def test_stored_condition_cannot_import_a_module():
    with pytest.raises(ValueError, match="would import a module"):
        Condition(label="a", key="a", seeds=[0], recipe={"task": "module:Task-v0"})


def test_subclass_of_builtin_optimizer_gets_seeded_global_generators():
    class NoisyGA(ThesisGA):
        def tell(self, fitness):
            super().tell(fitness + np.random.normal(size=len(fitness)))

    assert_same_results(
        run_tiny_evolution(optimizer=NoisyGA), run_tiny_evolution(optimizer=NoisyGA)
    )


class OverridingPolicy(devdyn_agents.Plastic):
    def act(self, observation):
        return super().act(observation)


@pytest.mark.parametrize(
    ("make_env", "make_policy", "reason"),
    [
        (lambda: gym.make(TMAZE), devdyn_agents.Plastic, None),
        (Target, devdyn_agents.Plastic, "not a DevDyn task"),
        (lambda: gym.wrappers.ClipAction(gym.make(TMAZE)), lambda _: abs, "ClipAction"),
        (lambda: gym.make(TMAZE), lambda _: abs, "not a CompiledPolicy"),
        (lambda: gym.make(TMAZE), OverridingPolicy, "overrides act()"),
    ],
)
def test_arena_reports_route_reason(make_env, make_policy, reason):
    env = make_env()
    with evolve.Arena(env, make_policy(env)) as arena:
        assert (arena.route == "fused") == (reason is None)
        assert reason in arena.route_reason if reason else arena.route_reason is None


def test_result_stores_and_prints_route_reason(tmp_path):
    run_tiny_evolution(Target(), "memoryless", generations=1, out=tmp_path)
    assert "because the env is not a DevDyn task" in str(evolve.load_result(tmp_path))
