"""Options that several commands share, and the parsers of their values."""

import ast
import json
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any
lazy from decimal import Decimal

from typer import Argument, BadParameter, Option

lazy from devdyn_agents import pretrained
lazy from devdyn_envs import load_plugin
lazy from devdyn_envs.common.atomic_io import expand_path
lazy from devdyn_envs.common.errors import DevDynError, make_plugin_error, make_unknown_name_error
lazy from devdyn_envs.core.task_names import resolve_env_id
lazy from evolve.runs.schedule import MAX_GENERATIONS

MAX_INTEGER_DIGITS = 100


def parse_integer(text: str | int) -> int:
    """Parse an integer exactly, in any notation: 1000, 1_000 or 1e3."""
    with suppress(ArithmeticError):
        number = Decimal(text)
        if number.is_finite() and number.adjusted() < MAX_INTEGER_DIGITS and number == int(number):
            return int(number)
    raise BadParameter(f"{text!r} is not an integer.")


def parse_path(text: str) -> Path:
    return expand_path(text)


def make_integer_option(help: str, **settings: Any) -> Any:
    return Option(metavar="INTEGER", parser=parse_integer, help=help, **settings)


def make_path_option(*flags: str, metavar: str, help: str) -> Any:
    return Option(*flags, metavar=metavar, parser=parse_path, help=help)


OutputDirectory = Annotated[
    Path | None, make_path_option(metavar="DIR", help="By default, a directory under runs/.")
]
Plugins = Annotated[
    list[Path] | None,
    make_path_option("--plugin", metavar="FILE.py", help="Run a file that registers names."),
]


def make_pairs_option(*flags: str, help: str) -> Any:
    return Option(*flags, metavar="KEY=VALUE", help=f"{help} May be repeated.")


Strings = list[str] | None
EnvArgs = Annotated[
    Strings,
    make_pairs_option("--env-arg", "-e", help="A task argument, such as stem_length=280,320."),
]
PolicyArgument = Annotated[
    str,
    Argument(
        metavar="POLICY",
        help="A champion.npz, a run directory, a task for its champion, 'scripted' or 'random'.",
    ),
]
EnvOverride = Annotated[
    str | None, Option("--env", metavar="ENV_ID", help="By default, the champion's own.")
]
ShippedController = Annotated[
    str | None,
    Option("--controller", metavar="NAME", help="With an env id, which shipped champion."),
]
Scenario = Annotated[int | None, make_integer_option("A lifetime of the trial. By default, any.")]
Seed = Annotated[int, make_integer_option("The same seed gives the same result.")]
Device = Annotated[str, Option(metavar="NAME", help="cpu, or cuda for an NVIDIA GPU.")]
Workers = Annotated[int | None, make_integer_option("Threads. By default, one for each core.")]


def _parse_value(text: str) -> Any:
    """Parse a JSON or Python literal, or a comma-separated list. Anything else is a string."""
    for parse_literal in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse_literal(text)
    items = text.strip("()[] ").split(",")
    return [_parse_value(item.strip()) for item in items] if len(items) > 1 else items[0]


def _split_pairs(texts: Strings) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        key = key.strip().replace("-", "_")
        if not equals or key in pairs:
            raise BadParameter(f"{text!r} must be KEY=VALUE, with each key given once.")
        pairs[key] = value.strip()
    return pairs


def parse_settings(texts: Strings) -> dict[str, Any]:
    return {key: _parse_value(text) for key, text in _split_pairs(texts).items()}


def parse_schedule(texts: Strings) -> dict[str, Any] | None:
    if not texts or texts == ["none"]:
        return {} if texts else None
    points = {
        key: re.split(r",\s*(?=\d[\d.eE+_]*:)", text) for key, text in _split_pairs(texts).items()
    }
    return {key: list(map(_parse_schedule_point, texts)) for key, texts in points.items()}


def _parse_schedule_point(text: str) -> list[Any]:
    generation, *values = map(_parse_value, text.split(":"))
    is_integer = isinstance(generation, float) and generation.is_integer()
    return [int(generation) if is_integer else generation, *values]


def format_json(value: Any) -> str:
    """Return standard JSON, which has no NaN or infinity: those become null."""
    finite_value = json.loads(json.dumps(value), parse_constant=lambda _: None)
    return json.dumps(finite_value, indent=2)


def parse_generations(text: str | None) -> list[int]:
    """Parse a comma-separated list of generations and inclusive ``FIRST:LAST:STEP`` ranges."""
    generations: list[int] = []
    for item in text.split(",") if text is not None else ():
        numbers = list(map(parse_integer, item.split(":")))
        first, last, step = [*numbers, 1][:3] if len(numbers) > 1 else [*numbers, *numbers, 1]
        if len(numbers) > 3 or step < 1 or not 0 <= first <= last <= MAX_GENERATIONS:
            raise BadParameter(
                f"{item!r} must be a generation up to {MAX_GENERATIONS:,}, or an increasing "
                "FIRST:LAST:STEP."
            )
        generations += range(first, last + 1, step)
    return generations


def load_plugins(plugins: list[Path] | None) -> list[ModuleType]:
    modules = []
    for path in plugins or ():
        load_plugin(path)
        modules.append(sys.modules[f"devdyn_plugin_{path.stem}"])
    return modules


def resolve_callback(name: str, plugins: list[ModuleType]) -> Callable[[Any], Any]:
    """Return the function ``name`` of the last plugin that has one, with its errors attributed."""
    if not plugins:
        raise DevDynError(f"--callback {name} needs --plugin FILE.py, the file that defines it.")
    functions = {
        key: value for plugin in plugins for key, value in vars(plugin).items() if callable(value)
    }
    if name not in functions:
        raise make_unknown_name_error("callback", name, functions)

    def invoke_callback(generation: Any) -> Any:
        try:
            return functions[name](generation)
        except Exception as error:
            raise make_plugin_error(f"The callback {name!r}", error) from error

    return invoke_callback


def select_policy(source: str, controller: str | None) -> Any:
    return source if controller is None else pretrained(resolve_env_id(source), controller)
