"""The positions of a network's nodes and synapses in its image.

Sensors are on the left, motors on the right, and the robot's left is at the top. A position is a
complex number of pixels, x + iy, with y downwards.
"""

import cmath
import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from devdyn_agents.core.snapshot import NetworkSnapshot, Node

MIN_LABEL_WIDTH, MARGIN = 54, 20
MAX_SENSOR_RADIUS, MAX_NODE_RADIUS = 8, 13


class Layout:
    """The base class of layouts: node positions and radii, and Bézier curves between them."""

    stroke_scale: float
    """Scales stroke width and opacity. It is lower for dense networks, whose strokes overlap."""

    def __init__(self, width: int, height: int, label_widths: tuple[int, int]) -> None:
        """``label_widths`` are the margins for the sensors' labels and the motors' labels."""
        self.centre = complex((width + label_widths[0] - label_widths[1]) / 2, height / 2)
        self.positions: list[complex] = []
        self.radii: list[int] = []
        self.region_links: list[tuple[int, int]] = []
        """Index pairs of a neuron inside a region and that region's sensor or motor."""

    def compute_curve(self, source: int, target: int) -> np.ndarray:
        """Return a synapse's path between the node outlines, as points less than a pixel apart."""
        start, end = self.positions[source], self.positions[target]
        if abs(end - start) < 1:
            loop_offset = cmath.rect(3.6 * self.radii[source] + 8, self.compute_loop_angle(source))
            controls = start + loop_offset * (1 - 0.75j), end + loop_offset * (1 + 0.75j)
        else:
            controls = self.compute_control_points(source, target)
        length = abs(controls[0] - start) + abs(controls[1] - controls[0]) + abs(end - controls[1])
        t = np.linspace(0, 1, int(2 * length) + 4)
        s = 1 - t
        points = s * s * (s * start + 3 * t * controls[0]) + t * t * (3 * s * controls[1] + t * end)
        is_outside_nodes = (abs(points - start) > self.radii[source]) & (
            abs(points - end) > self.radii[target]
        )
        return points[is_outside_nodes] if is_outside_nodes.sum() > 1 else points

    def compute_loop_angle(self, node: int) -> float:
        """Return a self-loop's direction: inwards, away from the sensors and motors."""
        return cmath.phase(self.centre - self.positions[node])

    def compute_control_points(self, source: int, target: int) -> tuple[complex, complex]:
        """Return the Bézier control points. The curvature separates a synapse from its reverse."""
        start, end = self.positions[source], self.positions[target]
        third = (end - start) / 3
        # The curvature changes sign at the midline, so a symmetric network is drawn symmetric.
        normal_offset = third * (0.3j if (start + end).imag > 2 * self.centre.imag else -0.3j)
        return start + third + normal_offset, end - third + normal_offset


class LayeredLayout(Layout):
    """A column for each layer, or a ring for a layer with recurrent synapses."""

    def __init__(
        self,
        nodes: list[Node],
        ring_layers: set[int],
        width: int,
        height: int,
        label_widths: tuple[int, int],
    ) -> None:
        super().__init__(width, height, label_widths)
        self.nodes, self.ring_layers = nodes, ring_layers
        self.stroke_scale = min(max(14 / max(len(nodes), 1), 0.3), 1.2)
        self.positions, self.radii = [0j] * len(nodes), [0] * len(nodes)
        layers = defaultdict(list)
        for index, node in enumerate(nodes):
            layers[node.layer].append(index)
        usable_width, usable_height = width - sum(label_widths), height - 2 * MARGIN
        column_spacing = usable_width / max(len(layers) - 1, 1)
        for column, (layer, node_indices) in enumerate(sorted(layers.items())):
            layer_centre = complex(label_widths[0] + column * column_spacing, height / 2)
            node_count = len(node_indices)
            if layer in ring_layers:
                x_radius = column_spacing * (
                    min(0.42 + node_count / 150, 0.62) if len(layers) == 3 else 0.3
                )
                y_radius = usable_height * min(0.3 + node_count / 150, 0.45)
                angles = (np.arange(node_count) + 0.5) / node_count * math.tau
                offsets = -x_radius * np.cos(angles) - 1j * y_radius * np.sin(angles)
                spacing = math.tau * x_radius / node_count
            else:
                spacing = min(usable_height / node_count, 110)
                offsets = 1j * spacing * (np.arange(node_count) - (node_count - 1) / 2)
            for index, offset in zip(node_indices, offsets.tolist(), strict=True):
                max_radius = MAX_SENSOR_RADIUS if nodes[index].kind == "sensor" else MAX_NODE_RADIUS
                self.positions[index] = _round_to_pixel(layer_centre + offset)
                self.radii[index] = min(max(round(0.38 * spacing), 2), max_radius)

    def compute_loop_angle(self, node: int) -> float:
        """Return a self-loop's direction: mostly vertical, away from synapses between layers."""
        offset = self.positions[node] - self.centre
        x_offset = 0.5 * offset.real if self.nodes[node].layer in self.ring_layers else 0
        return math.atan2(offset.imag or -1, x_offset)

    def compute_control_points(self, source: int, target: int) -> tuple[complex, complex]:
        if self.nodes[source].layer >= self.nodes[target].layer:
            return super().compute_control_points(source, target)
        start, end = self.positions[source], self.positions[target]
        x_offset = 0.4 * (end - start).real
        return start + x_offset, end - (end - start) / 4


class SpatialLayout(Layout):
    """Each node at its position in the unit square in which the network grows."""

    stroke_scale = 1.9

    def __init__(
        self, snapshot: NetworkSnapshot, width: int, height: int, label_widths: tuple[int, int]
    ) -> None:
        super().__init__(width, height, label_widths)
        self.side_length = min(width - sum(label_widths), height - 2 * MARGIN)
        self._ports = [
            (index, region)
            for index, node in enumerate(snapshot.nodes)
            for region in snapshot.regions
            if node.kind != "neuron" and _contains_node(region, node)
        ]
        self._neuron_radius = min(
            max(round(0.46 * snapshot.neuron_radius * self.side_length), 4), 9
        )

    def to_pixel(self, x: float, y: float) -> complex:
        return _round_to_pixel(self.centre + complex(x - 0.5, y - 0.5) * self.side_length)

    def add_nodes(self, nodes: Iterable[Node]) -> None:
        for index, node in enumerate(nodes, len(self.positions)):
            if node.kind == "neuron":
                self.region_links += [
                    (index, port) for port, region in self._ports if _contains_node(region, node)
                ]
            self.positions.append(self.to_pixel(*node.place or (0.5, 0.5)))
            self.radii.append({"sensor": 7, "motor": 11}.get(node.kind, self._neuron_radius))


def find_ring_layers(snapshot: NetworkSnapshot) -> set[int]:
    """Return the recurrent layers of 3 or more neurons. With no links, any layer may be one."""
    nodes = snapshot.nodes
    layers = [node.layer if node.kind == "neuron" else -1 for node in nodes]
    recurrent_layers = {
        layers[source]
        for source, target, _ in snapshot.links
        if source != target and layers[source] == layers[target]
    }
    return {
        layer
        for layer in (recurrent_layers if snapshot.links else layers)
        if layer >= 0 and layers.count(layer) > 2
    }


def _contains_node(region: tuple[float, float, float, float], node: Node) -> bool:
    x1, y1, x2, y2 = region
    x, y = node.place or (0.5, 0.5)
    return (x - x1) * (x - x2) <= 0 and (y - y1) * (y - y2) <= 0


def _round_to_pixel(position: complex) -> complex:
    return complex(round(position.real), round(position.imag))
