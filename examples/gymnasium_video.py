"""Record a pretrained champion with Gymnasium's RecordVideo. Needs the extra `examples`."""

import argparse
from pathlib import Path

import gymnasium as gym

import devdyn_agents
import evolve


def record_episode(policy, env_id, output_directory):
    """Record one episode. RecordVideo buffers every frame, so `video_length` limits it."""
    env = gym.make(env_id, render_mode="rgb_array")
    with gym.wrappers.RecordVideo(env, str(output_directory), video_length=300) as env:
        observation, _ = env.reset(seed=0)
        policy.reset(seed=0)
        terminated = False
        while not terminated:
            observation, _, terminated, _, _ = env.step(policy.act(observation))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--env", default="DevDyn-TMaze-v0")
    parser.add_argument("--out", type=Path, default=Path("runs/gymnasium-video"))
    options = parser.parse_args()

    policy = devdyn_agents.pretrained(options.env)
    record_episode(policy, options.env, options.out)
    # DevDyn's recorder streams instead, and shows the network too.
    print(evolve.evaluate(policy, options.env))
    print("Video:", evolve.record(policy, options.env, options.out / "robot.mp4").path)
