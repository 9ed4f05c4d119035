"""``devdyn list``."""

import json
from typing import Annotated

from typer import Argument

import evolve
from evolve.cli.options import (
    Plugins,
    load_plugins,
)
lazy from evolve.listing import describe_arguments


def list_names(
    name: Annotated[str | None, Argument(help="Show this one's arguments instead.")] = None,
    plugin: Plugins = None,
) -> None:
    """List the tasks, controllers, optimisers and studies, or one's arguments."""
    load_plugins(plugin)
    if name:
        rows = {
            f"{key}={json.dumps(value)}": text
            for key, (value, text) in describe_arguments(name).items()
        }
        print(
            "\n".join(f"{setting}\n    {text}" for setting, text in rows.items()) or "No arguments."
        )
        return
    for kind, entries in evolve.catalogue().items():
        width = max(map(len, entries))
        print(
            kind.capitalize(),
            *(f"  {key:{width}}  {text}" for key, text in entries.items()),
            sep="\n",
        )
