"""A run's identity: the settings and code versions that a resume and a study compare."""

import json
import warnings
from typing import Any, NamedTuple

import numpy as np

from devdyn_envs.fingerprinting.versions import (
    compute_value_version,
    find_unverifiable,
)
from evolve.rollouts.wrappers import list_wrappers
from evolve.runs import code_versions
from evolve.runs.components import RunComponents
from evolve.runs.initial_genomes import describe_genomes


class RunIdentity(NamedTuple):
    """Everything that distinguishes a run, except its length. The field names are file keys."""

    settings: dict[str, Any]
    behaviours: dict[str, Any]
    """The version of each built-in component, and a fingerprint of each other one."""


def compute_run_identity(components: RunComponents) -> RunIdentity:
    env, wrapper_names = components.env, list_wrappers(components.env)
    settings: dict[str, Any] = {
        "env": components.origin.env_id,
        "env_args": _get_env_arguments(components),
        "wrappers": wrapper_names,
        "seed": components.config.seed,
    }
    for kind in ("controller", "optimizer", "encoding"):
        component = getattr(components, kind)
        settings |= {kind: component.name, f"{kind}_args": component.settings.get_identity_values()}
    settings["terms"] = [
        {"name": term.name, **term.settings.as_dict()} for term in components.terms
    ]
    settings["schedule"] = components.schedule.points if components.schedule else {}
    if components.initial_genomes is not None:
        settings["initial_genomes"] = describe_genomes(components.initial_genomes)
    config, optimizer, encoding = components.config, components.optimizer, components.encoding
    behaviours = {
        "task": code_versions.compute_task_version(env),
        "wrapper": code_versions.compute_wrapper_versions(env, wrapper_names),
        "controller": code_versions.compute_controller_version(components.controller, env),
        "optimizer": code_versions.compute_seeded_plugin_version(
            optimizer,
            lambda: type(optimizer)(
                optimizer.problem, np.random.default_rng(0), **config.optimizer_args
            ),
        ),
        "encoding": code_versions.compute_seeded_plugin_version(
            encoding, lambda: type(encoding)(components.controller, env, **config.encoding_args)
        ),
        "fitness term": list(map(code_versions.compute_term_version, components.terms)),
    }
    return RunIdentity(_convert_to_json(settings), behaviours)


def _get_env_arguments(components: RunComponents) -> dict[str, Any]:
    if components.task:
        return components.task.settings.get_identity_values()
    spec = components.env.unwrapped.spec
    return {name: spec.kwargs[name] for name in components.origin.env_args} if spec else {}


def _convert_to_json(value: Any) -> Any:
    """Return ``value`` as it would read back from a file, with a digest for what JSON lacks."""

    def describe_object(item: Any) -> str:
        return f"<{type(item).__name__} {compute_value_version(item)}>"

    return json.loads(json.dumps(value, default=describe_object))


def warn_if_unverifiable(versions: Any) -> None:
    """Warn at the start of a run, not at its resume, that it cannot be resumed."""
    if cause := find_unverifiable(versions):
        message = f"This work cannot be resumed or reused: {cause}, which cannot be fingerprinted."
        warnings.warn(message, stacklevel=2)


def describe_mismatch(stored: RunIdentity, requested: RunIdentity) -> str | None:
    """Return why ``stored`` is not ``requested``, as text that follows "DIRECTORY holds"."""
    if cause := find_unverifiable(requested):
        return (
            f"a run that cannot be shown to have used the current code: {cause}, which cannot be "
            "fingerprinted. If it affects no result, leave it out in its owner's __getstate__."
        )
    if changes := _list_changes(stored.settings, requested.settings):
        return f"another run: {'; '.join(changes)}.{_suggest_schedule(stored, requested)}"
    for component, version in requested.behaviours.items():
        if stored.behaviours.get(component) != version:
            return f"another run: the {component} has changed its behaviour since that run began."
    return None


def _suggest_schedule(stored: RunIdentity, requested: RunIdentity) -> str:
    schedule = stored.settings.get("schedule")
    if not schedule or stored.settings != requested.settings | {"schedule": schedule}:
        return ""
    return (
        " A default schedule is fitted to generations. To resume or extend this run, pass its "
        f"schedule={schedule} (--schedule KEY=GEN:VALUE,...)."
    )


def _list_changes(stored: dict[str, Any], requested: dict[str, Any]) -> list[str]:
    changes = []
    for name in requested | stored:
        old, new = stored.get(name), requested.get(name)
        component = name.removesuffix("_args")
        is_arguments = component != name
        # The arguments of two different components are not comparable.
        if old == new or (is_arguments and stored.get(component) != requested.get(component)):
            continue
        if is_arguments and isinstance(old, dict) and isinstance(new, dict):
            changes += [f"{change} ({component})" for change in _list_changes(old, new)]
        else:
            changes.append(f"its {name} is {old!r}, not {new!r}")
    return changes
