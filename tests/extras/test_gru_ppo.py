"""The parts of the recurrent PPO example."""

import numpy as np
import pytest
import torch
from support.evolve_runs import ROOT


@pytest.fixture
def gru_ppo(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from examples import gru_ppo

    return gru_ppo


def test_advantages_ignore_steps_after_the_episode(gru_ppo):
    rewards, values = torch.rand(2, 5, 2, generator=torch.Generator().manual_seed(0))
    lengths = 5, 3
    is_active = torch.arange(5)[:, None] < torch.tensor(lengths)
    rollout = gru_ppo.Rollout(None, None, None, values, rewards, is_active)
    advantages = gru_ppo.compute_advantages(rollout)
    for column, length in enumerate(lengths):
        episode_values = np.append(values[:length, column].numpy(), 0)
        errors = rewards[:length, column].numpy() + 0.99 * episode_values[1:] - episode_values[:-1]
        weights = (0.99 * 0.95) ** np.arange(length)
        expected = [errors[start:] @ weights[: length - start] for start in range(length)]
        assert advantages[:length, column].tolist() == pytest.approx(expected, abs=1e-5)
