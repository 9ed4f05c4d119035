"""The examples and the code in docs/extending.md work from outside the package."""

import json
import shutil

import pytest
from support.evolve_runs import ROOT, read_python_blocks, run_interpreter

EXAMPLES = {
    "new_maze.py": ("Crossroads-v0",),
    "new_body.py": ("Arm-v0", "--controller", "memoryless"),
    "new_task.py": ("Pursuit-v0",),
    "new_rule.py": ("DevDyn-TMaze-v0", "--controller", "plastic", "-c", "rule=covariance"),
}
SMALL_RUN_OPTIONS = ("--generations", "2", "--workers", "1", "--out", "run", "-o", "population=4")


def run_devdyn(directory, *arguments, **options):
    return run_interpreter("-m", "evolve", *arguments, cwd=directory, **options)


def run_evaluate_command(directory, *arguments, **variables):
    return json.loads(run_devdyn(directory, "evaluate", *arguments, "--json", **variables).stdout)


def replay_run(directory, plugin):
    """Assert that the saved champion reproduces its test fitness, and return the run's route."""
    result = json.loads((directory / "run" / "result.json").read_text())
    test_options = "--seed", str(result["test_seed"]), "--lifetimes", str(result["test_lifetimes"])
    replayed = run_evaluate_command(
        directory, "run", *test_options, "--workers", "1", "--plugin", plugin
    )
    assert replayed["trial_fitness"]["mean"] == pytest.approx(result["test_fitness"])
    return result["route"]


@pytest.mark.parametrize("example", EXAMPLES)
def test_example_plugin_uses_fused_route(example, tmp_path):
    shutil.copy(ROOT / "examples" / example, tmp_path)
    run_devdyn(tmp_path, "evolve", *EXAMPLES[example], *SMALL_RUN_OPTIONS, "--plugin", example)
    assert replay_run(tmp_path, example) == "fused"
    process = run_devdyn(tmp_path, "evaluate", "run", expected_status=1)
    assert "Unknown" in process.stderr


@pytest.mark.parametrize("example", EXAMPLES)
def test_example_runs_as_script(example, tmp_path):
    shutil.copy(ROOT / "examples" / example, tmp_path)
    output = run_interpreter(example, "--generations", 2, "--out", "run", cwd=tmp_path).stdout
    assert "Mean return" in output and "fused" in output
    [video] = (tmp_path / "run").glob("*.mp4")
    assert video.stat().st_size > 1000


def test_example_tasks_pass_check_task(tmp_path):
    lines = [
        "import devdyn_envs",
        *(f"devdyn_envs.load_plugin({str(ROOT / 'examples' / name)!r})" for name in EXAMPLES),
        *(f"devdyn_envs.check_task('{name}-v0')" for name in ("Arm", "Pursuit", "Crossroads")),
    ]
    (tmp_path / "check.py").write_text("\n".join(lines), encoding="utf-8")
    run_interpreter("check.py", cwd=tmp_path)


def test_task_return_is_equal_without_jit(tmp_path):
    # Plain Python is slow, and 150 steps still include a change of course.
    source = (ROOT / "examples" / "new_task.py").read_text("utf-8")
    assert "= 600, 100" in source
    (tmp_path / "new_task.py").write_text(source.replace("= 600, 100", "= 150, 100"), "utf-8")
    command = "random", "--env", "Pursuit-v0", "--lifetimes", "1", "--plugin", "new_task.py"
    compiled = run_evaluate_command(tmp_path, *command)["mean_return"]["mean"]
    uncompiled = run_evaluate_command(tmp_path, *command, NUMBA_DISABLE_JIT="1")["mean_return"][
        "mean"
    ]
    assert uncompiled == pytest.approx(compiled, abs=1e-3) and compiled > 0


def test_installed_plugin_needs_no_option(tmp_path):
    shutil.copy(ROOT / "examples" / "new_maze.py", tmp_path)
    metadata = tmp_path / "crossroads-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: crossroads\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[devdyn.plugins]\ncrossroads = new_maze\n")
    assert "Crossroads-v0" in run_devdyn(tmp_path, "list", PYTHONPATH=str(tmp_path)).stdout


@pytest.mark.parametrize(
    ("arguments", "route"),
    [
        (("--controller", "growth-pruning", "-c", "rule=oja"), "fused"),
        (("--controller", "linear"), "gymnasium"),
        (("--controller", "leaky", "-c", "leak=0.3"), "fused"),
    ],
)
def test_documented_plugins_evolve(arguments, route, tmp_path):
    (tmp_path / "manual.py").write_text(read_python_blocks("extending.md"), encoding="utf-8")
    task = "DevDyn-Phototaxis-v0", "-e", "duration=20"
    run_devdyn(tmp_path, "evolve", *task, *arguments, *SMALL_RUN_OPTIONS, "--plugin", "manual.py")
    assert replay_run(tmp_path, "manual.py") == route


def test_batched_example_uses_vector_route(tmp_path):
    shutil.copy(ROOT / "examples" / "batched_rnn.py", tmp_path)
    script = "batched_rnn.py", "--generations", 2, "--out", "run"
    assert "by the vector route" in run_interpreter(*script, cwd=tmp_path).stdout
    assert replay_run(tmp_path, "batched_rnn.py") == "vector"
    assert (tmp_path / "run" / "rnn.mp4").stat().st_size > 1000


def test_deceptive_maze_example_compares_both_optimizers(tmp_path):
    pytest.importorskip("ribs")
    shutil.copy(ROOT / "examples" / "deceptive_maze.py", tmp_path)
    output = run_interpreter(
        "deceptive_maze.py", "--steps", 3e4, "--out", "run", cwd=tmp_path
    ).stdout
    for name in "ga-0", "map-elites-0":
        result = json.loads((tmp_path / "run" / name / "result.json").read_text())
        assert f"{name}: fitness {result['test_fitness']:.2f}" in output
        assert result["route"] == "fused"
    assert (tmp_path / "run" / "map-elites-0" / "archive.png").exists()
