"""Studies whose runs stop at a step budget or a target fitness."""

import numpy as np
import pytest
from support.evolve_runs import assert_same_results, run_tiny_evolution
from support.steering import get_kept_genomes
from support.studies import TINY, run_study_in_threads, write_study_file

import evolve
from devdyn_envs import DevDynError
from evolve.optimizers.ga import ThesisGA
from evolve.reports.curves import align_curves
from evolve.studies import jobs
from evolve.studies.expansion import load_study

NO_GENERATIONS = TINY.replace("generations = 4\n", "")


def test_limited_runs_equal_single_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "TIME_SLICE_SECONDS", 0.01)
    text = "seeds = 1\nmax_steps = 1e4\ntarget_fitness = [-1, 2]\n"
    file, out = write_study_file(tmp_path, text, prefix=NO_GENERATIONS), tmp_path / "out"
    assert "at most 10,000 steps" in str(run_study_in_threads(file, out, dry_run=True))
    assert not run_study_in_threads(file, out).failures
    assert run_study_in_threads(file, out).jobs == 0
    for condition, target, count in zip(load_study(file).conditions, [-1, 2], [1, 4], strict=True):
        assert condition.label == f"plastic, target_fitness={target:.1f}"
        result = evolve.load_result(out / "runs" / condition.key / "seed-0")
        expected = run_tiny_evolution(generations=None, max_steps=10**4, target_fitness=target)
        assert result.generations == count
        assert_same_results(result, expected)
        assert get_kept_genomes(result) == get_kept_genomes(expected)


def test_report_aligns_runs_of_different_lengths(tmp_path):
    aligned = align_curves([np.array([[10, 1], [30, 3]]), np.array([[10, 0], [20, 0], [40, 0]])])
    assert aligned[0].tolist() == [[10, 1], [20, 2], [40, 3]]
    text = "seeds = 4\nmax_steps = 2e5\ntarget_fitness = 0.02\n"
    run_study_in_threads(write_study_file(tmp_path, text, prefix=NO_GENERATIONS), tmp_path / "out")
    paths = tmp_path.glob("out/runs/*/seed-*")
    assert len({evolve.load_result(path).generations for path in paths}) > 1
    evolve.report(tmp_path / "out", videos=False)
    page = (tmp_path / "out" / "report" / "index.html").read_text("utf-8")
    assert "200,000 steps or a fitness of 0.02" in page and "keeps its last fitness" in page


def test_quick_reduces_step_budget(tmp_path):
    file = write_study_file(tmp_path, "max_steps = 3e8", prefix=NO_GENERATIONS)
    [condition] = load_study(file, quick=True).conditions
    assert (condition.config.max_steps, condition.config.generations) == (3_000_000, None)


def test_step_budget_with_schedule_warns(tmp_path):
    file = write_study_file(tmp_path, 'task = "MultipleDiscrimination"\nmax_steps = 10', prefix="")
    with pytest.warns(UserWarning, match="reaches max_steps sooner"):
        load_study(file)


@pytest.mark.parametrize("line", ["max_steps = 0", "max_steps = 1.5", "target_fitness = nan"])
def test_invalid_limit_names_key(line, tmp_path):
    with pytest.raises(DevDynError, match=line.split()[0]):
        load_study(write_study_file(tmp_path, line))


def test_optimizer_outputs_reach_run_directory(tmp_path, monkeypatch):
    def write_outputs(optimizer, directory):
        (directory / "archive").mkdir()
        (directory / "archive" / "size.txt").write_text(str(optimizer.settings.population))

    monkeypatch.setattr(ThesisGA, "write_outputs", write_outputs)
    run_study_in_threads(write_study_file(tmp_path, "seeds = 1"), tmp_path / "out")
    [path] = tmp_path.glob("out/runs/*/seed-0/archive/size.txt")
    assert path.read_text() == "6"
