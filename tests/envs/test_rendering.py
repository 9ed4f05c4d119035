"""The content of rendered frames, and the absence of side effects from rendering."""

import gc
import math
import tracemalloc
from itertools import islice

import gymnasium as gym
import numpy as np
import pytest
from support.envs_suite import (
    TASK_NAMES,
    format_env_id,
    generate_random_actions,
    get_short_episode_args,
    make_test_env,
    run_python,
)

import devdyn_agents
from devdyn_envs import DevDynError, SensorLayout
from devdyn_envs.common.events import EPISODE_END
from devdyn_envs.rendering import palette
from devdyn_envs.rendering.scene import (
    Area,
    Backdrop,
    Goal,
    Line,
    Marker,
    Ray,
    Robot,
    Scene,
    Shape,
    Zone,
)
from devdyn_envs.rendering.theme import LIGHT
from devdyn_envs.rendering.viewer import Viewer

WORLD_HEIGHT = 412
SQUARE = Area(-184, -184, 184, 184)
"""A view that is drawn at one pixel to a unit, with the origin at column 320 and row 206."""


class StubTask:
    """A task whose state the test sets."""

    def __init__(self, backdrop=None, sensors=None):
        self.current_backdrop, self.sensors = (
            backdrop or Backdrop(SQUARE),
            sensors or SensorLayout(),
        )
        self.current_scene, self.observation = Scene(Robot(0, 0, 0, 10)), [0.0] * self.sensors.count
        self.steps = self.rounds = self.scenery = self.events = 0
        self.viewer = Viewer("StubTask", self)
        self.viewer.update()

    def backdrop(self):
        return self.current_backdrop

    def scene(self):
        return self.current_scene

    def pose(self):
        return self.current_scene.robot[:3]

    def move_through(self, *positions):
        for x, y in positions:
            self.steps += 1
            self.current_scene = self.current_scene._replace(
                robot=self.current_scene.robot._replace(x=x, y=y)
            )
            self.viewer.update()

    def render_world(self, **scene):
        self.current_scene = self.current_scene._replace(**scene)
        return self.viewer.render_frame()[:WORLD_HEIGHT]


def find_pixels(image, colour):
    """Return the column and row of each pixel of ``colour``."""
    return np.argwhere((image == colour).all(axis=2))[:, ::-1]


def find_centre(image, colour):
    pixels = find_pixels(image, colour)
    return (pixels.min(axis=0) + pixels.max(axis=0)) / 2


def has_trail(image):
    red, green, _ = image[200:212, 200:300].astype(int).transpose(2, 0, 1)
    return (green - red > 30).any()


@pytest.mark.parametrize("name", TASK_NAMES)
def test_frames_are_new_arrays_of_fixed_shape(name):
    env = make_test_env(name, render_mode="rgb_array", **get_short_episode_args(name))
    env.reset(seed=0)
    first = env.render()
    first_copy = first.copy()
    for action in islice(generate_random_actions(0), 8):
        env.step(action)
    later = env.render()
    for frame in first, later:
        assert (frame.shape, frame.dtype) == ((480, 640, 3), np.uint8)
        assert frame.flags.c_contiguous and frame.flags.owndata
    assert np.array_equal(first, first_copy)
    assert not np.array_equal(first, later)
    first[:] = later[:] = 0
    env.reset(seed=0)
    assert np.array_equal(env.render(), first_copy)


@pytest.mark.parametrize("name", TASK_NAMES)
def test_rendering_does_not_alter_episode(name):
    rendered, unrendered = (
        make_test_env(name, render_mode=mode, **get_short_episode_args(name))
        for mode in ("rgb_array", None)
    )
    rendered.reset(seed=3), unrendered.reset(seed=3)
    for action in islice(generate_random_actions(1), 60):
        assert len(find_pixels(rendered.render()[:WORLD_HEIGHT], palette.WHITE)) > 20
        (observation, *rest), (expected, *expected_rest) = (
            rendered.step(action),
            unrendered.step(action),
        )
        assert (observation.tolist(), rest) == (expected.tolist(), expected_rest)
        if rest[1]:
            rendered.reset(), unrendered.reset()


@pytest.mark.parametrize("name", TASK_NAMES)
def test_robot_is_drawn_at_its_pose(name):
    env = make_test_env(name, render_mode="rgb_array", **get_short_episode_args(name))
    env.reset(seed=2)
    for action in islice(generate_random_actions(2), 8):
        env.step(action)
    left, bottom, right, top = env.unwrapped.robot.backdrop().view
    x, y, _ = env.unwrapped.pose
    # Named sensors add a legend beside the world.
    width = 480 if env.unwrapped.sensors.find_named_indices() else 640
    scale = min((width - 44) / (right - left), 368 / (top - bottom))
    expected = width / 2 + scale * (x - (left + right) / 2), 206 - scale * (y - (bottom + top) / 2)
    assert find_centre(env.render()[:WORLD_HEIGHT, :width], palette.WHITE) == pytest.approx(
        expected, abs=1.5
    )


def test_vector_env_frames_match_single_envs():
    arguments = {"render_mode": "rgb_array", **get_short_episode_args("TMaze")}
    native, synchronous = (
        gym.make_vec(format_env_id("TMaze"), 2, mode, **arguments) for mode in (None, "sync")
    )
    native.reset(seed=0), synchronous.reset(seed=0)
    terminated_count = 0
    for actions in islice(generate_random_actions(0, 2), 70):
        terminated_count += native.step(actions)[2].sum()
        synchronous.step(actions)
        assert np.array_equal(native.render(), synchronous.render())
    assert terminated_count


def test_zone_is_highlighted_only_while_signal_is_on():
    env = make_test_env(
        "TMaze", render_mode="rgb_array", **get_short_episode_args("TMaze") | {"maze_time": 60}
    )
    env.reset(seed=1)
    states = set()
    fills = [
        palette.blend_colours(palette.FLOOR, side, 0.42) for side in (palette.PINK, palette.BLUE)
    ]
    for _ in range(100):
        heading = env.unwrapped.pose[2]
        observation = env.step(np.clip([0.9 - heading, 0.9 + heading], -1, 1))[0]
        image = env.render()[:WORLD_HEIGHT]
        lit = [len(find_pixels(image, colour)) > 1000 for colour in fills]
        assert lit == (observation[-2:] > 0.5).tolist()
        states.add(any(lit))
    assert states == {False, True}


def test_zone_colour_depends_on_highlight_and_side():
    zones = Zone(Area(-150, 50, -50, 150), "left"), Zone(Area(50, 50, 150, 150), "right")
    task = StubTask(Backdrop(SQUARE, SQUARE.corners(), zones=zones))
    (left, floor, right), (lit, _, unlit) = (
        task.render_world(lit_zones=lit_zones)[70, [220, 320, 420]].astype(int)
        for lit_zones in ((), (0,))
    )
    assert floor.sum() < left.sum() < lit.sum() - 100
    assert left[0] > right[0] and unlit.tolist() == right.tolist()


def test_rays_goals_and_objects_are_drawn_at_their_positions():
    task = StubTask()
    image = task.render_world(
        rays=(Ray(math.pi / 2, 80, True), Ray(0, 90, False)), goal=Goal(-60, 40)
    )
    assert find_centre(image, palette.AMBER) == pytest.approx((400, 206), abs=1)
    assert find_centre(image, palette.GREEN) == pytest.approx((260, 166), abs=1)
    for kind, colour, diagonal in ("circle", palette.GREEN, 42), ("diamond", palette.CORAL, 30):
        outline_pixels = find_pixels(
            task.render_world(goal=None, shape=Shape(kind, 20, 100, 30)), colour
        ) - (340, 106)
        assert abs(outline_pixels).max() == pytest.approx(30, abs=1)
        assert abs(outline_pixels).sum(axis=1).max() == pytest.approx(diagonal, abs=2)


@pytest.mark.parametrize("heading", [0, 1, math.pi / 2, -2.5])
def test_robot_arrow_points_along_heading(heading):
    image = StubTask().render_world(robot=Robot(0, 0, heading, 40))
    ahead, behind = (
        image[round(206 - distance * math.cos(heading)), round(320 + distance * math.sin(heading))]
        for distance in (22, -22)
    )
    assert tuple(behind) == palette.WHITE != tuple(ahead)


def test_robot_sprite_has_minimum_size():
    image = StubTask(Backdrop(Area(-1e4, -1e4, 1e4, 1e4))).render_world()
    assert np.ptp(find_pixels(image, palette.WHITE), axis=0).min() >= 8


@pytest.mark.parametrize("stride", [1, 9, 500])
def test_camera_follows_robot_beyond_initial_view(stride):
    task = StubTask()
    for step in range(0, 400, 8):
        task.move_through(*((stride * index, -stride * index) for index in range(step, step + 8)))
        assert len(find_pixels(task.render_world(), palette.WHITE)) > 50


@pytest.mark.parametrize(
    ("change", "expects_trail"),
    [
        ({}, True),
        ({"scenery": 1}, True),
        ({"rounds": 1, "events": EPISODE_END}, True),
        ({"rounds": 1}, False),
        ({"steps": 0}, False),
    ],
)
def test_trail_is_cleared_on_new_round_or_episode(change, expects_trail):
    task = StubTask()
    task.move_through(*((x, 0) for x in range(-120, 1, 4)))
    vars(task).update(change)
    task.viewer.update()
    assert has_trail(task.render_world()) == expects_trail


@pytest.mark.parametrize(
    ("gates", "end_x", "expects_trail"),
    [((), -40, True), (((-50, 50, 0),), -40, False), (((60, 90, 0),), -40, True), ((), 60, False)],
)
def test_trail_has_gap_at_gate_or_long_jump(gates, end_x, expects_trail):
    task = StubTask(Backdrop(SQUARE, gates=gates))
    task.current_scene = Scene(Robot(-130, -90, 0, 10))
    task.steps = 0
    task.viewer.update()
    task.move_through((-130, -40), (-130, -1), (end_x, 1), (end_x, 40), (end_x, 90))
    image = task.render_world().astype(int)
    is_trail = image[..., 1] - image[..., 0] > 30
    assert is_trail[200:212, 205:265].any() == expects_trail
    assert is_trail[220:240, 188:193].any() and is_trail[170:190, 318 + end_x : 323 + end_x].any()


@pytest.mark.parametrize(
    ("name", "arguments"), [("TMaze", {}), ("RewardTMaze", {"difficulty": "medium"})]
)
def test_trail_has_gap_exactly_at_recentring(name, arguments):
    env = gym.make(format_env_id(name), render_mode="rgb_array", **arguments)
    policy = devdyn_agents.scripted(env)
    observation, _ = env.reset(seed=0)
    policy.reset(seed=0)
    info, gaps = {}, set()
    while "round_end" not in info:
        points = list(env.unwrapped._get_viewers()[0].capture_content().trail)
        gaps |= {
            (before, after)
            for before, point, after in zip(points, points[1:], points[2:], strict=False)
            if point is None
        }
        observation, *_, info = env.step(policy.act(observation))
    (((_, start_y), (end_x, end_y)),) = gaps
    if name == "TMaze":
        left, right, gate_y = env.unwrapped.robot.backdrop().gates[0]
        assert end_x == pytest.approx((left + right) / 2, abs=5) and end_y - start_y < 10
        assert end_y == pytest.approx(gate_y, rel=0.15)
    else:
        # The second row of junctions begins at y = 50, and a robot starts 8 above its base.
        assert start_y < 42 and end_y == 58


def test_light_theme_applies_to_single_and_vector_envs():
    env = gym.make(format_env_id("TMaze"), render_mode="rgb_array")
    envs = gym.make_vec(format_env_id("TMaze"), 2, render_mode="rgb_array")
    envs.unwrapped.set_render_theme("light")
    env.reset(seed=0), envs.reset(seed=0)
    dark = env.render()
    env.unwrapped.set_render_theme("light")
    light = env.render()
    assert dark.mean() < 40 and light.mean() > 235 and np.array_equal(envs.render()[0], light)
    with pytest.raises(DevDynError, match="theme 'print'"):
        env.unwrapped.set_render_theme("print")
    env.unwrapped.set_render_theme("dark")
    assert np.array_equal(env.render(), dark)


@pytest.mark.parametrize("colour", ["white", palette.AMBER, (255, 0, 0)])
def test_marker_is_visible_in_light_theme(colour):
    task = StubTask()
    task.viewer.set_theme(LIGHT)
    pixel = task.render_world(markers=(Marker(100, 0, 10, colour),))[206, 420]
    assert pixel.min() < 200 and (colour != (255, 0, 0) or tuple(pixel) == colour)


def test_new_episode_reloads_backdrop_with_unchanged_scenery_version():
    task = StubTask()
    task.render_world()
    task.current_backdrop = Backdrop(SQUARE, walls=(((-50, 100), (50, 100)),))
    task.viewer.update()
    assert tuple(task.render_world()[106, 320]) == palette.WALL


@pytest.mark.parametrize(("directional", "signals"), [(1, 0), (7, 0), (6, 2), (64, 2)])
def test_sensor_bar_height_is_proportional_to_reading(directional, signals):
    task = StubTask(sensors=SensorLayout(directional, signals))
    baseline, columns = task.viewer.render_frame(), []
    for sensor in range(directional + signals):
        task.observation = np.eye(directional + signals)[sensor]
        rows, changed_columns = (task.viewer.render_frame() != baseline).any(axis=2).nonzero()
        task.observation /= 4
        assert (task.viewer.render_frame() != baseline).any(axis=2).sum() == pytest.approx(
            len(changed_columns) / 4, 0.1
        )
        assert rows.min() > WORLD_HEIGHT
        columns += sorted(set(changed_columns))
    assert columns == sorted(set(columns))


def test_panel_shows_time_and_counter():
    task, panels = StubTask(), set()
    for task.steps, counter in (0, None), (20, None), (20, ("Maze", "1")), (20, ("Maze", "2")):
        task.current_scene = task.current_scene._replace(counter=counter)
        panels.add(task.viewer.render_frame()[WORLD_HEIGHT:].tobytes())
    assert len(panels) == 4


def test_memory_does_not_grow_with_episode_length():
    task, traced_sizes = StubTask(), []
    tracemalloc.start()
    for _ in range(3):
        for _ in range(40):
            task.move_through(*((task.steps * 5.0 + step, 9.0 * step) for step in range(25)))
            task.render_world()
        gc.collect()
        traced_sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert traced_sizes[2] - traced_sizes[1] < 20_000


def test_first_render_imports_pygame_silently_without_initialising_it():
    code = """
import sys, gymnasium, devdyn_envs
env = gymnasium.make("DevDyn-TMaze-v0", render_mode="rgb_array")
env.reset(seed=0)
env.step([0, 0])
print("pygame" in sys.modules, env.render().shape)
pygame = sys.modules["pygame"]
print(pygame.get_init(), pygame.display.get_init(), pygame.font.get_init())
"""
    output = run_python(code, SDL_VIDEODRIVER="none-such", DISPLAY="")
    assert output == "False (480, 640, 3)\nFalse False False\n"


@pytest.fixture
def pygame(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    from devdyn_envs.rendering.canvas import pygame

    pygame.quit()
    yield pygame
    pygame.quit()


def get_window(env):
    return env.unwrapped._viewers[0]._window


def test_window_shows_frame_after_another_window_closes(pygame):
    first, second, array_env = (
        make_test_env("TMaze", render_mode=mode) for mode in ("human", "human", "rgb_array")
    )
    for env in first, second, array_env:
        env.reset(seed=0)
    pygame.event.post(pygame.event.Event(pygame.WINDOWCLOSE, window=get_window(first)._window))
    for env in second, first, array_env:
        env.step([1, 1])
    assert first.render() is None and not get_window(first).is_open()
    window_pixels = pygame.surfarray.array3d(get_window(second)._window.get_surface())
    assert np.array_equal(window_pixels.swapaxes(0, 1), array_env.render())
    for env in first, second, second:
        env.close()
    assert not pygame.display.get_init()


def test_env_steps_after_external_pygame_restart(pygame):
    env = make_test_env("TMaze", render_mode="human")
    env.reset(seed=0)
    pygame.quit()
    pygame.display.init()
    env.step([1, 1])
    assert not get_window(env).is_open()
    env.close()
    assert pygame.display.get_init()


def test_window_open_failure_suggests_rgb_array(pygame, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "none-such")
    with pytest.raises(DevDynError, match="rgb_array"):
        make_test_env("TMaze", render_mode="human").reset(seed=0)


@pytest.mark.parametrize(
    ("kind", "area"),
    [("circle", math.pi), ("square", 4), ("diamond", 2), ("triangle", 3 * math.sqrt(3) / 4)],
)
def test_marker_has_its_position_colour_and_area(kind, area):
    image = StubTask().render_world(markers=(Marker(-100, 50, 60, "#ff0080", kind),))
    pixels = find_pixels(image, (255, 0, 128))
    assert pixels.mean(axis=0) == pytest.approx((220, 156), abs=0.5)
    assert len(pixels) == pytest.approx(area * 60**2, rel=0.05)


def test_scene_draws_hundreds_of_markers_and_a_line():
    markers = [
        Marker(index % 30 * 12 - 174, index // 30 * 12 + 40, 4, (index % 256, index // 256, 7))
        for index in range(300)
    ]
    line = Line((-90, -100), (90, -40), "lime", width=8)
    image = StubTask().render_world(markers=(*markers, Marker(1e30, 0, 1, "red")), lines=(line,))
    for marker in markers:
        assert tuple(image[206 - marker.y, 320 + marker.x]) == marker.colour
    assert find_centre(image, (0, 255, 0)) == pytest.approx((320, 276), abs=1)


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        (Marker(0, 0, 5, "reddish"), "colour must be .* got 'reddish'"),
        (Marker(0, 0, 5, (0, 0, 256)), r"from 0 to 255, got \(0, 0, 256\)"),
        (Marker(0, 0, 5, "red", "sqare"), "Did you mean 'square'"),
        (Marker(math.nan, 0, 5, "red"), "must be finite, got Marker"),
    ],
)
def test_invalid_marker_is_rejected(marker, message):
    with pytest.raises(DevDynError, match=message):
        StubTask().render_world(markers=(marker,))
