"""The value types of uncompiled user kernels, which have the semantics of compiled code.

A block is not a condition or a number, ``~`` negates a bool, and a failed operation raises only
when its result is used, so that ``where`` can discard it.
"""

import inspect
import operator
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from devdyn_envs.kernel.faults import (
    MAX_EXACT_FLOAT,
    MAX_INT,
    Fault,
    Location,
    create_error,
    format_message,
)
from devdyn_envs.kernel.inspection import is_user_frame
from devdyn_envs.kernel.lanes import REDUCTIONS, is_undefined

DIVISIONS = {"truediv", "floordiv", "mod"}
ARITHMETIC = {"add", "sub", "mul", "pow", "and", "or", "xor", "lshift", "rshift", *DIVISIONS}
COMPARISONS = {"lt", "le", "gt", "ge", "eq", "ne"}
REDUCTION_NAMES = {function.__name__ for function in REDUCTIONS}


class Tracked:
    """The base class, which gets its operators from ``_define_operator``."""

    def apply_primitive(self, function: Callable, args: tuple, keywords: dict) -> Any:
        """Call a function of ``lanes`` that has a tracked argument."""
        args = inspect.signature(function).bind(*args, **keywords).args if keywords else args
        name, frame = function.__name__, sys._getframe(2)
        values = [_get_value(arg) for arg in args]
        if name in REDUCTION_NAMES:
            mask = check_store(args[0], "mask", True, frame)
            return function(mask & _get_active_lanes(args) if is_user_frame(frame) else mask)
        if name == "bits_in":
            return function(*values)
        if name == "where":
            return _apply_where(*args)
        with np.errstate(all="ignore"):
            result = function(
                *((np.float32 if np.ndim(value) else np.float64)(value) for value in values)
            )
        errors = _merge_errors(*args)
        if name in ("sqrt", "check_result"):
            caller = frame if name == "sqrt" else sys._getframe(3)
            errors = _add_errors(errors, is_undefined(result, values[-1]), "domain", args, caller)
        return _wrap_result(result, errors, args)


NUMBER_TYPES = (Tracked, int, float, np.number, np.bool_)


class TrackedFloat(Tracked, float):
    __hash__ = float.__hash__


class TrackedInt(Tracked, int):
    __hash__ = int.__hash__


class TrackedBool(TrackedInt):
    def __repr__(self) -> str:
        return repr(bool(self))


class TrackedLanes(Tracked):
    """A block's value, or one robot's value whose computation failed."""

    __array_ufunc__ = None

    def __init__(self, value: Any, active_lane_count: int, errors: Any = None) -> None:
        self.value, self.active_lane_count, self.ndim = value, active_lane_count, np.ndim(value)
        self.errors = errors
        """None, or an array with a ``KernelError`` or None for each lane."""

    def __repr__(self) -> str:
        return repr(self.value)

    def __bool__(self) -> bool:
        _raise_errors(self)
        raise Fault("block_condition")

    def __index__(self) -> int:
        _raise_errors(self)
        raise Fault("index_type")

    def __float__(self, *_: Any) -> Any:
        _raise_errors(self)
        raise Fault("block_argument", name="This function")

    __int__ = __round__ = __trunc__ = __float__


def track_value(value: Any, active_lane_count: int) -> Any:
    """Return a block's array or one robot's number as a tracked value."""
    if np.ndim(value):
        dtype = {"f": np.float32, "b": bool}.get(value.dtype.kind, np.int64)
        return TrackedLanes(value.astype(dtype, copy=False), active_lane_count)
    value = value.item() if isinstance(value, np.generic | np.ndarray) else value
    return {bool: TrackedBool, int: TrackedInt, float: TrackedFloat}[type(value)](value)


def untrack_value(value: Any) -> Any:
    """Return a plain value. Raise the error of a failed computation."""
    if isinstance(value, tuple):
        return tuple(map(untrack_value, value))
    _raise_errors(value)
    return _get_value(value)


def check_store(value: Any, kind: str, is_block: bool, frame: FrameType) -> Any:
    """Return the plain ``value`` that the code in ``frame`` assigns to state of this ``kind``."""
    if not isinstance(value, NUMBER_TYPES):
        raise Fault("store_type", name=type(value).__name__)
    raw_value = untrack_value(value)
    if np.ndim(raw_value) and not is_block:
        raise Fault("block_store")
    if kind == "mask" and np.ndim(raw_value) and raw_value.dtype != bool:
        raise Fault("mask_type")
    if kind == "int" and is_user_frame(frame):
        limit = MAX_EXACT_FLOAT if np.ndim(raw_value) and raw_value.dtype.kind == "f" else MAX_INT
        for number in np.ravel(raw_value)[: getattr(value, "active_lane_count", 1)].tolist():
            if not (0 <= number <= limit and number == int(number)):
                raise Fault("int_store", value=f"{number:.15g}")
    return raw_value


def _get_value(value: Any) -> Any:
    if isinstance(value, TrackedLanes):
        return value.value
    if isinstance(value, TrackedInt):
        return bool(value) if isinstance(value, TrackedBool) else int(value)
    return float(value) if isinstance(value, TrackedFloat) else value


def _get_errors(value: Any) -> Any:
    return value.errors if isinstance(value, TrackedLanes) else None


def _get_active_lanes(args: tuple) -> Any:
    block = next((arg for arg in args if isinstance(arg, TrackedLanes) and arg.ndim), None)
    return True if block is None else np.arange(len(block.value)) < block.active_lane_count


def _has_error(errors: Any) -> Any:
    return np.asarray(errors, object).astype(bool)


def _raise_errors(value: Any) -> None:
    if _get_errors(value) is not None:
        raise next(filter(None, np.ravel(value.errors)))


def _merge_errors(*args: Any) -> Any:
    merged: Any = None
    for errors in map(_get_errors, args):
        if errors is not None:
            merged = np.where(_has_error(merged), merged, errors)
    return merged


def _add_errors(errors: Any, has_failed: Any, kind: str, args: tuple, frame: FrameType) -> Any:
    if not (np.any(has_failed) and is_user_frame(frame)):
        return errors
    error: Any = create_error(
        format_message(kind), Location(frame.f_code.co_filename, frame.f_lineno)
    )
    return np.where(has_failed & _get_active_lanes(args) & ~_has_error(errors), error, errors)


def _wrap_result(result: Any, errors: Any, args: tuple) -> Any:
    active_lane_count = max(
        (arg.active_lane_count for arg in args if isinstance(arg, TrackedLanes)), default=1
    )
    value = track_value(result, active_lane_count)
    if errors is None or not _has_error(errors).any():
        return value
    return TrackedLanes(_get_value(value), active_lane_count, errors)


def _apply_where(*args: Any) -> Any:
    mask, if_true, if_false = map(_get_value, args)
    if np.ndim(mask) and mask.dtype != bool:
        raise Fault("mask_type")
    errors = _get_errors(args[0])
    if _merge_errors(*args[1:]) is not None:
        selected = np.where(mask, _get_errors(args[1]), _get_errors(args[2]))
        errors = np.where(_has_error(errors), errors, selected)
    return _wrap_result(np.where(mask, if_true, if_false), errors, args)


def _convert_operands(name: str, values: list) -> list[np.ndarray]:
    arrays = [np.asarray(value) for value in values]
    is_block, kinds = any(array.ndim for array in arrays), {array.dtype.kind for array in arrays}
    if "f" in kinds or name == "truediv" or (name == "pow" and is_block):
        rounded = [array.astype(np.float32 if is_block else np.float64) for array in arrays]
        if name == "pow" and not arrays[1].ndim:
            rounded[1] = arrays[1]
        is_widened = name in ("pow", "mod", "floordiv")
        return [array.astype(np.float64) for array in rounded] if is_widened else rounded
    if kinds == {"b"} and name in ("and", "or", "xor", "invert"):
        return arrays
    return [array.astype(np.int64) for array in arrays]


def _find_failures(name: str, function: Callable, arrays: list, result: Any) -> list[tuple]:
    """Return pairs of a mask and the kind of fault in its lanes."""
    failures = []
    if name in DIVISIONS:
        failures.append((arrays[1] == 0, "zero_division"))
    if name in ("lshift", "rshift"):
        failures.append(((arrays[1] < 0) | (arrays[1] > 63), "shift"))
    if name == "pow" and result.dtype.kind == "f":
        failures.append((is_undefined(result, *arrays), "domain"))
    if name in ("add", "sub", "mul", "lshift") and result.dtype.kind == "i":
        right = np.clip(arrays[1], 0, 63) if name == "lshift" else arrays[1]
        exact = function(arrays[0].astype(object), right.astype(object))
        failures.append((np.asarray(exact != result.astype(object)), "int_overflow"))
    return failures


def _apply_operator(name: str, function: Callable, args: tuple, frame: FrameType) -> Any:
    if not all(isinstance(arg, NUMBER_TYPES) for arg in args):
        return NotImplemented
    arrays = _convert_operands(name, [_get_value(arg) for arg in args])
    is_integer_power = name == "pow" and arrays[0].dtype.kind == "i"
    if is_integer_power and (arrays[1] < 0 or abs(float(arrays[0])) ** int(arrays[1]) >= 2**63):
        raise Fault("int_power")
    with np.errstate(all="ignore"):
        result = np.asarray(function(*arrays))
        result = result.astype(np.float32) if result.ndim and result.dtype == float else result
    errors = _merge_errors(*args)
    if errors is not None and name in ("and", "or") and result.dtype == bool:
        # As in Python's `and` and `or`, one valid operand can decide the result.
        for arg, array in zip(args, arrays, strict=True):
            is_decisive = (array == (name == "or")) & ~_has_error(_get_errors(arg))
            errors = np.where(is_decisive, np.asarray(None), errors)
    if is_user_frame(frame):
        for has_failed, kind in _find_failures(name, function, arrays, result):
            errors = _add_errors(errors, has_failed, kind, args, frame)
    return _wrap_result(result, errors, args)


def _define_operator(name: str) -> None:
    function = getattr(operator, f"__{name}__")

    def apply(*args: Any) -> Any:
        return _apply_operator(name, function, args, sys._getframe(1))

    def apply_reflected(right: Any, left: Any) -> Any:
        return _apply_operator(name, function, (left, right), sys._getframe(1))

    setattr(Tracked, f"__{name}__", apply)
    if name in ARITHMETIC:
        setattr(Tracked, f"__r{name}__", apply_reflected)


for _name in (*ARITHMETIC, *COMPARISONS, "neg", "pos", "abs", "invert"):
    _define_operator(_name)
