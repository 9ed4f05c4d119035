"""Incremental evolution: task arguments that change over the generations."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from devdyn_envs import DevDynError, Task
from devdyn_envs.common.validation import validate_integer
from devdyn_envs.core.registration import make_task
from devdyn_envs.core.spaces import has_same_spaces

MAX_GENERATIONS = 1_000_000
type Points = list[list[Any]]
"""Pairs of a generation and a value, in increasing order of generation."""


class Schedule:
    """The variants of ``full_task`` that training uses, given the points of each argument.

    Numbers and ranges move linearly from one point to the next. Any other value holds until the
    next. The first value holds before the first point, and the last after the last.
    ``time_limit`` is that of the env's ``TimeLimit``, which applies to every variant.
    """

    def __init__(
        self, full_task: Task, points: Mapping[str, Any], time_limit: int | None = None
    ) -> None:
        self._full_task = self._current_task = full_task
        self._time_limit = time_limit
        self._current_arguments: dict[str, Any] = {}
        self.points = {name: self._validate_points(name, pairs) for name, pairs in points.items()}
        for pairs in self.points.values():
            for generation in _iterate_distinct_generations(pairs):
                self.get_task(generation)

    def get_task(self, generation: int) -> Task:
        """Return the task for ``generation``: the same object until an argument changes."""
        if not self.points:
            return self._full_task
        arguments = self._get_arguments(generation)
        if arguments != self._current_arguments:
            self._current_task, self._current_arguments = self._build_task(arguments), arguments
        return self._current_task

    def scale(self, factor: float) -> Schedule:
        """Return this schedule with each point's generation multiplied by ``factor``."""
        return Schedule(self._full_task, _scale_points(self.points, factor), self._time_limit)

    def find_end(self) -> int:
        """Return the first generation from which no argument changes."""
        change_ends = (
            end
            for pairs in self.points.values()
            for (_, start_value), (end, end_value) in pairwise(pairs)
            if start_value != end_value
        )
        return max(change_ends, default=0)

    def describe_gap(self, generation: int) -> str:
        """Describe how the task at ``generation`` differs from the full task, or return ``""``."""
        full_arguments = self._full_task.settings.as_dict()
        limits = filter(None, [self._time_limit, full_arguments["max_episode_steps"]])
        full_arguments["max_episode_steps"] = min(limits, default=None)
        return ", ".join(
            f"{name}={value} instead of {full_arguments[name]}"
            for name, value in self._get_arguments(generation).items()
            if value != full_arguments[name]
        )

    def _get_arguments(self, generation: int) -> dict[str, Any]:
        return {name: _interpolate_value(pairs, generation) for name, pairs in self.points.items()}

    def _validate_points(self, name: str, points: Any) -> Points:
        try:
            pairs = [(generation, value) for generation, value in points]
        except TypeError, ValueError:
            pairs = []
        if not pairs:
            raise DevDynError(
                f"The schedule of {name} must be pairs of a generation and a value, got {points!r}."
            )
        label = f"A generation in the schedule of {name}"
        generations = [validate_integer(label, pair[0], 0, MAX_GENERATIONS) for pair in pairs]
        if any(later <= earlier for earlier, later in pairwise(generations)):
            raise DevDynError(
                f"The generations in the schedule of {name} must increase, got {generations}."
            )
        values = (self._build_task({name: value}).settings.as_dict()[name] for _, value in pairs)
        return [list(pair) for pair in zip(generations, values, strict=True)]

    def _build_task(self, arguments: dict[str, Any]) -> Task:
        full_task = self._full_task
        try:
            task = make_task(type(full_task), full_task.settings.get_explicit_values() | arguments)[
                1
            ]
        except DevDynError as error:
            raise DevDynError(f"The schedule reaches {arguments}. {error}") from None
        if not has_same_spaces(task, full_task):
            raise DevDynError(
                f"A schedule cannot change the sensors or the action space, as {arguments} would."
            )
        if self._time_limit and "max_episode_steps" in arguments:
            limit = task.settings.max_episode_steps
            if limit is None or limit > self._time_limit:
                raise DevDynError(
                    f"The schedule of max_episode_steps must not exceed the env's limit of "
                    f"{self._time_limit}, got {limit}."
                )
        return task


def build_default_schedule(task: Task, default_generations: int) -> Schedule:
    """Return the task's own schedule, scaled to the optimiser's default length of a run."""
    schedule = Schedule(
        task, _scale_points(task.schedule(), default_generations / task.generations)
    )
    if gap := schedule.describe_gap(MAX_GENERATIONS):
        raise DevDynError(
            f"{type(task).__name__}.schedule() ends at {gap}, so training would never reach "
            "the task that is scored. End it at the task's settings, or pass schedule=."
        )
    return schedule


def _scale_points(points: Mapping[str, Any], factor: float) -> dict[str, Any]:
    """Multiply each point's generation by ``factor``. Of points that coincide, the last is kept."""
    return {
        name: list({round(generation * factor): value for generation, value in pairs}.items())
        for name, pairs in points.items()
    }


def _iterate_distinct_generations(points: Points) -> Iterator[int]:
    """Yield each point's generation, and one for each integer value between two points."""
    yield from (generation for generation, _ in points)
    for (start, start_value), (end, end_value) in pairwise(points):
        if type(start_value) is type(end_value) is int:
            step_count = min(abs(end_value - start_value), end - start)
            yield from np.linspace(start, end, step_count + 1).round().astype(int).tolist()


def _interpolate_value(points: Points, generation: int) -> Any:
    index = bisect_right([start for start, _ in points], generation)
    if index in (0, len(points)):
        return points[max(index - 1, 0)][1]
    (start, first), (end, last) = points[index - 1 : index + 1]
    if {type(first), type(last)} == {float, list} and generation > start:
        # An argument that takes a number or a range stores the range (x, x) as x.
        first, last = ([value, value] if type(value) is float else value for value in (first, last))
    if type(first) is not type(last):
        return first
    is_range = isinstance(first, list) and {*map(type, first + last)} == {float}
    if not ((is_range and len(first) == len(last)) or type(first) in (int, float)):
        return first

    def interpolate(low: float, high: float) -> float:
        return low + (high - low) * (generation - start) / (end - start)

    if is_range:
        return list(map(interpolate, first, last, strict=True))
    return round(interpolate(first, last)) if type(first) is int else interpolate(first, last)
