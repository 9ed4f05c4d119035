"""The code versions of a run's components."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_agents import Policy
from devdyn_envs.common.provenance import is_builtin_module
from devdyn_envs.core.env import get_task
from devdyn_envs.fingerprinting.configuration import get_configuration
from devdyn_envs.fingerprinting.versions import (
    UNVERIFIABLE,
    compute_code_version,
    compute_value_version,
    may_read_files,
)
from evolve.plugins import Plugin
from evolve.rollouts.wrappers import list_layers
from evolve.runs.plugin_invoker import PluginInvoker

PROBE_STEPS = 8
UNCOMPARED_ATTRIBUTES = {"genome", "origin", "explicit_arguments"}


def compute_task_version(env: gym.Env) -> str:
    """Return the version of the task of ``env``, or of an env from another library."""
    if task := get_task(env):
        return compute_code_version(task, attributes=vars(task))
    return compute_value_version(env.unwrapped)


def compute_wrapper_versions(env: gym.Env, wrapper_names: list[str]) -> list[str]:
    """Return the version of each layer of ``env`` that is named and is not DevDyn's."""
    return [
        compute_value_version(layer)
        for layer in list_layers(env)
        if type(layer).__name__ in wrapper_names and not is_builtin_module(type(layer).__module__)
    ]


def compute_term_version(term: Any) -> str:
    return compute_code_version(term, attributes=get_configuration(term))


def compute_controller_version(controller: Policy, env: gym.Env) -> str:
    """Return the version of ``controller``, with the values that its constructor ended up with.

    A value that differs between two constructions, such as a PyTorch layer's initial weights, is
    left out if the genome overrides it, and otherwise makes the version unverifiable.
    """
    if is_builtin_module(type(controller).__module__):
        return controller.compute_code_version()
    duplicate = type(controller)(env, **controller.explicit_arguments)
    attributes, random_names = _split_attributes(controller, duplicate)
    version = controller.compute_code_version(attributes)
    if random_names and not np.array_equal(_probe_actions(controller), _probe_actions(duplicate)):
        return f"{version}{UNVERIFIABLE}`{random_names[0]}` differs each time that it is made"
    return version


def compute_seeded_plugin_version(plugin: Plugin, construct: Callable[[], Plugin]) -> str:
    """Return the version of an optimiser or an encoding, whose attributes depend on the seed.

    If it may have loaded data, the attributes of copies from ``construct`` are included.
    """
    if is_builtin_module(type(plugin).__module__) or not may_read_files(plugin):
        return compute_code_version(plugin)
    copies = [PluginInvoker(0).call_seeded(plugin, 0, construct) for _ in range(2)]
    attributes, _ = _split_attributes(*copies)
    # A library's object that cannot be read is the state that the checkpoint holds.
    readable = {
        name: value
        for name, value in attributes.items()
        if name != "controller" and UNVERIFIABLE not in compute_value_version(value)
    }
    return compute_code_version(plugin, attributes=readable)


def _split_attributes(first: object, second: object) -> tuple[dict[str, Any], list[str]]:
    """Return the attributes that are equal in two constructions, and the names of the others."""
    equal, different_names, second_attributes = {}, [], get_configuration(second)
    for name, value in get_configuration(first).items():
        if name in UNCOMPARED_ATTRIBUTES:
            continue
        if compute_value_version(value) == compute_value_version(second_attributes.get(name)):
            equal[name] = value
        else:
            different_names.append(name)
    return equal, different_names


def _probe_actions(controller: Policy) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    policy = controller.with_genome(rng.uniform(-1, 1, controller.genes))
    policy.reset(seed=0)
    observations = rng.random((PROBE_STEPS, controller.sensors.count), np.float32)
    return [np.array(policy.act(observation)) for observation in observations]
