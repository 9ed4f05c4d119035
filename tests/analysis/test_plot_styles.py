"""Every public plot function takes a label and a colour, and returns its axes."""

import dataclasses
import inspect

import numpy as np
import pytest
from matplotlib.colors import same_color
from matplotlib.figure import Figure
from support.agents_policies import make_random_policy
from support.evolve_runs import SHORT_EPISODE_ARGS, TMAZE

import devdyn_agents
from devdyn_envs import DevDynError
from evolve import analysis
from evolve.analysis import MemoryLocation, Table
from evolve.open_ended import plots as template_plots
from evolve.open_ended.series import Series
from evolve.open_ended.template import Template

LABEL = r"_mine $x^$ \$"
TEMPLATE = Template.parse("???##???\n" + "????????\n" * 7)
TITLED = {"plot_network", "plot_development", "plot_synapses", "plot_template"}


def create_memory_result(states, share=0.5):
    shares = [{"state": state, "share": share, "low": 0.1, "high": 0.9} for state in states]
    rates = {"next round": 0.5, "next low": 0.4, "next high": 0.6}
    rates |= {"rest of life": 0.7, "rest low": 0.6, "rest high": 0.8}
    interventions = [{"intervention": "swap", "state": state} | rates for state in states]
    return MemoryLocation(True, None, Table("", shares), Table("", interventions), Table("", []))


@pytest.fixture(scope="module")
def arguments():
    """The arguments after the axes, by the name of each function."""
    life = analysis.record_life(
        make_random_policy("fixed", TMAZE, 0), TMAZE, env_args=SHORT_EPISODE_ARGS
    )
    memory = create_memory_result(["activations", "weights"])
    fall = {"lifetime": 0, "object": 0, "shape": "circle", "correct": True, "offset": 1}
    success = {"since": "start", "success_rate": 0.5, "low": 0.4, "high": 0.6, "episodes": 9}
    return {
        "plot_trajectory": [life],
        "plot_traces": [life, "potentials", ["n0", "n1"]],
        "plot_network": [life],
        "plot_development": [life],
        "plot_synapses": [Table("", [{"source": "s0", "target": "n0", "mean": 1}]), "mean"],
        "plot_growth": [{"first": life, "second": life}, "n0", "potentials"],
        "plot_mapping": [devdyn_agents.make("chemical", "Discrimination"), "bias", (0.5, 0.5)],
        "plot_approaches": [Table("", [fall | {"time (s)": time} for time in (0, 1)]), "circle"],
        "plot_learning": [Table("", [success | {"round": number} for number in (1, 2)])],
        "plot_memory_shares": [memory],
        "plot_interventions": [memory],
        "plot_ranks": [[Series(TEMPLATE, "hybrid", tuple(range(1, 8)))]],
        "plot_template": [TEMPLATE],
        "plot": [],
    }


FUNCTIONS = {
    name: function
    for module in (analysis, template_plots)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if name.startswith("plot_") and name != "plot_grown_networks"
} | {"plot": Table("", [{"x": x, "first": x, "second": -x} for x in (0, 1)]).plot}


def get_shown_text(text):
    """Return the string that Matplotlib draws for ``text``, which must not be mathtext."""
    string, is_math = text._preprocess_math(text.get_text())
    assert not is_math
    return string.removeprefix("\u200b")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_label_is_literal_and_color_is_used(name, arguments):
    function, axes = FUNCTIONS[name], Figure().subplots()
    assert function(axes, *arguments[name], label=LABEL, color="#123456") is axes
    if name in TITLED:
        assert get_shown_text(axes.title).startswith(LABEL)
        assert same_color(axes.title.get_color(), "#123456")
        return
    assert function(axes, *arguments[name], label="other", color="red") is axes
    legend = axes.legend()
    entries = list(zip(map(get_shown_text, legend.get_texts()), legend.legend_handles, strict=True))
    half_count = len(entries) // 2
    expected = [(LABEL, "#123456")] * half_count + [("other", "red")] * half_count
    assert half_count
    for (text, handle), (label, color) in zip(entries, expected, strict=True):
        assert text.startswith(label) and same_color(handle.get_color(), color)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_style_is_optional_and_validated(name, arguments):
    function, axes = FUNCTIONS[name], Figure().subplots()
    assert function(axes, *arguments[name]) is axes
    for parameter, value in ("color", "reddish"), ("label", 3):
        with pytest.raises(DevDynError, match=f"{parameter} must be .* got {value!r}"):
            function(axes, *arguments[name], **{parameter: value})


def test_grown_networks_returns_titled_panels(arguments):
    panels, lives = [Figure().subplots()], {"$a^$": arguments["plot_network"][0]}
    assert analysis.plot_grown_networks(panels, lives, label="mine", color="red") is panels
    assert get_shown_text(panels[0].title) == "mine, $a^$"


def test_second_memory_result_shares_rows_by_name():
    axes = Figure().subplots()
    analysis.plot_memory_shares(axes, create_memory_result(["activations", "weights"]), label="a")
    analysis.plot_memory_shares(axes, create_memory_result(["wiring", "weights"], 0.8), label="b")
    names = [text.get_text() for text in axes.get_yticklabels()]
    points = np.concatenate([container[0].get_xydata() for container in axes.containers])
    assert [names[round(y)] for _, y in points] == ["activations", "weights", "wiring", "weights"]
    assert len(set(points[:, 1])) == 4


def test_second_path_reuses_walls(arguments):
    axes = Figure().subplots()
    for _ in range(2):
        analysis.plot_trajectory(axes, *arguments["plot_trajectory"])
    assert len(axes.collections) == 1


def test_path_has_gap_at_recentring():
    env_args = {"mazes": 1, "turns": ["L", "R"]}
    life = analysis.record_life("scripted", TMAZE, env_args=env_args)
    path = analysis.plot_trajectory(Figure().subplots(), life).lines[0].get_xydata()
    [gap_index] = np.flatnonzero(np.isnan(path[:, 0]))
    np.testing.assert_equal(np.delete(path, gap_index, axis=0), life.pose[:, :2])
    # The gate is at 90% of the stem's length, which is the y of the bar's lower corners.
    stem_length = sorted({y for _, y in life.backdrops[0].floor})[1]
    assert path[gap_index - 1, 1] < 0.9 * stem_length <= path[gap_index + 1, 1]


def test_path_has_gap_at_long_jump(arguments):
    [life] = arguments["plot_trajectory"]
    pose = life.pose.copy()
    pose[10:, 0] += 1000
    axes = analysis.plot_trajectory(Figure().subplots(), dataclasses.replace(life, pose=pose))
    assert np.flatnonzero(np.isnan(axes.lines[0].get_xdata())).tolist() == [10]


def test_log_ticks_need_no_mathtext():
    axes = template_plots.plot_ranks(Figure().subplots(), [Series(TEMPLATE, "hybrid", (9, 20_000))])
    assert "10,000" in [text.get_text() for text in axes.get_yticklabels()]
