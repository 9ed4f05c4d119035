"""The wheeled robot of the thesis's chapter 8, and its tasks outside mazes."""

from devdyn_envs.wheeled.settings import TIME_STEP, WheeledSettings, count_steps
from devdyn_envs.wheeled.task import WheeledTask

__all__ = ["TIME_STEP", "WheeledSettings", "WheeledTask", "count_steps"]
