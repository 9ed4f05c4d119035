"""The reuse of built-in functions' IR by later programs of the same process."""

from types import FunctionType
from typing import Any, NamedTuple

from devdyn_envs.fingerprinting.fingerprint import Fingerprint
from devdyn_envs.kernel.backends.lowering.compilation_unit import CompilationUnit, FunctionScope


class ShallowFingerprint(Fingerprint):
    """Covers one function and the globals that it reads, with other functions by identity."""

    def __init__(self, function: FunctionType) -> None:
        super().__init__()
        super().add_function(function)
        self.digest = self.compute_digest()

    def add_function(self, function: FunctionType) -> None:
        self.add(id(function))


class Entry(NamedTuple):
    scope: FunctionScope
    fingerprint: ShallowFingerprint
    """It references the functions that it covers, so that their ids are not reused."""


_entries: dict[tuple, Entry] = {}


def _get_key(unit: CompilationUnit, scope: FunctionScope) -> tuple[Any, ...]:
    return scope.function, scope.args, scope.is_inlined, unit.is_for_device, unit.has_user_code


def save_function(unit: CompilationUnit, scope: FunctionScope) -> None:
    """Store ``scope``, unless its IR holds the fault sites or the wrapper of ``unit``."""
    if not (scope.has_frame or scope.is_entry):
        _entries[_get_key(unit, scope)] = Entry(scope, ShallowFingerprint(scope.function))


def find_function(unit: CompilationUnit, request: FunctionScope) -> FunctionScope | None:
    """Return an earlier compilation of ``request``, unless anything that it read has changed."""
    entry = _entries.get(_get_key(unit, request))
    if entry is None or request.is_entry:
        return None
    scope = entry.scope
    if scope not in unit.verified_scopes:
        # Stale IR would be written to the disk cache, under the key of the changed code.
        is_current = (
            ShallowFingerprint(scope.function).digest == entry.fingerprint.digest
            and all(getattr(*name, None) is value for name, value in scope.methods.items())
            and all(find_function(unit, callee) is callee for callee in scope.callees)
        )
        if not is_current:
            return None
        unit.verified_scopes.add(scope)
    return scope
