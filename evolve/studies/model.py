"""A study with its conditions expanded: the design that its directory stores for the report."""

import hashlib
import json
import re
import secrets
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue

from devdyn_envs.core.task_names import shorten_env_id
from devdyn_envs.fingerprinting.versions import find_unverifiable
from evolve.runs.config import ARGUMENT_FIELDS, RunConfig
from evolve.runs.identity import RunIdentity, warn_if_unverifiable
from evolve.studies.schema import Claim, RunMeasure, TemplateSpec, TestSpec
from evolve.studies.shipped import read_thesis_scores

COMPONENT_FIELDS = ("controller", "optimizer", "encoding")
FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
RETENTION_MEASURE = "kept"
"""Robustness: a champion's mean over the tests, as a fraction of its test fitness."""
RUN_MEASURES: tuple[str, ...] = get_args(RunMeasure)


def compute_digest(value: Any) -> str:
    """Return 12 hexadecimal digits that identify the JSON ``value``."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def sanitize_file_name(text: str) -> str:
    return re.sub(r"^[.-]|[^\w.-]+", "_", text)[:60]


def format_value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def get_test_env(config: RunConfig, test: TestSpec) -> tuple[Any, dict[str, Any]]:
    """Return a test's task and arguments. On the run's task, they update the run's arguments."""
    task = test.task or config.task
    return task, (config.env_args if task == config.task else {}) | test.env_args


def list_factors(config: RunConfig) -> dict[str, Any]:
    """Return the settings that can differ between conditions, by dotted name."""
    factors = config.model_dump(exclude={"terms", *ARGUMENT_FIELDS}, exclude_none=True)
    factors["task"] = shorten_env_id(str(config.task))
    factors["controller"] = "+".join(map(str, [config.controller or "", *config.terms]))
    for field in ARGUMENT_FIELDS:
        factors |= {f"{field}.{name}": value for name, value in getattr(config, field).items()}
    return factors


def _reject_module_import(config: RunConfig) -> RunConfig:
    """Gymnasium imports the module in ``module:id``, and loading a file must never run code."""
    if ":" in str(config.task):
        raise ValueError(f"the task {config.task!r} would import a module")
    return config


def compute_run_key(identity: RunIdentity, config: RunConfig) -> str:
    """Return a directory name that is the same for all seeds of otherwise equal runs."""
    settings = identity.settings
    parts: list[Any] = [settings | {"seed": 0}, identity.behaviours, config.generations]
    if config.max_steps is not None or config.target_fitness is not None:
        parts += [config.max_steps, config.target_fitness]
    name = sanitize_file_name(f"{shorten_env_id(settings['env'])}-{settings['controller']}")
    return f"{name}-{compute_digest(parts)}"


class Condition(BaseModel):
    """A run configuration and its seeds. The aliases are keys of the design file."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    label: str
    key: FileName
    """The name of the directory of its runs."""
    config: Annotated[RunConfig, AfterValidator(_reject_module_import), Field(alias="recipe")]
    seeds: list[int]
    group_index: Annotated[int, Field(alias="block")] = 0
    group_label: Annotated[str | None, Field(alias="block_label")] = None
    list_choices: Annotated[dict[str, JsonValue], Field(alias="listed")] = {}
    """Its value from each of its group's lists."""
    grid: dict[str, JsonValue] = {}
    """Its value on each axis of its group's grid."""
    test_keys: dict[str, str] = {}
    """The key of each test's results, by the test's name."""

    def get_test_key(self, test: TestSpec) -> str:
        return self.test_keys.get(test.name) or compute_test_key(test)

    def matches(self, selector: dict[str, Any]) -> bool:
        """Return whether it has all values of ``selector``, whose ``label`` may be its group's."""
        label = self.group_label if selector.get("label") == self.group_label else self.label
        factors = list_factors(self.config) | {"label": label}
        return all(factors.get(name) == value for name, value in selector.items())

    def get_published_scores(self, table: str | None) -> list[float]:
        """Return the scores for its task and controller in the thesis's ``table``, if any."""
        factors = list_factors(self.config)
        controller = factors["controller"]
        if controller.partition("+")[0] == "growth-pruning":
            controller = controller.replace("growth-pruning", "growth-pruning-100", 1)
        return read_thesis_scores().get((table, factors["task"], controller), [])


def compute_test_key(test: TestSpec, task_version: str = "1") -> str:
    """Return the key of a test's results, which depends on its task's code but not its name."""
    key = compute_digest(test.model_dump(exclude={"name"}))
    return key if task_version == "1" else f"{key}-{compute_digest(task_version)}"


def make_unique_if_unverifiable(key: str, versions: Any) -> str:
    """Append a random suffix if code cannot be fingerprinted, so that no result is reused."""
    warn_if_unverifiable(versions)
    return f"{key}-{secrets.token_hex(4)}" if find_unverifiable(versions) else key


class Study(BaseModel):
    """An expanded study. The field names are keys of its design file."""

    name: FileName
    title: str
    description: str = ""
    measure: str = "test_fitness"
    table: str | None = None
    quick: bool = False
    conditions: list[Condition] = []
    tests: list[TestSpec] = []
    claims: list[Claim] = []
    templates: TemplateSpec | None = None

    @property
    def uses_plain_means(self) -> bool:
        return self.measure in ("mean_return", "test_mean_return")

    @property
    def test_measure(self) -> str:
        """The field of each test's result that is compared."""
        return "mean_return" if self.uses_plain_means else "trial_fitness"

    @property
    def baseline_measure(self) -> str:
        """The run measure that corresponds to ``test_measure`` on the unchanged task."""
        return "test_mean_return" if self.uses_plain_means else "test_fitness"
