"""The pretrained policies. ``commands.toml`` lists the command that evolved each one."""

import tomllib
from pathlib import Path

from devdyn_agents.core.policy import Policy, load
from devdyn_envs.common.errors import make_unknown_name_error
from devdyn_envs.core.task_names import resolve_env_id

CHAMPION_DIRECTORY = Path(__file__).parent


def read_champion_commands() -> dict[str, dict[str, str]]:
    """Return each champion's command by env id, then by controller, with the best first."""
    return tomllib.loads((CHAMPION_DIRECTORY / "commands.toml").read_text("utf-8"))


def pretrained(env_id: str, controller: str | None = None) -> Policy:
    """Load a pretrained policy.

    Args:
        env_id: The id of a built-in task.
        controller: A controller name. Defaults to that of the task's best champion.

    Returns:
        The champion.

    Raises:
        DevDynError: If there is no champion for ``env_id`` or ``controller``.
    """
    env_id, commands = resolve_env_id(env_id), read_champion_commands()
    if env_id not in commands:
        raise make_unknown_name_error("task with a champion", env_id, commands)
    if controller not in (None, *commands[env_id]):
        raise make_unknown_name_error(f"champion of {env_id}:", controller, commands[env_id])
    return load(CHAMPION_DIRECTORY / env_id / f"{controller or next(iter(commands[env_id]))}.npz")
