"""The labels of a network's nodes, which begin with their names in the lesion tables."""

from typing import NamedTuple

from devdyn_agents.core.snapshot import Node, get_node_names
from devdyn_envs import SensorLayout
from devdyn_envs.rendering.canvas import Surface, draw_text, pygame, render_text
from devdyn_envs.rendering.palette import Colour
from devdyn_envs.rendering.panel import HEADING_SIZE
from devdyn_envs.rendering.text import measure_text, truncate_text
from devdyn_envs.rendering.theme import Theme
from evolve.video.network_layout import (
    MAX_NODE_RADIUS,
    MAX_SENSOR_RADIUS,
    MIN_LABEL_WIDTH,
    Layout,
)
from evolve.video.network_sprites import RATE_LEVELS

MAX_TEXT_WIDTH, GAP, EDGE_PADDING, LINE_HEIGHT = 100, 7, 6, 12
"""In pixels."""


class NeuronLabel(NamedTuple):
    node_index: int
    name: str
    top_left: tuple[int, int]
    is_inside: bool


class NodeLabels:
    """Draws labels such as "s3 reward", "n0" and "m1 right", omitting any that would overlap."""

    def __init__(
        self, sensors: SensorLayout, motor_names: tuple[str, ...], theme: Theme, label_neurons: bool
    ) -> None:
        self._sensors, self._motor_names, self._theme = sensors, motor_names, theme
        self._labels_neurons, self._neuron_labels = label_neurons, list[NeuronLabel]()

    def _has_side_signals(self, nodes: list[Node]) -> bool:
        sensor_count = sum(node.kind == "sensor" for node in nodes)
        return self._sensors.signals == 2 and sensor_count == self._sensors.count

    def list_texts(self, nodes: list[Node]) -> list[str]:
        """Return the label of each of ``nodes``."""
        sensors, names = self._sensors, get_node_names(nodes)
        sensor_count = sum(node.kind == "sensor" for node in nodes)
        motor_count = sum(node.kind == "motor" for node in nodes)
        descriptions = {}
        if self._has_side_signals(nodes):
            descriptions = {f"s{sensor_count - 2}": "sig L", f"s{sensor_count - 1}": "sig R"}
        if sensor_count >= sensors.count:
            named_indices = sensors.find_named_indices()
            descriptions |= {f"s{index}": sensors.names[index] for index in named_indices}
        motor_names = self._motor_names or (("left", "right") if sensors.kind != "other" else ())
        if len(motor_names) == motor_count:
            descriptions |= {f"m{index}": name for index, name in enumerate(motor_names)}
        return [
            truncate_text(f"{name}  {descriptions[name]}", HEADING_SIZE, MAX_TEXT_WIDTH)
            if name in descriptions
            else name
            for name in names
        ]

    def list_node_colours(self, nodes: list[Node]) -> list[Colour]:
        theme = self._theme
        colours_by_kind = {"sensor": theme.amber, "neuron": theme.teal, "motor": theme.foreground}
        colours = [colours_by_kind[node.kind] for node in nodes]
        if self._has_side_signals(nodes):
            *_, left, right = (index for index, node in enumerate(nodes) if node.kind == "sensor")
            colours[left], colours[right] = theme.side_colours.values()
        return colours

    def measure_margins(self, nodes: list[Node]) -> tuple[int, int]:
        """Return the widths that the sensors' labels and the motors' labels need."""
        margins = {"sensor": MIN_LABEL_WIDTH, "motor": MIN_LABEL_WIDTH}
        for node, text in zip(nodes, self.list_texts(nodes), strict=True):
            if node.kind != "neuron":
                radius = MAX_SENSOR_RADIUS if node.kind == "sensor" else MAX_NODE_RADIUS
                width = round(measure_text(text, HEADING_SIZE)) + radius + GAP + EDGE_PADDING
                margins[node.kind] = max(margins[node.kind], width)
        return margins["sensor"], margins["motor"]

    def draw_port_labels(self, surface: Surface, nodes: list[Node], layout: Layout) -> None:
        """Draw the labels of the sensors on their left, and those of the motors on their right."""
        labelled_positions: list[complex] = []
        ports = zip(nodes, self.list_texts(nodes), layout.positions, layout.radii, strict=True)
        for node, text, position, radius in ports:
            if node.kind == "neuron" or any(
                abs(position - other) < LINE_HEIGHT for other in labelled_positions
            ):
                continue
            labelled_positions.append(position)
            side = -1 if node.kind == "sensor" else 1
            anchor = position.real + side * (radius + GAP), position.imag + 4
            colour = self._theme.muted
            draw_text(surface, text, anchor, HEADING_SIZE, colour, "left" if side > 0 else "right")

    def position_neuron_labels(self, nodes: list[Node], layout: Layout) -> None:
        """Put each neuron's name inside it if it fits, and otherwise in free space beside it."""
        if not self._labels_neurons:
            return
        occupied = [
            pygame.Rect(position.real - radius, position.imag - radius, 2 * radius, 2 * radius)
            for position, radius in zip(layout.positions, layout.radii, strict=True)
        ]
        self._neuron_labels = []
        for index, (node, name) in enumerate(zip(nodes, get_node_names(nodes), strict=True)):
            if node.kind != "neuron":
                continue
            position, radius = layout.positions[index], layout.radii[index]
            width = round(measure_text(name, HEADING_SIZE))
            box = pygame.Rect(0, 0, width, LINE_HEIGHT - 2)
            box.center = round(position.real) + 1, round(position.imag)
            if not (is_inside := width + 4 <= 2 * radius):
                x_offset, y_offset = radius + width // 2 + 3, radius + LINE_HEIGHT // 2 + 1
                x_offset *= 1 if position.real >= layout.centre.real else -1
                offsets = (x_offset, 0), (0, -y_offset), (0, y_offset), (-x_offset, 0)
                free_boxes = [
                    candidate
                    for candidate in map(box.move, offsets)
                    if candidate.collidelist(occupied) < 0
                ]
                if not free_boxes:
                    continue
                occupied.append(box := free_boxes[0])
            self._neuron_labels.append(NeuronLabel(index, name, (box.left, box.top - 2), is_inside))

    def draw_neuron_labels(self, surface: Surface, rate_levels: list[int]) -> None:
        theme = self._theme
        for index, name, top_left, is_inside in self._neuron_labels:
            is_on_fill = is_inside and rate_levels[index] > RATE_LEVELS * 0.6
            colour = theme.background if is_on_fill else theme.foreground
            surface.blit(render_text(name, HEADING_SIZE, colour), top_left)
