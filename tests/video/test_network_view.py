"""The view of a network that is appended to each video frame."""

from itertools import product

import numpy as np
import pytest

import devdyn_agents
from devdyn_agents.core.snapshot import Link, NetworkSnapshot, Node
from devdyn_envs import SensorLayout
from devdyn_envs.rendering import palette
from devdyn_envs.rendering.theme import DARK, LIGHT
from evolve.video.network_renderer import HIGHLIGHT_FRAME_COUNT
from evolve.video.network_view import NetworkView
from evolve.video.node_labels import NodeLabels

ENV_FRAME = np.full((480, 640, 3), 7, np.uint8)
CHANNEL_COLOUR_NAMES = "AMBER", "BLUE", "GREEN", "PINK"
SENSORS = SensorLayout(1, 0)
LAYERED = [Node("sensor", 0), Node("neuron", 0, layer=1), Node("motor", 0, layer=2)]
SPATIAL = [Node("sensor", 0, (0, 0.5)), Node("neuron", 0, (0.5, 0.5)), Node("motor", 0, (1, 0.5))]
parametrize_layouts = pytest.mark.parametrize(
    "nodes", [LAYERED, SPATIAL], ids=["layered", "spatial"]
)


def make_snapshot(nodes, *links):
    return NetworkSnapshot(nodes, [Link(*link) for link in links], 8, 0.04, ((0, 0, 0.1, 1),))


def render_snapshots(*snapshots, sensors=SENSORS):
    """Return each snapshot's image, without the env's frame and the caption."""
    view = NetworkView("test", sensors)
    return [
        view.append_to_frame(ENV_FRAME, snapshot)[:412, 640:].astype(int) for snapshot in snapshots
    ]


def render_snapshot(snapshot):
    return render_snapshots(snapshot)[0]


def classify_added_colour(image, baseline):
    """Return the name of the colour nearest to the difference from ``baseline``."""
    added = (image - baseline).sum(axis=(0, 1))
    assert added.sum() > 0
    colours = {
        name: np.subtract(getattr(palette, name), palette.BACKGROUND)
        for name in CHANNEL_COLOUR_NAMES
    }
    return max(colours, key=lambda name: colours[name] @ added / np.linalg.norm(colours[name]))


@pytest.mark.parametrize("size", [(480, 640), (400, 600), (33, 51), (900, 300)])
def test_output_contains_frame_and_has_constant_size(size):
    frame = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8).swapaxes(0, 1)
    view = NetworkView("a name far too long to fit in the caption", SENSORS)
    snapshots = (
        None,
        make_snapshot(LAYERED),
        make_snapshot(LAYERED, (0, 1, 3)),
        make_snapshot(SPATIAL),
        None,
    )
    outputs = [view.append_to_frame(frame, snapshot) for snapshot in snapshots]
    height = max(size[0], 360)
    for output in outputs:
        assert (output.shape, output.dtype) == ((height, size[1] + 480, 3), np.uint8)
        assert np.array_equal(output[(height - size[0]) // 2 :][: size[0], : size[1]], frame)
    assert len({output.tobytes() for output in outputs}) == 4


@parametrize_layouts
@pytest.mark.parametrize("index", range(3))
def test_node_brightness_increases_with_rate(nodes, index):
    def measure_brightness(rate):
        active = [*nodes[:index], nodes[index]._replace(firing_rate=rate), *nodes[index + 1 :]]
        return render_snapshot(make_snapshot(active)).sum()

    assert (
        measure_brightness(0)
        < measure_brightness(0.3)
        < measure_brightness(0.6)
        < measure_brightness(1)
        == measure_brightness(5)
    )


@parametrize_layouts
@pytest.mark.parametrize("endpoints", [(0, 1), (1, 0), (1, 1), (0, 2), (2, 2)])
def test_synapse_style_shows_sign_and_magnitude(nodes, endpoints):
    baseline = render_snapshot(make_snapshot(nodes))
    weak, strong, negative = (
        render_snapshot(make_snapshot(nodes, (*endpoints, weight))) for weight in (2, 8, -8)
    )
    assert (
        classify_added_colour(weak, baseline) == classify_added_colour(strong, baseline) == "AMBER"
    )
    assert classify_added_colour(negative, baseline) == "BLUE"
    assert (strong - baseline).sum() > 2 * (weak - baseline).sum()


@parametrize_layouts
@pytest.mark.parametrize(("is_added", "colour"), [(True, "GREEN"), (False, "PINK")])
def test_added_or_removed_synapse_highlight_fades(nodes, is_added, colour):
    unlinked, linked = make_snapshot(nodes), make_snapshot(nodes, (0, 1, 4))
    before, after = (unlinked, linked) if is_added else (linked, unlinked)
    _, highlighted_image, _, fading, *_, last = render_snapshots(
        before, *[after] * (HIGHLIGHT_FRAME_COUNT + 1)
    )
    assert (
        classify_added_colour(highlighted_image, render_snapshot(unlinked))
        == classify_added_colour(fading, render_snapshot(unlinked))
        == colour
    )
    assert highlighted_image.sum() > fading.sum()
    assert np.array_equal(last, render_snapshot(after))


def test_new_neuron_is_highlighted_at_its_position():
    grown_snapshot = make_snapshot([*SPATIAL, Node("neuron", 0.5, (0.75, 0.25))])
    _, highlighted_image, *_, last = render_snapshots(
        make_snapshot(SPATIAL), *[grown_snapshot] * (HIGHLIGHT_FRAME_COUNT + 1)
    )
    assert classify_added_colour(highlighted_image, last) == "GREEN"
    # The square is 372 pixels across, about column 240 and row 206.
    centroid = np.argwhere((highlighted_image != last).any(axis=2)).mean(axis=0)
    assert centroid == pytest.approx((206 - 93, 240 + 93), abs=1)
    assert np.array_equal(last, render_snapshot(grown_snapshot))


def test_neuron_in_region_is_linked_to_motor():
    def measure_midpoint_brightness(region):
        return render_snapshot(NetworkSnapshot(SPATIAL, [], 8, 0.04, (region,)))[206, 345].sum()

    assert (
        measure_midpoint_brightness((0.4, 0, 1, 1))
        > measure_midpoint_brightness((0.6, 0, 1, 1)) + 50
    )


def test_symmetric_network_is_drawn_symmetric():
    positions = (0.2, 0.1), (0.8, 0.35), (0.2, 0.9), (0.8, 0.65)
    nodes = [Node("neuron", 1, position) for position in positions]
    edges = render_snapshot(make_snapshot(nodes, (0, 1, 8), (2, 3, 8))) - render_snapshot(
        make_snapshot(nodes)
    )
    assert abs(edges[1:] - edges[:0:-1]).sum() < 0.05 * edges.sum()


def test_layered_view_handles_growth_and_reset():
    grown_snapshot = make_snapshot([*LAYERED, Node("neuron", 1, layer=1)], (3, 2, -5))
    *_, after_growth, after_reset = render_snapshots(
        make_snapshot(LAYERED),
        *[grown_snapshot] * (HIGHLIGHT_FRAME_COUNT + 1),
        make_snapshot(LAYERED),
    )
    assert np.array_equal(after_growth, render_snapshot(grown_snapshot))
    assert np.array_equal(after_reset, render_snapshot(make_snapshot(LAYERED)))


def make_dense_snapshot(sensor_count, neuron_count, motor_count, rng):
    nodes = [Node("sensor", 0.5)] * sensor_count + [Node("neuron", 0.5, layer=1)] * neuron_count
    nodes += [Node("motor", 0.5, layer=2)] * motor_count
    endpoints = product(range(len(nodes)), range(sensor_count, len(nodes)))
    return make_snapshot(
        nodes, *((source, target, rng.uniform(-8, 8)) for source, target in endpoints)
    )


@pytest.mark.parametrize("sizes", [(8, 6, 2), (5, 0, 2), (1, 1, 1), (64, 3, 17), (8, 40, 2)])
def test_incremental_update_matches_full_redraw(sizes):
    rng, sensors = np.random.default_rng(0), SensorLayout(sizes[0], 0)
    snapshots = [make_dense_snapshot(*sizes, rng) for _ in range(2)]
    first, last = render_snapshots(*snapshots, sensors=sensors)
    assert not np.array_equal(first, last)
    assert np.array_equal(last, render_snapshots(snapshots[-1], sensors=sensors)[0])


def test_caption_shows_neuron_and_synapse_counts():
    snapshots = (
        make_snapshot(SPATIAL),
        make_snapshot(SPATIAL, (0, 1, 1)),
        make_snapshot([*SPATIAL, SPATIAL[1]]),
    )
    captions = {
        NetworkView("test", SENSORS).append_to_frame(ENV_FRAME, snapshot)[412:].tobytes()
        for snapshot in snapshots
    }
    assert len(captions) == 3


@pytest.mark.parametrize("name", ["plastic", "growth-pruning", "ctrnn", "chemical"])
def test_built_in_controller_view_responds_to_input(name):
    policy = devdyn_agents.controllers[name]()
    policy = policy.with_genome(np.random.default_rng(0).uniform(-1, 1, policy.genes))
    policy.reset(seed=0)
    snapshots = []
    for reading in 0, 1:
        policy.act(np.full(policy.sensors.count, reading, np.float32))
        snapshots.append(policy.snapshot())
    inactive, active = render_snapshots(*snapshots, sensors=policy.sensors)
    assert active[:, :70].sum() > inactive[:, :70].sum()
    assert not np.array_equal(active[:, 70:], inactive[:, 70:])


def test_labels_begin_with_lesion_table_names():
    sensors = SensorLayout(1, 3, names=("ray_0", "left_arm", "reward", "right_arm"))
    nodes = [Node("sensor", 0)] * 4 + [Node("neuron", 0, layer=1)] * 2 + [Node("motor", 0)] * 2
    texts = NodeLabels(sensors, (), DARK, label_neurons=True).list_texts(nodes)
    assert [" ".join(text.split()) for text in texts] == [
        *("s0", "s1 left_arm", "s2 reward", "s3 right_arm", "n0", "n1", "m0 left", "m1 right")
    ]


@parametrize_layouts
def test_neuron_label_is_drawn_at_its_neuron(nodes):
    views = [NetworkView("test", SENSORS, label_neurons=flag) for flag in (False, True)]
    plain, labelled = (view.append_to_frame(ENV_FRAME, make_snapshot(nodes)) for view in views)
    rows, columns = (plain != labelled).any(axis=2).nonzero()
    assert abs(columns - 640 + 1j * rows - views[1].node_positions[1]).max() < 28


def test_light_theme_draws_synapses_darker_than_background():
    unlinked, linked = (
        NetworkView("test", SENSORS, LIGHT).append_to_frame(ENV_FRAME, snapshot)[:412, 640:]
        for snapshot in (make_snapshot(LAYERED), make_snapshot(LAYERED, (0, 1, 8)))
    )
    assert unlinked.mean() > 250 and (linked <= unlinked).all()
    assert (unlinked - linked).max() > 150
