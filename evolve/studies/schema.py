"""The schema of a study file, and its parser."""

import json
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from devdyn_envs import DevDynError
from devdyn_envs.common.errors import FileFormatError, make_unknown_name_error
from devdyn_envs.common.serialization import FileFormat
from devdyn_envs.common.validation import (
    MAX_SEED,
    describe_validation_cause,
    describe_value,
    format_validation_error,
)
from evolve.evaluation import MAX_LIFETIMES
from evolve.studies.typography import describe_confusable_character

STUDY_FORMAT = FileFormat("study", version=1, max_bytes=1 << 20)
MAX_RUNS, MAX_CONDITIONS, MAX_TESTS = 100_000, 1000, 100

Arguments = dict[str, JsonValue]
RunMeasure = Literal["score", "test_fitness", "mean_return", "test_mean_return"]
"""The fields of a ``Result`` that a study can compare."""


def _validate_one_or_more(value: Any, validate_list: ValidatorFunctionWrapHandler) -> Any:
    """Wrap a single value in a list, and report its errors with no index."""
    if isinstance(value, list):
        return validate_list(value)
    try:
        return validate_list([value])
    except ValidationError as error:
        raise ValueError(describe_validation_cause(error)) from None


type OneOrMany[Item] = Annotated[
    list[Item], Field(min_length=1), WrapValidator(_validate_one_or_more)
]


def _validate_single_line(text: str) -> str:
    if any(unicodedata.category(character) == "Cc" for character in text):
        raise ValueError(f"expected one line with no control characters, got {text!r}")
    return text


Text = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_validate_single_line)]


def _expand_seed_count(seeds: Any) -> Any:
    if type(seeds) is int and not 1 <= seeds <= MAX_RUNS:
        raise ValueError(f"expected a count from 1 to {MAX_RUNS:,} or a list of seeds, got {seeds}")
    if type(seeds) not in (int, list):
        raise ValueError(f"expected a list of seeds or a count, {describe_value(seeds)}")
    return list(range(seeds)) if type(seeds) is int else seeds


Seeds = Annotated[
    list[Annotated[int, Field(ge=0, le=MAX_SEED)]],
    BeforeValidator(_expand_seed_count),
    Field(min_length=1),
]


def normalize_key(key: str) -> str:
    return key.lower().replace("-", "_")


class StrictModel(BaseModel):
    """A TOML table that rejects unknown keys, ignoring case and hyphens, and never coerces."""

    model_config = ConfigDict(strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _normalize_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            raise ValueError(f"expected a table, {describe_value(table)}")
        values: dict[str, Any] = {}
        for key, value in table.items():
            if normalize_key(key) not in cls.model_fields:
                raise make_unknown_name_error("key", key, cls.model_fields)
            if normalize_key(key) in values:
                raise ValueError(f"the key {key} is duplicated")
            values[normalize_key(key)] = value
        return values


class ConditionGroup(StrictModel):
    """A ``[[conditions]]`` table: one condition for each combination of its lists and grid."""

    label: Text | None = None
    task: OneOrMany[Text] | None = None
    controller: OneOrMany[Text] | None = None
    optimizer: OneOrMany[Text] | None = None
    encoding: OneOrMany[Text] | None = None
    generations: OneOrMany[int] | None = None
    max_steps: OneOrMany[float] | None = None
    """TOML parses ``3e8`` as a float. ``RunConfig`` requires a whole number."""
    target_fitness: OneOrMany[float] | None = None
    terms: list[str] | None = None
    schedule: Arguments | None = None
    seeds: Seeds | None = None
    env_args: Arguments = {}
    controller_args: Arguments = {}
    optimizer_args: Arguments = {}
    encoding_args: Arguments = {}
    grid: Arguments = {}


class TestSpec(StrictModel):
    """A ``[[tests]]`` table: an evaluation of every champion on a modified task."""

    name: Text
    task: str | None = None
    env_args: Arguments = {}
    lifetimes: int = Field(100, ge=1, le=MAX_LIFETIMES)


class Claim(StrictModel):
    """A ``[[claims]]`` table: a hypothesis about the runs that two selectors match."""

    text: str
    first: Arguments
    second: Arguments
    expect: Literal["higher", "lower", "alike"]
    measure: str | None = None
    margin: float | None = Field(None, gt=0, allow_inf_nan=False)
    """For "alike": the equivalence margin of the means, in the measure's units."""

    @model_validator(mode="after")
    def _check_margin(self) -> Claim:
        if self.margin is not None and self.expect != "alike":
            raise ValueError(f'margin={self.margin} needs expect="alike", got "{self.expect}"')
        return self


class TemplateSpec(StrictModel):
    """The ``[templates]`` table: the settings of Jakobi's two template experiments."""

    runs: int = Field(500, ge=1, le=10_000)
    seed: int = Field(0, ge=0, le=MAX_SEED)

    def limit_runs(self, max_run_count: int) -> TemplateSpec:
        """Return a copy with ``runs`` at most ``max_run_count``."""
        return self.model_copy(update={"runs": min(self.runs, max_run_count)})


class StudyFile(ConditionGroup):
    """A whole file. Its top-level settings are each group's defaults, or else the only group."""

    version: int = STUDY_FORMAT.version
    title: Text | None = None
    description: str = ""
    measure: RunMeasure | None = None
    table: Text | None = None
    conditions: list[ConditionGroup] = []
    tests: list[TestSpec] = Field([], max_length=MAX_TESTS)
    claims: list[Claim] = []
    templates: TemplateSpec | None = None


@contextmanager
def prefix_errors(location: object) -> Iterator[None]:
    """Prefix the message of a ``DevDynError`` in the block with ``location``, unless it is None."""
    try:
        yield
    except DevDynError as error:
        raise type(error)(f"{location}: {error}" if location else str(error)) from None


def check_unique(values: Iterable[Any], description: str) -> None:
    """Raise an error that starts with ``description`` if ``values`` has a duplicate."""
    for value, count in Counter(values).items():
        if count > 1:
            raise DevDynError(f"{description} {value!r} is duplicated.")


def read_study_file(path: Path) -> StudyFile:
    """Parse the TOML file at ``path``, without resolving the names in it.

    Raises:
        FileFormatError: If the file is not Unicode, or not valid TOML.
        DevDynError: If the file is missing or too large, or a key or value is invalid.
    """
    if not path.is_file():
        raise DevDynError(f"There is no study file at {path}.")
    with prefix_errors(path):
        STUDY_FORMAT.check_size(path.stat().st_size)
        data = path.read_bytes()
        try:
            content = tomllib.loads(data.decode(json.detect_encoding(data)))
            STUDY_FORMAT.check_version(content.get("version", STUDY_FORMAT.version))
            return StudyFile.model_validate(content)
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise FileFormatError(f"line {line} is not Unicode. Save the file as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            cause = describe_confusable_character(error.doc, error.pos) or error
            raise FileFormatError(f"it is not valid TOML: {cause}.") from None
        except RecursionError as error:
            raise FileFormatError(f"it is not valid TOML: {error}.") from None
        except ValidationError as error:
            raise DevDynError(format_validation_error(error)) from None
