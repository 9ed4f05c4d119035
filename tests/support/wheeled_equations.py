"""A float64 reference for chapter 8 of Balaam (2006), independent of DevDyn's code.

A wall is a pair of points. Headings are clockwise from up.
"""

import math
from itertools import pairwise
from statistics import fmean

import numpy as np

TIME_STEP = 0.5


def wrap_angle(angle):
    return math.remainder(angle, math.tau)


def compute_orientation(a, b, point):
    """Return a value that is positive if ``point`` is left of the line from ``a`` to ``b``."""
    return (b[0] - a[0]) * (point[1] - a[1]) - (b[1] - a[1]) * (point[0] - a[0])


def intersects_wall(start, end, walls):
    return any(
        compute_orientation(a, b, start) * compute_orientation(a, b, end) < 0
        and compute_orientation(start, end, a) * compute_orientation(start, end, b) < 0
        for a, b in walls
    )


def contains_point(corners, point):
    ray_end = (1e6, point[1])
    return (
        sum(intersects_wall(point, ray_end, [wall]) for wall in build_polygon_walls(corners)) % 2
        == 1
    )


def compute_next_state(x, y, heading, speed, radius, action, walls, pace, left_gain):
    """Return x, y, heading, speed and collision kind (equations 8.1 to 8.3, 8.7, 8.28, 8.29)."""
    left, right = (0.5 * (float(a) + 1) / 2 for a in action)
    heading += pace * TIME_STEP * radius * (left_gain * left - right) / 20
    speed += TIME_STEP * (-0.9 * speed + left_gain * left + right)
    vx, vy, collision = speed * math.sin(heading), speed * math.cos(heading), None
    if intersects_wall((x, y), (x - radius, y), walls):
        vx, collision = 0.5 * abs(vx), "left"
    if intersects_wall((x, y), (x + radius, y), walls):
        vx, collision = -0.5 * abs(vx), "right"
    if intersects_wall((x, y), (x, y - radius), walls):
        vy, collision = 0.5 * abs(vy), "bottom"
    if intersects_wall((x, y), (x, y + radius), walls):
        vy, collision = -0.5 * abs(vy), "top"
    target = x + pace * TIME_STEP * vx, y + pace * TIME_STEP * vy
    if intersects_wall((x, y), target, walls):
        return x, y, heading, speed, "cancelled"
    return *target, heading, speed, collision


def compute_sensor_angles(sensor_count, spread, inverted, rotation, rotation_time, seconds):
    """Return the angles relative to the heading, left to right (sections 8.2.1 and 8.2.12)."""
    angles = np.linspace(-spread / 2, spread / 2, sensor_count) if sensor_count > 1 else np.zeros(1)
    start, end = rotation_time
    fraction = (
        1.0 if seconds >= end else 0.0 if seconds <= start else (seconds - start) / (end - start)
    )
    return (angles[::-1] if inverted else angles) + fraction * rotation


def compute_ray_readings(x, y, directions, walls, length, overhang=0.0):
    """Return readings in [0, 10] (equation 8.6), with walls extended by ``overhang``."""
    starts, ends = np.array(walls, float).transpose(1, 2, 0)
    (ax, ay), (ex, ey) = starts - [[x], [y]], ends - starts
    dx, dy = np.sin(directions)[:, None], np.cos(directions)[:, None]
    with np.errstate(all="ignore"):
        distance = (ax * ey - ay * ex) / (dx * ey - dy * ex)
        along = (ax * dy - ay * dx) / (dx * ey - dy * ex)
    is_hit = (distance > 0) & (abs(along - 0.5) <= 0.5 + overhang / np.hypot(ex, ey))
    return 10 * (1 - np.where(is_hit, distance, length).min(axis=1, initial=length) / length)


def compute_goal_readings(x, y, directions, goal, length):
    """Return the goal sensors' readings in [0, 10] (equations 8.4 and 8.5)."""
    bearing = math.atan2(goal[0] - x, goal[1] - y)
    proximity = 1 - min(math.dist((x, y), goal), length) / length
    angle_errors = [
        min(abs(wrap_angle(bearing - direction)), math.pi / 2) for direction in directions
    ]
    return [10 * (1 - angle_error / (math.pi / 2)) * proximity for angle_error in angle_errors]


def build_polygon_walls(corners):
    return list(pairwise([*corners, corners[0]]))


def build_square(centre, side):
    (x, y), half_side = centre, side / 2
    return [
        (x - half_side, y - half_side),
        (x + half_side, y - half_side),
        (x + half_side, y + half_side),
        (x - half_side, y + half_side),
    ]


def build_corridor_corners(lengths, widths):
    """Return the outline of section 8.2.5. The open end joins the last corner to the first."""
    (first, second, third), (a, b, c) = lengths, (width / 2 for width in widths)
    left = [(-second - c, first + third), (-second - c, first - b), (-a, first - b), (-a, 0)]
    return [*left, (a, 0), (a, first + b), (-second + c, first + b), (-second + c, first + third)]


def build_corridor_goals(lengths, widths, is_open):
    first, second, third = lengths
    end = first + third - (0 if is_open else widths[2] / 2)
    return [(0, first), (-second, first), (-second, end)]


def build_maze_corners(
    stem_length, stem_width, bar_length, bar_width, leg_length=None, leg_width=None
):
    """Return the outline of the T maze (section 8.2.7), or with legs the double T (8.2.8)."""
    low, high, arm = stem_length, stem_length + bar_width, bar_length / 2
    end = [(arm, low), (arm, high)]
    if leg_length:
        inner, middle = arm - leg_width, (low + high) / 2
        bottom, top = middle - leg_length, middle + leg_length
        end = [
            (inner, low),
            (inner, bottom),
            (arm, bottom),
            (arm, top),
            (inner, top),
            (inner, high),
        ]
    right = [(stem_width / 2, 0), (stem_width / 2, low), *end]
    return right + [(-x, y) for x, y in reversed(right)]


def build_maze_goals(sizes, turns):
    """Return one goal for each letter of ``turns``."""
    sign, middle = {"L": -1, "R": 1}[turns[0]], sizes["stem_length"] + sizes["bar_width"] / 2
    if len(turns) == 1:
        return [(sign * (sizes["bar_length"] - sizes["bar_width"]) / 2, middle)]
    x = sign * (sizes["bar_length"] - sizes["leg_width"]) / 2
    y_direction = {"LR": 1, "RL": 1, "LL": -1, "RR": -1}[turns]
    return [(x, middle), (x, middle + y_direction * (sizes["leg_length"] - sizes["leg_width"] / 2))]


def get_signal_side(x, y, sizes, signals):
    """Return the side of the signal at (x, y), or None. ``signals`` has a letter per zone."""
    stem, arm = sizes["stem_length"], sizes["bar_length"] / 2
    if signals and abs(x) < sizes["stem_width"] / 2 and 0.25 < y / stem < 0.75:
        return signals[0]
    if len(signals) == 2 and stem < y < stem + sizes["bar_width"]:
        return signals[1] if 0.25 < (x if signals[0] == "R" else -x) / arm < 0.75 else None
    return None


def is_in_finish_region(x, y, sizes, turns):
    """Return whether (x, y) lies beyond all of ``turns``."""
    goal_x, goal_y = build_maze_goals(sizes, turns)[-1]
    if len(turns) == 1:
        return x * goal_x > 0 and abs(x) > sizes["stem_width"] / 2
    middle = sizes["stem_length"] + sizes["bar_width"] / 2
    beyond_bar = (y - middle) * math.copysign(1, goal_y - middle) > sizes["bar_width"] / 2
    return abs(x - goal_x) < sizes["leg_width"] / 2 and beyond_bar


def compute_collision_factor(hit_count):
    """Return the factor by which ``hit_count`` collisions scale the fitness (equation 8.18)."""
    return 1 - min(hit_count, 500) / 500


def compute_phototaxis_fitness(goal_count, progress_values, steering_values):
    """Return the fitness from each scored step's 1 - d/D and steering (equations 8.14 to 8.16)."""
    steering_bias = 0.125 * fmean(steering_values)
    return 500 * goal_count / (len(progress_values) * TIME_STEP) + (1 - steering_bias**2) * fmean(
        progress_values
    )


def compute_corridor_fitness(
    reached_first_goal, goal_count, bonus, seconds, progress_values, hit_count
):
    """Return the fitness of a corridor episode (equations 8.19 to 8.22)."""
    if not reached_first_goal:
        return 0.01 * compute_collision_factor(hit_count) * fmean(progress_values)
    return compute_collision_factor(hit_count) * (
        bonus * goal_count / seconds + fmean(progress_values)
    )


def compute_maze_fitness(goal_count, seconds, initial_distance, final_distance, hit_count):
    """Return the score of one maze (equations 8.25 to 8.27)."""
    return (
        250 * goal_count / seconds
        + compute_collision_factor(hit_count)
        * (initial_distance - final_distance)
        / initial_distance
    )
