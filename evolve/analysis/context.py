"""The inputs that the analyses of one ``evolve.analyze`` call have in common."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium as gym

from devdyn_envs import Task
from devdyn_envs.core.env import get_task
from evolve.analysis.trace import Life, record_trace
from evolve.rollouts.policy_adapter import PolicyLike
from evolve.rollouts.wrappers import list_wrappers


@dataclass
class AnalysisContext:
    policy: PolicyLike
    env: gym.Env
    seed: int
    reset_options: dict[str, Any] | None
    episode_count: int | None
    """None selects each measurement's default."""
    device: str

    @cached_property
    def trace(self) -> Life:
        return self.record_episode(self.policy, self.reset_options)

    @property
    def task(self) -> Task:
        task = get_task(self.env)
        assert task is not None
        return task

    def record_episode(self, policy: PolicyLike, reset_options: dict[str, Any] | None) -> Life:
        return record_trace(policy, self.env, self.seed, reset_options)

    def run_measurement[Result](self, measure: Callable[..., Result]) -> Result:
        """Call a function such as ``lesion_neurons`` with this context's arguments."""
        kwargs: dict[str, Any] = {"lifetimes": self.episode_count} if self.episode_count else {}
        # The other measurements read the state of single robots, which is in host memory.
        if "device" in inspect.signature(measure, annotation_format=Format.STRING).parameters:
            kwargs["device"] = self.device
        return measure(self.policy, self.env, seed=self.seed, **kwargs)

    def has_task(self, task_class: type[Task] = Task) -> bool:
        return isinstance(get_task(self.env), task_class)

    def has_unwrapped_task(self, task_class: type[Task]) -> bool:
        """Return whether probes apply. They recreate the env, which would drop its wrappers."""
        is_unwrapped = self.has_task(task_class) and not list_wrappers(self.env)
        return is_unwrapped and not self.task.settings.max_episode_steps
