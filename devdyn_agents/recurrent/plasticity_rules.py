"""The registry of plasticity rules, and the built-in rules."""

import inspect
from collections.abc import Callable
from typing import Any

from devdyn_agents.core.gene_map import Span
from devdyn_envs.common.errors import PluginError
from devdyn_envs.common.registry import Registry
from devdyn_envs.kernel import Floats, fma

WEIGHT_LIMIT = 8.0
OPTIONAL_INPUTS = ("modulation", "trace")
rules: Registry[Any] = Registry("plasticity rule")


def plasticity_rule(name: str, /, **genes: tuple[float, float]) -> Callable[[Callable], Callable]:
    """Return a decorator that registers ``rule(weight, pre, post, genes)``.

    The rule is kernel code that returns the weight's change per second, from the presynaptic and
    postsynaptic firing rates. It may declare one or both of these parameters, without defaults:

    - ``modulation`` is a third factor in [-1, 1]: the modulatory input of the postsynaptic neuron
      in ``neuromodulated``, and the reward sensor's reading in other controllers.
    - ``trace`` is a state variable of the synapse, initially 0. The rule then returns the pair
      ``(weight_change, trace_change)``, both per second.

    Weights and traces are clipped to ±8.

    Args:
        name: The value of a controller's ``rule`` argument that selects this rule.
        **genes: The ``(low, high)`` range of each per-synapse gene, read as ``genes.NAME``.

    Returns:
        A decorator that returns the registered function.

    Raises:
        PluginError: If ``genes`` is empty, or a range does not have ``low < high``. The decorator
            raises it if the rule has other required parameters.
    """
    if not genes or not all(low < high for low, high in genes.values()):
        raise PluginError(
            f"The rule {name!r} needs at least one gene, each with a range (low, high) "
            f"where low < high, such as rate=(0, 1), got {genes!r}."
        )

    def register_rule(rule: Any) -> Callable:
        rule.inputs = _find_optional_inputs(name, rule)
        rule.genes = {gene: Span(*span) for gene, span in genes.items()}
        rules.add(name, rule)
        return rule

    return register_rule


def _find_optional_inputs(name: str, rule: Callable) -> frozenset[str]:
    """Return the required parameters of ``rule`` after its first four."""
    signature = inspect.signature(rule)
    parameters = list(signature.parameters.values())[4:]
    inputs = [
        parameter.name
        for parameter in parameters
        if parameter.name in OPTIONAL_INPUTS and parameter.default is parameter.empty
    ]
    try:
        signature.bind(*range(4), **dict.fromkeys(inputs))
    except TypeError:
        raise PluginError(
            f"The rule {name!r} must take (weight, pre, post, genes), and then optionally "
            f"modulation and trace, got ({', '.join(signature.parameters)})."
        ) from None
    return frozenset(inputs)


@plasticity_rule("hebbian", a=(-1, 1), b=(-1, 1), c=(-1, 1))
def compute_damped_hebbian_change(weight: Floats, pre: Floats, post: Floats, genes: Any) -> Floats:
    """Return ``drive - abs(drive) * weight / 8`` (Balaam 2006, equations 8.9 and 8.10)."""
    drive = fma(fma(genes.c, pre, genes.b), post, genes.a * pre)
    return fma(abs(drive) * weight, -1 / WEIGHT_LIMIT, drive)


@plasticity_rule("abcd", a=(-1, 1), b=(-1, 1), c=(-1, 1), d=(-1, 1), rate=(0, 1))
def compute_abcd_change(weight: Floats, pre: Floats, post: Floats, genes: Any) -> Floats:
    """Return ``rate * (a * pre * post + b * pre + c * post + d)`` (Najarro and Risi 2020)."""
    return genes.rate * fma(fma(genes.a, post, genes.b), pre, fma(genes.c, post, genes.d))


@plasticity_rule("modulated-abcd", a=(-1, 1), b=(-1, 1), c=(-1, 1), d=(-1, 1), rate=(0, 1))
def compute_modulated_abcd_change(
    weight: Floats, pre: Floats, post: Floats, genes: Any, modulation: Floats
) -> Floats:
    """Return ``modulation`` times the ABCD rule's change (Soltoggio et al. 2008)."""
    return modulation * compute_abcd_change(weight, pre, post, genes)


@plasticity_rule("eligibility", rate=(-8, 8), baseline=(-1, 1), decay=(0, 1))
def compute_eligibility_changes(
    weight: Floats, pre: Floats, post: Floats, genes: Any, modulation: Floats, trace: Floats
) -> tuple[Floats, Floats]:
    """Return ``rate * (modulation - baseline) * trace`` and ``pre * post - decay * trace``."""
    return genes.rate * (modulation - genes.baseline) * trace, fma(-genes.decay, trace, pre * post)
