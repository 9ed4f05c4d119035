"""Logging a run to TensorBoard from a callback. View it with `tensorboard --logdir runs`."""

import argparse
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

import evolve


def train(env_id, generations, output_directory):
    with SummaryWriter(output_directory / "tensorboard") as writer:

        def log_generation(latest):
            writer.add_scalar("fitness/best", latest.fitness.max(), latest.steps)
            writer.add_scalar("fitness/mean", latest.fitness.mean(), latest.steps)
            writer.add_scalar("episode/steps", latest.outcomes.steps.mean(), latest.steps)
            # A histogram costs more than a generation of a small controller.
            if latest.generation % 50 == 1:
                writer.add_histogram("genes", latest.genomes, latest.steps)

        return evolve.run(
            env_id, generations=generations, out=output_directory, callbacks=[log_generation]
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--env", default="DevDyn-TMaze-v0")
    parser.add_argument("--generations", type=int, default=1000)
    parser.add_argument("--out", type=Path, default=Path("runs/tensorboard"))
    options = parser.parse_args()

    print(train(options.env, options.generations, options.out))
