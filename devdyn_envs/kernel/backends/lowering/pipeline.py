"""Numba's compiler pipeline, adapted for kernels."""

from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core import compiler, ir, ir_utils, typed_passes, untyped_passes
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.errors import ConstantInferenceError

from devdyn_envs.common.provenance import is_toolchain_module
from devdyn_envs.kernel.backends.lowering import lean_pipeline
from devdyn_envs.kernel.backends.lowering.checked_lowering import CheckedLowering
from devdyn_envs.kernel.backends.lowering.compilation_unit import active_units
from devdyn_envs.kernel.layout import get_python_function


@register_pass(mutates_CFG=True, analysis_only=False)
class PrepareUserCode(FunctionPass):
    """Resolves references to functions, and makes each ``raise`` static."""

    _name = "devdyn_prepare_user_code"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function_ir = state.func_ir
        for block in function_ir.blocks.values():
            if isinstance(block.terminator, ir.Raise):
                _make_raise_static(function_ir, block)
            for inst in block.find_insts(ir.Assign):
                value = _resolve_global(function_ir, inst.value)
                # An @njit helper is recompiled, so that it is checked and uses current globals.
                if function := get_python_function(value):
                    inst.value = ir.Global(function.__name__, function, inst.loc)
                elif _is_narrow_unsigned(value):
                    # Numba would compute in uint64, even after int().
                    inst.value = ir.Global(inst.target.name, value.astype(np.int64), inst.loc)
        # The class in `Parent.act(self)` is now unused, and Numba has no type for it.
        used = {
            variable.name
            for block in function_ir.blocks.values()
            for inst in block.body
            for variable in inst.list_vars()
            if variable is not getattr(inst, "target", None) or not isinstance(inst, ir.Assign)
        }
        for block in function_ir.blocks.values():
            for inst in block.find_insts(ir.Assign):
                is_class = isinstance(_resolve_global(function_ir, inst.value), type)
                if is_class and inst.target.name not in used:
                    inst.value = ir.Const(None, inst.loc)
        function_ir._definitions = ir_utils.build_definitions(function_ir.blocks)
        return True


def _is_narrow_unsigned(value: Any) -> bool:
    is_numpy = isinstance(value, np.ndarray | np.generic)
    return is_numpy and value.dtype.kind == "u" and value.itemsize < 8


def _resolve_global(function_ir: Any, value: Any) -> Any:
    """Return the object that a global, or an attribute of a module or class, refers to."""
    if isinstance(value, ir.Global | ir.FreeVar):
        return value.value
    if isinstance(value, ir.Expr) and value.op == "getattr":
        definition = ir_utils.guard(ir_utils.get_definition, function_ir, value.value)
        owner = _resolve_global(function_ir, definition)
        if isinstance(owner, ModuleType | type) and not _is_toolchain_namespace(owner):
            return getattr(owner, value.attr, None)
    return None


def _is_toolchain_namespace(owner: ModuleType | type) -> bool:
    return is_toolchain_module(owner.__module__ if isinstance(owner, type) else owner.__name__)


def _make_raise_static(function_ir: Any, block: Any) -> None:
    """Replace a block that ends in ``raise``, keeping the exception's constant arguments."""
    statement, args = block.terminator, []
    definition = ir_utils.guard(ir_utils.get_definition, function_ir, statement.exception)
    if getattr(definition, "op", None) == "call":
        for arg in definition.args:
            with suppress(ConstantInferenceError):
                args.append(function_ir.infer_constant(arg))
        definition = ir_utils.guard(ir_utils.get_definition, function_ir, definition.func)
    cls = (
        definition.value
        if isinstance(definition, ir.Const)
        else _resolve_global(function_ir, definition)
    )
    cls = cls if isinstance(cls, type) else Exception
    block.body = [ir.StaticRaise(cls, tuple(args), statement.loc)]


class LeanCheckedLowering(CheckedLowering, lean_pipeline.LeanLowering):
    """Lowers a built-in function of a program with user code."""


@register_pass(mutates_CFG=True, analysis_only=False)
class CheckedLoweringPass(typed_passes.BaseNativeLowering):
    _name = "devdyn_checked_lowering"

    @property
    def lowering_class(self) -> type:
        return CheckedLowering if active_units[-1].stack[-1].is_user else LeanCheckedLowering

    def run_pass(self, state: Any) -> bool:
        state.targetctx = _copy_constants(state.targetctx)
        return super().run_pass(state)


def _copy_constants(context: Any) -> Any:
    """Return a context that compiles in a copy of every global array.

    Numba would embed the address of a strided or large one, which can be freed or changed later.
    """
    context = context.subtarget()
    lower_constant = type(context).get_constant_generic

    def get_constant(builder: Any, value_type: Any, value: Any) -> Any:
        active_units[-1].constants.append(value)
        if not isinstance(value_type, types.Array):
            return lower_constant(context, builder, value_type, value)
        if value_type.layout == "A":
            value_type, value = value_type.copy(layout="C"), np.ascontiguousarray(value)
        static_context = context.subtarget(allow_dynamic_globals=False)
        return static_context.make_constant_array(builder, value_type, value)

    context.get_constant_generic = get_constant
    return context


class KernelCompiler(compiler.CompilerBase):
    def define_pipelines(self) -> list:
        scope = active_units[-1].stack[-1]
        lowering = CheckedLoweringPass if scope.has_frame else lean_pipeline.LeanLoweringPass
        has_closure = any(isinstance(each, CodeType) for each in scope.function.__code__.co_consts)
        if not (scope.is_user or has_closure):
            manager = PassManager("nopython")
            for each in (*lean_pipeline.FRONT_END_PASSES, lowering, typed_passes.NoPythonBackend):
                manager.add_pass(each)
            manager.finalize()
            return [manager]
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        replacements: dict[type, list] = {typed_passes.NativeLowering: [lowering]}
        if scope.is_user:
            replacements |= {
                # Pruning lets `if argument is None` select code by the argument's type.
                untyped_passes.RewriteDynamicRaises: [
                    PrepareUserCode,
                    untyped_passes.DeadBranchPrune,
                ],
                # Numba would compile a closure that is not inlined without checks.
                untyped_passes.MakeFunctionToJitFunction: [],
            }
        manager.passes = [
            (replacement, description)
            for original, description in manager.passes
            for replacement in replacements.get(original, [original])
        ]
        manager.finalize()
        return [manager]
