"""Evolution on third-party Gymnasium envs."""

import imageio_ffmpeg
import numpy as np
import pytest
from gymnasium import spaces
from support.custom_tasks import get_location
from support.evolve_plugins import Target
from support.evolve_runs import (
    assert_same_results,
    interrupt_after_saves,
    run_command,
    run_tiny_evolution,
)

import devdyn_agents
import evolve
from devdyn_envs import DevDynError


def test_cartpole_is_solved_saved_evaluated_and_recorded(tmp_path, no_plots):
    settings = {"optimizer_args": {"population": 12}, "generations": 40}
    result = run_tiny_evolution("CartPole-v1", "memoryless", out=tmp_path, **settings)
    evaluation = evolve.evaluate(tmp_path, lifetimes=20)
    assert result.route == evaluation.route == "gymnasium" and evaluation.success_rate is None
    assert min(result.test_fitness, evaluation.mean_return.mean) >= 475
    video = evolve.record(tmp_path, path=tmp_path / "pole.mp4", every=50)
    assert video.total_reward == evaluation.returns[0]
    assert imageio_ffmpeg.count_frames_and_secs(video.path)[0] == video.frames > 5


@pytest.mark.parametrize(
    "actions",
    [spaces.Box(0, 4, (1,)), spaces.Box(0.1, 3.2, (1,), np.float64), spaces.Discrete(4, start=1)],
)
def test_actions_stay_in_space_and_fitness_improves(actions):
    settings = {"optimizer_args": {"population": 12}, "generations": 30}
    result = run_tiny_evolution(Target(actions=actions), "memoryless", **settings)
    assert result.history["mean"][0] < -1.5 and result.test_fitness > -0.6


def test_run_resumes_and_records_video(tmp_path, no_plots):
    env = Target(render_mode="rgb_array")
    assert interrupt_after_saves(9, lambda: run_tiny_evolution(env, "fixed", out=tmp_path))
    resumed = run_tiny_evolution(env, "fixed", out=tmp_path, video=True)
    assert_same_results(resumed, run_tiny_evolution(env, "fixed"))
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "champion.mp4")[0] == 4


@pytest.mark.parametrize("text", ["false", "False"])
def test_command_line_parses_false_as_boolean(text, tmp_path, no_plots):
    command = "evolve", "CartPole-v1", "--controller", "memoryless", "-o", "population=2"
    argument = f"sutton_barto_reward={text}"
    assert run_command(*command, "--generations", 1, "--out", tmp_path, "-e", argument) == 0
    assert evolve.load_result(tmp_path).test_fitness > 0


@pytest.mark.parametrize(
    ("space", "expected_error"),
    [
        ({"observations": spaces.Discrete(4)}, r"Discrete\(4\)"),
        ({"observations": spaces.Dict(a=spaces.Discrete(2))}, "Dict"),
        ({"observations": spaces.Box(0, 1, (3, 3))}, r"\(3, 3\)"),
        ({"actions": spaces.MultiDiscrete([2, 2])}, "MultiDiscrete"),
        ({"actions": spaces.MultiBinary(2)}, "MultiBinary"),
        ({"actions": spaces.Box(0, 5, (2,), int)}, "int64"),
        ({"actions": spaces.Box(-np.inf, np.inf, (2,))}, "finite bounds"),
    ],
)
def test_unsupported_space_error_names_space(space, expected_error):
    with pytest.raises(DevDynError, match=expected_error):
        run_tiny_evolution(Target(**space))


def test_non_terminating_episode_is_stopped(monkeypatch):
    monkeypatch.setattr("evolve.rollouts.policy_adapter.MAX_STEPS", 2)
    with pytest.raises(DevDynError, match="TimeLimit"):
        evolve.evaluate("random", Target())


class LegacySeeding(Target):
    def reset(self, *, seed=None, options=None):
        np.random.RandomState(seed)
        return super().reset(seed=seed)


def test_seed_is_reduced_only_if_env_rejects_it():
    seed = 2**40 + 5
    for env, expected in (LegacySeeding(), 5 + 3), (Target(), seed + 3):
        evolve.evaluate("random", env, lifetimes=4, seed=seed)
        assert env.np_random_seed == expected
    assert np.isfinite(run_tiny_evolution(LegacySeeding(), "memoryless").test_fitness)


class Faulty(Target):
    def __init__(self, observation_value=0.5, reward=0.0):
        super().__init__()
        self.outputs = np.full(2, observation_value, np.float32), reward

    def step(self, action):
        return *self.outputs, *super().step(action)[2:]


@pytest.mark.parametrize("policy", ["random", "memoryless"])
@pytest.mark.parametrize(
    ("fault", "expected_error"),
    [
        ({"observation_value": np.nan}, r"observation \[nan nan\] at step 1"),
        ({"reward": -np.inf}, "reward -inf at step 1"),
        ({"reward": 1e39}, "return in float32 of inf"),
    ],
)
def test_non_finite_output_error_names_env(policy, fault, expected_error):
    env = Faulty(**fault)
    policy = policy if policy == "random" else devdyn_agents.make(policy, env)
    with pytest.raises(
        DevDynError, match=f"Faulty produced .*{expected_error}.*{get_location(Faulty.step)}"
    ):
        evolve.evaluate(policy, env)


@pytest.mark.parametrize("env", [Target(), "DevDyn-TMaze-v0"])
def test_nan_action_error_names_policy(env):
    def act_nan(observation):
        return [np.nan, 0.0]

    with pytest.raises(DevDynError, match=f"controller act_nan.*{get_location(act_nan)}"):
        evolve.evaluate(act_nan, env)
