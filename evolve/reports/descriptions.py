"""Each condition's settings, gene count and symmetry, from files that load without plugins."""

import json
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from devdyn_agents.core.action_spec import MotorLayout
from devdyn_agents.core.env_spec import decode_sensors
from devdyn_agents.core.policy import POLICY_FORMAT
from devdyn_envs import DevDynError
from evolve.encodings.address_schemes import SCHEMES
from evolve.runs.config import ARGUMENT_FIELDS, RunConfig
from evolve.runs.result import CHAMPION_FILE, Result

CONTROLLER_SYMMETRY = {"ctrnn": True, "ctrnn-non-dynamic": True, "graph": False}
"""Whether each built-in controller that has no ``symmetric`` argument mirrors its genes."""


class Description(NamedTuple):
    """What all runs of one condition have in common."""

    settings: dict[str, Any]
    """``Result.settings``, with every default that the run recorded, and without the seed."""
    task_version: Any
    gene_count: int | None
    """The length of the genotype that the optimiser searches, or None if that evolves."""
    is_mirrored: bool | None
    """Whether left and right share genes, or None if a plugin does not declare it."""

    def list_settings(self) -> dict[str, Any]:
        """Return the settings by dotted name, each component before its arguments."""
        settings: dict[str, Any] = {}
        for name, value in self.settings.items():
            if name in ARGUMENT_FIELDS:
                settings |= {f"{name}.{argument}": item for argument, item in value.items()}
            elif value:
                settings[name] = value
        return settings


def _find_symmetry(result: Result) -> bool | None:
    assert result.folder
    try:
        with POLICY_FORMAT.open_archive(result.folder / CHAMPION_FILE) as (header, _):
            motors = TypeAdapter(MotorLayout).validate_python(header["motors"])
            has_mirror = decode_sensors(header["sensors"]).mirrored and motors == MotorLayout()
            declared = header["arguments"].get("symmetric")
    except DevDynError:
        return None
    settings = result.settings
    if settings["optimizer"] == "neat":
        declared = settings["optimizer_args"]["symmetric"]
    elif settings.get("encoding") in SCHEMES:
        declared = SCHEMES[settings["encoding"]].mirrored
    elif declared is None:
        declared = CONTROLLER_SYMMETRY.get(settings["controller"])
    if not declared and settings.get("encoding") not in ("identity", *SCHEMES):
        return None
    return None if declared is None else bool(declared and has_mirror)


def describe_run(result: Result) -> Description:
    """Return the description of the condition that the stored run ``result`` belongs to."""
    settings, lengths = dict(result.settings), result.history["length"]
    del settings["seed"]
    # NEAT's genome is a buffer with room for the largest graph, so its length is no gene count.
    is_variable = settings["optimizer"] == "neat" or settings.get("encoding") in SCHEMES
    is_variable |= bool(lengths.min() != lengths.max())
    return Description(
        settings,
        result.behaviours.get("task"),
        None if is_variable or not lengths[-1].is_integer() else int(lengths[-1]),
        _find_symmetry(result),
    )


def format_budget(config: RunConfig) -> str:
    """Return the limits of a condition's runs, each with its unit."""
    limits = {"generations": config.generations, "steps": config.max_steps}
    parts = [f"{count:,} {unit}" for unit, count in limits.items() if count]
    if config.target_fitness is not None:
        parts.append(f"a fitness of {config.target_fitness:g}")
    return " or ".join(parts)


def format_ranges(numbers: Sequence[int], total_count: int) -> str:
    """Return increasing ``numbers``, of 1 to ``total_count``, as ``"1–3, 5"`` or ``"all"``."""
    if len(numbers) == total_count:
        return "all"
    groups = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ranges = ([number for _, number in group] for _, group in groups)
    return ", ".join(f"{first}–{rest[-1]}" if rest else str(first) for first, *rest in ranges)


def tabulate_settings(descriptions: Sequence[Description | None]) -> list[tuple[str, str, str]]:
    """Return each setting's name, each of its values, and the conditions that have that value.

    Conditions are numbered from 1. The settings that differ between them come first.
    """
    numbers = defaultdict[str, dict[str, list[int]]](dict)
    for number, description in enumerate(descriptions, 1):
        for name, value in description.list_settings().items() if description else ():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            numbers[name].setdefault(text, []).append(number)
    rows = [
        (name, text, format_ranges(matches, len(descriptions)))
        for name, numbers_by_value in numbers.items()
        for text, matches in numbers_by_value.items()
    ]
    return sorted(rows, key=lambda row: row[2] == "all")
