"""MAP-Elites, and OpenAI-ES against the implementation in pyribs."""

import numpy as np
import pytest
from ribs.emitters.opt import OpenAIEvolutionStrategy
from support.evolve_runs import TINY_COMMAND, run_command, run_tiny_evolution
from support.steering import run_ramp

from devdyn_envs import DevDynError
from evolve import Outcomes
from evolve.optimizers.archive import load_archive
from evolve.optimizers.base import Problem
from evolve.optimizers.map_elites import MAPElites
from evolve.optimizers.openai_es import OpenAIES
from evolve.runs.checkpoint import SerializedState


def test_openai_es_agrees_with_pyribs():
    optimizer = OpenAIES(Problem(6), np.random.default_rng(0), population=20, l2_coefficient=0.1)
    # pyribs divides the gradient by the number of pairs, so its gradient is twice as large.
    reference = OpenAIEvolutionStrategy(0.1, 6, 20, lr=0.03, l2_coeff=0.2)
    reference.reset(np.zeros(6))
    for _ in range(30):
        genotypes = optimizer.ask()
        reference.noise = (genotypes - optimizer.mean) / 0.1
        fitness = -np.square(genotypes - np.linspace(-0.4, 0.4, 6)).sum(axis=1)
        optimizer.tell(fitness)
        reference.tell(np.argsort(-fitness), fitness, 10)
        assert optimizer.mean == pytest.approx(reference.adam_opt.theta, abs=1e-5)


def make_map_elites(**arguments):
    arguments = {"measures": ["x", "y"], "bins": [4, 5], "population": 8} | arguments
    return MAPElites(Problem(3), np.random.default_rng(0), **arguments)


def advance_generation(optimizer):
    """Take the first two genes as the measures, and the third as the fitness."""
    genotypes = optimizer.ask().astype(float)
    outcomes = Outcomes(*np.zeros((len(Outcomes._fields), len(genotypes), 1)))
    optimizer.observe(outcomes._replace(x=genotypes[:, :1], y=genotypes[:, 1:2]))
    optimizer.tell(genotypes[:, 2])
    return genotypes


def test_fixed_grid_holds_fittest_genotype_of_each_cell():
    optimizer, expected = make_map_elites(ranges=[(-0.8, 0.8), (-1, 1)]), {}
    for _ in range(20):
        for x, y, fitness in advance_generation(optimizer):
            cell = np.digitize(x, [-0.4, 0, 0.4]), np.digitize(y, [-0.6, -0.2, 0.2, 0.6])
            expected[cell] = max(expected.get(cell, -np.inf), fitness)
    archive = optimizer.get_archive()
    assert dict(zip(map(tuple, archive.cells), archive.fitness, strict=True)) == expected
    assert np.array_equal(archive.genotypes, np.column_stack([archive.measures, archive.fitness]))
    assert (np.diff(archive.fitness) <= 0).all()


def test_automatic_ranges_grow_from_initial_genotypes():
    optimizer, initial = make_map_elites(), np.float32([[0, 0, 0.5], [0.01, 0, -0.5]])
    optimizer.start_from(initial)
    generations = [advance_generation(optimizer) for _ in range(60)]
    archive, genotypes = optimizer.get_archive(), np.concatenate(generations)
    assert np.array_equal(generations[0], initial)
    extremes = np.column_stack([genotypes.min(axis=0), genotypes.max(axis=0)])[:2]
    assert (np.ptp(extremes, axis=1) > 1).all()
    margins = (archive.ranges - extremes) * [-1, 1]
    assert margins.min() >= 0 and margins.max() < 0.05
    fractions = (archive.measures - archive.ranges[:, 0]) / np.ptp(archive.ranges, axis=1)
    assert np.array_equal(archive.cells, np.floor(fractions * [4, 5]))
    assert archive.fitness[0] == genotypes[:, 2].max()


@pytest.mark.parametrize("ranges", [None, [(-1, 1), (-1, 1)]])
def test_restored_optimizer_asks_for_same_genotypes(ranges):
    optimizer = make_map_elites(ranges=ranges, bins=12)
    optimizer.start_from(np.float32([[0, 0, 0], [0.5, 0.5, 0]]))
    for _ in range(25):
        copy = make_map_elites(ranges=ranges, bins=12)
        copy.restore(SerializedState.from_value(optimizer.state()).deserialize())
        copy.rng.bit_generator.state = optimizer.rng.bit_generator.state
        assert np.array_equal(advance_generation(copy), advance_generation(optimizer))


def test_oversized_grid_is_rejected():
    with pytest.raises(DevDynError, match=r"at most 1,000,000 cells.*\(2000, 2000\)"):
        make_map_elites(bins=2000)


def test_command_saves_archive_that_holds_champion(tmp_path):
    options = "--optimizer", "map-elites", "-o", "measures=x:1,success_rate", "-o", "bins=7,2"
    assert not run_command(*TINY_COMMAND, *options, "--generations", 3, "--out", tmp_path)
    archive = load_archive(tmp_path)
    assert (archive.measure_names, archive.bins) == (("x:1", "success_rate"), (7, 2))
    with np.load(tmp_path / "champion.npz") as champion:
        assert (archive.genotypes == champion["genome"]).all(axis=1).any()
    assert (tmp_path / "archive.png").stat().st_size > 1000


def test_users_file_is_not_replaced(tmp_path):
    (tmp_path / "archive.png").write_text("user")
    with pytest.warns(UserWarning, match=r"archive-2\.png"):
        run_tiny_evolution(optimizer="map-elites", out=tmp_path, generations=1)
    assert (tmp_path / "archive.png").read_text() == "user"


@pytest.mark.parametrize("measures", [["x:0", "y:0"], ["steps", "success_rate"]])
def test_measure_that_env_never_sets_is_rejected(measures):
    with pytest.raises(DevDynError, match=r"sets \(fitness, steps, .* got '(x:0|success_rate)'"):
        run_ramp(optimizer="map-elites", optimizer_args={"measures": measures})


def test_foreign_env_fills_cells_of_measure_that_it_sets():
    result = run_ramp(optimizer="map-elites", optimizer_args={"measures": "fitness", "bins": 4})
    assert result.optimizer.get_archive().coverage == 1
