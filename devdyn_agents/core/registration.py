"""Registration of controllers, and their construction by name."""

import re
from typing import Any

from numpy.typing import ArrayLike

from devdyn_agents.core.env_spec import describe_env
from devdyn_agents.core.policy import EnvSource, Policy, controllers
from devdyn_agents.core.presets import get_task_preset
from devdyn_envs.common.errors import DevDynError, make_unknown_name_error

CONTROLLER_SHORTHANDS = {
    "growth-pruning-N": "growth-pruning with N% of its synapses alive at birth.",
    "recommended": "The best-performing controller on the task, with its settings.",
}


def register(name: str, controller: type[Policy] | str) -> None:
    """Register a controller for evolution, the command line and saved files.

    Args:
        name: The name to register.
        controller: A ``Policy`` subclass, or a ``"module:Class"`` path to import on first use.

    Raises:
        DevDynError: If ``controller`` is not a valid ``Policy`` subclass.
    """
    if not isinstance(controller, str):
        if not (isinstance(controller, type) and issubclass(controller, Policy)):
            raise DevDynError(f"controller must be a subclass of Policy, got {controller!r}.")
        controller.check_class()
    controllers.add(name, controller)


def parse_alive_percentage(name: str) -> float | None:
    """Return the N of a ``growth-pruning-N`` shorthand, or None for any other ``name``."""
    match = re.fullmatch(r"growth-pruning-(\d+(\.\d+)?)", name)
    return float(match[1]) if match else None


def is_controller_name(name: str) -> bool:
    """Return whether ``name`` is a registered controller or a shorthand for one."""
    return name in controllers or name == "recommended" or parse_alive_percentage(name) is not None


def make(
    name: str, env: EnvSource = None, genome: ArrayLike | None = None, **arguments: Any
) -> Policy:
    """Create a policy by controller name.

    Args:
        name: A registered name, ``"growth-pruning-N"`` or ``"recommended"``.
        env: An env, a vector env, an env id or a ``SensorLayout``. Defaults to the T maze's specs.
        genome: Genes in [-1, 1], with shape ``(policy.genes,)``. Defaults to zeros.
        **arguments: The fields of the controller's ``Arguments``.

    Returns:
        The new policy.

    Raises:
        DevDynError: If ``name`` is unknown, or ``env``, ``genome`` or an argument is invalid.
    """
    if name == "recommended":
        name, recommended_arguments = get_task_preset(describe_env(env).task_id).recommended
        arguments = {**recommended_arguments, **arguments}
    if name not in controllers and (percentage := parse_alive_percentage(name)) is not None:
        if percentage > 100:
            raise DevDynError(f"In {name}, the percentage must be at most 100, got {percentage:g}.")
        if "alive_at_birth" in arguments:
            raise DevDynError(
                f"In {name}, the percentage sets alive_at_birth, so omit "
                f"alive_at_birth={arguments['alive_at_birth']!r} or use the name growth-pruning."
            )
        name, arguments = "growth-pruning", arguments | {"alive_at_birth": percentage / 100}
    if name not in controllers:
        raise make_unknown_name_error("controller", name, [*controllers, "recommended"])
    return controllers[name](env, genome, **arguments)


def thesis_controller(env_id: str) -> str:
    """Return the default controller of a run.

    Args:
        env_id: A full env id, such as ``"DevDyn-TMaze-v0"``.

    Returns:
        ``"chemical"`` for the falling-object tasks, and ``"plastic"`` for any other env.
    """
    return get_task_preset(env_id).default_controller
