"""A float64 reference for section 6.2 of Balaam (2006), and helpers that step the envs."""

import math

import numpy as np

NO_MOTION, LEFT, RIGHT = (0.0, 0.0), (1.0, -1.0), (-1.0, 1.0)
VELOCITIES = (
    *((-5, 5), (-2, 2.5), (-1, 1.66), (-2, 5), (-0.2, 1)),
    *((1, 5), (1, 2.5), (3, 5), (4, 5), (1, 1)),
)


def compute_cross_product(a, b):
    return a[0] * b[1] - a[1] * b[0]


def compute_circle_distance(angle, x, y, diameter):
    """Return the smallest non-negative root t of |t·ray - centre| = radius, or infinity."""
    power = x * x + y * y - diameter**2 / 4
    if power <= 0:
        return 0.0
    half_b = x * math.sin(angle) + y * math.cos(angle)
    if half_b <= 0 or half_b**2 < power:
        return math.inf
    return half_b - math.sqrt(half_b**2 - power)


def compute_diamond_distance(angle, x, y, side):
    """Return the distance to the ray's nearest intersection with the four edges, or infinity."""
    radius, ray = side / math.sqrt(2), (math.sin(angle), math.cos(angle))
    if abs(x) + abs(y) <= radius:
        return 0.0
    corners = [(x + radius, y), (x, y + radius), (x - radius, y), (x, y - radius)]
    min_distance = math.inf
    for start, end in zip(corners, corners[1:] + corners[:1], strict=True):
        edge = end[0] - start[0], end[1] - start[1]
        if determinant := compute_cross_product(ray, edge):
            distance, fraction = (
                compute_cross_product(start, edge) / determinant,
                compute_cross_product(start, ray) / determinant,
            )
            if distance >= 0 and 0 <= fraction <= 1:
                min_distance = min(min_distance, distance)
    return min_distance


def compute_ray_angles(ray_count=7, spread=math.pi / 6, rotation=0.0, inverted=False):
    angles = np.linspace(-spread / 2, spread / 2, ray_count) if ray_count > 1 else np.zeros(1)
    return (angles[::-1] if inverted else angles) + rotation


def compute_readings(shape, x, y, size, angles, sensor_range=220):
    """Return the readings for an object at (x, y) from the robot: equation 6.2 divided by 10."""
    cast_ray = {"circle": compute_circle_distance, "diamond": compute_diamond_distance}[shape]
    return np.array([max(1 - cast_ray(angle, x, y, size) / sensor_range, 0) for angle in angles])


def assert_readings_match(observation, shape, x, y, size, angles, sensor_range=220, noise=0.0):
    """Assert that readings lie between those of two nearby sizes, which allows grazing rays."""
    low = compute_readings(shape, x, y, size - 0.002, angles, sensor_range) * (1 - noise) - 2e-6
    high = compute_readings(shape, x, y, size + 0.002, angles, sensor_range) * (1 + noise) + 2e-6
    assert ((low <= observation) & (observation <= high)).all(), (observation, low, high)


def compute_correlation_fitness(landings):
    """Return the fitness of (shape, distance) pairs: equations 6.10 and 6.11 over C(N - C)."""
    object_count = len(landings)
    circle_count = sum(shape == "circle" for shape, _ in landings)
    caught = [shape for shape, distance in landings if distance <= 10]
    avoided = [shape for shape, distance in landings if distance > 20]
    numerator = object_count * caught.count("circle") - len(caught) * circle_count
    return max(
        (len(caught) + len(avoided))
        / object_count
        * numerator
        / (circle_count * (object_count - circle_count)),
        0,
    )


def get_relative_object_position(env):
    (x, y), (robot_x, robot_y, _) = env.unwrapped.goal, env.unwrapped.pose
    return x - robot_x, y - robot_y


def get_displayed_shape(env):
    """Return the object's displayed shape, and its diameter or side."""
    shape = env.unwrapped.robot._get_shape()
    return shape.kind, shape.radius * (2 if shape.kind == "circle" else math.sqrt(2))


def step_until_landing(env, action=NO_MOTION):
    """Repeat ``action`` until an object lands, and return each step's result."""
    action = np.array(action, np.float32)
    results = [env.step(action)]
    while not results[-1][4]:
        results.append(env.step(action))
    return results
