"""A view of a controller's network, appended to each video frame."""

import numpy as np

from devdyn_agents.core.snapshot import NetworkSnapshot
from devdyn_envs import SensorLayout
from devdyn_envs.rendering.camera import MARGIN
from devdyn_envs.rendering.canvas import (
    create_surface,
    draw_text,
    wrap_array,
)
from devdyn_envs.rendering.panel import HEADING_SIZE, create_empty_frame, draw_entry, draw_number
from devdyn_envs.rendering.theme import DARK, Theme
from evolve.video.edge_layer import list_channel_colours
from evolve.video.network_renderer import MAX_DRAWN_LINKS, NetworkRenderer
from evolve.video.node_labels import NodeLabels

WIDTH, MIN_HEIGHT = 480, 360
NEURONS_X, SYNAPSES_X, LEGEND_X = 246, 314, 394
LEGEND = "excites", "inhibits", "born", "dies"


class NetworkView:
    """Draws the consecutive snapshots of one episode, and highlights structural changes."""

    def __init__(
        self,
        name: str,
        sensors: SensorLayout,
        theme: Theme = DARK,
        *,
        motor_names: tuple[str, ...] = (),
        label_neurons: bool = False,
    ) -> None:
        self._name, self._theme = name, theme
        self._labels = NodeLabels(sensors, motor_names, theme, label_neurons)
        self._background = create_surface(WIDTH, 0, self._theme.background)
        self._renderer: NetworkRenderer | None = None

    def append_to_frame(self, frame: np.ndarray, snapshot: NetworkSnapshot | None) -> np.ndarray:
        """Return ``frame`` with the network on its right. The size depends only on ``frame``."""
        frame_height, frame_width = frame.shape[:2]
        height = max(frame_height, MIN_HEIGHT)
        if len(self._background) != height:
            self._background, self._renderer = self._draw_background(height), None
        shape = height, frame_width + WIDTH, 3
        combined = (
            np.empty(shape, np.uint8)
            if frame_height == height
            else create_surface(shape[1], height, self._theme.background)
        )
        top = (height - frame_height) // 2
        combined[top : top + frame_height, :frame_width] = frame
        if snapshot is None:
            combined[:, frame_width:] = self._background
            return combined
        if self._renderer is None or not self._renderer.is_same_network(snapshot):
            self._renderer = NetworkRenderer(self._background, self._theme, self._labels, snapshot)
        combined[:, frame_width:] = self._renderer.render_edges(snapshot)
        surface = wrap_array(combined).subsurface(frame_width, 0, WIDTH, height)
        self._renderer.draw_nodes(surface, snapshot.nodes)
        neuron_count = sum(node.kind == "neuron" for node in snapshot.nodes)
        draw_number(surface, self._theme, NEURONS_X, str(neuron_count))
        draw_number(surface, self._theme, SYNAPSES_X, str(len(snapshot.links)))
        if len(snapshot.links) > MAX_DRAWN_LINKS:
            note = f"The strongest {MAX_DRAWN_LINKS} synapses are shown"
            draw_text(surface, note, (WIDTH - 8, 14), HEADING_SIZE, self._theme.muted, "right")
        return combined

    @property
    def node_positions(self) -> list[complex]:
        """The pixel position of each node in the last image, relative to the view's top left."""
        return list(self._renderer.layout.positions) if self._renderer else []

    def _draw_background(self, height: int) -> np.ndarray:
        image = create_empty_frame(WIDTH, height, self._theme)
        image[:, 0] = self._theme.rule
        surface = wrap_array(image)
        draw_entry(surface, self._theme, MARGIN, "Controller", self._name, NEURONS_X)
        draw_entry(surface, self._theme, NEURONS_X, "Neurons")
        draw_entry(surface, self._theme, SYNAPSES_X, "Synapses")
        for row, (label, colour) in enumerate(
            zip(LEGEND, list_channel_colours(self._theme), strict=True)
        ):
            y = height - 50 + 13 * row
            surface.fill(colour, (LEGEND_X, y - 5, 14, 2))
            draw_text(surface, label, (LEGEND_X + 20, y), HEADING_SIZE, self._theme.muted)
        return image
