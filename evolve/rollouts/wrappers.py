"""Listing the layers of a wrapped env."""

import gymnasium as gym

from devdyn_envs import TaskEnv

DEFAULT_WRAPPERS = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)


def list_layers(env: gym.Env) -> list[gym.Env]:
    """Return the wrappers of ``env`` from the outermost, then the env that they wrap."""
    layers = [env]
    while isinstance(layers[-1], gym.Wrapper):
        layers.append(layers[-1].env)
    return layers


def find_time_limit(env: gym.Env) -> int | None:
    """Return the lowest limit among the ``TimeLimit`` wrappers of ``env``, or None."""
    wrappers = (layer for layer in list_layers(env) if type(layer) is gym.wrappers.TimeLimit)
    return min((wrapper._max_episode_steps for wrapper in wrappers), default=None)


def list_wrappers(env: gym.Env) -> list[str]:
    """Return the name of each layer, or subclass, that ``gymnasium.make`` would not create."""
    *wrappers, base_env = list_layers(env)
    is_task_env = isinstance(base_env, TaskEnv)
    registered_spec = gym.registry.get(base_env.spec.id) if base_env.spec else None
    default_limit = (
        registered_spec.max_episode_steps if registered_spec and not is_task_env else None
    )
    names = []
    for wrapper in wrappers:
        if type(wrapper) is gym.wrappers.TimeLimit:
            if wrapper._max_episode_steps != default_limit:
                names.append(f"TimeLimit({wrapper._max_episode_steps})")
        elif type(wrapper) not in DEFAULT_WRAPPERS:
            names.append(type(wrapper).__name__)
    is_modified = type(base_env) is not TaskEnv or "step" in vars(base_env)
    if is_modified if is_task_env else not registered_spec:
        names.append(type(base_env).__name__)
    return names
