"""Error messages for faults in user kernels, shared by compiled and uncompiled programs."""

import linecache
from typing import Any, NamedTuple

from devdyn_envs.common.errors import KernelError, collapse_whitespace

MAX_INT = 2**32 - 1
"""The largest value of ``ints()`` state."""
MAX_EXACT_FLOAT = 2**24
"""float32 represents every integer up to this."""
DEBUG_HINT = "See docs/kernels.md, or run with NUMBA_DISABLE_JIT=1 to use a debugger."
MESSAGES = {
    "state_index": "Index {value} is out of range for {name}, of length {limit}. Use an index from "
    "0 to len - 1, or declare a larger array.",
    "index": "Index {value} is out of range for {name}, of length {limit}. Check the index and "
    "the array's size.",
    "lane": "Lane {value} is out of range for a block of width {limit}. Take lanes from "
    "lanes_in(mask), or from find_first_lane(mask) if any_lane(mask) is true.",
    "index_type": "An index of kernel state must be one integer, not a slice, float or block. Use "
    "int(), a loop over range(), or self[lane] for an index that differs between robots.",
    "int_store": "ints() holds integers from 0 to 2**32 - 1, got {value}. Declare the state with "
    "floats(), or convert the value with int(), floor(), maximum() or `& 0xFFFFFFFF`.",
    "zero_division": "Division or modulo by zero. Guard it, as in where(b != 0, a / b, 0.0).",
    "domain": "The result is undefined or overflows. Restrict the arguments with clip() or "
    "maximum(), or guard the result with where().",
    "int_conversion": "Cannot convert {value} to a 64-bit integer. Test it with math.isfinite(), "
    "or restrict it with clip().",
    "unsigned_underflow": "An unsigned NumPy integer became negative. Convert it with np.int64().",
    "int_overflow": "The result overflows a 64-bit integer. Use floats, or smaller operands.",
    "int_power": "An integer power needs an exponent of at least 0 and a result below 2**63. Use "
    "a float base, as in 2.0 ** n.",
    "shift": "A shift count must be from 0 to 63. Restrict the count.",
    "unbound": "A local variable is read before assignment. Assign it on every path.",
    "raise": "The kernel raised {name}. Correct the state or argument that led to this line.",
    "print": "Compiled kernels cannot print. Run with NUMBA_DISABLE_JIT=1.",
    "store_type": "State holds numbers, got {name}. Assign one number or block at a time.",
    "block_condition": "A block has one value for each robot, so it cannot be the condition of "
    "if, while, and, or, not or assert. Use where(mask, a, b), the operators & | ~, "
    "any_lane(mask), or `for lane in lanes_in(mask)`.",
    "block_argument": "{name} takes one number, not a block. Use minimum, maximum, clip, floor, "
    "sqrt, exp, log, tanh or sin_cos from devdyn_envs.kernel, or run it for one robot with "
    "`for lane in lanes_in(mask)` and self[lane].",
    "block_store": "Cannot assign a block to one robot's value. Read the value from self[lane].",
    "mask_type": "Expected a mask, got a block of numbers. Compare it, as in x != 0.",
    "bool_inversion": "~ on a Python bool gives -1 or -2. Use `not`.",
    "unseeded_random": "{name} is not seeded by the episode, so results could not be reproduced. "
    "Use self.random.uniform(low, high) or self.random.sample_index(count).",
    "conditional_draw": "A block draws random numbers under any_lane or lanes_in, so each robot's "
    "numbers would depend on the other lanes. Draw before the branch, or from self[lane].random.",
}


class Location(NamedTuple):
    filename: str
    line: int


class Fault(Exception):
    """An error of one of the kinds in ``MESSAGES``, whose location is not yet known."""

    def __init__(self, kind: str, **details: Any) -> None:
        super().__init__(format_message(kind, **details))
        self.array_name: str = details.get("name", "")


class IndexFault(Fault, IndexError):
    """An index that is out of range."""


def format_message(kind: str, **details: Any) -> str:
    return MESSAGES[kind].format(**details)


def format_exception(cls: type, args: tuple) -> str:
    """Return the ``name`` of a ``raise`` fault."""
    if not args:
        return cls.__name__
    return f"{cls.__name__}({collapse_whitespace(', '.join(map(repr, args)))})"


def create_error(message: str, location: Location | None) -> KernelError:
    """Return an error that starts with ``location`` and ends with the source line there."""
    if location is None:
        return KernelError(message)
    linecache.checkcache(location.filename)
    source = linecache.getline(*location).strip()
    return KernelError(
        f"{location.filename}, line {location.line}: {message}\n    {source}".rstrip()
    )
