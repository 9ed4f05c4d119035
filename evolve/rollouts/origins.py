"""Recording the env that a champion evolved in, and comparing another env with it."""

import contextlib
import json
import math
import os
import random
import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_agents.core.policy import TrainingEnvSpec
from devdyn_envs import DevDynError, TaskEnv, tasks
from devdyn_envs.common.provenance import is_builtin_module
from devdyn_envs.fingerprinting import configuration
from devdyn_envs.fingerprinting.versions import compute_value_version
from evolve.rollouts.wrappers import list_layers, list_wrappers

PASSIVE_WRAPPERS = {
    "Wrapper",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "HumanRendering",
}
"""These change no observation, action or reward."""
IGNORED_TYPES = (gym.Env, np.random.Generator, np.random.RandomState, random.Random)
DIGEST_PATTERN = re.compile(r'"<\w+ [0-9a-f]{8}[^"]*>"')
"""Matches the placeholder for a value that JSON cannot hold, in JSON text."""
TIME_LIMIT_PATTERN = re.compile(r"TimeLimit\((\d+)\)")
DETACH_HINT = "champion.with_genome(champion.genome), a copy with no origin"


def warn_user(message: str) -> None:
    """Issue a ``UserWarning`` attributed to the first caller outside ``evolve``."""
    package = f"{Path(__file__).parents[1]}{os.sep}"
    warnings.warn(message, skip_file_prefixes=(package, contextlib.__file__.removesuffix(".py")))


def _encode_value(value: Any) -> Any:
    """Return ``value`` as JSON values, with a digest for each part that JSON would alter."""
    if value is None or type(value) in (bool, int, str) or isinstance(value, float):
        return value
    if type(value) in (list, tuple):
        return list(map(_encode_value, value))
    if type(value) is dict and all(type(key) is str for key in value):
        return {key: _encode_value(item) for key, item in value.items()}
    return f"<{type(value).__name__} {compute_value_version(value)}>"


def _format_arguments(arguments: dict[str, Any]) -> str:
    return ", ".join(f"{name}={json.dumps(value)}" for name, value in sorted(arguments.items()))


def _get_constructor_arguments(layer: gym.Env) -> dict[str, Any]:
    """Return the arguments that a wrapper or an env records, or stores in its attributes."""
    attributes, names = configuration.get_configuration(layer), set[str]()
    scalars = {name for name, value in attributes.items() if isinstance(value, int | float)}
    for cls in type(layer).__mro__:
        if not (is_builtin_module(cls.__module__) or cls.__module__.startswith("gymnasium.")):
            assigned = configuration.find_assigned_attributes(cls)
            names |= assigned & (configuration.find_constructor_arguments(cls) | scalars)
    arguments = {
        name: value
        for name, value in attributes.items()
        if name in names - {"render_mode"} and not isinstance(value, IGNORED_TYPES)
    }
    return _encode_value(arguments | getattr(layer, "_saved_kwargs", {}))


def _describe_wrappers(env: gym.Env) -> list[str]:
    """Return ``list_wrappers(env)`` with each class's arguments, as ``Name(key=value)``."""
    layers = list_layers(env)
    spec = env.unwrapped.spec
    registered = gym.registry.get(spec.id) if spec else None
    has_limit = any(isinstance(layer, gym.wrappers.TimeLimit) for layer in layers)
    descriptions, remaining = [], iter(layers)
    for name in list_wrappers(env):
        if "(" not in name and name not in PASSIVE_WRAPPERS:
            layer = next(layer for layer in remaining if type(layer).__name__ == name)
            if arguments := _get_constructor_arguments(layer):
                name = f"{name}({_format_arguments(arguments)})"
        descriptions.append(name)
    if registered and registered.max_episode_steps and not has_limit:
        descriptions.append("TimeLimit(None)")
    return descriptions


def describe_origin(env: gym.Env) -> TrainingEnvSpec:
    """Return the origin of a champion that evolves in ``env``."""
    base_env = env.unwrapped
    if isinstance(base_env, TaskEnv):
        settings = base_env.settings
        # A user may edit a default, whereas a built-in task's defaults belong to its id.
        is_builtin = is_builtin_module(type(base_env.task).__module__)
        values = settings.get_explicit_values() if is_builtin else settings.as_dict()
        return TrainingEnvSpec(base_env.task_id, values, _describe_wrappers(env))
    arguments = dict(base_env.spec.kwargs) if base_env.spec else {}
    arguments.pop("render_mode", None)
    env_id = base_env.spec.id if base_env.spec else type(base_env).__name__
    attributes = {
        name: value
        for name, value in configuration.get_configuration(base_env).items()
        if type(value) in (bool, int, float) and not name.startswith("_") and math.isfinite(value)
    }
    return TrainingEnvSpec(env_id, _encode_value(arguments), _describe_wrappers(env), attributes)


def convert_time_limit(origin: TrainingEnvSpec) -> TrainingEnvSpec:
    """Return ``origin`` with a ``TimeLimit`` directly on a task as ``max_episode_steps``.

    ``gymnasium.make`` turns that argument into the wrapper, and the two behave alike.
    """
    names = [name for name in origin.wrappers if name not in PASSIVE_WRAPPERS]
    if not (
        names and (match := TIME_LIMIT_PATTERN.fullmatch(names[-1])) and origin.env_id in tasks
    ):
        return origin
    limit = min(filter(None, [int(match[1]), origin.env_args.get("max_episode_steps")]))
    env_args = origin.env_args | {"max_episode_steps": limit}
    return convert_time_limit(replace(origin, env_args=env_args, wrappers=names[:-1]))


def restore_arguments(origin: TrainingEnvSpec, overrides: dict[str, Any]) -> dict[str, Any]:
    """Return the ``gymnasium.make`` arguments that rebuild ``origin``, with ``overrides``."""
    spec, arguments = gym.registry.get(origin.env_id), {}
    defaults = spec.kwargs if spec else {}
    for name, value in origin.env_args.items():
        if name in overrides or (name in defaults and _encode_value(defaults[name]) == value):
            continue
        if DIGEST_PATTERN.search(json.dumps(value)):
            raise DevDynError(
                f"This champion evolved with the env argument {name}={value}, of which its file "
                f"contains only a digest. Pass the value in env_args[{name!r}], or pass the env."
            )
        arguments[name] = value
    return arguments | overrides


def _find_added_wrappers(origin: TrainingEnvSpec, actual: TrainingEnvSpec) -> list[str]:
    """Return the wrappers that only ``actual`` has. Raise if it lacks one of ``origin``'s."""
    remaining = [name for name in actual.wrappers if name not in PASSIVE_WRAPPERS]
    added = []
    for expected in (name for name in origin.wrappers if name not in PASSIVE_WRAPPERS):
        # Older files hold a wrapper's name without its arguments.
        while remaining and expected not in (remaining[0], remaining[0].partition("(")[0]):
            added.append(remaining.pop(0))
        if not remaining:
            raise DevDynError(
                f"This champion evolved under {', '.join(origin.wrappers)}, but env has "
                f"{', '.join(actual.wrappers) or 'no wrappers'}. Pass a matching env. To score it "
                f"on this one deliberately, pass {DETACH_HINT}."
            )
        remaining.pop(0)
    return added + remaining


def _list_changed_arguments(
    origin: TrainingEnvSpec, env: gym.Env, actual: TrainingEnvSpec
) -> dict[str, str]:
    """Return a description of each argument of ``env`` that differs from ``origin``'s, by name."""
    expected_values, actual_values = origin.env_args, actual.env_args
    if isinstance(base_env := env.unwrapped, TaskEnv):
        # Defaults and spellings (15 or 15.0) must not count as differences.
        with contextlib.suppress(DevDynError):
            expected_values = base_env.settings.parse(base_env.task_id, expected_values).as_dict()
            limit = actual.env_args.get("max_episode_steps", base_env.settings.max_episode_steps)
            actual_values = base_env.settings.as_dict() | {"max_episode_steps": limit}
    changes = {}
    for name in expected_values | actual_values:
        old_text, new_text = (
            json.dumps(values[name], sort_keys=True) if name in values else "its default"
            for values in (expected_values, actual_values)
        )
        if old_text != new_text:
            changes[name] = f"{name}={new_text} instead of {old_text}"
    return changes


def check_origin(origin: TrainingEnvSpec, env: gym.Env, overrides: dict[str, Any]) -> None:
    """Raise if ``env`` lacks a wrapper of ``origin``, and warn of any other difference.

    Arguments in ``overrides`` were changed explicitly, so they give no warning.
    """
    actual = convert_time_limit(describe_origin(env))
    differences = [f"the added wrapper {name}" for name in _find_added_wrappers(origin, actual)]
    if actual.env_id == origin.env_id:
        changes = _list_changed_arguments(origin, env, actual)
        differences += [change for name, change in changes.items() if name not in overrides]
        differences += [
            f"the attribute {name}={actual.attributes[name]} instead of {value}"
            for name, value in origin.attributes.items()
            if not changes and actual.attributes.get(name, value) != value
        ]
    elif arguments := _format_arguments(origin.env_args):
        differences.append(f"none of its original arguments ({arguments})")
    if differences or actual.env_id != origin.env_id:
        details = f" with {'; '.join(differences)}" if differences else ""
        warn_user(
            f"This champion evolved on {origin.env_id}, but runs here on {actual.env_id}{details}. "
            f"If that is deliberate, pass {DETACH_HINT}."
        )


def detach_origin(policy: Any) -> Any:
    """Return ``policy``, or a copy with no origin, for reuse once ``check_origin`` has passed."""
    return policy.with_genome(policy.genome) if getattr(policy, "origin", None) else policy
