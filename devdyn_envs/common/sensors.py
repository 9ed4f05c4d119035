"""The observation spec of a task."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass, field
from keyword import iskeyword
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from devdyn_envs.common.errors import DevDynError, make_unknown_name_error
from devdyn_envs.common.validation import validate_integer

MAX_SENSORS = 1024


def validate_names(subject: str, names: Sequence[object], example: str) -> tuple[str, ...]:
    """Return ``names`` as a tuple, if they are distinct Python identifiers."""
    are_identifiers = not isinstance(names, str) and all(
        isinstance(name, str) and name.isidentifier() and not iskeyword(name) for name in names
    )
    if not are_identifiers or len(set(names)) != len(names):
        raise DevDynError(
            f"The names of {subject} must be distinct identifiers, as in {example}, got {names!r}."
        )
    return tuple(map(str, names))


def compute_ray_angles(count: int, spread: float, inverted: bool) -> np.ndarray:
    """Return ``count`` evenly spaced angles that span ``spread``, clockwise from the heading."""
    angles = (np.arange(count) - (count - 1) / 2) * spread / max(count - 1, 1)
    return -angles if inverted else angles


@dataclass(frozen=True)
class SensorLayout:
    """An observation spec: the directional sensors from left to right, then the signals.

    Args:
        directional: The number of directional sensors, from 1 to 1,024.
        signals: The number of signal sensors, from 0 to 1,024.
        kind: The type of the directional sensors: ``ray``, ``goal``, or ``other`` if unknown.
        time_step: Simulated seconds between observations, in (0, 1].
        mirrored: Whether controllers may share genes between left and right. It does not affect
            which policies are compatible with the task.
        names: An identifier for each sensor, or none. ``==`` ignores them. They are saved with a
            policy, which is refused by an env that has one of them at another index.

    Raises:
        DevDynError: If a count or ``time_step`` is out of range, or ``names`` are invalid.
    """

    directional: int = 6
    signals: int = 2
    kind: str = "ray"
    time_step: float = 0.5
    mirrored: bool = field(default=False, kw_only=True, compare=False)
    if TYPE_CHECKING:
        names: tuple[str, ...] = field(default=(), kw_only=True)
    else:
        # An InitVar is not among the fields, so a layout without names keeps its file keys.
        names: InitVar[tuple[str, ...]] = field(default=(), kw_only=True)

    def __post_init__(self, names: Sequence[str] = ()) -> None:  # noqa: RUF033
        validate_integer("The sensor count (directional)", self.directional, 1, MAX_SENSORS)
        validate_integer("The signal count (signals)", self.signals, 0, MAX_SENSORS)
        if not 0 < self.time_step <= 1:
            raise DevDynError(f"time_step must be above 0 and at most 1, got {self.time_step}.")
        if names:
            names = validate_names("sensors", names, "('angle', 'speed')")
            if len(names) != self.count:
                raise DevDynError(f"names must have {self.count} items, got {len(names)}: {names}.")
            object.__setattr__(self, "names", names)

    @classmethod
    def from_names(cls, *names: str, time_step: float = 0.5) -> SensorLayout:
        """Create the layout of a body whose sensors are neither rays nor goal sensors.

        Args:
            *names: An identifier for each sensor, in the order of the observation.
            time_step: Simulated seconds between observations, in (0, 1].

        Returns:
            A layout of the kind ``other``, with no signals.

        Raises:
            DevDynError: If ``names`` are not 1 to 1,024 distinct identifiers.
        """
        return cls(len(names), 0, "other", time_step, names=names)

    def list_names(self) -> tuple[str, ...]:
        """Return ``names``, or without them defaults such as ``ray_0`` and ``signal_0``."""
        return self.names or self._list_default_names()

    def _list_default_names(self) -> tuple[str, ...]:
        prefix = self.kind if self.kind in ("ray", "goal") else "sensor"
        return (
            *(f"{prefix}_{index}" for index in range(self.directional)),
            *(f"signal_{index}" for index in range(self.signals)),
        )

    def find_named_indices(self) -> list[int]:
        """Return the index of each sensor whose name is not the default one."""
        pairs = zip(self.names, self._list_default_names(), strict=False)
        return [index for index, (name, default) in enumerate(pairs) if name != default]

    def get_index(self, name: str) -> int:
        """Find a sensor in the observation.

        Args:
            name: One of ``list_names()``.

        Returns:
            The sensor's index.

        Raises:
            DevDynError: If no sensor has that name.
        """
        if name not in (names := self.list_names()):
            raise make_unknown_name_error("sensor", name, names)
        return names.index(name)

    def split_observation(self, observation: Any) -> dict[str, Any]:
        """Split an observation by sensor.

        Args:
            observation: An array of shape ``(..., count)``.

        Returns:
            For each sensor's name, its readings, of shape ``(...)``.

        Raises:
            DevDynError: If ``observation`` has another shape.
        """
        if (shape := np.shape(observation))[-1:] != (self.count,):
            raise DevDynError(f"observation must have the shape (..., {self.count}), got {shape}.")
        return dict(zip(self.list_names(), np.moveaxis(observation, -1, 0), strict=True))

    @property
    def count(self) -> int:
        """The length of the observation array."""
        return self.directional + self.signals

    def make_space(self) -> spaces.Box:
        """Return the observation space of one env: float32 in [0, 1], of shape ``(count,)``."""
        return spaces.Box(0, 1, (self.count,), np.float32)

    def mirror(self) -> list[int]:
        """Return, for each sensor, the index of its mirror image under a left-right reflection."""
        return [*reversed(range(self.directional)), *reversed(range(self.directional, self.count))]

    def __str__(self) -> str:
        signals = f" and {self.signals} signals" if self.signals else ""
        return f"{self.directional} {self.kind} sensors{signals}, read every {self.time_step:g} s"


@dataclass(frozen=True)
class FeedbackLayout(SensorLayout):
    """A layout whose last signals are the previous action, the previous reward or both.

    It is never ``mirrored``, because ``mirror`` would pair those values with the task's signals.

    Args:
        options: The names of the task arguments that append them.
    """

    options: tuple[str, ...] = field(default=(), kw_only=True)

    def __str__(self) -> str:
        return f"{super().__str__()}, with {' and '.join(self.options)}"
