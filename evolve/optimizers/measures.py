"""Behaviour measures by name: ``FIELD`` for all lifetimes, or ``FIELD:INDEX`` for one."""

import numpy as np

from devdyn_envs import DevDynError
from evolve.rollouts.outcomes import Outcomes

MEASURE_FIELDS = (*Outcomes._fields, "success_rate")


def parse_measure(name: str) -> tuple[str, int | None]:
    """Return the field of ``name``, and its lifetime index or None.

    Raises:
        ValueError: If ``name`` is not a measure.
    """
    field, separator, index = name.partition(":")
    if field not in MEASURE_FIELDS or (separator and not index.isdecimal()):
        raise ValueError(
            f"it should hold names of the form FIELD or FIELD:LIFETIME_INDEX, not {name!r}. "
            f"The fields are {', '.join(MEASURE_FIELDS)}"
        )
    return field, int(index) if separator else None


def check_measures_are_set(names: tuple[str, ...], unset_fields: tuple[str, ...]) -> None:
    """Raise if a measure reads one of ``unset_fields``, so that it could not vary."""
    unset = {*unset_fields, *["success_rate"] * ("successes" in unset_fields)}
    for name in names:
        if parse_measure(name)[0] in unset:
            others = ", ".join(field for field in MEASURE_FIELDS if field not in unset)
            raise DevDynError(
                f"measures must use the fields that this env sets ({others}), got {name!r}, which "
                "is always 0 here. x and y need a DevDyn task that defines position()."
            )


def compute_measure(name: str, outcomes: Outcomes, trial_count: int) -> np.ndarray:
    """Return the measure's mean over ``trial_count`` trials, with shape ``(genotype_count,)``."""
    field, index = parse_measure(name)
    trial_length = outcomes.fitness.shape[1] // trial_count
    if index is not None and index >= trial_length:
        raise DevDynError(
            f"The lifetime index in measures must be below {trial_length}, the number of lifetimes "
            f"in this task's trial, got {name!r}."
        )
    columns = slice(None) if index is None else slice(index, None, trial_length)
    if field == "success_rate":
        round_counts = outcomes.rounds[:, columns].sum(axis=1)
        return outcomes.successes[:, columns].sum(axis=1) / np.maximum(round_counts, 1)
    return getattr(outcomes, field)[:, columns].mean(axis=1)
