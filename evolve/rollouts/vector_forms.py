"""Building the vector env that corresponds to a single env."""

from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv

from devdyn_envs import DevDynError, Task
from devdyn_envs.common.errors import collapse_whitespace
from devdyn_envs.core.env import get_task
from devdyn_envs.core.vector_env import TaskVectorEnv
from devdyn_envs.fingerprinting.versions import compute_value_version
from evolve.rollouts.policy_adapter import call_with_seed
from evolve.rollouts.resolution import envs_made_from_ids
from evolve.rollouts.wrappers import find_time_limit, list_wrappers


def _get_spec(env: gym.Env) -> EnvSpec:
    """Return the registered spec of another library's ``env``, with its arguments and limit."""
    spec = env.unwrapped.spec
    assert spec
    arguments = {name: value for name, value in spec.kwargs.items() if name != "render_mode"}
    return replace(gym.spec(spec.id), kwargs=arguments, max_episode_steps=find_time_limit(env))


def find_env_obstacle(env: gym.Env) -> str | None:
    """Return why ``env`` has no vector form that behaves as it does, or None if it has one."""
    names = [name for name in list_wrappers(env) if not name.startswith("TimeLimit(")]
    spec, is_task = env.unwrapped.spec, get_task(env) is not None
    if not (is_task or (spec and spec.id in gym.registry)):
        return f"the env {type(env.unwrapped).__name__} is not registered with Gymnasium"
    wrapper_specs = () if is_task else _get_spec(env).additional_wrappers
    if names != [wrapper.name for wrapper in reversed(wrapper_specs)]:
        return f"the env is wrapped or subclassed by {', '.join(names) or 'no registered wrapper'}"
    if not (is_task or id(env) in envs_made_from_ids):
        assert spec
        with gym.make(replace(_get_spec(env), kwargs=spec.kwargs)) as duplicate:
            if compute_value_version(duplicate.unwrapped) != compute_value_version(env.unwrapped):
                return f"the env's attributes differ from those of a new {spec.id}"
    return None


def has_vector_entry_point(env: gym.Env) -> bool:
    """Return whether another library's ``env`` has a native vector env that is equivalent."""
    spec = _get_spec(env)
    # The entry point would apply its own default limit.
    lacks_limit = spec.max_episode_steps is None and gym.spec(spec.id).max_episode_steps is not None
    return bool(spec.vector_entry_point) and not (spec.additional_wrappers or lacks_limit)


class SingleEpisode(gym.Wrapper):
    """Runs only seeded episodes, so that a ``SyncVectorEnv`` spends no time on finished rows."""

    _is_running = False
    _observation: Any

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        if seed is not None:
            self._observation, _ = call_with_seed(partial(self.env.reset, options=options), seed)
        self._is_running = seed is not None
        return self._observation, {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        if not self._is_running:
            return self._observation, 0.0, False, False, {}
        self._observation, reward, terminated, truncated, _ = self.env.step(action)
        return self._observation, reward, terminated, truncated, {}


def make_task_vector_env(env: gym.Env, task: Task, env_count: int) -> TaskVectorEnv:
    """Return ``env_count`` instances of ``task``, which is that of ``env`` or a variant of it."""
    settings = task.settings
    arguments = {name: getattr(settings, name) for name in settings.model_fields_set}
    envs = TaskVectorEnv(type(task), env_count, **arguments)
    # The instance itself, as on the other routes, since its attributes may have been modified.
    envs._set_task(task)
    envs.task_id = env.get_wrapper_attr("task_id")
    return envs


def make_foreign_vector_env(env: gym.Env, env_count: int) -> VectorEnv:
    """Return ``env_count`` instances of another library's ``env``, from ``gymnasium.make_vec``."""
    spec = _get_spec(env)
    try:
        if has_vector_entry_point(env):
            return gym.make_vec(spec, env_count, "vector_entry_point")
        return gym.make_vec(spec, env_count, "sync", wrappers=[SingleEpisode])
    except DevDynError, MemoryError:
        raise
    except Exception as error:
        raise DevDynError(
            f"Cannot make {env_count:,} envs of {spec.id}: {collapse_whitespace(error)}"
        ) from error
