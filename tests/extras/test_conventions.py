"""The conventions that other libraries rely on: infos, wrappers and array conversion."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as vector_wrappers
from stable_baselines3 import PPO
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from devdyn_envs import DevDynError, FillInfo, TaskEnv
from devdyn_envs.sb3 import SB3VecEnv

PHOTOTAXIS = "DevDyn-Phototaxis-v0"
ARGUMENTS = {"duration": (0.5, 20), "action_repeat": 4, "observe_reward": True}


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
def test_sb3_adapter_with_wrappers_matches_dummy_vec_env():
    arguments = ARGUMENTS | {"max_episode_steps": 6}

    def make_reference():
        env = gym.wrappers.DtypeObservation(Monitor(TaskEnv(PHOTOTAXIS, **arguments)), np.float64)
        env = gym.wrappers.TransformObservation(env, np.negative, None)
        return gym.wrappers.ClipReward(env, -0.01, 0.01)

    wrappers = [
        partial(vector_wrappers.DtypeObservation, dtype=np.float64),
        partial(vector_wrappers.TransformObservation, func=np.negative),
        partial(vector_wrappers.ClipReward, min_reward=-0.01, max_reward=0.01),
    ]
    envs, reference = (
        SB3VecEnv(PHOTOTAXIS, 5, wrappers=wrappers, **arguments),
        DummyVecEnv([make_reference] * 5),
    )
    for each in envs, reference:
        each.seed(0)
    assert np.array_equal(envs.reset(), reference.reset())
    truncations = set()
    for step, actions in enumerate(np.random.default_rng(0).uniform(-1, 1, (40, 5, 2))):
        if step == 15:
            envs.set_arguments(pace=3)
            reference.env_method("set_arguments", pace=3)
        (*actual, infos), (*expected, expected_infos) = envs.step(actions), reference.step(actions)
        assert all(map(np.array_equal, actual, expected, strict=True))
        for info, expected_info in zip(infos, expected_infos, strict=True):
            if "episode" in expected_info:
                episode, expected_episode = info.pop("episode"), expected_info.pop("episode")
                assert episode["l"] == expected_episode["l"]
                assert episode["r"] == pytest.approx(expected_episode["r"], abs=1e-6)
                truncations.add(info["TimeLimit.truncated"])
            np.testing.assert_equal({"TimeLimit.truncated": False} | info, expected_info)
    assert truncations == {False, True}
    assert envs.get_attr("pose", [1, 3]) == reference.get_attr("pose", [1, 3])
    assert envs.has_attr("goal") and not envs.has_attr("action_masks")


def test_sb3_adapter_rejects_next_step_wrapper():
    with pytest.raises(DevDynError, match=r"NormalizeObservation.*VecNormalize"):
        SB3VecEnv(PHOTOTAXIS, 2, wrappers=[vector_wrappers.NormalizeObservation])


def test_ppo_logs_success_of_every_episode():
    wrappers = [vector_wrappers.RecordEpisodeStatistics]
    envs = SB3VecEnv(
        PHOTOTAXIS, 4, wrappers=wrappers, action_mode="discrete", max_episode_steps=6, **ARGUMENTS
    )
    model = PPO("MlpPolicy", VecFrameStack(VecNormalize(envs), 2), n_steps=16, n_epochs=1, seed=0)
    model.learn(64)
    assert len(model.ep_success_buffer) == len(model.ep_info_buffer) >= 8


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.DISABLED])
@pytest.mark.parametrize("action_mode", ["continuous", "discrete"])
def test_torch_conversion_preserves_results(mode, action_mode):
    arguments = ARGUMENTS | {"action_mode": action_mode, "max_episode_steps": 6}
    envs, reference = (gym.make_vec(PHOTOTAXIS, 5, autoreset_mode=mode, **arguments) for _ in "ab")
    envs = vector_wrappers.NumpyToTorch(envs)
    envs.reset(seed=0, options={"scenario": torch.arange(5) % 2})
    reference.reset(seed=0, options={"scenario": np.arange(5) % 2})
    reference.action_space.seed(0)
    for _ in range(20):
        actions = reference.action_space.sample()
        result, expected = envs.step(torch.as_tensor(actions)), reference.step(actions)
        for tensor, array in zip(result[:4], expected[:4], strict=True):
            assert np.array_equal(tensor.numpy(), array)
        np.testing.assert_equal({key: item.numpy() for key, item in result[4].items()}, expected[4])
        if mode is AutoresetMode.DISABLED:
            envs.reset(options={"reset_mask": result[2] | result[3]})
            reference.reset(options={"reset_mask": expected[2] | expected[3]})


def test_single_env_converts_to_torch():
    env = gym.wrappers.NumpyToTorch(gym.make(PHOTOTAXIS, action_mode="discrete", duration=0.5))
    env.reset(seed=0, options={"scenario": 1})
    observation, _, terminated, _, info = env.step(torch.tensor(8))
    assert isinstance(observation, torch.Tensor) and terminated and "is_success" in info


def test_filled_infos_have_constant_keys_and_types():
    env, reference = FillInfo(gym.make(PHOTOTAXIS, duration=3)), gym.make(PHOTOTAXIS, duration=3)
    infos = [env.reset(seed=0)[1], *(env.step([1, 1])[4] for _ in range(6))]
    reference.reset(seed=0)
    expected = [reference.step([1, 1])[4] for _ in range(6)][-1]
    assert len({tuple((key, type(value)) for key, value in info.items()) for info in infos}) == 1
    assert "fitness" in expected and expected.items() <= infos[-1].items()
    assert type(gym.make(env.spec)) is FillInfo


def test_env_accepts_64_bit_seeds_as_minari_draws_them():
    env, seeds = gym.make(PHOTOTAXIS), [2**64 - 1, 2**63 - 1, 2**62 - 1, 2**64 - 1]
    observations = [env.reset(seed=seed)[0].tobytes() for seed in seeds]
    assert len(set(observations)) == 3 and observations[0] == observations[3]


def test_sb3_env_takes_a_scenario_for_each_env():
    envs = SB3VecEnv("DevDyn-TMaze-v0", 3)
    envs.set_options([{"scenario": scenario} for scenario in (2, 0, 3)])
    envs.reset()
    assert envs.get_attr("scenario") == [2, 0, 3]


@pytest.mark.parametrize("name", ["NumpyToTorch", "DictInfoToList"])
def test_sb3_env_refuses_a_wrapper_that_changes_container_types(name):
    envs = SB3VecEnv("DevDyn-TMaze-v0", 3, wrappers=[getattr(gym.wrappers.vector, name)])
    with pytest.raises(DevDynError, match="wrappers must keep observations in NumPy arrays"):
        envs.reset()
