"""One interface for every kind of policy, and the Gymnasium loop of an episode."""

import inspect
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Protocol

import gymnasium as gym

from devdyn_agents import CompiledPolicy
from devdyn_agents.core.tensors import (
    convert_to_numpy,
    disable_gradients,
    is_torch_module,
    wrap_module,
)
from devdyn_envs import DevDynError, TaskEnv
from devdyn_envs.core.hooks import locate_hook
from devdyn_envs.core.task import MAX_STEPS
from evolve.rollouts.diagnostics import build_action_error, build_env_error, is_finite

LEGACY_SEED_LIMIT = 2**32


class Actor(Protocol):
    """A policy with ``act``. It may also have ``reset()`` or ``reset(seed=...)``."""

    def act(self, observation: Any, /) -> Any: ...


class Predictor(Protocol):
    """A policy with the interface of Stable-Baselines3, which returns an action and a state."""

    def predict(self, observation: Any, /, *, state: Any, deterministic: bool) -> Any: ...


type PolicyLike = Actor | Predictor | Callable[[Any], Any]


def call_with_seed[Result](reset: Callable[..., Result], seed: int) -> Result:
    """Return ``reset(seed=seed)``, with the seed's low 32 bits if it is rejected as too large.

    NumPy's legacy generators take no more. Any other gets the whole seed.
    """
    try:
        return reset(seed=seed)
    except DevDynError:
        raise
    except (ValueError, OverflowError) as error:
        is_about_seed = isinstance(error, OverflowError) or "seed" in str(error).lower()
        if seed < LEGACY_SEED_LIMIT or not is_about_seed:
            raise
    return reset(seed=seed % LEGACY_SEED_LIMIT)


class PolicyAdapter:
    """Adapts a ``Policy``, any object with ``act`` or ``predict``, or a plain function."""

    def __init__(self, policy: Any) -> None:
        self.policy = policy
        self._recurrent_state = None
        self._forward: Callable[[Any], Any] | None = None
        self._accepts_arrays, self._seed = False, 0
        if hasattr(policy, "act"):
            self.act = policy.act
        elif hasattr(policy, "predict"):
            self.act = self._predict
        elif is_torch_module(policy):
            self.act = self._call_module
        elif callable(policy) and not isinstance(policy, type):
            self.act = policy
        else:
            raise DevDynError(
                "A policy must be an object with act(observation) or predict(observation), "
                f"or a function of the observation, not {policy!r}."
            )
        reset = getattr(policy, "reset", None)
        self._takes_seed = reset is not None and "seed" in inspect.signature(reset).parameters

    def reset(self, seed: int) -> None:
        self._recurrent_state, self._seed = None, seed
        if self._takes_seed:
            call_with_seed(self.policy.reset, seed)
        elif hasattr(self.policy, "reset"):
            self.policy.reset()

    def _call_module(self, observation: Any) -> Any:
        """Call a PyTorch module with arrays if it accepts them, and otherwise with tensors."""
        if self._forward is not None:
            with disable_gradients():
                return convert_to_numpy(self._forward(observation))
        try:
            action = self.policy(observation)
        except Exception:
            if self._accepts_arrays:
                raise
            self._forward = wrap_module(self.policy)
            # The failed call may have advanced the module's state.
            self.reset(self._seed)
            return self._call_module(observation)
        self._accepts_arrays = True
        return convert_to_numpy(action)

    def _predict(self, observation: Any) -> Any:
        """Call ``predict`` as Stable-Baselines3 does: a state of None begins an episode."""
        action, self._recurrent_state = self.policy.predict(
            observation, state=self._recurrent_state, deterministic=True
        )
        return action


def iterate_steps(
    env: gym.Env, adapter: PolicyAdapter, seed: int, options: dict[str, Any] | None
) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield a reward and an info after the reset and after each step."""
    observation, info = call_with_seed(partial(env.reset, options=options), seed)
    adapter.reset(seed)
    yield 0.0, info
    step, act = env.step, adapter.act
    # A bare TaskEnv and a compiled policy each validate their inputs and outputs, in compiled code.
    is_compiled = getattr(act, "__func__", None) is CompiledPolicy.act
    needs_checks = not (is_compiled or type(env) is TaskEnv)
    action = None

    def check_observation() -> None:
        if not is_finite(observation):
            output = f"the observation {observation} at step {step_index}"
            raise build_env_error(env, output, "step" if step_index else "reset") from None

    def check_action() -> None:
        if not is_finite(action):
            raise build_action_error(adapter.policy, action, step_index) from None

    for step_index in range(MAX_STEPS):
        if needs_checks and not is_finite(observation):
            check_observation()
        try:
            action = act(observation)
            if needs_checks and type(action) is not int:
                check_action()
            observation, reward, terminated, truncated, info = step(action)
        except DevDynError:
            check_observation()
            check_action()
            raise
        if not math.isfinite(reward):
            raise build_env_error(env, f"the reward {reward} at step {step_index + 1}", "step")
        yield reward, info
        if terminated or truncated:
            return
    raise build_step_limit_error(env)


def build_step_limit_error(env: gym.Env) -> DevDynError:
    """Return the error for an episode of ``env`` that does not end."""
    hint = "Give the env a TimeLimit wrapper"
    if isinstance(env.unwrapped, TaskEnv):
        hint = f"Call end_life from {locate_hook(type(env.unwrapped.task), 'act')}"
    return DevDynError(f"An episode exceeded {MAX_STEPS:,} steps. {hint}.")
