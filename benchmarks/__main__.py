"""The command line of ``python -m benchmarks``."""

import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Annotated

import typer

from benchmarks import (
    batched_policies,
    c_peers,
    compiled_torch,
    env_step,
    interfaces,
    jax_peers,
    long_runs,
    neat_speed,
    scaling,
    startup,
    study_scaling,
    tables,
    warm_up,
    workers,
)
from benchmarks.timing import Options, SectionSkipped
from devdyn_agents import controllers
from devdyn_envs import DevDynError, tasks
from devdyn_envs.common.errors import make_unknown_name_error

SECTIONS: dict[str, Callable[[Options], tables.Table | Iterator[tables.Table]]] = {
    **{
        name: partial(c_peers.compare_with_c, instruction_set)
        for name, instruction_set in warm_up.C_SECTIONS.items()
    },
    "jax": jax_peers.compare_with_jax,
    "networks": interfaces.measure_large_networks,
    "workers": workers.measure_worker_speedup,
    "study": study_scaling.measure_small_runs,
    "study-overhead": study_scaling.measure_job_overhead,
    "step": env_step.measure_env_step,
    "act": env_step.measure_policy_step,
    "vector": env_step.measure_vector_step,
    "repeat": env_step.measure_action_repeat,
    "frames": env_step.measure_rendering,
    "interfaces": interfaces.measure_interfaces,
    "batched": batched_policies.measure_vector_route,
    "from-torch": compiled_torch.measure_compiled_torch,
    "neat": neat_speed.measure_neat,
    "start-up": startup.measure_startup,
    "scaling": scaling.measure_scaling,
    "champions": long_runs.measure_kept_champions,
    "gymnax": jax_peers.compare_with_gymnax,
}
EXTRA_SECTIONS = "scaling", "champions", "gymnax"
DEFAULT_SECTIONS = [name for name in SECTIONS if name not in EXTRA_SECTIONS]
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def _find_executable(name: str) -> Path:
    if not (executable := shutil.which(name)):
        raise DevDynError(f"{name} is not an executable file or a command on PATH.")
    # Do not resolve symlinks: a virtual environment's Python is one.
    return Path(executable).absolute()


def _read_saved_results(path: Path | None) -> dict:
    return tables.read_results(path) if path and path.exists() else {}


def _save_section(path: Path | None, name: str, section: dict) -> None:
    if path:
        # Read again, since another process may be measuring other sections.
        results = _read_saved_results(path) | {name: section}
        tables.write_results(path, {key: results[key] for key in SECTIONS if key in results})


def run_section(name: str, options: Options, path: Path | None) -> dict:
    """Measure one section, and save it after each table that it yields."""
    context = {"machine": tables.describe_machine(), "quick": options.quick}
    start_time, output = perf_counter(), SECTIONS[name](options)
    for table in [output] if isinstance(output, tables.Table) else output:
        section = table._asdict() | context
        _save_section(path, name, section | {"is_complete": False})
    section |= {"is_complete": True}
    _save_section(path, name, section)
    print(f"\n## {name} ({perf_counter() - start_time:.0f} s)\n\n{tables.format_section(section)}")
    if details := section["details"]:
        columns = list(details[-1])
        rows = [list(map(row.get, columns)) for row in details]
        print(f"\n{tables.format_table(columns, rows)}")
    return section


def run_sections(names: list[str], options: Options, path: Path | None, resume: bool) -> None:
    saved_results, results = _read_saved_results(path), {}
    print(tables.describe_machine())
    for name in names:
        saved = saved_results.get(name, {})
        if not resume or saved.get("quick") != options.quick:
            saved = {}
        if saved.get("is_complete"):
            results[name] = saved
            continue
        try:
            section_options = replace(options, saved_details=saved.get("details", ()))
            results[name] = run_section(name, section_options, path)
        except SectionSkipped as reason:
            print(f"\n## {name}: skipped, since {reason}")
        sys.stdout.flush()
    print(f"\n## Targets\n\n{tables.format_targets(results)}")


@app.command()
def main(
    sections: Annotated[
        list[str] | None,
        typer.Argument(
            help=f"By default: {', '.join(DEFAULT_SECTIONS)}. Also: {', '.join(EXTRA_SECTIONS)}."
        ),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="One round of 10% of the work.")] = False,
    task: Annotated[list[str] | None, typer.Option(help="Only this env id. Repeatable.")] = None,
    controller: Annotated[
        list[str] | None, typer.Option(help="Only this name. Repeatable.")
    ] = None,
    compile_only: Annotated[
        bool, typer.Option("--compile", help="Only fill the compile cache, on all cores.")
    ] = False,
    reference: Annotated[
        str | None,
        typer.Option(
            help="A checkout or git revision, for interfaces and networks to compare with."
        ),
    ] = None,
    interface: Annotated[
        list[str] | None, typer.Option(help="Only interfaces with this in their name. Repeatable.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Keep the sections and pairs that --json already has.")
    ] = False,
    jax: Annotated[
        str | None, typer.Option(metavar="PYTHON", help="Python with peers/requirements-jax.txt.")
    ] = None,
    gymnax: Annotated[
        str | None,
        typer.Option(metavar="PYTHON", help="Python with peers/requirements-gymnax.txt."),
    ] = None,
    json: Annotated[
        Path | None, typer.Option(help="Merge the results into this JSON file.")
    ] = None,
    page: Annotated[
        Path | None,
        typer.Option(
            help="Fill this Markdown page from --json, from each <!-- benchmark: NAME --> to its "
            "<!-- end -->. NAME is a section, summary or machine. Only named sections are run.",
            exists=True,
            dir_okay=False,
        ),
    ] = None,
) -> None:
    """Measure DevDyn against its targets. Use an idle machine, and compile first with --compile."""
    try:
        for name in sections or ():
            if name not in SECTIONS:
                raise make_unknown_name_error("section", name, SECTIONS)
        for registry, names in ((tasks, task), (controllers, controller)):
            for name in names or ():
                registry[name]  # Raises DevDynError for an unknown name.
        if page and not (json and (sections or json.exists())):
            raise DevDynError(f"--page requires a results file as --json, got --json={json}.")
        options = Options(
            tasks=task or list(tasks),
            controllers=controller or list(controllers),
            quick=quick,
            reference=interfaces.resolve_checkout(reference) if reference else None,
            interfaces=interface or (),
            jax=_find_executable(jax) if jax else None,
            gymnax=_find_executable(gymnax) if gymnax else None,
        )
        if resume and not json:
            raise DevDynError("--resume requires a results file as --json, got none.")
        if compile_only:
            warm_up.compile_sections(sections or DEFAULT_SECTIONS, options)
        elif sections or not page:
            run_sections(sections or DEFAULT_SECTIONS, options, json, resume)
        if page and json:
            tables.rewrite_page(page, tables.read_results(json), SECTIONS)
    except (DevDynError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


if __name__ == "__main__":
    app()
