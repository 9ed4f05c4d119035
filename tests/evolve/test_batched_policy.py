"""Evolving a ``BatchedPolicy`` on the vector route, and using its champion singly."""

import json

import gymnasium as gym
import numpy as np
import pytest
from support.batched_policies import BatchDependentSteering, BatchedSteering, SingleSteering
from support.custom_tasks import get_location
from support.evolve_runs import (
    SHORT_EPISODE_ARGS,
    TMAZE,
    assert_same_results,
    get_deterministic_fields,
    interrupt_after_saves,
    run_tiny_evolution,
)
from support.studies import load_all_results, run_study_in_threads, write_study_file

import devdyn_agents
import evolve
from devdyn_envs import DevDynError
from evolve.rollouts import arena, vector_evaluator

GENOME = [0.5, -0.25, 0.75, 0.5]


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"schedule": {"sensor_noise": [(0, 0), (3, 1)]}},
        {"optimizer": "cma-es", "optimizer_args": {"population": 4}},
    ],
)
def test_run_equals_that_of_single_episode_policy(arguments):
    batched = run_tiny_evolution(controller=BatchedSteering, **arguments)
    stepped = run_tiny_evolution(controller=SingleSteering, **arguments)
    assert (batched.route, stepped.route) == ("vector", "gymnasium")
    assert_same_results(batched, stepped)


@pytest.mark.parametrize("save_count", [1, 20, 53])
def test_resume_and_timing_do_not_move_batch_boundaries(
    save_count, tmp_path, no_plots, monkeypatch
):
    def run(**arguments):
        env_args = {"maze_time": 2}
        return run_tiny_evolution(controller=BatchDependentSteering, env_args=env_args, **arguments)

    single_batch = run()
    monkeypatch.setattr(vector_evaluator, "MAX_BATCH_SIZE", 14)
    expected = run()
    assert expected.test_fitness != single_batch.test_fitness
    monkeypatch.setattr(arena, "CHUNK_SECONDS", 0)
    assert interrupt_after_saves(save_count, lambda: run(out=tmp_path))
    assert_same_results(run(out=tmp_path), expected)
    assert evolve.load_result(tmp_path).route == "vector"


def test_batches_are_whole_populations_within_gene_limit(monkeypatch):
    sizes = []

    class Recorder(BatchedSteering):
        def reset_batch(self, genomes, seeds):
            sizes.append(len(genomes))
            super().reset_batch(genomes, seeds)

    env = gym.make(TMAZE, maze_time=2)
    for max_genes in (vector_evaluator.MAX_BATCH_GENES, 4 * 150):
        monkeypatch.setattr(vector_evaluator, "MAX_BATCH_GENES", max_genes)
        with evolve.Arena(env, Recorder(env)) as evaluator:
            evaluator.fitness(np.zeros((100, 4)), seed=0)
    assert sizes == [400, 150, 150, 100]


def test_saved_champion_repeats_test_in_batches_and_singly(tmp_path, no_plots):
    result = run_tiny_evolution(controller=BatchedSteering, out=tmp_path)
    champion = BatchedSteering.load(tmp_path)
    evaluation = evolve.evaluate(champion, seed=result.test_seed, lifetimes=result.test_lifetimes)
    assert evaluation.route == "vector"
    assert evaluation.trial_fitness.mean == pytest.approx(result.test_fitness, rel=1e-12)
    video = evolve.record(
        champion, path=tmp_path / "a.gif", seed=result.test_seed, options={"scenario": 0}, every=400
    )
    assert video.total_reward == pytest.approx(evaluation.returns[0], abs=1e-6)


def test_study_run_equals_single_run_and_is_reported(tmp_path, monkeypatch):
    registry = devdyn_agents.controllers
    monkeypatch.setattr(registry, "_entries", dict(registry._entries))
    devdyn_agents.register("batched-steering", BatchedSteering)
    text = 'controller = "batched-steering"\nseeds = 1\n[[tests]]\nname = "same"\n'
    run_study_in_threads(write_study_file(tmp_path, text), tmp_path / "study")
    [(fields, [tests])] = load_all_results(tmp_path / "study").values()
    expected = run_tiny_evolution(controller=BatchedSteering)
    assert fields == get_deterministic_fields(expected)
    [test_result] = json.loads(tests)["content"].values()
    assert test_result["trial_fitness"] == pytest.approx(expected.test_fitness, rel=1e-12)
    evolve.report(tmp_path / "study", videos=False)
    assert "batched-steering" in (tmp_path / "study/report/index.html").read_text("utf-8")


def test_act_gives_each_row_its_own_seed_and_state():
    batched, single = BatchedSteering(genome=GENOME), SingleSteering(genome=GENOME)
    observations = np.random.default_rng(0).random((5, 3, batched.sensors.count), np.float32)
    batched.reset(seed=10)
    actions = np.array([batched.act(batch) for batch in observations])
    for row in range(3):
        for policy in (single, batched):
            policy.reset(seed=10 + row)
            expected = [policy.act(observation) for observation in observations[:, row]]
            np.testing.assert_array_equal(actions[:, row], expected)
    with pytest.raises(DevDynError, match=r"within an episode.*reset"):
        batched.act(observations[0])
    with pytest.raises(DevDynError, match=r"readings for each robot, got shape \(99,\)"):
        batched.act(np.zeros(99))


def test_wrapped_env_uses_gymnasium_route():
    env = gym.wrappers.TransformReward(gym.make(TMAZE, **SHORT_EPISODE_ARGS), lambda x: 2 * x)
    policy = BatchedSteering(env, GENOME)
    doubled, plain = (evolve.evaluate(policy, each, lifetimes=4) for each in (env, env.env))
    assert (doubled.route, plain.route) == ("gymnasium", "vector")
    assert "vector route, because the env is wrapped" in doubled.route_reason
    assert doubled.returns == pytest.approx(2 * plain.returns) and plain.returns.any()


def test_overridden_act_is_not_bypassed():
    class Stationary(BatchedSteering):
        def act(self, observation):
            return -np.ones(2)

    evaluation = evolve.evaluate(Stationary(), TMAZE, lifetimes=4, env_args=SHORT_EPISODE_ARGS)
    assert evaluation.route == "gymnasium" and "overrides act()" in evaluation.route_reason


def test_cartpole_run_improves_and_resumes(tmp_path, no_plots):
    class Linear(devdyn_agents.BatchedPolicy):
        genes = 4

        def reset_batch(self, genomes, seeds):
            self.weights = genomes

        def act_batch(self, observations):
            return (np.vecdot(self.weights, observations) > 0).astype(int)

    def run(**arguments):
        population = {"population": 20}
        return run_tiny_evolution("CartPole-v1", Linear, optimizer_args=population, **arguments)

    expected = run()
    assert expected.route == "vector" and expected.history["mean"][0] < 200 < expected.test_fitness
    assert interrupt_after_saves(2, lambda: run(out=tmp_path))
    assert_same_results(run(out=tmp_path), expected)


class Transposed(BatchedSteering):
    def act_batch(self, observations):
        return super().act_batch(observations).T


class NotANumber(BatchedSteering):
    def act_batch(self, observations):
        return super().act_batch(observations) * np.nan


class SharedGenome(BatchedSteering):
    def act_batch(self, observations):
        return np.tile(self.genome[:2], (len(observations), 1))


@pytest.mark.parametrize(
    ("controller", "expected_error"),
    [
        (Transposed, rf"\(24, 2\), got shape \(2, 24\).*{get_location(Transposed.act_batch)}"),
        (NotANumber, f"row 0.*NaN.*{get_location(NotANumber.act_batch)}"),
        (SharedGenome, r"SharedGenome.act_batch .* reads self.genome"),
    ],
)
def test_faulty_hook_error_names_hook(controller, expected_error):
    with pytest.raises(DevDynError, match=expected_error):
        run_tiny_evolution(controller=controller)


def test_wrong_shape_is_named_in_single_step():
    policy = Transposed()
    with pytest.raises(DevDynError, match=r"act_batch .* shape \(1, 2\), got \(2, 1\)"):
        policy.act(np.zeros(policy.sensors.count))


def test_missing_hook_error_names_signature():
    class Incomplete(devdyn_agents.BatchedPolicy):
        def act_batch(self, observations): ...

    with pytest.raises(DevDynError, match=r"Define reset_batch\(self, genomes, seeds\)"):
        Incomplete()
