"""The T maze with the plastic controller or a GRU, and the whole GA, as one JAX program.

    echo SEED | python -m benchmarks.peers.jax_t_maze GENERATIONS POPULATION CORES [GRU_UNITS]

This is a baseline that a user could write, and is not part of DevDyn. It is specialised to the
default T maze: a ray is tested against four walls, where DevDyn's general mazes test eight. Robots
are on the last axis of every array, which XLA vectorises. Noise is an integer hash of a counter.
It compiles once, and prints a line of JSON for each seed on standard input.
"""

import json
import os
import sys
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, P, lax
from jax.sharding import Mesh

from benchmarks.peers.jax_networks import (
    GRU,
    MOTOR_COUNT,
    NEURON_COUNT,
    RAY_COUNT,
    Network,
    Plastic,
)

TURNS = np.float32([[-1, 1, -1, 1], [1, -1, 1, -1], [-1, -1, 1, 1], [1, 1, -1, -1]])
MAZE_STEPS, SCORING_TRIAL_COUNT = 300, 25
ANGLES = np.linspace(-np.pi / 4, np.pi / 4, RAY_COUNT, dtype=np.float32)[:, None]
# The last flag compiles a loop into one function, where XLA would dispatch each operation.
XLA_FLAGS = (
    "--xla_cpu_prefer_vector_width=512 --xla_cpu_enable_fast_math=true "
    "--xla_cpu_enable_fast_min_max=true "
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold={threshold}"
)
# A GRU of 32 units is six times faster if its sums are not delegated to the YNNPACK library.
GRU_XLA_FLAGS = XLA_FLAGS.format(threshold=10**11) + " --xla_cpu_experimental_ynn_fusion_type="


class Pose(NamedTuple):
    x: Array
    y: Array
    sin: Array
    cos: Array
    speed: Array
    hit_count: Array


class Maze(NamedTuple):
    stem: Array
    half_width: Array
    arm: Array
    top: Array
    turn: Array


def generate_noise(streams: Array, step: Array | int = 0) -> Array:
    """Return uniform noise in [-1, 1), in far fewer operations than jax.random."""
    word = streams + step * np.uint32(0x61C88647)
    word = (word ^ word >> 16) * np.uint32(0x21F0AAAD)
    word = (word ^ word >> 15) * np.uint32(0x735A2D97)
    return word.astype(jnp.int32) * np.float32(2**-31)


def sin_cos(angle: Array) -> tuple[Array, Array]:
    """Return the sine and cosine of ``angle``, within 1e-7 for angles up to 0.2."""
    square = angle * angle
    return angle * (1 + square * (square / 120 - 1 / 6)), 1 + square * (square / 24 - 0.5)


def read_rays(pose: Pose, maze: Maze) -> Array:
    x, y = pose.x, pose.y
    dx = pose.sin * np.cos(ANGLES) + pose.cos * np.sin(ANGLES)
    dy = pose.cos * np.cos(ANGLES) - pose.sin * np.sin(ANGLES)
    stem_wall = (jnp.where(dx < 0, -maze.half_width, maze.half_width) - x) / dx
    bar_floor = (maze.stem - y) / dy
    stem_wall = jnp.where((stem_wall > 0) & (y + stem_wall * dy <= maze.stem), stem_wall, 100)
    bar_floor = jnp.where(
        (bar_floor > 0) & (abs(x + bar_floor * dx) >= maze.half_width), bar_floor, 100
    )
    arm_end = abs((jnp.where(dx < 0, -maze.arm, maze.arm) - x) / dx)
    far_end = abs((jnp.where(dy < 0, 0, maze.top) - y) / dy)
    return 1 - jnp.minimum(jnp.minimum(stem_wall, bar_floor), jnp.minimum(arm_end, far_end)) / 100


def move_robot(pose: Pose, maze: Maze, radius: Array, forces: Array, gate_noise: Array) -> Pose:
    x, y, left, right = pose.x, pose.y, forces[0], forces[1]
    turn_sin, turn_cos = sin_cos(radius / 20 * (left - right))
    sin, cos = pose.sin * turn_cos + pose.cos * turn_sin, pose.cos * turn_cos - pose.sin * turn_sin
    speed = 0.55 * pose.speed + 0.5 * (left + right)
    vx, vy, abs_x = speed * sin, speed * cos, abs(x)
    hits_below = (y < radius) | ((y - maze.stem < radius) & (abs_x >= maze.half_width))
    hits_above = maze.top - y < radius
    hits_side = jnp.where(y <= maze.stem, maze.half_width, maze.arm) - abs_x < radius
    vy = jnp.where(hits_below | hits_above, jnp.where(hits_above, -0.5, 0.5) * abs(vy), vy)
    vx = jnp.where(hits_side, jnp.where(x > 0, -0.5, 0.5) * abs(vx), vx)
    # A step can tunnel through a wall only at the two outer corners.
    gap = maze.stem - y
    blocked = (gap * (gap - vy) <= 0) & (abs(x * vy + gap * vx) > maze.half_width * abs(vy))
    blocked |= (vy < gap) & (abs(x + vx) > maze.half_width)
    next_x, next_y = jnp.where(blocked, x, x + vx), jnp.where(blocked, y, y + vy)
    crosses_gate = (y < 0.9 * maze.stem) & (next_y >= 0.9 * maze.stem)
    gate_sin, gate_cos = sin_cos(0.2 * gate_noise[1])
    return Pose(
        jnp.where(crosses_gate, gate_noise[0], next_x),
        next_y,
        jnp.where(crosses_gate, gate_sin, sin),
        jnp.where(crosses_gate, gate_cos, cos),
        speed,
        pose.hit_count + (hits_below | hits_above | hits_side | blocked),
    )


def run_episodes(
    network: Network, genes: Array, turns: Array, salts: Array, unroll: int = 1
) -> Array:
    """Return the fitness of one episode for each column of the arguments."""

    def create_streams(stream_id: int, *shape: int) -> Array:
        word = lax.iota(jnp.uint32, np.prod(shape, dtype=int))[:, None] + np.uint32(stream_id << 28)
        word = (word + salts[0]) * np.uint32(0x31848BAB)
        return ((word ^ word >> 15 ^ salts[1]) * np.uint32(0x21F0AAAD)).reshape(*shape, -1)

    parameters, initial_brain = network.initialize(
        genes, lambda *arguments: generate_noise(create_streams(*arguments))
    )
    radius = 5 + 2 * generate_noise(create_streams(0))

    def run_maze(brain: Any, maze_inputs: tuple[Array, Array]) -> tuple[Any, Array]:
        turn, bits = maze_inputs
        samples, *bits = jnp.split(bits, np.cumsum([7, RAY_COUNT, 2, NEURON_COUNT, MOTOR_COUNT]))
        samples, (ray_bits, signal_bits, neuron_bits, motor_bits, gate_bits) = (
            generate_noise(samples),
            bits,
        )
        stem, bar = 150 + 10 * samples[0], 30 + 5 * samples[1]
        maze = Maze(stem, 15 + 2.5 * samples[2], 100 + 10 * samples[3], stem + bar, turn)
        heading, zero = np.pi * samples[6], jnp.zeros_like(turn)
        x, y = 5 * samples[4], 15 + 5 * samples[5]
        start = Pose(x, y, jnp.sin(heading), jnp.cos(heading), zero, zero)

        def compute_step_inputs(time: Array, brain: Any, pose: Pose) -> tuple[Any, Array]:
            """Return the inputs of the next step. Carrying them stops XLA from recomputing them."""
            rays = jnp.clip(read_rays(pose, maze) + 0.1 * generate_noise(ray_bits, time), 0, 1)
            signal_active = (np.float32([[-1], [1]]) == turn) & (abs(pose.y - stem / 2) < stem / 4)
            signals = jnp.where(signal_active, 0.9, 0.1) + 0.1 * generate_noise(signal_bits, time)
            motors, pending = network.compute_motors(parameters, brain, rays, signals)
            forces = jnp.clip(0.5 * motors + 0.05 * generate_noise(motor_bits, time), 0, 0.5)
            return pending, forces

        def step(time: Array, state: tuple) -> tuple:
            brain, pose, (pending, forces) = state
            brain = network.update(parameters, brain, pending, generate_noise(neuron_bits, time))
            pose = move_robot(pose, maze, radius, forces, generate_noise(gate_bits, time))
            return brain, pose, compute_step_inputs(time + 1, brain, pose)

        state = brain, start, compute_step_inputs(np.uint32(0), brain, start)
        brain, end, _ = lax.fori_loop(
            np.uint32(0), np.uint32(MAZE_STEPS), step, state, unroll=unroll
        )
        goal_x, goal_y = turn * (maze.arm - bar / 2), stem + bar / 2
        initial_distance, final_distance = (
            jnp.hypot(pose.x - goal_x, pose.y - goal_y) for pose in (start, end)
        )
        return brain, (1 - final_distance / initial_distance) * (1 - end.hit_count / 500)

    return lax.scan(run_maze, initial_brain, (turns, create_streams(3, len(turns), 25)))[1].mean(
        axis=0
    )


def run_in_blocks(network: Network, *columns: Array) -> Array:
    """Run the episodes in blocks, so that their weights stay in a cache."""
    blocks = [part.reshape(len(part), -1, network.block_size).swapaxes(0, 1) for part in columns]
    return lax.map(lambda block: run_episodes(network, *block), blocks).ravel()


def run_trial(network: Network, population: Array, key: Array) -> Array:
    robot_count, mesh = len(population) * len(TURNS), Mesh(jax.devices(), "cores")
    columns = (
        jnp.repeat(population.T, len(TURNS), axis=1),
        np.tile(TURNS.T, len(population)),
        jax.random.bits(key, (2, robot_count), jnp.uint32),
    )
    padded_columns = (
        jnp.pad(part, ((0, 0), (0, -robot_count % (network.block_size * mesh.size))), "edge")
        for part in columns
    )
    run_sharded = jax.shard_map(
        partial(run_in_blocks, network), mesh=mesh, in_specs=P(None, "cores"), out_specs=P("cores")
    )
    return run_sharded(*padded_columns)[:robot_count].reshape(-1, len(TURNS)).mean(axis=1)


def run_generation(network: Network, population: Array, key: Array) -> Array:
    keys, population_size = jax.random.split(key, 5), len(population)
    ranked_population = population[jnp.argsort(-run_trial(network, population, keys[0]))]
    elite_count = round(population_size / 10)
    children = ranked_population[
        (
            jax.random.uniform(keys[1], (2, population_size - elite_count)).min(0) * population_size
        ).astype(int)
    ]
    directions = jax.random.normal(keys[2], children.shape)
    distances = np.sqrt(0.5) * jax.random.normal(keys[3], (len(children), 1))
    children += directions * distances / jnp.linalg.norm(directions, axis=1, keepdims=True)
    # A sample below the resampling probability is itself uniform, and is reused as the new gene.
    samples = jax.random.uniform(keys[4], children.shape) / 0.006
    children = jnp.where(samples < 1, 2 * samples - 1, jnp.clip(children, -1, 1))
    return jnp.concatenate([ranked_population[:elite_count], children])


def run_evolution(
    network: Network, seed: Array, generation_count: int, population_size: int
) -> Array:
    """Return the best mean fitness in the last generation, over 100 episodes."""
    keys = jax.random.split(jax.random.key(seed), generation_count + SCORING_TRIAL_COUNT)
    initial_population = jax.random.uniform(
        keys[0], (population_size, network.gene_count), minval=-1
    )
    final_population, _ = lax.scan(
        lambda population, key: (run_generation(network, population, key), None),
        initial_population,
        keys[1:generation_count],
    )
    return (
        lax.map(lambda key: run_trial(network, final_population, key), keys[generation_count:])
        .mean(axis=0)
        .max()
    )


def main(generation_count: int, population_size: int, core_count: int, gru_units: int = 0) -> None:
    os.environ.setdefault(
        "XLA_FLAGS", GRU_XLA_FLAGS if gru_units else XLA_FLAGS.format(threshold=10**8)
    )
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", core_count)
    network = GRU(gru_units) if gru_units else Plastic()
    program = (
        jax.jit(partial(run_evolution, network), static_argnums=(1, 2))
        .lower(0, generation_count, population_size)
        .compile()
    )
    step_count = (
        (generation_count - 1 + SCORING_TRIAL_COUNT) * population_size * TURNS.size * MAZE_STEPS
    )
    for seed in map(int, sys.stdin):
        start_time = perf_counter()
        score = float(program(seed))
        report = {"score": score, "steps": step_count, "seconds": perf_counter() - start_time}
        print(json.dumps(report | {"jax": jax.__version__}), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
