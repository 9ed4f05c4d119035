"""Whole runs of NEAT through the graph controller, against neat-python's own networks."""

import random
from configparser import ConfigParser
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import gymnasium as gym
import numpy as np
lazy import neat

import evolve
from benchmarks.tables import Table, Target
from benchmarks.timing import (
    T_MAZE,
    Options,
    SectionSkipped,
    measure_best_rates,
    pin_to_cores,
    time_call,
)
from devdyn_agents.graph.policy import Graph
from evolve.optimizers.neat_settings import NEATSettings
lazy from evolve.optimizers.neat_population import format_config_items

GENERATION_COUNT = 50
BASELINE_GENERATION_COUNT = 1
"""The first generation has the smallest networks, which favours the baseline."""
SECTION_ITEMS = {
    "DefaultSpeciesSet": ["compatibility_threshold"],
    "DefaultStagnation": ["species_fitness_func", "max_stagnation", "species_elitism"],
    "DefaultReproduction": ["elitism", "survival_threshold", "min_species_size"],
}


def build_neat_config(settings: NEATSettings, policy: Graph) -> Any:
    """Return an unmodified ``neat.Config`` with the items of ``settings``."""
    items, parser = format_config_items(settings, policy.codec), ConfigParser()
    parser["NEAT"] = {
        "pop_size": str(settings.population),
        "fitness_criterion": "max",
        "fitness_threshold": "inf",
        "reset_on_extinction": "True",
        "no_fitness_termination": "True",
    }
    parser["DefaultGenome"] = items
    parser.read_dict({key: {n: items[n] for n in names} for key, names in SECTION_ITEMS.items()})
    with TemporaryDirectory() as directory:
        path = Path(directory, "config")
        with path.open("w") as file:
            parser.write(file)
        classes = neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
        return neat.Config(neat.DefaultGenome, *classes, path)


def sample_neat_python(settings: NEATSettings, generation_count: int) -> float:
    """Return the steps per second of ``neat.Population.run`` on the unwrapped env."""
    env, step_count = gym.make(T_MAZE).unwrapped, 0
    episode_count = settings.trials * env.get_wrapper_attr("task").trial.lifetimes

    def assign_fitness(genomes: list[tuple[int, Any]], config: Any) -> None:
        nonlocal step_count
        for _, genome in genomes:
            network, genome.fitness = neat.nn.RecurrentNetwork.create(genome, config), 0.0
            for seed in range(episode_count):
                network.reset()
                (observation, _), is_done = env.reset(seed=seed), False
                while not is_done:
                    action = np.array(network.activate(observation.tolist()), np.float32)
                    observation, reward, is_done, _, _ = env.step(action)
                    genome.fitness += float(reward) / episode_count
                    step_count += 1

    config = build_neat_config(settings, Graph(env))
    # Compile before timing.
    env.reset(seed=0)
    env.step(np.zeros(2, np.float32))
    random.seed(0)
    start_time = perf_counter()
    neat.Population(config).run(assign_fitness, generation_count)
    return step_count / (perf_counter() - start_time)


def sample_devdyn(generation_count: int, symmetric: bool) -> float:
    """Return the steps per second of a whole ``evolve.run`` call."""
    arguments = {"optimizer": "neat", "optimizer_args": {"symmetric": symmetric}}
    seconds, result = time_call(
        evolve.run, T_MAZE, generations=generation_count, workers=1, progress=False, **arguments
    )
    return result.steps / seconds


def measure_neat(options: Options) -> Table:
    if not find_spec("neat"):
        raise SectionSkipped("neat-python is not installed")
    round_count, generation_count = (
        options.get_round_count(2),
        options.scale_count(GENERATION_COUNT),
    )
    settings = NEATSettings(population=options.scale_count(NEATSettings().population))
    samplers = {
        "neat-python's networks": partial(sample_neat_python, settings, BASELINE_GENERATION_COUNT),
        "`neat` with `graph`": partial(sample_devdyn, generation_count, False),
        "The same, symmetric": partial(sample_devdyn, generation_count, True),
    }
    # Compile before timing.
    sample_devdyn(1, False)
    with pin_to_cores(1):
        rates = measure_best_rates(round_count, samplers)
    baseline_rate, rate, _ = rates.values()
    return Table(
        f"Whole NEAT runs in the T maze on one core, with the default settings but no symmetry, "
        f"best of {round_count}. neat-python's `RecurrentNetwork` steps the unwrapped env for "
        f"{BASELINE_GENERATION_COUNT} generation, whose networks are the smallest. DevDyn runs "
        f"{generation_count}, with its final scoring. Both include reproduction and speciation.",
        ["Evaluated by", "Million steps a second", "Ratio"],
        [[name, value / 1e6, value / baseline_rate] for name, value in rates.items()],
        [Target("NEAT against neat-python's networks", rate / baseline_rate, 50)],
    )
