"""Construction of a task, with checks of a user's class and of the state that it declares."""

import inspect
import traceback
from typing import Any

from devdyn_envs.common.errors import PluginError, make_plugin_error
from devdyn_envs.common.provenance import is_builtin_module
from devdyn_envs.common.settings import Settings
from devdyn_envs.core.actions import ContinuousActions, DiscreteChoice
from devdyn_envs.core.hooks import (
    accepts_arguments,
    build_missing_init_error,
    check_hooks,
    check_hooks_not_shadowed,
    check_removed_hooks,
    format_signature,
    locate_class,
    locate_hook,
)
from devdyn_envs.core.task import Task, Trial

REQUIRED_HOOKS = "begin", "sense", "act"
OPTIONAL_HOOKS = (
    *("credit", "position", "pose", "goal", "backdrop", "scene", "expected_steps", "schedule"),
    *("encode_options", "Arguments", "trial", "generations", "has_milestone", "mirror_symmetric"),
    *("action_spec", "supports_goal_reward"),
)
REMOVED_HOOKS = "start", "observe", "advance", "read_options"


def check_task_class(cls: object) -> None:
    """Raise a ``PluginError`` unless ``cls`` is a task with valid hooks and ``Arguments``."""
    if not (isinstance(cls, type) and issubclass(cls, Task)):
        raise PluginError(f"task must be a subclass of devdyn_envs.Task, got {cls!r}.")
    if is_builtin_module(cls.__module__):
        return
    if not isinstance(cls.action_spec, ContinuousActions | DiscreteChoice):
        raise PluginError(
            f"action_spec of {locate_class(cls)} must be a ContinuousActions or a DiscreteChoice, "
            f"such as {Task.action_spec}, got {cls.action_spec!r}."
        )
    parameter_names = {"act": cls.action_spec.parameter_names}
    check_hooks(cls, Task, REQUIRED_HOOKS, OPTIONAL_HOOKS, parameter_names=parameter_names)
    _check_act_signature(cls)
    check_removed_hooks(cls, REMOVED_HOOKS)
    if "reward_mode" not in getattr(cls.Arguments, "model_fields", ()):
        raise _build_arguments_error(cls, "reward_mode")
    for base in cls.__mro__:
        # A built-in base class, such as MazeTask, lists the hooks that it adds.
        if hooks := vars(base).get("_required_hooks"):
            check_hooks(cls, base, hooks, ())


def _check_act_signature(cls: type[Task]) -> None:
    spec, act = cls.action_spec, inspect.getattr_static(cls, "act")
    is_valid = accepts_arguments(act, 1 + len(spec.parameter_names))
    if is_valid and inspect.isfunction(act) and spec is not Task.action_spec:
        # Actions are passed by position, so the spec's names in another order would be swapped.
        parameters = list(inspect.signature(act).parameters)[1:]
        is_valid = all(
            parameters.index(name) == index
            for index, name in enumerate(spec.parameter_names)
            if name in parameters
        )
    if not is_valid:
        raise PluginError(
            f"{locate_hook(cls, 'act')} does not match action_spec={spec}. Define "
            f"{format_signature(cls, 'act', spec.parameter_names)}, or change the class's "
            "action_spec."
        )


def build_task(cls: Any, settings: Settings) -> Task:
    """Return ``cls(settings)``, or raise a ``PluginError`` for a mistake in its ``__init__``."""
    if is_builtin_module(cls.__module__):
        return cls(settings)
    base = _get_builtin_base(cls)
    base_arguments = "settings, SensorLayout(sensor_count, 0)" if base is Task else "settings"
    if cls.__init__ is Task.__init__:
        raise PluginError(
            f"{locate_class(cls)} declares no sensors. Define __init__(self, settings), and begin "
            f"it with super().__init__({base_arguments})."
        )
    task = cls.__new__(cls)
    try:
        task.__init__(settings)
    except (TypeError, AttributeError) as error:
        if (
            isinstance(error, AttributeError)
            and error.obj is settings
            and _is_raised_by_builtin(error)
        ):
            raise _build_arguments_error(cls, str(error.name)) from error
        message = str(make_plugin_error(locate_hook(cls, "__init__"), error))
        if "observation" not in vars(task):
            message += (
                f". Define __init__(self, settings), and begin it with "
                f"super().__init__({base_arguments})."
            )
        raise PluginError(message) from error
    if not {"settings", "observation", "events"} <= vars(task).keys():
        raise build_missing_init_error(cls, base_arguments)
    _check_task_instance(task)
    return task


def _check_task_instance(task: Task) -> None:
    cls = type(task)
    check_hooks_not_shadowed(task, (*REQUIRED_HOOKS, "credit", "position"))
    class_values = {"mirror_symmetric": task.sensors.mirrored, "action_spec": cls.action_spec}
    for name, expected in class_values.items():
        if vars(task).get(name, expected) != expected:
            raise PluginError(
                f"{locate_hook(cls, '__init__')} assigns self.{name}, which DevDyn reads from the "
                "class. Make it a class attribute."
            )
    is_continuous = isinstance(cls.action_spec, ContinuousActions)
    if task.sensors.mirrored and not (is_continuous and cls.action_spec.count == 2):
        raise PluginError(
            f"{locate_class(cls)} is declared mirror-symmetric, which requires 2 actions to swap, "
            f"both continuous, got action_spec={cls.action_spec}. Remove the declaration."
        )
    if not isinstance(task.trial, Trial):
        raise PluginError(
            f"trial of {locate_class(cls)} must be a Trial, such as Trial(lifetimes=4), "
            f"got {task.trial!r}."
        )


def _is_raised_by_builtin(error: Exception) -> bool:
    """Return whether the innermost ``__init__`` in the traceback of ``error`` is DevDyn's."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    modules = [
        frame.f_globals.get("__name__") for frame in frames if frame.f_code.co_name == "__init__"
    ]
    return bool(modules) and is_builtin_module(modules[-1])


def _get_builtin_base(cls: type[Task]) -> Any:
    return next(base for base in cls.__mro__ if is_builtin_module(base.__module__))


def _build_arguments_error(cls: type[Task], field: str) -> PluginError:
    expected = _get_builtin_base(cls).Arguments.__qualname__
    return PluginError(
        f"The Arguments of {locate_class(cls)} have no field {field!r}. "
        f"Declare them as class Arguments({expected})."
    )
