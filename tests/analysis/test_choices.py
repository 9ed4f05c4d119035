"""The first-choice and approach analyses, on scripted policies with known behaviour."""

import gymnasium as gym
import numpy as np
import pytest
from support.evolve_runs import TMAZE

import devdyn_agents
from devdyn_envs import DevDynError
from evolve import analysis
from evolve.analysis.choices import summarize_approaches

MAZE_STEP_COUNT = 300


class PresetTurns:
    """Feeds the scripted maze policy a false signal, for the side ``choose_side(seed, maze)``."""

    def __init__(self, env, choose_side):
        self.script, self.choose_side = devdyn_agents.scripted(env), choose_side

    def reset(self, seed):
        self.script.reset(seed)
        self.seed, self.step_count = seed, 0

    def act(self, observation):
        assert observation[6:].max() < 0.5
        side = self.choose_side(self.seed, self.step_count // MAZE_STEP_COUNT)
        self.step_count += 1
        return self.script.act(np.concatenate([observation[:6], np.eye(2)[side]]))


@pytest.mark.parametrize(
    ("choose_side", "expected_means"),
    [
        (lambda seed, maze: seed % 2, (1, 1, 0)),
        (lambda seed, maze: 0, (1, 1, 1)),
        (lambda seed, maze: (seed + maze) % 2, (9 / 19, 0, 10 / 19)),
    ],
    ids=["persistent", "biased", "alternating"],
)
def test_first_choice_separates_persistence_from_bias(choose_side, expected_means):
    env = gym.make(TMAZE)
    table = analysis.first_choice(PresetTurns(env, choose_side), env, lifetimes=2)
    assert table["maze"].tolist() == list(range(2, 21))
    means = [table[column].mean() for column in list(table.rows[0])[1:]]
    assert means == pytest.approx(expected_means, abs=0.1)


def test_first_choice_requires_two_lifetimes():
    with pytest.raises(DevDynError, match="lifetimes"):
        analysis.first_choice("scripted", TMAZE, lifetimes=1)


def test_approaches_follow_constant_motion():
    env = gym.make("DevDyn-MultipleDiscrimination-v0", speed=52, offset=0, motor_noise=0)
    table = analysis.object_approaches(lambda _: np.array([-1.0, 1.0]), env)
    # Each fall takes 5 s, in which the robot moves right at 5 a second, and so avoids the object.
    assert table["time (s)"].tolist() == [0, 1, 2, 3, 4] * 64
    assert table["object"].tolist() == np.repeat(range(8), 5).tolist() * 8
    assert table["offset"] == pytest.approx(5 * table["time (s)"])
    summary = summarize_approaches(table)
    assert summary["success rate"].tolist() == [0, 1] and summary["objects"].sum() == 64
