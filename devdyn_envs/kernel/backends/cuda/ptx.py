"""The optimisation of a GPU program's IR, and its translation to PTX.

This file runs as a script in a child process, because LLVM's options are global to a process, and
LLVM can be neither interrupted nor stopped from aborting.
"""

import re
import sys
from typing import Any

from llvmlite import binding

TRIPLE, PTX_VERSION = "nvptx64-nvidia-cuda", "+ptx80"
ENTRY_NAME = "run_jobs"
UNSUPPORTED_EXIT_CODE = 3
"""The exit code when the output lists functions that a GPU cannot run."""
THREAD_INDEX_IR = """
define i64 @get_thread_index() {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %block_size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %offset = mul i32 %block_size, %block
  %index = add i32 %offset, %thread
  %result = zext i32 %index to i64
  ret i64 %result
}
"""
EXACT_FUNCTIONS = "floor", "ceil", "trunc", "rint", "nearbyint", "round", "fabs", "sqrt"
"""The functions of libm that IEEE 754 defines exactly, and that have a GPU instruction."""
INEXACT_OPERATION = re.compile(
    r"@llvm\.(a?(?:sin|cos|tan)h?|atan2|sincos|(?:exp|log)\d*|powi?)\.|= (frem) "
)


def link_support_functions(module: Any, thread_index_ir: str) -> None:
    """Define ``get_thread_index`` and ``EXACT_FUNCTIONS``."""
    definitions = [
        f"define {kind} @{name}{suffix}({kind} %x) {{ "
        f"%y = call {kind} @llvm.{name}.{size}({kind} %x) ret {kind} %y }}"
        for name in EXACT_FUNCTIONS
        for kind, suffix, size in (("double", "", "f64"), ("float", "f", "f32"))
    ]
    module.link_in(binding.parse_assembly("\n".join([thread_index_ir, *definitions])))


def optimize_module(module: Any, machine: Any) -> None:
    """Inline every function into the entry, so that no address of state escapes, and optimise."""
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != ENTRY_NAME:
            symbol.linkage = "internal"
    for function in module.functions:
        is_callee = not function.is_declaration and function.name != ENTRY_NAME
        if is_callee and not any(b"noinline" in attribute for attribute in function.attributes):
            function.add_function_attribute("alwaysinline")
    options = binding.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = options.slp_vectorization = False
    # Numba's output is mostly stack traffic, which would be copied at each inlined call.
    cleanup = binding.create_new_module_pass_manager()
    cleanup.add_sroa_pass()
    cleanup.add_simplify_cfg_pass()
    cleanup.run(module, binding.create_pass_builder(machine, options))
    # Unrolling makes indices constant, which lets the second pass move more state to registers.
    for _ in range(2):
        builder = binding.create_pass_builder(machine, options)
        builder.getModulePassManager().run(module, builder)


def find_unsupported_functions(module: Any) -> list[str]:
    """Return the functions that a GPU lacks, or would round differently from the CPU."""
    names = {
        symbol.name
        for symbol in (*module.functions, *module.global_variables)
        if symbol.is_declaration and not symbol.name.startswith("llvm.")
    }
    return sorted(names | {"".join(match) for match in INEXACT_OPERATION.findall(str(module))})


def main(architecture: str, unroll_threshold: str) -> int:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.set_option("", f"--unroll-threshold={unroll_threshold}")
    binding.set_option("", "--unroll-partial-threshold=300")
    machine = binding.Target.from_triple(TRIPLE).create_target_machine(
        cpu=architecture, features=PTX_VERSION, opt=3, codemodel="default", reloc="default"
    )
    text = re.sub(r"^target .*$", "", sys.stdin.read(), flags=re.MULTILINE)
    module = binding.parse_assembly(
        text.replace(f"define void @{ENTRY_NAME}(", f"define ptx_kernel void @{ENTRY_NAME}(")
    )
    link_support_functions(module, THREAD_INDEX_IR)
    optimize_module(module, machine)
    if names := find_unsupported_functions(module):
        print(*names)
        return UNSUPPORTED_EXIT_CODE
    print(machine.emit_assembly(module))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
