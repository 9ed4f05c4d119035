"""The base class of the single env and the vector env."""

import secrets
from dataclasses import replace
from typing import Any

import numpy as np

from devdyn_envs.common.errors import DevDynError, make_unknown_name_error
from devdyn_envs.common.validation import MAX_SEED
from devdyn_envs.core.construction import build_task
from devdyn_envs.core.env_kernels import KEEP_SEED, EnvState, make_env_state, reset_envs
from devdyn_envs.core.finiteness import build_task_error
from devdyn_envs.core.hooks import locate_class
from devdyn_envs.core.registration import make_task
from devdyn_envs.core.seeding import EpisodePCG64
from devdyn_envs.core.spaces import has_same_spaces, make_action_spec, make_sensor_layout
from devdyn_envs.core.state_arrays import list_states
from devdyn_envs.core.task import Task
from devdyn_envs.kernel import Batch, compile_kernel, get_batch_pointer
lazy from devdyn_envs.rendering.theme import get_theme
lazy from devdyn_envs.rendering.viewer import Viewer

RENDER_FPS = 60
FLOAT32 = np.dtype(np.float32)
TRANSIENT_ATTRIBUTES = "_batch_pointer", "_reset_kernel", "_step_kernel", "_viewers", "_counters"
"""The attributes that are not pickled or copied."""


def build_non_finite_action_error(label: str, action: Any) -> DevDynError:
    return DevDynError(f"{label} contains NaN or infinity, got {action}. No env was stepped.")


class TaskEnvBase:
    """The state memory, seeding and viewers of the envs of one task."""

    metadata: dict[str, Any]
    spec: Any
    _np_random: np.random.Generator | None
    _np_random_seed: int | None
    _render_theme = "dark"

    def _init_task(
        self,
        task: type[Task] | str,
        arguments: dict[str, Any],
        render_mode: str | None,
        env_count: int,
        width: int,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise make_unknown_name_error("render mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.task_id, instance = make_task(task, arguments)
        self.sensors, self._action_spec = make_sensor_layout(instance), make_action_spec(instance)
        self._sensor_count = self.sensors.count
        self._has_been_reset = False
        self.task = instance
        self._set_batch(Batch(make_env_state(instance), env_count, width))

    def _set_batch(self, batch: Batch[EnvState]) -> None:
        """Run the task of ``batch``, and rebuild the ``TRANSIENT_ATTRIBUTES`` for its memory."""
        self._batch = batch
        self._batch_pointer = get_batch_pointer(batch)
        self._reset_kernel: Any = None
        self._step_kernel: Any = None
        self._viewers: list[Viewer] = []
        row = batch.layout.members["seed_low"].row
        self._counters = batch._blocks[:, row : row + 3]
        """A view of each lane's ``seed_low``, ``seed_high`` and ``episode_count``."""

    def _make_batch(self, task: Task) -> Batch[EnvState]:
        return Batch(make_env_state(task), self._batch.instance_count, self._batch.width)

    def _replace_batch(self, batch: Batch[EnvState]) -> None:
        """Switch to ``batch``, with the same seeds, episode counts and viewers."""
        counters, viewers = self._counters, self._viewers
        self._set_batch(batch)
        self._counters[:], self._viewers = counters, viewers
        bit_generator = self._np_random and self._np_random.bit_generator
        if isinstance(bit_generator, EpisodePCG64) and bit_generator.counters is counters:
            bit_generator.counters = self._counters
        self._bind_viewers()

    def set_arguments(self, **arguments: Any) -> None:
        """Change task arguments, from each env's next episode. Running episodes are unaffected.

        Args:
            **arguments: Fields of the task's ``Arguments``. The others keep their values.

        Raises:
            DevDynError: If an argument is invalid, or would change the observation space, the
                meaning of its items or the action space. Nothing is changed then.
        """
        current = self.settings
        values = {name: getattr(current, name) for name in current.model_fields_set} | arguments
        task = build_task(type(self.task), current.parse(self.task_id, values))
        if not has_same_spaces(task, self.task):
            changes = ", ".join(
                f"{name}={value!r}"
                for name, value in arguments.items()
                if getattr(task.settings, name) != getattr(current, name)
            )
            raise DevDynError(
                f"set_arguments cannot change the observation or action space, got {changes}. "
                "Make a new env."
            )
        if task.settings != current:
            self._set_task(task)
        if self.spec is not None:
            self.spec = replace(self.spec, kwargs=self.spec.kwargs | arguments)

    def _set_task(self, task: Task) -> None:
        """Make ``task`` the task of all episodes that start from now on."""
        self.task = task

    @property
    def settings(self) -> Any:
        """The arguments of new episodes, as a frozen instance of its ``Arguments``."""
        return self.task.settings

    @property
    def np_random(self) -> np.random.Generator:
        """The generator whose state determines the episodes of the next unseeded ``reset``."""
        if self._np_random is None:
            # Gymnasium would draw 128 bits, which reset() does not accept as a seed.
            self._seed_generator(secrets.randbelow(MAX_SEED // 2))
        assert self._np_random is not None
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator):
            raise DevDynError(f"np_random must be a numpy.random.Generator, got {generator!r}.")
        self._detach_generator()
        self._np_random, self._np_random_seed = generator, -1
        self._attach_generator()

    @property
    def np_random_seed(self) -> int:
        """The seed that replays the episodes from the first, or -1 after ``np_random`` is set."""
        _ = self.np_random
        assert self._np_random_seed is not None
        return self._np_random_seed

    def _seed_generator(self, seed: int, assign_seeds: bool = True) -> None:
        """Replace ``np_random``. With ``assign_seeds``, lane ``i`` also gets ``seed + i``."""
        self._detach_generator()
        bit_generator = EpisodePCG64(seed)
        bit_generator.counters, bit_generator.env_count = self._counters, self._batch.instance_count
        self._np_random, self._np_random_seed = np.random.Generator(bit_generator), seed
        if assign_seeds:
            offsets = np.arange(self._counters[:, 0].size, dtype=np.uint64)
            seeds = seed + offsets.reshape(len(self._counters), -1)
            rows = [seeds & 0xFFFFFFFF, seeds >> 32, np.zeros_like(seeds)]
            self._counters[:] = np.stack(rows, axis=1)

    def _detach_generator(self) -> None:
        """Give ``np_random`` a copy of the counters, since a caller may still reference it."""
        bit_generator = self._np_random and self._np_random.bit_generator
        if isinstance(bit_generator, EpisodePCG64) and bit_generator.counters is self._counters:
            bit_generator.counters = self._counters.copy()

    def _attach_generator(self) -> bool:
        """Load the counters of ``np_random``. Return False if it has none for this env count."""
        bit_generator, env_count = self.np_random.bit_generator, self._batch.instance_count
        if not isinstance(bit_generator, EpisodePCG64) or bit_generator.env_count != env_count:
            return False
        if bit_generator.counters is not self._counters:
            bit_generator.attach_counters(self._counters, env_count)
        return True

    def _choose_seeds(self, seed: int | None) -> np.ndarray:
        """Return the ``seeds`` of ``reset_envs`` for the ``seed`` of ``reset``."""
        lane_count, env_count = len(self._counters) * self._batch.width, self._batch.instance_count
        if seed is not None and seed > MAX_SEED:
            # Such a seed may not fit the int64 items of the result.
            self._seed_generator(seed)
        elif seed is not None:
            self._seed_generator(seed, assign_seeds=False)
            return np.arange(seed, seed + lane_count)
        seeds = np.full(lane_count, KEEP_SEED)
        if not self._attach_generator():
            seeds[:env_count] = self.np_random.integers(MAX_SEED, size=env_count)
        return seeds

    def _abort_episodes(self) -> DevDynError:
        """Require a reset after the task has produced NaN or infinity, and return the error."""
        self._has_been_reset = False
        states = (state for batch in self._list_batches() for state in list_states(batch))
        errors = (build_task_error(self.task_id, type(self.task), state) for state in states)
        return next(filter(None, errors))

    def _reset_lanes(self, seeds: np.ndarray, scenario: int, options: np.ndarray) -> np.ndarray:
        """Run ``reset_envs``, and return observations of shape (env count, sensor count)."""
        observations = np.empty((self._batch.instance_count, self._sensor_count), FLOAT32)
        arguments = (seeds, scenario, options, observations)
        if self._reset_kernel is None:
            self._reset_kernel = compile_kernel(reset_envs, self._batch, *arguments)
        if not self._reset_kernel(self._batch_pointer, *arguments):
            raise self._abort_episodes()
        self._has_been_reset = True
        return observations

    def _check_has_pose(self) -> None:
        if not self.task.has_pose():
            raise DevDynError(
                f"The task {self.task_id} has no pose. Define position(self), which returns x and "
                f"y, in {locate_class(type(self.task))}."
            )

    def _list_batches(self) -> list[Batch]:
        return [self._batch]

    def _list_states(self) -> list[Task]:
        """Return a live view of each env's task."""
        return list_states(self._batch)

    def set_render_theme(self, theme: str) -> None:
        """Choose the colours of the following frames.

        Args:
            theme: ``"dark"``, which is the default, or ``"light"``, for print.

        Raises:
            DevDynError: If ``theme`` is unknown.
        """
        colours, self._render_theme = get_theme(theme), theme
        for viewer in self._viewers:
            viewer.set_theme(colours)

    def _get_viewers(self) -> list[Viewer]:
        if not self._viewers and self.render_mode:
            theme = get_theme(self._render_theme)
            self._viewers = [Viewer(self.task_id, state, theme) for state in self._list_states()]
        return self._viewers

    def _bind_viewers(self) -> None:
        if self._viewers:
            for viewer, state in zip(self._viewers, self._list_states(), strict=True):
                viewer.set_state(state)

    def _close_viewers(self) -> None:
        for viewer in self._viewers:
            viewer.close()
        self._viewers = []

    def _check_not_argument(self, name: str) -> None:
        if name == "settings" or name in type(self.settings).model_fields:
            example = "name" if name == "settings" else name
            raise DevDynError(
                f"Task arguments are frozen during an episode, so {name} cannot be assigned. Call "
                f"env.unwrapped.set_arguments({example}=...), which applies from the next episode."
            )

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and "task" in vars(self):
            self._check_not_argument(name)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(TRANSIENT_ATTRIBUTES)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._set_batch(self._batch)
        if self._np_random is not None:
            self._attach_generator()
