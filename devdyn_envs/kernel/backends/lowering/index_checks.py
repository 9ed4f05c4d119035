"""Index checks for all code of a checked program.

Built-in functions are checked too, since a user's array size or argument can make them index out
of range.
"""

from typing import Any

from numba import types
from numba.core import cgutils, ir_utils
from numba.core import ir as numba_ir

from devdyn_envs.kernel.backends.lowering.call_frames import ACTIVE_LANE_COUNT, FrameLowering
from devdyn_envs.kernel.backends.lowering.simd_types import INT32, INT64
from devdyn_envs.kernel.backends.lowering.state_types import BatchType, StateType
from devdyn_envs.kernel.batch import INSTANCE_COUNT_OFFSET
from devdyn_envs.kernel.layout import Array


def check_index(lowering: FrameLowering, target: Any, index: Any) -> None:
    """Emit the checks for ``target[index]``, where both are variables of Numba's IR."""
    builder, context = lowering.builder, lowering.context
    target_type, index_type = lowering.typeof(target.name), lowering.typeof(index.name)
    if isinstance(index_type, types.BaseTuple):
        values = cgutils.unpack_tuple(builder, lowering.loadvar(index.name), len(index_type))
        indices = list(zip(values, index_type, strict=True))
    else:
        indices = [(lowering.loadvar(index.name), index_type)]
    lengths, kind, allows_negative = _get_lengths(lowering, target)
    for (value, value_type), length in zip(indices, lengths, strict=False):
        if isinstance(value_type, types.SliceType):
            continue
        if not isinstance(value_type, types.Integer):
            break  # Numba's bounds check covers indices that are arrays.
        value = context.cast(builder, value, value_type, types.int64)
        if isinstance(target_type, BatchType):
            _set_active_lane_count(lowering, target, value, length)
            continue
        if allows_negative:
            is_out_of_range = builder.icmp_unsigned(
                ">=", builder.add(value, length), builder.add(length, length)
            )
        else:
            is_out_of_range = builder.icmp_unsigned(">=", value, length)
        site = lowering.unit.add_site(kind, _get_array_name(lowering.func_ir, target))
        lowering.emit_raise_if(is_out_of_range, INT32(site), value, length)


def _get_lengths(lowering: FrameLowering, target: Any) -> tuple[list, str, bool]:
    """Return the length of each axis, the kind of fault, and whether negative indices wrap."""
    builder, context, target_type = lowering.builder, lowering.context, lowering.typeof(target.name)
    if isinstance(target_type, BatchType):
        return [INT64(target_type.block.width)], "", False
    if isinstance(target_type, StateType):
        if isinstance(target_type.layout, Array):
            return [INT64(target_type.layout.length)], "state_index", False
        return [INT64(target_type.width)], "lane", False
    if isinstance(target_type, types.BaseTuple):
        return [INT64(len(target_type))], "index", True
    if isinstance(target_type, types.Array):
        array = context.make_array(target_type)(context, builder, lowering.loadvar(target.name))
        return cgutils.unpack_tuple(builder, array.shape, target_type.ndim), "index", True
    if isinstance(target_type, types.NumpyFlatType):
        pointer = context.make_helper(builder, target_type, lowering.loadvar(target.name)).array
        array = context.make_array(target_type.array_type)(context, builder, pointer)
        return [array.nitems], "state_index", False
    return [], "", False


def _set_active_lane_count(lowering: FrameLowering, batch: Any, block: Any, width: Any) -> None:
    """Store the number of non-padding lanes of ``batch[block]`` in the frame."""
    builder = lowering.builder
    settings = builder.extract_value(lowering.loadvar(batch.name), 1)
    instance_count = builder.load(builder.gep(settings, [INT64(INSTANCE_COUNT_OFFSET)]))
    remaining_count = builder.sub(instance_count, builder.trunc(builder.mul(block, width), INT32))
    builder.store(remaining_count, lowering.get_field(ACTIVE_LANE_COUNT))


def _get_array_name(function_ir: Any, variable: Any) -> str:
    """Return the attribute, global or local name of the array in ``variable``."""
    definition = ir_utils.guard(ir_utils.get_definition, function_ir, variable)
    if isinstance(definition, numba_ir.Global | numba_ir.FreeVar | numba_ir.Arg):
        return definition.name
    operation = getattr(definition, "op", None)
    if operation == "getattr" and definition.attr != "flat":
        return definition.attr
    if operation in ("getattr", "getitem"):
        return _get_array_name(function_ir, definition.value)
    return "the array" if variable.is_temp else variable.unversioned_name
