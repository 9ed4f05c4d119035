"""Mirror-symmetric graphs, which consist of the left motor's network and its reflection."""

from dataclasses import replace

from devdyn_agents.graph.codec import GraphCodec, GraphRows


def build_half_codec(codec: GraphCodec) -> GraphCodec:
    """Return the limits of a one-motor graph that fits in ``codec`` with its reflection."""
    return replace(
        codec, motor_count=1, max_neurons=codec.max_neurons // 2, max_edges=codec.max_edges // 2
    )


def add_reflection(half: GraphRows, sensor_mirror: list[int]) -> GraphRows:
    """Return a two-motor graph, in which each node of ``half`` is followed by its reflection.

    Args:
        half: A graph with one motor.
        sensor_mirror: The index of each sensor's mirror image.
    """
    (nodes, edges), sensor_count = half, len(sensor_mirror)
    node_count = sensor_count + 2 * len(nodes)
    left = [*range(sensor_count), *range(sensor_count, node_count, 2)]
    right = [*sensor_mirror, *range(sensor_count + 1, node_count, 2)]
    return (
        [node for node in nodes for _ in range(2)],
        [
            (side[source], side[target], weight)
            for side in (left, right)
            for source, target, weight in edges
        ],
    )


def find_half(graph: GraphRows, sensor_mirror: list[int]) -> GraphRows | None:
    """Return the ``half`` from which ``add_reflection`` builds a decoded ``graph``, or None."""
    (nodes, edges), sensor_count = graph, len(sensor_mirror)
    left = [*range(sensor_count), *range(sensor_count, sensor_count + len(nodes) - 1, 2)]
    half_indices = {index: half_index for half_index, index in enumerate(left)}
    half_edges = [
        (half_indices[source], half_indices[target], weight)
        for source, target, weight in edges
        if source in half_indices and target in half_indices
    ]
    half = nodes[:-1:2], half_edges
    rebuilt_nodes, rebuilt_edges = add_reflection(half, sensor_mirror)
    used_indices = {0, 1, *(index - sensor_count for edge in edges for index in edge[:2])}
    is_equal = sorted(rebuilt_edges) == edges and all(
        rebuilt_nodes[index] == nodes[index] for index in used_indices if index >= 0
    )
    return half if is_equal else None
