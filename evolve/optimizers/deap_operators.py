"""DEAP's selection, crossover and mutation operators for the GA, by name or from a toolbox."""

import inspect
import random
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
from deap import base, tools
from pydantic import JsonValue, field_serializer, field_validator, model_validator

from devdyn_envs import DevDynError
from devdyn_envs.common.settings import Settings, setting
from devdyn_envs.fingerprinting.versions import compute_value_version

TOOLBOX_NAMES = {"selection": "select", "crossover": "mate", "mutation": "mutate"}
"""For each setting, the conventional name of its operator in a toolbox."""
PARAMETERS = {
    "tournsize": (3, 1, 10_000),
    "indpb": (0.1, 0, 1),
    "alpha": (0.5, 0, 100),
    "eta": (20, 0, 1e6),
    "mu": (0, -2, 2),
    "sigma": (0.2, 0, 100),
    "low": (-1, -100, -1),
    "up": (1, 1, 100),
}
"""The default, minimum and maximum of each parameter of the named operators."""
PROPORTIONAL_SELECTIONS = (tools.selRoulette, tools.selStochasticUniversalSampling)

SelectionName = Literal[
    "selTournament", "selRoulette", "selStochasticUniversalSampling", "selBest", "selRandom"
]
CrossoverName = Literal[
    "cxOnePoint",
    "cxTwoPoint",
    "cxUniform",
    "cxBlend",
    "cxSimulatedBinary",
    "cxSimulatedBinaryBounded",
]
MutationName = Literal["mutGaussian", "mutPolynomialBounded", "mutShuffleIndexes"]


class Fitness(base.Fitness):
    weights = (1.0,)


class ListIndividual(list):
    """A list of genes with a ``fitness``. DEAP's crossovers would corrupt views of an array."""

    def __init__(self, genes: Sequence[float] = (), fitness: float | None = None) -> None:
        super().__init__(genes)
        self.fitness = Fitness(() if fitness is None else (fitness,))


class OperatorSettings(Settings):
    selection: SelectionName | None = setting(
        None, "A DEAP selection, such as selTournament. By default, the thesis's, by rank."
    )
    selection_args: dict[str, JsonValue] = setting({}, "Its arguments, such as {'tournsize': 5}.")
    crossover: CrossoverName | None = setting(
        None, "A DEAP crossover, such as cxBlend. By default, none."
    )
    crossover_args: dict[str, JsonValue] = setting({}, "Its arguments, such as {'alpha': 0.3}.")
    crossover_probability: float = setting(0.5, "The probability that a pair is crossed.", 0, 1)
    mutation: MutationName | None = setting(
        None, "A DEAP mutation, such as mutGaussian. By default, the thesis's."
    )
    mutation_args: dict[str, JsonValue] = setting({}, "Its arguments, such as {'sigma': 0.1}.")
    mutation_probability: float = setting(1.0, "The probability that a child is mutated.", 0, 1)
    toolbox: Any = setting(None, "From Python, a DEAP toolbox with select, mate or mutate.")
    _neutral_values: ClassVar[dict[str, Any]] = {
        **dict.fromkeys([*TOOLBOX_NAMES, "toolbox"]),
        **{f"{kind}_args": {} for kind in TOOLBOX_NAMES},
        "crossover_probability": 0.5,
        "mutation_probability": 1.0,
    }

    @field_validator("toolbox")
    @classmethod
    def _check_toolbox(cls, toolbox: Any) -> Any:
        operators = _get_toolbox_operators(toolbox).values()
        if toolbox is not None and not (operators and all(map(callable, operators))):
            raise ValueError("it should be a deap.base.Toolbox with select, mate or mutate")
        return toolbox

    @field_serializer("toolbox")
    def _describe_toolbox(self, toolbox: Any) -> dict[str, str] | None:
        """Identify each operator by its code and arguments, so that no run resumes with others."""
        operators = _get_toolbox_operators(toolbox)
        return {kind: compute_value_version(value) for kind, value in operators.items()} or None

    @model_validator(mode="after")
    def _check_operators(self) -> Self:
        operators = self.create_operators()
        if self.crossover_probability != 0.5 and "crossover" not in operators:
            raise ValueError(
                f"crossover_probability={self.crossover_probability} needs a crossover"
            )
        return self

    def create_operators(self) -> dict[str, Callable]:
        """Return the operators that replace the thesis's, by the name of their setting."""
        operators = _get_toolbox_operators(self.toolbox)
        for kind, toolbox_name in TOOLBOX_NAMES.items():
            name, arguments = getattr(self, kind), getattr(self, f"{kind}_args")
            if name and kind in operators:
                raise ValueError(f"{kind}={name!r} conflicts with toolbox.{toolbox_name}")
            if name:
                operators[kind] = _bind_operator(kind, getattr(tools, name), arguments)
            elif arguments:
                raise ValueError(f"{kind}_args={arguments} needs the name of a {kind}")
        return operators


def _get_toolbox_operators(toolbox: Any) -> dict[str, Any]:
    names = TOOLBOX_NAMES.items()
    return {kind: getattr(toolbox, name) for kind, name in names if hasattr(toolbox, name)}


def _bind_operator(kind: str, operator: Callable, arguments: dict[str, Any]) -> Callable:
    names = [name for name in inspect.signature(operator).parameters if name in PARAMETERS]
    for name, value in arguments.items():
        if name not in names:
            raise ValueError(f"{kind}_args of {operator.__name__} may hold {names}, got {name!r}")
        _, low, high = PARAMETERS[name]
        label, types = ("an integer", [int]) if name == "tournsize" else ("a number", [int, float])
        if type(value) not in types or not low <= value <= high:
            raise ValueError(
                f"{name} in {kind}_args should be {label} from {low:g} to {high:g}, got {value!r}"
            )
    defaults = {name: PARAMETERS[name][0] for name in names}
    # With 0.1, uniform crossover would hardly mix its parents.
    defaults |= {"indpb": 0.5} if operator is tools.cxUniform else {}
    return partial(operator, **defaults | arguments)


def apply_selection(
    select: Callable, genes: np.ndarray, fitness: np.ndarray, count: int
) -> np.ndarray:
    """Return the rows of ``count`` parents, in random order so that pairs are random."""
    if getattr(select, "func", select) in PROPORTIONAL_SELECTIONS:
        fitness = _convert_to_weights(fitness)
    population = list(map(ListIndividual, genes.tolist(), fitness.tolist(), strict=True))
    parents = _convert_to_rows("selection", select(population, count), (count, genes.shape[1]))
    return np.random.permutation(parents)


def _convert_to_weights(fitness: np.ndarray) -> np.ndarray:
    """Shift negative fitness to 0. DEAP's proportional selections need a positive sum."""
    weights = (fitness - fitness.min(initial=0, where=np.isfinite(fitness))).clip(0)
    if weights.any():
        return weights
    return np.isfinite(fitness) * 1.0 if np.isfinite(fitness).any() else weights + 1


def apply_crossover(mate: Callable, genes: np.ndarray, probability: float) -> None:
    """Cross each pair of consecutive rows with ``probability``, in place."""
    for index in range(0, len(genes) - 1, 2):
        if random.random() < probability:
            pair = genes[index : index + 2]
            children = mate(*map(ListIndividual, pair.tolist()))
            pair[:] = _convert_to_rows("crossover", children, pair.shape)


def apply_mutation(mutate: Callable, genes: np.ndarray) -> None:
    """Mutate every row, in place."""
    for row in genes:
        row[:] = _convert_to_rows("mutation", mutate(ListIndividual(row.tolist())), (1, len(row)))


def _convert_to_rows(kind: str, individuals: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return what an operator returned as an array, clipped to [-1, 1]."""
    try:
        rows = np.array(individuals, float)
        actual = f"shape {rows.shape}"
    except TypeError, ValueError:
        rows, actual = np.empty(0), "values that are not rows of real numbers"
    if rows.shape != shape:
        raise DevDynError(
            f"The {kind} operator must return a sequence of {shape[0]} individual(s) with "
            f"{shape[1]} genes each, got {'None' if individuals is None else actual}."
        )
    return rows.clip(-1, 1).astype(np.float32)
