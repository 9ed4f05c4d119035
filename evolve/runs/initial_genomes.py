"""Resolving the ``initial_genomes`` of a run to an array, and checking it against the run."""

import hashlib
import os
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

import devdyn_agents
from devdyn_agents import Graph, Policy
from devdyn_agents.core.env_spec import EnvSpec
from devdyn_agents.core.tensors import is_torch_module
from devdyn_agents.lesions import Lesioned
from devdyn_envs import DevDynError, TaskEnv
from devdyn_envs.common.atomic_io import expand_path
from devdyn_envs.common.serialization import wrap_parse_errors
from evolve.plugins import Encoding
from evolve.rollouts.origins import warn_user
from evolve.rollouts.resolution import resolve_policy
from evolve.runs.result import RESULT_FILE, Result, read_result

ARRAY_HINT = "To use its genes regardless, pass the array policy.genome."
MAX_INITIAL_FINALISTS = 256
"""Only this many initial genomes, from the first, take part in the final scoring."""


class InitialGenomes(NamedTuple):
    """Genomes that are not yet validated, and the policy that they belong to, if it is known."""

    genomes: Any
    policy: Policy | None = None


def load_initial_genomes(source: Any, policy_class: type[Policy] | None) -> InitialGenomes:
    """Resolve ``source``. ``policy_class`` is for a file whose controller is not registered."""
    if isinstance(source, str | os.PathLike):
        source = _read_path(source, policy_class)
    if isinstance(source, Lesioned):
        raise DevDynError(
            "initial_genomes must not be a lesioned policy, whose genes are only its lesions. "
            "Pass its base_policy."
        )
    if is_torch_module(source):
        raise DevDynError(
            f"initial_genomes must be a DevDyn policy, got the PyTorch module "
            f"{type(source).__name__}. Convert it with devdyn_agents.from_torch(modules, env)."
        )
    if isinstance(source, Policy):
        return InitialGenomes([source.genome], source)
    if isinstance(source, Result):
        champion = source.champion
        population = source.population if source._kept_genomes else ()
        others = (genome for genome in population if not np.array_equal(genome, champion.genome))
        return InitialGenomes([champion.genome, *others], champion)
    if isinstance(source, list | tuple) and any(map(_refers_to_policy, source)):
        return _merge_sources([load_initial_genomes(item, policy_class) for item in source])
    if not (isinstance(source, list | tuple) or hasattr(source, "__array__")):
        raise DevDynError(
            "initial_genomes must be a policy, a result, a path, an array or a list of those, "
            f"got {type(source).__name__}."
        )
    return InitialGenomes(source)


def _refers_to_policy(item: Any) -> bool:
    return isinstance(item, Policy | Result | str | os.PathLike) or is_torch_module(item)


def _read_path(source: str | os.PathLike, policy_class: type[Policy] | None) -> Any:
    path = expand_path(source)
    directory = path.parent if path.name == RESULT_FILE else path
    if (directory / RESULT_FILE).is_file():
        return read_result(directory, policy_class)
    if path.suffix == ".npy" and path.is_file():
        with wrap_parse_errors(path, "genome array"):
            # A memory map checks the header's shape against the file before allocating.
            return np.array(np.lib.format.open_memmap(path, "r"))
    if path.exists():
        return devdyn_agents.load(path, policy_class)
    try:
        return resolve_policy(source)
    except DevDynError as error:
        raise type(error)(f"initial_genomes={str(source)!r}: {error}") from None


def _merge_sources(parts: list[InitialGenomes]) -> InitialGenomes:
    policies = [part.policy for part in parts if part.policy]
    descriptions = [f"{policy!r} and {policy.settings.as_dict()}" for policy in policies]
    for policy, description in zip(policies, descriptions, strict=True):
        if type(policy) is not type(policies[0]) or description != descriptions[0]:
            raise DevDynError(
                "The policies of initial_genomes must have one controller and equal arguments, "
                f"got {descriptions[0]}, then {description}."
            )
    genomes = [genome for part in parts for genome in _convert_to_rows(part.genomes)]
    return InitialGenomes(genomes, policies[0] if policies else None)


def _convert_to_rows(genomes: Any) -> np.ndarray:
    try:
        rows = np.atleast_2d(genomes)
    except ValueError:
        raise DevDynError("initial_genomes must be rows of equal length.") from None
    if not rows.size:
        raise DevDynError(f"initial_genomes must have at least one genome, got shape {rows.shape}.")
    return rows


def rebuild_controller(
    policy: Policy, requested: Policy | None, env: gym.Env, arguments: dict[str, Any]
) -> Policy:
    """Return the controller of ``policy`` for ``env``, with the run's ``arguments`` over its own.

    ``requested`` is the controller that the run names, if it names one.
    """
    EnvSpec(policy.sensors, policy.motors).check_env(env, "initial_genomes is a policy")
    if requested and type(requested) is not type(policy):
        raise DevDynError(
            f"initial_genomes is a {policy.name} policy, but controller is {requested.name}. "
            f"Omit controller to evolve the policy's own. {ARRAY_HINT}"
        )
    overrides = requested.explicit_arguments if requested else arguments
    # The resolved settings, because a default may differ between the two tasks.
    return type(policy)(env, **policy.settings.as_dict() | overrides)


def convert_genomes(start: InitialGenomes, controller: Policy) -> Any:
    """Return the genomes of ``start`` for ``controller``, which may have other arguments.

    A graph's genes are relative to its limits, so the same graphs are encoded again.
    """
    source = start.policy
    if not isinstance(source, Graph) or source.settings.as_dict() == controller.settings.as_dict():
        return start.genomes
    env_spec, arguments = EnvSpec(source.sensors, source.motors), controller.settings.as_dict()
    try:
        return [
            source.from_edges(env_spec, graph.get_edges(), graph.get_nodes(), **arguments).genome
            for graph in map(source.with_genome, start.genomes)
        ]
    except DevDynError as error:
        raise DevDynError(f"Cannot start from initial_genomes. {error}") from None


def warn_of_omitted_env_args(policy: Policy, env: gym.Env) -> None:
    """Warn if ``env`` leaves at its default an argument that ``policy`` evolved with."""
    if not (policy.origin and isinstance(base_env := env.unwrapped, TaskEnv)):
        return
    values, explicit_values = base_env.settings.as_dict(), base_env.settings.get_explicit_values()
    omitted = {
        name: value
        for name, value in policy.origin.env_args.items()
        if name not in explicit_values and values.get(name, value) != value
    }
    if omitted:
        defaults = {name: values[name] for name in omitted}
        warn_user(
            f"initial_genomes comes from an env with {omitted}, but this run has the defaults "
            f"{defaults}. Pass either in env_args (-e)."
        )


def validate_initial_genomes(genomes: Any, encoding: Encoding) -> np.ndarray:
    """Return ``genomes`` as read-only float32 rows that are genotypes of ``encoding``."""
    if encoding.alphabets or type(encoding).decode is not Encoding.decode:
        raise DevDynError(
            "initial_genomes needs the encoding identity, whose genotypes are genomes, "
            f"got encoding={encoding.name!r}."
        )
    rows = _convert_to_rows(genomes)
    try:
        return encoding.controller.validate_genomes(rows, 2)
    except DevDynError as error:
        raise DevDynError(f"Cannot start from initial_genomes. {error}") from None


def describe_genomes(genomes: np.ndarray) -> str:
    """Return the text that stands for ``genomes`` in a run's identity."""
    return f"<{len(genomes)} genomes {hashlib.sha256(genomes).hexdigest()[:16]}>"
