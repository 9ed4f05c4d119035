"""The ``substeps`` argument of the recurrent networks."""

import numpy as np
import pytest
from scipy.special import expit
from support.agents_policies import generate_observations, make_random_policy


def test_substeps_match_euler_integration_of_equation_8_8():
    policy = make_random_policy("fixed", substeps=5, neuron_noise=0)
    parameters = policy.express(policy.genome[None])[0].astype(float)
    biases, time_constants = parameters[:12].reshape(6, 2).T
    weights, potentials = parameters[12:96].reshape(6, 14), np.zeros(6)
    for observation in generate_observations(10, 8):
        for _ in range(5):
            inputs = weights @ np.concatenate([observation, expit(potentials + biases)])
            potentials = (potentials + 0.1 * (inputs - potentials) / time_constants).clip(-8, 8)
        policy.act(observation)
        actual = [node.potential for node in policy.snapshot().nodes if node.kind == "neuron"]
        assert actual == pytest.approx(potentials, abs=0.01)
