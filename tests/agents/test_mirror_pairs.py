"""The pairs of neurons that a lesion analysis removes together."""

import pytest

import devdyn_agents
from devdyn_agents import Graph
from devdyn_agents.lesions import Lesioned

ENV_ID = "DevDyn-TMaze-v0"


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("fixed", {}, "n0-n5 n1-n4 n2-n3"),
        ("neuromodulated", {}, "n0-n3 n1-n2 n4-n5"),
        ("abcd-hebbian", {"neurons": 3, "layers": 2}, "n0-n2 n3-n5"),
        ("layer-stack", {}, ""),
    ],
)
def test_neurons_are_paired_within_layers(name, arguments, expected):
    policy = devdyn_agents.make(name, ENV_ID, **arguments)
    assert Lesioned(policy).mirror_pairs == [tuple(pair.split("-")) for pair in expected.split()]


@pytest.mark.parametrize(("weight", "expected"), [(1, [("n0", "n1"), ("n2", "n3")]), (2, [])])
def test_graph_has_pairs_only_if_symmetric(weight, expected):
    left = [("s0", "n0", 1), ("n0", "n2", 1), ("n2", "m0", 1)]
    right = [("s5", "n1", 1), ("n1", "n3", 1), ("n3", "m1", weight)]
    assert Lesioned(Graph.from_edges(ENV_ID, left + right)).mirror_pairs == expected
