"""The state of the compilation in progress."""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from devdyn_envs.kernel.cache import FaultSite
from devdyn_envs.kernel.faults import Location


@dataclass(eq=False)
class FunctionScope:
    """One function, compiled for one tuple of argument types."""

    function: FunctionType
    args: tuple
    is_user: bool
    has_frame: bool
    """Whether it can report faults, and so takes a frame: see ``call_frames``."""
    is_entry: bool
    is_inlined: bool
    position: int = 0
    """The instruction being lowered: see ``inspection.number_positions``."""
    draws_for_block: bool = False
    """Whether it advances a block's random stream, directly or through a call."""
    can_fail: bool = True
    """False if it always returns Numba's status for success."""
    library: Any = None
    descriptor: Any = None
    signature: Any = None
    lowering: Any = None
    callees: list[FunctionScope] = field(default_factory=list)
    methods: dict[tuple[type, str], Any] = field(default_factory=dict)
    """The value of each class attribute that it looks up."""

    def list_libraries(self) -> list[Any]:
        """Return the libraries of this function and of all that it calls, at any depth."""
        scopes = [self]
        for scope in scopes:
            scopes += (callee for callee in dict.fromkeys(scope.callees) if callee not in scopes)
        return [scope.library for scope in scopes]


@dataclass
class CompileFailure:
    """The reason that a function does not compile."""

    message: str
    location: Location | None
    """The innermost line of user code, if any leads to the failure."""


@dataclass
class CompilationUnit:
    """The program being compiled. It is optimised once, when it is complete."""

    functions: list[FunctionType]
    width: int
    has_user_code: bool
    is_checked: bool
    poll_interrupt: Callable[[], None]
    """Raises a deferred ``KeyboardInterrupt``."""
    pipeline_class: type
    is_for_device: bool = False
    """Whether it runs on a GPU, where it cannot call Python or libm."""
    compiled: dict[tuple, FunctionScope] = field(default_factory=dict)
    verified_scopes: set[FunctionScope] = field(default_factory=set)
    stack: list[FunctionScope] = field(default_factory=list)
    failures: list[CompileFailure] = field(default_factory=list)
    failure_indices: dict[tuple, int] = field(default_factory=dict)
    site_ids: dict[FaultSite, int] = field(default_factory=dict)
    constants: list[Any] = field(default_factory=list)
    """The Python objects that were lowered as constants."""

    def add_site(self, kind: str, name: str = "") -> int:
        """Return the id, from 1, of a site at the instruction being lowered."""
        scope = self.stack[-1]
        site = FaultSite(kind, self.functions.index(scope.function), scope.position, name)
        return self.site_ids.setdefault(site, len(self.site_ids) + 1)


active_units: list[CompilationUnit] = []
"""The unit being compiled, if any. Numba's compiler lock allows at most one."""


def is_user_code() -> bool:
    """Return whether the function being typed or lowered is a user's."""
    return bool(active_units and active_units[-1].stack and active_units[-1].stack[-1].is_user)
