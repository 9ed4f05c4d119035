"""Policies that take batches. They use only elementwise arithmetic, so rows round independently."""

import numpy as np

import devdyn_agents


class LeakySteering:
    """A stateful policy for one observation or a batch, whose ``reset`` takes no arguments."""

    def __init__(self):
        self.shapes = set()

    def reset(self):
        self.state = np.float32(0)

    def act(self, observation):
        self.shapes.add(observation.shape)
        # The state grows with time, so any that survives a reset changes the next episode.
        self.state = self.state + (observation[..., 0] - observation[..., -1]) / 64 + 2**-12
        return np.stack([1 - self.state, 1 + self.state / 2], axis=-1)


class BatchedSteering(devdyn_agents.BatchedPolicy):
    genes = 4

    def reset_batch(self, genomes, seeds):
        self.gains, self.state = genomes[:, :2], (seeds[:, None] % 7 / 16).astype(np.float32)
        self.biases = genomes[:, 2:]

    def act_batch(self, observations):
        self.state = self.state / 2 + observations[:, :1] - observations[:, -1:]
        return self.motors.convert((self.gains * self.state + self.biases).clip(-1, 1))


class SingleSteering(devdyn_agents.Policy):
    """The equations of ``BatchedSteering``, for one episode."""

    genes = 4

    def reset(self, seed=None):
        self.state = np.float32(seed % 7 / 16)

    def act(self, observation):
        self.state = self.state / 2 + observation[0] - observation[-1]
        return self.motors.convert((self.genome[:2] * self.state + self.genome[2:]).clip(-1, 1))


class BatchDependentSteering(BatchedSteering):
    """Its actions depend on the row index and the batch size, as a BLAS routine's rounding can."""

    def act_batch(self, observations):
        row_count = len(observations)
        return super().act_batch(observations) + (np.arange(row_count) + row_count)[:, None] / 256
