"""Helpers for small studies."""

from concurrent.futures import ThreadPoolExecutor

from support.evolve_runs import get_deterministic_fields

import evolve

TINY = """
task = "TMaze"
generations = 4
env_args.maze_time = 15
optimizer_args.population = 6
"""


def write_study_file(directory, text, name="study.toml", prefix=TINY):
    (directory / name).write_text(prefix + text, "utf-8")
    return directory / name


def run_study_in_threads(file, out, **options):
    """Run a study on threads, which start much faster than processes."""
    with ThreadPoolExecutor(2) as executor:
        return evolve.study(file, out, scheduler=executor, workers=2, progress=False, **options)


def load_all_results(directory):
    """Return each run's deterministic fields and test results, by its relative path."""
    return {
        path.parent.relative_to(directory): (
            get_deterministic_fields(evolve.load_result(path)),
            [tests_path.read_text() for tests_path in path.parent.glob("tests.json")],
        )
        for path in directory.glob("runs/*/*/result.json")
    }
