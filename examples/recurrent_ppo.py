"""sb3-contrib's RecurrentPPO, whose LSTM can store the signal. Needs the extra `sb3`."""

import argparse
import math
from pathlib import Path

import gymnasium as gym
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.vec_env import VecNormalize

import evolve
from devdyn_envs.sb3 import SB3VecEnv

# One decision for every ten steps, so that a late reward is ten times fewer decisions away.
ENV_ARGS = {"action_repeat": 10}
ENV_COUNT = 64
SETTINGS = {
    # A whole episode of the T maze in each rollout, and two minibatches.
    "n_steps": 120,
    "batch_size": 3840,
    "n_epochs": 4,
    # The learning rate falls to zero over the second half.
    "learning_rate": lambda remaining: 8e-3 * min(1, max(2 * remaining, 0)),
    "policy_kwargs": {
        "lstm_hidden_size": 32,
        # One LSTM for the actor and the critic takes half the time of two.
        "shared_lstm": True,
        "enable_critic_lstm": False,
        "log_std_init": -0.5,
    },
}


def train(env_id, step_count, seed=0, callback=None):
    torch.set_num_threads(1)
    envs = VecNormalize(SB3VecEnv(env_id, ENV_COUNT, **ENV_ARGS), norm_obs=False)
    model = RecurrentPPO("MlpLstmPolicy", envs, seed=seed, device="cpu", **SETTINGS)
    # The library counts decisions as steps.
    return model.learn(math.ceil(step_count / ENV_ARGS["action_repeat"]), callback)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--env", default="DevDyn-TMaze-v0")
    parser.add_argument("--steps", type=int, default=6_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("runs/recurrent-ppo"))
    options = parser.parse_args()

    policy = train(options.env, options.steps, options.seed)
    env = gym.make(options.env, **ENV_ARGS)
    # Both calls carry the LSTM's state through an episode, and reset it for the next.
    print(evolve.evaluate(policy, env, lifetimes=1000, num_envs=1000))
    print("Video:", evolve.record(policy, env, options.out / "robot.mp4").path)
