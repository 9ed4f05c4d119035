"""Resolving the ``policy`` and ``env`` arguments of public functions to objects."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol
from weakref import WeakValueDictionary

import gymnasium as gym

import devdyn_agents
from devdyn_agents.core.env_spec import EnvSpec, make_env
from devdyn_envs import DevDynError, tasks
from devdyn_envs.common.validation import validate_path
from devdyn_envs.core.task_names import resolve_env_id
from evolve.rollouts.origins import check_origin, convert_time_limit, restore_arguments
from evolve.rollouts.policy_adapter import PolicyLike

BUILTIN_POLICY_NAMES = ("scripted", "random")
envs_made_from_ids: WeakValueDictionary[int, gym.Env] = WeakValueDictionary()
"""The envs that ``open_env`` made, which no caller has modified, by ``id(env)``."""


class HasChampion(Protocol):
    """A run's result."""

    @property
    def champion(self) -> devdyn_agents.Policy: ...


type PolicySource = PolicyLike | HasChampion | str | os.PathLike[str]
"""A policy, a result, a path, a task's name for its champion, ``"scripted"`` or ``"random"``."""


class RandomPolicy:
    """Samples the action space uniformly."""

    def __init__(self, env: gym.Env) -> None:
        self.action_space = env.action_space

    def reset(self, seed: int) -> None:
        self.action_space.seed(seed)

    def act(self, observation: Any) -> Any:
        return self.action_space.sample()


def validate_arguments(parameter: str, value: Any) -> dict[str, Any]:
    """Return a copy of the keyword arguments ``value``, or an empty dict if it is None."""
    if value is None:
        return {}
    if not (isinstance(value, Mapping) and all(isinstance(name, str) for name in value)):
        raise DevDynError(f"{parameter} must be a dict of names and values, got {value!r}.")
    return dict(value)


def build_env_type_error(env: object) -> DevDynError:
    """Return the error for an ``env`` argument that is neither a single env nor an id."""
    message = f"Expected one Gymnasium env or its id, not {type(env).__name__}."
    if isinstance(env, gym.vector.VectorEnv):
        message += " The vector route builds its own vector env, for num_envs or a BatchedPolicy."
    return DevDynError(message)


@contextmanager
def open_env(env: Any, env_args: dict[str, Any] | None, **extra_args: Any) -> Iterator[gym.Env]:
    """Yield ``env`` itself, or an env that is made from its id and closed afterwards."""
    if not isinstance(env, str):
        if validate_arguments("env_args", env_args):
            raise DevDynError("env_args requires an env id, since an env's arguments are frozen.")
        if not isinstance(env, gym.Env):
            raise build_env_type_error(env)
        yield env
        return
    with make_env(env, **validate_arguments("env_args", env_args) | extra_args) as created_env:
        envs_made_from_ids[id(created_env)] = created_env
        yield created_env


def check_compatibility(policy: object, env: gym.Env) -> None:
    """Raise if ``policy`` was built for other observations or actions than those of ``env``."""
    if isinstance(policy, devdyn_agents.Policy):
        EnvSpec(policy.sensors, policy.motors).check_env(env, "This policy is")


def resolve_policy(value: Any) -> Any:
    """Return the policy that a result, a path or a task's name refers to, or else ``value``."""
    if isinstance(value, str) and not os.path.exists(value):
        env_id = resolve_env_id(value)
        if env_id in tasks or value.lower().startswith("devdyn-"):
            return devdyn_agents.pretrained(env_id)
    if isinstance(value, str | os.PathLike):
        return devdyn_agents.load(validate_path("policy", value))
    return getattr(value, "champion", value)


def resolve_source(source: Any) -> Any:
    """Like ``resolve_policy``, but ``"scripted"`` and ``"random"``, which need an env, are kept."""
    is_builtin = isinstance(source, str) and source in BUILTIN_POLICY_NAMES
    return source if is_builtin else resolve_policy(source)


@contextmanager
def open_policy_and_env(
    policy: Any, env: Any, env_args: dict[str, Any] | None, **extra_args: Any
) -> Iterator[tuple[Any, gym.Env]]:
    """Yield the policy and its env, which is checked against a champion's origin.

    With no ``env``, or with the champion's own id, the env has the arguments that the champion
    evolved with, updated by ``env_args``.
    """
    builtin_name = policy if isinstance(policy, str) and policy in BUILTIN_POLICY_NAMES else None
    policy = builtin_name or resolve_policy(policy)
    origin = policy.origin if isinstance(policy, devdyn_agents.Policy) else None
    origin = origin and convert_time_limit(origin)
    arguments = overrides = validate_arguments("env_args", env_args)
    if env is None:
        if origin is None:
            raise DevDynError("env is required, because the policy did not come from a run.")
        if origin.wrappers or ":" in origin.env_id:
            names = ", ".join(origin.wrappers) or origin.env_id
            raise DevDynError(f"This champion evolved under {names}, so env must match it.")
        env = origin.env_id
    # Gymnasium's "module:id" form names the same env as "id".
    if origin and isinstance(env, str) and resolve_env_id(env.split(":")[-1]) == origin.env_id:
        arguments = restore_arguments(origin, overrides)
    with open_env(env, arguments, **extra_args) as env:
        if builtin_name:
            policy = RandomPolicy(env) if builtin_name == "random" else devdyn_agents.scripted(env)
        check_compatibility(policy, env)
        if origin:
            check_origin(origin, env, overrides)
        yield policy, env
