"""Decorators that label how a method of a task or a brain is executed.

They return the function itself, so they change neither its compilation nor its speed.
"""

from collections.abc import Callable


def runs_in_python[F: Callable](method: F) -> F:
    """Label ``method`` as ordinary Python, which is never compiled.

    Args:
        method: A method of a kernel class.

    Returns:
        ``method``, with the label in its docstring and its ``execution_mode`` attribute.
    """
    return _set_execution_mode(method, "in Python")


def runs_per_robot[F: Callable](method: F) -> F:
    """Label ``method`` as kernel code for one robot, whose state reads as scalars.

    Args:
        method: A method of a kernel class.

    Returns:
        ``method``, with the label in its docstring and its ``execution_mode`` attribute.
    """
    return _set_execution_mode(method, "for one robot")


def runs_per_block[F: Callable](method: F) -> F:
    """Label ``method`` as branch-free kernel code for a block, whose state reads as SIMD vectors.

    Args:
        method: A method of a kernel class.

    Returns:
        ``method``, with the label in its docstring and its ``execution_mode`` attribute.
    """
    return _set_execution_mode(method, "for a block")


def _set_execution_mode[F: Callable](method: F, mode: str) -> F:
    summary, _, details = (method.__doc__ or "").partition("\n\n")
    method.__doc__ = "\n\n".join(filter(None, [summary, f"Runs {mode}.", details]))
    vars(method)["execution_mode"] = mode
    return method
