"""The ``devdyn`` command. Each subcommand is one Python call, imported only when it runs."""

from evolve.cli.app import main

__all__ = ["main"]
