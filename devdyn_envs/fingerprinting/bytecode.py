"""Static analysis of bytecode: a layout-independent listing, and the names that code uses."""

import dis
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import dropwhile
from types import CodeType
from typing import Any, NamedTuple

PADDING_OPCODES = {"NOP", "NOT_TAKEN", "EXTENDED_ARG"}
JUMP_OPCODES = {dis.opname[opcode] for opcode in dis.hasjump}
INDEX_OPCODES = {"LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT", "LOAD_FAST"}
MUTATING_METHODS = {"append", "appendleft", "extend", "add", "update", "clear", "pop", "fill"}


class Instruction(NamedTuple):
    opcode: str
    operand: Any
    """A name, a constant, a local variable's index, or a jump target's instruction index."""


class Listing(NamedTuple):
    instructions: list[Instruction]
    text: str
    """The instructions and their exception handlers, without the constants."""
    constants: tuple

    def get_operands(self, *opcodes: str) -> list[Any]:
        return [operand for opcode, operand in self.instructions if opcode in opcodes]


@lru_cache(maxsize=4096)
def disassemble(code: CodeType) -> Listing:
    """Return a listing that does not depend on comments, line breaks or local variables' names."""
    bytecode = dis.Bytecode(code)
    instructions: list[Instruction] = []
    index_by_offset: dict[int, int] = {}
    for raw in bytecode:
        index_by_offset[raw.offset] = len(instructions)
        if raw.opname == "STORE_NAME" and raw.argval == "__firstlineno__":
            instructions.pop()
        elif raw.opname not in PADDING_OPCODES:
            instructions += _split_instruction(raw)
    index_by_offset[len(code.co_code)] = len(instructions)
    instructions = [
        Instruction(opcode, index_by_offset[operand] if opcode in JUMP_OPCODES else operand)
        for opcode, operand in instructions
    ]
    handlers = [
        (index, index_by_offset[entry.target])
        for entry in bytecode.exception_entries  # type: ignore[attr-defined]
        for index in range(index_by_offset[entry.start], index_by_offset[entry.end])
    ]
    text_items = [
        opcode if opcode == "LOAD_CONST" else (opcode, arg) for opcode, arg in instructions
    ]
    constants = tuple(operand for opcode, operand in instructions if opcode == "LOAD_CONST")
    return Listing(instructions, repr((text_items, handlers)), constants)


def _split_instruction(raw: dis.Instruction) -> list[Instruction]:
    """Python fuses two uses of local variables into one instruction only if they share a line."""
    opcode = raw.opname.replace("_BORROW", "")
    if pair := re.fullmatch(r"(\w+_FAST)_(\w+_FAST)", opcode):
        return list(map(Instruction, pair.groups(), divmod(raw.arg or 0, 16), strict=True))
    is_symbolic = opcode == "LOAD_CONST" or opcode in JUMP_OPCODES or raw.opcode in dis.hasname
    return [Instruction(opcode, raw.argval if is_symbolic else raw.arg)]


def iterate_listings(code: CodeType) -> Iterator[Listing]:
    """Yield the listing of ``code``, then those of the functions and classes nested in it."""
    listing = disassemble(code)
    yield listing
    for constant in listing.constants:
        if isinstance(constant, CodeType):
            yield from iterate_listings(constant)


def find_operands(code: CodeType, *opcodes: str) -> list[Any]:
    """Return the operands of these instructions in ``code`` and its nested code, in order."""
    return [item for listing in iterate_listings(code) for item in listing.get_operands(*opcodes)]


def find_imports(code: CodeType) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield each import statement's module, with leading dots if relative, and imported names."""
    for instructions, _, _ in iterate_listings(code):
        for index, (opcode, module) in enumerate(instructions):
            if opcode == "IMPORT_NAME":
                level, names = (operand for _, operand in instructions[index - 2 : index])
                yield "." * level + module, names if isinstance(names, tuple) else ()


def find_modified_attributes(code: CodeType) -> Iterator[str]:
    """Yield the attributes that ``code`` assigns, or modifies as in ``a.name[index] = value``."""
    for instructions, _, _ in iterate_listings(code):
        for index, (opcode, name) in enumerate(instructions):
            if opcode == "STORE_ATTR":
                yield name
            elif opcode == "LOAD_ATTR":
                following = instructions[index + 1 : index + 5]
                use = next(dropwhile(lambda item: item.opcode in INDEX_OPCODES, following), None)
                is_method = following[0].opcode == "LOAD_ATTR"
                if (is_method and following[0].operand in MUTATING_METHODS) or (
                    use and use.opcode in ("STORE_SUBSCR", "STORE_SLICE")
                ):
                    yield name


def find_argument_attributes(constructor: CodeType) -> Iterator[str]:
    """Yield the attributes that ``constructor`` computes from an argument other than ``env``."""
    parameter_count = constructor.co_argcount + constructor.co_kwonlyargcount
    indices = {i for i in range(1, parameter_count) if constructor.co_varnames[i] != "env"}
    uses_argument = False
    for opcode, operand in disassemble(constructor).instructions:
        if opcode == "STORE_ATTR" and uses_argument:
            yield operand
        if opcode in ("STORE_ATTR", "POP_TOP"):
            uses_argument = False
        elif opcode in ("LOAD_FAST", "LOAD_DEREF") and operand in indices:
            uses_argument = True
