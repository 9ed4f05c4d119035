"""Short task names, such as ``TMaze`` for ``DevDyn-TMaze-v0``."""

import re

import gymnasium as gym

from devdyn_envs.core.registration import tasks


def shorten_env_id(env_id: str) -> str:
    """Return ``NAME`` for ``DevDyn-NAME-v0``, and any other id unchanged."""
    return re.sub(r"^DevDyn-(.*)-v0$", r"\1", env_id)


def resolve_env_id(name: str) -> str:
    """Return the registered id whose full or short form equals ``name``, ignoring case.

    An unknown or ambiguous name is returned unchanged, so that the caller reports it.
    """
    if name in gym.registry or name in tasks:
        return name
    matches = [
        env_id
        for env_id in gym.registry
        if name.lower() in (env_id.lower(), shorten_env_id(env_id).lower())
    ]
    return matches[0] if len(matches) == 1 else name
