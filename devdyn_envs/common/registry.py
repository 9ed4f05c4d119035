"""Name-to-class registries for built-in and plugin components."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any
from weakref import WeakKeyDictionary

from devdyn_envs.common.errors import DevDynError, make_plugin_error, make_unknown_name_error


class Registry[Entry]:
    """A mapping of names to entries. A ``"module:name"`` entry is imported on first access."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._entries: dict[str, Entry | str] = {}
        self._replaced_names: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
        """The names of redefined classes, whose existing instances must still be saved."""

    def add(self, name: str, entry: Entry | str) -> None:
        """Register ``entry``, replacing only an entry with the same module and qualified name.

        Raises:
            DevDynError: If ``name`` is registered to a different definition.
        """
        if name in self._entries and _get_qualified_name(
            self._entries[name]
        ) != _get_qualified_name(entry):
            owner = _get_qualified_name(self._entries[name])
            raise DevDynError(f"The {self.kind} name {name!r} is already taken by {owner}.")
        if not isinstance(replaced := self._entries.get(name, ""), str):
            self._replaced_names[replaced] = name
        self._entries[name] = entry

    def __contains__(self, name: object) -> bool:
        if name not in self._entries:
            load_installed_plugins()
        return name in self._entries

    def __getitem__(self, name: str) -> Entry:
        if name not in self:
            raise make_unknown_name_error(self.kind, name, self)
        entry = self._entries[name]
        return resolve_name(entry) if isinstance(entry, str) else entry

    def __iter__(self) -> Iterator[str]:
        load_installed_plugins()
        return iter(list(self._entries))

    def get_name(self, entry: Entry) -> str | None:
        """Return the name of ``entry``, compared by identity, or None if it is not registered."""
        qualified_name = _get_qualified_name(entry)
        names = (
            name
            for name, registered in self._entries.items()
            if registered is entry or registered == qualified_name
        )
        return next(names, None) or self._replaced_names.get(entry)


def _get_qualified_name(entry: object) -> str:
    if isinstance(entry, str):
        return entry
    return f"{entry.__module__}:{getattr(entry, '__qualname__', '')}"


@cache
def load_installed_plugins() -> None:
    """Import the ``devdyn.plugins`` entry points, once for each process."""
    for plugin in entry_points(group="devdyn.plugins"):
        try:
            plugin.load()
        except Exception as error:
            raise make_plugin_error(f"The installed plugin {plugin.name!r}", error) from error
