"""DevDyn's tasks. Importing this package registers them with Gymnasium."""

__devdyn_builtin__ = True

from devdyn_envs.common.errors import (
    DevDynError,
    DeviceError,
    FileFormatError,
    KernelError,
    OutputConflictError,
    PluginError,
    WorkerError,
)
from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.common.settings import Range, Settings, like, range_setting, setting
from devdyn_envs.core.actions import ContinuousActions, DiscreteChoice
from devdyn_envs.core.checker import check_task
from devdyn_envs.core.env import TaskEnv
from devdyn_envs.core.execution_modes import runs_in_python, runs_per_block, runs_per_robot
from devdyn_envs.core.registration import register, tasks
from devdyn_envs.core.task import Task, TaskSettings, Trial
from devdyn_envs.core.vector_env import TaskVectorEnv
from devdyn_envs.core.wrappers import FillInfo
from devdyn_envs.plugin_files import load_plugin

__all__ = [
    "ContinuousActions",
    "DevDynError",
    "DeviceError",
    "DiscreteChoice",
    "FileFormatError",
    "FillInfo",
    "KernelError",
    "OutputConflictError",
    "PluginError",
    "Range",
    "SensorLayout",
    "Settings",
    "Task",
    "TaskEnv",
    "TaskSettings",
    "TaskVectorEnv",
    "Trial",
    "WorkerError",
    "check_task",
    "like",
    "load_plugin",
    "range_setting",
    "register",
    "runs_in_python",
    "runs_per_block",
    "runs_per_robot",
    "setting",
    "tasks",
]

for _name, _module in {
    "Orientation": "falling.orientation",
    "Discrimination": "falling.discrimination",
    "MultipleDiscrimination": "falling.multiple_discrimination",
    "Phototaxis": "wheeled.phototaxis",
    "Corridor": "wheeled.corridor",
    "PredictableChange": "wheeled.predictable_change",
    "TMaze": "mazes.t_mazes",
    "DoubleTMaze": "mazes.double_t_maze",
    "Learning": "mazes.t_mazes",
    "Relearning": "mazes.t_mazes",
    "Flexibility": "mazes.t_mazes",
    "RewardTMaze": "learning.reward_t_maze",
    "Foraging": "learning.foraging",
    "Association": "learning.association",
    "Inversion": "learning.inversion",
}.items():
    register(f"DevDyn-{_name}-v0", f"devdyn_envs.{_module}:{_name}")
