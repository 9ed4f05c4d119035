"""Control-flow analysis of the code whose execution depends on the other lanes of a block."""

from collections.abc import Callable
from typing import Any

from numba.core import ir
from numba.core.controlflow import CFGraph

from devdyn_envs.kernel.lanes import REDUCTIONS


def find_divergent_blocks(function_ir: Any, get_function: Callable[[Any], Any]) -> list:
    """Return the basic blocks that are control-dependent on a reduction over lanes.

    ``get_function`` maps the right-hand side of an assignment to the function that it calls.
    """
    # A branch that only raises ends the program, so it cannot change a result.
    blocks = {
        label: block
        for label, block in function_ir.blocks.items()
        if not isinstance(block.terminator, ir.StaticRaise)
    }
    assignments = [inst for block in blocks.values() for inst in block.find_insts(ir.Assign)]
    names = {inst.target.name for inst in assignments if get_function(inst.value) in REDUCTIONS}
    if not names:
        return []
    while added := {
        inst.target.name
        for inst in assignments
        if inst.target.name not in names and names.intersection(_list_operand_names(inst.value))
    }:
        names |= added

    successors = {
        label: blocks.keys() & block.terminator.get_targets() for label, block in blocks.items()
    }
    graph = CFGraph()
    for label in blocks:
        graph.add_node(label)
    for label, targets in successors.items():
        for target in targets:
            graph.add_edge(label, target)
    graph.set_entry_point(min(blocks))
    graph.process()
    post_dominators, divergent = graph.post_dominators(), set[int]()
    for label, block in blocks.items():
        if isinstance(block.terminator, ir.Branch) and block.terminator.cond.name in names:
            visited, pending = post_dominators[label] - {label}, list(successors[label])
            while pending:
                if (target := pending.pop()) not in visited:
                    visited.add(target)
                    divergent.add(target)
                    pending += successors[target]
    return [blocks[label] for label in divergent]


def _list_operand_names(value: Any) -> list[str]:
    if isinstance(value, ir.Var):
        return [value.name]
    return [variable.name for variable in value.list_vars()] if isinstance(value, ir.Expr) else []
