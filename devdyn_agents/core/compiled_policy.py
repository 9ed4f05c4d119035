"""Policies whose step is a kernel, which evolution can fuse with a task's."""

import copy
import secrets
from functools import lru_cache
from typing import Any, Self

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import ArrayLike

from devdyn_agents.core.brain import Brain
from devdyn_agents.core.brain_checks import build_brain_error, check_brain
from devdyn_agents.core.gene_map import GeneMap
from devdyn_agents.core.policy import EnvSource, Policy
from devdyn_agents.core.policy_kernels import (
    NON_FINITE_OBSERVATION,
    CheckedPolicyState,
    PolicyState,
    initialize_policies,
    step_policies,
)
from devdyn_agents.core.snapshot import NetworkSnapshot
from devdyn_envs.common.errors import DevDynError, PluginError
from devdyn_envs.common.provenance import is_builtin_module
from devdyn_envs.common.validation import MAX_SEED, validate_seed
from devdyn_envs.core.finiteness import FIX_HINT, has_user_code
from devdyn_envs.core.hooks import check_hooks, locate_hook
from devdyn_envs.kernel import Batch, compile_kernel, get_batch_pointer, get_simd_width

FLOAT32 = np.dtype(np.float32)
_is_builtin_module = lru_cache(maxsize=64)(is_builtin_module)


class CompiledPolicy(Policy):
    """A policy whose step is a compiled kernel. It accepts one observation or a batch.

    In ``prepare``, a subclass either calls ``wire``, or sets ``brain`` and ``genes`` and
    overrides ``express``. The constructor's arguments are those of ``Policy``.
    """

    brain: Brain
    """The kernel that computes each step."""
    gene_map: GeneMap

    def __init__(
        self, env: EnvSource = None, genome: ArrayLike | None = None, **arguments: Any
    ) -> None:
        super().__init__(env, genome, **arguments)
        self._validate_brain()
        if self.brain.motors.length != self.motors.count:
            raise PluginError(
                f"The controller {self.name} cannot drive {self.motors}: its brain must have "
                f"{self.motors.count} motors, got {self.brain.motors.length}."
            )
        self._has_plain_actions = self.motors.is_plain
        self._clear_episode_state()

    @classmethod
    def check_class(cls) -> None:
        super().check_class()
        check_hooks(cls, CompiledPolicy, (), ["express"])

    def _validate_brain(self) -> None:
        cls = type(self)
        if not isinstance(getattr(self, "brain", None), Brain):
            raise PluginError(
                f"{locate_hook(cls, 'prepare')} sets no brain. Define prepare(self), and assign "
                "an instance of a Brain subclass to self.brain in it."
            )
        if cls.express is CompiledPolicy.express and not hasattr(self, "gene_map"):
            raise PluginError(
                f"{locate_hook(cls, 'prepare')} sets no gene_map. Call self.wire(brain, gene_map) "
                "in it, or define express(self, genomes)."
            )
        check_brain(self.brain)

    def _clear_episode_state(self) -> None:
        self._pending_resets: np.ndarray | bool = False
        """Under next-step autoreset, the robots whose envs reset during the next step."""
        self._seed: int | None = None
        self._batch: Batch[PolicyState] | None = None
        self._next_episode_index = 0
        self._episode_indices = np.zeros(0, np.int64)
        self._observation_shape: tuple[int, ...] | None = None
        """The observation shape of this episode, or None before its first step."""
        self._step_kernel: Any = None

    def wire(self, brain: Brain, gene_map: GeneMap) -> None:
        """Set the policy's kernel and genome mapping. Call this in ``prepare``.

        Args:
            brain: The kernel that computes each step.
            gene_map: Decodes a genome into the parameters of ``brain.birth``, and sets ``genes``.
        """
        self.brain, self.gene_map, self.genes = brain, gene_map, gene_map.genes

    def express(self, genomes: np.ndarray) -> np.ndarray:
        """Decode genomes into the parameters of ``Brain.birth``.

        Args:
            genomes: Float32 genes with shape ``(genome_count, genes)``.

        Returns:
            Float32 parameters with shape ``(genome_count, parameter_count)``.
        """
        return self.gene_map.express(genomes)

    def compute_parameters(self, genomes: np.ndarray) -> np.ndarray:
        """Return ``express(genomes)`` as contiguous float32, validated for a user's subclass."""
        parameters = np.ascontiguousarray(self.express(genomes), np.float32)
        if _is_builtin_module(type(self).__module__):
            return parameters
        if parameters.ndim != 2 or len(parameters) != len(genomes):
            raise PluginError(
                f"{locate_hook(type(self), 'express')} returned the shape {parameters.shape} for "
                f"genomes of the shape {genomes.shape}. Return one row for each genome."
            )
        if not np.isfinite(parameters).all():
            raise PluginError(
                f"The controller {self.name} produced a parameter = "
                f"{parameters[~np.isfinite(parameters)][0]}, from "
                f"{locate_hook(type(self), 'express')}. {FIX_HINT}"
            )
        return parameters

    def with_genome(self, genome: ArrayLike) -> Self:
        clone = object.__new__(type(self))
        vars(clone).update(vars(self), genome=self.validate_genomes(genome, 1), origin=None)
        clone._clear_episode_state()
        return clone

    def reset(self, seed: int | None = None, mask: ArrayLike | None = None) -> None:
        """Start a new episode.

        Args:
            seed: Robot ``i`` of a batch uses ``seed + i``. None continues from the last seed.
            mask: Bools with shape ``(batch_size,)``, to reset only those robots of a batch.

        Raises:
            DevDynError: If ``seed`` or ``mask`` is invalid, if both are passed, or if ``mask`` is
                passed before the first ``act``.
        """
        if mask is not None:
            if seed is not None:
                raise DevDynError(f"seed must be None when mask is given, got seed={seed!r}.")
            mask = self._validate_mask(mask)
            if mask.any():
                self._episode_indices += mask
                self._pending_resets = self._pending_resets & ~mask
                self._initialize_instances(np.where(mask, self._episode_indices, -1))
            return
        if seed is not None:
            self._seed, self._next_episode_index = validate_seed(seed), 0
        elif self._observation_shape is not None:
            self._next_episode_index = int(self._episode_indices.max()) + 1
        self._observation_shape, self._pending_resets = None, False

    def autoreset(self, envs: VectorEnv, done: ArrayLike) -> None:
        """Restart each robot when its env does. Call this after every ``envs.step``.

        Args:
            envs: The vector env, whose ``metadata["autoreset_mode"]`` says when it resets.
            done: That step's ``terminated | truncated``.
        """
        if not isinstance(envs, VectorEnv):
            raise DevDynError(f"envs must be a Gymnasium vector env, got {type(envs).__name__}.")
        done = self._validate_mask(done)
        mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        if mode is AutoresetMode.NEXT_STEP:
            # The policy still acts on an episode's last observation, and the env ignores that.
            self.reset(mask=np.broadcast_to(self._pending_resets, done.shape))
            self._pending_resets = done.copy()
        else:
            self.reset(mask=done)

    def _validate_mask(self, mask: ArrayLike) -> np.ndarray:
        mask = np.asarray(mask)
        if self._observation_shape is None:
            raise DevDynError("A reset mask requires a previous act() call to set the batch size.")
        if mask.dtype != bool or mask.shape != self._episode_indices.shape:
            raise DevDynError(
                f"mask must be {len(self._episode_indices)} bools, one for each robot, "
                f"got shape {mask.shape} and dtype {mask.dtype}."
            )
        return mask

    def act(self, observation: Any) -> np.ndarray:
        """Advance the policy by one step.

        Args:
            observation: Shape ``(sensors.count,)`` or ``(batch_size, sensors.count)``.

        Returns:
            A new array with one action, or with one for each row of a batch.

        Raises:
            DevDynError: If ``observation`` is not finite or has the wrong shape.
            PluginError: If a user's brain produces a non-finite value.
        """
        if not (
            type(observation) is np.ndarray
            and observation.dtype is FLOAT32
            and observation.shape == self._observation_shape
            and observation.flags.c_contiguous
        ):
            observation = self._validate_observation(observation)
        action = np.empty(self._action_shape, FLOAT32)
        if self._step_kernel is None:
            self._step_kernel = compile_kernel(step_policies, self._batch, observation, action)
        if status := self._step_kernel(self._batch_pointer, observation, action):
            raise self._build_step_error(status)
        return action if self._has_plain_actions else self.motors.convert(action)

    def _build_step_error(self, status: int) -> DevDynError:
        if status == NON_FINITE_OBSERVATION:
            return DevDynError("observation contains NaN or infinity. The policy did not step.")
        assert self._batch is not None
        states = (self._batch.get_lane(index).brain for index in range(self._batch.instance_count))
        errors = (build_brain_error(self.name, self.brain, state) for state in states)
        return next(filter(None, errors))

    def _validate_observation(self, value: ArrayLike) -> np.ndarray:
        """Return ``value`` as float32. An episode's first observation sets the batch size."""
        try:
            observation = np.asarray(value).astype(np.float32, order="C", casting="same_kind")
        except TypeError, ValueError:
            raise DevDynError(f"observation must be an array of numbers, got {value!r}.") from None
        shape = observation.shape
        if shape[-1:] != (self.sensors.count,) or len(shape) > 2 or not observation.size:
            raise DevDynError(
                f"This policy is for {self.sensors}, so observation must have "
                f"{self.sensors.count} readings for each robot, got shape {shape}."
            )
        if self._observation_shape is None:
            self._allocate_batch(shape, self._get_shared_brain() if shape[1:] else self.brain)
        elif shape != self._observation_shape:
            raise DevDynError(
                f"observation must have shape {self._observation_shape} within an episode, "
                f"got {shape}. Call reset() first."
            )
        return observation

    def _get_fused_brain(self, width: int) -> Brain:
        """Return the kernel for a CPU's fused loop with ``width`` lanes, with ``brain``'s bits."""
        return self.brain

    def _get_lesionable_brain(self) -> Brain:
        """Return a kernel with the parameters of ``brain``, which stores every synapse's weight."""
        return self.brain

    def _list_mirror_pairs(self, layers: list[list[str]]) -> list[tuple[str, str]]:
        """Pair each neuron with its mirror image. ``layers`` has the names in each hidden layer."""
        return [
            (names[index], names[-1 - index])
            for names in layers
            for index in range(len(names) // 2)
        ]

    def _get_shared_brain(self) -> Brain:
        """Return a kernel for batches in which every robot has ``genome``, with the same bits.

        A subclass may store its weights once, as settings, and not once for each lane.
        """
        return self.brain

    def _allocate_batch(self, shape: tuple[int, ...], brain: Brain) -> None:
        instance_count, width = (shape[0], get_simd_width()) if len(shape) == 2 else (1, 1)
        batch = self._batch
        if (
            batch is None
            or (batch.instance_count, batch.width) != (instance_count, width)
            or batch.kernel.brain is not brain
        ):
            cls = CheckedPolicyState if has_user_code(brain) else PolicyState
            self._batch = Batch(cls(brain, self.sensors.count), instance_count, width)
            self._batch_pointer, self._step_kernel = get_batch_pointer(self._batch), None
        if self._seed is None:
            self._seed = secrets.randbelow(MAX_SEED)
        self._observation_shape, self._action_shape = shape, (*shape[:-1], self.motors.count)
        self._episode_indices = np.full(instance_count, self._next_episode_index)
        self._initialize_instances(self._episode_indices)

    def _start_batch(self, genomes: np.ndarray | None, seeds: np.ndarray) -> None:
        """Start an episode for each of ``seeds``, with its row of ``genomes`` if there are any."""
        brain = self._get_shared_brain() if genomes is None else self.brain
        self._allocate_batch((len(seeds), self.sensors.count), brain)
        self._initialize_instances(np.zeros(len(seeds), np.int64), genomes, seeds)

    def _initialize_instances(
        self,
        episode_indices: np.ndarray,
        genomes: np.ndarray | None = None,
        seeds: np.ndarray | None = None,
    ) -> None:
        if seeds is None:
            assert self._seed is not None
            seeds = np.arange(self._seed, self._seed + len(episode_indices))
        parameters = self.compute_parameters(self.genome[None] if genomes is None else genomes)
        arguments = seeds, episode_indices, parameters
        compile_kernel(initialize_policies, self._batch, *arguments)(
            self._batch_pointer, *arguments
        )

    def _get_first_state(self) -> PolicyState:
        if self._observation_shape is None:
            self._allocate_batch((self.sensors.count,), self.brain)
        assert self._batch is not None
        return self._batch.get_lane()

    def mark(self) -> None:
        self._get_first_state().brain.mark()

    def measures(self) -> tuple[float, float]:
        return self._get_first_state().brain.measures()

    def snapshot(self) -> NetworkSnapshot | None:
        """Return the current state of the network: in a batch, that of the first robot."""
        state = self._get_first_state()
        return state.brain.snapshot(list(state.observation))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_step_kernel": None, "_batch_pointer": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._batch_pointer = self._batch and get_batch_pointer(self._batch)

    def __copy__(self) -> Self:
        return copy.deepcopy(self)


def freeze_genome[AnyPolicy](policy: AnyPolicy) -> AnyPolicy:
    """Return ``policy``, or a faster copy that must not be evaluated with any other genome."""
    if not isinstance(policy, CompiledPolicy) or policy._get_shared_brain() is policy.brain:
        return policy
    clone = policy.with_genome(policy.genome)
    clone.brain, clone.origin = policy._get_shared_brain(), policy.origin
    return clone
