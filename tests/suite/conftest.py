from concurrent.futures import ThreadPoolExecutor

import pytest

import evolve
from evolve.studies import suite_definition

TINY_SUITE = """
cells = [
  { task = "TMaze", capability = "Memory", first_seed = 1000 },
  { task = "RewardTMaze", difficulty = "easy", capability = "Learning", first_seed = 2000 },
]
[full]
max_steps = 100_000
seed_count = 3
seed_offset = 0
test_seed = 77
test_episode_count = 4
[quick]
cell_names = ["TMaze"]
max_steps = 30_000
seed_count = 1
seed_offset = 500
test_seed = 99
test_episode_count = 4
"""
TINY_ANCHORS = """task,difficulty,floor,ceiling,held_out_floor,held_out_ceiling
TMaze,default,0.5,1.0,,
RewardTMaze,easy,0.4,0.8,0.5,0.75
"""


@pytest.fixture
def data_directory(tmp_path, monkeypatch):
    """Replace the package's data by a suite of two cells, which has no baselines."""
    (directory := tmp_path / "data").mkdir()
    (directory / "v1.toml").write_text(TINY_SUITE)
    (directory / "v1-anchors.csv").write_text(TINY_ANCHORS)
    monkeypatch.setattr(suite_definition, "DATA_DIRECTORY", directory)
    monkeypatch.chdir(tmp_path)
    return directory


@pytest.fixture
def run_benchmark(data_directory, monkeypatch):
    """Return ``evolve.benchmark`` on the tiny suite, on a thread and without figures."""
    monkeypatch.setattr("evolve.suite.report.generate_figures", lambda *_: [])
    with ThreadPoolExecutor(1) as executor:

        def run(*arguments, **keywords):
            if arguments:
                keywords |= {"scheduler": executor, "workers": 1}
                keywords.setdefault("optimizer_args", {"population": 2})
            return evolve.benchmark(*arguments, progress=False, **keywords)

        yield run
