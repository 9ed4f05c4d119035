"""What a result gives besides its champion: genomes, tables and the optimiser."""

import pickle

import numpy as np
import pytest
from deap.tools import Logbook
from support.evolve_runs import interrupt_after_saves, rewrite_archive, run_tiny_evolution
from support.steering import get_kept_genomes, run_ramp

import evolve
from devdyn_envs import DevDynError
from evolve.runs.history import History
from evolve.runs.kept_genomes import GenomeRecorder, list_default_generations

pytestmark = pytest.mark.usefixtures("no_plots")


def test_population_and_champions_are_those_of_callbacks(tmp_path):
    reports = []
    result = run_tiny_evolution(
        generations=123, champion_generations=[105, 500], callbacks=[reports.append], out=tmp_path
    )
    assert result.champion_generations == [*range(1, 101), 105, 110, 120, 123]
    for generation in result.champion_generations:
        report, champion = reports[generation - 1], result.get_champion(generation=generation)
        assert np.array_equal(champion.genome, report.genomes[report.fitness.argmax()])
        assert champion.origin == result.champion.origin
    order = sorted(range(6), key=lambda index: -reports[-1].fitness[index])
    assert np.array_equal(result.population, reports[-1].genomes[order])
    assert np.array_equal(result.population_fitness, reports[-1].fitness[order])
    assert result.get_champion() is result.champion
    assert get_kept_genomes(evolve.load_result(tmp_path)) == get_kept_genomes(result)
    with pytest.raises(DevDynError, match=r"generation=109\. The nearest that it kept is 110"):
        result.get_champion(109)
    with pytest.raises(DevDynError, match="generation must be an integer from 1 to 123, got 0"):
        result.get_champion(0)


def test_interrupted_run_keeps_same_genomes(tmp_path):
    while interrupt_after_saves(3, lambda: run_tiny_evolution(out=tmp_path)):
        pass
    assert get_kept_genomes(evolve.load_result(tmp_path)) == get_kept_genomes(run_tiny_evolution())


def test_champions_of_100_000_generations_are_bounded():
    recorder = GenomeRecorder(50, frozenset(), None)
    genomes, fitness = np.ones((2, 50), np.float32), np.arange(2.0)
    for generation in range(1, 100_001):
        recorder.record(generation, genomes, fitness)
    assert recorder.create_snapshot().champions.shape == (100 + 3 * 90, 50)


@pytest.mark.parametrize(("gene_count", "count"), [(9000, 460), (70_000, 55), (500_000, 7)])
def test_large_genomes_keep_fewer_champions(gene_count, count):
    assert len(list_default_generations(gene_count)) == count
    assert count * gene_count * 4 <= 16 << 20


@pytest.mark.parametrize(
    ("generations", "message"),
    [
        (10, "must be a list or range of generations, got 10"),
        ([1.5], "Each of champion_generations must be an integer"),
        (range(10**6, 10**12), "Each of champion_generations must be an integer"),
        (range(200_000), "at most 111,848 generations for a genome of 150 genes"),
    ],
    ids=["integer", "fraction", "long range", "too large"],
)
def test_invalid_champion_generations_are_rejected(generations, message):
    with pytest.raises(DevDynError, match=message):
        run_tiny_evolution(generations=10**6, champion_generations=generations)


def test_stale_result_rejects_genomes_of_extension(tmp_path):
    run_tiny_evolution(out=tmp_path, generations=2)
    stale = evolve.load_result(tmp_path)
    run_tiny_evolution(out=tmp_path)
    with pytest.raises(DevDynError, match="extended or replaced"):
        stale.get_champion(2)


def test_missing_or_damaged_genomes_file_is_reported(tmp_path):
    run_tiny_evolution(out=tmp_path)
    path = tmp_path / "kept_genomes.npz"
    rewrite_archive(path, lambda _, arrays: arrays.update(champions=arrays["champions"][1:]))
    with pytest.raises(DevDynError, match=r"kept_genomes\.npz is damaged"):
        evolve.load_result(tmp_path).get_champion(1)
    path.unlink()
    with pytest.raises(DevDynError, match=r"has no kept_genomes\.npz"):
        evolve.load_result(tmp_path).get_champion(1)


def test_history_rows_and_logbook_have_each_generation(tmp_path):
    result = run_ramp(generations=2, out=tmp_path)
    rows = [
        [1, 2, -1 / 16, 1 / 8, -3 / 16, 1 / 16, 8, 1],
        [2, 2, 0, 1 / 8, -2 / 16, 2 / 16, 16, 1],
    ]
    columns = "generation", "evaluations", "mean", "std", "worst", "best", "steps", "length"
    keys = ["gen", "nevals", "avg", "std", "min", "max", "steps", "length"]
    for source in result, evolve.load_result(tmp_path):
        history, logbook = source.history, source.logbook
        assert list(history) == [pytest.approx(dict(zip(columns, r, strict=True))) for r in rows]
        assert isinstance(logbook, Logbook)
        np.testing.assert_allclose(np.transpose(logbook.select(*keys)), rows)
        assert logbook.stream.split()[:10] == [*keys, "1", "2"]


def test_history_counts_every_evaluation_but_only_finite_fitness():
    history = History()
    history.record(1, 10, [1.0, -np.inf, 2.0, 6.0], 1)
    [row] = history
    assert (row["evaluations"], row["std"]) == (4, pytest.approx(np.std([1, 2, 6])))


def test_log_without_std_and_evaluations_has_nan_for_both(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("generation,steps,best,mean,worst,length\n1,8,3,2,1,5\n")
    history = History.read(path, 1)
    history.write(path)
    assert path.read_text().splitlines()[1] == "1,8,3,2,1,5,nan,nan"
    assert np.isnan(history.to_logbook().select("std", "nevals")).all()


def test_finished_optimizer_is_reachable_and_writes_outputs(tmp_path):
    assert run_ramp().optimizer.generation == 12
    run_ramp(out=tmp_path)
    assert (tmp_path / "ramp.txt").read_text() == "12"
    assert run_ramp(out=tmp_path).optimizer.generation == 12
    stale = run_ramp(out=tmp_path)
    run_ramp(out=tmp_path, generations=13)
    for result, message in [(stale, "at generation 12"), (evolve.load_result(tmp_path), "Repeat")]:
        with pytest.raises(DevDynError, match=message):
            _ = result.optimizer


def test_result_pickles_without_its_optimizer(tmp_path):
    for result in (run_tiny_evolution(out=tmp_path), run_tiny_evolution(out=tmp_path)):
        result.optimizer.unpicklable = lambda: None
        assert get_kept_genomes(pickle.loads(pickle.dumps(result))) == get_kept_genomes(result)
