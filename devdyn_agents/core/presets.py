"""The default controllers, controller arguments and GA arguments of each task."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from types import MappingProxyType
from typing import Any, NamedTuple

type Arguments = Mapping[str, Any]

LONG_MEMORY_ARGUMENTS = {"neurons": 8, "long_time_constants": True}
CTRNN_MUTATION = {"displacement_variance": 1.0, "randomize_chance": 0}
DEFAULT_GA_MUTATION: Mapping[str, Arguments] = {
    "ctrnn*": CTRNN_MUTATION,
    "chemical": {"displacement_variance": 0.05, "randomize_chance": 0.003},
}


class TaskPreset(NamedTuple):
    """The defaults of one task. The field defaults apply to the mazes and to any other env.

    Attributes:
        default_controller: The controller of a run that names none: on the thesis's tasks, its own.
        recommended: The controller name and arguments that ``"recommended"`` resolves to.
        controller_arguments: Overrides of a controller's defaults, by controller name.
        ga_arguments: Overrides of the GA's defaults.
        ga_mutation: Overrides of the GA's mutation settings, by glob of the controller name.
    """

    default_controller: str = "plastic"
    recommended: tuple[str, Arguments] = "fixed", LONG_MEMORY_ARGUMENTS
    controller_arguments: Mapping[str, Arguments] = MappingProxyType({})
    ga_arguments: Arguments = MappingProxyType({})
    ga_mutation: Mapping[str, Arguments] = DEFAULT_GA_MUTATION


SINGLE_OBJECT_PRESET = TaskPreset(
    default_controller="chemical",
    recommended=("ctrnn", {}),
    controller_arguments={
        "chemical": {
            "mapping": "sines",
            "time_input": False,
            "symmetric": False,
            "neuron_radius": 0.05,
        }
    },
    ga_arguments={"population": 50, "elite_fraction": 0.2},
    ga_mutation={
        "ctrnn*": CTRNN_MUTATION,
        "chemical": {"displacement_variance": 0, "randomize_chance": 0, "randomize_count": 5},
    },
)
LEARNING_PRESET = TaskPreset("gru", recommended=("gru", {"neurons": 6}))
TASK_PRESETS = {
    "DevDyn-Orientation-v0": SINGLE_OBJECT_PRESET._replace(
        recommended=("ctrnn", {"interneurons": 5}),
        controller_arguments={
            **SINGLE_OBJECT_PRESET.controller_arguments,
            "ctrnn": {"interneurons": 0},
        },
    ),
    "DevDyn-Discrimination-v0": SINGLE_OBJECT_PRESET,
    "DevDyn-MultipleDiscrimination-v0": TaskPreset("chemical", recommended=("ctrnn", {})),
    "DevDyn-Phototaxis-v0": TaskPreset(recommended=("fixed", {})),
    "DevDyn-PredictableChange-v0": TaskPreset(recommended=("plastic", {})),
    "DevDyn-RewardTMaze-v0": LEARNING_PRESET,
    "DevDyn-Foraging-v0": LEARNING_PRESET,
    "DevDyn-Association-v0": LEARNING_PRESET,
    "DevDyn-Inversion-v0": LEARNING_PRESET,
}


def get_task_preset(env_id: str | None) -> TaskPreset:
    """Return the preset of ``env_id``, or the default preset if it has none."""
    return TASK_PRESETS.get(env_id or "", TaskPreset())


def collect_task_defaults(controller: str) -> dict[str, dict[str, Any]]:
    """Return the ``Policy.task_defaults`` of the built-in ``controller``, by env id."""
    return {
        env_id: dict(preset.controller_arguments[controller])
        for env_id, preset in TASK_PRESETS.items()
        if controller in preset.controller_arguments
    }


def get_ga_arguments(env_id: str, controller: str) -> dict[str, Any]:
    """Return the overrides of the GA's defaults for ``controller`` on ``env_id``."""
    preset = get_task_preset(env_id)
    arguments = dict(preset.ga_arguments)
    for pattern, mutation in preset.ga_mutation.items():
        if fnmatchcase(controller, pattern):
            arguments.update(mutation)
    return arguments
