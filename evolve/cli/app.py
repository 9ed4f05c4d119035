"""The Typer application, and the exit status of each kind of error."""

import sys
import warnings
from collections.abc import Callable
from typing import Any

import typer

from evolve.cli.benchmark_command import run_benchmark
from evolve.cli.evolve_command import evolve_controller
from evolve.cli.list_command import list_names
from evolve.cli.policy_commands import analyze_policy, evaluate_policy, play_task
from evolve.cli.study_commands import reproduce_papers, run_study, write_report
from evolve.cli.template_command import run_template_experiments
from evolve.cli.video_commands import render_evolution, render_policies, render_population
from evolve.interrupts import guard_interrupts
lazy from devdyn_envs import DevDynError

app = typer.Typer(
    help="Evolve, evaluate and record robots whose neural controllers develop as they live.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


COMMANDS: dict[str, Callable] = {
    "list": list_names,
    "evolve": evolve_controller,
    "evaluate": evaluate_policy,
    "render": render_policies,
    "render-evolution": render_evolution,
    "render-population": render_population,
    "analyze": analyze_policy,
    "play": play_task,
    "study": run_study,
    "report": write_report,
    "benchmark": run_benchmark,
    "reproduce": reproduce_papers,
    "templates": run_template_experiments,
}
for _name, _command in COMMANDS.items():
    app.command(_name)(_command)


def _format_warning(message: Warning | str, *_: Any, **__: Any) -> str:
    """The source line of a warning means nothing to someone who typed a command."""
    return f"Warning: {message}\n"


def main() -> None:
    """Run the command in ``sys.argv``, and print an expected error as one line."""
    warnings.formatwarning = _format_warning
    try:
        with guard_interrupts():
            app()
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit(
            f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}"
        )
    except MemoryError as error:
        sys.exit(f"Error: Out of memory. {error}".strip())
    except ValueError as error:
        # Naming DevDynError in the clause would load NumPy on every exit, `--help` included.
        if not isinstance(error, DevDynError):
            raise
        sys.exit(f"Error: {error}")
