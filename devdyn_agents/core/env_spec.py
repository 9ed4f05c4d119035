"""The observation and action specs of an env, which a controller is built from."""

from dataclasses import asdict, replace
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.vector import VectorEnv
from pydantic import TypeAdapter

from devdyn_agents.core.action_spec import MotorLayout
from devdyn_envs.common.errors import DevDynError, collapse_whitespace, make_unknown_name_error
from devdyn_envs.common.registry import load_installed_plugins
from devdyn_envs.common.sensors import FeedbackLayout, SensorLayout
from devdyn_envs.core.task import Task
from devdyn_envs.core.task_names import resolve_env_id


class EnvSpec(NamedTuple):
    """An env's observation spec and action spec, and its id if it runs a DevDyn task."""

    sensors: SensorLayout
    motors: MotorLayout
    task_id: str | None = None

    def __str__(self) -> str:
        motors = "" if self.motors == MotorLayout() else f", and {self.motors}"
        # A DiscreteChoice has a name for each motor, whereas that mode has 3 ** count motors.
        is_discrete = self.motors.first_choice is not None
        has_mode = self.task_id and is_discrete and len(self.motors.names) != self.motors.count
        return f"{self.sensors}{motors}" + (" (action_mode='discrete')" if has_mode else "")

    def check_env(self, env: gym.Env, subject: str) -> None:
        """Raise unless ``env`` has these specs. The error starts with ``subject``.

        Sensors and actions may be renamed, but a name that both sides have must have one index.
        """
        actual = describe_env(env)
        if (self.sensors, self.motors) != (actual.sensors, actual.motors):
            raise DevDynError(f"{subject} for {self}, but the env has {actual}.")
        for label, expected_names, actual_names in (
            ("sensor", self.sensors.names, actual.sensors.names),
            ("action", self.motors.names, actual.motors.names),
        ):
            indices = {name: index for index, name in enumerate(actual_names)}
            for index, name in enumerate(expected_names):
                if indices.get(name, index) != index:
                    raise DevDynError(
                        f"{subject} for an env whose {label} {name!r} has index {index}, but in "
                        f"this env it has index {indices[name]}. Restore the task's order of "
                        f"{label}s, or evolve the policy again."
                    )


def encode_layout(layout: SensorLayout | MotorLayout) -> dict[str, Any]:
    """Return ``layout`` for a file's header, with ``names`` only if it has some."""
    return asdict(layout) | ({"names": layout.names} if layout.names else {})


def encode_sensors(sensors: SensorLayout) -> dict[str, Any]:
    """Return ``sensors`` for a file's header, with ``mirrored`` only where it is not implied."""
    fields = encode_layout(sensors)
    if sensors.mirrored == (sensors.kind != "other"):
        del fields["mirrored"]
    return fields


def decode_sensors(fields: dict[str, Any]) -> SensorLayout:
    """Invert ``encode_sensors``. In format version 1, any kind but ``other`` implies mirrored."""
    implied = {"mirrored": fields.get("kind") != "other"}
    cls = FeedbackLayout if "options" in fields else SensorLayout
    return TypeAdapter(cls).validate_python(implied | fields)


def make_env(env_id: str, /, **arguments: Any) -> gym.Env:
    """Return ``gymnasium.make(env_id, **arguments)``. Errors suggest the closest known id."""
    load_installed_plugins()
    env_id = resolve_env_id(env_id)
    if ":" not in env_id and env_id not in gym.registry:
        family = env_id.lower().partition("-v")[0]
        task_ids = [
            name for name, spec in gym.registry.items() if "devdyn" in str(spec.entry_point)
        ]
        other_versions = [
            name for name, spec in gym.registry.items() if spec.name.lower() == family
        ]
        raise make_unknown_name_error("task", env_id, other_versions or task_ids)
    try:
        return gym.make(env_id, **arguments)
    except DevDynError, MemoryError:
        raise
    except Exception as error:
        raise DevDynError(f"Cannot make {env_id}: {collapse_whitespace(error)}") from error


def describe_env(env: str | gym.Env | VectorEnv | SensorLayout | EnvSpec | None) -> EnvSpec:
    """Return the specs of an env.

    Args:
        env: An env, a vector env or an env id. A ``SensorLayout`` implies two motors, and None
            the specs of the T maze.

    Returns:
        The specs of the outermost wrapper.

    Raises:
        DevDynError: If ``env`` has another type, or a space that controllers do not support.
    """
    if isinstance(env, EnvSpec):
        return env
    if env is None or isinstance(env, SensorLayout):
        return EnvSpec(env or SensorLayout(mirrored=True), MotorLayout())
    if isinstance(env, str):
        with make_env(env) as instance:
            return describe_env(instance)
    if not isinstance(env, gym.Env | VectorEnv):
        raise DevDynError(
            f"env must be an env, an env id or a SensorLayout, got {type(env).__name__}. "
            "Pass a genome as genome=."
        )
    prefix = "single_" if isinstance(env, VectorEnv) else ""
    observation_space = getattr(env, f"{prefix}observation_space")
    action_space = getattr(env, f"{prefix}action_space")
    # A SyncVectorEnv holds its sub-envs in the attribute envs.
    base_env = getattr(env.unwrapped, "envs", [env])[0].unwrapped
    task_id, sensors = getattr(base_env, "task_id", None), getattr(base_env, "sensors", None)
    if not isinstance(observation_space, gym.spaces.Box) or len(observation_space.shape) != 1:
        raise DevDynError(
            f"The observation space must be a flat Box, got {observation_space}. "
            "Apply Gymnasium's FlattenObservation wrapper."
        )
    if not (isinstance(sensors, SensorLayout) and observation_space.shape == (sensors.count,)):
        sensors = SensorLayout(observation_space.shape[0], 0, "other")
    motors, task = MotorLayout.from_space(action_space), getattr(base_env, "task", None)
    if isinstance(task, Task) and task.action_spec != Task.action_spec:
        motors = replace(motors, names=task.action_spec.names)
    return EnvSpec(sensors, motors, task_id)
