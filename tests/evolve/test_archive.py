"""Behaviour measures, and the archive's file and plot. None of them needs pyribs."""

import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from support.evolve_runs import rewrite_archive

from devdyn_envs import DevDynError
from evolve import Outcomes
from evolve.optimizers.archive import ARRAY_NAMES, Archive, load_archive
from evolve.optimizers.base import Problem
from evolve.optimizers.map_elites import MAPElites
from evolve.optimizers.measures import compute_measure

ARCHIVE = Archive(
    measure_names=("x", "y", "steps"),
    bins=(3, 2, 2),
    ranges=np.array([[0.0, 3], [-1, 1], [0, 10]]),
    genotypes=np.eye(3, 4, dtype=np.float32),
    fitness=np.array([3.0, 2, -1]),
    measures=np.array([[2.5, -0.5, 1], [2.5, -0.5, 9], [0.5, 0.5, 1]]),
    cells=np.array([[2, 0, 0], [2, 0, 1], [0, 1, 0]]),
)


@pytest.mark.parametrize(
    ("name", "expected"), [("x", 3.75), ("x:1", 5), ("success_rate", 0.5), ("success_rate:0", 1)]
)
def test_measure_averages_over_two_trials(name, expected):
    rows = {"x": [1, 2, 4, 8], "rounds": [1, 2, 3, 6], "successes": [1, 0, 3, 2]}
    outcomes = Outcomes(*(np.array([rows.get(field, [0] * 4)]) for field in Outcomes._fields))
    assert compute_measure(name, outcomes, trial_count=2).tolist() == [expected]
    with pytest.raises(DevDynError, match=r"below 2.*'x:2'"):
        compute_measure("x:2", outcomes, trial_count=2)


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ({"measures": "speed"}, "not 'speed'.*success_rate"),
        ({"measures": ["x:-1"]}, "not 'x:-1'"),
        ({"measures": ["x", "x"]}, "different names"),
        ({"measures": []}, "1 to 16"),
        ({"bins": 0}, "bins=0"),
        ({"bins": [2, 2, 2]}, "1 or 2 numbers"),
        ({"ranges": [[0, 1]]}, "2 pairs"),
        ({"ranges": [[0, 1], [1, 1]]}, "low < high"),
        ({}, "needs pyribs: pip install ribs"),
    ],
)
def test_invalid_argument_or_missing_library_is_reported(arguments, expected_error, monkeypatch):
    monkeypatch.setitem(sys.modules, "ribs", None)
    with pytest.raises(DevDynError, match=expected_error):
        MAPElites(Problem(3), np.random.default_rng(0), **arguments)


def test_archive_file_round_trips(tmp_path):
    ARCHIVE.save(tmp_path / "archive.npz")
    loaded = load_archive(tmp_path)
    assert (loaded.measure_names, loaded.bins) == (("x", "y", "steps"), (3, 2, 2))
    assert (len(loaded), loaded.coverage) == (3, 0.25)
    assert all(np.array_equal(getattr(loaded, n), getattr(ARCHIVE, n)) for n in ARRAY_NAMES)


@pytest.mark.parametrize(
    "change", [{"cells": ARCHIVE.cells + 1}, {"fitness": np.zeros(2)}, {"genotypes": np.zeros(3)}]
)
def test_inconsistent_archive_file_is_rejected(change, tmp_path):
    ARCHIVE.save(path := tmp_path / "archive.npz")
    rewrite_archive(path, lambda _, arrays: arrays.update(change))
    with pytest.raises(DevDynError, match="damaged"):
        load_archive(path)


def test_plot_shows_maximum_over_hidden_measures():
    axes = Figure().subplots()
    assert ARCHIVE.plot(axes) is axes
    assert axes.collections[0].get_array().tolist() == [[None, None, 3], [-1, None, None]]
    assert (axes.get_xlabel(), axes.get_xlim(), axes.get_ylim()) == ("x", (0, 3), (-1, 1))
    bars = ARCHIVE.plot(Figure().subplots(), measures=["steps"]).patches
    assert [(bar.get_x(), bar.get_height()) for bar in bars] == [(0, 3), (5, 2)]
    with pytest.raises(DevDynError, match="'z'"):
        ARCHIVE.plot(axes, measures=["z"])
