"""Recurrent PPO in one PyTorch file, on the native vector env. Needs the extra `torch`.

Each rollout is one whole episode in every env, and gradients flow through all of it. A GRU can
therefore learn to store a cue that it needs many mazes later.
"""

import argparse
import math
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import torch
from torch import nn

import devdyn_agents
import evolve

# One decision for every ten steps, so that a late reward is ten times fewer decisions away.
ENV_ARGS = {"action_repeat": 10}
ENV_COUNT, HIDDEN_SIZE, MAX_MEMORY = 64, 32, 50
GAMMA, GAE_LAMBDA = 0.99, 0.95
LEARNING_RATE, EPOCH_COUNT, MINIBATCH_COUNT = 8e-3, 3, 2
CLIP_RANGE, VALUE_WEIGHT, ENTROPY_WEIGHT, MAX_GRADIENT_NORM = 0.2, 0.5, 0.003, 0.5


class Agent(nn.Module):
    """A GRU with a Gaussian policy head and a value head."""

    def __init__(self, observation_size, action_size):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(observation_size, HIDDEN_SIZE), nn.Tanh())
        self.gru = nn.GRU(HIDDEN_SIZE, HIDDEN_SIZE)
        self.actor = nn.Linear(HIDDEN_SIZE, action_size)
        self.critic = nn.Linear(HIDDEN_SIZE, 1)
        self.log_std = nn.Parameter(torch.full((action_size,), -0.5))
        nn.init.orthogonal_(self.encoder[0].weight, 2.0)
        nn.init.orthogonal_(self.actor.weight, 0.01)
        nn.init.zeros_(self.actor.bias)
        # Update gates that start out holding their state for 1 to MAX_MEMORY decisions.
        update_gate_biases = self.gru.bias_hh_l0.data.chunk(3)[1]
        update_gate_biases.copy_(torch.linspace(0, math.log(MAX_MEMORY), HIDDEN_SIZE))
        self.state = None

    def forward(self, observations, state=None):
        """Return action distributions, values and the last state, for (time, env) inputs."""
        features, state = self.gru(self.encoder(observations), state)
        distribution = torch.distributions.Normal(
            self.actor(features), self.log_std.exp(), validate_args=False
        )
        return distribution, self.critic(features).squeeze(-1), state

    # evolve.evaluate and evolve.record call these two, with one observation or with a batch.
    def reset(self):
        self.state = None

    @torch.no_grad()
    def act(self, observations):
        distribution, _, self.state = self(torch.tensor(observations)[None], self.state)
        return distribution.mean[0].clamp(-1, 1).numpy()

    def to_compiled_policy(self, env):
        """Return the same mean actions as a DevDyn policy, which runs in the fused loop."""
        return devdyn_agents.from_torch([self.encoder, self.gru, self.actor], env)


class Rollout(NamedTuple):
    """Tensors whose first two axes are (time, env)."""

    observations: torch.Tensor
    actions: torch.Tensor
    log_probabilities: torch.Tensor
    values: torch.Tensor
    rewards: torch.Tensor
    is_active: torch.Tensor
    """False after an env's episode has ended."""


@torch.no_grad()
def collect_rollout(agent, envs):
    observations, _ = envs.reset()
    is_active = torch.ones(envs.num_envs, dtype=torch.bool, device=agent.log_std.device)
    state, transitions = None, []
    while is_active.any():
        # DLPack shares the envs' arrays without a copy, on the CPU or the GPU.
        inputs = torch.from_dlpack(observations)
        distribution, values, state = agent(inputs[None], state)
        actions = distribution.sample()
        log_probabilities = distribution.log_prob(actions).sum(-1)
        observations, *outputs, _ = envs.step(actions[0])
        rewards, terminated, truncated = map(torch.from_dlpack, outputs)
        transitions.append(
            (inputs, actions[0], log_probabilities[0], values[0], rewards.float(), is_active)
        )
        is_active = is_active & ~(terminated | truncated)
    return Rollout(*map(torch.stack, zip(*transitions, strict=True)))


def compute_advantages(rollout):
    """Return generalised advantage estimates. Nothing follows the end of an episode."""
    values, rewards = rollout.values * rollout.is_active, rollout.rewards * rollout.is_active
    advantages, advantage, next_value = torch.zeros_like(values), 0.0, 0.0
    for time_index in reversed(range(len(values))):
        error = rewards[time_index] + GAMMA * next_value - values[time_index]
        advantages[time_index] = advantage = error + GAMMA * GAE_LAMBDA * advantage
        next_value = values[time_index]
    return advantages


def update_agent(agent, optimizer, rollout):
    advantages = compute_advantages(rollout)
    returns, active_advantages = advantages + rollout.values, advantages[rollout.is_active]
    advantages = (advantages - active_advantages.mean()) / (active_advantages.std() + 1e-8)
    for _ in range(EPOCH_COUNT):
        # A minibatch holds whole episodes, so each starts from the GRU's initial state.
        for columns in torch.randperm(ENV_COUNT).chunk(MINIBATCH_COUNT):
            distribution, values, _ = agent(rollout.observations[:, columns])
            log_probabilities = distribution.log_prob(rollout.actions[:, columns]).sum(-1)
            ratios = (log_probabilities - rollout.log_probabilities[:, columns]).exp()
            surrogates = torch.minimum(
                ratios * advantages[:, columns],
                ratios.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE) * advantages[:, columns],
            )
            losses = (
                VALUE_WEIGHT * (values - returns[:, columns]).square()
                - ENTROPY_WEIGHT * distribution.entropy().sum(-1)
                - surrogates
            )
            optimizer.zero_grad()
            losses[rollout.is_active[:, columns]].mean().backward()
            nn.utils.clip_grad_norm_(agent.parameters(), MAX_GRADIENT_NORM)
            optimizer.step()


def train(env_id, step_count, seed=0, callback=None, device="cpu"):
    """Return a trained agent. ``callback(agent, steps)`` is called after each update."""
    # Networks this small are faster on one thread.
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    envs = gym.make_vec(env_id, ENV_COUNT, device=device, **ENV_ARGS)
    # The envs take consecutive seeds, so these do not overlap between runs.
    envs.reset(seed=seed * ENV_COUNT)
    agent = Agent(envs.single_observation_space.shape[0], envs.single_action_space.shape[0])
    optimizer = torch.optim.Adam(agent.to(device).parameters(), LEARNING_RATE)
    steps = 0
    while steps < step_count:
        # The learning rate falls to zero over the second half.
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(1, 2 * (1 - steps / step_count))
        rollout = collect_rollout(agent, envs)
        update_agent(agent, optimizer, rollout)
        steps += int(rollout.is_active.sum()) * ENV_ARGS["action_repeat"]
        if callback:
            callback(agent, steps)
    return agent.cpu()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--env", default="DevDyn-TMaze-v0")
    parser.add_argument("--steps", type=int, default=10_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="cpu, or cuda with the extra `cuda`")
    parser.add_argument("--out", type=Path, default=Path("runs/gru-ppo"))
    options = parser.parse_args()

    agent = train(options.env, options.steps, options.seed, device=options.device)
    # The policy remembers its env and that env's arguments, and loads without PyTorch.
    policy = agent.to_compiled_policy(gym.make(options.env, **ENV_ARGS))
    options.out.mkdir(parents=True, exist_ok=True)
    policy.save(options.out / "policy.npz")
    print(evolve.evaluate(policy, lifetimes=1000))
    print("Video:", evolve.record(policy, path=options.out / "robot.mp4").path)
