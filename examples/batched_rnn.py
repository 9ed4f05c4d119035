"""A recurrent network in NumPy, evolved with the whole population in one batch."""

import argparse
from pathlib import Path

import numpy as np

import devdyn_agents
import evolve

HIDDEN_SIZE = 8
WEIGHT_SCALE = 2.0


class RNN(devdyn_agents.BatchedPolicy):
    """An Elman network. Each row of a batch has its own weights and hidden state."""

    def prepare(self):
        # The network's input is the hidden state, the observation, and a constant 1 for the bias.
        self.input_size = HIDDEN_SIZE + self.sensors.count + 1
        self.genes = HIDDEN_SIZE * self.input_size + self.motors.count * HIDDEN_SIZE

    def reset_batch(self, genomes, seeds):
        # With the batch as the last axis, NumPy's inner loops are long and contiguous.
        weights = np.ascontiguousarray(WEIGHT_SCALE * genomes.T)
        hidden_weights, output_weights = np.split(weights, [HIDDEN_SIZE * self.input_size])
        self.hidden_weights = hidden_weights.reshape(HIDDEN_SIZE, self.input_size, -1)
        self.output_weights = output_weights.reshape(self.motors.count, HIDDEN_SIZE, -1)
        self.inputs = np.zeros((self.input_size, len(genomes)), np.float32)
        self.inputs[-1] = 1

    def act_batch(self, observations):
        self.inputs[HIDDEN_SIZE:-1] = observations.T
        hidden = self.inputs[:HIDDEN_SIZE]
        np.tanh(np.einsum("hin,in->hn", self.hidden_weights, self.inputs), out=hidden)
        return np.tanh(np.einsum("ohn,hn->on", self.output_weights, hidden)).T


devdyn_agents.register("numpy-rnn", RNN)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--env", default="DevDyn-TMaze-v0")
    parser.add_argument("--generations", type=int, default=200)
    parser.add_argument("--out", type=Path, default=Path("runs/batched-rnn"))
    options = parser.parse_args()

    result = evolve.run(
        options.env,
        RNN,
        optimizer_args={"population": 100},
        generations=options.generations,
        out=options.out,
    )
    print(evolve.evaluate(result.champion, lifetimes=1000))
    print("Video:", evolve.record(result.champion, path=options.out / "rnn.mp4").path)
