"""The configuration of a run, shared by ``evolve.run``, the command line and studies."""

import os
import sys
from collections.abc import Iterable, Mapping
from itertools import islice
from numbers import Real
from typing import Any, Self

import gymnasium as gym
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from devdyn_agents import Policy
from devdyn_agents.core.registration import is_controller_name
from devdyn_envs import DevDynError, tasks
from devdyn_envs.common.atomic_io import expand_path
from devdyn_envs.common.validation import MAX_SEED, validate_integer, validate_seed
from devdyn_envs.core.task_names import resolve_env_id
from evolve.optimizers.base import Optimizer
from evolve.plugins import Encoding, FitnessTerm
from evolve.rollouts.resolution import build_env_type_error, validate_arguments
from evolve.runs.result import CHAMPION_FILE, Result
from evolve.runs.schedule import MAX_GENERATIONS

ARGUMENT_FIELDS = ("env_args", "controller_args", "optimizer_args", "encoding_args")
RESERVED_CONTROLLER_ARGUMENTS = {"self", "name", "env", "genome"}


class RunConfig(BaseModel):
    """Everything that determines a run's result. ``evolve.run`` documents the fields.

    Names are resolved only when the components are built, so a stored configuration loads without
    its plugins. The field names are keys of a study's design file.
    """

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, defer_build=True)

    task: str | gym.Env
    controller: str | type[Policy] | Policy | None = None
    optimizer: str | type[Optimizer] = "ga"
    encoding: str | type[Encoding] | None = None
    generations: int | None = None
    terms: list[str | type[FitnessTerm] | FitnessTerm] = []
    schedule: dict[str, Any] | None = None
    env_args: dict[str, Any] = {}
    controller_args: dict[str, Any] = {}
    optimizer_args: dict[str, Any] = {}
    encoding_args: dict[str, Any] = {}
    max_steps: int | None = None
    target_fitness: float | None = None
    initial_genomes: Any = Field(None, exclude=True)
    champion_generations: frozenset[int] = Field(frozenset(), exclude=True)
    """A study file has neither of these two."""
    seed: int = Field(0, exclude=True)
    """A study stores its seeds separately."""

    @classmethod
    def parse(cls, **values: Any) -> Self:
        """Validate ``values``, and raise a ``DevDynError`` for the first invalid one."""
        try:
            return cls(**values)
        except ValidationError as error:
            details = error.errors()[0]
            cause = details.get("ctx", {}).get("error")
            name = details["loc"][0]
            raise DevDynError(str(cause or f"Invalid {name}={values[str(name)]!r}.")) from None

    def replace(self, **changes: Any) -> Self:
        """Return a copy with ``changes``, which must already be valid."""
        return self.model_copy(update=changes)

    @field_validator("task", mode="before")
    @classmethod
    def _validate_task(cls, task: Any) -> Any:
        if not isinstance(task, str | gym.Env):
            raise build_env_type_error(task)
        return task

    @field_validator("controller", mode="before")
    @classmethod
    def _validate_controller(cls, controller: Any) -> Any:
        if _refers_to_champion(controller):
            raise make_genome_error("<a Result>" if isinstance(controller, Result) else controller)
        if not isinstance(controller, Policy | None):
            _check_name_or_subclass("controller", controller, Policy)
        return controller

    @field_validator("optimizer", mode="before")
    @classmethod
    def _validate_optimizer(cls, optimizer: Any) -> Any:
        _check_name_or_subclass("optimizer", optimizer, Optimizer)
        return optimizer

    @field_validator("encoding", mode="before")
    @classmethod
    def _validate_encoding(cls, encoding: Any) -> Any:
        if encoding is not None:
            _check_name_or_subclass("encoding", encoding, Encoding)
        return encoding

    @field_validator("terms", mode="before")
    @classmethod
    def _validate_terms(cls, value: Any) -> list[Any]:
        is_single = isinstance(value, str | Mapping) or not isinstance(value, Iterable)
        terms = [] if value is None else [value] if is_single else list(value)
        for term in terms:
            if not isinstance(term, FitnessTerm):
                _check_name_or_subclass("fitness term", term, FitnessTerm)
        return terms

    @field_validator("schedule", mode="before")
    @classmethod
    def _validate_schedule(cls, schedule: Any) -> Any:
        if not isinstance(schedule, Mapping | None):
            raise DevDynError(
                "schedule must map task arguments to lists of (generation, value), "
                f"got {schedule!r}."
            )
        return schedule

    @field_validator(*ARGUMENT_FIELDS, mode="before")
    @classmethod
    def _validate_arguments(cls, value: Any, info: ValidationInfo) -> dict[str, Any]:
        arguments = validate_arguments(str(info.field_name), value)
        reserved = arguments.keys() & RESERVED_CONTROLLER_ARGUMENTS
        if reserved and info.field_name == "controller_args":
            raise DevDynError(f"{min(reserved)!r} is not one of a controller's settings.")
        return arguments

    @field_validator("generations", mode="before")
    @classmethod
    def _validate_generations(cls, count: Any) -> int | None:
        return None if count is None else validate_integer("generations", count, 1, MAX_GENERATIONS)

    @field_validator("max_steps", mode="before")
    @classmethod
    def _validate_max_steps(cls, count: Any) -> int | None:
        if isinstance(count, float) and count.is_integer():
            count = int(count)
        return None if count is None else validate_integer("max_steps", count, 1, MAX_SEED)

    @field_validator("target_fitness", mode="before")
    @classmethod
    def _validate_target_fitness(cls, target: Any) -> float | None:
        if target is None:
            return None
        is_number = isinstance(target, Real) and not isinstance(target, bool)
        if not (is_number and abs(target) <= sys.float_info.max):
            raise DevDynError(f"target_fitness must be a finite number, got {target!r}.")
        return float(target)

    @field_validator("champion_generations", mode="before")
    @classmethod
    def _validate_champion_generations(cls, generations: Any) -> frozenset[int]:
        if isinstance(generations, str) or not np.iterable(generations):
            raise DevDynError(
                f"champion_generations must be a list or range of generations, got {generations!r}."
            )
        # Generations count from 1, but range(0, stop, step) is the natural way to list them.
        return frozenset(
            validate_integer("Each of champion_generations", generation, 0, MAX_GENERATIONS)
            for generation in islice(generations, MAX_GENERATIONS + 2)
        )

    @field_validator("seed", mode="before")
    @classmethod
    def _validate_seed(cls, seed: Any) -> int:
        return validate_seed(seed)


def _check_name_or_subclass(label: str, value: Any, base: type) -> None:
    if not (isinstance(value, str) or (isinstance(value, type) and issubclass(value, base))):
        raise DevDynError(
            f"The {label} must be a name or a subclass of {base.__name__}, got {value!r}."
        )


def _refers_to_champion(controller: Any) -> bool:
    """Return whether ``controller`` is an evolved policy, a result, a path or a task's name."""
    if isinstance(controller, str) and not is_controller_name(controller):
        path = expand_path(controller)
        is_run_directory = os.path.isfile(path / CHAMPION_FILE)
        return path.suffix == ".npz" or is_run_directory or resolve_env_id(controller) in tasks
    if isinstance(controller, Policy):
        return controller.origin is not None
    return isinstance(controller, Result | os.PathLike)


def make_genome_error(description: object) -> DevDynError:
    """Return the error for a ``controller`` whose genome the run would ignore."""
    return DevDynError(
        f"controller={description} has a genome, but a run starts from its optimizer's initial "
        "population and would ignore it. To start from it, pass it as initial_genomes "
        "(--initial-genomes). To evolve the same architecture from scratch, pass "
        "controller=type(champion) and controller_args=champion.settings.as_dict()."
    )
