"""Slanted walls and round obstacles, against float64 geometry in complex numbers."""

import math

import numpy as np
import pytest

from devdyn_envs import TaskEnv, TaskVectorEnv, setting
from devdyn_envs.kernel import lanes_in
from devdyn_envs.mazes import Box, Circle, Maze, MazeTask, dimension
from devdyn_envs.rendering import palette
from devdyn_envs.wheeled import WheeledSettings, WheeledTask

CORNER_COUNT, CIRCLE_COUNT, EPISODE_STEPS, ENV_COUNT = 14, 3, 30, 256
TOP_SPEED = (10 * 0.5 + 0.5) / 0.9
"""The speed at which drag equals the greatest forces, with ``left_motor_gain=10``."""


def generate_world(seed):
    """Return a centre, a star's corners, and circles. Side 0 is horizontal and side 1 vertical."""
    rng = np.random.default_rng(seed)
    centre = complex(*rng.uniform(-9500, 9500, 2)) * (seed % 2)
    angles = np.linspace(math.pi / 2, 2 * math.pi, CORNER_COUNT - 3)
    star = rng.uniform(25, 110, len(angles)) * np.exp(1j * angles)
    # Joints of nearly collinear walls are the likeliest to leave a gap.
    star[4] = (star[3] + star[5]) / 2
    corners = centre + np.array([40 + 20j, 20 + 20j, 20 + 50j, *star])
    centres = centre + rng.uniform(20, 30, CIRCLE_COUNT) * np.exp(2j * math.pi * rng.random(3))
    return centre, round_points(corners), round_points(centres)


def round_points(points):
    return points.astype(np.complex64).astype(complex)


RADII = np.array([0.25, 4.0, 9.0])


class Star(WheeledTask):
    """A robot that starts at top speed, aimed exactly at a corner or an obstacle's centre."""

    class Arguments(WheeledSettings):
        world_seed: int = setting(0, "The seed of the geometry.")

    def __init__(self, settings):
        signals = "x", "y", "sin", "cos", "hits"
        super().__init__(settings, "ray", signals, (1, 1), CORNER_COUNT - 2, CIRCLE_COUNT)
        centre, corners, centres = generate_world(settings.world_seed)
        self.points = np.array([(p.real, p.imag) for p in (*corners, *centres, centre)])
        self.radii = RADII

    def begin(self, options):
        points, walls = self.points, self.walls
        walls.horizontal[0].set_segment(points[0][1], points[0][0], points[1][0])
        walls.vertical[0].set_segment(points[1][0], points[1][1], points[2][1])
        for index in range(CORNER_COUNT - 2):
            start, end = points[index + 2], points[(index + 3) % CORNER_COUNT]
            walls.slanted[index].set_segment(start[0], start[1], end[0], end[1])
        for index in range(CIRCLE_COUNT):
            point = points[CORNER_COUNT + index]
            walls.round[index].set_circle(point[0], point[1], self.radii[index])
        self.draw_body()
        centre, target = points[len(points) - 1], points[self.random.sample_index(len(points) - 1)]
        x, y = centre[0] + self.random.uniform(-4, 4), centre[1] + self.random.uniform(-4, 4)
        self.body.set_pose(x, y, math.atan2(target[0] - x, target[1] - y))
        self.body.speed = TOP_SPEED

    def sense(self):
        self.sense_walls()
        index, body = self.sensor_index, self.body
        self.observation[index.x], self.observation[index.y] = body.x, body.y
        self.observation[index.sin], self.observation[index.cos] = body.sin, body.cos
        self.observation[index.hits] = self._hit_count

    def act(self, left, right):
        self.drive(left, right)
        for lane in lanes_in(self.steps == EPISODE_STEPS):
            self[lane].end_life(0.0)


def run_episodes(world_seed, episode_count, **arguments):
    """Return each sensor's readings, of shape (episodes, steps, envs). Even envs go straight."""
    envs = TaskVectorEnv(
        Star, ENV_COUNT, world_seed=world_seed, sensor_noise=0, motor_noise=0, **arguments
    )
    rng, observations = np.random.default_rng(world_seed), []
    for episode in range(episode_count):
        observations.append([envs.reset(seed=episode * ENV_COUNT)[0]])
        actions = rng.uniform(-1, 1.5, (ENV_COUNT, 2))
        actions[::2] = 2 / envs.settings.left_motor_gain - 1, 1
        observations[-1] += [envs.step(actions)[0] for _ in range(EPISODE_STEPS)]
    return envs.sensors.split_observation(np.array(observations, float))


def solve_intersections(origins, directions, starts, ends):
    """Return t and u, with a last axis of walls, where origin + t direction = start + u side."""
    offsets, directions, sides = starts - origins[..., None], directions[..., None], ends - starts
    with np.errstate(divide="ignore", invalid="ignore"):
        determinant = (directions.conj() * sides).imag
        return (
            (offsets.conj() * sides).imag / determinant,
            (offsets.conj() * directions).imag / determinant,
        )


def cast_rays(origins, directions, starts, ends, centres, radii, margin=0.0):
    """Return each ray's length, with all shapes enlarged by ``margin``."""
    t, u = solve_intersections(origins, directions, starts, ends)
    is_hit = (t > 0) & (abs(u - 0.5) <= 0.5 + margin / abs(ends - starts))
    offsets = origins[..., None] - centres
    b, c = (offsets.conj() * directions[..., None]).real, abs(offsets) ** 2 - (radii + margin) ** 2
    with np.errstate(invalid="ignore"):
        roots = -b - np.sqrt(b**2 - c)
    lengths = np.where(is_hit, t, np.inf), np.where(roots > 0, roots, np.inf)
    return np.concatenate(lengths, axis=-1).min(axis=-1)


@pytest.mark.parametrize("world_seed", range(6))
@pytest.mark.parametrize(
    "arguments",
    [{}, {"pace": 10, "radius": 0.5}, {"pace": 10, "left_motor_gain": 10, "radius": (0.5, 9)}],
    ids=["default", "small", "fastest"],
)
def test_robot_never_crosses_a_wall_or_enters_an_obstacle(world_seed, arguments):
    readings = run_episodes(world_seed, 3, **arguments)
    _, corners, centres = generate_world(world_seed)
    positions = readings["x"] + 1j * readings["y"]
    origins, moves = positions[:, :-1], np.diff(positions, axis=1)
    t, u = solve_intersections(origins, moves, corners, np.roll(corners, -1))
    assert not ((t >= 0) & (t <= 1) & (u >= 0) & (u <= 1)).any()
    offsets, moves = centres - origins[..., None], moves[..., None]
    fractions = ((offsets * moves.conj()).real / np.maximum(abs(moves) ** 2, 1e-30)).clip(0, 1)
    assert (abs(offsets - fractions * moves) > RADII).all()
    assert (readings["hits"][:, -1] > 0).mean() > 0.3 and (abs(moves) > 0).mean() > 0.2


@pytest.mark.parametrize("world_seed", [0, 2, 4])
def test_rays_match_reference_geometry(world_seed):
    readings = run_episodes(world_seed, 1, sensor_spread=5.0, sensor_range=80)
    _, corners, centres = generate_world(world_seed)
    positions = readings["x"] + 1j * readings["y"]
    headings = readings["sin"] + 1j * readings["cos"]
    for index, angle in enumerate(np.linspace(-2.5, 2.5, 6)):
        shapes = corners, np.roll(corners, -1), centres, RADII
        directions = headings / abs(headings) * np.exp(-1j * angle)
        exact, enlarged, reduced = (
            cast_rays(positions, directions, *shapes, margin).clip(max=80)
            for margin in (0, 0.011, -0.001)
        )
        lengths = 80 * (1 - readings[f"ray_{index}"])
        # A ray that grazes a corner or a circle may hit or miss it.
        assert ((lengths > enlarged - 0.01) & (lengths < reduced + 0.01)).all()
        assert np.quantile(abs(lengths - exact), 0.99) < 1e-3 and 0.5 < (exact < 80).mean() < 1


@pytest.mark.parametrize("shape", ["wall", "circle"])
def test_collision_reverses_and_halves_the_normal_velocity(shape):
    envs = TaskVectorEnv(Star, radius=3, motor_noise=0)
    envs.reset(seed=0)
    [robot], normal, heading = envs.get_attr("robot"), np.exp(2j), 2.0
    robot.walls.remove_all()
    if shape == "wall":
        start, end = (-2 + 50j) * normal, (-2 - 50j) * normal
        robot.walls.slanted[0].set_segment(start.real, start.imag, end.real, end.imag)
    else:
        robot.walls.round[0].set_circle(-12 * normal.real, -12 * normal.imag, 10)
    robot.body.set_pose(0, 0, heading)
    robot.body.speed = 1 / 0.9
    envs.step([[1, 1]])
    velocity = complex(math.sin(heading), math.cos(heading)) / 0.9 / normal
    assert velocity.real < -0.5
    expected = complex(-velocity.real / 2, velocity.imag) * normal
    assert complex(*robot.position()) == pytest.approx(expected, abs=1e-5)
    assert robot.wall_penalty() == 1 - 1 / 500


SIDE = dimension("side", 60, 90)


class Triangles(MazeTask):
    def plans(self, settings):
        common = [(-SIDE, -40), (SIDE, -40), (0, SIDE)], Box(-3, 3, -30, -25), [(0, 50)]
        finish, circle = Box(-9, 9, 40, 60), Circle(SIDE / 3, -10, SIDE / 8)
        return {
            "L": Maze(
                *common, finish, walls=[((-30, -20), (0, SIDE / 9))], round_obstacles=[circle]
            ),
            "R": Maze(*common, finish),
        }


def test_maze_builds_and_draws_the_shapes_of_its_specification():
    env = TaskEnv(Triangles, "rgb_array", turns="LR", mazes=2, maze_time=100, sensor_noise=0)
    observation, _ = env.reset(seed=0)
    obstacle_colour = palette.blend_colours(palette.FLOOR, palette.WALL, 0.35)
    for step in range(400):
        (x, y, heading), [side], has_shapes = env.pose, env.robot._dimension_values, step < 200
        starts = np.array([-side - 40j, side - 40j, side * 1j, -30 - 20j])[: 3 + has_shapes]
        ends = np.array([side - 40j, side * 1j, -side - 40j, side / 9 * 1j])[: 3 + has_shapes]
        directions = 1j * np.exp(-1j * (heading + np.linspace(-1, 1, 6) * np.pi / 4))
        radius = side / 8 * has_shapes
        lengths = cast_rays(np.array(x + 1j * y), directions, starts, ends, side / 3 - 10j, radius)
        assert 100 * (1 - observation[:6]) == pytest.approx(lengths.clip(max=100), abs=0.01)
        if step % 200 == 0:
            pixel_count = (env.render() == obstacle_colour).all(axis=2).sum()
            scale = min(596 / (2 * side), 368 / (side + 40))
            assert pixel_count == pytest.approx(math.pi * (radius * scale) ** 2, rel=0.15, abs=20)
        observation, *_ = env.step([1, math.cos(step / 9)])
