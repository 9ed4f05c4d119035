"""Third-party plugins, which use the global random generators, and a minimal Gymnasium env."""

import random

import gymnasium as gym
import numpy as np

import evolve


class HillClimber(evolve.Optimizer):
    def prepare(self):
        self.best = np.random.uniform(-1, 1, self.problem.genes)

    def ask(self):
        self.candidates = self.best + np.random.normal(0, random.random(), (6, len(self.best)))
        return list(self.candidates)

    def tell(self, fitness):
        self.best = self.candidates[fitness.argmax()]

    def state(self):
        return {"best": self.best.tolist()}

    def restore(self, state):
        self.best = np.array(state["best"])


class Projection(evolve.Encoding):
    def prepare(self, env):
        self.genes = 10
        self.matrix = np.random.normal(0, 0.5, (self.genes, self.controller.genes))

    def decode(self, genotypes):
        return np.array(genotypes) @ self.matrix + random.gauss(0, 0.01)


class Jitter(evolve.FitnessTerm):
    def apply(self, outcomes, genomes):
        return outcomes.fitness + np.random.normal(0, 0.01 * random.random(), (len(genomes), 1))


class Target(gym.Env):
    """A three-step env whose reward is ``-|action - 3|``. Its action bounds are not [-1, 1]."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, observations=None, actions=None, render_mode=None, frames=None):
        self.observation_space = observations or gym.spaces.Box(0, 1, (2,))
        self.action_space = actions or gym.spaces.Box(0, 4, (1,))
        self.render_mode, self.frames = render_mode, frames

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.np_random.random(2, np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.steps += 1
        reward = -float(np.abs(action - 3).sum())
        return self.np_random.random(2, np.float32), reward, self.steps == 3, False, {}

    def render(self):
        if self.frames:
            return self.frames[self.steps % len(self.frames)]
        return np.full((31, 45, 3), (60 * self.steps, 40, 200), np.uint8)
