"""The arguments of NEAT, which have the names of neat-python's configuration items."""

import re
from configparser import ConfigParser
from configparser import Error as ConfigError
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from devdyn_agents.graph.activations import Activation
from devdyn_agents.graph.policy import GraphSettings
from devdyn_envs import DevDynError
from devdyn_envs.common.atomic_io import expand_path
from devdyn_envs.common.settings import like, setting
from evolve.optimizers.base import OptimizerSettings

FLOAT_ATTRIBUTES = "weight", "bias", "response"
BOUND_SIGNS = {
    f"{name}_{end}_value": sign
    for name in FLOAT_ATTRIBUTES
    for end, sign in (("min", -1), ("max", 1))
}
FIXED_ITEMS = {"aggregation_default": "sum", "aggregation_options": "sum"}
"""The only values of these items that the graph controller computes."""
UNUSED_ITEMS = re.compile(
    "num_inputs|num_outputs|fitness_criterion|fitness_threshold|no_fitness_termination|seed"
    "|reset_on_extinction|aggregation_mutate_rate|time_constant_.*"
)
"""The items that the env or the run determines, or that apply to no graph."""

type Distribution = Literal["gaussian", "normal", "uniform"]


def _validate_initial_connection(value: str) -> str:
    fraction = r"(0(\.\d*)?|\.\d+|1(\.0*)?)"
    pattern = rf"unconnected|fs_neat(_(no)?hidden)?|(full|partial)(_(no)?direct)?( +{fraction})?"
    if not re.fullmatch(pattern, value) or value.startswith("partial") != (" " in value):
        raise ValueError(
            "it should be unconnected, fs_neat_nohidden, fs_neat_hidden, full_nodirect, "
            "full_direct, or partial_nodirect or partial_direct and a fraction from 0 to 1"
        )
    return value


def _split_words(value: Any) -> Any:
    return value.split() if isinstance(value, str) else value


class NEATSettings(OptimizerSettings):
    population: int = like(OptimizerSettings, "population", 80)
    trials: int = like(OptimizerSettings, "trials", 2)
    shared_lifetimes: bool = like(OptimizerSettings, "shared_lifetimes", True)
    symmetric: bool = setting(
        True, "Evolve the left motor's network and mirror it, if the robot has a mirror image."
    )

    num_hidden: int = setting(0, "Neurons of each initial genome.", 0)
    initial_connection: Annotated[str, AfterValidator(_validate_initial_connection)] = setting(
        "full_direct", "The initial edges, such as `unconnected` or `partial_direct 0.5`."
    )
    conn_add_prob: float = setting(0.6, "The probability of adding an edge.", 0, 1)
    conn_delete_prob: float = setting(0.1, "The probability of deleting an edge.", 0, 1)
    node_add_prob: float = setting(0.1, "The probability of splitting an edge by a neuron.", 0, 1)
    node_delete_prob: float = setting(0.05, "The probability of deleting a neuron.", 0, 1)
    single_structural_mutation: bool = setting(False, "At most one of those four for a child.")
    structural_mutation_surer: bool | Literal["default"] = setting(
        "default", "Replace a structural mutation that is impossible with a similar one."
    )

    weight_init_mean: float = setting(0.0, "The mean of a new weight.")
    weight_init_stdev: float = setting(1.0, "Its standard deviation.", 0)
    weight_init_type: Distribution = setting("gaussian", "Its distribution.")
    weight_mutate_rate: float = setting(0.25, "The probability of perturbing a weight.", 0, 1)
    weight_mutate_power: float = setting(0.5, "The standard deviation of that change.", 0)
    weight_replace_rate: float = setting(0.01, "The probability of drawing a new weight.", 0, 1)
    weight_min_value: float = setting(-8.0, "The lower bound. By default, the graph's.")
    weight_max_value: float = setting(8.0, "The upper bound. By default, the graph's.")

    bias_init_mean: float = setting(0.0, "The mean of a new bias.")
    bias_init_stdev: float = setting(0.5, "Its standard deviation.", 0)
    bias_init_type: Distribution = setting("gaussian", "Its distribution.")
    bias_mutate_rate: float = setting(0.25, "The probability of perturbing a bias.", 0, 1)
    bias_mutate_power: float = setting(0.4, "The standard deviation of that change.", 0)
    bias_replace_rate: float = setting(0.01, "The probability of drawing a new bias.", 0, 1)
    bias_min_value: float = setting(-8.0, "The lower bound. By default, the graph's.")
    bias_max_value: float = setting(8.0, "The upper bound. By default, the graph's.")

    response_init_mean: float = setting(1.0, "The mean of a new node's input gain.")
    response_init_stdev: float = setting(0.0, "Its standard deviation.", 0)
    response_init_type: Distribution = setting("gaussian", "Its distribution.")
    response_mutate_rate: float = setting(0.0, "The probability of perturbing a response.", 0, 1)
    response_mutate_power: float = setting(0.0, "The standard deviation of that change.", 0)
    response_replace_rate: float = setting(0.0, "The probability of drawing a new response.", 0, 1)
    response_min_value: float = setting(-8.0, "The lower bound. By default, the graph's.")
    response_max_value: float = setting(8.0, "The upper bound. By default, the graph's.")

    activation_options: Annotated[
        tuple[Activation, ...], BeforeValidator(_split_words), Field(min_length=1)
    ] = setting(("tanh",), "The activation functions that nodes can have.")
    activation_default: Activation | Literal["random"] = setting(
        "random", "The activation of a new node. `random` draws one of the options."
    )
    activation_mutate_rate: float = setting(0.0, "The probability of redrawing one.", 0, 1)
    enabled_default: bool | Literal["random"] = setting(True, "Whether a new edge is enabled.")
    enabled_mutate_rate: float = setting(0.01, "The probability of redrawing that flag.", 0, 1)
    enabled_rate_to_true_add: float = setting(0.0, "Added to it for a disabled edge.", 0, 1)
    enabled_rate_to_false_add: float = setting(0.0, "Added to it for an enabled edge.", 0, 1)

    compatibility_threshold: float = setting(1.5, "The distance that separates species.", 0)
    compatibility_disjoint_coefficient: float = setting(1.0, "Weights unmatched genes in it.", 0)
    compatibility_weight_coefficient: float = setting(0.5, "Weights differences of values.", 0)
    species_fitness_func: Literal["max", "min", "mean", "median", "median2"] = setting(
        "max", "The statistic of a species whose improvement resets its stagnation."
    )
    max_stagnation: int = setting(30, "Generations without improvement that end a species.", 1)
    species_elitism: int = setting(4, "The best species, which stagnation never ends.", 0)
    elitism: int = setting(1, "The best genomes of each species, which survive unchanged.", 0)
    survival_threshold: float = setting(0.2, "The fraction of a species that reproduces.", 0, 1)
    min_species_size: int = setting(6, "The fewest genomes of a species.", 1)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        for name in "elitism", "min_species_size":
            if (value := getattr(self, name)) > self.population:
                raise ValueError(f"{name}={value} should be at most population={self.population}")
        for name in FLOAT_ATTRIBUTES:
            keys = f"{name}_min_value", f"{name}_init_mean", f"{name}_max_value"
            if (values := [getattr(self, key) for key in keys]) != sorted(values):
                raise ValueError(f"{', '.join(keys)} should be in ascending order, got {values}")
        if self.activation_default not in ("random", *self.activation_options):
            raise ValueError(
                f"activation_default={self.activation_default!r} should be one of "
                f"activation_options={self.activation_options}"
            )
        return self


def read_neat_config(path: str | Path) -> dict[str, Any]:
    """Convert a neat-python configuration file to arguments of ``evolve.run``.

    The env determines ``num_inputs`` and ``num_outputs``, and the run its seed and when it stops.
    Those items are ignored, as are ``reset_on_extinction`` and the ``time_constant`` items.
    ``symmetric`` is false, as in neat-python.

    Args:
        path: The file. An item that it omits has DevDyn's default.

    Returns:
        The keyword arguments ``optimizer``, ``optimizer_args`` and ``controller_args``.

    Raises:
        DevDynError: If the file cannot be read, or an item is unknown, invalid or unsupported.
    """
    parser = ConfigParser(interpolation=None)
    try:
        parser.read_string(expand_path(path).read_text("utf-8"), str(path))
    except (OSError, UnicodeError, ConfigError) as error:
        raise DevDynError(f"Cannot read the neat-python configuration {path}: {error}") from None
    items = {
        "population" if name == "pop_size" else name: value
        for section in parser.values()
        for name, value in section.items()
        if not UNUSED_ITEMS.fullmatch(name)
    }
    for name, expected in FIXED_ITEMS.items():
        if (value := items.pop(name, expected)) not in (expected, "random"):
            raise DevDynError(f"{name} in {path} must be {expected}, got {value!r}.")
    graph = GraphSettings.parse("graph", {"feed_forward": items.pop("feed_forward", False)})
    settings = NEATSettings.parse("neat", {"symmetric": False} | items)
    bounds = [abs(getattr(settings, name)) for name in BOUND_SIGNS]
    return {
        "optimizer": "neat",
        "optimizer_args": settings.get_explicit_values(),
        "controller_args": {"feed_forward": graph.feed_forward, "max_weight": max(1.0, *bounds)},
    }
