"""Separating an object's configuration from the state that its episodes change."""

from collections import deque
from collections.abc import Iterable
from types import FunctionType
from typing import Any

import numpy as np

from devdyn_envs.fingerprinting.bytecode import (
    find_argument_attributes,
    find_modified_attributes,
    find_operands,
)

EPISODE_METHODS = ("reset", "step", "render", "close", "act", "mark", "measures", "apply", "check")


def _get_methods(classes: Iterable[type], name: str) -> list[FunctionType]:
    members = (vars(cls).get(name) for cls in classes)
    functions = (member.fget if isinstance(member, property) else member for member in members)
    return [function for function in functions if isinstance(function, FunctionType)]


def find_assigned_attributes(cls: type) -> set[str]:
    """Return the attributes that the methods defined in ``cls`` assign."""
    methods = (method for name in vars(cls) for method in _get_methods([cls], name))
    return {name for method in methods for name in find_operands(method.__code__, "STORE_ATTR")}


def records_arguments(cls: type) -> bool:
    """Return whether ``cls`` is a wrapper of Gymnasium, which has all its arguments in one dict."""
    return cls.__module__.startswith("gymnasium.wrappers")


def find_constructor_arguments(cls: type) -> set[str]:
    """Return the attributes that the constructors of ``cls`` compute from their arguments."""
    classes = (base for base in cls.__mro__ if not records_arguments(base))
    constructors = _get_methods(classes, "__init__")
    return {
        name
        for constructor in constructors
        for name in find_argument_attributes(constructor.__code__)
    }


def find_episode_state(cls: type) -> set[str]:
    """Return the attributes that the methods of an episode modify, directly or through others."""
    pending, reached, modified = list(EPISODE_METHODS), set(EPISODE_METHODS), set[str]()
    while pending:
        for method in _get_methods(cls.__mro__, pending.pop()):
            modified.update(find_modified_attributes(method.__code__))
            names = set(find_operands(method.__code__, "LOAD_ATTR", "LOAD_SUPER_ATTR")) - reached
            reached |= names
            pending += names - {"__init__"}
    return modified


def get_configuration(instance: Any) -> dict[str, Any]:
    """Return the attributes of ``instance``, except those that running an episode modifies.

    Of a buffer that was sized by a constructor argument, the size is returned.
    """
    episode_state = find_episode_state(type(instance))
    argument_names = find_constructor_arguments(type(instance))
    configuration = {}
    for name, value in sorted(vars(instance).items()):
        if name not in episode_state:
            configuration[name] = value
        elif name in argument_names and isinstance(value, deque | np.ndarray):
            configuration[name] = value.maxlen if isinstance(value, deque) else value.shape
    return configuration
