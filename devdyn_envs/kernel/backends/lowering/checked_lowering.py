"""Run-time checks, emitted while the functions of a program with user code are lowered.

``where`` computes both of its values, so an arithmetic fault cannot raise at once. Each variable
that could hold a failed result has a vector of site ids, which arithmetic propagates and ``where``
selects from. Any other use of the variable raises. Checks never change a result.
"""

import operator
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core import ir as numba_ir

from devdyn_envs.kernel import lanes
from devdyn_envs.kernel.backends.lowering import fault_conditions, index_checks, operators
from devdyn_envs.kernel.backends.lowering.call_frames import RESULT_FAULTS, FrameLowering
from devdyn_envs.kernel.backends.lowering.divergence import find_divergent_blocks
from devdyn_envs.kernel.backends.lowering.simd_types import INT32, BlockType, get_kind
from devdyn_envs.kernel.backends.lowering.state_types import StateType
from devdyn_envs.kernel.faults import Fault, format_exception
from devdyn_envs.kernel.layout import Array, Leaf

OPERATIONS = {"binop", "inplace_binop", "unary", "call"}
COPIES = {"cast", "build_tuple", "exhaust_iter", "static_getitem"}
UNBOUND = -1
"""A sentinel site id for a variable that is not assigned on the path taken."""


def _is_unbound(value: Any) -> bool:
    return getattr(value, "op", None) in ("null", "undef")


def _is_numeric(value_type: Any) -> bool:
    if isinstance(value_type, types.BaseTuple):
        return all(map(_is_numeric, value_type))
    return get_kind(value_type) is not None


class CheckedLowering(FrameLowering):
    def pre_lower(self) -> None:
        super().pre_lower()
        self._checks_values = self.scope.is_user and self.unit.is_checked
        self._fault_slots: dict[str, Any] = {}
        self._divergent_blocks: list = []
        self._has_unbound_paths = any(
            _is_unbound(expr) for block in self.blocks.values() for expr in block.find_exprs()
        )
        if self._checks_values:
            self._divergent_blocks = find_divergent_blocks(self.func_ir, self._get_function)
            for name in sorted(self._find_fallible_variables()):
                self._fault_slots[name] = cgutils.alloca_once(self.builder, self.faults_type)

    def lower_inst(self, inst: Any) -> None:
        if isinstance(inst, numba_ir.Del):
            super().lower_inst(inst)
            return
        value = inst.value if isinstance(inst, numba_ir.Assign) else None
        self.scope.position = (value if isinstance(value, numba_ir.Expr) else inst).loc.line
        self.call_faults = None
        faults = self._check_operands(inst, value) if self.unit.is_checked else None
        if self._get_function(value) is print:
            self.emit_raise_if(cgutils.true_bit, INT32(self.unit.add_site("print")))
        if isinstance(inst, numba_ir.StaticRaise):
            name = format_exception(inst.exc_class, inst.exc_args)
            self.report_fault(INT32(self.unit.add_site("raise", name)))
        elif isinstance(inst, numba_ir.Return):
            super().lower_inst(inst)
        else:
            self.builder.ret = self.report_numba_exception
            super().lower_inst(inst)
            del self.builder.ret
        if self._checks_values and value is not None:
            self._check_result(inst.target.name, value, faults)

    def lower_binop(self, result_type: Any, expr: Any, function: Any) -> Any:
        sig = self.fndesc.calltypes[expr]
        is_float_power = function is operator.pow and isinstance(sig.return_type, types.Float)
        if not (self.scope.is_user and is_float_power):
            return super().lower_binop(result_type, expr, function)
        result = operators.emit_power(self.context, self.builder, sig, self._load_operands(expr))
        return self.context.cast(self.builder, result, sig.return_type, result_type)

    def lower_kernel_call(self, callee: Any, args: Any) -> Any:
        is_divergent = any(block is self._cur_ir_block for block in self._divergent_blocks)
        if callee.draws_for_block and is_divergent:
            raise Fault("conditional_draw")
        return super().lower_kernel_call(callee, args)

    # Static analysis

    def _get_function(self, value: Any) -> Any:
        """Return the operator or function that the right-hand side ``value`` applies, or None."""
        if not isinstance(value, numba_ir.Expr) or value.op not in OPERATIONS:
            return None
        if value.op != "call":
            return value.immutable_fn if value.op == "inplace_binop" else value.fn
        function_type = self.typeof(value.func.name)
        if isinstance(function_type, types.NumberClass):
            return function_type.instance_type
        return getattr(function_type, "typing_key", None)

    def _find_rule(self, value: Any) -> fault_conditions.Rule | None:
        function = self._get_function(value)
        if function is None or (value.op == "call" and value.vararg):
            return None
        return fault_conditions.find_rule(function, self.fndesc.calltypes[value])

    def _list_operands(self, value: Any) -> list:
        if isinstance(value, numba_ir.Var):
            return [value]
        if not isinstance(value, numba_ir.Expr):
            return []
        if value.op == "call":
            keywords, python_signature = dict(value.kws), self.fndesc.calltypes[value].pysig
            names = python_signature.parameters if python_signature else keywords
            ordered = (keywords[name] for name in names if name in keywords)
            return [*value.args, *ordered, *filter(None, [value.vararg])]
        return [value.lhs, value.rhs] if "binop" in value.op else value.list_vars()

    def _propagates_faults(self, inst: Any) -> bool:
        """Return whether ``inst`` only computes numbers from numbers, and so has no effects."""
        if not isinstance(inst, numba_ir.Assign):
            return False
        value, operands = inst.value, self._list_operands(inst.value)
        if isinstance(value, numba_ir.Expr):
            if value.op == "call":
                is_method = isinstance(self.typeof(value.func.name), types.BoundFunction)
                if is_method or self._get_function(value) in (
                    lanes.any_lane,
                    lanes.find_first_lane,
                ):
                    return False
            elif value.op == "getitem":
                # The index is used, but a tuple's faults pass to its item.
                return isinstance(self.typeof(value.value.name), types.BaseTuple)
            elif value.op not in OPERATIONS | COPIES:
                return False
        return all(_is_numeric(self.typeof(operand.name)) for operand in (inst.target, *operands))

    def _find_fallible_variables(self) -> set[str]:
        assignments = [
            inst for block in self.blocks.values() for inst in block.find_insts(numba_ir.Assign)
        ]
        names = {
            inst.target.name
            for inst in assignments
            if getattr(inst.value, "op", None) == "call"
            or _is_unbound(inst.value)
            or self._find_rule(inst.value)
        }
        names = {name for name in names if _is_numeric(self.typeof(name))}
        propagating = list(filter(self._propagates_faults, assignments))
        while added := {
            inst.target.name
            for inst in propagating
            if inst.target.name not in names
            and any(operand.name in names for operand in self._list_operands(inst.value))
        }:
            names |= added
        return names

    # Code generation

    def _load_operands(self, expr: Any) -> list:
        pairs = zip(self._list_operands(expr), self.fndesc.calltypes[expr].args, strict=False)
        return [self._cast_var(variable, types.unliteral(operand)) for variable, operand in pairs]

    def _load_faults(self, variable: Any) -> Any:
        slot = self._fault_slots.get(variable.name)
        return self.faults_type(None) if slot is None else self.builder.load(slot)

    def _has_fault(self, faults: Any) -> Any:
        return self.builder.icmp_unsigned("!=", faults, faults.type(None))

    def _merge_faults(self, first: Any, second: Any) -> Any:
        if first is None or second is None:
            return second if first is None else first
        return self.builder.select(self._has_fault(first), first, second)

    def _check_operands(self, inst: Any, value: Any) -> Any:
        """Emit the checks before ``inst``. Return the faults that pass to its result, or None."""
        variables = inst.list_vars() if value is None else self._list_operands(value)
        fallible = [operand for operand in variables if operand.name in self._fault_slots]
        faults = reduce(self._merge_faults, map(self._load_faults, fallible), None)
        if faults is not None and self._has_unbound_paths and not isinstance(value, numba_ir.Var):
            is_unbound = self.builder.icmp_signed("==", faults, faults.type(UNBOUND))
            self.emit_raise_if(is_unbound, INT32(self.unit.add_site("unbound")))
        if isinstance(inst, numba_ir.Return) and self._checks_values and not self.scope.is_entry:
            self.builder.store(self._load_faults(inst.value), self.get_field(RESULT_FAULTS))
            return None
        if faults is not None and not self._propagates_faults(inst):
            self.raise_faults(faults)
            faults = None
        if getattr(value, "op", None) == "getitem":
            if faults is not None:
                self.raise_faults(self._load_faults(value.index))
            index_checks.check_index(self, value.value, value.index)
        elif isinstance(inst, numba_ir.SetItem):
            index_checks.check_index(self, inst.target, inst.index)
        if self._checks_values and isinstance(inst, numba_ir.SetItem | numba_ir.SetAttr):
            self._check_store(inst)
        if faults is not None:
            faults = self._discard_faults(value, faults)
        # An assignment can overwrite its own operand, so the operands are loaded first.
        self._rule = self._find_rule(value) if self._checks_values else None
        self._operands = self._load_operands(value) if self._rule else []
        return faults

    def _discard_faults(self, value: Any, faults: Any) -> Any:
        """Return ``faults`` without those of operands that do not affect the result."""
        builder, function, operands = (
            self.builder,
            self._get_function(value),
            self._list_operands(value),
        )
        if function is lanes.where and not value.vararg:
            condition, true_faults, false_faults = map(self._load_faults, operands)
            selected = builder.select(self._load_operands(value)[0], true_faults, false_faults)
            return self._merge_faults(condition, selected)
        if function in (operator.and_, operator.or_):
            if get_kind(self.fndesc.calltypes[value].return_type) != "mask":
                return faults
            for operand, mask in zip(operands, self._load_operands(value), strict=True):
                is_decisive = mask if function is operator.or_ else builder.not_(mask)
                cleared = builder.select(is_decisive, faults.type(None), faults)
                faults = builder.select(
                    self._has_fault(self._load_faults(operand)), faults, cleared
                )
        return faults

    def _check_store(self, inst: Any) -> None:
        state_type, value_type = self.typeof(inst.target.name), self.typeof(inst.value.name)
        if not isinstance(state_type, StateType):
            return
        layout: Any = state_type.layout
        leaf = (
            layout.item if isinstance(layout, Array) else layout.members.get(inst.attr, [None])[0]
        )
        kind = get_kind(value_type)
        if isinstance(leaf, Leaf) and leaf.kind == "int" and kind in ("int", "long", "float"):
            if isinstance(value_type, BlockType):
                wide_type = BlockType("float" if kind == "float" else "long", value_type.width)
            else:
                wide_type = types.float64 if kind == "float" else types.int64
            value = self._cast_var(inst.value, wide_type)
            site = INT32(self.unit.add_site("int_store"))
            self.emit_raise_if(fault_conditions.is_invalid_int(self.builder, value), site, value)

    def _check_result(self, name: str, value: Any, faults: Any) -> None:
        """Emit the checks after ``name = value``, and store the faults of the variable."""
        builder = self.builder
        faults = self._merge_faults(faults, self.call_faults)
        if _is_unbound(value) and name in self._fault_slots:
            faults = self.faults_type(UNBOUND)
        failures = self._rule(builder, self._operands, self.loadvar(name)) if self._rule else ()
        for has_failed, kind in failures:
            site = self.unit.add_site(kind)
            if kind in fault_conditions.IMMEDIATE_KINDS and not isinstance(
                has_failed.type, ir.VectorType
            ):
                if faults is not None:
                    self.raise_faults(faults)
                self.emit_raise_if(has_failed, INT32(site), self._operands[0])
                faults = None
            else:
                added = builder.select(has_failed, self.faults_type(site), self.faults_type(None))
                faults = self._merge_faults(faults, added)
        if name in self._fault_slots:
            builder.store(
                self.faults_type(None) if faults is None else faults, self._fault_slots[name]
            )
        elif faults is not None:
            self.raise_faults(faults)
