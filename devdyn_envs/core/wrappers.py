"""Gymnasium wrappers for DevDyn's envs."""

from typing import Any, SupportsFloat

import gymnasium as gym

from devdyn_envs.common.events import list_info_entries

DEFAULT_INFO = {key: value for key, _, value in list_info_entries(0, 0.0, 0, False)}


class FillInfo(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Gives every info of a single env all its keys, with False or 0 for those that are absent.

    Recorders that store an array for each key, such as Minari's ``DataCollector``, need this.

    Args:
        env: A DevDyn env.
    """

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, DEFAULT_INFO | info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, DEFAULT_INFO | info
