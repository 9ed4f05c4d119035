"""Recorded episodes of the wheeled tasks, with the reference prediction for each step."""

import math
from functools import cache
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from support import wheeled_equations as thesis
from support.envs_suite import make_test_env

T_ORDERS = ["L R L R", "R L R L", "L L R R", "R R L L"]
ORDERS = {
    "TMaze": T_ORDERS,
    "DoubleTMaze": ["LL LR RR RL", "LR RR LL RL", "RR LL LR RL", "RL LL RR LR"],
    "Learning": ["L L L L", "R R R R"] * 2,
    "Relearning": ["L " * 8, "R " * 8, "L " * 4 + "R " * 4, "R " * 4 + "L " * 4],
    "Flexibility": T_ORDERS + [order.lower() for order in T_ORDERS],
}
"""The maze order of each scenario. Lower case marks a wide stem, which reverses the signal."""
MAZE_TASKS, CORRIDOR_TASKS = list(ORDERS), ["Corridor", "PredictableChange"]
WHEELED_TASKS = ["Phototaxis", *CORRIDOR_TASKS, *MAZE_TASKS]


def get_thesis_arguments(name):
    """Return the expected default arguments of task ``name``."""
    settings = {"pace": 2, "sensor_count": 6, "sensor_range": 100, "sensor_spread": math.pi / 2}
    settings |= {"left_motor_gain": 1, "invert_sensors": False, "sensor_rotation": 0}
    settings |= {"rotation_time": (0, 0), "score_from": 0, "maze_time": 150, "search_time": 300}
    if name in ORDERS:
        settings |= {"turns": ORDERS[name], "mazes": len(ORDERS[name][0].split())}
        settings |= {"signal_mazes": "all"}
    return settings | {
        "Phototaxis": {"pace": 1, "sensor_count": 2, "sensor_range": 200}
        | {"sensor_spread": 3 * math.pi / 4},
        "Corridor": {"sensor_range": 200, "extra_time": 200},
        "PredictableChange": {"sensor_range": 200, "extra_time": 600},
        "DoubleTMaze": {"maze_time": 250},
        "Learning": {"signal_mazes": [0]},
        "Relearning": {"signal_mazes": [0, 4]},
    }.get(name, {})


class State(NamedTuple):
    x: float
    y: float
    heading: float
    speed: float
    radius: float


class Step(NamedTuple):
    before: State
    goal: tuple
    world: SimpleNamespace
    observation: np.ndarray
    """The observation before the action."""
    action: np.ndarray
    predicted: State
    collision: str | None
    after: State
    reward: float
    info: dict


def get_state(env):
    body = env.unwrapped.robot.body
    return State(*env.unwrapped.pose, body.speed, body.radius)


def build_maze_world(env, order, index, signal_mazes="all"):
    """Return the reference geometry of maze ``index``, from the dimensions the env sampled."""
    robot, maze = env.unwrapped.robot, order.split()[index % len(order.split())]
    sizes = {
        dimension.name: size
        for dimension, size in zip(robot._tables.dimensions, robot._dimension_values, strict=True)
    }
    wide_stem_width, turns = sizes.pop("wide_stem_width", None), maze
    if maze.islower():
        sizes["stem_width"], turns = wide_stem_width, {"l": "R", "r": "L"}[maze]
    corners, goals = thesis.build_maze_corners(**sizes), thesis.build_maze_goals(sizes, turns)
    return SimpleNamespace(
        index=index,
        sizes=sizes,
        turns=turns,
        signals=maze.upper() if signal_mazes == "all" or index in signal_mazes else "",
        corners=corners,
        walls=thesis.build_polygon_walls(corners),
        goals=goals,
        route=[(0, goals[0][1]), *goals],
    )


def build_corridor_world(env, is_open):
    robot = env.unwrapped.robot
    lengths = robot.corner_y, -robot.corner_x, robot.end_y - robot.corner_y
    widths = [2 * half_width for half_width in robot.half_widths]
    corners = thesis.build_corridor_corners(lengths, widths)
    walls = (
        thesis.build_polygon_walls(corners)[: -1 if is_open else None]
        if robot.reached_goal_count < 4
        else []
    )
    block_size = 2 * robot.block_half_size if is_open else 0
    if block_size:
        walls += thesis.build_polygon_walls(thesis.build_square(env.unwrapped.goal, block_size))
    goals = thesis.build_corridor_goals(lengths, widths, is_open)
    route = [] if robot.reached_goal_count >= 4 else goals[2:] if block_size else goals
    return SimpleNamespace(
        lengths=lengths,
        widths=widths,
        corners=corners,
        walls=walls,
        goals=goals,
        block_size=block_size,
        route=route,
    )


def steer_towards(state, target):
    """Return the action that steers towards ``target``."""
    bearing = math.atan2(target[0] - state.x, target[1] - state.y)
    error = thesis.wrap_angle(bearing - state.heading)
    return np.clip([1 + 6 * error, 1 - 6 * error], -1, 1).astype(np.float32)


def follow_route(route, state, goal):
    """Return the action towards the next waypoint, or ``goal``. Reached waypoints are removed."""
    if route and math.dist(state[:2], route[0]) < 6:
        route.pop(0)
    return steer_towards(state, route[0] if route else goal)


@cache
def record_episode(name, policy_name="oracle", scenario=0, seed=0, **arguments):
    """Record one episode without noise.

    ``policy_name`` is "oracle" (follows the correct route), "mirrored" (follows its mirror image),
    "noisy" (the oracle with intervals of random actions) or "idle" (turns slowly).
    """
    env = make_test_env(name, sensor_noise=0, motor_noise=0, **arguments)
    settings = SimpleNamespace(**get_thesis_arguments(name) | arguments)
    observation, _ = env.reset(seed=seed, options={"scenario": scenario})
    rng, steps, round_count, scenery = np.random.default_rng(seed), [], 0, None
    state, terminated = get_state(env), False
    while not terminated:
        goal = env.unwrapped.goal
        if scenery != (scenery := env.unwrapped.robot.scenery):
            if name in MAZE_TASKS:
                world = build_maze_world(
                    env, settings.turns[scenario], round_count, settings.signal_mazes
                )
            elif name in CORRIDOR_TASKS:
                world = build_corridor_world(env, is_open=name != "Corridor")
            else:
                world = SimpleNamespace(walls=[], route=[])
            route = [(-x if policy_name == "mirrored" else x, y) for x, y in world.route]
        action = follow_route(
            route, state, (-goal[0], goal[1]) if policy_name == "mirrored" else goal
        )
        if len(steps) % 20 == 0:
            is_random, random_action = rng.random() < 0.4, rng.uniform(-0.5, 1, 2)
        if policy_name == "noisy" and is_random:
            action = random_action.astype(np.float32)
        elif policy_name == "idle":
            action = np.array([-0.8, -1], np.float32)
        *next_state, collision = thesis.compute_next_state(
            *state, action, world.walls, settings.pace, settings.left_motor_gain
        )
        previous_observation, before = observation, state
        observation, reward, terminated, _, info = env.step(action)
        state, predicted = get_state(env), State(*next_state, before.radius)
        steps.append(
            Step(
                before,
                goal,
                world,
                previous_observation,
                action,
                predicted,
                collision,
                state,
                reward,
                info,
            )
        )
        round_count += "round_end" in info
    return SimpleNamespace(name=name, settings=settings, steps=steps, fitness=info["fitness"])


def split_by_maze(episode):
    """Return the steps of ``episode``, as one list per maze."""
    length = int(episode.settings.maze_time / thesis.TIME_STEP)
    return [episode.steps[start : start + length] for start in range(0, len(episode.steps), length)]


def crosses_gate(step):
    """Return whether ``step`` crosses the line at 90% of the stem upwards."""
    sizes = getattr(step.world, "sizes", None)
    return bool(
        sizes
        and abs(step.predicted.x) < sizes["stem_width"] / 2
        and step.before.y < 0.9 * sizes["stem_length"] <= step.predicted.y
    )


DISRUPTIONS = {
    "strong-left": {"left_motor_gain": 3},
    "spread": {"sensor_spread": 0.9 * math.pi},
    "rotated": {"sensor_rotation": 0.25 * math.pi},
    "inverted": {"invert_sensors": True},
}
ADAPTATION = {"duration": 1200, "rotation_time": (300, 600), "score_from": 900}
"""The arguments of the thesis's sensor rotation experiment in phototaxis."""
EPISODE_CASES = {
    **{f"{name}-oracle": (name, "oracle", {}) for name in WHEELED_TASKS},
    **{f"{name}-noisy": (name, "noisy", {"scenario": 3}) for name in WHEELED_TASKS[:5]},
    **{f"{name}-mirrored": (name, "mirrored", {"scenario": 1}) for name in MAZE_TASKS[:2]},
    **{f"{name}-idle": (name, "idle", {}) for name in WHEELED_TASKS[:3]},
    "Relearning-changing": ("Relearning", "oracle", {"scenario": 2}),
    "Flexibility-wide": ("Flexibility", "oracle", {"scenario": 6}),
    **{
        f"{name}-{disruption}": (name, "noisy", arguments | short_arguments)
        for name, short_arguments in {
            "Phototaxis": {"duration": 100},
            "TMaze": {"mazes": 1},
        }.items()
        for disruption, arguments in DISRUPTIONS.items()
    },
    "Phototaxis-adapting": ("Phototaxis", "oracle", ADAPTATION | {"sensor_rotation": 1.1}),
    "Phototaxis-three-sensors": ("Phototaxis", "noisy", {"sensor_count": 3, "sensor_range": 90}),
    "Corridor-late": ("Corridor", "noisy", {"score_from": 120}),
    "Corridor-idle-late": ("Corridor", "idle", {"score_from": 120}),
    "TMaze-late": ("TMaze", "noisy", {"score_from": 200}),
    "TMaze-sudden": ("TMaze", "oracle", {"sensor_rotation": -1, "rotation_time": (40, 40)}),
    "TMaze-printed-pace": ("TMaze", "oracle", {"pace": 1, "mazes": 2}),
    "DoubleTMaze-fast": ("DoubleTMaze", "noisy", {"pace": 9, "radius": 1, "mazes": 2}),
}


def select_case_labels(names):
    return [label for label, (name, *_) in EPISODE_CASES.items() if name in names]


def record_case(label):
    name, policy_name, arguments = EPISODE_CASES[label]
    return record_episode(name, policy_name, seed=list(EPISODE_CASES).index(label), **arguments)
