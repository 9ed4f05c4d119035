"""Drawing of the world view."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from devdyn_envs.rendering import sprites
from devdyn_envs.rendering.camera import MARGIN, WIDTH, WORLD_HEIGHT, Viewport
from devdyn_envs.rendering.canvas import (
    Surface,
    blit_centered,
    create_disc_sprite,
    draw_polygon,
    pygame,
)
from devdyn_envs.rendering.markers import draw_lines, draw_markers
from devdyn_envs.rendering.palette import Colour, blend_colours
from devdyn_envs.rendering.scene import Area, Backdrop, Goal, Point, Scene
from devdyn_envs.rendering.theme import Theme
from devdyn_envs.rendering.trail import MAX_TRAIL_POINT_COUNT

MIN_ROBOT_RADIUS, MAX_SPRITE_RADIUS = 6, 240
"""Radii in pixels."""
TRAIL_BAND_COUNT = 8


@cache
def _list_trail_colours(theme: Theme) -> list[Colour]:
    return [
        blend_colours(theme.floor, theme.teal, 0.95 - band / 9) for band in range(TRAIL_BAND_COUNT)
    ]


@cache
def _list_ray_colours(theme: Theme) -> list[Colour]:
    """Return the colours of a ray that misses and of one that hits."""
    return [blend_colours(theme.floor, theme.amber, opacity) for opacity in (0.3, 0.7)]


def draw_static_layer(
    surface: Surface,
    theme: Theme,
    viewport: Viewport,
    backdrop: Backdrop,
    lit_zones: tuple[int, ...],
    goal: Goal | None,
    ground_y: float | None,
) -> None:
    """Draw the floor, zones, goal and walls, and a ground line at ``ground_y`` if it is set."""
    if backdrop.floor:
        draw_polygon(
            surface, theme.floor, (viewport.to_pixel(*corner) for corner in backdrop.floor)
        )
    else:
        _draw_grid(surface, theme, viewport)
    if ground_y is not None:
        row = round(viewport.to_pixel(0, ground_y)[1]) + 1
        surface.fill(theme.floor, (0, row, WIDTH, WORLD_HEIGHT))
        surface.fill(theme.wall, (0, row, WIDTH, 2))
    for index, (area, side) in enumerate(backdrop.zones):
        fill_opacity, chevron_opacity = (0.42, 1.0) if index in lit_zones else (0.1, 0.4)
        draw_polygon(
            surface,
            blend_colours(theme.floor, theme.side_colours[side], fill_opacity),
            (viewport.to_pixel(*corner) for corner in area.corners()),
        )
        blit_centered(
            surface,
            sprites.create_chevron_sprite(
                side, blend_colours(theme.floor, theme.side_colours[side], chevron_opacity)
            ),
            _get_centre_pixel(viewport, area),
        )
    if goal:
        _draw_goal(surface, theme, viewport, goal, backdrop)
    for outline in backdrop.obstacles:
        draw_polygon(
            surface,
            blend_colours(theme.floor, theme.wall, 0.35),
            (viewport.to_pixel(*corner) for corner in outline),
        )
    for wall in backdrop.walls:
        start, end = ((round(x), round(y)) for x, y in (viewport.to_pixel(*end) for end in wall))
        if start[0] == end[0] or start[1] == end[1]:
            pygame.draw.line(surface, theme.wall, start, end, 3)
        else:
            pygame.draw.aaline(surface, theme.wall, start, end, 3)
        blit_centered(surface, create_disc_sprite(1.5, theme.wall), start)
        blit_centered(surface, create_disc_sprite(1.5, theme.wall), end)


def draw_dynamic_layer(
    surface: Surface, theme: Theme, viewport: Viewport, scene: Scene, trail: Sequence[Point | None]
) -> None:
    """Draw the trail, the lines, the markers, the falling object, the rays and the robot."""
    robot, scale = scene.robot, viewport.scale
    x, y = centre = viewport.to_pixel(robot.x, robot.y)
    _draw_trail(surface, theme, viewport, [*trail, robot[:2]])
    if scene.lines:
        draw_lines(surface, viewport, scene.lines, theme)
    if scene.markers:
        draw_markers(surface, viewport, scene.markers, theme)
    if shape := scene.shape:
        image = sprites.create_shape_sprite(
            shape.kind, clamp_sprite_radius(shape.radius * scale, 2), theme
        )
        blit_centered(surface, image, viewport.to_pixel(shape.x, shape.y))
    hit_marker, ray_colours = create_disc_sprite(2.5, theme.amber), _list_ray_colours(theme)
    for angle, length, hit in scene.rays:
        end = x + math.sin(angle) * length * scale, y - math.cos(angle) * length * scale
        pygame.draw.aaline(surface, ray_colours[bool(hit)], centre, end)
        if hit:
            blit_centered(surface, hit_marker, end)
    if not robot.visible:
        return
    heading_index = round(robot.heading / math.tau * sprites.HEADING_COUNT) % sprites.HEADING_COUNT
    radius = clamp_sprite_radius(robot.radius * scale, MIN_ROBOT_RADIUS)
    blit_centered(
        surface, sprites.create_robot_sprite(radius, heading_index, robot.wheeled, theme), centre
    )


def clamp_sprite_radius(radius: float, min_radius: int) -> int:
    return min(max(round(radius), min_radius), MAX_SPRITE_RADIUS)


def _get_centre_pixel(viewport: Viewport, area: Area) -> Point:
    return viewport.to_pixel((area.left + area.right) / 2, (area.bottom + area.top) / 2)


def _draw_grid(surface: Surface, theme: Theme, viewport: Viewport) -> None:
    spacing = 25 * viewport.scale * 2 ** math.ceil(math.log2(28 / (25 * viewport.scale)))
    x, y = viewport.to_pixel(0, 0)
    for column in np.arange(x % spacing, WIDTH, spacing).tolist():
        pygame.draw.line(surface, theme.grid, (column, 0), (column, WORLD_HEIGHT))
    for row in np.arange(y % spacing, WORLD_HEIGHT, spacing).tolist():
        pygame.draw.line(surface, theme.grid, (0, row), (WIDTH, row))


def _contains_point(outline: Sequence[Point], x: float, y: float) -> bool:
    sides = zip(outline, (*outline[1:], *outline[:1]), strict=True)
    crossing_count = sum(
        (y1 <= y) != (y2 <= y) and x < x1 + (x2 - x1) * (y - y1) / (y2 - y1)
        for (x1, y1), (x2, y2) in sides
    )
    return crossing_count % 2 == 1


def _draw_goal(
    surface: Surface, theme: Theme, viewport: Viewport, goal: Goal, backdrop: Backdrop
) -> None:
    x, y = viewport.to_pixel(goal.x, goal.y)
    # A goal that is an obstacle needs no marker.
    has_marker = not any(_contains_point(outline, goal.x, goal.y) for outline in backdrop.obstacles)
    blit_centered(
        surface,
        sprites.create_goal_sprite(
            clamp_sprite_radius(goal.reach * viewport.scale, 0), has_marker, theme
        ),
        (x, y),
    )
    if not viewport.contains(goal.x, goal.y):
        edge = MARGIN / 2
        nearest = min(max(x, edge), viewport.width - edge), min(max(y, edge), WORLD_HEIGHT - edge)
        blit_centered(surface, create_disc_sprite(3.5, theme.green), nearest)


def _draw_trail(
    surface: Surface, theme: Theme, viewport: Viewport, points: list[Point | None]
) -> None:
    """Draw the trail in bands, with older bands thinner and fainter."""
    (left, top), scale = viewport.to_pixel(0, 0), viewport.scale
    pixels = [point and (left + point[0] * scale, top - point[1] * scale) for point in points[::-1]]
    band_size, colours = MAX_TRAIL_POINT_COUNT // TRAIL_BAND_COUNT, _list_trail_colours(theme)
    for start_index in reversed(range(0, len(pixels) - 1, band_size)):
        colour = colours[start_index // band_size]
        for part in _split_at_gaps(pixels[start_index : start_index + band_size + 1]):
            pygame.draw.aalines(surface, colour, False, part)
            if start_index < MAX_TRAIL_POINT_COUNT / 2:
                pygame.draw.aalines(surface, colour, False, [(x + 0.7, y) for x, y in part])
                pygame.draw.aalines(surface, colour, False, [(x, y + 0.7) for x, y in part])


def _split_at_gaps(points: list[Any]) -> list[list[Point]]:
    """Return the runs of at least two points between the None items of ``points``."""
    if None not in points:
        return [points]
    runs = (list(run) for is_point, run in groupby(points, bool) if is_point)
    return [run for run in runs if len(run) > 1]
