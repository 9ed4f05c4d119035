"""The fitness term ``selection-for-connectivity``."""

import gymnasium as gym
import numpy as np
import pytest
from support.agents_policies import collect_actions, generate_observations, make_random_policy
from support.evolve_runs import TMAZE

from devdyn_envs import DevDynError
from evolve.fitness_terms import SelectionForConnectivity
from evolve.rollouts.outcomes import FIELD_COUNT, Outcomes
from evolve.runs.components import open_components
from evolve.runs.config import RunConfig


def test_structure_is_fraction_of_live_synapses():
    config = RunConfig.parse(
        task=TMAZE, controller="growth-pruning-50", terms=["selection-for-connectivity"]
    )
    with open_components(config) as components:
        genome = make_random_policy("growth-pruning-50", TMAZE).genome
        policy = components.controller.with_genome(genome)
    for seed in range(3):
        policy.reset(seed=seed)
        collect_actions(policy, generate_observations(50, 8))
        assert policy.measures()[0] == pytest.approx(len(policy.snapshot().links) / 96)
        assert policy.measures()[0] < 0.8


def test_check_does_not_modify_the_controller():
    policy = make_random_policy("growth-pruning", TMAZE)
    brain = policy.brain
    SelectionForConnectivity().check(policy, gym.make(TMAZE))
    assert policy.brain is brain


def test_missing_synapses_lower_fitness_of_either_sign():
    outcomes = Outcomes(*np.zeros((FIELD_COUNT, 1, 3)))._replace(
        fitness=np.array([[2.0, 2.0, -2.0]]), structure=np.array([[1.0, 0.25, 0.25]])
    )
    assert SelectionForConnectivity().apply(outcomes, None).tolist() == [[2, 0.5, -3.5]]


@pytest.mark.parametrize(
    ("controller", "env_id", "message"),
    [("plastic", TMAZE, "got plastic"), ("growth-pruning", "DevDyn-Orientation-v0", "got 0.1")],
)
def test_inapplicable_run_is_rejected(controller, env_id, message):
    with pytest.raises(DevDynError, match=message):
        SelectionForConnectivity().check(make_random_policy(controller, env_id), gym.make(env_id))
