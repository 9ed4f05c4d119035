"""Python views of kernel state, for rendering, tests and uncompiled execution."""

import sys
from collections.abc import Iterator
from types import FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from devdyn_envs.kernel.faults import Fault, IndexFault
from devdyn_envs.kernel.layout import (
    Array,
    ArrayDeclaration,
    Layout,
    Leaf,
    Struct,
    get_float_array_layout,
    get_word_array_layout,
)
lazy from devdyn_envs.kernel import tracked


class StateAddress(NamedTuple):
    """The location of a value, array or kernel in the memory of a batch."""

    block: np.ndarray
    settings: np.ndarray
    lane: int | None
    row: int = 0
    word: int = 0
    active_lane_count: int | None = None
    """The number of non-padding lanes, or None if the view's values are not tracked."""

    def add_offset(self, row_count: int, word_count: int) -> StateAddress:
        row, word = self.row + row_count, self.word + word_count
        return StateAddress(self.block, self.settings, self.lane, row, word, self.active_lane_count)


def _read_state(declaration: Any, layout: Layout, address: StateAddress, name: str) -> Any:
    """Return the value of a leaf, or a view of a struct or array."""
    if isinstance(layout, Struct):
        return StructView(declaration, layout, address)
    if isinstance(layout, Array):
        return ArrayView(
            declaration.item if isinstance(declaration, ArrayDeclaration) else None,
            layout,
            address,
            name,
        )
    assert isinstance(layout, Leaf)
    if layout.word_count:
        bits = address.settings[address.word]
    else:
        bits = (
            address.block[address.row].copy()
            if address.lane is None
            else address.block[address.row, address.lane]
        )
    if layout.kind == "mask":
        bits = bits != 0
    elif layout.kind != "int":
        bits = bits.view(np.float32 if layout.kind == "float" else np.int32)
    value = bits if bits.ndim else bits.item()
    if address.active_lane_count is None:
        return value
    return tracked.track_value(value, address.active_lane_count)


def _write_state(layout: Layout, address: StateAddress, value: Any) -> None:
    if not isinstance(layout, Leaf) or layout.word_count:
        raise TypeError("Only a single value declared by floats(), ints() or masks() can be set.")
    if address.active_lane_count is not None:
        value = tracked.check_store(value, layout.kind, address.lane is None, sys._getframe(2))
    row, lane = address.block[address.row], slice(None) if address.lane is None else address.lane
    if layout.kind == "float":
        row.view(np.float32)[lane] = value
    elif layout.kind == "int":
        row[lane] = np.asarray(value).astype(np.uint32)
    else:
        row[lane] = np.where(value, 0xFFFFFFFF, 0)


def _check_index(index: Any, length: int, kind: str, name: str) -> int:
    if not hasattr(index, "__index__"):
        raise Fault("index_type")
    index = index.__index__()
    if not 0 <= index < length:
        raise IndexFault(kind, value=index, limit=length, name=name)
    return index


class StructView:
    """A proxy for ``self`` in a kernel's methods, which reads and writes batch memory."""

    __slots__ = ("_kernel", "_layout", "_state_address")

    def __init__(self, kernel: Any, layout: Struct, address: StateAddress) -> None:
        for name, value in zip(self.__slots__, (kernel, layout, address), strict=True):
            object.__setattr__(self, name, value)

    def __getattr__(self, name: str) -> Any:
        declaration = getattr(self._kernel, name)
        if member := self._layout.members.get(name):
            return _read_state(
                declaration,
                member.layout,
                self._state_address.add_offset(member.row, member.word),
                name,
            )
        if isinstance(declaration, MethodType) and isinstance(declaration.__func__, FunctionType):
            return MethodType(declaration.__func__, self)
        return declaration

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._layout.members:
            raise AttributeError(f"{self._layout.cls.__name__}.__init__ does not declare {name!r}.")
        member = self._layout.members[name]
        _write_state(member.layout, self._state_address.add_offset(member.row, member.word), value)

    def __getitem__(self, lane: int) -> StructView:
        lane = _check_index(lane, self._state_address.block.shape[1], "lane", "")
        return StructView(self._kernel, self._layout, self._state_address._replace(lane=lane))

    def as_floats(self) -> ArrayView:
        return ArrayView(
            None,
            get_float_array_layout(self._layout.row_count),
            self._state_address,
            "view_as_floats()",
        )

    def clear_lanes(self, mask: np.ndarray) -> None:
        start = self._state_address.row
        if self._state_address.active_lane_count is not None:
            mask = tracked.check_store(mask, "mask", True, sys._getframe(2))
        self._state_address.block[start : start + self._layout.row_count, mask] = 0


class ArrayView:
    """A proxy for an array of values or of kernels."""

    def __init__(self, item: Any, layout: Array, address: StateAddress, name: str) -> None:
        self._item, self._layout, self._state_address, self._name = item, layout, address, name

    def __len__(self) -> int:
        return self._layout.length

    def _locate_item(self, index: int) -> StateAddress:
        index = _check_index(index, len(self), "state_index", self._name)
        return self._state_address.add_offset(
            index * self._layout.item.row_count, index * self._layout.word_stride
        )

    def __getitem__(self, index: int) -> Any:
        return _read_state(self._item, self._layout.item, self._locate_item(index), self._name)

    def __setitem__(self, index: int, value: Any) -> None:
        _write_state(self._layout.item, self._locate_item(index), value)

    def as_words(self) -> ArrayView:
        address = self._state_address
        width = address.block.shape[1]
        address = address._replace(
            block=address.block.reshape(-1, 1), lane=0, row=address.row * width
        )
        return ArrayView(None, get_word_array_layout(self._layout, width), address, self._name)

    def __iter__(self) -> Iterator[Any]:
        item, (block, settings, lane, row, word, _) = self._layout.item, self._state_address
        if isinstance(item, Leaf) and item.kind in ("float", "mask") and lane is not None:
            # Rendering iterates over these arrays, for which one slice is faster than indexing.
            bits = (settings[word:] if item.word_count else block[row:, lane])[: len(self)]
            return iter((bits.view(np.float32) if item.kind == "float" else bits != 0).tolist())
        return (self[index] for index in range(len(self)))
