"""Validation of function arguments, and formatting of pydantic errors."""

import json
import os
import re
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from devdyn_envs.common.atomic_io import expand_path
from devdyn_envs.common.errors import DevDynError

MAX_SEED = 2**62
MAX_VALUE_LENGTH = 40
"""The number of characters of a value that an error message includes."""


def validate_integer(name: str, value: Any, low: int, high: int) -> int:
    """Return the argument ``name`` as an int, if it is an integer from ``low`` to ``high``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise DevDynError(f"{name} must be an integer from {low:,} to {high:,}, got {value!r}.")
    return int(value)


def validate_seed(seed: Any) -> int:
    """Return ``seed`` as an int, if it is an integer from 0 to ``MAX_SEED``."""
    return validate_integer("seed", seed, 0, MAX_SEED)


def validate_flag(name: str, value: Any) -> bool:
    """Return ``value`` if it is a bool. A string such as ``"no"`` would otherwise count as True."""
    if not isinstance(value, bool | np.bool_):
        raise DevDynError(f"{name} must be True or False, got {name}={value!r}.")
    return bool(value)


def validate_path(name: str, value: Any) -> Path:
    """Return ``value`` as a path, with a leading ``~`` expanded."""
    if not isinstance(value, str | os.PathLike):
        raise DevDynError(f"{name} must be a path, got {name}={value!r}.")
    return expand_path(value)


def describe_value(value: object) -> str:
    """Return a "got ..." clause for ``value``, with a hint if it is a quoted literal."""
    if not isinstance(value, str):
        return f"got {json.dumps(value, default=str)[:MAX_VALUE_LENGTH]}"
    description = f"got the string {value[:MAX_VALUE_LENGTH]!r}"
    is_literal = re.fullmatch(r"true|false|[-+]?[\d_.]+|\[.*\]", value)
    return f"{description}. Remove its quotes" if is_literal else description


def describe_constraint(error: ValidationError) -> str:
    """Return the first constraint that ``error`` reports, without the field or its value."""
    message = error.errors()[0]["msg"].removeprefix("Value error, ").removesuffix(".")
    return message.replace("Input should", "it should").replace("Field required", "it is missing")


def describe_validation_cause(error: ValidationError) -> str:
    """Return the first constraint that ``error`` reports, and the value if its type is wrong."""
    details, constraint = error.errors()[0], describe_constraint(error)
    if details["type"].endswith("_type") or details["type"] == "literal_error":
        return f"{constraint}, {describe_value(details['input'])}"
    return constraint


def format_validation_error(error: ValidationError) -> str:
    """Return the field path and cause of the first error. List indices start at 1."""
    keys, cause = error.errors()[0]["loc"], describe_validation_cause(error)
    path = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys)
    return f"{path[1:]}: {cause}." if path else f"{cause}."
