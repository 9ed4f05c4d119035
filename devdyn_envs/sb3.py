"""A Stable-Baselines3 adapter for the native vector env. No other module imports that library."""

import inspect
import time
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, VectorEnv, VectorObservationWrapper, VectorWrapper
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from devdyn_envs.common.errors import DevDynError, make_unknown_name_error
from devdyn_envs.core.registration import tasks
from devdyn_envs.core.vector_infos import pack_final_observations

type WrapperFactory = Callable[[VectorEnv], VectorEnv]


class _EpisodeReturns(VectorWrapper):
    """Sums each episode's rewards, before any other wrapper alters them."""

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        self.returns, self._is_done = np.zeros(self.num_envs), np.zeros(self.num_envs, bool)
        return self.env.reset(seed=seed, options=options)

    def step(self, actions: Any) -> Any:
        _, rewards, terminated, truncated, _ = result = self.env.step(actions)
        self.returns = np.where(self._is_done, 0.0, self.returns) + rewards
        self._is_done = terminated | truncated
        return result


class _FinalObservationAdapter(VectorWrapper):
    """Makes a stateless observation wrapper transform the ``final_obs`` of same-step autoreset."""

    env: VectorObservationWrapper

    def __init__(self, env: VectorObservationWrapper) -> None:
        super().__init__(env)
        self.metadata = env.metadata | {"autoreset_mode": AutoresetMode.SAME_STEP}

    def step(self, actions: Any) -> Any:
        observations, rewards, terminated, truncated, infos = self.env.step(actions)
        if "final_obs" in infos:
            # A wrapper may reuse its output array.
            observations, is_done = observations.copy(), infos["_final_obs"]
            row_indices = np.where(is_done, np.arange(self.num_envs), is_done.argmax())
            rows = self.env.observations(np.stack(infos["final_obs"][row_indices]))
            infos["final_obs"] = pack_final_observations(rows, is_done)
        return observations, rewards, terminated, truncated, infos


def _apply_wrapper(wrapper: WrapperFactory, envs: VectorEnv) -> VectorEnv:
    """Return ``wrapper(envs)``. Gymnasium's observation wrappers reject same-step autoreset."""
    try:
        return wrapper(envs)
    except ValueError as error:
        if "autoreset_mode" not in str(error):
            raise
    proxy = VectorWrapper(envs)
    proxy.metadata = envs.metadata | {"autoreset_mode": AutoresetMode.DISABLED}
    try:
        wrapped = wrapper(proxy)
    except ValueError as error:
        if "autoreset_mode" not in str(error):
            raise
    else:
        if isinstance(wrapped, VectorObservationWrapper):
            return _FinalObservationAdapter(wrapped)
    raise DevDynError(
        f"wrappers must support same-step autoreset, got {getattr(wrapper, '__name__', wrapper)}. "
        "To normalise observations, use Stable-Baselines3's VecNormalize."
    )


def _get_info_item(values: Any, index: int | np.integer) -> Any:
    if isinstance(values, dict):
        items = values.items()
        return {key: _get_info_item(each, index) for key, each in items if not key.startswith("_")}
    return values[index].item() if isinstance(values[index], np.generic) else values[index]


class SB3VecEnv(VecEnv):
    """A ``VecEnv`` over the native vector env: ``PPO("MlpPolicy", SB3VecEnv(env_id, 16))``.

    Args:
        env_id: The id of a registered task.
        num_envs: The env count.
        wrappers: Gymnasium vector wrappers, or functions that apply one, innermost first.
        **arguments: ``render_mode``, and the fields of the task's ``Arguments``.

    Raises:
        DevDynError: If ``env_id`` is not a task, an argument is invalid, or a wrapper requires
            next-step autoreset.
    """

    def __init__(
        self,
        env_id: str,
        num_envs: int,
        *,
        wrappers: Sequence[WrapperFactory] = (),
        **arguments: Any,
    ) -> None:
        if env_id not in tasks:
            raise make_unknown_name_error("task", env_id, tasks)
        if not (isinstance(wrappers, list | tuple) and all(map(callable, wrappers))):
            raise DevDynError(f"wrappers must be a list of vector wrappers, got {wrappers!r}.")
        same_step = AutoresetMode.SAME_STEP
        self.envs = gym.make_vec(env_id, num_envs, autoreset_mode=same_step, **arguments)
        self._native_envs: Any = self.envs
        self.envs = self._episode_returns = _EpisodeReturns(self.envs)
        for wrapper in wrappers:
            self.envs = _apply_wrapper(wrapper, self.envs)
        super().__init__(
            num_envs, self.envs.single_observation_space, self.envs.single_action_space
        )
        self._episode_lengths = np.zeros(num_envs, int)
        self._start_time = time.monotonic()

    def reset(self) -> Any:
        observations, infos = self.envs.reset(seed=self._seeds, options=self._merge_options())
        if not (isinstance(observations, np.ndarray | dict | tuple) and isinstance(infos, dict)):
            raise DevDynError(
                "wrappers must keep observations in NumPy arrays and infos in a dict, got "
                f"{type(observations).__name__} and {type(infos).__name__}."
            )
        self._reset_seeds()
        self._reset_options()
        self._episode_lengths[:] = 0
        return observations

    def _merge_options(self) -> dict[str, Any]:
        """Return the native env's options, in which only ``scenario`` has a value for each env."""
        first = self._options[0]
        if all(data_equivalence(each, first, exact=True) for each in self._options):
            return first
        scenarios = [each.get("scenario") for each in self._options]
        merged = [each | {"scenario": scenarios} for each in self._options]
        if "scenario" not in first or not all(
            data_equivalence(each, merged[0], exact=True) for each in merged
        ):
            raise DevDynError(
                f"All envs must have the same options, except scenario, got {self._options}."
            )
        return merged[0]

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, batched_infos = self.envs.step(self._actions)
        is_done = terminated | truncated
        self._episode_lengths += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for source in (batched_infos, batched_infos.get("final_info", {})):
            for key in (key for key in source if not key.startswith(("_", "final_"))):
                for index in np.flatnonzero(source[f"_{key}"]):
                    infos[index][key] = _get_info_item(source[key], index)
        for index in np.flatnonzero(is_done):
            # The entry that SB3's Monitor wrapper adds, for its logs and for evaluate_policy.
            seconds = time.monotonic() - self._start_time
            episode = {
                "r": self._episode_returns.returns[index].item(),
                "l": int(self._episode_lengths[index]),
                "t": seconds,
            }
            infos[index] |= {
                "episode": episode,
                "terminal_observation": batched_infos["final_obs"][index],
                "TimeLimit.truncated": not terminated[index],
            }
            self._episode_lengths[index] = 0
        return observations, rewards.astype(np.float32), is_done, infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> Sequence[Any]:
        return self.envs.render() or [None] * self.num_envs

    def set_arguments(self, **arguments: Any) -> None:
        """Change task arguments, from each env's next episode.

        Args:
            **arguments: Fields of the task's ``Arguments``. The others keep their values.

        Raises:
            DevDynError: If an argument is invalid, or would change a space.
        """
        self._native_envs.set_arguments(**arguments)

    def has_attr(self, attr_name: str) -> bool:
        envs = self._native_envs
        is_per_env = attr_name == "robot" or attr_name in envs._env_attributes
        return is_per_env or attr_name in dir(envs)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        envs = self._native_envs
        if inspect.isfunction(getattr(type(envs), attr_name, None)):
            values = (getattr(envs, attr_name),) * self.num_envs
        else:
            values = envs._env_attributes.get(attr_name) or envs.get_attr(attr_name)
        return [values[index] for index in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        values = list(self._native_envs._env_attributes.get(attr_name, [None] * self.num_envs))
        for index in self._get_indices(indices):
            values[index] = value
        self._native_envs.set_attr(attr_name, values)

    def env_method(
        self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any
    ) -> list[Any]:
        env_indices = list(self._get_indices(indices))
        if method_name != "render" and sorted(env_indices) != list(range(self.num_envs)):
            raise DevDynError(
                f"indices must select all envs for method_name={method_name!r}, got {indices!r}."
            )
        results = self._native_envs.call(method_name, *args, **kwargs)
        return [results[index] for index in env_indices]
