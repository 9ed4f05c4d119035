"""Digests of arrays and runs. Equal digests mean equal dtypes, shapes and bits."""

import hashlib
import json
from collections import defaultdict

import numpy as np

LOG_COLUMNS = ("generation", "steps", "best", "mean", "worst", "length")
OUTCOME_FIELDS = (
    *("fitness", "steps", "rounds", "successes", "goals"),
    *("x", "y", "structure", "changed"),
)
RESULT_KEYS = (
    *("score", "test_fitness", "steps", "generations", "route"),
    *("test_seed", "test_lifetimes", "settings", "behaviours"),
)


class DigestRecorder:
    """Keeps a digest for each named sequence of values, so that a failure names what changed."""

    def __init__(self):
        self._hashes = defaultdict(hashlib.sha256)

    def add_values(self, **values):
        for name, value in values.items():
            array = np.asarray(value)
            if array.dtype.hasobject:
                raise TypeError(f"{name} must not have dtype object, got {value!r}.")
            self._hashes[name].update(f"{array.dtype.str}{array.shape}".encode() + array.tobytes())

    def get_digests(self):
        return {name: state.hexdigest()[:16] for name, state in self._hashes.items()}


def digest_arrays(**arrays):
    recorder = DigestRecorder()
    recorder.add_values(**arrays)
    return recorder.get_digests()


def digest_outcomes(outcomes):
    return digest_arrays(**{name: getattr(outcomes, name) for name in OUTCOME_FIELDS})


def read_json(path):
    return json.loads(path.read_text("utf-8"))


def read_npz_header(path):
    with np.load(path) as archive:
        return json.loads(archive["header"].tobytes())


def summarize_run(result, run_directory):
    """Return the values of ``result`` and of its result.json, except timings and worker count."""
    saved = read_json(run_directory / "result.json")
    assert (result.score, result.test_fitness) == (saved["score"], saved["test_fitness"])
    history = digest_arrays(**{column: result.history[column] for column in LOG_COLUMNS})
    return (
        {key: saved[key] for key in RESULT_KEYS}
        | digest_arrays(genome=result.champion.genome)
        | {"history": history}
    )
