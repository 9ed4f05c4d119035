"""The graph controller, compared with a float64 statement of its equations."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.agents_policies import generate_observations, make_random_policy, run_episode

from devdyn_agents.core.snapshot import get_node_names
from devdyn_agents.graph.policy import Graph
from devdyn_agents.lesions import Lesioned
from devdyn_envs import DevDynError

READINGS = generate_observations(20, 8)
FUNCTIONS = {
    "tanh": lambda z: math.tanh(2.5 * z),
    "sigmoid": lambda z: (1 + math.tanh(2.5 * z)) / 2,
    "relu": lambda z: max(z, 0),
    "identity": lambda z: z,
    "clamped": lambda z: min(max(z, -1), 1),
    "abs": abs,
    "sin": lambda z: math.sin(5 * z),
    "gauss": lambda z: math.exp(-5 * z * z),
}
EDGES = [("s0", "m0", 0.5), ("s6", "n1", 1.0), ("m0", "n1", -0.25), ("n1", "m1", 0.75)]


def compute_reference_actions(edges, nodes, feed_forward):
    """Step the equations. Under ``feed_forward``, ``nodes`` must be in topological order."""
    outputs, actions = dict.fromkeys(nodes, 0.0), []
    for reading in READINGS.tolist():
        outputs |= {f"s{index}": value for index, value in enumerate(reading)}
        inputs = outputs if feed_forward else dict(outputs)
        for name, node in nodes.items():
            terms = [weight * inputs[source] for source, target, weight in edges if target == name]
            output = FUNCTIONS[node["activation"]](node["bias"] + node["response"] * sum(terms))
            outputs[name] = output if terms or feed_forward else 0.0
        actions.append([outputs["m0"], outputs["m1"]])
    return np.clip(actions, -1, 1)


def generate_graph(seed, feed_forward):
    """Return edges and nodes whose weights are small enough for rounding errors to decay."""
    rng = np.random.default_rng(seed)
    names = [*(f"s{index}" for index in range(8)), *(f"n{index}" for index in range(6)), "m0", "m1"]
    edges = [
        (names[source], names[target], rng.uniform(-0.3, 0.3))
        for source, target in rng.permutation(np.argwhere(np.ones((16, 16))))
        if target >= 8 and (not feed_forward or source < min(target, 14))
        if rng.random() < (0.1 if source < 8 else 0.4)
    ]
    nodes = {
        name: {
            "bias": rng.uniform(-0.5, 0.5),
            "response": rng.uniform(0.5, 1),
            "activation": str(rng.choice(list(FUNCTIONS))),
        }
        for name in names[8:]
    }
    return edges, nodes


@pytest.mark.parametrize("feed_forward", [False, True])
def test_actions_match_float64_reference(feed_forward):
    for seed in range(40):
        edges, nodes = generate_graph(seed, feed_forward)
        policy = Graph.from_edges(None, edges, nodes, feed_forward=feed_forward)
        expected = compute_reference_actions(edges, nodes, feed_forward)
        assert_allclose(run_episode(policy, READINGS, 0), expected, atol=1e-5)


@pytest.mark.parametrize("feed_forward", [False, True])
def test_lanes_with_different_topologies_match_single_policies(feed_forward):
    policies = [make_random_policy("graph", seed=i, feed_forward=feed_forward) for i in range(9)]
    policies += [
        Graph.from_edges(None, *generate_graph(seed // 2, feed_forward), feed_forward=feed_forward)
        for seed in range(10)
    ]
    batch = policies[0].with_genome(policies[0].genome)
    batch._start_batch(np.array([policy.genome for policy in policies]), np.arange(len(policies)))
    actions = np.array([batch.act(np.tile(reading, (len(policies), 1))) for reading in READINGS])
    for lane, policy in enumerate(policies):
        assert_array_equal(actions[:, lane], run_episode(policy, READINGS, 0))


@pytest.mark.parametrize("feed_forward", [False, True])
def test_random_genome_is_a_graph_that_from_edges_accepts(feed_forward):
    for seed in range(10):
        policy = make_random_policy("graph", seed=seed, feed_forward=feed_forward)
        edges, nodes = policy.get_edges(), policy.get_nodes()
        rebuilt = Graph.from_edges(None, edges[::-1], nodes, feed_forward=feed_forward)
        assert (rebuilt.get_edges(), rebuilt.get_nodes()) == (edges, nodes)
        assert_array_equal(run_episode(rebuilt, READINGS, 0), run_episode(policy, READINGS, 0))


def test_extreme_genes_select_first_and_last_nodes():
    policy = Graph(max_neurons=2, max_edges=3)
    genome = np.zeros(policy.genes)
    genome[-12:] = [1, 1, 1, 1, 1, -1, -1, -1, 1, 1, 1, 0.5]
    assert policy.with_genome(genome).get_edges() == [("s0", "m0", -8), ("n1", "n1", 8)]


def test_diverging_cycle_saturates_and_leaves_other_nodes_finite():
    edges = [("s0", "n0", 8), ("n0", "n0", 8), ("n0", "m0", -1), ("n0", "m1", 0), ("s0", "m1", 1)]
    nodes = {name: {"activation": "identity"} for name in ("n0", "m0", "m1")}
    actions = run_episode(Graph.from_edges(None, edges, nodes), np.full((200, 8), 0.5), 0)
    assert actions[-1].tolist() == [-1, 0.5]


def test_snapshot_has_edges_and_outputs():
    policy = Graph.from_edges(None, EDGES)
    run_episode(policy, READINGS[:1], 0)
    nodes, links = policy.snapshot()[:2]
    names = get_node_names(nodes)
    assert names[8:] == ["m0", "m1", "n0", "n1"]
    assert [(names[source], names[target], weight) for source, target, weight in links] == EDGES
    assert nodes[-1].potential == pytest.approx(math.tanh(2.5 * READINGS[0, 6]))


def test_lesion_equals_zero_weight():
    policy = Graph.from_edges(None, EDGES)
    # Another genome must not change the edges that this policy declares.
    policy.with_genome(np.zeros(policy.genes))
    lesioned = Lesioned(policy, synapses=[("m0", "n1")])
    assert lesioned.synapses == [edge[:2] for edge in EDGES]
    expected = Graph.from_edges(None, [edge for edge in EDGES if edge[0] != "m0"])
    assert_array_equal(run_episode(lesioned, READINGS, 0), run_episode(expected, READINGS, 0))
    assert len(lesioned.snapshot().links) == 3


@pytest.mark.parametrize(
    ("edges", "arguments", "cause"),
    [
        (None, {}, "triples, got None"),
        ([("s0", "m0")], {}, r"\(source, target, weight\)"),
        ([("s8", "m0", 1)], {}, "one of 8 sensors.*'s8'"),
        ([("m0", "s0", 1)], {}, "target.*'s0'"),
        ([("s0", "n16", 1)], {}, "max_neurons=16.*'n16'"),
        ([("s0", "m0", 1), ("s0", "m0", 2)], {}, "two from s0 to m0"),
        ([("s0", "m0", 9)], {}, "max_weight=8, got 9"),
        ([("s0", "m0", math.nan)], {}, "got nan"),
        ([("s0", "m0", "1")], {}, "got '1'"),
        (EDGES, {"max_edges": 3}, "max_edges=3 items, got 4"),
        (EDGES, {"feed_forward": True}, "from m0 to n1"),
        ([("n1", "n0", 1)], {"feed_forward": True}, "from n1 to n0"),
        ([], {"nodes": {"n0": 1}}, "must map names to dicts"),
        ([], {"nodes": {"s0": {}}}, "'s0'"),
        ([], {"nodes": {"n0": {"bais": 1}}}, "Did you mean 'bias'"),
        ([], {"nodes": {"n0": {"bias": -9}}}, "bias of n0"),
        ([], {"nodes": {"n0": {"activation": "tan"}}}, "Did you mean 'tanh'"),
    ],
)
def test_invalid_graph_raises(edges, arguments, cause):
    with pytest.raises(DevDynError, match=cause):
        Graph.from_edges(None, edges, **arguments)
