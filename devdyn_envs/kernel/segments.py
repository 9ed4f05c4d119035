"""The division of a GPU thread's private state into segments.

LLVM keeps an allocation in registers only if every index into it is constant. So each array is
allocated separately, and one run-time index sends only that array to memory.
"""

from functools import cache

from devdyn_envs.kernel.layout import Array, Layout, Leaf, Struct

WARP_SIZE = 32
MAX_LOCAL_ROWS = 768
"""A larger segment is in global memory, with the rows of a warp's threads interleaved. The driver
would reserve local memory for every thread that the GPU can hold."""


@cache
def _has_only_floats(layout: Layout) -> bool:
    if isinstance(layout, Struct):
        return all(_has_only_floats(member.layout) for member in layout.members.values())
    if isinstance(layout, Array):
        return _has_only_floats(layout.item)
    assert isinstance(layout, Leaf)
    return layout.kind == "float" or not layout.row_count


def is_segmented(layout: Layout) -> bool:
    """Return whether each member has separate segments. ``view_as_floats`` needs a single one."""
    return isinstance(layout, Struct) and not _has_only_floats(layout)


@cache
def list_segments(layout: Layout) -> tuple[Layout, ...]:
    """Return the contiguous parts of the state of ``layout``, in declaration order."""
    if isinstance(layout, Struct) and is_segmented(layout):
        members = layout.members.values()
        return tuple(segment for member in members for segment in list_segments(member.layout))
    return (layout,) if layout.row_count else ()


def find_first_segment(layout: Struct, name: str) -> int:
    """Return the index in ``list_segments(layout)`` at which the member ``name`` starts."""
    earlier_members = list(layout.members.values())[: list(layout.members).index(name)]
    return sum(len(list_segments(member.layout)) for member in earlier_members)


def is_global(segment: Layout) -> bool:
    return segment.row_count > MAX_LOCAL_ROWS


def get_row_stride(segment: Layout) -> int:
    """Return the number of words between consecutive rows of ``segment``."""
    return WARP_SIZE if is_global(segment) else 1


def count_global_rows(layout: Layout) -> int:
    """Return the number of words of global memory that one thread needs."""
    return sum(segment.row_count for segment in list_segments(layout) if is_global(segment))
