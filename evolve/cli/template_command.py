"""``devdyn templates``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from evolve.cli.options import Seed, Workers, make_integer_option, make_path_option
lazy from evolve.open_ended.experiments import compare_encodings, experiment_1, experiment_2


def run_template_experiments(
    template: Annotated[
        list[str] | None,
        Argument(help="A file of 8 rows of # . and ?, such rows joined by /, or one of our names."),
    ] = None,
    experiment: Annotated[
        int | None, make_integer_option("Only this one of the paper's two.", min=1, max=2)
    ] = None,
    encoding: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="direct, biased, restricted or hybrid. May be repeated."),
    ] = None,
    runs: Annotated[int, make_integer_option("For each template and encoding.")] = 500,
    budget: Annotated[
        int, make_integer_option("Evaluations before a run is cut off.")
    ] = 20_000_000,
    poisson_mutations: Annotated[
        float, Option(help="Above 0, the mean of a Poisson number of mutations in each child.")
    ] = 0.0,
    seed: Seed = 0,
    workers: Workers = None,
    out: Annotated[
        Path | None,
        make_path_option(metavar="DIR", help="Also write every run as CSV, and rank plots."),
    ] = None,
) -> None:
    """Compare Jakobi's encodings on 8 by 8 templates: yours, or our reconstruction of his."""
    if template and experiment:
        raise BadParameter("Give templates or --experiment, not both.")
    options: dict[str, Any] = {
        "encodings": encoding,
        "runs": runs,
        "budget": budget,
        "poisson_mutations": poisson_mutations,
        "seed": seed,
        "workers": workers,
        "out": out,
    }
    if template:
        print(compare_encodings(template, **options))
        return
    for number, run in enumerate((experiment_1, experiment_2), 1):
        if experiment in (None, number):
            print(run(**options), end="\n\n", flush=True)
