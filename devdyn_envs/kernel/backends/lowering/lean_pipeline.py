"""The few compiler passes that built-in code needs.

It has no generators, ``with`` blocks, literal unrolling or reference counts, so it can omit the
passes for those, and the liveness analysis that Numba repeats after most of its passes.
"""

from contextlib import nullcontext
from typing import Any

from llvmlite.ir import Ret
from numba import types
from numba.core import (
    callconv,
    cgutils,
    ir,
    ir_utils,
    lowering,
    ssa,
    transforms,
    typed_passes,
    typeinfer,
    untyped_passes,
)
from numba.core.compiler_machinery import LoweringPass, register_pass

from devdyn_envs.kernel.backends.lowering.compilation_unit import FunctionScope, active_units


class NoWarningsFixer:
    """Numba's own replaces the warning filters around every typing constraint."""

    def catch_warnings(self, **location: Any) -> nullcontext:
        return nullcontext()


@register_pass(mutates_CFG=True, analysis_only=False)
class InferTypes(LoweringPass):
    """Converts the IR to SSA form, infers its types, and removes the phi nodes again."""

    _name = "devdyn_infer_types"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function_ir, context = state.func_ir, state.typingctx
        function_ir.blocks = transforms.canonicalize_cfg(function_ir.blocks)
        ssa.reconstruct_ssa(function_ir)
        function_ir._definitions = ir_utils.build_definitions(function_ir.blocks)
        inferer = typeinfer.TypeInferer(context, function_ir, NoWarningsFixer())
        frame = state.targetctx.target, inferer, function_ir.func_id, state.args
        with context.callstack.register(*frame):
            for index, name in enumerate(function_ir.arg_names):
                inferer.seed_argument(name, index, state.args[index])
            inferer.build_constraint()
            # In one basic block, each type is final when it is first inferred.
            if len(function_ir.blocks) > 1 or inferer.constraints.propagate(inferer):
                inferer.propagate()
            state.typemap, state.return_type, state.calltypes = inferer.unify()
        typed_passes.PreLowerStripPhis()._strip_phi_nodes(function_ir)
        function_ir._definitions = ir_utils.build_definitions(function_ir.blocks)
        return True


FRONT_END_PASSES = untyped_passes.TranslateByteCode, untyped_passes.RewriteDynamicRaises, InferTypes


class LeanLowering(lowering.Lower):
    """Lowers one built-in function."""

    def pre_lower(self) -> None:
        super().pre_lower()
        self.scope = active_units[-1].stack[-1]
        self.scope.lowering = self

    def post_lower(self) -> None:
        super().post_lower()
        terminators = (block.terminator for block in self.function.blocks)
        self.scope.can_fail = any(
            isinstance(each, Ret) and each.return_value != callconv.RETCODE_OK
            for each in terminators
        )

    def _find_singly_assigned_variable(self) -> None:
        """Keep each variable with one definition in a register. SSA makes it dominate its uses."""
        definitions = self.func_ir._definitions
        self._singly_assigned_vars = {name for name in definitions if len(definitions[name]) == 1}
        self._blk_local_varmap: dict[str, Any] = {}

    def loadvar(self, name: str) -> Any:
        # Blocks are lowered in bytecode order, in which a use can precede its definition.
        if name not in self._blk_local_varmap:
            self._singly_assigned_vars.discard(name)
        return super().loadvar(name)

    def lower_inst(self, inst: Any) -> None:
        # The base class formats every instruction as text, for a debugging option.
        if isinstance(inst, ir.Assign):
            name = inst.target.name
            self.storevar(self.lower_assign(self.typeof(name), inst), name)
        else:
            super().lower_inst(inst)

    def lower_kernel_call(self, callee: FunctionScope, args: Any) -> Any:
        return emit_direct_call(self, callee, args)


def emit_direct_call(caller: lowering.Lower, callee: FunctionScope, args: Any) -> Any:
    """Emit a call that shares the caller's exception slot, in a quarter of Numba's IR."""
    builder, context, sig = caller.builder, caller.context, callee.signature
    if isinstance(sig.return_type, types.Optional):
        return context.call_internal(builder, callee.descriptor, sig, args)
    function = context.declare_function(caller.module, callee.descriptor)
    result = cgutils.alloca_once(builder, function.args[0].type.pointee)
    exception = caller.call_conv._get_excinfo_argument(builder.function)
    packed = context.get_arg_packer(sig.args).as_arguments(builder, args)
    code = builder.call(function, [result, exception, *packed])
    if callee.can_fail:
        with cgutils.if_unlikely(builder, builder.icmp_signed("!=", code, callconv.RETCODE_OK)):
            builder.ret(code)
    return context.get_returned_value(builder, sig.return_type, builder.load(result))


@register_pass(mutates_CFG=True, analysis_only=False)
class LeanLoweringPass(typed_passes.BaseNativeLowering):
    _name = "devdyn_lean_lowering"
    lowering_class = LeanLowering
