"""Euler integration of a plasticity rule, for one synapse or a dense layer."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np

from devdyn_agents.core.brain import NamedParameters, read_into
from devdyn_agents.recurrent.plasticity_rules import WEIGHT_LIMIT
from devdyn_envs.common.errors import PluginError
from devdyn_envs.core.finiteness import clip_keeping_nan
from devdyn_envs.core.hooks import locate_function
from devdyn_envs.kernel import Floats, Kernel, Mask, floats, fma, many

MAX_UNCLIPPED_DRIVE = 2.0
"""While ``time_step * abs(drive)`` is at most this, the damped Hebbian rule needs no clip.

A step then covers at most a quarter of the distance to the limit, and rounding adds at most
another quarter, since that distance is 0 or at least ``2 ** -21``.
"""


def clip_weight(weight: Floats) -> Floats:
    return clip_keeping_nan(weight, -WEIGHT_LIMIT, WEIGHT_LIMIT)


class RuleIntegrator(Kernel):
    """Steps a rule that takes neither optional input. Each other signature has a subclass."""

    def __init__(self, rule: Callable, time_step: float) -> None:
        self.rule, self.time_step = rule, time_step

    def call_rule(
        self, weight: Floats, pre: Floats, post: Floats, genes: Any, modulation: Floats
    ) -> Floats:
        return self.rule(weight, pre, post, genes)

    def add_change(self, value: Floats, change: Floats) -> Floats:
        return clip_weight(fma(change, self.time_step, value))

    def compute_change(
        self,
        weight: Floats,
        pre: Floats,
        post: Floats,
        genes: Any,
        modulation: Floats,
        traces: Floats,
        index: int,
    ) -> Floats:
        """Return a weight's change per second. A rule with a trace updates ``traces[index]``."""
        return self.call_rule(weight, pre, post, genes, modulation)


class UnclippedIntegrator(RuleIntegrator):
    """Leaves the clip to its caller, which can often skip it: see ``MAX_UNCLIPPED_DRIVE``."""

    def add_change(self, value: Floats, change: Floats) -> Floats:
        return fma(change, self.time_step, value)


class ModulatedIntegrator(RuleIntegrator):
    def call_rule(
        self, weight: Floats, pre: Floats, post: Floats, genes: Any, modulation: Floats
    ) -> Floats:
        return self.rule(weight, pre, post, genes, modulation=modulation)


class TraceIntegrator(RuleIntegrator):
    def call_trace_rule(
        self,
        weight: Floats,
        pre: Floats,
        post: Floats,
        genes: Any,
        modulation: Floats,
        trace: Floats,
    ) -> tuple[Floats, Floats]:
        return self.rule(weight, pre, post, genes, trace=trace)

    def compute_change(
        self,
        weight: Floats,
        pre: Floats,
        post: Floats,
        genes: Any,
        modulation: Floats,
        traces: Floats,
        index: int,
    ) -> Floats:
        weight_change, trace_change = self.call_trace_rule(
            weight, pre, post, genes, modulation, traces[index]
        )
        traces[index] = self.add_change(traces[index], trace_change)
        return weight_change


class ModulatedTraceIntegrator(TraceIntegrator):
    def call_trace_rule(
        self,
        weight: Floats,
        pre: Floats,
        post: Floats,
        genes: Any,
        modulation: Floats,
        trace: Floats,
    ) -> tuple[Floats, Floats]:
        return self.rule(weight, pre, post, genes, modulation=modulation, trace=trace)


def _check_returns_pair(rule: Any) -> None:
    """Call a rule with a trace in Python, since the compiler's error would not name the rule."""
    genes = SimpleNamespace({name: span.high for name, span in rule.genes.items()})
    try:
        result = rule(0.5, 0.5, 0.5, genes, **dict.fromkeys(rule.inputs, 0.5))
    except Exception:
        return  # If the compiled rule fails too, that error gives the line.
    if not (isinstance(result, tuple) and len(result) == 2):
        raise PluginError(
            f"The rule {locate_function(rule)} takes trace, so it must return the pair "
            f"(weight_change, trace_change), got {result!r}."
        )


def make_integrator(rule: Any, time_step: float) -> RuleIntegrator:
    """Return the integrator for the signature of a registered ``rule``."""
    is_modulated = "modulation" in rule.inputs
    if "trace" in rule.inputs:
        _check_returns_pair(rule)
        return (ModulatedTraceIntegrator if is_modulated else TraceIntegrator)(rule, time_step)
    return (ModulatedIntegrator if is_modulated else RuleIntegrator)(rule, time_step)


class PlasticMatrix(Kernel):
    """A dense weight matrix that follows a rule, with genes for each synapse or shared by all."""

    state_kinds: ClassVar = dict.fromkeys(("weights", "traces", "genes"), "weights")

    def __init__(
        self,
        rule: Any,
        time_step: float,
        source_count: int,
        target_count: int,
        shares_genes: bool = False,
    ) -> None:
        synapse_count = source_count * target_count
        self.integrator = make_integrator(rule, time_step)
        self.weights = floats(target_count, source_count)
        self.traces = floats(synapse_count if "trace" in rule.inputs else 0)
        self.genes = many(NamedParameters(rule.genes), 1 if shares_genes else synapse_count)

    def read_genes(self, parameters: np.ndarray, start: int) -> int:
        """Copy the rule's genes from ``parameters[start:]``, and return the next offset."""
        for index in range(len(self.genes)):
            start = read_into(self.genes[index], parameters, start)
        return start

    def update_row(self, target: int, sources: Floats, post: Floats, modulation: Floats) -> None:
        """Advance the synapses into ``target`` by one step."""
        row = self.weights[target]
        for source in range(len(row)):
            index = target * len(row) + source
            genes = self.genes[index if len(self.genes) > 1 else 0]
            change = self.integrator.compute_change(
                row[source], sources[source], post, genes, modulation, self.traces, index
            )
            row[source] = self.integrator.add_change(row[source], change)

    def has_nan_weight(self) -> Mask:
        has_nan = False
        for target in range(len(self.weights)):
            for source in range(len(self.weights[0])):
                has_nan |= self.weights[target][source] != self.weights[target][source]
        return has_nan
