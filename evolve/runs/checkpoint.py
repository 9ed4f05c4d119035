"""The checkpoint file: everything that a run needs to resume."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from devdyn_envs import DevDynError
from devdyn_envs.common.serialization import FileFormat
from devdyn_envs.common.validation import MAX_SEED, validate_integer
from evolve.rollouts.outcomes import FIELD_COUNT
from evolve.runs.history import History
from evolve.runs.identity import RunIdentity
from evolve.runs.kept_genomes import KeptGenomes
from evolve.runs.requests import Stage
from evolve.runs.stopping import StopState

CHECKPOINT_FORMAT = FileFormat("checkpoint", version=1, max_bytes=2 << 30)
ARRAY_REFERENCE_KEY = "$array"


@dataclass(frozen=True)
class SerializedState:
    """A copy of nested JSON values and arrays, as JSON text that refers to the arrays by name."""

    text: str
    arrays: dict[str, np.ndarray]

    @classmethod
    def from_value(cls, state: Any) -> SerializedState:
        arrays: dict[str, np.ndarray] = {}

        def encode_array(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            if not isinstance(value, np.ndarray) or value.dtype.hasobject:
                raise TypeError(f"state() must contain arrays and JSON values, not {type(value)}")
            name = f"state{len(arrays)}"
            arrays[name] = value.copy()
            return {ARRAY_REFERENCE_KEY: name}

        _check_string_keys(state)
        return cls(json.dumps(state, default=encode_array), arrays)

    def deserialize(self) -> Any:
        def decode_array(value: dict[str, Any]) -> Any:
            is_reference = ARRAY_REFERENCE_KEY in value
            return self.arrays[value[ARRAY_REFERENCE_KEY]].copy() if is_reference else value

        return json.loads(self.text, object_hook=decode_array)


def _check_string_keys(value: Any) -> None:
    """Reject keys that JSON would convert to strings, since the resumed run would then differ."""
    if isinstance(value, dict | frozendict):
        for key in value:
            if not isinstance(key, str):
                raise TypeError(f"the keys of dicts in state() must be strings, got {key!r}")
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            _check_string_keys(item)


@dataclass(frozen=True)
class Checkpoint:
    """A run between two generations, with the results of any episodes evaluated since."""

    identity: RunIdentity
    history: History
    step_count: int
    episode_count: int
    seconds: float
    optimizer_state: SerializedState
    """The state of the optimiser's generator, then that of the optimiser."""
    partial_results: dict[str, np.ndarray]
    """By stage, a float32 table with a row of the fields of ``Outcomes`` for each episode."""
    platforms: list[dict[str, Any]]
    """Each distinct ``describe_platform()`` that the run has advanced on."""
    fits_schedule: bool
    """False for a run whose default schedule was not compressed to its length."""
    stop_state: StopState
    has_reached_target: bool
    validation_step_count: int
    genomes: KeptGenomes | None
    """None before the first generation, and in the files of releases that kept none."""

    def write(self, path: Path) -> None:
        state = self.optimizer_state
        header = {
            "identity": self.identity._asdict(),
            "counts": [self.step_count, self.episode_count, self.seconds],
            "state": state.text,
            "stages": list(self.partial_results),
            "platforms": self.platforms,
            "fits_schedule": self.fits_schedule,
            **asdict(self.stop_state),
            "has_reached_target": self.has_reached_target,
            "validation_steps": self.validation_step_count,
        }
        arrays = {"history": self.history.to_array(), **state.arrays, **self.partial_results}
        arrays |= self.genomes.to_arrays() if self.genomes else {}
        size = len(state.text) + sum(array.nbytes for array in arrays.values())
        if size > CHECKPOINT_FORMAT.max_bytes:
            raise DevDynError(
                f"The optimizer's state would make a checkpoint of {size:,} bytes, "
                f"over the limit of {CHECKPOINT_FORMAT.max_bytes:,}."
            )
        CHECKPOINT_FORMAT.write_archive(path, header, arrays)

    @classmethod
    def read(cls, path: Path) -> Checkpoint:
        with CHECKPOINT_FORMAT.open_archive(path) as (header, arrays):
            step_count, episode_count, seconds = header["counts"]
            if not 0 <= seconds < math.inf:
                raise ValueError(f"its elapsed time is {seconds} seconds")
            history = History.from_rows(arrays.pop("history"))
            partial_results = {stage: arrays.pop(stage) for stage in header["stages"]}
            for stage, table in partial_results.items():
                is_table = table.shape[1:] == (FIELD_COUNT,) and table.dtype == np.float32
                if stage not in Stage or not is_table:
                    raise ValueError(f"{stage} is not a table of outcomes")
            stop_state = _read_stop_state(header)
            has_genomes = "population" in arrays or stop_state.training_fitness is not None
            genomes = KeptGenomes.pop_arrays(arrays, len(history)) if has_genomes else None
            state = SerializedState(header["state"], arrays)
            # The assignment validates the generator's state.
            np.random.default_rng().bit_generator.state, _ = state.deserialize()
            return cls(
                RunIdentity(*(dict(header["identity"][key]) for key in RunIdentity._fields)),
                history,
                validate_integer("steps", step_count, 0, MAX_SEED),
                validate_integer("lifetimes", episode_count, 0, MAX_SEED),
                float(seconds),
                state,
                partial_results,
                [dict(platform) for platform in header.get("platforms", ())],
                bool(header.get("fits_schedule")),
                stop_state,
                bool(header.get("has_reached_target")),
                validate_integer(
                    "validation_steps", header.get("validation_steps", 0), 0, MAX_SEED
                ),
                genomes,
            )


def _read_stop_state(header: dict[str, Any]) -> StopState:
    def read_number(key: str, convert: type) -> Any:
        return None if header.get(key) is None else convert(header[key])

    return StopState(
        read_number("stopped_before", int),
        read_number("stopped_before_steps", int),
        read_number("training_fitness", float),
        read_number("validated_fitness", float),
    )
