"""Classifies each state field of a ``Brain`` as activations, weights or wiring.

A field's kind follows from the words of its name, split at underscores. If they include none of
``KEYWORDS``, it has the kind of the member that contains it, and otherwise it is an activation.
Any kernel class can override that, for a field or for a whole member::

    class MyBrain(Brain):
        state_kinds = {"fast_matrix": "weights", "neurons.position": "wiring"}

Constant fields need no declaration: two robots with one genome have equal values in them.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from devdyn_agents.chemical.network import ChemicalNetwork
from devdyn_agents.core.brain import Brain
from devdyn_agents.core.edge_list import EdgeList
from devdyn_agents.ndp.network import DevelopingNetwork
from devdyn_agents.recurrent.network import GrowthPruningNetwork
from devdyn_envs.common.errors import PluginError
from devdyn_envs.kernel import CounterRNG
from devdyn_envs.kernel.layout import Array, Layout, Struct, compute_layout

STATE_KINDS = ("activations", "weights", "wiring")
KEYWORDS = {
    "wiring": {"wiring", "alive", "enabled", "connected", "adjacency", "ends"},
    "weights": {"weight", "weights", "bias", "biases", "synapse", "synapses"},
    "activations": {"activation", "activations", "potential", "potentials"},
}
"""The words that determine a field's kind. Of several in one name, the first kind here applies."""

_BUILT_IN_KINDS: dict[type, dict[str, str]] = {
    GrowthPruningNetwork: dict.fromkeys(
        ("synapses.may_flip", "next_flip_index", "is_flip_scheduled"), "wiring"
    ),
    DevelopingNetwork: {"synapse_program": "activations"},
    EdgeList: dict.fromkeys(("count", "scheduled_count", "schedule"), "wiring"),
    # A weight is constant once grown, and its index has a meaning only within its own network.
    ChemicalNetwork: dict.fromkeys(
        ("neurons", "neuron_count", "connections", "scratch_cache"), "wiring"
    )
    | dict.fromkeys(("neurons.input", "neurons.potential", "neurons.firing_rate"), "activations"),
}


class StateField(NamedTuple):
    """One declaration of per-robot state, over all elements of the arrays that contain it."""

    name: str
    """The attribute path from the brain, without indices, such as ``synapses.weight``."""
    kind: str
    rows: np.ndarray
    """The indices of its 32-bit words within the brain's state."""


def list_state_fields(brain: Brain) -> list[StateField]:
    """Return the state fields of ``brain`` in declaration order, except its random streams.

    Args:
        brain: The ``brain`` of a compiled policy.

    Returns:
        The name, kind and state rows of each field.

    Raises:
        PluginError: If a ``state_kinds`` attribute has an unknown field or kind.
    """
    layout = compute_layout(brain, [])
    assert layout
    return list(_iterate_fields(layout, (), np.zeros(1, np.int64), {}))


def _iterate_fields(
    layout: Layout, path: tuple[str, ...], rows: np.ndarray, declared: dict[str, str]
) -> Iterator[StateField]:
    if not layout.row_count:
        return
    if isinstance(layout, Array):
        offsets = layout.item.row_count * np.arange(layout.length)
        yield from _iterate_fields(layout.item, path, np.add.outer(rows, offsets).ravel(), declared)
    elif not isinstance(layout, Struct):
        yield StateField(".".join(path), _find_kind(path, declared), rows)
    elif not issubclass(layout.cls, CounterRNG):
        kinds = _read_declared_kinds(layout)
        declared = {".".join((*path, name)): kind for name, kind in kinds.items()} | declared
        for name, member in layout.members.items():
            yield from _iterate_fields(member.layout, (*path, name), rows + member.row, declared)


def _find_kind(path: tuple[str, ...], declared: dict[str, str]) -> str:
    """Return the kind of the longest declared prefix of ``path``, else of its last keyword."""
    for length in range(len(path), 0, -1):
        if kind := declared.get(".".join(path[:length])):
            return kind
    for name in reversed(path):
        for kind, keywords in KEYWORDS.items():
            if keywords.intersection(name.lower().split("_")):
                return kind
    return "activations"


def _read_declared_kinds(layout: Struct) -> dict[str, str]:
    """Return the validated ``state_kinds`` of a kernel's class and of its base classes."""
    kinds: dict[str, str] = {}
    for cls in reversed(layout.cls.__mro__):
        declaration, label = vars(cls).get("state_kinds", {}), f"{cls.__name__}.state_kinds"
        if not isinstance(declaration, Mapping):
            raise PluginError(f"{label} must map field names to kinds, got {declaration!r}.")
        for name, kind in declaration.items():
            if kind not in STATE_KINDS:
                raise PluginError(f"{label}[{name!r}] must be one of {STATE_KINDS}, got {kind!r}.")
            if cls is layout.cls and not _has_member(layout, str(name)):
                raise PluginError(
                    f"Each key of {label} must be a path that starts with one of "
                    f"{list(layout.members)}, and names a member, got {name!r}."
                )
        kinds |= _BUILT_IN_KINDS.get(cls, {}) | dict(declaration)
    return kinds


def _has_member(layout: Layout, dotted_path: str) -> bool:
    for name in dotted_path.split("."):
        while isinstance(layout, Array):
            layout = layout.item
        if not isinstance(layout, Struct) or name not in layout.members:
            return False
        layout = layout.members[name].layout
    return True
