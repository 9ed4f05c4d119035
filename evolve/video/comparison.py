"""Resolving the policies, envs and labels of a comparison."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import gymnasium as gym

from devdyn_agents import Policy
from devdyn_envs import DevDynError, TaskEnv, tasks
from devdyn_envs.core.task import TaskSettings
from devdyn_envs.core.task_names import resolve_env_id
from evolve.rollouts.policy_adapter import PolicyAdapter
from evolve.rollouts.resolution import (
    BUILTIN_POLICY_NAMES,
    open_policy_and_env,
    resolve_source,
    validate_arguments,
)
from evolve.video.episode import check_renderable

MAX_POLICY_COUNT = 16
INTERFACE_ARGUMENTS = frozenset(TaskSettings.model_fields)
"""Task arguments that adapt the actions, observations and rewards to a policy, not the world."""


def list_policy_sources(policy: Any) -> list[Any]:
    sources = list(policy) if isinstance(policy, list | tuple) else [policy]
    if not 1 <= len(sources) <= MAX_POLICY_COUNT:
        raise DevDynError(
            f"policy must be one policy or a list of 1 to {MAX_POLICY_COUNT}, got {len(sources)}."
        )
    return sources


def validate_labels(labels: Any, policy_count: int) -> list[str]:
    if not (
        isinstance(labels, list | tuple)
        and len(labels) == policy_count
        and all(isinstance(label, str) for label in labels)
    ):
        raise DevDynError(
            f"labels must be a list with one string for each of the {policy_count} policies, "
            f"got {labels!r:.200}."
        )
    return list(labels)


def _find_source_path(source: Any) -> Path | None:
    """Return the run directory or the policy file that ``source`` names, if it is a path."""
    if not isinstance(source, str | os.PathLike) or source in BUILTIN_POLICY_NAMES:
        return None
    if not (path := Path(source).expanduser()).exists():
        return None
    path = path.resolve()
    return path.parent if path.name == "champion.npz" else path


def list_default_labels(sources: Sequence[Any], policies: Sequence[Any]) -> list[str]:
    """Return distinct labels. Equal names get their directories, or else their positions."""
    paths = list(map(_find_source_path, sources))
    names = list(map(_get_default_name, sources, paths, policies, strict=True))
    labels = []
    for index, (name, path) in enumerate(zip(names, paths, strict=True)):
        matches = [other for other, text in zip(paths, names, strict=True) if text == name]
        if len(matches) == 1:
            labels.append(name)
        elif path and len(matching_paths := set(filter(None, matches))) == len(matches):
            labels.append(path.relative_to(os.path.commonpath(list(matching_paths))).as_posix())
        else:
            labels.append(f"{name} ({index + 1})")
    return labels


def _get_default_name(source: Any, path: Path | None, policy: Any) -> str:
    if path:
        return path.name
    if isinstance(source, str) and source in BUILTIN_POLICY_NAMES:
        return source
    if isinstance(policy, Policy):
        return policy.name
    name = getattr(policy, "__name__", None)
    return name if isinstance(name, str) else type(policy).__name__


@contextmanager
def open_policies_and_envs(
    sources: Sequence[Any], env: Any, env_args: dict[str, Any] | None
) -> Iterator[list[tuple[Any, gym.Env]]]:
    """Yield a policy and an env that renders for each of ``sources``."""
    overrides = validate_arguments("env_args", env_args)
    policies = list(map(resolve_source, sources))
    is_env_list = isinstance(env, list | tuple)
    if is_env_list and len(env) != len(policies):
        raise DevDynError(
            f"env must be one env, or a list with one for each of the {len(policies)} policies, "
            f"got {len(env)}."
        )
    with ExitStack() as stack:

        def open_pair(policy: Any, env: Any, arguments: dict[str, Any]) -> tuple[Any, gym.Env]:
            make_kwargs = {} if isinstance(env, gym.Env) else {"render_mode": "rgb_array"}
            pair = stack.enter_context(open_policy_and_env(policy, env, arguments, **make_kwargs))
            check_renderable(pair[1])
            PolicyAdapter(pair[0])
            return pair

        if is_env_list or not (env is None or isinstance(env, str)):
            envs = env if is_env_list else [env] * len(policies)
            yield [open_pair(*pair, overrides) for pair in zip(policies, envs, strict=True)]
            return
        # A policy without an origin for this env runs in the world of the first that has one.
        origins = [_get_origin(policy, env) for policy in policies]
        reference = next(filter(None, origins), None)
        inherited = _list_world_arguments(reference)
        shared_env = env or (reference and reference.env_id)
        pairs = [
            open_pair(policy, env, overrides)
            if origin
            else open_pair(policy, shared_env, inherited | overrides)
            for policy, origin in zip(policies, origins, strict=True)
        ]
        for index, (_, other_env) in enumerate(pairs[1:], 1):
            _check_same_world(pairs[0][1], other_env, index)
        yield pairs


def _get_origin(policy: Any, env_id: str | None) -> Any:
    """Return the origin of ``policy``, unless it has none or that is not ``env_id``."""
    origin = policy.origin if isinstance(policy, Policy) else None
    if origin and env_id and resolve_env_id(env_id.split(":")[-1]) != origin.env_id:
        return None
    return origin


def _list_world_arguments(origin: Any) -> dict[str, Any]:
    if origin is None:
        return {}
    omitted_names = INTERFACE_ARGUMENTS if origin.env_id in tasks else ()
    return {name: value for name, value in origin.env_args.items() if name not in omitted_names}


def _describe_world(env: gym.Env) -> tuple[str, dict[str, Any]]:
    """Return the id of an env that was made from one, and the arguments that define its world."""
    base_env = env.unwrapped
    if not isinstance(base_env, TaskEnv):
        assert base_env.spec
        return base_env.spec.id, base_env.spec.kwargs
    values = base_env.settings.as_dict()
    return base_env.task_id, {name: values[name] for name in values.keys() - INTERFACE_ARGUMENTS}


def _check_same_world(first_env: gym.Env, env: gym.Env, index: int) -> None:
    (first_id, first_arguments), (env_id, arguments) = map(_describe_world, (first_env, env))
    hint = "or pass a list of envs to show each policy in its own."
    if env_id != first_id:
        raise DevDynError(
            f"The policies must share a task, got {first_id} for policy 0 and {env_id} for "
            f"policy {index}. Pass env, {hint}"
        )
    for name in sorted(first_arguments.keys() | arguments.keys()):
        expected, actual = first_arguments.get(name), arguments.get(name)
        if repr(expected) != repr(actual):
            raise DevDynError(
                f"The policies must share a lifetime, but policy 0 evolved with {name}="
                f"{expected!r} and policy {index} with {name}={actual!r}. Set {name} in env_args, "
                f"{hint}"
            )
