"""The conversion of a controller's motor outputs to an env's action."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from devdyn_envs.common.errors import DevDynError
from devdyn_envs.common.sensors import validate_names
from devdyn_envs.common.validation import validate_integer

MAX_MOTORS = 1024
MAX_BOUND = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class MotorLayout:
    """A controller's action spec: a motor for each item of a Box, or each choice of a Discrete.

    The fields are keys of saved policies. The default is the spec of the built-in tasks.

    Args:
        count: The motor count, from 1 to 1,024.
        low: The lower bounds of a Box. Empty if every bound is ±1.
        high: The upper bounds of a Box. Empty if every bound is ±1.
        first_choice: The ``start`` of a Discrete, or None for a Box.
        names: The names in a user's ``Task.action_spec``, or none. ``==`` ignores them.

    Raises:
        DevDynError: If a field is out of range, or a bound is not finite.
    """

    count: int = 2
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    first_choice: int | None = None
    if TYPE_CHECKING:
        names: tuple[str, ...] = field(default=(), kw_only=True)
    else:
        # As in SensorLayout, a layout without names keeps its file keys and its fingerprint.
        names: InitVar[tuple[str, ...]] = field(default=(), kw_only=True)

    def __post_init__(self, names: Sequence[str] = ()) -> None:  # noqa: RUF033
        if names:
            object.__setattr__(self, "names", validate_names("actions", names, "('left', 'up')"))
        validate_integer("The motor count", self.count, 1, MAX_MOTORS)
        bounds = np.array([self.low, self.high], float)
        if bounds.shape not in ((2, 0), (2, self.count)) or not (abs(bounds) <= MAX_BOUND).all():
            raise DevDynError(
                f"The action space must have finite bounds for {self.count} actions, "
                f"got low={self.low} and high={self.high}."
            )
        if self.first_choice is not None:
            validate_integer("first_choice", self.first_choice, -(2**31), 2**31)

    @classmethod
    def from_space(cls, space: gym.Space) -> MotorLayout:
        """Return the layout for ``space``, a one-dimensional Box of floats or a Discrete."""
        if isinstance(space, gym.spaces.Discrete):
            return cls(int(space.n), first_choice=int(space.start))
        if not (
            isinstance(space, gym.spaces.Box)
            and space.low.dtype.kind == "f"
            and space.low.ndim == 1
        ):
            raise DevDynError(
                f"The action space must be a flat Box of floats or a Discrete, got {space}."
            )
        if (space.low == -1).all() and (space.high == 1).all():
            return cls(len(space.low))
        return cls(len(space.low), tuple(space.low.tolist()), tuple(space.high.tolist()))

    @property
    def is_plain(self) -> bool:
        """Whether actions in [-1, 1] need no conversion."""
        return not self.low and self.first_choice is None

    @cached_property
    def _bounds(self) -> np.ndarray:
        """The bounds in float32, rounded inwards so that a float64 Box contains every action."""
        exact = np.array([self.low or (-1,), self.high or (1,)], float)
        rounded = exact.astype(np.float32)
        is_outside = [rounded[0] < exact[0], rounded[1] > exact[1]]
        return np.where(is_outside, np.nextafter(rounded, rounded[::-1]), rounded)

    def convert(self, actions: np.ndarray) -> Any:
        """Convert ``actions`` in [-1, 1], of shape (..., count): scale them, or take the argmax."""
        if self.is_plain:
            return actions
        if self.first_choice is not None:
            return actions.argmax(axis=-1) + self.first_choice
        low, high = self._bounds
        return (low + (actions + 1) * (high / 2 - low / 2)).clip(low, high)

    def __str__(self) -> str:
        if self.first_choice is not None:
            return f"{self.count} choices from {self.first_choice}"
        motors = "1 motor" if self.count == 1 else f"{self.count} motors"
        return f"{motors} within {self.low} and {self.high}" if self.low else motors
