"""The action spec of a task."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from gymnasium import spaces

from devdyn_envs.common.errors import DevDynError
from devdyn_envs.common.sensors import validate_names
from devdyn_envs.common.validation import validate_integer

MAX_NAME_COUNT = 24
"""Python compiles a call with many more arguments to a variadic one, which kernels do not have."""


@dataclass(frozen=True, init=False, repr=False)
class ActionSpec:
    """The base class of action specs, which are declared by names or by a count."""

    names: tuple[str, ...]
    is_numbered: bool = False
    """Whether the spec was declared by a count, so that ``act`` has one parameter."""
    _count_range: ClassVar[tuple[int, int]]
    _item_name: ClassVar[str]
    _numbered_parameter: ClassVar[str]

    def __init__(self, *names: str, count: int | None = None) -> None:
        spec_name, (min_count, max_count) = type(self).__name__, self._count_range
        subject = f"The {self._item_name} count of {spec_name}"
        if len(names) == 1 and isinstance(names[0], int):
            raise DevDynError(
                f"The names of {spec_name} must be strings, got {names[0]}. "
                f"Use {spec_name}(count={names[0]})."
            )
        if count is None:
            names = validate_names(spec_name, names, f"{spec_name}('forward', 'turn')")
            if len(names) > MAX_NAME_COUNT:
                raise DevDynError(
                    f"The names of {spec_name} must be at most {MAX_NAME_COUNT}, got {len(names)}. "
                    f"Use {spec_name}(count={len(names)})."
                )
            validate_integer(subject, len(names), min_count, MAX_NAME_COUNT)
        elif names:
            raise DevDynError(f"{spec_name} takes names or a count, got {names} and count={count}.")
        else:
            count = validate_integer(subject, count, min_count, max_count)
            names = tuple(f"{self._item_name}_{index}" for index in range(count))
            object.__setattr__(self, "is_numbered", True)
        object.__setattr__(self, "names", names)

    @property
    def count(self) -> int:
        """The number of continuous actions or of choices."""
        return len(self.names)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The parameters of ``Task.act`` after ``self``."""
        return (self._numbered_parameter,) if self.is_numbered else self.names

    def __repr__(self) -> str:
        arguments = f"count={self.count}" if self.is_numbered else ", ".join(map(repr, self.names))
        return f"{type(self).__name__}({arguments})"


class DiscreteChoice(ActionSpec):
    """An action spec whose env takes one integer, the index of a choice.

    Args:
        *names: 2 to 24 parameters of ``act``. Each is a mask of the robots that made that choice.
        count: In place of names, 2 to 256 choices. ``act(self, choice)`` receives the index.

    Raises:
        DevDynError: If the count is out of range, or ``names`` are not distinct identifiers.
    """

    _count_range, _item_name, _numbered_parameter = (2, 256), "choice", "choice"


class ContinuousActions(ActionSpec):
    """An action spec whose env takes an array in [-1, 1], which ``act`` receives scaled to [0, 1].

    Args:
        *names: 1 to 24 parameters of ``act``, in the order of the env's action array.
        count: In place of names, 1 to 1,024 actions. ``act(self, actions)`` receives an array.

    Raises:
        DevDynError: If the count is out of range, or ``names`` are not distinct identifiers.
    """

    _count_range, _item_name, _numbered_parameter = (1, 1024), "action", "actions"

    def make_space(self) -> spaces.Box:
        """Return the action space of one env: float32 in [-1, 1], of shape ``(count,)``."""
        return spaces.Box(-1, 1, (self.count,), np.float32)

    def convert_actions(self, actions: object, batch_shape: tuple[int, ...] = ()) -> np.ndarray:
        """Convert actions of any numeric type, clipping finite values so that none overflows.

        Args:
            actions: An array or nested sequence of shape ``(*batch_shape, count)``.
            batch_shape: ``(num_envs,)`` for a vector env.

        Returns:
            A new C-contiguous float32 array of the same shape.

        Raises:
            DevDynError: If ``actions`` is not numeric or has another shape.
        """
        names, expected_shape = ", ".join(self.parameter_names), (*batch_shape, self.count)
        try:
            array = np.asarray(actions).astype(np.float64, casting="same_kind")
        except TypeError, ValueError:
            raise DevDynError(
                f"action must contain real numbers ({names}), got {actions!r}."
            ) from None
        if array.shape != expected_shape:
            raise DevDynError(
                f"action must have the shape {expected_shape} for ({names}), got {array.shape}."
            )
        return np.where(np.isfinite(array), array.clip(-1, 1), array).astype(np.float32, order="C")
