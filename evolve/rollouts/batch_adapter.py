"""One interface for every kind of policy that takes batches, and the checks of its actions."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_agents import BatchedPolicy, Brain, CompiledPolicy, Policy
from devdyn_agents.core.tensors import convert_to_numpy, is_torch_module, wrap_module
from devdyn_agents.heuristics import HeuristicPolicy
from devdyn_envs.common.errors import DevDynError, PluginError
from devdyn_envs.core.hooks import locate_function
from evolve.rollouts.diagnostics import FIX_HINT
from evolve.rollouts.policy_adapter import PolicyAdapter, call_with_seed
from evolve.rollouts.resolution import RandomPolicy

SINGLE_EPISODE_POLICIES = HeuristicPolicy, RandomPolicy
"""The built-in policies that take no batches."""
INTEGER_SPACES = gym.spaces.Discrete, gym.spaces.MultiDiscrete


def _find_override(policy: Policy, base: type[Policy], names: tuple[str, ...]) -> str | None:
    for name in names:
        if getattr(getattr(policy, name), "__func__", None) is not getattr(base, name):
            return name
    return None


def find_policy_obstacle(policy: object) -> str | None:
    """Return why the vector route would bypass a method of ``policy``, or None."""
    name = None
    if isinstance(policy, BatchedPolicy):
        name = _find_override(policy, BatchedPolicy, ("act", "reset", "mark", "measures"))
    elif isinstance(policy, Policy):
        base = CompiledPolicy if isinstance(policy, CompiledPolicy) else Policy
        name = _find_override(policy, base, ("mark", "measures"))
    return name and f"the policy overrides {name}()"


class BatchAdapter:
    """Steps a policy through one batch of episodes, which start together.

    Args:
        policy: A ``BatchedPolicy``, or any policy of ``PolicyAdapter`` that takes batches.
        genomes: A row for each episode, or None to use the policy itself.
        seeds: Each episode's seed, with shape ``(batch_size,)``.
        action_space: The action space of one env.
    """

    def __init__(
        self, policy: Any, genomes: np.ndarray | None, seeds: np.ndarray, action_space: gym.Space
    ) -> None:
        self._row_count, self._action_space, self._seeds = len(seeds), action_space, seeds
        self._policy, self._recurrent_state = policy, None
        self._episode_start = np.ones(len(seeds), bool)
        self._act: Callable[[Any], Any]
        self._compiled_policy: CompiledPolicy | None = None
        self._shape = None if action_space.shape is None else (len(seeds), *action_space.shape)
        self._dtype_kinds = "iu" if isinstance(action_space, INTEGER_SPACES) else "fiub"
        if isinstance(policy, BatchedPolicy):
            genomes = np.tile(policy.genome, (len(seeds), 1)) if genomes is None else genomes
            self._act = self._function = policy._copy_for_batch(genomes, seeds.copy()).act_batch
            return
        is_compiled = isinstance(policy, CompiledPolicy)
        if genomes is not None and (
            not is_compiled or _find_override(policy, CompiledPolicy, ("act", "reset"))
        ):
            raise DevDynError(
                f"genomes with num_envs need a BatchedPolicy, but policy={policy!r} has one genome "
                "for all rows."
            )
        if is_compiled:
            policy = self._compiled_policy = policy.with_genome(policy.genome)
        self._act = self._function = PolicyAdapter(policy).act
        if not hasattr(policy, "act") and hasattr(policy, "predict"):
            self._act, self._function = self._predict, policy.predict
            self._takes_episode_start = "episode_start" in _get_parameters(policy.predict)
        elif not hasattr(policy, "act") and is_torch_module(policy):
            self._act, self._function = wrap_module(policy), policy.forward
        self._reset_policy(policy)
        if is_compiled:
            policy._start_batch(genomes, seeds)

    def _reset_policy(self, policy: Any) -> None:
        if (reset := getattr(policy, "reset", None)) is None:
            return
        parameters = _get_parameters(reset)
        if "mask" in parameters and parameters["mask"].default is inspect.Parameter.empty:
            reset = partial(reset, mask=np.ones(self._row_count, bool))
        if "seed" in parameters:
            call_with_seed(reset, int(self._seeds[0]))
        else:
            reset()

    def _predict(self, observations: Any) -> Any:
        keywords = {"episode_start": self._episode_start} if self._takes_episode_start else {}
        actions, self._recurrent_state = self._policy.predict(
            observations, state=self._recurrent_state, deterministic=True, **keywords
        )
        self._episode_start = np.zeros(self._row_count, bool)
        return actions

    def act(self, observations: Any) -> Any:
        """Return the policy's actions, as an array of the batched action space's shape."""
        try:
            actions = self._act(observations)
        except Exception as error:
            error.add_note(f"The policy was given a batch of {self._row_count:,} observations.")
            raise
        if type(actions) is not np.ndarray:
            if self._shape is None:
                return actions
            try:
                actions = np.asarray(convert_to_numpy(actions))
            except (TypeError, ValueError, RuntimeError) as error:
                raise self._build_shape_error(f"a {type(actions).__name__} of arrays") from error
        if actions.shape != self._shape or actions.dtype.kind not in self._dtype_kinds:
            raise self._build_shape_error(f"shape {actions.shape} and dtype {actions.dtype}")
        return actions

    def check_actions(self, actions: Any, step_index: int) -> None:
        """Raise if a row of ``actions`` is not finite, or is outside a discrete action space."""
        space = self._action_space
        if isinstance(space, gym.spaces.Discrete):
            is_valid = (actions >= space.start) & (actions < space.start + space.n)
            problem = f"is not in {space}"
            hint = "Make it return valid indices."
        elif isinstance(actions, np.ndarray):
            is_valid, problem, hint = np.isfinite(actions), "contains NaN or infinity", FIX_HINT
        else:
            return
        if not is_valid.all():
            row = np.argwhere(~is_valid)[0, 0]
            raise PluginError(
                f"The controller {self._get_name()} produced the action {actions[row]} in "
                f"row {row} (seed {self._seeds[row]}) at step {step_index}, which {problem}, "
                f"from {locate_function(self._function)}. {hint}"
            ) from None

    def mark_rows(self, rows: np.ndarray) -> None:
        """Apply ``Policy.mark`` to ``rows``. Only a compiled policy has a baseline to record."""
        for brain in self._get_brains(rows):
            brain.mark()

    def measure_rows(self, rows: np.ndarray) -> Any:
        """Return the two values of ``Policy.measures``, as numbers or as arrays over ``rows``."""
        brains = self._get_brains(rows)
        return np.array([brain.measures() for brain in brains]).T if brains else (1.0, 0.0)

    def _get_brains(self, rows: np.ndarray) -> list[Brain]:
        batch = self._compiled_policy and self._compiled_policy._batch
        return [batch.get_lane(row).brain for row in rows.tolist()] if batch else []

    def _build_shape_error(self, actual: str) -> PluginError:
        is_integer = isinstance(self._action_space, INTEGER_SPACES)
        return PluginError(
            f"For a batch of {self._row_count:,} observations and the action space "
            f"{self._action_space}, the controller {self._get_name()} must return "
            f"{'integers' if is_integer else 'numbers'} of shape {self._shape}, got {actual}, from "
            f"{locate_function(self._function)}."
        )

    def _get_name(self) -> str:
        policy = self._policy
        return getattr(policy, "name", None) or getattr(policy, "__name__", type(policy).__name__)


def _get_parameters(function: Callable) -> Any:
    return inspect.signature(function).parameters
