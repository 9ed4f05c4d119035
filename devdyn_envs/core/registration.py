"""The task registry, and the registration of its ids with Gymnasium."""

from pkgutil import resolve_name
from typing import Any, Self

import gymnasium as gym

from devdyn_envs.common.errors import DevDynError, collapse_whitespace
from devdyn_envs.common.provenance import is_builtin_module
from devdyn_envs.common.registry import Registry
from devdyn_envs.core.construction import build_task, check_task_class
from devdyn_envs.core.task import Task

ENTRY_POINT = "devdyn_envs.core.env:TaskEnv"
tasks: Registry[type[Task]] = Registry("task")


class PluginTaskId(str):
    """A plugin's env id, which is a string in JSON and is pickled with its task class.

    The workers of an async vector env never ran the plugin, so they cannot look the id up.
    """

    task: type[Task] | str

    def __new__(cls, env_id: str, task: type[Task] | str) -> Self:
        self = super().__new__(cls, env_id)
        self.task = task
        return self

    def __reduce__(self) -> tuple:
        return PluginTaskId, (str(self), self.task)


def register(env_id: str, task: type[Task] | str) -> None:
    """Register a task for ``gymnasium.make``, ``make_vec``, evolution and the command line.

    Args:
        env_id: A Gymnasium id that no other library or task has registered.
        task: A subclass of ``Task``, or ``"module:name"`` for one to import on first use.

    Raises:
        DevDynError: If ``env_id`` is malformed or already registered.
        PluginError: If ``task`` is not a valid task class.
    """
    if not isinstance(task, str):
        check_task_class(task)
    if spec := gym.registry.get(env_id):
        if spec.entry_point != ENTRY_POINT:
            raise DevDynError(
                f"env_id={env_id!r} is already registered with Gymnasium, for "
                f"{spec.entry_point}. Choose another id."
            )
        # This raises unless the task is the same definition, executed again.
        tasks.add(env_id, task)
        del gym.registry[env_id]
    is_builtin = isinstance(task, str) and is_builtin_module(task)
    try:
        gym.register(
            env_id,
            entry_point=ENTRY_POINT,
            vector_entry_point="devdyn_envs.core.vector_factory:make_vector_env",
            kwargs={"task": env_id if is_builtin else PluginTaskId(env_id, task)},
            # The env checks call order and actions itself, in a fraction of these wrappers' time.
            order_enforce=False,
            disable_env_checker=True,
        )
    except gym.error.Error as error:
        raise DevDynError(
            f"Cannot register env_id={env_id!r}: {collapse_whitespace(error)}"
        ) from None
    if not spec:
        tasks.add(env_id, task)


def make_task(task: type[Task] | str, arguments: dict[str, Any]) -> tuple[str, Task]:
    """Return the env id or class name of ``task``, and an instance with ``arguments``."""
    if isinstance(task, PluginTaskId):
        cls = resolve_name(task.task) if isinstance(task.task, str) else task.task
    else:
        cls = tasks[task] if isinstance(task, str) else task
    check_task_class(cls)
    name = str(task) if isinstance(task, str) else tasks.get_name(cls) or cls.__name__
    return name, build_task(cls, cls.Arguments.parse(name, arguments))
