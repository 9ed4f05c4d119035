"""The examples that use other libraries, on a small budget, and those libraries' checkers."""

import re
import sys

import gymnasium as gym
import nbclient
import nbformat
import numpy as np
import pytest
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from support.evolve_runs import ROOT, SHORT_EPISODE_ARGS, TMAZE, run_process

import evolve
from devdyn_envs import tasks
from devdyn_envs.sb3 import SB3VecEnv

EXAMPLES = {
    "gru_ppo": ("--steps", 1),
    "sb3_ppo": ("--steps", 1),
    "recurrent_ppo": ("--steps", 1, "--env", "DevDyn-Phototaxis-v0"),
    "pycma_search": ("--generations", 2),
    "map_elites": ("--generations", 2),
    "deap_script": ("--generations", 2),
    "hand_written": (),
    "gymnasium_video": (),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_prints_score_and_writes_video(name, tmp_path):
    script = ROOT / "examples" / f"{name}.py"
    process = run_process(sys.executable, script, *EXAMPLES[name], "--out", "out", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert re.search(r"Mean return +-?\d", process.stdout)
    videos = [path for path in tmp_path.glob("out/*.mp4") if path.stat().st_size > 1000]
    assert len(videos) == (2 if name == "gymnasium_video" else 1)


def test_tutorial_runs(tmp_path):
    notebook = nbformat.read(ROOT / "examples" / "tutorial.ipynb", 4)
    nbclient.execute(notebook, cwd=tmp_path)
    assert str(notebook).count("<video") == 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("env_id", list(tasks))
def test_env_passes_stable_baselines_checker(env_id):
    check_env(gym.make(env_id))


def test_ppo_trains_on_single_env():
    model = PPO("MlpPolicy", gym.make(TMAZE, **SHORT_EPISODE_ARGS), n_steps=256, seed=0)
    initial_parameters = model.policy.parameters_to_vector()
    model.learn(512)
    assert [episode["l"] for episode in model.ep_info_buffer] == [120] * 4
    assert 0 < np.abs(model.policy.parameters_to_vector() - initial_parameters).max() < 1


def test_adapter_matches_dummy_vec_env():
    adapter, reference = (
        SB3VecEnv(TMAZE, 3, **SHORT_EPISODE_ARGS),
        DummyVecEnv([lambda: gym.make(TMAZE, **SHORT_EPISODE_ARGS)] * 3),
    )
    adapter.seed(5)
    reference.seed(5)
    assert np.array_equal(adapter.reset(), reference.reset())
    episodes = []
    for actions in np.random.default_rng(0).uniform(-1, 1, (250, 3, 2)).astype("f4"):
        (*actual, infos), (*expected, expected_infos) = (
            adapter.step(actions),
            reference.step(actions),
        )
        assert all(map(np.array_equal, actual, expected, strict=True))
        for info, expected_info in zip(infos, expected_infos, strict=True):
            if "fitness" in info:
                episodes.append(info.pop("episode"))
            np.testing.assert_equal(info | {"TimeLimit.truncated": False}, expected_info)
    assert [episode["l"] for episode in episodes] == [120] * 6


def test_recurrent_state_persists_for_one_episode():
    env = gym.make(TMAZE, **SHORT_EPISODE_ARGS)
    model, returns = RecurrentPPO("MlpLstmPolicy", env, seed=0), []
    for episode_index in range(4):
        observation, _ = env.reset(seed=episode_index, options={"scenario": episode_index})
        state, terminated, is_first_step = None, False, True
        while not terminated:
            action, state = model.predict(
                observation, state, np.array([is_first_step]), deterministic=True
            )
            (observation, _, terminated, _, info), is_first_step = env.step(action), False
        returns.append(info["fitness"])
    assert evolve.evaluate(model, env, lifetimes=4).returns == pytest.approx(returns, abs=1e-6)
    stateless = evolve.evaluate(
        lambda observation: model.predict(observation, deterministic=True)[0], env, lifetimes=4
    )
    assert stateless.returns != pytest.approx(returns, abs=1e-6)


@pytest.mark.filterwarnings("error")
def test_evaluate_policy_returns_raw_return_under_vec_normalize():
    model = PPO("MlpPolicy", SB3VecEnv(TMAZE, 2, **SHORT_EPISODE_ARGS), seed=0, device="cpu")
    returns = []
    for envs in (
        VecNormalize(SB3VecEnv(TMAZE, 2, **SHORT_EPISODE_ARGS), norm_obs=False),
        DummyVecEnv([lambda: Monitor(gym.make(TMAZE, **SHORT_EPISODE_ARGS))] * 2),
    ):
        envs.seed(0)
        returns.append(evaluate_policy(model, envs, 4, return_episode_rewards=True)[0])
    assert returns[0] == pytest.approx(returns[1], abs=1e-6) and any(returns[0])
