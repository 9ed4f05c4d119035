"""Checks that users' kernels produce finite numbers. Built-in kernels compile without them."""

import math
from collections.abc import Iterator
from types import FunctionType

from devdyn_envs.common.errors import PluginError
from devdyn_envs.common.events import EPISODE_END
from devdyn_envs.common.provenance import is_builtin_module
from devdyn_envs.core.hooks import locate_hook, locate_uses
from devdyn_envs.core.task import Task
from devdyn_envs.kernel import Floats, Kernel, Mask, any_lane, find_first_lane, maximum, minimum
from devdyn_envs.kernel.layout import ArrayDeclaration

FIX_HINT = (
    "Check that code for an overflow, a division by zero, or a square root or logarithm of a "
    "negative number, and keep its operand in range with maximum() or clip()."
)


def find_user_code(component: object) -> Iterator[type | FunctionType]:
    """Yield the classes and functions of a kernel that are not built in, at any depth."""
    if isinstance(component, ArrayDeclaration):
        yield from find_user_code(component.item)
    elif isinstance(component, FunctionType) and not is_builtin_module(component.__module__):
        yield component
    elif isinstance(component, Kernel):
        if not is_builtin_module(type(component).__module__):
            yield type(component)
        for member in vars(component).values():
            yield from find_user_code(member)


def has_user_code(*kernels: Kernel) -> bool:
    """Return whether any of ``kernels`` contains a class or function that is not built in."""
    return any(any(find_user_code(kernel)) for kernel in kernels)


def clip_keeping_nan(value: Floats, low: Floats, high: Floats) -> Floats:
    """Return ``value`` clipped to [low, high]. Unlike ``clip``, propagate NaN to later checks."""
    return minimum(high, maximum(low, value))


def is_finite(value: Floats) -> Mask:
    """Return the lanes of a block where ``value`` is neither NaN nor infinite."""
    return abs(value) < math.inf


def are_finite(values: Floats) -> Mask:
    """Return the lanes of a block where every item of a non-empty array is finite."""
    result = is_finite(values[0])
    for index in range(1, len(values)):
        result &= is_finite(values[index])
    return result


def is_any_below(mask: Mask, lane_count: int) -> bool:
    """Return whether ``mask`` holds in one of the first ``lane_count`` lanes."""
    return any_lane(mask) and find_first_lane(mask) < lane_count


def build_task_error(task_id: str, cls: type[Task], state: Task) -> PluginError | None:
    """Return the error for the first non-finite output in one robot's ``state``, if it has one."""
    outputs = [
        (f"observation[{index}]", reading, "sense")
        for index, reading in enumerate(state.observation)
    ]
    if state.events & EPISODE_END:
        outputs.append(("fitness", state.fitness, "end_life"))
    outputs += [("reward", state._cumulative_reward, "credit"), ("goals", state.goals, "goals")]
    for output, value, source in outputs:
        if not math.isfinite(value):
            return build_output_error(task_id, cls, f"{output} = {value}", state.steps, source)
    return None


def build_output_error(
    task_id: str, cls: type[Task], output: str, step: float, source: str
) -> PluginError:
    """Return the error for a task's ``output``, which the hook or attribute ``source`` sets."""
    locate = locate_hook if source in ("sense", "credit", "position") else locate_uses
    return PluginError(
        f"The task {task_id} produced {output} at step {step:.0f}, "
        f"from {locate(cls, source)} or the "
        f"state that it reads. {FIX_HINT}"
    )
