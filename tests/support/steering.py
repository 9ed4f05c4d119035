"""A one-step problem whose true fitness is known, for tests of steering a run."""

import gymnasium as gym
import numpy as np

import devdyn_agents
import evolve


class NoisyReward(gym.Env):
    """The return is the action, plus Gaussian noise with the standard deviation ``noise``."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, noise=0.0):
        self.noise = noise

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        reward = float(action[0]) + self.noise * self.np_random.normal()
        return np.zeros(1, np.float32), reward, True, False, {}


class ConstantPolicy(devdyn_agents.Policy):
    """Its one gene is its action, and so its expected fitness."""

    genes = 1

    def act(self, observation):
        return self.genome


class Ramp(evolve.Optimizer):
    """Generation ``g`` has the genes ``g / 16 - 1 / 4`` and ``g / 16``, for ``g`` up to 8.

    It discards its initial genomes, and its finalists are worse than any that it has asked for.
    """

    def prepare(self):
        self.generation = 0

    def start_from(self, genotypes):
        pass

    def ask(self):
        return min(self.generation + 1, 8) / 16 + np.array([[-0.25], [0]])

    def tell(self, fitness):
        self.generation += 1

    def finalists(self):
        return [[-0.5]]

    def state(self):
        return {"generation": self.generation}

    def restore(self, state):
        self.generation = state["generation"]

    def write_outputs(self, directory):
        (directory / "ramp.txt").write_text(str(self.generation))


def run_ramp(noise=0.0, **overrides):
    """Each generation takes 8 steps: 2 genomes with 4 episodes each."""
    defaults = {"optimizer": Ramp, "generations": 12, "progress": False}
    return evolve.run(NoisyReward(noise), ConstantPolicy, **defaults | overrides)


def get_kept_genomes(result):
    """Return the population and every kept champion, as comparable values."""
    champions = {
        generation: result.get_champion(generation).genome.tobytes()
        for generation in result.champion_generations
    }
    return result.population.tobytes(), result.population_fitness.tolist(), champions
