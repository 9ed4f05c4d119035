"""Steering a run with pandas, TensorBoard and Optuna, on a small budget."""

import runpy
import sys

import optuna
import pandas as pd
import pytest
from support.evolve_runs import ROOT
from support.steering import run_ramp
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import evolve


def run_example(name, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")


def test_pandas_takes_history():
    expected = {
        "generation": [1, 2],
        "steps": [8, 16],
        "best": [1 / 16, 2 / 16],
        "mean": [-1 / 16, 0],
        "worst": [-3 / 16, -2 / 16],
        "length": [1.0, 1.0],
        "std": [1 / 8, 1 / 8],
        "evaluations": [2, 2],
    }
    frame = pd.DataFrame(run_ramp(generations=2).history)
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected))


def test_tensorboard_events_match_history(tmp_path, monkeypatch):
    run_example("tensorboard_logging", monkeypatch, "--generations", 3, "--out", tmp_path)
    history = evolve.load_result(tmp_path).history
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    scalars = events.Scalars("fitness/best")
    assert [scalar.step for scalar in scalars] == list(history["steps"])
    assert [scalar.value for scalar in scalars] == pytest.approx(history["best"])
    assert len(events.Histograms("genes")) == 1


def test_optuna_completes_and_prunes_trials(monkeypatch):
    namespace = run_example("optuna_tuning", monkeypatch, "--trials", 2, "--steps", 300_000)
    assert all(trial.intermediate_values for trial in namespace["study"].trials)
    assert namespace["result"].stop_reason == "max_steps"
    study = optuna.create_study(pruner=optuna.pruners.ThresholdPruner(lower=2))
    study.optimize(lambda trial: namespace["run_trial"]("TMaze", 10**6, trial), n_trials=1)
    assert study.trials[0].state == optuna.trial.TrialState.PRUNED
