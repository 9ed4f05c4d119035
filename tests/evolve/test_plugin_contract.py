"""The contract between a run and each built-in or third-party optimizer, encoding and term."""

import pickle
import random
from functools import partial

import numpy as np
import pytest
from support.evolve_plugins import HillClimber, Jitter, Projection
from support.evolve_runs import (
    assert_same_results,
    checkpoint_every_chunk,
    get_deterministic_fields,
    interrupt_after_saves,
    read_files,
    read_python_blocks,
    run_tiny_evolution,
)

import evolve
from devdyn_envs import DevDynError, load_plugin
from devdyn_envs.fingerprinting.versions import VersionFingerprint
from evolve.encodings.address_schemes import SCHEMES
from evolve.plugins import encodings, optimizers, terms
from evolve.runs.checkpoint import Checkpoint

pytestmark = pytest.mark.usefixtures("no_plots")
PLUGINS = [
    *(("optimizer", name) for name in [*optimizers, HillClimber]),
    *(("encoding", name) for name in [*encodings, Projection]),
    *(("terms", name) for name in [*terms, Jitter]),
]
REGISTRIES = {"optimizer": optimizers, "encoding": encodings, "terms": terms}
OPTIONAL_LIBRARIES = {"map-elites": "ribs", "neat": "neat"}
MAIN_METHODS = {"optimizer": "tell", "encoding": "decode", "terms": "apply"}
parametrize_plugins = pytest.mark.parametrize(("kind", "plugin"), PLUGINS)


def run_with_plugin(kind, plugin, **overrides):
    if plugin in OPTIONAL_LIBRARIES:
        pytest.importorskip(OPTIONAL_LIBRARIES[plugin])
    settings = {kind: plugin}
    if plugin in ("selection-for-change", "selection-for-connectivity"):
        settings |= {"env": "DevDyn-PredictableChange-v0", "controller": "growth-pruning"}
    elif kind == "optimizer":
        settings["controller"] = "graph" if plugin == "neat" else "fixed"
    elif kind == "encoding" and plugin in SCHEMES:
        settings |= {"optimizer": "saga", "controller": "fixed"}
    return run_tiny_evolution(**settings | {"generations": 6} | overrides)


def get_plugin_class(kind, plugin):
    return REGISTRIES[kind][plugin] if isinstance(plugin, str) else plugin


def get_global_rng_state():
    return pickle.dumps((random.getstate(), np.random.get_state()))


@parametrize_plugins
def test_resuming_and_extending_are_bit_identical(kind, plugin, tmp_path):
    run = partial(run_with_plugin, kind, plugin, out=tmp_path)
    assert interrupt_after_saves(5, partial(run, generations=4))
    run(generations=4, workers=2)
    assert interrupt_after_saves(3, run)
    assert_same_results(run(), run_with_plugin(kind, plugin), evolve.load_result(tmp_path))


@parametrize_plugins
def test_result_depends_only_on_seed_and_global_rngs_are_restored(kind, plugin):
    results = []
    for caller_seed, run_seed in ((1, 0), (2, 0), (2, 1)):
        random.seed(caller_seed)
        np.random.seed(caller_seed)
        initial_state = get_global_rng_state()
        results.append(get_deterministic_fields(run_with_plugin(kind, plugin, seed=run_seed)))
        assert get_global_rng_state() == initial_state
    assert results[0] == results[1] != results[2]


@parametrize_plugins
def test_saved_champion_reproduces_test_fitness(kind, plugin, tmp_path):
    result = run_with_plugin(kind, plugin, out=tmp_path)
    evaluation = evolve.evaluate(
        tmp_path, seed=result.test_seed, lifetimes=result.test_lifetimes, workers=1
    )
    assert result.route == "fused" and evaluation.trial_fitness.mean == result.test_fitness


@parametrize_plugins
def test_error_names_plugin_and_preserves_checkpoint(kind, plugin, tmp_path):
    cls, method, calls = get_plugin_class(kind, plugin), MAIN_METHODS[kind], iter(range(3))
    original = getattr(cls, method)

    def fail_on_fourth_call(*arguments):
        if next(calls, None) is None:
            raise KeyError("injected")
        return original(*arguments)

    name = getattr(plugin, "__name__", plugin)
    with checkpoint_every_chunk() as patch:
        # The patch simulates a transient error, so it must not change the code fingerprint.
        patch.setattr(VersionFingerprint, "compute_version", lambda _: "")
        with patch.context() as fault_patch:
            fault_patch.setattr(cls, method, fail_on_fourth_call)
            with pytest.raises(
                DevDynError, match=rf"'{name}' failed .*injected.*contract\.py, line"
            ):
                run_with_plugin(kind, plugin, out=tmp_path)
        assert len(Checkpoint.read(tmp_path / "checkpoint.npz").history) == 3
        assert_same_results(
            run_with_plugin(kind, plugin, out=tmp_path), run_with_plugin(kind, plugin)
        )


class NonFiniteTerm(evolve.FitnessTerm):
    """Assign ``invalid_value`` to alternate genomes, and ``-genome[0]`` to the others."""

    invalid_value = np.nan

    def apply(self, outcomes, genomes):
        fitness = np.zeros_like(outcomes.fitness) - genomes[:, :1]
        fitness[(len(genomes) + 1) % 2 :: 2][:-1, 0] = self.invalid_value
        if fitness.shape[1] >= 100:
            self.finite_finalists = genomes[np.isfinite(fitness).all(axis=1)]
        return fitness


@pytest.mark.parametrize("invalid_value", [np.nan, np.inf])
@pytest.mark.parametrize("optimizer", [*optimizers, HillClimber])
def test_non_finite_fitness_is_never_selected(optimizer, invalid_value):
    term = NonFiniteTerm()
    term.invalid_value = invalid_value
    result = run_with_plugin("optimizer", optimizer, terms=term)
    assert np.isfinite(result.history.to_array()).all()
    finite_finalists = term.finite_finalists
    assert (result.champion.genome == finite_finalists[finite_finalists[:, 0].argmin()]).all()


class AllNanTerm(evolve.FitnessTerm):
    def apply(self, outcomes, genomes):
        return outcomes.fitness * np.nan


@pytest.mark.parametrize("optimizer", [*optimizers, HillClimber])
def test_run_without_finite_fitness_is_rejected(optimizer):
    with pytest.raises(DevDynError, match=r"No genome .* finite fitness"):
        run_with_plugin("optimizer", optimizer, terms=AllNanTerm)


def test_in_place_term_changes_selection_but_not_score():
    class Bonus(evolve.FitnessTerm):
        def apply(self, outcomes, genomes):
            outcomes.fitness[:] += 8
            return outcomes.fitness

    baseline, shifted = run_tiny_evolution(), run_tiny_evolution(terms=[Bonus()])
    assert shifted.history["best"] == pytest.approx(baseline.history["best"] + 8)
    assert shifted.score == baseline.score


@pytest.mark.parametrize(
    ("kind", "base", "method", "return_value", "expected_error"),
    [
        ("optimizer", HillClimber, "ask", None, "shape"),
        ("optimizer", HillClimber, "ask", [], "shape"),
        ("optimizer", HillClimber, "ask", [[0], [0, 0]], "not rows of numbers"),
        ("optimizer", HillClimber, "ask", np.zeros((3, 5)), "not rows of 54 genes"),
        ("optimizer", HillClimber, "ask", np.full((3, 54), np.nan), "NaN"),
        ("optimizer", HillClimber, "trials", 0, "must be an integer"),
        ("optimizer", HillClimber, "trials", 1.5, "must be an integer"),
        ("optimizer", HillClimber, "state", {"a": {1, 2}}, "arrays and JSON"),
        ("optimizer", HillClimber, "state", {"a": np.array([None])}, "arrays and JSON"),
        ("optimizer", HillClimber, "state", {"a": [{1: 2}]}, "must be strings"),
        ("encoding", Projection, "decode", "text", "not rows of numbers"),
        ("terms", Jitter, "apply", None, "shape"),
        ("terms", Jitter, "apply", np.zeros(6), "shape"),
        ("terms", Jitter, "apply", np.full((6, 4), "a"), "convert"),
    ],
)
def test_invalid_return_value_error_names_plugin(
    kind, base, method, return_value, expected_error, tmp_path
):
    faulty_class = type("Faulty", (base,), {method: lambda *_: return_value})
    with pytest.raises(DevDynError, match=f"Faulty.*{expected_error}"):
        run_with_plugin(kind, faulty_class, out=tmp_path)
    assert not read_files(tmp_path)


def test_duplicate_name_or_invalid_class_is_rejected():
    with pytest.raises(DevDynError, match="'ga' is already taken"):
        evolve.register("ga", HillClimber)
    with pytest.raises(DevDynError, match="not a subclass"):
        evolve.register("other", dict)
    with pytest.raises(DevDynError, match="needs genotypes of a fixed number of genes"):
        run_tiny_evolution(controller="fixed", encoding="direct")


def test_documented_plugins_evolve(tmp_path, monkeypatch):
    for registry in REGISTRIES.values():
        monkeypatch.setattr(registry, "_entries", dict(registry._entries))
    (tmp_path / "manual.py").write_text(read_python_blocks("plugins.md"), "utf-8")
    load_plugin(tmp_path / "manual.py")
    run = partial(run_tiny_evolution, optimizer="climber", encoding="coarse", terms="small-genes")
    run(out=tmp_path / "run", generations=2)
    result = run(out=tmp_path / "run")
    assert_same_results(result, run())
    assert set(result.champion.genome * 4) <= set(range(-4, 5))
