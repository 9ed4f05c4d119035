"""Translation of Numba's compilation errors to short messages with a location and a fix."""

import re

from numba.core.errors import TypingError

from devdyn_envs.common.errors import collapse_whitespace
from devdyn_envs.kernel.backends.lowering.compilation_unit import (
    CompilationUnit,
    CompileFailure,
    FunctionScope,
    active_units,
)
from devdyn_envs.kernel.faults import DEBUG_HINT, Fault, Location, format_message
from devdyn_envs.kernel.inspection import get_location
from devdyn_envs.kernel.lanes import REDUCTIONS

BLOCK_TYPE_PATTERN = r"(?:Mask|Int|Long|Float|Double)Lanes\d+"
STATE_TYPE_PATTERN = r"(\w+)\.(?:scalar|block)[0-9a-f]+x\d+x\d+"
BITWISE_OPERATORS = {"and_", "or_", "xor", "invert", "lshift", "rshift", "iand", "ior", "ixor"}


def format_reference(failure_index: int) -> str:
    """Return a token for a failure. Numba keeps only the text of a callee's error."""
    return f"<kernel failure {failure_index}>"


def find_failure(unit: CompilationUnit, error: Exception) -> CompileFailure | None:
    """Return the failure that ``error`` refers to, if any."""
    match = re.search(r"<kernel failure (\d+)>", str(error))
    return unit.failures[int(match[1])] if match else None


def create_call_error(message: str) -> TypingError:
    """Return an error for the call being typed. It is reported at the caller's line."""
    failures = active_units[-1].failures
    failures.append(CompileFailure(message, None))
    return TypingError(format_reference(len(failures) - 1))


def diagnose_error(unit: CompilationUnit, scope: FunctionScope, error: Exception) -> CompileFailure:
    """Return the failure of ``scope``, whose compilation raised ``error``."""
    position = scope.position or getattr(getattr(error, "loc", None), "line", 0) or 0
    code = scope.function.__code__
    location = (
        get_location(code, position) if scope.has_frame else Location(code.co_filename, position)
    )
    failure = find_failure(unit, error)
    if failure is None:
        failure = CompileFailure(_describe_error(error), None)
        if not scope.is_user:
            failure.message += f" The error occurred in {scope.function.__qualname__}."
    if failure.location is None and (scope.is_user or not unit.has_user_code):
        return CompileFailure(failure.message, location)
    return failure


def _describe_error(error: Exception) -> str:
    if isinstance(error, Fault | TypeError):
        return collapse_whitespace(error)
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    if match := re.search(r">>> (.+?)\((.*)\)$", text, re.MULTILINE):
        return _describe_call(*match.groups())
    if match := re.search(
        rf"(?:Unknown attribute '|Cannot resolve setattr: \({STATE_TYPE_PATTERN}\)\.)(\w+)", text
    ):
        owner = re.search(STATE_TYPE_PATTERN, text)
        if owner:
            return (
                f"{owner[1]} has no attribute {match[2]!r} that a kernel can use. Check the "
                "spelling, or assign it in __init__ as floats(), ints(), masks(), a number or a "
                "NumPy array."
            )
    if match := re.search(r"Untyped global name '(\w+)'", text):
        if match[1] == "super":
            return "Kernels cannot call super(). Write Parent.method(self, ...)."
        return (
            f"A kernel cannot read the global {match[1]!r}. Use a number, tuple, NumPy array or "
            "plain function, or copy the value to an attribute in __init__."
        )
    if re.search(rf"Cannot cast {BLOCK_TYPE_PATTERN} to", text):
        return format_message("block_store")
    if match := re.search(r"Cannot cast (.+?) to ", text):
        return format_message("store_type", name=_simplify_types(match[1]))
    lines = (line for line in text.splitlines() if line.strip())
    cause = next((line for line in lines if not line.startswith("Failed in nopython")), "")
    cause = _simplify_types(cause).strip().rstrip(".") or type(error).__name__
    return f"This line does not compile: {cause}. {DEBUG_HINT}"


def _describe_call(name: str, argument_types: str) -> str:
    has_block = re.search(BLOCK_TYPE_PATTERN, argument_types)
    call = f"{name}({_simplify_types(argument_types)})"
    if name in ("getitem", "setitem", "static_getitem"):
        if re.match(STATE_TYPE_PATTERN, argument_types) or re.match(
            rf"[^,]*\), {BLOCK_TYPE_PATTERN}", argument_types
        ):
            return f"{format_message('index_type')} Got {call}."
    elif any(name == function.__name__ for function in REDUCTIONS):
        return f"{name} takes a block's mask, got {call}. In code for one robot, use `if`."
    elif has_block and name in ("bool", "not_", "truth"):
        return format_message("block_condition")
    elif has_block and name in BITWISE_OPERATORS:
        return f"{call} needs masks or integers. Put comparisons in parentheses: (a < b) & (c < d)."
    elif has_block and name not in ("where", "fma"):
        return format_message("block_argument", name=f"{name}()")
    return f"Kernels do not support {call}. {DEBUG_HINT}"


def _simplify_types(text: str) -> str:
    text = re.sub(r"Literal\[\w+\]\((.*?)\)", r"\1", text)
    return re.sub(STATE_TYPE_PATTERN, r"\1", re.sub(BLOCK_TYPE_PATTERN, "block", text))
