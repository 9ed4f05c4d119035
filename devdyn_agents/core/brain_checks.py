"""Validation of the hooks and outputs of a user's ``Brain``."""

import math
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from devdyn_agents.core.brain import Brain
from devdyn_envs.common.errors import PluginError
from devdyn_envs.core.finiteness import FIX_HINT, find_user_code
from devdyn_envs.core.hooks import (
    build_missing_init_error,
    check_hooks,
    check_hooks_not_shadowed,
    locate_function,
    locate_hook,
)

REQUIRED_HOOKS = "birth", "think"


def check_brain(brain: Brain) -> None:
    """Raise a ``PluginError`` if ``brain`` has an invalid hook or has not initialised its base."""
    optional, reserved = ("mark", "measures", "snapshot"), ("start", "action")
    check_hooks(type(brain), Brain, REQUIRED_HOOKS, optional, reserved)
    if not {"random", "motors"} <= vars(brain).keys():
        raise build_missing_init_error(type(brain), "")
    check_hooks_not_shadowed(brain, (*REQUIRED_HOOKS, *reserved, "mark", "measures"))


def build_brain_error(name: str, brain: Brain, state: Brain) -> PluginError | None:
    """Return the error for the first non-finite output in one robot's ``state``, if it has one."""
    for index, activation in enumerate(state.motors):
        if not math.isfinite(activation):
            return build_controller_error(name, brain, f"motors[{index}] = {activation}", "think")
    if state.has_nan_weight():
        return build_controller_error(name, brain, "a synapse weight = nan", "think")
    return None


def build_controller_error(name: str, brain: Brain, output: str, hook: str) -> PluginError:
    """Return the error for the ``output`` of the controller ``name``, which ``hook`` computes."""
    sources = " or ".join(dict.fromkeys(_locate_sources(brain, hook))) or hook
    return PluginError(f"The controller {name} produced {output}, from {sources}. {FIX_HINT}")


def _locate_sources(brain: Any, hook: str) -> Iterator[str]:
    for part in find_user_code(brain):
        if isinstance(part, FunctionType):
            yield locate_function(part)
        elif issubclass(part, Brain):
            yield locate_hook(part, hook)
