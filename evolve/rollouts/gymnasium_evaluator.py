"""The Gymnasium route: any env and any policy, one step at a time in the calling thread."""

import copy
from contextlib import nullcontext
from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_agents import CompiledPolicy, Policy
from devdyn_envs import Task, TaskEnv
from evolve.rollouts.outcomes import FIELD_COUNT, Outcomes
from evolve.rollouts.policy_adapter import PolicyAdapter, iterate_steps


class TaskCounts:
    """An ``EpisodeListener`` that sums a task's own counts over one episode of a wrapped env."""

    def __init__(self, policy: Policy | None) -> None:
        self._policy = policy
        self.fitness = self.steps = self.rounds = self.successes = self.goals = 0.0
        self.position = 0.0, 0.0

    def handle_milestone(self) -> None:
        if self._policy is not None:
            self._policy.mark()

    def handle_end(self, state: Task) -> None:
        # The sum of the task's rewards: its fitness, or its credit if a wrapper cut it short.
        self.fitness += state._cumulative_reward
        self.steps += state.steps
        self.rounds += state.rounds
        self.successes += state.successes
        self.goals += state.goals
        self.position = state.position()


class GymnasiumEvaluator:
    """An ``Evaluator`` that uses only the Gymnasium interface, so wrappers take effect."""

    route, worker_count, min_chunk_size = "gymnasium", 1, 1

    def __init__(self, env: gym.Env, policy: Any) -> None:
        self._env, self._policy = env, policy
        self._task_env = env.unwrapped if isinstance(env.unwrapped, TaskEnv) else None
        self._task_override: Task | None = None

    def set_task(self, task: Task) -> None:
        self._task_override = task if self._task_env and task is not self._task_env.task else None

    def warm_up(self) -> None:
        if self._task_env:
            observation, _ = self._env.reset(seed=0)
            action_space = copy.deepcopy(self._env.action_space)
            action_space.seed(0)
            self._env.step(action_space.sample())
            if isinstance(self._policy, CompiledPolicy):
                CompiledPolicy.act(self._policy.with_genome(self._policy.genome), observation)

    def evaluate_episodes(
        self,
        genomes: np.ndarray | None,
        seeds: np.ndarray,
        start: int,
        stop: int,
        with_task_fitness: bool,
    ) -> np.ndarray:
        task_env, task, policy = self._task_env, self._task_override, self._policy
        rows, adapter = [], None
        with task_env.override_task(task) if task_env and task else nullcontext():
            for flat_index in range(start, stop):
                row, column = divmod(flat_index, seeds.shape[1])
                if adapter is None or column == 0:
                    adapter = PolicyAdapter(
                        policy if genomes is None else policy.with_genome(genomes[row])
                    )
                rows.append(self._run_episode(adapter, int(seeds[row, column]), column))
        with np.errstate(over="ignore"):
            table = np.array(rows, np.float32)
        return table if with_task_fitness else np.ascontiguousarray(table[:, :FIELD_COUNT])

    def close(self) -> None:
        """The caller owns the env."""

    def _run_episode(self, adapter: PolicyAdapter, seed: int, column: int) -> tuple[Any, ...]:
        """Return the fields of ``Outcomes`` for one episode, then the task's own fitness."""
        task_env = self._task_env
        options = {"scenario": column % task_env.task.trial.lifetimes} if task_env else None
        policy = adapter.policy if isinstance(adapter.policy, Policy) else None
        counts, total_reward, step_count = TaskCounts(policy), 0.0, 0
        steps = iterate_steps(self._env, adapter, seed, options)
        next(steps)
        with task_env.attach_listener(counts) if task_env else nullcontext():
            for reward, _ in steps:
                total_reward += float(reward)
                step_count += 1
        structure, changed = policy.measures() if policy else (1.0, 0.0)
        has_repeat = task_env is not None and task_env.settings.action_repeat > 1
        values = {
            "fitness": total_reward,
            "steps": counts.steps if has_repeat else step_count,
            "rounds": counts.rounds,
            "successes": counts.successes,
            "goals": counts.goals,
            "structure": structure,
            "changed": changed,
            "x": counts.position[0],
            "y": counts.position[1],
        }
        return *(values[name] for name in Outcomes._fields), counts.fitness
