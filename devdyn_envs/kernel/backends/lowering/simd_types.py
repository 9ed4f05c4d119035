"""The Numba type of LLVM vectors, its conversions, and helpers that define functions on it."""

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model

from devdyn_envs.kernel.backends.lowering.compilation_unit import is_user_code
from devdyn_envs.kernel.faults import Fault

INT1, INT32, INT64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)
KINDS = ("mask", "int", "long", "float", "double")
"""In order of promotion. ``int`` is the uint32 of built-in code, and ``long`` the int64 of
user code. ``double`` occurs only within ``**``, ``%`` and ``//``."""
NUMBA_ELEMENT_TYPES = dict(
    zip(
        KINDS, (types.boolean, types.uint32, types.int64, types.float32, types.float64), strict=True
    )
)
LLVM_ELEMENT_TYPES = dict(
    zip(KINDS, (INT1, INT32, INT64, ir.FloatType(), ir.DoubleType()), strict=True)
)
SCALAR_TYPES = {"mask": types.boolean, "float": types.float64, "double": types.float64}
SCALAR_TYPES |= dict.fromkeys(("int", "long", "signed"), types.int64)
PRIMITIVES: set[Any] = set()
"""The Python functions that this back end implements directly, and does not compile."""


class BlockType(types.Type):
    """The type of a value with ``width`` lanes of one of ``KINDS``."""

    def __init__(self, kind: str, width: int) -> None:
        self.kind, self.width = kind, width
        super().__init__(f"{kind.title()}Lanes{width}")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if self.unify(context, other) == self else None

    def unify(self, context: Any, other: Any) -> Any:
        kind = find_common_kind(self, other)
        return BlockType(kind, self.width) if kind else None


def get_kind(value_type: Any) -> str | None:
    """Return the lowest kind that holds a block or a number of ``value_type``, or None."""
    if isinstance(value_type, BlockType):
        return value_type.kind
    kinds = {"mask": types.Boolean, "int": types.Integer, "float": types.Float}
    return next((kind for kind, cls in kinds.items() if isinstance(value_type, cls)), None)


def find_common_kind(*value_types: Any) -> str | None:
    """Return the kind to which all of ``value_types`` are promoted, or None."""
    kinds = [kind for kind in map(get_kind, value_types) if kind]
    if len(kinds) < len(value_types):
        return None
    kind = max(kinds, key=KINDS.index)
    return "long" if kind == "int" and is_user_code() else kind


def get_width(*value_types: Any) -> int:
    """Return the width of the blocks among ``value_types``, or 0 if there are none."""
    return max(
        (value_type.width for value_type in value_types if isinstance(value_type, BlockType)),
        default=0,
    )


@register_model(BlockType)
class BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, block_type: BlockType) -> None:
        super().__init__(
            manager,
            block_type,
            ir.VectorType(LLVM_ELEMENT_TYPES[block_type.kind], block_type.width),
        )


@lower_cast(types.Number, BlockType)
@lower_cast(types.Boolean, BlockType)
@lower_cast(types.IntegerLiteral, BlockType)
@lower_cast(types.BooleanLiteral, BlockType)
def _cast_scalar_to_vector(
    context: Any, builder: Any, source: Any, block_type: BlockType, value: Any
) -> Any:
    return emit_splat(
        builder,
        context.cast(builder, value, source, NUMBA_ELEMENT_TYPES[block_type.kind]),
        block_type.width,
    )


def emit_splat(builder: Any, element: Any, width: int) -> Any:
    """Return a vector with ``element`` in each of ``width`` lanes."""
    undefined = ir.Constant(ir.VectorType(element.type, width), ir.Undefined)
    first_lane = builder.insert_element(undefined, element, INT32(0))
    return builder.shuffle_vector(first_lane, undefined, ir.VectorType(INT32, width)(None))


@lower_cast(BlockType, BlockType)
def _cast_vector(
    context: Any, builder: Any, source: BlockType, target: BlockType, value: Any
) -> Any:
    if target.kind == "mask":
        raise Fault("mask_type")
    is_widening = KINDS.index(target.kind) > KINDS.index(source.kind)
    match source.kind in ("float", "double"), target.kind in ("float", "double"):
        case True, True:
            convert = builder.fpext if is_widening else builder.fptrunc
        case True, False:
            convert = builder.fptosi
        case False, True:
            convert = builder.sitofp if source.kind == "long" else builder.uitofp
        case _:
            convert = builder.zext if is_widening else builder.trunc
    return convert(value, context.get_value_type(target))


def define_function(
    function: Any, typer: Callable, emit: Callable, *argument_patterns: Any
) -> None:
    """Make a function callable from kernels.

    ``typer`` maps argument types to a signature or None, and ``emit`` writes the LLVM code.
    """
    declared_type = inspect.signature(function) if isinstance(function, FunctionType) else None

    def generic(self: Any, args: Any, keywords: Any) -> Any:
        if declared_type is None:
            return None if keywords else typer(*args)
        try:
            args = declared_type.bind(*args, **keywords).args
        except TypeError:
            return None
        call_signature = typer(*args)
        return call_signature and call_signature.replace(pysig=declared_type)

    members = {"generic": generic, "is_for_kernels": True}
    infer_global(function)(type("Template", (AbstractTemplate,), members))
    lower_builtin(function, *(argument_patterns or [types.VarArg(types.Any)]))(emit)


def get_type_suffix(llvm_type: Any) -> str:
    """Return the suffix that selects the overload of an LLVM intrinsic for ``llvm_type``."""
    if isinstance(llvm_type, ir.VectorType):
        return f"v{llvm_type.count}{llvm_type.element.intrinsic_name}"
    return llvm_type.intrinsic_name


def match_shape(element_type: Any, value: Any) -> Any:
    """Return ``element_type``, or a vector of it if ``value`` is a vector."""
    is_vector = isinstance(value.type, ir.VectorType)
    return ir.VectorType(element_type, value.type.count) if is_vector else element_type


def create_intrinsic_emitter(name: str) -> Callable:
    """Return an emitter for an LLVM intrinsic whose arguments and result have one float type."""

    def emit(builder: Any, *args: Any) -> Any:
        value_type = args[0].type
        suffix = get_type_suffix(value_type)
        declared_type = ir.FunctionType(value_type, [value_type] * len(args))
        function = cgutils.get_or_insert_function(
            builder.module, declared_type, f"llvm.{name}.{suffix}"
        )
        return builder.call(function, args)

    return emit
