"""Bytecode inspection of user kernels: source locations, and uses of unseeded randomness."""

import dis
import inspect
import random
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from devdyn_envs.common.provenance import is_builtin_module, is_toolchain_module
from devdyn_envs.kernel.faults import Location, create_error, format_message
from devdyn_envs.kernel.layout import Array, Layout, Struct

LAYOUT_OPCODES = {"NOP", "NOT_TAKEN", "EXTENDED_ARG"}
RANDOM_MODULES = {"random", "secrets", "numpy.random"}
NO_COLUMN_ENTRY = 0x80 | 13 << 3
"""The first byte of a ``co_linetable`` entry that covers one code unit and has only a line."""


def is_user_function(function: FunctionType) -> bool:
    return not is_builtin_module(function.__globals__.get("__name__"))


def is_user_frame(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__")
    return not (is_builtin_module(module) or is_toolchain_module(module))


def _walk_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _walk_code(constant)


def _has_position(instruction: dis.Instruction) -> bool:
    """Return False for instructions that line breaks can add, remove or fuse."""
    return instruction.opname not in LAYOUT_OPCODES and "_FAST" not in instruction.opname


def get_location(code: CodeType, position: int) -> Location:
    """Return the source line of the instruction that ``number_positions`` gave ``position``."""
    lines = [
        instruction.line_number or part.co_firstlineno
        for part in _walk_code(code)
        for instruction in dis.get_instructions(part)
        if _has_position(instruction)
    ]
    return Location(code.co_filename, lines[max(min(position, len(lines)) - 1, 0)])


def number_positions(code: CodeType) -> CodeType:
    """Return a copy of ``code`` whose line numbers are instruction positions, counted from 1.

    Cached machine code outlives edits of comments and line breaks, so it cannot store lines.
    """
    position = 1

    def renumber(part: CodeType) -> CodeType:
        nonlocal position
        first_position, delta, table = position, 0, bytearray()
        for instruction in dis.get_instructions(part):
            cache_size = sum(size for _, size, _ in instruction.cache_info or ())
            table += bytes([NO_COLUMN_ENTRY, delta << 1, *[NO_COLUMN_ENTRY, 0] * cache_size])
            delta = int(_has_position(instruction))
            position += delta
        constants = [
            renumber(constant) if isinstance(constant, CodeType) else constant
            for constant in part.co_consts
        ]
        return part.replace(
            co_consts=tuple(constants),
            co_filename="<kernel>",
            co_firstlineno=first_position,
            co_linetable=bytes(table),
        )

    return renumber(code)


def list_user_structs(layout: Layout) -> list[Struct]:
    """Return the layouts of the kernels in ``layout`` whose classes are a user's."""
    if isinstance(layout, Array):
        return list_user_structs(layout.item)
    if not isinstance(layout, Struct):
        return []
    structs = [
        part for member in layout.members.values() for part in list_user_structs(member.layout)
    ]
    return structs if is_builtin_module(layout.cls.__module__) else [layout, *structs]


def find_declaration(name: str, layouts: Iterable[Layout]) -> Location | None:
    """Return the user's line that assigns the attribute ``name``, or else a user's class."""
    structs = [struct for layout in layouts for struct in list_user_structs(layout)]
    structs.sort(key=lambda struct: name not in struct.members)
    for cls in (base for struct in structs for base in struct.cls.__mro__):
        initializer = vars(cls).get("__init__")
        if isinstance(initializer, FunctionType) and is_user_function(initializer):
            code = initializer.__code__
            for instruction in dis.get_instructions(code):
                if instruction.opname == "STORE_ATTR" and instruction.argval == name:
                    return Location(code.co_filename, instruction.line_number or 0)
    for struct in structs:
        filename = getattr(sys.modules.get(struct.cls.__module__), "__file__", None)
        return Location(filename or struct.cls.__name__, vars(struct.cls).get("__firstlineno__", 1))
    return None


def _is_unseeded(value: Any) -> bool:
    if isinstance(value, ModuleType):
        return value.__name__ in RANDOM_MODULES
    owner = value.__self__ if inspect.ismethod(value) or inspect.isbuiltin(value) else value
    if isinstance(owner, random.Random | np.random.RandomState | np.random.Generator):
        return True
    return callable(value) and str(getattr(value, "__module__", "")).startswith("numpy.random")


def reject_unseeded_randomness(function: FunctionType) -> None:
    """Raise ``KernelError`` if ``function`` refers to ``random`` or ``numpy.random``."""
    code = function.__code__
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    namespaces = {
        "LOAD_GLOBAL": function.__globals__,
        "LOAD_DEREF": {name: cell.cell_contents for name, cell in cells},
        "IMPORT_NAME": sys.modules,
    }
    for part in _walk_code(code):
        value, name = None, ""
        for instruction in dis.get_instructions(part):
            opname, argument = instruction.opname, instruction.argval
            if opname in namespaces:
                value, name = namespaces[opname].get(argument), argument
            elif opname == "LOAD_ATTR" and isinstance(value, ModuleType):
                value, name = getattr(value, argument, None), f"{name}.{argument}"
            elif opname not in LAYOUT_OPCODES:
                value = None
            if _is_unseeded(value):
                location = Location(code.co_filename, instruction.line_number or 0)
                raise create_error(format_message("unseeded_random", name=name), location)
