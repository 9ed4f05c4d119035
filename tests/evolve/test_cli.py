"""The ``devdyn`` command line."""

import json
import math
import shlex
import sys
from typing import get_args, get_type_hints

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from PIL import Image
from support.evolve_runs import (
    TINY_COMMAND,
    TMAZE,
    assert_same_results,
    run_command,
    run_process,
    run_tiny_evolution,
)

import evolve
from evolve import cli
from evolve.cli.options import format_json, parse_schedule
from evolve.plugins import terms

SMALL_RUN_COMMAND = (*TINY_COMMAND, "--generations", 4)


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    return run_tiny_evolution(out=tmp_path_factory.mktemp("run")).folder


def test_help_imports_no_heavy_modules():
    process = run_process(sys.executable, "-X", "importtime", "-m", "evolve", "--help")
    assert all(command in process.stdout for command in ("list", "evolve", "evaluate", "render"))
    assert not any(name in process.stderr for name in ("numpy", "gymnasium", "numba", "matplotlib"))


def test_list_shows_all_names_and_arguments(capsys):
    assert run_command("list") == 0
    listing = capsys.readouterr().out
    for kind, entries in evolve.catalogue().items():
        for name, summary in entries.items():
            assert summary and f"  {name} " in listing
            assert kind == "studies" or run_command("list", name) == 0
    output = capsys.readouterr().out
    assert "population=30\n" in output and "maze_time=150" in output


def test_list_shows_plugin_argument_without_default(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(terms, "_entries", dict(terms._entries))
    (tmp_path / "custom.py").write_text(
        "import evolve\n"
        "class Custom(evolve.FitnessTerm):\n"
        "    class Arguments(evolve.FitnessTerm.Arguments):\n"
        "        weight: float\n"
        "evolve.register('custom', Custom)\n"
    )
    assert run_command("list", "custom", "--plugin", "custom.py") == 0
    assert "weight=" in capsys.readouterr().out


def test_evolve_matches_python_call_and_lists_output_files(tmp_path, capsys):
    assert run_command(*SMALL_RUN_COMMAND, "--video") == 0
    output_directory, output = tmp_path / "runs" / "TMaze-seed0", capsys.readouterr().out
    assert_same_results(evolve.load_result(output_directory), run_tiny_evolution())
    names = "champion.npz champion.mp4 fitness.png log.csv result.json checkpoint.npz".split()  # noqa: SIM905
    assert all(name in output and (output_directory / name).stat().st_size for name in names)
    assert "TMaze-seed0" in output


def test_fitness_png_plots_run_history(tmp_path, monkeypatch):
    figures, savefig = [], Figure.savefig

    def record_figure(figure, *arguments, **keywords):
        figures.append(figure)
        savefig(figure, *arguments, **keywords)

    monkeypatch.setattr(Figure, "savefig", record_figure)
    history = run_tiny_evolution(out=tmp_path).history
    [figure] = figures
    with Image.open(tmp_path / "fitness.png") as image:
        pixels = np.asarray(image.convert("RGB")) / 255
    for column in ("best", "mean"):
        [line] = [
            line
            for line in figure.axes[0].lines
            if np.array_equal(line.get_ydata(), history[column])
        ]
        color_distances = np.abs(pixels - to_rgb(line.get_color())).max(axis=2)
        # A legend entry or a label spans less than half of the image's width.
        assert (color_distances < 0.15).any(axis=0).mean() > 0.5


@pytest.mark.parametrize("text", ["90,110", "90, 110", "(90, 110)", "[90,110]", "9e1,110."])
def test_range_accepts_common_syntaxes(text, no_plots):
    schedule = "--schedule", f"bar-length=0:{text}, 3:100"
    assert (
        run_command(*SMALL_RUN_COMMAND, "--out", "run", "-e", f"stem-length = {text}", *schedule)
        == 0
    )
    settings = evolve.load_result("run").settings
    assert settings["env_args"]["stem_length"] == [90, 110]
    assert settings["schedule"] == {"bar_length": [[0, [90, 110]], [3, [100, 100]]]}


def test_evaluate_output_matches_python_call(run_directory, capsys):
    expected = evolve.evaluate(run_directory, seed=5, lifetimes=8, workers=1)
    command = "evaluate", run_directory / "champion.npz", "--seed", 5, "--lifetimes", 8
    assert run_command(*command) == 0 and capsys.readouterr().out == f"{expected}\n"
    assert run_command(*command, "--json") == 0
    assert json.loads(capsys.readouterr().out) == expected.as_dict()


def test_render_default_path_does_not_overwrite(run_directory, tmp_path):
    for policy in ((run_directory,), ("scripted", "--env", TMAZE)):
        assert run_command("render", *policy, "--every", 5000, "-e", "maze_time=2") == 0
    assert {path.name for path in tmp_path.iterdir()} == {"robot.mp4", "robot-2.mp4"}


def test_integer_options_accept_exponents_and_paths_expand_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    checked_names = set()
    for command in cli.app.app.registered_commands:
        for name, hint in get_type_hints(command.callback, include_extras=True).items():
            value_type, parameter = get_args(hint) or (None, None)
            if value_type in (int, int | None):
                assert parameter.parser("1e3") == 1000
                assert parameter.parser("4611686018427387903") == 2**62 - 1
                checked_names.add(name)
            elif "Path" in str(value_type):
                assert parameter.parser("~/x") == tmp_path / "x"
                checked_names.add(name)
    assert checked_names >= {"lifetimes", "seed", "budget", "out", "plugin", "file"}
    assert parse_schedule(["pace=0:1,1e3:2"]) == {"pace": [[0, 1], [1000, 2]]}


def test_render_writes_to_home_directory(run_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert (
        run_command("render", run_directory, "--out=~/a.gif", "--every", "5e3", "--no-network") == 0
    )
    assert list(tmp_path.rglob("*.gif")) == [tmp_path / "home" / "a.gif"]


@pytest.mark.parametrize("text", ["1.5", "1e-1", "inf", "nan", "1e999999999", ""])
def test_non_integer_is_rejected(text, capsys):
    assert run_command("evaluate", "random", "--lifetimes", text) == 2
    assert f"{text!r} is not an integer" in capsys.readouterr().err


def test_json_output_has_null_for_non_finite_numbers():
    text = format_json({"values": [math.nan, -math.inf, 0.1], "name": "NaN"})
    assert json.loads(text) == {"values": [None, None, 0.1], "name": "NaN"}


@pytest.mark.parametrize(
    "command",
    [
        "list {}",
        "evaluate {} --lifetimes 4 -e maze_time=2",
        "evaluate {} --controller fixed --lifetimes 4 -e maze_time=2",
        "evaluate random --env {} --lifetimes 4 -e maze_time=2",
        "evolve {} --generations 1 -e maze_time=15 -o population=6 --workers 1",
    ],
)
def test_short_task_name_equals_env_id(command, capsys, no_plots):
    outputs = []
    for name in (TMAZE, "TMaze", "tmaze"):
        assert run_command(*command.format(name).split()) == 0
        outputs.append(capsys.readouterr().out)
    assert len(set(outputs)) == 1


INVALID_COMMANDS = {
    "list plastik": "Did you mean 'plastic'",
    "list --plugin absent.py": "absent.py is not a Python file",
    "list --plugin raises.py": "ValueError: two lines (",
    "list --plugin syntax.py": "SyntaxError",
    "evolve tmaz": "Did you mean 'DevDyn-TMaze-v0'",
    "evolve cartpole": "Did you mean 'CartPole-v",
    "evolve ''": "Unknown task",
    "evolve absent:Maze-v0": "Cannot make",
    "evolve a:b:c": "Cannot make",
    "evolve FrozenLake-v1": "Discrete(16)",
    "evolve FrozenLake-v1 -e map_name=9x9": "Cannot make",
    "evolve CartPole-v1 --schedule pace=0:1": "DevDyn's tasks only",
    "evolve MAZE --controller plastik": "Did you mean 'plastic'",
    "evolve MAZE --controller growth-pruning-101": "percentage",
    "evolve MAZE --optimizer GA": "Did you mean 'ga'",
    "evolve MAZE --encoding hybird": "Did you mean 'hybrid'",
    "evolve MAZE --term change": "Did you mean 'selection-for-change'",
    "evolve MAZE --generations 0": "generations must be",
    "evolve MAZE --seed -1": "seed must be",
    "evolve MAZE --workers 0": "workers must be",
    "evolve MAZE --out raises.py": "is a file",
    "evolve MAZE --out raises.py/run": "raises.py",
    "evolve MAZE -e pase=1": "Did you mean 'pace'",
    "evolve MAZE -e pace=NaN": "pace=nan",
    "evolve MAZE -e pace=": "pace=''",
    "evolve MAZE -e pace=True": "needs a number",
    "evolve MAZE -e env_id=1": "env_id",
    "evolve MAZE -c neurons=2.5": "neurons=2.5",
    "evolve MAZE -c env=1": "'env' is not",
    "evolve MAZE -c genome=1": "'genome' is not",
    "evolve MAZE -o population=1": "population=1",
    "evolve MAZE -o rng=1": "rng",
    "evolve MAZE --encoding-arg method=1": "method",
    "evolve MAZE --schedule pace=fast": "pairs of a generation and a value",
    "evaluate absent.npz": "no policy file at absent.npz",
    "evaluate .": "no policy file",
    "evaluate raises.py": "not a DevDyn policy",
    "evaluate RUN/checkpoint.npz": "devdyn-checkpoint file",
    "evaluate RUN --env DevDyn-Phototaxis-v0": "This policy is for",
    "evaluate RUN --lifetimes -4": "lifetimes must be",
    "evaluate random": "env is required",
    "evaluate scripted --env CartPole-v1": "script",
    "render RUN --out a.avi": ".mp4 or .gif",
    "render RUN --out raises.py/a.mp4": "raises.py",
    "render RUN --scenario 4": "scenario must be",
    "render RUN --every 0": "every must be",
}


@pytest.mark.parametrize(("command", "expected_error"), INVALID_COMMANDS.items())
def test_invalid_input_prints_one_line_and_writes_nothing(
    command, expected_error, run_directory, tmp_path
):
    (tmp_path / "raises.py").write_text("raise ValueError('two\\nlines')")
    (tmp_path / "syntax.py").write_text("def")
    arguments = [
        word.replace("MAZE", TMAZE).replace("RUN", str(run_directory))
        for word in shlex.split(command)
    ]
    message = run_command(*arguments)
    assert message.startswith("Error: ") and expected_error in message and "\n" not in message
    assert {path.name for path in tmp_path.iterdir()} == {"raises.py", "syntax.py"}


@pytest.mark.parametrize(
    "command",
    ["evolv", "evolve", "evolve X --seed x", "evolve X -e pace", "evolve X -e a=1 -e a=2"],
)
def test_malformed_command_prints_usage(command, capsys):
    assert run_command(*command.split()) == 2
    output = capsys.readouterr().err
    assert output.startswith("Usage:") and output.splitlines()[-1].startswith("Error:")
