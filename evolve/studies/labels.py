"""Generating the labels of a study's conditions."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from evolve.studies.model import COMPONENT_FIELDS, Condition, format_value, list_factors
from evolve.studies.schema import check_unique


def _find_varying_factors(factor_sets: Sequence[dict[str, Any]]) -> list[str]:
    names = [
        name
        for name in dict.fromkeys(name for factors in factor_sets for name in factors)
        if len({format_value(factors.get(name)) for factors in factor_sets}) > 1
    ]
    budgets = {(factors["optimizer"], factors.get("generations")) for factors in factor_sets}
    optimizer_determines_generations = len(budgets) == len(dict(budgets))
    if optimizer_determines_generations and "generations" in names:
        names.remove("generations")
    return names


def _format_label(group_label: str | None, factors: dict[str, Any], names: list[str]) -> str:
    parts = [group_label or ("" if "controller" in names else factors["controller"])]
    for name in filter(factors.__contains__, names):
        prefix = "" if name in COMPONENT_FIELDS else f"{name.rpartition('.')[2]}="
        parts.append(prefix + format_value(factors[name]))
    return ", ".join(filter(None, parts))


def assign_labels(conditions: Sequence[Condition]) -> None:
    """Label each condition by the factors that vary among those with its task and group label."""
    groups = defaultdict(list)
    for condition in conditions:
        groups[condition.config.task, condition.group_label].append(condition)
    for (_, group_label), group in groups.items():
        factor_sets = [list_factors(condition.config) for condition in group]
        varying_names = _find_varying_factors(factor_sets)
        for condition, factors in zip(group, factor_sets, strict=True):
            condition.label = _format_label(group_label, factors, varying_names)
    for task in {condition.config.task for condition in conditions}:
        labels = (condition.label for condition in conditions if condition.config.task == task)
        check_unique(labels, f"label: on {task}, the label")
