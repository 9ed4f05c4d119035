"""Reference cases that open, extend and resume the files in ``fixtures``."""

import csv
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from regression.controller_cases import compute_champion_outcomes, sample_observations
from regression.digests import digest_arrays, read_json, read_npz_header, summarize_run
from regression.run_cases import OPTIMIZER_RUNS, create_temporary_directory, execute_run

import devdyn_agents
import devdyn_envs
import evolve
from evolve import analysis

FIXTURES = Path(__file__).with_name("fixtures")
INTERRUPTED_RUNS = {
    "ga-training": ("ga", "training"),
    "ga-scoring": ("ga", "scoring"),
    "saga-training": ("saga", "training"),
    "cma-es-scoring": ("cma-es", "scoring"),
    "recommended-training": ("recommended", "training"),
}
"""The optimiser, and the stage of which the checkpoint holds some episodes, by directory name."""


@contextmanager
def copy_fixture(relative_path):
    with create_temporary_directory() as directory:
        yield shutil.copytree(FIXTURES / relative_path, directory / Path(relative_path).name)


def get_file_states(paths):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def get_checkpoint_seconds(run_directory):
    """A fixture's value is hours of a mock clock, which a restarted run would not reach."""
    _steps, _episode_count, seconds = read_npz_header(run_directory / "checkpoint.npz")["counts"]
    assert seconds > 3600
    return seconds


def run_study(output_directory):
    # Threads start faster than worker processes, and share the compiled programs.
    with ThreadPoolExecutor(1) as executor:
        evolve.study(FIXTURES / "study.toml", output_directory, scheduler=executor, workers=1)


def open_champion(name, observation_count):
    """Give no env, so that the sensors, motors and env arguments must come from the file."""
    path = FIXTURES / "champions" / f"{name}.npz"
    champion = devdyn_agents.load(path)
    champion.reset(seed=0)
    actions = [champion.act(2 * row - 1) for row in sample_observations(40, observation_count)]
    assert len(np.unique(actions)) > 1, "The champion must give varied actions."
    with create_temporary_directory() as directory:
        champion.save(directory / "copy.npz")
        saved_header = read_npz_header(directory / "copy.npz")
    assert_contains(saved_header, read_npz_header(path))
    mean_return = float(evolve.evaluate(path, lifetimes=8).mean_return)
    return digest_arrays(genome=champion.genome, actions=actions) | {"mean_return": mean_return}


def assert_contains(actual, expected):
    """Assert equality, except that dicts in ``actual`` may have additional keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"The key {key!r} is missing from {actual!r}."
            assert_contains(actual[key], value)
    else:
        assert actual == expected, f"Expected {expected!r}, got {actual!r}."


def open_custom_task_champion():
    devdyn_envs.load_plugin(FIXTURES / "custom_task.py")
    champion = devdyn_agents.load(FIXTURES / "champions" / "custom-task.npz")
    outcomes = compute_champion_outcomes(champion, "RegressionSlider-v0")
    return open_champion("custom-task", 6) | outcomes


def open_finished_run(name):
    """Load the run, then repeat its call, which must return the result and rewrite nothing."""
    with copy_fixture(f"runs/{name}") as directory:
        file_states = get_file_states(directory.iterdir())
        summary = summarize_run(evolve.load_result(directory), directory)
        assert execute_run(directory, **OPTIMIZER_RUNS[name]) == summary
        assert get_file_states(file_states) == file_states
    return summary


def continue_run(directory_name, run_args, deleted_files=()):
    with copy_fixture(f"runs/{directory_name}") as directory:
        for file_name in deleted_files:
            (directory / file_name).unlink()
        checkpoint_seconds = get_checkpoint_seconds(directory)
        summary = execute_run(directory, **run_args)
        result = evolve.load_result(directory)
        assert result.seconds >= checkpoint_seconds, "The run ignored its checkpoint."
        return summary | {"log": summarize_run(result, directory)["history"]}


def read_csv_columns(path, column_names):
    with path.open(encoding="utf-8", newline="") as file:
        return sorted([row[name] for name in column_names] for row in csv.DictReader(file))


def report_study(directory):
    evolve.report(directory, videos=False)
    report_directory = directory / "report"
    page = (report_directory / "index.html").read_text("utf-8")
    for text in ("Regression study", "strong left motor", "Plastic weights score", "mirrors-4"):
        assert text in page, f"The report lacks {text!r}."
    run_columns = ("controller", "seed", "score", "test_fitness", "steps")
    test_columns = ("controller", "seed", "test", "trial_fitness", "mean_return", "success_rate")
    return {
        "runs.csv": read_csv_columns(report_directory / "runs.csv", run_columns),
        "tests.csv": read_csv_columns(report_directory / "tests.csv", test_columns),
    }


def report_unfinished_study():
    with copy_fixture("study") as directory:
        return report_study(directory)


def resume_study():
    with copy_fixture("study") as directory:
        finished_files = [*directory.glob("templates/*.json")]
        for tests_file in directory.glob("runs/*/*/tests.json"):
            finished_files += tests_file.parent.iterdir()
        file_states = get_file_states(finished_files)
        [checkpoint] = directory.glob("runs/*/*/checkpoint.npz")
        checkpoint_seconds = get_checkpoint_seconds(checkpoint.parent)

        run_study(directory)

        assert get_file_states(finished_files) == file_states, "Finished work was repeated."
        assert evolve.load_result(checkpoint.parent).seconds >= checkpoint_seconds
        runs = {
            path.relative_to(directory).as_posix(): summarize_run(evolve.load_result(path), path)
            for path in sorted(directory.glob("runs/*/seed-*"))
        }
        races = sorted(path.name for path in directory.glob("templates/*.json"))
        return runs | {"races": races} | report_study(directory)


def run_template_experiment(output_directory):
    evolve.compare_encodings("symmetric", runs=3, budget=5000, out=output_directory)


def repeat_template_experiment():
    """The directory is accepted only if its JSON file is recognised as the same settings."""
    with copy_fixture("templates") as directory:
        run_template_experiment(directory)
        rows = (directory / "templates.csv").read_text("utf-8").splitlines()
        settings = read_json(directory / "templates.json")
    assert rows == (FIXTURES / "templates" / "templates.csv").read_text("utf-8").splitlines()
    return {"rows": rows, "settings": settings}


def save_life(path):
    champion = devdyn_agents.pretrained("DevDyn-TMaze-v0", "growth-pruning")
    # The copy has no recorded env, since it deliberately runs in shorter mazes.
    policy = champion.with_genome(champion.genome)
    with gym.make("DevDyn-TMaze-v0", maze_time=5) as env:
        analysis.record_life(policy, env, seed=0, options={"scenario": 2}).save(path)


def compare_life_files():
    """Only ``numpy.load`` reads this format, so a new file must hold the same arrays."""
    with create_temporary_directory() as directory, np.load(FIXTURES / "life.npz") as expected:
        save_life(directory / "life.npz")
        names = [name for name in expected if name != "header"]
        with np.load(directory / "life.npz") as actual:
            digests = digest_arrays(**{name: actual[name] for name in names})
        assert digests == digest_arrays(**{name: expected[name] for name in names})
        assert_contains(*(read_npz_header(path / "life.npz") for path in (directory, FIXTURES)))
    return digests


CASES = {
    "file/champion/built-in": partial(open_champion, "built-in", 8),
    "file/champion/discrete-actions": partial(open_champion, "discrete-actions", 4),
    "file/champion/box-actions": partial(open_champion, "box-actions", 3),
    "file/champion/custom-task": open_custom_task_champion,
    "file/rebuild/ga": partial(
        continue_run, "ga", OPTIMIZER_RUNS["ga"], deleted_files=("result.json", "champion.npz")
    ),
    "file/study/report": report_unfinished_study,
    "file/study/resume": resume_study,
    "file/templates": repeat_template_experiment,
    "file/life": compare_life_files,
}
for name, args in OPTIMIZER_RUNS.items():
    CASES[f"file/open/{name}"] = partial(open_finished_run, name)
    extended_args = args | {"generations": args.get("generations", 6) + 3}
    CASES[f"file/extend/{name}"] = partial(continue_run, name, extended_args)
for name, (optimizer, _) in INTERRUPTED_RUNS.items():
    CASES[f"file/resume/{name}"] = partial(continue_run, name, OPTIMIZER_RUNS[optimizer])
