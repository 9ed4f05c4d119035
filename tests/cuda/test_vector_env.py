"""The vector env of ``device="cuda"`` equals the CPU's."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from support.envs_suite import assert_same

from devdyn_envs import DevDynError
from devdyn_envs.kernel.device import DeviceArray

ENV_ID, ENV_COUNT = "DevDyn-Phototaxis-v0", 75


def make_env_pair(**arguments):
    arguments = {"duration": (5, 25), "score_from": 0} | arguments
    pair = [gym.make_vec(ENV_ID, ENV_COUNT, device=name, **arguments) for name in ("cuda", "cpu")]
    actual, expected = (envs.reset(seed=3)[0] for envs in pair)
    assert np.array_equal(actual, expected)
    pair[1].action_space.seed(0)
    return pair


def compare_steps(gpu_envs, cpu_envs, step_count):
    """Return the number of episodes that ended."""
    episode_count = 0
    for step in range(step_count):
        actions = cpu_envs.action_space.sample()
        *arrays, infos = gpu_envs.step(DeviceArray.from_numpy(actions) if step % 2 else actions)
        expected = cpu_envs.step(actions)
        assert all(isinstance(array, DeviceArray) for array in arrays)
        assert_same((*map(np.asarray, arrays), infos), expected)
        is_done = expected[2] | expected[3]
        episode_count += is_done.sum()
        if cpu_envs.autoreset_mode.value == "Disabled" and is_done.any():
            gpu_envs.reset(options={"reset_mask": DeviceArray.from_numpy(is_done)})
            cpu_envs.reset(options={"reset_mask": is_done})
    return episode_count


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_steps_equal_the_cpus(mode):
    assert compare_steps(*make_env_pair(autoreset_mode=mode), 120) > 2 * ENV_COUNT


def test_host_operations_see_the_current_state():
    gpu_envs, cpu_envs = make_env_pair()
    compare_steps(gpu_envs, cpu_envs, 30)
    assert np.array_equal(gpu_envs.pose, cpu_envs.pose)
    compare_steps(gpu_envs, cpu_envs, 30)
    assert gpu_envs.np_random.bit_generator.state == cpu_envs.np_random.bit_generator.state
    compare_steps(gpu_envs, cpu_envs, 5)
    gpu_envs = pickle.loads(pickle.dumps(gpu_envs))
    compare_steps(gpu_envs, cpu_envs, 5)
    for envs in gpu_envs, cpu_envs:
        envs.set_arguments(motor_noise=0.2)
    compare_steps(gpu_envs, cpu_envs, 80)
    assert np.array_equal(gpu_envs.reset()[0], cpu_envs.reset()[0])


def test_invalid_actions_step_no_env():
    gpu_envs, cpu_envs = make_env_pair()
    actions = np.zeros((ENV_COUNT, 2), np.float32)
    actions[70, 1] = np.nan
    for invalid in actions, DeviceArray.from_numpy(actions):
        with pytest.raises(DevDynError, match="The action of env 70 contains NaN"):
            gpu_envs.step(invalid)
    with pytest.raises(DevDynError, match=r"must be float32 of shape \(75, 2\), got float64"):
        gpu_envs.step(DeviceArray.from_numpy(actions.astype(float)))
    compare_steps(gpu_envs, cpu_envs, 2)


def test_learner_options_equal_the_cpus():
    options = {"action_repeat": 3, "observe_reward": True, "max_episode_steps": 9}
    gpu_envs, cpu_envs = make_env_pair(action_mode="discrete", **options)
    with pytest.raises(DevDynError, match="from 0 to 8"):
        gpu_envs.step(DeviceArray.from_numpy(np.full(ENV_COUNT, 9)))
    assert compare_steps(gpu_envs, cpu_envs, 30) > 2 * ENV_COUNT


@pytest.mark.parametrize("library", ["torch", "jax.numpy"])
def test_arrays_are_shared_through_dlpack(library, request):
    if not request.config.getoption("--gpu"):
        pytest.skip("It needs --gpu.")
    module = pytest.importorskip(library)
    gpu_envs, cpu_envs = make_env_pair()
    observations = module.from_dlpack(gpu_envs.reset(seed=3)[0])
    assert observations.__dlpack_device__() == (2, 0)
    actions = module.stack([observations[:, 0], observations[:, 1]], 1)
    expected = cpu_envs.step(np.float32(actions.tolist()))
    assert module.from_dlpack(gpu_envs.step(actions)[0]).tolist() == expected[0].tolist()
    with pytest.raises(DevDynError, match="contains NaN"):
        gpu_envs.step(actions * np.nan)
