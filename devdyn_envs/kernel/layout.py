"""State declarations for kernels, and the memory layout derived from them."""

from dataclasses import dataclass, field
from functools import cache
from numbers import Integral, Real
from types import FunctionType, NoneType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from devdyn_envs.common.errors import KernelError
from devdyn_envs.kernel.lanes import Floats, Ints, Mask

type Kind = Literal["float", "int", "mask", "signed"]
"""Only an integer setting with a negative value is ``signed``."""


class Kernel:
    """State and the methods that advance it, written once for any number of robots.

    ``__init__`` is ordinary Python. Its assignments determine what the other methods can use:

    - ``floats()``, ``ints()`` and ``masks()`` declare per-robot state;
    - a number or a NumPy array is a read-only 32-bit setting, common to all robots;
    - another kernel, ``many`` kernels, or a function is a member;
    - any other attribute is visible only from Python.

    The other methods, and the functions that they call, are compiled on first use. In them ``self``
    is a block of robots and each value is a vector of lanes, while ``self[lane]`` is one robot
    whose values are scalars. So a step is branch-free, and a rare event is scalar code. Only array
    lengths and functions are compiled in: changing any other setting needs no recompilation.
    """

    if TYPE_CHECKING:

        def __getitem__(self, lane: int) -> Self: ...


@dataclass(frozen=True, eq=False)
class Layout:
    """The size and structure of state. Layouts are interned, so compare them by identity."""

    row_count: int
    """The number of state rows. A row has one 32-bit word for each lane."""
    word_count: int
    """The number of 32-bit words of settings."""


@dataclass(frozen=True, eq=False)
class Leaf(Layout):
    kind: Kind


@dataclass(frozen=True, eq=False)
class Array(Layout):
    length: int
    item: Layout
    word_stride: int
    """The words between the settings of consecutive items, or 0 if all items have the same."""


class Member(NamedTuple):
    layout: Layout
    row: int
    word: int


@dataclass(frozen=True, eq=False)
class Struct(Layout):
    cls: type
    members: dict[str, Member] = field(repr=False)
    functions: dict[str, FunctionType]


@dataclass(frozen=True)
class ArrayDeclaration:
    item: Any
    length: int


def many[Item](item: Item, length: int) -> list[Item]:
    """Declare an array of kernels or of another declaration.

    Args:
        item: A kernel, or a result of ``floats``, ``ints``, ``masks`` or ``many``. Each element has
            separate state, and all have the settings of ``item``.
        length: The number of elements.

    Returns:
        A declaration, to assign to an attribute in ``Kernel.__init__``.
    """
    declaration: Any = ArrayDeclaration(item, length)
    return declaration


def _declare_state(kind: Kind, shape: tuple[int, ...]) -> Any:
    if shape:
        return many(_declare_state(kind, shape[1:]), shape[0])
    return _intern_leaf(kind, is_shared=False)


def floats(*shape: int) -> Floats:
    """Declare per-robot float32 state.

    Args:
        *shape: The array's dimensions, or nothing for one value. Index it as ``array[i][j]``.

    Returns:
        A declaration, to assign to an attribute in ``Kernel.__init__``. The state starts as 0.
    """
    return _declare_state("float", shape)


def ints(*shape: int) -> Ints:
    """Declare per-robot integer state, with values from 0 to ``2 ** 32 - 1``.

    Args:
        *shape: The array's dimensions, or nothing for one value. Index it as ``array[i][j]``.

    Returns:
        A declaration, to assign to an attribute in ``Kernel.__init__``. The state starts as 0.
    """
    return _declare_state("int", shape)


def masks(*shape: int) -> Mask:
    """Declare per-robot boolean state.

    Args:
        *shape: The array's dimensions, or nothing for one value. Index it as ``array[i][j]``.

    Returns:
        A declaration, to assign to an attribute in ``Kernel.__init__``. The state starts as False.
    """
    return _declare_state("mask", shape)


def clear_state(state: Any, mask: Mask) -> None:
    """Set all state of a kernel to zero in selected lanes.

    Args:
        state: A block of a kernel, such as ``self`` or one of its members.
        mask: The lanes to clear.
    """
    state.clear_lanes(mask)


def view_as_floats(state: Any) -> Floats:
    """View the state of a kernel as an array.

    Args:
        state: A kernel whose state is all floats.

    Returns:
        A writable one-dimensional view, in declaration order.
    """
    return state.as_floats()


def get_float_array_layout(length: int) -> Array:
    """Return the layout of ``floats(length)``."""
    return _intern_array(length, _intern_leaf("float", is_shared=False), shares_settings=True)


def get_word_array_layout(array: Any, width: int) -> Array:
    """Return the layout of a one-dimensional state ``array`` with its lanes as further items."""
    return _intern_array(array.length * width, array.item, shares_settings=True)


@cache
def _intern_leaf(kind: Kind, is_shared: bool) -> Leaf:
    return Leaf(row_count=int(not is_shared), word_count=int(is_shared), kind=kind)


@cache
def _intern_array(length: int, item: Layout, shares_settings: bool) -> Array:
    word_count = item.word_count if shares_settings else item.word_count * length
    return Array(
        item.row_count * length, word_count, length, item, 0 if shares_settings else item.word_count
    )


@cache
def _intern_struct(
    cls: type,
    member_layouts: tuple[tuple[str, Layout], ...],
    functions: tuple[tuple[str, FunctionType], ...],
) -> Struct:
    members, row_count, word_count = {}, 0, 0
    for name, layout in member_layouts:
        members[name] = Member(layout, row_count, word_count)
        row_count += layout.row_count
        word_count += layout.word_count
    return Struct(row_count, word_count, cls, members, dict(functions))


def _add_setting(value: np.ndarray, settings: list[np.ndarray], name: str) -> Layout:
    """Append ``value`` to ``settings`` as 32-bit words, and return its layout."""
    kind: Kind = {"f": "float", "b": "mask"}.get(value.dtype.kind, "int")  # type: ignore[assignment]
    if kind == "int":
        low, high = value.min(initial=0), value.max(initial=0)
        if low < -(2**31) or high >= (2**31 if low < 0 else 2**32):
            raise KernelError(
                f"The integer setting {name} must fit in 32 bits, got {value}. Use a float."
            )
        kind = "signed" if low < 0 else "int"
    settings.append(value.astype(np.float32 if kind == "float" else np.uint32).ravel())
    layout: Layout = _intern_leaf(kind, is_shared=True)
    for length in reversed(value.shape):
        layout = _intern_array(length, layout, shares_settings=False)
    return layout


def compute_layout(value: Any, settings: list[np.ndarray], name: str = "") -> Layout | None:
    """Return the layout of ``value``, or None if compiled code cannot use it.

    The values of its settings are appended to ``settings``. ``name`` is for error messages.
    """
    if isinstance(value, Leaf):
        return _intern_leaf(value.kind, is_shared=False)
    # These are most attributes, and the abstract classes below are slow to test.
    if type(value) is float:
        settings.append(np.array([value]).astype(np.float32))
        return _intern_leaf("float", is_shared=True)
    if type(value) in (str, tuple, list, dict, NoneType):
        return None
    if isinstance(value, ArrayDeclaration):
        item = compute_layout(value.item, settings, name)
        return item and _intern_array(value.length, item, shares_settings=True)
    if isinstance(value, Kernel):
        attributes = vars(value).items()
        class_name = type(value).__name__
        member_layouts = (
            (name, compute_layout(member, settings, f"{class_name}.{name}"))
            for name, member in attributes
        )
        functions = ((name, get_python_function(member)) for name, member in attributes)
        return _intern_struct(
            type(value),  # type: ignore[arg-type]
            tuple((name, layout) for name, layout in member_layouts if layout),
            tuple((name, function) for name, function in functions if function),
        )
    if isinstance(value, Integral | Real | np.bool_ | np.ndarray):
        is_fraction = isinstance(value, Real) and not isinstance(value, Integral)
        array = np.asarray(value, float if is_fraction else None)
        if array.dtype.kind in "biuf" or isinstance(value, Integral):
            return _add_setting(array, settings, name)
    return None


def get_python_function(value: Any) -> FunctionType | None:
    """Return ``value`` if it is a function, the function under ``@numba.njit``, or None."""
    if type(value).__module__.startswith("numba."):
        value = getattr(value, "py_func", None)
    return value if isinstance(value, FunctionType) else None
