"""``from_torch`` and ``to_torch``."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_agents.core.env_spec import describe_env, make_env
from devdyn_agents.core.policy import EnvSource, Policy, TrainingEnvSpec
from devdyn_agents.gated.architecture import parse_layers
from devdyn_agents.gated.stack import MAX_RANGE, LayerStack, StackPolicy, list_default_ranges
from devdyn_agents.gated.torch_modules import SourceLayer, read_modules
from devdyn_envs.common.errors import DevDynError
from devdyn_envs.common.provenance import is_builtin_module

DEFAULT_WRAPPERS = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)


def from_torch(modules: Any, env: EnvSource) -> LayerStack:
    """Compile a stack of PyTorch layers into a policy.

    The policy applies the layers in order, in evaluation mode, with recurrent states that start
    each episode at zero. For a Box, the last outputs are the action, which is clipped to the
    bounds. For a Discrete, they are logits, and the action is their argmax.

    Args:
        modules: A module or a list of modules. ``Linear``, ``GRU``, ``LSTM``, their cells, common
            activations and ``Sequential`` are supported.
        env: The env, vector env or env id that the modules were trained in. A DevDyn task's id
            and arguments become the policy's ``origin``.

    Returns:
        A policy with a copy of the weights, which is exact for float32.

    Raises:
        DevDynError: If a layer is unsupported, a size does not fit, or a weight is not finite.
    """
    if isinstance(env, str):
        with make_env(env) as instance:
            return from_torch(modules, instance)
    env_spec, source_layers = describe_env(env), list(read_modules(modules))
    _check_input_sizes(source_layers, env_spec.sensors.count)
    text = " ".join(word for _, word, _ in source_layers)
    layers = parse_layers(text, env_spec.sensors.count, env_spec.motors.count)
    tensors = [tensor for _, _, layer_tensors in source_layers for tensor in layer_tensors]
    ranges = list(map(_choose_range, tensors, list_default_ranges(layers), strict=True))
    genes = [tensor.ravel() / limit for tensor, limit in zip(tensors, ranges, strict=True)]
    policy = LayerStack(env_spec, np.concatenate(genes), layers=text, ranges=ranges)
    policy.origin = _describe_origin(env) if env_spec.task_id else None
    return policy


def to_torch(policy: Policy) -> list[Any]:
    """Convert a policy to PyTorch modules.

    Args:
        policy: A ``gru``, an ``lstm`` or a ``layer-stack``, which ``from_torch`` returns.

    Returns:
        A float32 CPU module for each layer, in order, with a copy of its weights. A recurrent
        layer is a one-layer ``GRU`` or ``LSTM``. The last module's output is the action before
        clipping, or the logits.

    Raises:
        DevDynError: If ``policy`` is another controller, or PyTorch is not installed.
    """
    if not isinstance(policy, StackPolicy):
        raise DevDynError(f"policy must be a gru, an lstm or a layer-stack, got {policy!r}.")
    return policy.to_torch()


def _check_input_sizes(source_layers: list[SourceLayer], sensor_count: int) -> None:
    source, expected_size = "the env's observation", sensor_count
    for path, word, tensors in source_layers:
        if tensors:
            if tensors[1].shape[1] != expected_size:
                raise DevDynError(
                    f"{path} must have {expected_size} inputs, the size of {source}, "
                    f"got {tensors[1].shape[1]}."
                )
            source, expected_size = f"the output of {path}", int(word.partition(":")[2])


def _choose_range(tensor: np.ndarray, default_range: float) -> float:
    """Return a range whose genes lie within ±0.5, so that evolution can increase any weight.

    It is a power of two, so dividing by it and multiplying by it are exact.
    """
    limit = max(2 * float(abs(tensor).max()), default_range / 4)
    return min(2.0 ** math.ceil(math.log2(limit)), MAX_RANGE)


def _describe_origin(env: Any) -> TrainingEnvSpec | None:
    """Return the id, arguments and wrappers of a DevDyn task's env or vector env."""
    wrappers = []
    while hasattr(env, "unwrapped") and (env is not env.unwrapped or hasattr(env, "envs")):
        if env is env.unwrapped:
            env = env.envs[0]
            continue
        if type(env) is gym.wrappers.TimeLimit:
            wrappers.append(f"TimeLimit({env._max_episode_steps})")
        elif type(env) not in DEFAULT_WRAPPERS:
            wrappers.append(type(env).__name__)
        env = env.env
    if not hasattr(env, "settings"):
        return None
    is_builtin = is_builtin_module(type(env.task).__module__)
    arguments = env.settings.get_explicit_values() if is_builtin else env.settings.as_dict()
    return TrainingEnvSpec(env.task_id, arguments, wrappers)
