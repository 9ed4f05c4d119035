"""Steering a run from the command line."""

import pytest
from support.evolve_runs import TINY_COMMAND, assert_same_results, run_command, run_tiny_evolution

import evolve
from evolve.cli.options import parse_generations

pytestmark = pytest.mark.usefixtures("no_plots")
PLUGIN = """
def stop_early(latest):
    print("generation", latest.generation)
    return latest.generation < 2

def divide_by_zero(latest):
    return 1 / 0
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "monitor.py").write_text(PLUGIN)


def test_callback_from_plugin_stops_run(capsys):
    assert run_command(*TINY_COMMAND, "--plugin", "monitor.py", "--callback", "stop_early") == 0
    output = capsys.readouterr().out
    assert "generation 2\n" in output and "2 generations of ga, stopped by a callback" in output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--callback stop_early", "needs --plugin FILE.py"),
        ("--callback stop_earl --plugin monitor.py", "stop_early"),
        ("--callback divide_by_zero --plugin monitor.py", "(monitor.py, line 7)"),
        ("--target-fitness nan", "target_fitness must be a finite number"),
        ("--initial-genomes missing", "initial_genomes='missing'"),
    ],
)
def test_invalid_option_gives_one_line(options, message):
    error = run_command(*TINY_COMMAND, *options.split())
    assert message in error and "\n" not in error


def test_limits_and_champion_generations():
    assert run_command(*TINY_COMMAND, "--target-fitness", "-1", "--out", "run") == 0
    assert evolve.load_result("run").generations == 1
    options = "--max-steps", "3e5", "--champion-generations", "102", "--out", "run"
    assert run_command(*TINY_COMMAND, *options) == 0
    assert evolve.load_result("run").champion_generations[-3:] == [100, 102, 105]


def test_initial_genomes_get_their_own_default_directory():
    command = *TINY_COMMAND, "--generations", "2", "--optimizer", "snes"
    assert run_command(*command) == 0
    assert run_command(*command, "--initial-genomes", "runs/TMaze-snes-seed0") == 0
    expected = run_tiny_evolution(
        generations=2,
        optimizer="snes",
        optimizer_args={"population": 6},
        initial_genomes=evolve.load_result("runs/TMaze-snes-seed0"),
    )
    assert_same_results(evolve.load_result("runs/TMaze-snes-seed0-from-TMaze-snes-seed0"), expected)


def test_generation_ranges_are_inclusive():
    assert parse_generations("7, 10:30:10,1e2:101") == [7, 10, 20, 30, 100, 101]


@pytest.mark.parametrize("text", ["", "a", "5:1", "1:5:0", "1:2:3:4", "1:1e9"])
def test_invalid_generations_are_usage_errors(text):
    assert run_command(*TINY_COMMAND, "--champion-generations", text) == 2
