"""The edge list's shared schedule, against each lane's own list."""

import numpy as np
import pytest

from devdyn_agents.core.edge_list import EdgeList
from devdyn_envs.kernel import (
    Batch,
    Kernel,
    clear_state,
    compile_kernel,
    floats,
    get_batch_pointer,
    many,
    masks,
)

WIDTH, CAPACITY, NODE_COUNT = 8, 24, 6


class Node(Kernel):
    def __init__(self):
        self.input, self.firing_rate = floats(), floats()


class Network(Kernel):
    def __init__(self):
        self.nodes = many(Node(), NODE_COUNT)
        self.edge_list = EdgeList(CAPACITY)
        self.is_reset = masks()


def propagate(batch):
    batch[0].edge_list.propagate(batch[0].nodes)


def clear_all_state(block):
    clear_state(block.edge_list, block.is_reset)


def remove_edges(block):
    block.edge_list.remove_edges(block.is_reset)


@pytest.mark.parametrize("reset", [clear_all_state, remove_edges])
def test_each_lane_sums_in_its_own_order(reset):
    rng, batch = np.random.default_rng(0), Batch(Network(), WIDTH, WIDTH)
    program, block = compile_kernel(propagate, batch), batch[0]
    # Products with powers of two are exact, so float32 addition gives the expected bits.
    rates = np.exp2(rng.integers(-3, 3, (NODE_COUNT, WIDTH))).astype(np.float32)
    edges, overflow_count = [[] for _ in range(WIDTH)], 0
    for _ in range(300):
        block.is_reset = rng.random(WIDTH) < 0.08
        reset(block)
        for lane in range(WIDTH):
            if block[lane].is_reset:
                edges[lane].clear()
            for _ in range(min(rng.poisson(0.4), CAPACITY - len(edges[lane]))):
                source, target = rng.integers((0, 1), NODE_COUNT).tolist()
                weight = np.float32(rng.normal() * (rng.random() < 0.9))
                edges[lane].append((source, target, weight))
                block[lane].edge_list.append_edge(source, target, weight)
        for node, node_rates in zip(block.nodes, rates, strict=True):
            node.input, node.firing_rate = 0.0, node_rates
        program(get_batch_pointer(batch))
        expected = np.zeros_like(rates)
        for lane in range(WIDTH):
            for source, target, weight in edges[lane]:
                expected[target, lane] += weight * rates[source, lane]
        np.testing.assert_array_equal([node.input for node in block.nodes], expected)
        overflow_count += (block.edge_list.scheduled_count < block.edge_list.count).any()
    assert 30 < overflow_count < 270
