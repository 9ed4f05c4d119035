"""The CTRNNs of sections 6.2.4 and 6.2.5."""

from itertools import product

import numpy as np
import pytest
from scipy.special import expit
from support.agents_policies import collect_actions, generate_observations, make_random_policy

import devdyn_agents
from devdyn_envs import DevDynError
from devdyn_envs.common.sensors import SensorLayout

ORIENTATION, DISCRIMINATION = "DevDyn-Orientation-v0", "DevDyn-Discrimination-v0"
NETWORKS = pytest.mark.parametrize(
    ("name", "env", "interneurons"),
    [
        ("ctrnn", ORIENTATION, 0),
        ("ctrnn-non-dynamic", ORIENTATION, 0),
        ("ctrnn", DISCRIMINATION, 5),
        ("ctrnn-non-dynamic", DISCRIMINATION, 5),
        ("ctrnn", "DevDyn-TMaze-v0", 2),
    ],
)


def get_parameters(policy):
    """Return the biases, time constants and weight matrix, indexed by source and target."""
    snapshot = policy.snapshot()
    node_count = len(snapshot.nodes)
    weights = np.zeros((node_count, node_count))
    for source, target, weight in snapshot.links:
        weights[source, target] = weight
    biases, time_constants = (
        policy.express(policy.genome[None])[0, : 2 * node_count].reshape(-1, 2).T
    )
    return biases, time_constants, weights


@pytest.mark.parametrize(
    ("name", "env", "gene_count"),
    [
        ("ctrnn", ORIENTATION, 13),
        ("ctrnn", DISCRIMINATION, 52),
        ("ctrnn", "DevDyn-MultipleDiscrimination-v0", 52),
        ("ctrnn-non-dynamic", ORIENTATION, 13 - 4),
        ("ctrnn-non-dynamic", DISCRIMINATION, 52 - 8),
        ("ctrnn", SensorLayout(7, 0, "other"), 2 * 14 + 35 + 25 + 10),
    ],
)
def test_gene_count_reflects_mirror_symmetry(name, env, gene_count):
    assert devdyn_agents.make(name, env).genes == gene_count


@pytest.mark.parametrize("interneurons", [0, 1, 2, 5, 12])
@pytest.mark.parametrize(("env", "sensor_count"), [(ORIENTATION, 5), (DISCRIMINATION, 7)])
def test_layers_are_fully_connected(env, sensor_count, interneurons):
    policy = devdyn_agents.make("ctrnn", env, interneurons=interneurons)
    inputs, hidden = range(sensor_count), range(sensor_count, sensor_count + interneurons)
    motors = hidden.stop, hidden.stop + 1
    layers = [(inputs, hidden), (hidden, hidden), (hidden or inputs, motors)]
    assert sorted(policy.brain.ends()) == sorted(edge for pair in layers for edge in product(*pair))
    weight_gene_count = sum((len(sources) * len(targets) + 1) // 2 for sources, targets in layers)
    assert policy.genes == weight_gene_count + 2 * (
        (sensor_count + 1) // 2 + (interneurons + 1) // 2 + 1
    )


@pytest.mark.parametrize("interneurons", [-1, 2.5, 10**6])
def test_invalid_interneuron_count_raises(interneurons):
    with pytest.raises(DevDynError, match="interneurons"):
        devdyn_agents.make("ctrnn", interneurons=interneurons)


@pytest.mark.parametrize("gene", [-1, 0.5, 1])
@pytest.mark.parametrize("name", ["ctrnn", "ctrnn-non-dynamic"])
def test_genes_map_to_thesis_parameter_ranges(name, gene):
    policy = devdyn_agents.make(name, DISCRIMINATION)
    policy = policy.with_genome(np.full(policy.genes, gene))
    biases, time_constants, _ = get_parameters(policy)
    assert {*biases, *(link.weight for link in policy.snapshot().links)} == {5 * gene}
    assert set(time_constants) == {1.5 + gene / 2 if name == "ctrnn" else 1}


@NETWORKS
def test_episode_matches_equations_5_1_and_5_2(name, env, interneurons):
    time_step, clipped = 0.5 if "TMaze" in env else 0.1, False
    for seed in range(3):
        policy = make_random_policy(name, env, seed, interneurons=interneurons)
        biases, time_constants, weights = get_parameters(policy)
        sensor_count, potentials = policy.sensors.count, np.zeros(len(biases))
        for observation in np.repeat(generate_observations(5, sensor_count, seed=seed), 30, axis=0):
            inputs = expit(potentials + biases) @ weights
            inputs[:sensor_count] += 10 * observation
            potentials = (potentials + time_step * (inputs - potentials) / time_constants).clip(
                -8, 8
            )
            rates = expit(potentials + biases)
            assert policy.act(observation) == pytest.approx(2 * rates[-2:] - 1, abs=2e-5)
            clipped |= abs(potentials).max() == 8
        nodes = policy.snapshot().nodes
        assert [node.firing_rate for node in nodes] == pytest.approx(rates, abs=2e-5)
        kinds = ["sensor"] * sensor_count + ["neuron"] * interneurons + ["motor"] * 2
        assert [node.kind for node in nodes] == kinds
        assert policy.measures()[0] == 1
    assert clipped


@NETWORKS
def test_mirrored_input_swaps_motors(name, env, interneurons):
    mirror, steering = [5, 4, 3, 2, 1, 0, 7, 6] if "TMaze" in env else slice(None, None, -1), []
    for seed in range(5):
        policy = make_random_policy(name, env, seed, interneurons=interneurons)
        readings = np.repeat(generate_observations(5, policy.sensors.count) ** 3, 20, axis=0)
        actions = collect_actions(policy, readings)
        policy.reset()
        assert collect_actions(policy, readings[:, mirror]) == pytest.approx(
            actions[:, ::-1], abs=1e-5
        )
        steering.append(abs(np.diff(actions)).max())
    assert max(steering) > 0.01


@NETWORKS
def test_each_gene_sets_one_parameter_or_mirror_pair(name, env, interneurons):
    policy = devdyn_agents.make(name, env, interneurons=interneurons)
    changed = policy.express(np.eye(policy.genes, dtype="f4")) != policy.express(
        policy.genome[None]
    )
    assert set(changed.sum(axis=1)) <= {1, 2}
    assert changed.sum(axis=0).max() == 1
