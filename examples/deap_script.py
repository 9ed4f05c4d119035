"""A plain DEAP script that evaluates its population in DevDyn's fused loop."""

import argparse
import random
from pathlib import Path

import gymnasium as gym
from deap import algorithms, base, creator, tools

import devdyn_agents
import evolve

creator.create("FitnessMax", base.Fitness, weights=(1.0,))
creator.create("Individual", list, fitness=creator.FitnessMax)


def train(env_id, generations):
    random.seed(0)
    env = gym.make(env_id)
    controller = devdyn_agents.make("fixed", env)
    toolbox = base.Toolbox()
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutPolynomialBounded, eta=10, low=-1, up=1, indpb=0.05)
    population = [
        creator.Individual(random.uniform(-1, 1) for _ in range(controller.genes))
        for _ in range(64)
    ]
    with evolve.Arena(env, controller) as arena:
        for generation in range(generations):
            # Re-evaluate every individual on new seeds, so that no overestimate persists.
            scores = arena.fitness(population, seed=1000 * (generation + 1))
            for individual, score in zip(population, scores, strict=True):
                individual.fitness.values = (score,)
            parents = tools.selTournament(population, len(population), tournsize=3)
            population = algorithms.varAnd(parents, toolbox, cxpb=0.5, mutpb=0.8)
        best_index = arena.fitness(population, seed=500, trials=10).argmax()
    return controller.with_genome(population[best_index])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--env", default="DevDyn-Phototaxis-v0")
    parser.add_argument("--generations", type=int, default=200)
    parser.add_argument("--out", type=Path, default=Path("runs/deap"))
    options = parser.parse_args()

    policy = train(options.env, options.generations)
    print(evolve.evaluate(policy, options.env))
    print("Video:", evolve.record(policy, options.env, options.out / "robot.mp4").path)
