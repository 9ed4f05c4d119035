"""abcd-hebbian, neuromodulated and ndp: reference equations, symmetry, lesions and state."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.agents_equations import get_firing_rates, get_weight_matrix
from support.agents_policies import generate_observations, make_random_policy, run_episode
from support.plasticity_equations import HebbianReference, NDPReference, NeuromodulatedReference

import devdyn_agents
from devdyn_agents.lesions import Lesioned
from devdyn_agents.state_kinds import list_state_fields
from devdyn_envs import DevDynError, SensorLayout
from devdyn_envs.common.sensors import FeedbackLayout

NAMES = "abcd-hebbian", "neuromodulated", "ndp"
SENSORS = SensorLayout(mirrored=True)
ODD_SENSORS = SensorLayout(5, 3, time_step=0.1, mirrored=True)
OBSERVED_REWARD = FeedbackLayout(6, 2, options=("observe_reward",))
READINGS = generate_observations(40, 8)
TOLERANCE = 2e-5
"""For one step from the policy's own state, since recurrence amplifies rounding errors."""


def read_state(policy):
    """Return the activations, the weights with 0 for absent synapses, and the wiring."""
    snapshot = policy.snapshot()
    rates, weights = get_firing_rates(snapshot), get_weight_matrix(snapshot)
    is_sensor = np.arange(len(rates)) < policy.sensors.count
    return np.where(is_sensor, rates, 2 * rates - 1), np.nan_to_num(weights), ~np.isnan(weights)


def assert_step_matches(policy, observation, expected_activations):
    assert_allclose(policy.act(observation), expected_activations[-2:], atol=TOLERANCE)
    assert_allclose(read_state(policy)[0], expected_activations, atol=TOLERANCE)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("sensors", "arguments"),
    [
        (SENSORS, {}),
        (ODD_SENSORS, {"normalize": False}),
        (SENSORS, {"symmetric": False, "max_weight": 0.5}),
        (SENSORS, {"neurons": 3, "layers": 3}),
    ],
)
def test_abcd_hebbian_matches_reference(sensors, arguments, seed):
    policy = make_random_policy("abcd-hebbian", sensors, seed, **arguments)
    reference = HebbianReference(policy)
    policy.reset(seed=seed)
    assert_array_equal(read_state(policy)[2], reference.is_connected)
    for observation in READINGS:
        activations, weights = reference.step(observation, read_state(policy)[1])
        assert_step_matches(policy, observation, activations)
        assert_allclose(read_state(policy)[1], weights, atol=5 * TOLERANCE)


def test_abcd_hebbian_initial_weights_are_uniform_and_depend_on_seed():
    policy, samples = make_random_policy("abcd-hebbian", normalize=False), []
    for seed in range(50):
        policy.reset(seed=seed)
        samples += [link.weight for link in policy.snapshot().links]
    assert len(set(samples)) > 0.99 * len(samples)
    # The standard error of a quantile of 4,000 samples is at most 0.0016.
    assert_allclose(
        np.quantile(samples, np.linspace(0, 1, 5)), np.linspace(-0.1, 0.1, 5), atol=0.007
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("sensors", "arguments"),
    [
        (SENSORS, {}),
        (SENSORS, {"symmetric": False}),
        (ODD_SENSORS, {}),
    ],
)
def test_neuromodulated_matches_reference(sensors, arguments, seed):
    policy = make_random_policy("neuromodulated", sensors, seed, **arguments)
    reference = NeuromodulatedReference(policy)
    policy.reset(seed=seed)
    assert_allclose(read_state(policy)[1], reference.initial_weights, atol=TOLERANCE)
    for observation in READINGS:
        activations, weights = reference.step(observation, *read_state(policy)[:2])
        assert_step_matches(policy, observation, activations)
        assert_allclose(read_state(policy)[1], weights, atol=TOLERANCE)


def test_lesion_of_modulatory_neurons_stops_plasticity():
    policy = make_random_policy("neuromodulated")
    for neurons, is_constant in (["n4", "n5"], True), (["n4"], False):
        lesioned = Lesioned(policy, neurons)
        lesioned.reset(seed=0)
        initial_links = lesioned.snapshot().links
        run_episode(lesioned, READINGS, 0)
        assert (lesioned.snapshot().links == initial_links) == is_constant


@pytest.mark.parametrize(
    ("sensors", "arguments", "read_reward"),
    [
        (SENSORS, {}, lambda observation: 0.0),
        (ODD_SENSORS, {"reward_sensor": 6}, lambda observation: 2 * observation[6] - 1),
        (OBSERVED_REWARD, {}, lambda observation: np.clip(observation[7], -1, 1)),
    ],
    ids=["no-reward", "reward-sensor", "observe-reward"],
)
def test_ndp_matches_reference(sensors, arguments, read_reward):
    readings, grown_count, pruned_count = READINGS.copy(), 0, 0
    if sensors is OBSERVED_REWARD:
        readings[:, 7] = 4 * readings[:, 7] - 2
    for seed in range(16):
        policy = make_random_policy("ndp", sensors, seed, **arguments)
        reference = NDPReference(policy)
        policy.reset(seed=seed)
        for observation in readings:
            state = read_state(policy)
            activations, weights, alive, scores = reference.step(
                observation, read_reward(observation), *state
            )
            assert_step_matches(policy, observation, activations)
            is_clear = np.abs(np.abs(scores) - 0.5) > TOLERANCE
            _, actual_weights, actual_alive = read_state(policy)
            assert_array_equal(actual_alive[is_clear], alive[is_clear])
            assert_allclose(actual_weights[is_clear], weights[is_clear], atol=TOLERANCE)
            grown_count += (alive & ~state[2]).sum()
            pruned_count += (state[2] & ~alive).sum()
    assert min(grown_count, pruned_count) > 0


@pytest.mark.parametrize("probability", [0, 0.3, 1])
def test_ndp_initial_density_is_alive_at_birth(probability):
    policy, link_count = devdyn_agents.make("ndp", alive_at_birth=probability), 0
    for seed in range(50):
        policy.reset(seed=seed)
        link_count += len(policy.snapshot().links)
    assert link_count / (50 * 12 * 6) == pytest.approx(probability, abs=0.03)


def test_ndp_measures_fraction_of_changed_synapses():
    policy = make_random_policy("ndp")
    policy.reset(seed=0)
    initial_wiring = read_state(policy)[2]
    policy.mark()
    for observation in READINGS:
        policy.act(observation)
    changed_count = (read_state(policy)[2] != initial_wiring).sum()
    assert changed_count and policy.measures() == (1.0, changed_count / (12 * 6))


def test_mirrored_observations_swap_neuromodulated_motors():
    policy = make_random_policy("neuromodulated")
    actions = run_episode(policy, READINGS[:8], 0)
    assert np.ptp(actions, axis=1).max() > 0.1
    assert_allclose(
        run_episode(policy, READINGS[:8, SENSORS.mirror()], 0), actions[:, ::-1], atol=1e-3
    )


def test_mirrored_observations_swap_ndp_motors():
    policy = make_random_policy("ndp", alive_at_birth=0)
    actions = run_episode(policy, READINGS[:8], 0)
    assert np.ptp(actions, axis=1).max() > 0.1
    assert_allclose(
        run_episode(policy, READINGS[:8, SENSORS.mirror()], 0), actions[:, ::-1], atol=1e-3
    )


@pytest.mark.parametrize("name", NAMES)
def test_lesioned_sensor_has_no_effect(name):
    policy, changed_readings = make_random_policy(name), READINGS.copy()
    changed_readings[:, 2] = 1 - READINGS[:, 2]
    expected = run_episode(policy, READINGS, 0)
    assert_array_equal(run_episode(Lesioned(policy), READINGS, 0), expected)
    assert not np.array_equal(run_episode(policy, changed_readings, 0), expected)
    lesioned = Lesioned(policy, ["s2"])
    assert_array_equal(
        run_episode(lesioned, changed_readings, 0), run_episode(lesioned, READINGS, 0)
    )
    assert all(link.source != 2 for link in lesioned.snapshot().links)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "abcd-hebbian",
            {"first_layer.matrix.weights": "weights", "first_layer.activations": "activations"},
        ),
        ("neuromodulated", {"matrix.weights": "weights", "activations": "activations"}),
        ("ndp", {"weights": "weights", "alive": "wiring", "nodes.features": "activations"}),
    ],
)
def test_state_fields_have_separate_kinds(name, expected):
    kinds = {field.name: field.kind for field in list_state_fields(devdyn_agents.make(name).brain)}
    assert expected.items() <= kinds.items()


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("abcd-hebbian", {"neurons": 129}, "neurons=129.*128"),
        ("abcd-hebbian", {"layers": 0}, "layers=0"),
        ("neuromodulated", {"modulatory_neurons": 0}, "modulatory_neurons=0"),
        ("neuromodulated", {"rule": "abcd"}, "modulation parameter.*rule='abcd'"),
        ("ndp", {"neurons": 65}, "neurons=65.*64"),
        ("ndp", {"reward_sensor": 8}, "from 0 to 7.*got 8"),
        ("ndp", {"reward_sensor": -1}, "reward_sensor=-1"),
        ("ndp", {"reward_sensor": True}, "reward_sensor=True"),
    ],
)
def test_invalid_argument_raises(name, arguments, cause):
    with pytest.raises(DevDynError, match=cause):
        devdyn_agents.make(name, **arguments)
