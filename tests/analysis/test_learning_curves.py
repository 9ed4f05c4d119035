"""``measure_learning`` and ``plot_learning``, on policies whose curves are known."""

import pytest
from matplotlib.figure import Figure

import evolve
from devdyn_envs import DevDynError
from evolve.analysis.learning_curves import measure_learning, plot_learning

TASK = "DevDyn-RewardTMaze-v0"


@pytest.fixture(scope="module")
def table():
    return measure_learning("scripted", TASK, lifetimes=24)


def test_win_stay_lose_shift_fails_only_first_rounds(table):
    rates = {(row["since"], row["round"]): row["success_rate"] for row in table.rows}
    assert (rates.pop(("start", 1)), rates.pop(("change", 1))) == (0.5, 0)
    assert set(rates.values()) == {1} and ("change", 0) in rates
    # The first change follows round 6 to 10.
    assert max(round_number for since, round_number in rates if since == "start") == 10


def test_episodes_are_those_of_evaluate():
    arguments = {"lifetimes": 8, "seed": 5, "env_args": {"change_interval": 24}}
    curve = measure_learning("random", TASK, **arguments)
    expected = evolve.evaluate("random", TASK, progress=False, **arguments).success_rate.mean
    assert curve["success_rate"].mean() == pytest.approx(expected) and expected > 0
    with pytest.raises(DevDynError, match="rounds since a change"):
        plot_learning(Figure().subplots(), curve, "change")


def test_plot_draws_frequent_rounds_on_given_axes(table):
    axes = Figure().subplots()
    assert plot_learning(axes, table, "change", label="script", color="red") is axes
    (line,) = axes.lines
    assert line.get_xydata()[:3].tolist() == [[0, 1], [1, 0], [2, 1]]
    assert line.get_xdata()[-1] < table["round"].max() and line.get_label() == "script"
    with pytest.raises(DevDynError, match="since"):
        plot_learning(axes, table, "birth")


def test_foreign_env_is_rejected():
    with pytest.raises(DevDynError, match="DevDyn task"):
        measure_learning("random", "CartPole-v1")
