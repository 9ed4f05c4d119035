"""The calling convention and fault reporting of programs with user code.

Numba passes each function a pointer to a slot for exception details. Here that slot is the first
field of a frame, which the caller allocates. LLVM removes the frames of inlined calls.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import callconv, cgutils, imputils, lowering

from devdyn_envs.kernel.backends.lowering.compilation_unit import FunctionScope, active_units
from devdyn_envs.kernel.backends.lowering.lean_pipeline import emit_direct_call
from devdyn_envs.kernel.backends.lowering.simd_types import INT1, INT32, INT64, emit_splat
from devdyn_envs.kernel.reporting import FAULT_MARKER

DOUBLE, BYTE_POINTER = ir.DoubleType(), cgutils.voidptr_t
EXCEPTION, ACTIVE_LANE_COUNT, CALLER_SITE, RESULT_FAULTS = range(4)
"""A frame's fields: Numba's slot, the number of non-padding lanes in the current block, the
innermost call in user code, and the deferred faults of the returned value."""


class FrameLowering(lowering.Lower):
    """Lowers one function that takes a frame."""

    def pre_lower(self) -> None:
        super().pre_lower()
        self.unit = active_units[-1]
        self.scope = self.unit.stack[-1]
        self.scope.lowering = self
        self.faults_type = ir.VectorType(INT32, self.unit.width)
        """For each lane, the id of the site that failed to compute a value, or 0."""
        self.frame_type = ir.LiteralStructType(
            [callconv.excinfo_ptr_t, INT32, INT32, self.faults_type]
        )
        self.call_faults: Any = None
        """The deferred faults of the result of the last call."""
        self._exception_slot = self.call_conv._get_excinfo_argument(self.builder.function)
        self._return = self.builder.ret
        if self.scope.is_entry:
            self.frame = self._create_frame(INT32(self.unit.width), INT32(0))
        else:
            self.frame = self.builder.bitcast(self._exception_slot, self.frame_type.as_pointer())

    def get_field(self, index: int, frame: Any = None) -> Any:
        return cgutils.gep_inbounds(self.builder, self.frame if frame is None else frame, 0, index)

    def _create_frame(self, active_lane_count: Any, caller_site: Any) -> Any:
        frame = cgutils.alloca_once(self.builder, self.frame_type)
        self.builder.store(active_lane_count, self.get_field(ACTIVE_LANE_COUNT, frame))
        self.builder.store(caller_site, self.get_field(CALLER_SITE, frame))
        return frame

    def exclude_padding_lanes(self, mask: Any) -> Any:
        """Return ``mask`` without the padding lanes of the last block, if checks are on."""
        if not self.unit.is_checked:
            return mask
        width = mask.type.count
        active_lane_count = emit_splat(
            self.builder, self.builder.load(self.get_field(ACTIVE_LANE_COUNT)), width
        )
        indices = ir.VectorType(INT32, width)(list(range(width)))
        return self.builder.and_(mask, self.builder.icmp_signed("<", indices, active_lane_count))

    def emit_raise_if(
        self, has_failed: Any, site: Any, value: Any = None, limit: Any = None
    ) -> None:
        """Report a fault and return, if ``has_failed`` is true in a non-padding lane.

        ``site`` is an id or a vector of ids. The message shows ``value`` and the int64 ``limit``.
        """
        builder, bits = self.builder, None
        if isinstance(has_failed.type, ir.VectorType):
            mask = self.exclude_padding_lanes(has_failed)
            bits = builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), INT64)
            has_failed = builder.icmp_unsigned("!=", bits, INT64(0))
        with cgutils.if_unlikely(builder, has_failed):
            site, value = (
                builder.extract_element(operand, builder.cttz(bits, INT1(0)))
                if isinstance(operand.type, ir.VectorType)
                else operand
                for operand in (site, DOUBLE(0) if value is None else value)
            )
            if value.type != DOUBLE:
                is_integer = isinstance(value.type, ir.IntType)
                value = (builder.sitofp if is_integer else builder.fpext)(value, DOUBLE)
            self.report_fault(site, value, limit)

    def raise_faults(self, faults: Any) -> None:
        self.emit_raise_if(self.builder.icmp_unsigned("!=", faults, faults.type(None)), faults)

    def report_fault(
        self, site: Any, value: Any = None, limit: Any = None, exception: Any = None
    ) -> None:
        """Set the Python exception that ``reporting.wrap_compiled`` decodes, and return."""
        args = [
            site,
            self.builder.load(self.get_field(CALLER_SITE)),
            DOUBLE(0) if value is None else value,
            INT64(0) if limit is None else limit,
            callconv.excinfo_ptr_t(None) if exception is None else exception,
        ]
        # The caller of a GPU program repeats a failed job on the CPU, to get the details.
        if not self.unit.is_for_device:
            self.builder.call(_define_reporter(self.context, self.module, args), args)
        self._return(callconv.RETCODE_EXC)

    def report_numba_exception(self, code: Any) -> None:
        """Replace an error return in code that Numba emits, so that it gets a location too."""
        builder = self.builder
        with builder.if_then(builder.icmp_signed("<", code, callconv.RETCODE_USEREXC)):
            self._return(callconv.RETCODE_EXC)
        site = INT32(self.unit.add_site("raise"))
        self.report_fault(site, exception=builder.load(self._exception_slot))

    def lower_kernel_call(self, callee: FunctionScope, args: Any) -> Any:
        builder, context, sig = self.builder, self.context, callee.signature
        if not callee.has_frame:
            if not callee.can_fail:
                return emit_direct_call(self, callee, args)
            return context.call_internal(builder, callee.descriptor, sig, args)
        if self.scope.is_user:
            caller_site = INT32(self.unit.add_site("call"))
        else:
            caller_site = builder.load(self.get_field(CALLER_SITE))
        frame = self._create_frame(builder.load(self.get_field(ACTIVE_LANE_COUNT)), caller_site)
        function = context.declare_function(self.module, callee.descriptor)
        result_type = self.call_conv.get_return_type(sig.return_type).pointee
        result = cgutils.alloca_once(builder, result_type, zfill=True)
        packed = context.get_arg_packer(sig.args).as_arguments(builder, args)
        code = builder.call(function, [result, self.get_field(EXCEPTION, frame), *packed])
        status = self.call_conv._get_return_status(builder, code, callconv.excinfo_ptr_t(None))
        with cgutils.if_unlikely(builder, status.is_error):
            self._return(callconv.RETCODE_EXC)
        if callee.is_user and self.unit.is_checked and sig.return_type != types.none:
            self.call_faults = builder.load(self.get_field(RESULT_FAULTS, frame))
            if not self.scope.is_user:
                self.raise_faults(self.call_faults)
        value = context.get_returned_value(builder, sig.return_type, builder.load(result))
        return imputils.fix_returning_optional(context, builder, sig, status, value)


def _define_reporter(context: Any, module: Any, example_args: list) -> Any:
    """Return the function that raises ``RuntimeError(FAULT_MARKER, *args)``."""
    function_type = ir.FunctionType(ir.VoidType(), [arg.type for arg in example_args])
    function = cgutils.get_or_insert_function(module, function_type, "devdyn_report_fault")
    if not function.is_declaration:
        return function
    function.linkage = "linkonce_odr"
    for attribute in "cold", "noinline", "nounwind":
        function.attributes.add(attribute)
    builder = ir.IRBuilder(function.append_basic_block())
    *numbers, exception = function.args
    details = cgutils.alloca_once(builder, callconv.excinfo_t, zfill=True)
    with builder.if_then(cgutils.is_not_null(builder, exception)):
        builder.store(builder.load(exception), details)
    pickled, size = (builder.extract_value(builder.load(details), index) for index in range(2))
    api = context.get_python_api(builder)
    gil_state = api.gil_ensure()
    build_value = cgutils.get_or_insert_function(
        module, ir.FunctionType(api.pyobj, [BYTE_POINTER], var_arg=True), "Py_BuildValue"
    )
    strings = [context.insert_const_string(module, text) for text in ("(siidLy#)", FAULT_MARKER)]
    args = builder.call(build_value, [*strings, *numbers, pickled, builder.zext(size, INT64)])
    api.err_set_object("PyExc_RuntimeError", args)
    api.decref(args)
    api.gil_release(gil_state)
    builder.ret_void()
    return function
