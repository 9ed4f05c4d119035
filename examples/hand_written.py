"""A policy written by hand: a Braitenberg vehicle for phototaxis."""

import argparse
from pathlib import Path

import evolve


class Braitenberg:
    """A policy is any object with `act`. A stateful policy, like this one, also has `reset`."""

    def reset(self):
        self.mean_difference = 0.0

    def act(self, observation):
        left, right = observation[0], observation[-1]
        # The readings are noisy, so steer by a running mean of their difference.
        self.mean_difference += 0.5 * (right - left - self.mean_difference)
        if max(left, right) < 0.12:
            return [1, -1]
        return [1 + 8 * min(self.mean_difference, 0), 1 - 8 * max(self.mean_difference, 0)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--env", default="DevDyn-Phototaxis-v0")
    parser.add_argument("--out", type=Path, default=Path("runs/hand-written"))
    options = parser.parse_args()

    policy = Braitenberg()
    print(evolve.evaluate(policy, options.env))
    print("Video:", evolve.record(policy, options.env, options.out / "robot.mp4").path)
