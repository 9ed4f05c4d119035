"""pycma, scoring each generation in the fused loop. Needs the extra `examples`."""

import argparse
from pathlib import Path

import cma
import gymnasium as gym
import numpy as np

import devdyn_agents
import evolve


def train(env_id, generations):
    env = gym.make(env_id)
    controller = devdyn_agents.make("recommended", env)
    settings = {"popsize": 32, "bounds": [-1, 1], "seed": 1, "verbose": -9}
    strategy = cma.CMAEvolutionStrategy(np.zeros(controller.genes), 0.25, settings)
    with evolve.Arena(env, controller) as arena:
        for generation in range(generations):
            genomes = strategy.ask()
            # Each generation uses new seeds. pycma minimises, so negate the fitness.
            strategy.tell(genomes, list(-arena.fitness(genomes, seed=1000 * (generation + 1))))
    return controller.with_genome(strategy.result.xfavorite)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--env", default="DevDyn-TMaze-v0")
    parser.add_argument("--generations", type=int, default=300)
    parser.add_argument("--out", type=Path, default=Path("runs/pycma"))
    options = parser.parse_args()

    policy = train(options.env, options.generations)
    print(evolve.evaluate(policy, options.env))
    print("Video:", evolve.record(policy, options.env, options.out / "robot.mp4").path)
