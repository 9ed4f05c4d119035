"""The learning tasks meet their targets: low floors, solved easy levels and unsolved hard ones."""

import pytest

import evolve
from evolve.studies.suite_definition import load_suite
from evolve.suite.scores import load_baselines

SUITE = load_suite()


def measure_return(policy, cell, episode_count):
    return evolve.evaluate(
        policy, cell.env_id, env_args=cell.env_args, lifetimes=episode_count, progress=False
    ).mean_return


@pytest.mark.parametrize(
    "cell", [cell for cell in SUITE.cells if cell.has_held_out_variant], ids=lambda cell: cell.name
)
def test_floor_is_low_and_only_easy_levels_are_solved(cell):
    random_return, (floor, ceiling) = measure_return("random", cell, 100).mean, cell.anchors
    assert (floor - random_return) / (ceiling - random_return) < 0.7
    if cell.difficulty == "easy":
        # With 100 episodes, Association's interval is 0.1 wide.
        champion_return = measure_return(cell.env_id, cell, 10_000)
        assert cell.anchors.normalize_return(champion_return.low) >= 0.7
    elif cell.difficulty == "hard":
        assert (
            max(score for each in load_baselines(SUITE) for score in each.list_scores(cell)) <= 0.8
        )
