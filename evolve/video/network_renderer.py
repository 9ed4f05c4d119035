"""Rendering a changing network, with highlights for added and removed nodes and synapses."""

import heapq
from functools import lru_cache

import numpy as np

from devdyn_agents.core.snapshot import NetworkSnapshot, Node
from devdyn_envs.rendering.camera import PANEL_HEIGHT
from devdyn_envs.rendering.canvas import (
    Surface,
    blit_centered,
    create_disc_sprite,
    pygame,
    wrap_array,
)
from devdyn_envs.rendering.palette import blend_colours
from devdyn_envs.rendering.theme import Theme
from evolve.video import network_sprites as sprites
from evolve.video.edge_layer import (
    ADDED,
    EXCITATORY,
    INHIBITORY,
    REMOVED,
    EdgeKey,
    EdgeLayer,
    Stroke,
    StrokeStyle,
)
from evolve.video.network_layout import LayeredLayout, SpatialLayout, find_ring_layers
from evolve.video.node_labels import NodeLabels

HIGHLIGHT_FRAME_COUNT = 10
MAX_DRAWN_LINKS = 1200
"""Above this count, only the links of greatest magnitude are drawn."""
WEIGHT_LEVELS = 8
"""The highest level of a quantised weight magnitude."""


class NetworkRenderer:
    """Renders consecutive snapshots of one network during one episode."""

    def __init__(
        self, background: np.ndarray, theme: Theme, labels: NodeLabels, snapshot: NetworkSnapshot
    ) -> None:
        self._background, self._theme, self._labels = background, theme, labels
        self._region_link_colours = [
            blend_colours(theme.rule, theme.muted, 0.15 + 0.65 * rate_level / sprites.RATE_LEVELS)
            for rate_level in range(sprites.RATE_LEVELS + 1)
        ]
        self._size = background.shape[1], len(background) - PANEL_HEIGHT
        self._nodes = snapshot.nodes
        self._link_keys = {link[:2] for link in snapshot.links}
        self._frame_index = 0
        self._link_events: dict[EdgeKey, int] = {}
        self._node_events: dict[int, int] = {}
        self._is_spatial = any(node.place for node in snapshot.nodes)
        self._ring_layers = set() if self._is_spatial else find_ring_layers(snapshot)
        self._compute_layout(snapshot)

    def is_same_network(self, snapshot: NetworkSnapshot) -> bool:
        """Return whether ``snapshot`` can be a later state of the network last rendered."""
        return len(snapshot.nodes) >= len(self._nodes) and all(
            old.place == new.place for old, new in zip(self._nodes, snapshot.nodes, strict=False)
        )

    def render_edges(self, snapshot: NetworkSnapshot) -> np.ndarray:
        """Advance to ``snapshot``, and return the image of everything except the nodes."""
        self._frame_index += 1
        weights = {(source, target): weight for source, target, weight in snapshot.links}
        changed_keys = self._link_keys ^ weights.keys()
        new_indices = range(len(self._nodes), len(snapshot.nodes))
        self._nodes, self._link_keys = snapshot.nodes, set(weights)
        self._link_events = self._drop_expired_events(
            self._link_events | dict.fromkeys(changed_keys, self._frame_index)
        )
        self._node_events = self._drop_expired_events(
            self._node_events | dict.fromkeys(new_indices, self._frame_index)
        )
        if isinstance(self.layout, SpatialLayout):
            self.layout.add_nodes(snapshot.nodes[new_indices.start :])
            self._colours += [self._theme.teal] * len(new_indices)
            if new_indices:
                self._labels.position_neuron_labels(snapshot.nodes, self.layout)
        elif new_indices or (
            changed_keys and weights and find_ring_layers(snapshot) - self._ring_layers
        ):
            self._ring_layers |= find_ring_layers(snapshot)
            self._compute_layout(snapshot)
        self._edge_layer.update(
            self._select_styles(weights, snapshot.weight_limit), self._get_stroke
        )
        return self._edge_layer.image

    def draw_nodes(self, surface: Surface, nodes: list[Node]) -> None:
        positions, radii = self.layout.positions, self.layout.radii
        rate_levels = [
            round(min(max(0.0, node.firing_rate), 1.0) * sprites.RATE_LEVELS) for node in nodes
        ]
        for neuron, port in self.layout.region_links:
            rate_level = rate_levels[port if nodes[port].kind == "sensor" else neuron]
            start, end = (
                (positions[index].real, positions[index].imag) for index in (neuron, port)
            )
            pygame.draw.aaline(surface, self._region_link_colours[rate_level], start, end)
        node_styles = zip(nodes, rate_levels, positions, radii, self._colours, strict=True)
        for node, rate_level, position, radius, colour in node_styles:
            image = sprites.create_node_sprite(
                radius, colour, rate_level, node.kind != "neuron", self._theme
            )
            blit_centered(surface, image, (position.real, position.imag))
        for index, frame_index in self._node_events.items():
            image = sprites.create_ripple_sprite(
                radii[index], (self._frame_index - frame_index) / HIGHLIGHT_FRAME_COUNT, self._theme
            )
            blit_centered(surface, image, (positions[index].real, positions[index].imag))
        self._labels.draw_neuron_labels(surface, rate_levels)

    def _drop_expired_events(self, events: dict) -> dict:
        return {
            key: frame_index
            for key, frame_index in events.items()
            if self._frame_index - frame_index < HIGHLIGHT_FRAME_COUNT
        }

    def _select_styles(
        self, weights: dict[EdgeKey, float], weight_limit: float
    ) -> dict[EdgeKey, StrokeStyle]:
        drawn_weights = weights
        if len(weights) > MAX_DRAWN_LINKS:
            drawn_weights = dict(
                heapq.nlargest(MAX_DRAWN_LINKS, weights.items(), lambda link: abs(link[1]))
            )
        table = _get_style_table(self.layout.stroke_scale)
        levels_per_unit = WEIGHT_LEVELS / (weight_limit or 1)
        styles = {
            key: table[weight < 0][round(min(WEIGHT_LEVELS, abs(weight) * levels_per_unit))]
            for key, weight in drawn_weights.items()
        }
        for key, frame_index in list(self._link_events.items())[-MAX_DRAWN_LINKS:]:
            fade = 1 - (self._frame_index - frame_index) / HIGHLIGHT_FRAME_COUNT
            if key not in weights:
                styles[key] = StrokeStyle(REMOVED, 1 + 2.4 * fade, fade)
            elif fade > 0.3:
                styles[key] = StrokeStyle(ADDED, 1 + 2.4 * fade, fade)
        return styles

    def _compute_layout(self, snapshot: NetworkSnapshot) -> None:
        background = self._background.copy()
        surface, theme = wrap_array(background), self._theme
        label_widths = self._labels.measure_margins(snapshot.nodes)
        layout: LayeredLayout | SpatialLayout
        if self._is_spatial:
            layout = SpatialLayout(snapshot, *self._size, label_widths)
            layout.add_nodes(snapshot.nodes)
            _draw_square(surface, theme, layout, snapshot)
        else:
            layout = LayeredLayout(snapshot.nodes, self._ring_layers, *self._size, label_widths)
        self.layout, self._colours = layout, self._labels.list_node_colours(snapshot.nodes)
        self._labels.draw_port_labels(surface, snapshot.nodes, layout)
        self._labels.position_neuron_labels(snapshot.nodes, layout)
        self._edge_layer = EdgeLayer(background, theme)
        size = self._size
        self._get_stroke = lru_cache(MAX_DRAWN_LINKS)(
            lambda key: Stroke.from_curve(layout.compute_curve(*key), *size)
        )


@lru_cache(8)
def _get_style_table(stroke_scale: float) -> list[list[StrokeStyle]]:
    """Return the stroke styles, indexed by ``weight < 0`` and then by magnitude level."""
    fractions = np.linspace(0, 1, WEIGHT_LEVELS + 1)
    widths = 1.1 + 1.7 * min(stroke_scale, 1.2) * fractions**2
    min_opacity = 0.23 * stroke_scale
    opacities = min_opacity + (min(0.85 * stroke_scale, 1) - min_opacity) * fractions**1.5
    sizes = list(zip(widths.tolist(), opacities.tolist(), strict=True))
    return [[StrokeStyle(channel, *size) for size in sizes] for channel in (EXCITATORY, INHIBITORY)]


def _draw_square(
    surface: Surface, theme: Theme, layout: SpatialLayout, snapshot: NetworkSnapshot
) -> None:
    def to_rect(x1: float, y1: float, x2: float, y2: float) -> pygame.Rect:
        corner, size = layout.to_pixel(x1, y1), layout.to_pixel(x2, y2) - layout.to_pixel(x1, y1)
        rect = pygame.Rect(corner.real, corner.imag, size.real, size.imag)
        rect.normalize()
        return rect

    for region in snapshot.regions:
        pygame.draw.rect(surface, theme.grid, to_rect(*region).inflate(-2, -2), border_radius=5)
    for x in range(1, 10):
        for y in range(1, 10):
            position = layout.to_pixel(x / 10, y / 10)
            blit_centered(
                surface, create_disc_sprite(1, theme.rule), (position.real, position.imag)
            )
    pygame.draw.rect(surface, theme.rule, to_rect(0, 0, 1, 1).inflate(4, 4), 1, border_radius=7)
