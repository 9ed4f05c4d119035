"""A new optimiser: the cross-entropy method, which fits a Gaussian to each generation's best.

python examples/new_optimizer.py
devdyn evolve DevDyn-TMaze-v0 --plugin examples/new_optimizer.py --optimizer cross-entropy
"""

import argparse
from pathlib import Path

import numpy as np

import evolve
from devdyn_envs import setting


class CrossEntropy(evolve.Optimizer):
    """The cross-entropy method, with a standard deviation for each gene."""

    class Arguments(evolve.Optimizer.Arguments):
        best_fraction: float = setting(0.25, "The fraction of a generation that is fitted.", 0, 1)
        least_spread: float = setting(0.1, "The minimum standard deviation of a gene.", 0, 1)

    def prepare(self):
        self.mean = np.zeros(self.problem.genes)
        self.spread = np.full(self.problem.genes, 0.5)

    def ask(self):
        shape = self.settings.population, self.problem.genes
        self.samples = self.rng.normal(self.mean, self.spread, shape).clip(-1, 1)
        return self.samples

    def tell(self, fitness):
        elite_count = max(round(self.settings.best_fraction * len(fitness)), 1)
        elites = self.samples[np.argsort(-fitness)[:elite_count]]
        self.mean = elites.mean(axis=0)
        self.spread = np.maximum(elites.std(axis=0), self.settings.least_spread)

    # The run saves self.rng itself, and calls state() only between generations.
    def state(self):
        return {"mean": self.mean, "spread": self.spread}

    def restore(self, state):
        self.mean, self.spread = state["mean"], state["spread"]


evolve.register("cross-entropy", CrossEntropy)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--generations", type=int, default=1000)
    parser.add_argument("--out", type=Path, default=Path("runs/cross-entropy"))
    options = parser.parse_args()

    print(
        evolve.run(
            "DevDyn-TMaze-v0",
            "plastic",
            optimizer="cross-entropy",
            generations=options.generations,
            out=options.out,
        )
    )
