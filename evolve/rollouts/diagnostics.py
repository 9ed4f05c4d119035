"""Errors that trace a NaN or an infinity in a rollout to its env, task or policy."""

import math
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_agents import CompiledPolicy
from devdyn_agents.core.brain_checks import build_brain_error, build_controller_error
from devdyn_envs import TaskEnv
from devdyn_envs.common.errors import DevDynError, PluginError
from devdyn_envs.core.finiteness import build_output_error, build_task_error
from devdyn_envs.core.hooks import locate_function, locate_hook
from devdyn_envs.core.task import MAX_STEPS
from devdyn_envs.kernel import Batch
from evolve.rollouts.outcomes import FIELD_COUNT, FITNESS, STEPS, Outcomes

FIX_HINT = "Make it return finite numbers."
TASK_SOURCES = {"fitness": "end_life", "x": "position", "y": "position"}
"""The hook that computes each outcome field, where it is not a task attribute of that name."""
SHORT_LENGTH = 64


def is_finite(value: Any) -> bool:
    """Return whether an observation or action of any space is free of NaN and infinity."""
    # Called twice a step, where NumPy's call overhead would double the time of a cheap env.
    is_short_vector = type(value) is np.ndarray and value.ndim == 1 and len(value) < SHORT_LENGTH
    if is_short_vector and value.dtype.kind == "f" and math.isfinite(sum(value.tolist())):
        return True
    if isinstance(value, np.ndarray | np.generic | float):
        return np.asarray(value).dtype.kind != "f" or bool(np.isfinite(value).all())
    if isinstance(value, Mapping):
        return all(map(is_finite, value.values()))
    if isinstance(value, tuple | list):
        return all(map(is_finite, value))
    # A tensor of another library.
    return bool(value.isfinite().all()) if hasattr(value, "isfinite") else True


def build_env_error(env: gym.Env, output: str, method: str) -> PluginError:
    """Return the error for an ``output`` of ``env``, with the layers that may have computed it."""
    base_env = env.unwrapped
    sources = []
    while True:
        if type(env) is not TaskEnv:
            # A wrapper's logic is usually in one of these methods, or in its func argument.
            hooks = ("func", "reward", "observation", method) if env is not base_env else (method,)
            functions = (getattr(env, hook, None) for hook in hooks)
            sources.append(locate_function(next(filter(callable, functions))))
        if not isinstance(env, gym.Wrapper):
            break
        env = env.env
    name = (
        getattr(base_env, "task_id", None)
        or (base_env.spec and base_env.spec.id)
        or type(base_env).__name__
    )
    return PluginError(
        f"The env {name} produced {output}, which is NaN or infinite, from "
        f"{' or '.join(reversed(sources)) or method}. {FIX_HINT}"
    )


def build_action_error(policy: object, action: object, step: int) -> PluginError:
    """Return the error for a non-finite ``action`` of a policy of any kind."""
    function = getattr(policy, "act", None) or getattr(policy, "predict", policy)
    return PluginError(
        f"The controller {_get_policy_name(policy)} produced the action {action} at step {step}, "
        f"which contains NaN or infinity, from {locate_function(function)}. {FIX_HINT}"
    )


def build_fused_error(env: Any, policy: CompiledPolicy, batch: Batch) -> DevDynError:
    """Return the error for the state of ``batch`` after ``advance_rollouts`` returned False."""
    task_id, cls = env.unwrapped.task_id, type(batch.kernel.task)
    errors = (
        build_task_error(task_id, cls, lane.task)
        or build_brain_error(policy.name, policy.brain, lane.brain)
        for lane in map(batch.get_lane, range(batch.width))
    )
    return next(filter(None, errors), None) or PluginError(
        f"An episode exceeded {MAX_STEPS:,} steps. Call end_life from {locate_hook(cls, 'act')}."
    )


def build_table_error(env: gym.Env, policy: object, table: np.ndarray) -> DevDynError:
    """Return the error for the first non-finite entry of a table of outcomes."""
    row, column = np.argwhere(~np.isfinite(table))[0]
    field, base_env = (*Outcomes._fields, "fitness")[column], env.unwrapped
    output = f"{field} = {table[row, column]}"
    if field in ("structure", "changed"):
        if isinstance(policy, CompiledPolicy) and type(policy).measures is CompiledPolicy.measures:
            return build_controller_error(policy.name, policy.brain, output, "measures")
        return PluginError(
            f"The controller {_get_policy_name(policy)} produced {output}, from "
            f"{locate_hook(type(policy), 'measures')}. {FIX_HINT}"
        )
    is_wrapper_return = (
        column == FITNESS and table.shape[1] > FIELD_COUNT and np.isfinite(table[row, -1])
    )
    if is_wrapper_return or not isinstance(base_env, TaskEnv):
        return build_env_error(env, f"a return in float32 of {table[row, column]}", "step")
    source = TASK_SOURCES.get(field, field)
    return build_output_error(
        base_env.task_id, type(base_env.task), output, table[row, STEPS], source
    )


def _get_policy_name(policy: object) -> str:
    return getattr(policy, "name", None) or getattr(policy, "__name__", type(policy).__name__)
