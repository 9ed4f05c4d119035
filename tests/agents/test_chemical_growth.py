"""Growth of chemical networks, and their neuron and connection capacities."""

import math
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.special import expit
from support import chemical_equations as thesis
from support.agents_policies import collect_actions, generate_observations, make_random_policy
from support.chemical_equations import get_neurons_and_synapses, make_constant_genome

import devdyn_agents
from devdyn_agents.chemical.geometry import compute_neuron_capacity
from devdyn_envs.common.sensors import SensorLayout

# At this time step, the maximum increment never brings a growth sum to exactly 1.
SEVEN_SENSORS, EIGHT_SENSORS = (
    SensorLayout(7, 0, "ray", 0.26, mirrored=True),
    SensorLayout(6, 2, "ray", 0.26, mirrored=True),
)
BANDS = {SEVEN_SENSORS: list(range(7)), EIGHT_SENSORS: [6, 0, 1, 2, 3, 4, 5, 7]}
ARGUMENTS = "mapping", "time_input", "symmetric", "neuron_radius"
CONFIGS = {
    "discrimination": (SEVEN_SENSORS, "sines", False, False, 0.05),
    "multiple discrimination": (SEVEN_SENSORS, "grid", True, True, 0.1),
    "maze": (EIGHT_SENSORS, "grid", True, True, 0.1),
    "polynomial": (EIGHT_SENSORS, "polynomial", True, True, 0.05),
}
SEED_YS = (np.array([0, 6, 1, 5, 2, 4, 3]) + 0.5) / 7
ZERO_READINGS = np.zeros((1, 7), np.float32)


def make_random_network(config, seed):
    sensors, *values = CONFIGS[config]
    return make_random_policy(
        "chemical", sensors, seed, **dict(zip(ARGUMENTS, values, strict=True))
    )


def generate_slow_readings(step_count, sensors, seed):
    """Return mostly small readings, each constant for 10 steps so that potentials converge."""
    return np.repeat(generate_observations(step_count // 10, sensors, seed=seed) ** 3, 10, axis=0)


@pytest.mark.parametrize("config", CONFIGS)
def test_random_networks_match_reference(config):
    sensors, *values = CONFIGS[config]
    counts = Counter()
    for seed in range(12):
        policy = make_random_network(config, seed)
        reference = thesis.ReferenceChemicalNetwork(
            policy.genome, BANDS[sensors], sensors.time_step, *values
        )
        with suppress(thesis.NearThresholdError):
            for readings in generate_slow_readings(120, sensors.count, seed).reshape(6, 20, -1):
                motors = np.array([reference.step(observation) for observation in readings])
                assert (collect_actions(policy, readings) + 1) / 2 == pytest.approx(
                    motors, abs=2e-3
                )
                neurons, synapses = get_neurons_and_synapses(policy)
                expected = np.array(
                    [(neuron.x, neuron.y, neuron.rate) for neuron in reference.neurons]
                )
                assert neurons == pytest.approx(expected, abs=2e-3)
                assert synapses == pytest.approx(reference.synapses, abs=1e-2)
            assert policy.measures()[0] == pytest.approx(expected[:, 0].max(), abs=2e-3)
            grown_count = len(neurons) - sensors.count
            counts.update(
                episodes=1,
                grown=grown_count,
                linked=len(synapses) - grown_count,
                driven=motors.any(),
            )
    assert counts["episodes"] >= 9, counts
    assert min(counts["grown"], counts["linked"]) >= 10 and counts["driven"], counts


def make_constant_policy(**overrides):
    """Return a policy whose neurons each grow once, 0.4 to the right, on their 67th step."""
    properties = {"bias": -1, "time_constant": 1.25, "energy": 1, "increment": 0.15}
    properties |= {"direction": 0, "distance": 0.4, "weight": -2}
    genome = make_constant_genome(**properties | overrides)
    return devdyn_agents.make("chemical", "DevDyn-Discrimination-v0", genome)


def advance_network(policy, step_count):
    collect_actions(policy, ZERO_READINGS.repeat(step_count, axis=0))
    return get_neurons_and_synapses(policy)


def test_constant_genotype_grows_seven_chains():
    policy = make_constant_policy()
    for column, x in enumerate([0.05, 0.45, 0.85, 1.0]):
        for step_count in (1 if column else 0, 66):
            neurons, synapses = advance_network(policy, step_count)
            assert len(neurons) == 7 * (column + 1)
            assert neurons[-7:, :2] == pytest.approx(np.c_[[x] * 7, SEED_YS], abs=1e-5)
            assert synapses == pytest.approx({(k, k + 7): -2 for k in range(7 * column)}, abs=1e-5)
            assert policy.measures()[0] == pytest.approx(x, abs=1e-5)
    # At the boundary, the clipped target position equals the parent's.
    neurons, synapses = advance_network(policy, 500)
    assert synapses.keys() == {(k, k + 7 * (k < 21)) for k in range(28)}
    rates = neurons[:, 2].reshape(4, 7)
    assert rates[0] == pytest.approx(expit(-1), abs=1e-5)
    assert rates[1:3] == pytest.approx(expit(-2 * rates[:2] - 1), abs=1e-5)
    assert rates[3] == pytest.approx(expit(-2 * (rates[2] + rates[3]) - 1), abs=1e-5)


@pytest.mark.parametrize(("bias", "capped"), [(-3, False), (0, True)])
def test_motor_is_capped_sum_of_region_rates(bias, capped):
    policy = make_constant_policy(bias=bias, weight=0, distance=0.95, direction=0.02)
    assert (collect_actions(policy, ZERO_READINGS.repeat(67, axis=0)) == -1).all()
    # The nonzero direction moves the middle seed's child into the right motor's half.
    expected = [1, 1] if capped else [3 * expit(bias), 4 * expit(bias)]
    assert (policy.act(ZERO_READINGS[0]) + 1) / 2 == pytest.approx(expected, abs=1e-5)


def test_overlap_adds_link_instead_of_neuron():
    neurons, synapses = advance_network(
        make_constant_policy(direction=math.pi / 2, distance=0.16, energy=5), 400
    )
    band = np.rint(neurons[:, 1] * 7 - 0.5).astype(int)
    assert len(neurons) == 7
    assert {(band[a], band[b]) for a, b in synapses} == {(k, min(k + 1, 6)) for k in range(7)}


def test_child_tangent_to_parent_becomes_self_link():
    policy = make_constant_policy()
    genes = policy.genome.reshape(7, 3, 10, 3).copy()
    genes[5, 0, :, 0] = -1
    assert advance_network(policy.with_genome(genes.ravel()), 70)[1].keys() == {
        (k, k) for k in range(7)
    }
    assert len(advance_network(make_constant_policy(distance=0.101), 70)[0]) == 14


@pytest.mark.parametrize("overrides", [{"energy": 0.4}, {"increment": -0.1}])
def test_growth_requires_energy_and_positive_increment(overrides):
    policy = make_constant_policy(**overrides)
    neurons, synapses = advance_network(policy, 400)
    assert (len(neurons), synapses, policy.measures()[0]) == (7, {}, pytest.approx(0.05))


@pytest.mark.parametrize(("energy", "event_count"), [(0.6, 1), (2.4, 2), (3, 3), (5, 5)])
def test_energy_equals_growth_event_count(energy, event_count):
    policy = make_constant_policy(energy=energy)
    genes = policy.genome.reshape(7, 3, 10, 3).copy()
    # Distance now rises with the potential, so each reading gives a different child position.
    genes[5] = 0
    genes[5, 2, :] = 1, 0.1, -0.75 / math.pi
    policy = policy.with_genome(genes.ravel())
    for reading in (0, 0.15, 0.3, 0.45, 0.6, 0.8):
        collect_actions(policy, np.full((67, 7), reading))
    assert sum(source == 6 for source, _ in get_neurons_and_synapses(policy)[1]) == event_count


def test_growth_sum_is_clipped_at_zero():
    policy = make_constant_policy()
    genes = policy.genome.reshape(7, 3, 10, 3).copy()
    # The increment is minimal at reading 0, and maximal at reading 1.
    genes[3] = 0
    genes[3, 2, :] = 1, 0.3, -2.25 / math.pi
    delays = []
    for zero_step_count in (0, 300):
        policy = policy.with_genome(genes.ravel())
        advance_network(policy, zero_step_count)
        max_xs = [(policy.act(np.ones(7)), policy.measures()[0])[1] for _ in range(100)]
        delays.append(sum(max_x < 0.1 for max_x in max_xs))
    assert 50 < delays[0] == delays[1] < 100


def test_neurons_in_sensor_regions_receive_readings():
    values = "sines", False, True, 0.02
    genome = make_constant_policy(direction=-math.pi / 2, distance=0.18).genome
    arguments = dict(zip(ARGUMENTS, values, strict=True))
    policy = devdyn_agents.make("chemical", EIGHT_SENSORS, genome, **arguments)
    reference = thesis.ReferenceChemicalNetwork(
        genome, BANDS[EIGHT_SENSORS], EIGHT_SENSORS.time_step, *values
    )
    for observation in np.repeat(0.3 * generate_observations(1, 8), 45, axis=0):
        policy.act(observation)
        reference.step(observation)
    neurons, _ = get_neurons_and_synapses(policy)
    assert neurons == pytest.approx(
        np.array([(neuron.x, neuron.y, neuron.rate) for neuron in reference.neurons]), abs=1e-4
    )
    assert (neurons[:, 0] < 0.1).all() and 0.5 in neurons[8:, 1]


def is_mirrored(neurons, synapses):
    images = neurons * (1, -1, 1) + (0, 1, 0)
    mirror_indices = cdist(images[:, :2], neurons[:, :2]).argmin(axis=1)
    mirrored = {
        (mirror_indices[a], mirror_indices[b]): weight for (a, b), weight in synapses.items()
    }
    return np.allclose(images, neurons[mirror_indices], atol=1e-7, rtol=0) and mirrored == synapses


@pytest.mark.parametrize("config", ["multiple discrimination", "maze", "polynomial"])
def test_growth_is_symmetric_only_for_symmetric_input(config):
    sensors, asymmetric_count, midline_count = CONFIGS[config][0], 0, 0
    for seed in range(25):
        policy, readings = (
            make_random_network(config, seed),
            generate_slow_readings(600, sensors.count, seed),
        )
        actions = collect_actions(policy, np.maximum(readings, readings[:, sensors.mirror()]))
        assert np.array_equal(actions[:, 0], actions[:, 1])
        neurons, synapses = get_neurons_and_synapses(policy)
        assert is_mirrored(neurons, synapses)
        midline_count += (neurons[sensors.count :, 1] == 0.5).sum()
        policy.reset()
        collect_actions(policy, readings)
        asymmetric_count += get_neurons_and_synapses(policy)[1].keys() != synapses.keys()
    assert asymmetric_count and midline_count


def test_unconstrained_growth_is_asymmetric():
    neurons, synapses = advance_network(make_constant_policy(direction=0.1), 70)
    assert not is_mirrored(neurons, synapses)
    assert neurons[7:, 1] == pytest.approx(SEED_YS + 0.4 * math.sin(0.1), abs=1e-5)


def test_unmirrored_sensor_layout_disables_symmetry():
    policy = make_random_policy("chemical", SensorLayout(7, 0, "other", 0.26), 0)
    assert not is_mirrored(*advance_network(policy, 100))


def test_neuron_capacity_exceeds_square_and_hexagonal_packings():
    for radius in [*np.linspace(0.02, 0.5, 500), *(0.5 / np.arange(1, 26))]:
        gaps = 1 / (2 * radius) + 1e-3
        rows = int(gaps / (math.sqrt(3) / 2)) + 1
        hexagonal = sum(int(gaps - row % 2 / 2) + 1 for row in range(rows))
        assert compute_neuron_capacity(radius, 7) > 7 + max(hexagonal, (int(gaps) + 1) ** 2)


@pytest.mark.parametrize(
    ("sensors", "symmetric", "radius", "min_neuron_count"),
    [
        (EIGHT_SENSORS, True, 0.02, 250),
        (EIGHT_SENSORS, False, 0.02, 250),
        (SEVEN_SENSORS, True, 0.1, 15),
    ],
)
def test_maximal_growth_stays_within_capacity(sensors, symmetric, radius, min_neuron_count):
    max_neuron_count = 0
    for seed in range(4):
        config = {"mapping": "sines", "symmetric": symmetric, "neuron_radius": radius}
        policy = make_random_policy("chemical", sensors, seed, **config)
        genes = policy.genome.reshape(7, 4, 10, 3).copy()
        # Maximum energy and increment everywhere, over short distances.
        genes[2:4], genes[5, 0] = (1, 0, 0.5), (-0.15, 0, 0.5)
        policy = policy.with_genome(genes.ravel())
        collect_actions(policy, generate_slow_readings(1000, sensors.count, seed))
        neurons, synapses = get_neurons_and_synapses(policy)
        positions, grown = neurons[:, :2], neurons[sensors.count :, :2]
        # The two capacities follow from these three invariants.
        assert ((positions >= 0) & (positions <= 1)).all()
        nearest = min(pdist(grown).min(), cdist(grown, positions[: sensors.count]).min())
        assert nearest > 2 * radius - 2e-5
        for source, count in Counter(source for source, _ in synapses).items():
            assert count <= (10 if symmetric and positions[source, 1] == 0.5 else 5)
        assert sensors.count + len(neurons) < policy.brain.neurons.length
        assert (12 if symmetric else 7) * len(neurons) < policy.brain.connections.edges.length
        max_neuron_count = max(max_neuron_count, len(neurons))
    assert max_neuron_count >= min_neuron_count
