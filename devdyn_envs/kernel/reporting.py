"""Wrappers that turn a failure in a program with user code into a ``KernelError``."""

import pickle
import traceback
import warnings
from collections.abc import Callable
from functools import lru_cache
from types import FunctionType
from typing import Any
lazy from bdb import BdbQuit

import numpy as np

from devdyn_envs.common.errors import KernelError, collapse_whitespace
from devdyn_envs.kernel.batch import Batch
from devdyn_envs.kernel.cache import FaultSite
from devdyn_envs.kernel.faults import (
    DEBUG_HINT,
    Fault,
    Location,
    create_error,
    format_exception,
    format_message,
)
from devdyn_envs.kernel.inspection import (
    find_declaration,
    get_location,
    is_user_frame,
    is_user_function,
)
from devdyn_envs.kernel.layout import Layout
lazy from devdyn_envs.kernel.tracked import untrack_value

FAULT_MARKER = "devdyn kernel fault"
"""The first argument of the ``RuntimeError`` that machine code raises: see ``call_frames``."""
BOOL_INVERSION_WARNING = "Bitwise inversion '~' on bool"
ZERO_DIVISION_WARNING = "divide by zero encountered in scalar"


@lru_cache(maxsize=256)
def wrap_compiled(
    function: Callable,
    sites: tuple[FaultSite, ...],
    functions: tuple[FunctionType, ...],
    layouts: tuple[Layout, ...],
) -> Callable:
    """Return ``function``, with its faults located in the current source of ``functions``."""

    def decode_fault(
        site_id: int, caller_id: int, value: float, limit: int, exception: bytes | None
    ) -> KernelError:
        site = sites[site_id - 1]
        name = site.name
        if exception is not None:
            cls, args, _ = pickle.loads(exception)
            name = format_exception(cls, args)
        message = format_message(site.kind, name=name, value=f"{value:.15g}", limit=limit)
        if not is_user_function(faulting_function := functions[site.function_index]):
            message += f" The error occurred in {faulting_function.__qualname__}."
            if not caller_id:
                return create_error(message, find_declaration(site.name, layouts))
            site = sites[caller_id - 1]
        code = functions[site.function_index].__code__
        return create_error(message, get_location(code, site.position))

    def run_program(*args: Any) -> Any:
        try:
            return function(*args)
        except RuntimeError as error:
            if error.args[:1] != (FAULT_MARKER,):
                raise
            raise decode_fault(*error.args[1:]) from None

    return run_program


class TrackedBatch:
    """A ``Batch`` whose blocks read values as ``tracked`` types."""

    def __init__(self, batch: Batch) -> None:
        self._batch, self.width = batch, batch.width

    def __getitem__(self, block_index: int) -> Any:
        return self._batch.get_block(int(block_index), is_tracked=True)


def wrap_uncompiled(driver: Callable, layouts: tuple[Layout, ...]) -> Callable:
    """Return a function that runs ``driver`` in Python, with the checks of compiled code."""

    def run_program(*args: Any) -> Any:
        args = tuple(TrackedBatch(arg) if isinstance(arg, Batch) else arg for arg in args)
        try:
            with np.errstate(all="ignore", divide="warn"), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "divide by zero")
                for message in BOOL_INVERSION_WARNING, ZERO_DIVISION_WARNING:
                    warnings.filterwarnings("error", message)
                return untrack_value(driver(*args))
        except KernelError, BdbQuit:
            raise
        except Exception as error:
            location = None
            for frame, line in traceback.walk_tb(error.__traceback__):
                if is_user_frame(frame):
                    location = Location(frame.f_code.co_filename, line)
            location = location or find_declaration(getattr(error, "array_name", ""), layouts)
            raise create_error(_describe_exception(error), location) from error

    return run_program


def _describe_exception(error: Exception) -> str:
    """Return the message that compiled code gives for the same fault, where there is one."""
    text = collapse_whitespace(error)
    if isinstance(error, Fault):
        return text
    if isinstance(error, ZeroDivisionError) or text.startswith(ZERO_DIVISION_WARNING):
        return format_message("zero_division")
    if isinstance(error, UnboundLocalError):
        return format_message("unbound")
    if text.startswith(BOOL_INVERSION_WARNING):
        return format_message("bool_inversion")
    return f"The kernel raised {format_exception(type(error), error.args)}. {DEBUG_HINT}"
