"""Stable-Baselines3's PPO on the native vector env. Needs the extra `sb3`."""

import argparse
import math
from pathlib import Path

import gymnasium as gym
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import evolve
from devdyn_envs.sb3 import SB3VecEnv

# One decision for every ten steps, so that a late reward is ten times fewer decisions away.
ENV_ARGS = {"action_repeat": 10}
ENV_COUNT = 32
SETTINGS = {
    "n_steps": 128,
    "batch_size": 512,
    "n_epochs": 4,
    "learning_rate": 1e-3,
}


def train(env_id, step_count, seed=0, callback=None):
    # Networks this small are faster on one thread.
    torch.set_num_threads(1)
    # Normalise the small rewards only, so that the model needs no wrapper at evaluation.
    envs = VecNormalize(SB3VecEnv(env_id, ENV_COUNT, **ENV_ARGS), norm_obs=False)
    model = PPO("MlpPolicy", envs, seed=seed, device="cpu", **SETTINGS)
    # The library counts decisions as steps.
    return model.learn(math.ceil(step_count / ENV_ARGS["action_repeat"]), callback)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--env", default="DevDyn-Phototaxis-v0")
    parser.add_argument("--steps", type=int, default=2_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("runs/ppo"))
    options = parser.parse_args()

    policy = train(options.env, options.steps, options.seed)
    env = gym.make(options.env, **ENV_ARGS)
    print(evolve.evaluate(policy, env, lifetimes=1000, num_envs=1000))
    print("Video:", evolve.record(policy, env, options.out / "robot.mp4").path)
