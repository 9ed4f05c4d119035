"""Listing the registries, and the arguments of their entries."""

import inspect

from devdyn_agents import controllers, make
from devdyn_agents.core.registration import CONTROLLER_SHORTHANDS, parse_alive_percentage
from devdyn_agents.recurrent.plasticity_rules import rules
from devdyn_envs import Settings, tasks
from devdyn_envs.common.errors import make_unknown_name_error
from devdyn_envs.common.registry import Registry
from devdyn_envs.core.task_names import resolve_env_id
from evolve.plugins import encodings, optimizers, terms
from evolve.studies.schema import read_study_file
from evolve.studies.shipped import list_shipped_studies

REGISTRIES: dict[str, Registry] = {
    "tasks": tasks,
    "controllers": controllers,
    "plasticity rules": rules,
    "optimizers": optimizers,
    "encodings": encodings,
    "fitness terms": terms,
}


def get_summary(entry: object) -> str:
    """Return the first paragraph of the docstring of ``entry``, on one line."""
    return " ".join(inspect.cleandoc(entry.__doc__ or "").partition("\n\n")[0].split())


def catalogue() -> dict[str, dict[str, str]]:
    """List every registered task, controller, rule, optimiser, encoding, term and study.

    Returns:
        For each kind, a one-line summary by name.
    """
    names = {
        kind: {name: get_summary(registry[name]) for name in registry}
        for kind, registry in REGISTRIES.items()
    }
    names["controllers"] |= CONTROLLER_SHORTHANDS
    titles = {name: read_study_file(path).title for name, path in list_shipped_studies().items()}
    return names | {"studies": {name: title or "" for name, title in titles.items()}}


def describe_arguments(name: str) -> dict[str, tuple[object, str]]:
    """Return the default and description of each argument of the registered entry ``name``."""
    if name == "growth-pruning-N" or parse_alive_percentage(name) is not None:
        values = make(name.replace("N", "100")).settings.as_dict()
        return {
            key: (values[key], text)
            for key, (_, text) in describe_arguments("growth-pruning").items()
        }
    if not any(name in registry for registry in REGISTRIES.values()):
        name = resolve_env_id(name)
    matching_registries = [registry for registry in REGISTRIES.values() if name in registry]
    if not matching_registries:
        raise make_unknown_name_error(
            "name",
            name,
            [entry_name for registry in REGISTRIES.values() for entry_name in registry],
        )
    arguments: dict[str, tuple[object, str]] = {}
    for registry in matching_registries:
        settings = getattr(registry[name], "Arguments", Settings)
        # Not validated, since a plugin's argument may have no default.
        defaults = settings.model_construct().as_dict()
        suffix = (
            f" ({registry.kind})"
            if len(matching_registries) > 1 or name in CONTROLLER_SHORTHANDS
            else ""
        )
        for key, field in settings.model_fields.items():
            arguments[key] = defaults.get(key), (field.description or "") + suffix
    return arguments
