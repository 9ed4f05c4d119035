"""The LLVM IR of one function, and the linking of functions into a program."""

from collections.abc import Iterable
from itertools import batched
from typing import Any

from llvmlite import binding
from numba.core import cgutils
from numba.core.codegen import CodeLibrary, JITCodeLibrary
from numba.core.registry import cpu_target

LINK_BATCH_SIZE = 12
"""Each link traverses its whole destination, so modules are first linked in small batches."""


class FunctionLibrary(JITCodeLibrary):
    """Collects unoptimised IR as text. Numba would optimise and emit every function separately."""

    def __init__(self, name: str) -> None:
        CodeLibrary.__init__(self, cpu_target.target_context.codegen(), name)
        self.sources: list[str] = []
        self.dependencies: list[Any] = []
        """The libraries of the functions that Numba compiled itself."""

    def add_ir_module(self, module: Any) -> None:
        self.sources.append(cgutils.normalize_ir_text(str(module)))

    def add_linking_library(self, library: Any) -> None:
        if library is not self:
            self.dependencies.append(library)


def list_dependencies(libraries: Iterable[FunctionLibrary]) -> list[Any]:
    return list(dict.fromkeys(each for library in libraries for each in library.dependencies))


def link_module(libraries: Iterable[FunctionLibrary], dependencies: Iterable[Any]) -> Any:
    """Return one LLVM module with the functions of ``libraries`` and those that they use."""
    sources = (source for library in libraries for source in library.sources)
    batches = batched(map(binding.parse_assembly, sources), LINK_BATCH_SIZE, strict=False)
    module = _link_into_first(map(_link_into_first, batches))
    for dependency in dependencies:
        module.link_in(dependency._get_module_for_linking(), preserve=True)
    module.verify()
    return module


def _link_into_first(modules: Iterable[Any]) -> Any:
    first, *others = modules
    for module in others:
        first.link_in(module)
    return first
