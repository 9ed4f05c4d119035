"""Expanding a study file into conditions, each validated as ``evolve.run`` validates a run."""

import math
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from devdyn_agents import controllers
from devdyn_envs import DevDynError
from devdyn_envs.common.errors import make_unknown_name_error
from devdyn_envs.core.task_names import resolve_env_id, shorten_env_id
from evolve.plugins import encodings, optimizers, terms
from evolve.rollouts.origins import warn_user
from evolve.rollouts.resolution import check_compatibility, open_env
from evolve.runs.code_versions import compute_task_version
from evolve.runs.components import get_default_controller, open_components
from evolve.runs.config import ARGUMENT_FIELDS, RunConfig
from evolve.runs.identity import compute_run_identity
from evolve.runs.optimizer_driver import check_population_size
from evolve.studies.labels import assign_labels
from evolve.studies.model import (
    COMPONENT_FIELDS,
    RETENTION_MEASURE,
    RUN_MEASURES,
    Condition,
    Study,
    compute_run_key,
    compute_test_key,
    format_value,
    get_test_env,
    list_factors,
    make_unique_if_unverifiable,
    sanitize_file_name,
)
from evolve.studies.schema import (
    MAX_CONDITIONS,
    MAX_RUNS,
    Claim,
    ConditionGroup,
    StudyFile,
    TestSpec,
    check_unique,
    normalize_key,
    prefix_errors,
    read_study_file,
)
from evolve.studies.shipped import get_table_measure

LIST_FIELDS = ("task", *COMPONENT_FIELDS, "generations", "max_steps", "target_fitness")
"""The fields of a ``ConditionGroup`` whose lists are axes, like those of its grid."""
DEFAULT_SEED_COUNT = 10
QUICK_SEED_COUNT, QUICK_BUDGET_DIVISOR, QUICK_TEMPLATE_RUN_COUNT = 3, 100, 20


class ResolvedGroup(NamedTuple):
    """A condition group with the file's defaults applied."""

    location: str | None
    """The prefix of its error messages."""
    group: ConditionGroup
    axes: dict[str, list[Any]]
    seeds: list[int]


def load_study(path: Path, quick: bool = False) -> Study:
    """Read, validate and expand a study file.

    Args:
        path: The TOML file.
        quick: Whether to reduce the seeds, the budgets and the template runs.

    Raises:
        DevDynError: If the file is invalid. The message starts with ``path`` and the key.
    """
    file = read_study_file(path)
    with prefix_errors(path):
        return expand_study(file, path.stem, quick)


def expand_study(
    file: StudyFile, name: str, quick: bool = False, locates_errors: bool = True
) -> Study:
    """Expand ``file``. With ``locates_errors``, an error names its table of ``conditions``."""
    check_unique([test.name for test in file.tests], "tests: the name")
    tests = [_resolve_test(test, number) for number, test in enumerate(file.tests, 1)]
    conditions = _expand_conditions(file, tests, quick, locates_errors)
    if file.table and not any(each.get_published_scores(file.table) for each in conditions):
        raise DevDynError(f"table: no condition is a cell of the thesis's table {file.table}.")
    claims = [
        _resolve_claim(claim, number, conditions, tests)
        for number, claim in enumerate(file.claims, 1)
    ]
    templates = file.templates
    if templates and quick:
        templates = templates.limit_runs(QUICK_TEMPLATE_RUN_COUNT)
    return Study(
        name=sanitize_file_name(name) + ("-quick" if quick else ""),
        title=file.title or name,
        description=file.description,
        measure=file.measure or (get_table_measure(file.table) if file.table else "test_fitness"),
        table=file.table,
        quick=quick,
        conditions=conditions,
        tests=tests,
        claims=claims,
        templates=templates,
    )


def _match_name(name: str, choices: Iterable[str]) -> str:
    """Return the choice that equals ``name`` ignoring case, or ``name`` if there is none."""
    names = list(choices)
    if name in names:
        return name
    return {choice.lower(): choice for choice in names}.get(name.lower(), name)


def _resolve_task_name(name: str) -> str:
    if ":" in name:
        raise DevDynError(f"task: {name!r} would import a module. Load the module with --plugin.")
    return resolve_env_id(name)


def _flatten_table(table: dict[str, Any]) -> dict[str, Any]:
    """Return ``table`` with dotted keys, whether TOML parsed them as nested or as quoted keys."""
    flattened: dict[str, Any] = {}
    for key, value in table.items():
        head, dot, tail = key.partition(".")
        if isinstance(value, dict) and not dot:
            flattened |= {f"{normalize_key(key)}.{name}": item for name, item in value.items()}
        else:
            flattened[normalize_key(head) + dot + tail] = value
    return flattened


def _has_fixed_value(group: ConditionGroup, axis: str) -> bool:
    field, _, argument = axis.partition(".")
    return argument in getattr(group, field)


def _parse_grid(group: ConditionGroup) -> dict[str, list[Any]]:
    axes = _flatten_table(group.grid)
    for name, values in axes.items():
        field, _, argument = name.partition(".")
        if field not in ARGUMENT_FIELDS or not argument:
            raise DevDynError(
                f"grid.{name}: expected an axis name such as env_args.pace, "
                f"starting with one of {', '.join(ARGUMENT_FIELDS)}."
            )
        if not (isinstance(values, list) and values):
            raise DevDynError(f"grid.{name}: expected a non-empty list, got {values!r}.")
        if _has_fixed_value(group, name):
            raise DevDynError(f"grid.{name}: {name} is also set to a single value.")
    return axes


def _merge_defaults(group: ConditionGroup, file: StudyFile) -> ConditionGroup:
    values = {name: getattr(file, name) for name in ConditionGroup.model_fields}
    for name in group.model_fields_set:
        value = getattr(group, name)
        values[name] = values[name] | value if name in ARGUMENT_FIELDS else value
    inherited_axes = {
        name: axis for name, axis in _parse_grid(file).items() if not _has_fixed_value(group, name)
    }
    return group.model_copy(update=values | {"grid": inherited_axes | _parse_grid(group)})


def _resolve_groups(file: StudyFile) -> list[ResolvedGroup]:
    """Apply the file's defaults to each group, and check the study's size before expanding it."""
    groups, condition_count, run_count = [], 0, 0
    for number, declared_group in enumerate(file.conditions or [ConditionGroup()], 1):
        location = f"conditions[{number}]" if file.conditions else None
        with prefix_errors(location):
            group = _merge_defaults(declared_group, file)
            if not group.task:
                raise DevDynError("task: this key is required.")
            seeds = group.seeds or list(range(DEFAULT_SEED_COUNT))
            check_unique(seeds, "seeds: the seed")
            lists = {name: values for name in LIST_FIELDS if (values := getattr(group, name))}
            axes: dict[str, Any] = lists | group.grid
            group_size = math.prod(map(len, axes.values()))
            condition_count += group_size
            run_count += group_size * len(seeds)
            if condition_count > MAX_CONDITIONS or run_count > MAX_RUNS:
                raise DevDynError(
                    f"{condition_count:,} conditions and {run_count:,} runs exceed a study's "
                    f"limit of {MAX_CONDITIONS:,} conditions or {MAX_RUNS:,} runs."
                )
        groups.append(ResolvedGroup(location, group, axes, seeds))
    return groups


def _build_config(group: ConditionGroup, choices: dict[str, Any]) -> RunConfig:
    values: dict[str, Any] = {field: dict(getattr(group, field)) for field in ARGUMENT_FIELDS}
    for name, value in choices.items():
        field, dot, argument = name.partition(".")
        if dot:
            values[field][argument] = value
        else:
            values[name] = value
    values["task"] = _resolve_task_name(values["task"])
    values["optimizer"] = _match_name(values.get("optimizer", "ga"), optimizers)
    default_controller = get_default_controller(optimizers[values["optimizer"]], values["task"])
    controller = _match_name(values.get("controller", default_controller), controllers)
    values["controller"] = controller if controller in controllers else controller.lower()
    if "encoding" in values:
        values["encoding"] = _match_name(values["encoding"], encodings)
    term_names = [_match_name(term, terms) for term in group.terms or ()]
    return RunConfig.parse(**values, terms=term_names, schedule=group.schedule)


def _expand_conditions(
    file: StudyFile, tests: list[TestSpec], quick: bool, locates_errors: bool
) -> list[Condition]:
    if file.templates and not file.model_fields_set & {"conditions", *ConditionGroup.model_fields}:
        return []
    conditions: dict[str, Condition] = {}
    for group_index, (location, group, axes, seeds) in enumerate(_resolve_groups(file)):
        for values in product(*axes.values()):
            choices = dict(zip(axes, values, strict=True))
            with prefix_errors(location if locates_errors else None):
                config, key, test_keys = _resolve_config(
                    _build_config(group, choices), tests, quick
                )
                # With quick, different generation counts may be reduced to the same count.
                if key in conditions and not quick:
                    settings = (f"{name}={format_value(value)}" for name, value in choices.items())
                    raise DevDynError(f"{', '.join(settings)} repeats an earlier condition.")
            list_names = choices.keys() & LIST_FIELDS
            conditions[key] = Condition(
                label="",
                key=key,
                config=config,
                seeds=seeds[:QUICK_SEED_COUNT] if quick else seeds,
                group_index=group_index,
                group_label=group.label,
                list_choices={
                    name: value
                    for name, value in list_factors(config).items()
                    if name in list_names
                },
                grid={name: choices[name] for name in group.grid if len(axes[name]) > 1},
                test_keys=test_keys,
            )
    assign_labels(list(conditions.values()))
    return list(conditions.values())


def _resolve_config(
    config: RunConfig, tests: list[TestSpec], quick: bool
) -> tuple[RunConfig, str, dict[str, str]]:
    """Validate a condition. Return it with its budget set, its key, and its tests' keys."""
    test_keys = {}
    with open_components(config, fit_schedule=False) as components:
        divisor = QUICK_BUDGET_DIVISOR if quick else 1
        has_generation_limit = config.generations or not config.max_steps
        components.config = config.replace(
            generations=-(-components.generations // divisor) if has_generation_limit else None,
            max_steps=config.max_steps and -(-config.max_steps // divisor),
        )
        components.fit_default_schedule()
        check_population_size(components)
        if config.schedule is not None:
            components.warn_of_schedule_gap(components.generations)
        if config.max_steps and components.schedule and (end := components.schedule.find_end()):
            warn_user(
                f"On {config.task} the schedule ends at generation {end:,}. A run that reaches "
                "max_steps sooner is scored on a task that its training does not end on."
            )
        for number, test in enumerate(tests, 1):
            with prefix_errors(f"tests[{number}]"), open_env(*get_test_env(config, test)) as env:
                check_compatibility(components.controller, env)
                version = compute_task_version(env)
            test_key = compute_test_key(test, version)
            test_keys[test.name] = make_unique_if_unverifiable(test_key, version)
        identity = compute_run_identity(components)
    key = make_unique_if_unverifiable(compute_run_key(identity, components.config), identity)
    return components.config, key, test_keys


def _resolve_test(test: TestSpec, number: int) -> TestSpec:
    with prefix_errors(f"tests[{number}]"):
        if test.name in (*RUN_MEASURES, RETENTION_MEASURE):
            raise DevDynError(f"name: {test.name!r} is the name of another measure.")
        return test.model_copy(update={"task": test.task and _resolve_task_name(test.task)})


def _resolve_claim(
    claim: Claim, number: int, conditions: list[Condition], tests: list[TestSpec]
) -> Claim:
    """Validate ``claim``, and return it with the names in its selectors normalised."""
    selectors = {"first": _flatten_table(claim.first), "second": _flatten_table(claim.second)}
    measures = [*RUN_MEASURES, *(test.name for test in tests)]
    if tests:
        measures.append(RETENTION_MEASURE)
    with prefix_errors(f"claims[{number}]"):
        if claim.measure not in (None, *measures):
            raise make_unknown_name_error("measure", claim.measure, measures)
        for name, selector in selectors.items():
            if "task" in selector:
                selector["task"] = shorten_env_id(
                    _resolve_task_name(format_value(selector["task"]))
                )
            for field in selector.keys() & COMPONENT_FIELDS:
                names = (format_value(list_factors(each.config).get(field)) for each in conditions)
                selector[field] = _match_name(format_value(selector[field]), names)
            if not any(condition.matches(selector) for condition in conditions):
                raise DevDynError(f"{name}: no condition has {format_value(selector)}.")
        for condition in conditions:
            if all(map(condition.matches, selectors.values())):
                raise DevDynError(
                    "first and second must select disjoint conditions, but both select "
                    f"{condition.label!r}."
                )
    return claim.model_copy(update=selectors)
