"""Validated settings with defaults and bounds, for tasks, controllers and optimisers."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WrapValidator,
)
from pydantic.fields import FieldInfo

from devdyn_envs.common.errors import DevDynError, make_unknown_name_error
from devdyn_envs.common.validation import describe_constraint

NumberOrRange = float | tuple[float, float]
"""One number, or the ``(low, high)`` bounds of a uniform draw for each episode."""
NUMERIC_ANNOTATIONS = (int, float, tuple[float, float], NumberOrRange)


class Settings(BaseModel):
    """An immutable pydantic model. A subclass declares one field for each setting."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
    _neutral_values: ClassVar[dict[str, Any]] = {}
    """For each field added since the first release, the value that gives the earlier behaviour."""

    @classmethod
    def parse(cls, owner: str, values: dict[str, Any]) -> Self:
        """Validate ``values`` and return them as settings.

        Args:
            owner: The name of the task, controller or optimiser, for error messages.
            values: Values by field name. Omitted fields take their defaults.

        Returns:
            An instance of this class.

        Raises:
            DevDynError: If a name is unknown, or a value is invalid or missing.
        """
        for name, value in values.items():
            if name not in cls.model_fields:
                raise make_unknown_name_error(f"{owner} argument", name, cls.model_fields)
            is_bool = isinstance(value, bool | np.bool_)
            if is_bool and cls.model_fields[name].annotation in NUMERIC_ANNOTATIONS:
                raise DevDynError(f"Invalid {owner} argument {name}={value}: it needs a number.")
        try:
            return cls.model_validate(
                {name: _convert_numpy_value(value) for name, value in values.items()}
            )
        except ValidationError as error:
            location, subject = error.errors()[0]["loc"], "arguments"
            if location:
                name = str(location[0])
                subject = f"argument {name}"
                if name in values:
                    subject += f"={values[name]!r}"
            raise DevDynError(f"Invalid {owner} {subject}: {describe_constraint(error)}.") from None

    def get_explicit_values(self) -> dict[str, Any]:
        """Return the explicitly set fields, as JSON-compatible values by name."""
        return self.model_dump(mode="json", exclude_unset=True)

    def as_dict(self) -> dict[str, Any]:
        """Return all fields, as JSON-compatible values by name."""
        return self.model_dump(mode="json")

    def get_identity_values(self) -> dict[str, Any]:
        """Return ``as_dict()`` without neutral values, so that stored runs keep their identity."""
        neutral_items = self._neutral_values.items()
        return dict(item for item in self.as_dict().items() if item not in neutral_items)


def _convert_numpy_value(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def setting(default: Any, description: str, low: Any = None, high: Any = None) -> Any:
    """Declare a field of a ``Settings`` subclass.

    Args:
        default: The value when the argument is omitted.
        description: The text for listings and generated documentation.
        low: The inclusive lower bound of a number, or None.
        high: The inclusive upper bound of a number, or None.

    Returns:
        A pydantic field, to assign to an annotated class attribute.
    """
    return Field(default, description=description, ge=low, le=high)


def like(settings: type[Settings], name: str, default: Any) -> Any:
    """Declare a field with the description and bounds of an existing one, and a new default.

    Args:
        settings: The class that declares the existing field.
        name: The name of that field.
        default: The new default.

    Returns:
        A pydantic field, to assign to an annotated class attribute.

    Raises:
        DevDynError: If ``settings`` has no field ``name``.
    """
    if name not in settings.model_fields:
        raise make_unknown_name_error(f"{settings.__name__} field", name, settings.model_fields)
    inherited: FieldInfo = settings.model_fields[name]
    field = Field(default, description=inherited.description)
    field.metadata = list(inherited.metadata)
    return field


def _parse_range(value: Any) -> Any:
    pair = value if isinstance(value, tuple | list) else (value, value)
    if len(pair) != 2:
        raise ValueError("it should be one number, or a pair (low, high)")
    return pair


Range = Annotated[tuple[float, float], BeforeValidator(_parse_range)]
"""The ``(low, high)`` bounds of a uniform distribution. One number ``x`` means ``(x, x)``."""


def range_setting(default: tuple[float, float], description: str, low: float, high: float) -> Any:
    """Declare a ``Range`` field, whose two values must be ordered and within bounds.

    Args:
        default: The ``(low, high)`` pair when the argument is omitted.
        description: The text for listings and generated documentation.
        low: The inclusive lower bound of both values.
        high: The inclusive upper bound of both values.

    Returns:
        A pydantic field, to assign to a class attribute annotated with ``Range``.
    """

    def check_bounds(pair: tuple[float, float]) -> tuple[float, float]:
        if not low <= pair[0] <= pair[1] <= high:
            raise ValueError(f"it should lie within {low:g} and {high:g}, the lower bound first")
        return pair

    field: Any = Field((float(default[0]), float(default[1])), description=description)
    field.metadata.append(AfterValidator(check_bounds))
    return field


def number_or_range_setting(default: float, description: str, low: float, high: float) -> Any:
    """Declare a ``NumberOrRange`` field. One number stays a float, and ``(x, x)`` becomes ``x``.

    Args:
        default: The number when the argument is omitted.
        description: The text for listings and generated documentation.
        low: The inclusive lower bound of the number, or of both values.
        high: The inclusive upper bound of the number, or of both values.

    Returns:
        A pydantic field, to assign to a class attribute annotated with ``NumberOrRange``.
    """

    def parse_value(value: Any, validate_type: Callable[[Any], Any]) -> NumberOrRange:
        first, last = (validate_type(bound) for bound in _parse_range(value))
        if isinstance(first, tuple) or isinstance(last, tuple):
            raise ValueError("it should be one number, or a pair (low, high)")
        if first > last:
            raise ValueError("it should have the lower bound first")
        if first < low or last > high:
            raise ValueError(f"it should lie within {low:g} and {high:g}")
        return first if first == last else validate_type((first, last))

    field: Any = Field(default, description=description)
    field.metadata.append(WrapValidator(parse_value))
    return field
