"""PyTorch modules and Stable-Baselines3 models on the vector route."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from support.evolve_runs import TMAZE, run_tiny_evolution

import devdyn_agents
import evolve

SENSOR_COUNT = gym.make(TMAZE).observation_space.shape[0]
ARGUMENTS = {"lifetimes": 8, "env_args": {"maze_time": 4}, "progress": False}


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = torch.nn.GRUCell(SENSOR_COUNT, 2)

    def reset(self):
        self.state = None

    def forward(self, observations):
        self.state = self.cell(observations, self.state)
        assert not self.state.requires_grad
        return self.state


class Oscillator(torch.nn.Module):
    """Given an array, it advances its state and then raises a RuntimeError."""

    def __init__(self):
        super().__init__()
        self.gains = torch.nn.Parameter(torch.ones(2))

    def reset(self):
        self.step_count = 0

    def forward(self, observations):
        self.step_count += 1
        return torch.cos(self.gains * observations[..., :2] + torch.arange(2) * self.step_count)


def make_tensor_function():
    layer = torch.nn.Linear(SENSOR_COUNT, 2)
    return lambda observation: layer(torch.from_numpy(observation)).detach()


@pytest.mark.parametrize(
    "make_policy",
    [
        lambda: torch.nn.Sequential(torch.nn.Linear(SENSOR_COUNT, 2), torch.nn.Tanh()).double(),
        Recurrent,
        Oscillator,
        make_tensor_function,
        lambda: PPO("MlpPolicy", TMAZE, seed=0),
        lambda: RecurrentPPO("MlpLstmPolicy", TMAZE, seed=0, policy_kwargs={"lstm_hidden_size": 8}),
    ],
)
def test_batches_match_single_episodes(make_policy):
    torch.manual_seed(0)
    policy = make_policy()
    expected = evolve.evaluate(policy, TMAZE, **ARGUMENTS)
    batched = evolve.evaluate(policy, TMAZE, num_envs=3, **ARGUMENTS)
    assert (batched.route, expected.route) == ("vector", "gymnasium")
    # PyTorch's rounding depends on the batch shape.
    assert batched.returns == pytest.approx(expected.returns, abs=1e-5)
    assert np.ptp(expected.returns) > 1e-3


def test_batched_policy_may_return_tensors():
    class Constant(devdyn_agents.BatchedPolicy):
        genes = 2

        def reset_batch(self, genomes, seeds):
            self.actions = torch.from_numpy(genomes)

        def act_batch(self, observations):
            return self.actions

    champion = run_tiny_evolution(controller=Constant).champion
    np.testing.assert_array_equal(champion.act(np.zeros(SENSOR_COUNT)), champion.genome)
