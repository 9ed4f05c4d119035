"""Calling an optimiser, encoding or fitness term: error attribution and global RNG seeding."""

from collections.abc import Callable
from typing import Any

from devdyn_envs import DevDynError
from devdyn_envs.common.errors import make_plugin_error
from evolve.global_rngs import seed_global_rngs
from evolve.plugins import Plugin, encodings, optimizers, terms

SEED_OFFSETS = {optimizers: 0, encodings: 1 << 64, terms: 2 << 64}
"""Each kind of plugin has its own range of seeds. Changing one would change stored runs."""


def call_plugin[T](plugin: Plugin | type[Plugin], function: Callable[..., T], *arguments: Any) -> T:
    """Return ``function(*arguments)``, and name ``plugin`` in any exception that it raises."""
    try:
        return function(*arguments)
    except DevDynError, MemoryError:
        raise
    except Exception as error:
        cls = _get_class(plugin)
        name = cls.registry.get_name(cls) or cls.__name__
        raise make_plugin_error(f"The {cls.registry.kind} {name!r}", error) from error


def _get_class(plugin: Plugin | type[Plugin]) -> type[Plugin]:
    return plugin if isinstance(plugin, type) else type(plugin)


def uses_global_random(plugin: Plugin | type[Plugin]) -> bool:
    # The declaration is not inherited, since a subclass may draw where its base does not.
    return vars(_get_class(plugin)).get("uses_global_random", True)


class PluginInvoker:
    """Makes plugins that use ``random`` or ``numpy.random`` depend on the run's seed alone."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def get_seed(self, plugin: Plugin | type[Plugin], call_index: int) -> int:
        return self._seed + SEED_OFFSETS[plugin.registry] + call_index

    def call_seeded[T](
        self,
        plugin: Plugin | type[Plugin],
        call_index: int,
        function: Callable[..., T],
        *arguments: Any,
    ) -> T:
        """Like ``call_plugin``, with the global generators seeded from ``call_index``.

        The caller's generator states are restored afterwards.
        """
        if not uses_global_random(plugin):
            return call_plugin(plugin, function, *arguments)
        with seed_global_rngs(self.get_seed(plugin, call_index)):
            return call_plugin(plugin, function, *arguments)
