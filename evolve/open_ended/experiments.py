"""The template experiments of Jakobi (1996, section 3.3), which compare search times."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import chain
from pathlib import Path
from threading import Event
from typing import Any

from devdyn_envs import DevDynError
from devdyn_envs.common.atomic_io import expand_path
from devdyn_envs.common.errors import make_unknown_name_error
from devdyn_envs.common.interrupts import defer_interrupts
from devdyn_envs.common.validation import validate_integer, validate_seed
from evolve.encodings.address_schemes import SCHEMES
from evolve.interrupts import guard_interrupts
from evolve.open_ended.comparison import Comparison, prepare_output_path
from evolve.open_ended.search import TemplateSearch
from evolve.open_ended.series import Series
from evolve.open_ended.template import Template
from evolve.optimizers.variation_operators import VariationSettings
from evolve.processes import resolve_worker_count
from evolve.progress import Progress

MAX_RUNS, MAX_TEMPLATES = 10_000, 12
MAX_BUDGET = 100_000_000
"""With the paper's settings, a run's random stream repeats after about 3 times this count."""
PAPER_MEANS = (
    {"direct": 175_220, "biased": 1_054.1, "restricted": 2_312.4, "hybrid": 404.5},
    {"direct": 133_700, "biased": 1_650_600},
)
type TemplateSource = Template | str | Path


def experiment_1(**options: Any) -> Comparison:
    """Compare all four encodings on a symmetric template.

    Args:
        **options: Keyword arguments for ``compare_encodings``.

    Returns:
        The comparison, with the paper's means.

    Raises:
        DevDynError: If an option is invalid, or ``out`` holds other results.
    """
    return compare_encodings("symmetric", name="experiment-1", paper=PAPER_MEANS[0], **options)


def experiment_2(**options: Any) -> Comparison:
    """Compare the direct and biased encodings on four asymmetric templates.

    All have the same four filled squares, and four empty ones. In ``mirrors-N``, N of the empty
    squares are mirror images of filled ones.

    Args:
        **options: Keyword arguments for ``compare_encodings``.

    Returns:
        The comparison, with the paper's means.

    Raises:
        DevDynError: If an option is invalid, or ``out`` holds other results.
    """
    templates = [f"mirrors-{mirror_count}" for mirror_count in (0, 2, 3, 4)]
    options["encodings"] = options.get("encodings") or list(PAPER_MEANS[1])
    return compare_encodings(templates, name="experiment-2", paper=PAPER_MEANS[1], **options)


@guard_interrupts()
def compare_encodings(
    templates: TemplateSource | Sequence[TemplateSource],
    *,
    encodings: str | Sequence[str] | None = None,
    runs: int = 500,
    seed: int = 0,
    budget: int = 20_000_000,
    workers: int | None = None,
    out: str | Path | None = None,
    progress: bool = True,
    name: str = "templates",
    paper: Mapping[str, float] | None = None,
    **variation_args: Any,
) -> Comparison:
    """Count the evaluations that Jakobi's GA takes from the blank grid to each template.

    Args:
        templates: One to 12 built-in names, file paths, strings of marks or ``Template`` objects.
        encodings: One or more of direct, biased, restricted and hybrid. Defaults to all four.
        runs: The run count for each template and encoding. More runs extend the same series.
        seed: The random seed. The result does not depend on ``workers``.
        budget: The evaluation count after which a run is cut off.
        workers: The thread count. Defaults to the core count.
        out: A directory for NAME.csv, NAME.json and NAME.png. By default, nothing is written.
        progress: Whether to show progress on standard error.
        name: The table's title, and the stem of the output files.
        paper: Published means by encoding, to print beside the measured ones.
        **variation_args: ``population``, ``tournament``, ``crossover_chance``,
            ``change_length_chance``, ``poisson_mutations`` and ``max_fields``. The defaults are
            the paper's.

    Returns:
        A comparison that prints as a table. ``comparison[template, encoding].evaluations`` has
        each run's evaluation count, or None for a run that was cut off.

    Raises:
        OutputConflictError: If ``out`` holds files of this ``name`` from other settings.
        DevDynError: If a template, an encoding or another argument is invalid.
    """
    resolved_templates = _resolve_templates(templates)
    encoding_names = _resolve_encodings(encodings)
    runs, seed = validate_integer("runs", runs, 1, MAX_RUNS), validate_seed(seed)
    budget = validate_integer("budget", budget, 1, MAX_BUDGET)
    workers = resolve_worker_count(workers)
    variation_settings = VariationSettings.parse("template search", variation_args)
    settings = {
        "templates": {template.name: list(template.rows) for template in resolved_templates},
        "encodings": encoding_names,
        "runs": runs,
        "seed": seed,
        "budget": budget,
        **variation_settings.as_dict(),
    }
    pairs = [(template, encoding) for template in resolved_templates for encoding in encoding_names]
    searches = {
        (template, encoding): TemplateSearch(template, SCHEMES[encoding], variation_settings)
        for template, encoding in pairs
        if template.can_be_matched(SCHEMES[encoding])
    }
    if out is not None:
        out = expand_path(out)
        prepare_output_path(out, name, settings)
    stop_event, executor = Event(), ThreadPoolExecutor(workers, "devdyn")
    try:
        futures = {}
        for pair, search in searches.items():
            # An interrupt inside submit() or wait() can leave a lock held, and deadlock shutdown.
            with defer_interrupts():
                futures[pair] = [
                    executor.submit(search.run_search, seed, run_index, budget, stop_event)
                    for run_index in range(runs)
                ]
        with Progress(f"{name}: run", len(futures) * runs, progress) as progress_bar:
            for index, future in enumerate(chain.from_iterable(futures.values())):
                is_done = False
                while not is_done:
                    with defer_interrupts():
                        is_done = bool(wait([future], timeout=0.2).done)
                progress_bar.update(index + 1)
    finally:
        stop_event.set()
        executor.shutdown(cancel_futures=True)
    series = (
        Series(
            *pair,
            tuple(future.result() for future in futures.get(pair, ())),
            (paper or {}).get(pair[1]),
        )
        for pair in pairs
    )
    comparison = Comparison(name, tuple(series), settings)
    if out is not None:
        comparison.save(out)
    return comparison


def _resolve_templates(templates: TemplateSource | Sequence[TemplateSource]) -> list[Template]:
    """Return the loaded templates. A repeated name gets a numeric suffix."""
    sources: Sequence[Any] = templates if isinstance(templates, list | tuple) else [templates]
    if not 1 <= len(sources) <= MAX_TEMPLATES:
        raise DevDynError(f"templates must have 1 to {MAX_TEMPLATES} items, got {len(sources)}.")
    resolved_templates: dict[str, Template] = {}
    for template in map(Template.load, sources):
        name, suffix = template.name, 1
        while name in resolved_templates:
            suffix += 1
            name = f"{template.name}-{suffix}"
        resolved_templates[name] = Template(name, template.rows)
    return list(resolved_templates.values())


def _resolve_encodings(encodings: str | Sequence[str] | None) -> list[str]:
    names = [encodings] if isinstance(encodings, str) else list(dict.fromkeys(encodings or SCHEMES))
    for name in names:
        if name not in SCHEMES:
            raise make_unknown_name_error("encoding", name, SCHEMES)
    return names
