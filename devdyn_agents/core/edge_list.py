"""A sparse list of weighted edges, with another topology in each lane."""

from typing import Any

from devdyn_agents.core.snapshot import Link
from devdyn_envs.kernel import (
    Floats,
    Kernel,
    Mask,
    any_lane,
    clear_state,
    find_first_lane,
    floats,
    fma,
    ints,
    many,
    where,
)

TARGET_SHIFT, SOURCE_MASK = 16, 0xFFFF


class Edge(Kernel):
    """A weighted edge between two node indices."""

    def __init__(self) -> None:
        self.ends = ints()
        """``target << TARGET_SHIFT | source``, or 0 for an unused edge."""
        self.weight = floats()


def apply_edge(nodes: Any, ends: int, weight: Floats) -> None:
    # Lanes without this edge add 0, because a masked store would stall the next load.
    target = nodes[ends >> TARGET_SHIFT]
    target.input = fma(weight, nodes[ends & SOURCE_MASK].firing_rate, target.input)


class EdgeSchedule(Kernel):
    """The union of the edges of a block, which keeps each lane's order of the edges to a target.

    All lanes have the same ``count`` and ``ends``, unless some have been cleared since the last
    ``compact``. A lane that lacks an edge has the weight 0.
    """

    def __init__(self, capacity: int) -> None:
        self.count = ints()
        self.edges = many(Edge(), capacity)

    def compact(self) -> None:
        """Remove the edges that no lane has, and restore ``count`` and ``ends`` in every lane."""
        index = count = 0
        while any_lane(self.count > index):
            edge = self.edges[index]
            if any_lane(edge.weight != 0.0):
                self.edges[count].ends = edge[find_first_lane(edge.weight != 0.0)].ends
                self.edges[count].weight = edge.weight
                count += 1
            index += 1
        self.count = count

    def insert_edge(self, mask: Mask, ends: int, weight: Floats) -> None:
        """Add an edge to the lanes in ``mask``, after their other edges to the same target."""
        count = index = match = self[0].count
        while index > 0:
            index -= 1
            edge = self.edges[index]
            if edge[0].ends >> TARGET_SHIFT == ends >> TARGET_SHIFT:
                if any_lane(mask & (edge.weight != 0.0)):
                    break
                if edge[0].ends == ends:
                    match = index
        edge = self.edges[match]
        if match == count:
            self.count, edge.ends, edge.weight = count + 1, ends, 0.0
        edge.weight = where(mask, weight, edge.weight)


class EdgeList(Kernel):
    """The edges of one network in each lane. A step's cost follows ``count``, not ``capacity``.

    Node indices are below 65,536, and node 0 is never a target. An edge must not change after the
    first ``propagate`` that uses it.

    Args:
        capacity: The maximum edge count. The caller must not exceed it.
    """

    def __init__(self, capacity: int) -> None:
        self.count = ints()
        self.edges = many(Edge(), capacity)
        self.scheduled_count = ints()
        """The number of leading ``edges`` that are in ``schedule``."""
        self.schedule = EdgeSchedule(capacity)

    def propagate(self, nodes: Any) -> None:
        """Add each edge's weight times its source's ``firing_rate`` to its target's ``input``.

        Each lane sums in the order of its own list. Related genomes have many edges in common,
        each of which is applied once for all lanes.

        Args:
            nodes: An array of kernels with those two floats. Every ``firing_rate`` must be finite.
        """
        schedule = self.schedule
        if any_lane(schedule.count != schedule[0].count):
            schedule.compact()
        for index in range(schedule[0].count):
            apply_edge(nodes, schedule.edges[index][0].ends, schedule.edges[index].weight)
        if any_lane(self.scheduled_count < self.count):
            self.propagate_unscheduled(nodes)

    def propagate_unscheduled(self, nodes: Any) -> None:
        """Apply the edges that are new or did not fit, and schedule them while there is room."""
        schedule, index = self.schedule, 0
        while any_lane(self.count > index):
            edge = self.edges[index]
            is_pending = (self.scheduled_count <= index) & (self.count > index)
            while any_lane(is_pending):
                ends = edge[find_first_lane(is_pending)].ends
                has_edge = is_pending & (edge.ends == ends)
                is_pending ^= has_edge
                apply_edge(nodes, ends, where(has_edge, edge.weight, 0.0))
                if schedule[0].count < len(schedule.edges):
                    schedule.insert_edge(has_edge, ends, edge.weight)
                    self.scheduled_count += has_edge
            index += 1

    def remove_edges(self, mask: Mask) -> None:
        """Empty the lists of the lanes in ``mask``, at a cost that follows the edges in use."""
        schedule, index = self.schedule, 0
        while any_lane(schedule.count > index):
            clear_state(schedule.edges[index], mask)
            index += 1
        self.count = where(mask, 0, self.count)
        self.scheduled_count = where(mask, 0, self.scheduled_count)
        schedule.count = where(mask, 0, schedule.count)

    # The remaining methods operate on one lane.

    def has_edge(self, source: int, target: int) -> bool:
        for index in range(self.count):
            if self.edges[index].ends == target << TARGET_SHIFT | source:
                return True
        return False

    def append_edge(self, source: int, target: int, weight: float) -> None:
        edge = self.edges[self.count]
        edge.ends, edge.weight = target << TARGET_SHIFT | source, weight
        self.count += 1

    def list_links(self) -> list[Link]:
        """Return the edges in use, in order. This runs in Python."""
        edges = (self.edges[index] for index in range(self.count))
        return [
            Link(edge.ends & SOURCE_MASK, edge.ends >> TARGET_SHIFT, edge.weight) for edge in edges
        ]
