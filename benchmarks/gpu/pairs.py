"""Pairs that include every built-in task and controller, and their comparison across devices."""

import gymnasium as gym
import numpy as np

import devdyn_agents
import evolve
from devdyn_agents.champions import read_champion_commands
from devdyn_envs import tasks

T_MAZE = "DevDyn-TMaze-v0"
TASKS_BY_CONTROLLER = dict.fromkeys(
    ("ctrnn", "ctrnn-non-dynamic", "chemical"), "DevDyn-Discrimination-v0"
)


def list_controller_pairs() -> list[tuple[str, str]]:
    return [(TASKS_BY_CONTROLLER.get(name, T_MAZE), name) for name in devdyn_agents.controllers]


def list_pairs() -> list[tuple[str, str]]:
    """Return each controller on one task, and each task with its best champion's controller."""
    champions = read_champion_commands()
    task_pairs = [
        (env_id, next(iter(champions.get(env_id, ["plastic"]))))
        for env_id in tasks
        if env_id.startswith("DevDyn-")
    ]
    return list(dict.fromkeys(list_controller_pairs() + task_pairs))


def make_inputs(env_id: str, controller: str, genome_count: int) -> tuple:
    """Return an env, a policy, genomes and seeds. Every other genome is any shipped champion."""
    env, rng = gym.make(env_id), np.random.default_rng(0)
    has_champion = controller in read_champion_commands().get(env_id, ())
    policy = (
        devdyn_agents.pretrained(env_id, controller)
        if has_champion
        else devdyn_agents.make(controller, env)
    )
    genomes = rng.random((genome_count, policy.genes), np.float32) * 2 - 1
    if has_champion:
        genomes[::2] = policy.genome
    return env, policy, genomes, rng.integers(0, 2**40, (genome_count, 4))


def is_bit_identical(pair: tuple[str, str], genome_count: int = 2048) -> bool:
    env, policy, genomes, seeds = make_inputs(*pair, genome_count)
    outcomes = []
    for device in ("cuda", "cpu"):
        with evolve.Arena(env, policy, workers=1, device=device) as arena:
            outcomes.append(np.array(arena.live(genomes, seeds)).tobytes())
    return outcomes[0] == outcomes[1]
