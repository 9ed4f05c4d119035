"""The LLVM IR of a GPU program: a driver, and an entry function that calls it for each job.

The IR names no target. Its only import is ``get_thread_index``, so it also runs on a CPU.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.np.arrayobj import populate_array

from devdyn_envs.kernel import segments
from devdyn_envs.kernel.backends.cuda.ptx import ENTRY_NAME
from devdyn_envs.kernel.backends.lowering import library, program, state_types
from devdyn_envs.kernel.backends.lowering.simd_types import INT32, INT64
from devdyn_envs.kernel.backends.program_key import ProgramKey
from devdyn_envs.kernel.layout import Struct

HEADER_PARAMETER_COUNT = 5
"""The job count, the thread count, and the addresses of the reports, settings and state. All
parameters are int64. Each array of the driver then adds its address and its shape."""
GLOBAL_ADDRESS_SPACE = 1
EXCEPTION_STATUS = -(2**31)


def generate_ir(
    key: ProgramKey,
    driver: Callable,
    layout: Struct,
    width: int | None,
    argument_types: tuple,
    is_checked: bool,
) -> str:
    """Return the IR of a program.

    Args:
        key: The program's key.
        driver: A function of a batch with one instance, the arguments and a job index.
        layout: The layout of the batch's kernel.
        width: The block width of state that persists between launches, or None for private state.
        argument_types: For each argument, an array's dtype and rank, or None for an integer.
        is_checked: Whether to check user code at run time.
    """
    batch_type = state_types.BatchType(layout, 1, width or state_types.SEGMENTED)
    args = (
        batch_type,
        *(
            types.Array(from_dtype(np.dtype(argument[0])), argument[1], "C")
            if argument
            else types.int64
            for argument in argument_types
        ),
        types.int64,
    )
    fields = {"width": 1, "is_checked": is_checked, "is_for_device": True}
    with program.open_unit(key, **fields) as unit:
        scope = program.lower_driver(unit, driver, args)
        entry_library = library.FunctionLibrary(ENTRY_NAME)
        entry_module = entry_library.create_ir_module(ENTRY_NAME)
        _define_entry(entry_module, scope.descriptor, layout, width)
        entry_library.add_ir_module(entry_module)
        libraries = [*scope.list_libraries(), entry_library]
        dependencies = [each for each in library.list_dependencies(libraries) if each.name != "nrt"]
        module = library.link_module(libraries, dependencies)
        _define_reference_counting(module)
        return str(module)


def _define_reference_counting(module: Any) -> None:
    """Define Numba's reference counting as a no-op, since a GPU thread allocates nothing."""
    text = "\n".join(
        f"define void @NRT_{name}(ptr %info) {{ ret void }}" for name in ("incref", "decref")
    )
    module.link_in(binding.parse_assembly(text))


def _convert_address(builder: Any, address: Any, item_type: Any) -> Any:
    pointer = builder.inttoptr(address, item_type.as_pointer(GLOBAL_ADDRESS_SPACE))
    return builder.addrspacecast(pointer, item_type.as_pointer())


def _locate_lane(builder: Any, state: Any, index: Any, row_count: int, width: int) -> Any:
    """Return a pointer to the first row of instance ``index``, in blocks of ``width`` lanes."""
    block_offset = builder.mul(builder.udiv(index, INT64(width)), INT64(row_count * width))
    return builder.gep(state, [builder.add(block_offset, builder.urem(index, INT64(width)))])


def _allocate_segments(builder: Any, layout: Struct, state: Any, thread_index: Any) -> Any:
    """Return the rows pointer of a thread's private state: a table with an entry per segment."""
    layouts, pointer_type = segments.list_segments(layout), INT32.as_pointer()
    table = cgutils.alloca_once(builder, pointer_type, len(layouts))
    row_count = segments.count_global_rows(layout)
    global_rows = _locate_lane(builder, state, thread_index, row_count, segments.WARP_SIZE)
    for index, segment in enumerate(layouts):
        if segments.is_global(segment):
            rows = global_rows
            global_rows = builder.gep(rows, [INT64(segment.row_count * segments.WARP_SIZE)])
        else:
            rows = cgutils.alloca_once(builder, INT32, segment.row_count)
        builder.store(rows, builder.gep(table, [INT64(index)]))
    return builder.bitcast(table, pointer_type)


def _unpack_argument(builder: Any, argument_type: Any, parameters: Any) -> Any:
    if not isinstance(argument_type, types.Array):
        return next(parameters)
    context = cpu_target.target_context
    item_type = context.get_data_type(argument_type.dtype)
    data = _convert_address(builder, next(parameters), item_type)
    shape = [next(parameters) for _ in range(argument_type.ndim)]
    strides = [INT64(context.get_abi_sizeof(item_type))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(argument_type)(context, builder)
    populate_array(array, data, shape, strides, strides[-1], meminfo=None)
    return array._getvalue()


def _define_entry(module: Any, descriptor: Any, layout: Struct, width: int | None) -> None:
    context, (batch_type, *argument_types, _) = cpu_target.target_context, descriptor.argtypes
    parameter_count = sum(1 + getattr(argument, "ndim", 0) for argument in argument_types)
    entry_type = ir.FunctionType(
        ir.VoidType(), [INT64] * (HEADER_PARAMETER_COUNT + parameter_count)
    )
    entry = ir.Function(module, entry_type, ENTRY_NAME)
    builder = ir.IRBuilder(entry.append_basic_block())
    job_count, thread_count, *addresses = entry.args[:HEADER_PARAMETER_COUNT]
    reports, settings, state = (_convert_address(builder, each, INT32) for each in addresses)
    parameters = iter(entry.args[HEADER_PARAMETER_COUNT:])
    args = [_unpack_argument(builder, argument, parameters) for argument in argument_types]
    get_thread_index = ir.Function(module, ir.FunctionType(INT64, []), "get_thread_index")
    thread_index = builder.call(get_thread_index, [])
    with cgutils.for_range_slice(builder, thread_index, job_count, thread_count) as (job, _):
        if width:
            rows = _locate_lane(builder, state, job, layout.row_count, width)
        else:
            rows = _allocate_segments(builder, layout, state, thread_index)
            state_types.emit_clear_rows(builder, batch_type.block, rows)
        batch = state_types.pack_pointers(builder, rows, settings)
        call_status, result = context.call_conv.call_function(
            builder,
            context.declare_function(module, descriptor),
            descriptor.restype,
            descriptor.argtypes,
            [batch, *args, job],
        )
        result = context.cast(builder, result, descriptor.restype, types.int32)
        status = builder.select(call_status.is_error, INT32(EXCEPTION_STATUS), result)
        _emit_report(builder, reports, job, status)
    builder.ret_void()


def _emit_report(builder: Any, reports: Any, job: Any, status: Any) -> None:
    """Append (job, status) to ``reports``, whose first pair is a count, unless ``status`` is 0."""
    with cgutils.if_unlikely(builder, builder.icmp_signed("!=", status, INT32(0))):
        offset = builder.mul(builder.atomic_rmw("add", reports, INT32(1), "monotonic"), INT32(2))
        for column, value in enumerate([builder.trunc(job, INT32), status], start=2):
            builder.store(value, builder.gep(reports, [builder.add(offset, INT32(column))]))
