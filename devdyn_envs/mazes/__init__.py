"""Mazes as data, the task that runs them, and the thesis's five."""

from devdyn_envs.mazes.grid import Grid, GridMazeSettings, GridMazeTask
from devdyn_envs.mazes.settings import MazeSettings, Turns
from devdyn_envs.mazes.spec import Box, Circle, Gate, Maze, Signal, dimension
from devdyn_envs.mazes.task import MazeTask

__all__ = [
    "Box",
    "Circle",
    "Gate",
    "Grid",
    "GridMazeSettings",
    "GridMazeTask",
    "Maze",
    "MazeSettings",
    "MazeTask",
    "Signal",
    "Turns",
    "dimension",
]
