"""Lesions and probes, on policies with known results."""

import tomllib

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image
from support.agents_policies import collect_actions, generate_observations, make_random_policy
from support.evolve_runs import SHORT_EPISODE_ARGS, TMAZE, run_command

import devdyn_agents
import evolve
from devdyn_envs import DevDynError
from evolve import analysis
from evolve.analysis.disruption_table import DISRUPTIONS, PHOTOTAXIS_DISRUPTIONS
from evolve.analysis.registry import OUTPUT_NAMES
from evolve.studies.shipped import list_shipped_studies

DISCRIMINATION, PHOTOTAXIS = "DevDyn-Discrimination-v0", "DevDyn-Phototaxis-v0"


@pytest.mark.parametrize("name", ["fixed", "plastic", "growth-pruning", "ctrnn", "memoryless"])
def test_empty_lesion_preserves_actions_and_sensor_lesion_blocks_input(name):
    observations = generate_observations(60, 8)
    masked_observations = observations * (np.arange(8) != 2)
    policy = next(
        candidate
        for candidate in (make_random_policy(name, TMAZE, seed) for seed in range(50))
        if not np.array_equal(
            run_from_reset(candidate, observations), run_from_reset(candidate, masked_observations)
        )
    )
    assert np.array_equal(
        run_from_reset(analysis.Lesioned(policy), observations),
        run_from_reset(policy, observations),
    )
    lesioned = analysis.Lesioned(policy, ["s2"])
    assert np.array_equal(
        run_from_reset(lesioned, observations), run_from_reset(lesioned, masked_observations)
    )
    assert all(link.source != 2 for link in lesioned.snapshot().links)


def run_from_reset(policy, observations):
    policy.reset(seed=0)
    return collect_actions(policy, observations)


def make_crossed_vehicle():
    """Return a policy that links sensor s0 to motor m1 via n0, and the reverse via n5."""
    hidden, output = np.zeros((6, 2)), np.zeros((2, 6))
    hidden[0], hidden[5] = (1, -1), (-1, 1)
    output[1, 0] = output[0, 5] = 0.3
    genome = np.concatenate([np.zeros(6), hidden.ravel(), np.zeros(2), output.ravel()])
    return devdyn_agents.make("memoryless", PHOTOTAXIS, genome)


def test_lesions_affect_only_connected_neurons_and_synapses():
    neurons = analysis.lesion_neurons(make_crossed_vehicle(), PHOTOTAXIS, lifetimes=10)
    assert neurons["missing"][neurons["change"] != 0].tolist() == ["n0", "n5", "n0 and n5"]
    assert neurons["mean return"][0] == pytest.approx(
        evolve.evaluate(make_crossed_vehicle(), PHOTOTAXIS, lifetimes=10).mean_return.mean
    )
    synapses = analysis.lesion_synapses(make_crossed_vehicle(), PHOTOTAXIS, lifetimes=10)
    effective_synapses = {(row["source"], row["target"]) for row in synapses.rows if row["change"]}
    assert effective_synapses == {
        ("n0", "m1"),
        ("n5", "m0"),
        *((sensor, neuron) for sensor in ("s0", "s1") for neuron in ("n0", "n5")),
    }


def test_minimal_circuit_retains_return_and_is_minimal():
    def compute_mean_return(policy):
        return evolve.evaluate(policy, PHOTOTAXIS, lifetimes=10).mean_return.mean

    circuit = analysis.minimal_circuit(make_crossed_vehicle(), PHOTOTAXIS, lifetimes=10)
    min_return, mask = 0.9 * compute_mean_return(make_crossed_vehicle()), circuit.policy.genome
    assert (
        3 <= len(circuit.synapses.rows) == mask.sum() <= 6
        and compute_mean_return(circuit.policy) >= min_return
    )
    for lesion in np.eye(len(mask))[mask > 0]:
        assert compute_mean_return(circuit.policy.with_genome(mask - lesion)) < min_return


def test_invalid_lesion_is_rejected():
    with pytest.raises(DevDynError, match="Unknown neuron or sensor 'n6'"):
        analysis.Lesioned(make_crossed_vehicle(), ["n6"])
    with pytest.raises(DevDynError, match=r"no synapse \('s0', 'm0'\)"):
        analysis.Lesioned(make_crossed_vehicle(), synapses=[("s0", "m0")])
    with pytest.raises(DevDynError, match="fixed wiring"):
        analysis.Lesioned(devdyn_agents.make("chemical"))


def test_immediate_shape_switch_inverts_returns_and_final_switch_has_no_effect():
    table = analysis.critical_period(DISCRIMINATION, lifetimes=20)
    circle, diamond = table["circle, then diamond"], table["diamond, then circle"]
    assert (circle[0], diamond[0]) == pytest.approx((1 - diamond[-1], 1 - circle[-1]), abs=0.05)
    baseline = evolve.evaluate(DISCRIMINATION, lifetimes=20).mean_return.mean
    assert (circle[-1] + diamond[-1]) / 2 == pytest.approx(baseline)
    sizes = analysis.object_size(DISCRIMINATION, lifetimes=20)
    assert sizes["catching circles"][sizes["width"] == 30] == pytest.approx(circle[-1])


def test_memory_probes_detect_signal_memory():
    task = "DevDyn-Relearning-v0"
    assert analysis.memory_length("scripted", task, lifetimes=4)["success rate"].mean() > 0.9
    probes = analysis.memory_probes("scripted", task, lifetimes=4)
    rates = dict(zip(probes["probe"], probes["success rate"], strict=True))
    assert rates["alternating signals"] > 0.9 and rates["no signal"] < 0.8


def test_sensor_inversion_reverses_phototaxis():
    table = analysis.disruptions(make_crossed_vehicle(), PHOTOTAXIS, lifetimes=10)
    returns = dict(zip(table["probe"], table["mean return"], strict=True))
    assert len(returns) == 12 and returns["SI"] < 0 and returns["unchanged"] > 1
    with pytest.raises(DevDynError, match="no wrappers"):
        analysis.disruptions("random", gym.Wrapper(gym.make(TMAZE, **SHORT_EPISODE_ARGS)))


@pytest.mark.parametrize(
    ("arguments", "image_count", "table_count"),
    [
        ((TMAZE, "--controller", "growth-pruning", "-e", "maze_time=15"), 10, 10),
        ((DISCRIMINATION, "--controller", "chemical", "-e", "speed=30"), 11, 4),
        (("random", "--env", TMAZE, "life", "-e", "mazes=1"), 1, 0),
        (("scripted", "--env", "DevDyn-Corridor-v0"), 1, 1),
    ],
)
def test_command_runs_all_applicable_analyses(
    tmp_path, capsys, arguments, image_count, table_count
):
    assert run_command("analyze", *arguments, "--lifetimes", 4, "--out", tmp_path) == 0
    stdout = capsys.readouterr().out
    assert all(path.name in stdout for path in tmp_path.iterdir())
    assert {path.name for path in tmp_path.iterdir()} <= {"analysis.json", *OUTPUT_NAMES}
    assert len(list(tmp_path.glob("*.csv"))) == table_count
    assert sum(np.std(Image.open(path)) > 10 for path in tmp_path.glob("*.png")) == image_count


def test_inapplicable_analysis_is_rejected_before_writing(tmp_path):
    out = "--out", tmp_path / "out"
    assert "needs a chemical network" in run_command("analyze", TMAZE, "life", "growth", *out)
    assert "Did you mean 'lesions'" in run_command("analyze", TMAZE, "lesion", *out)
    assert not (tmp_path / "out").exists()


def test_wrapped_env_skips_probes(tmp_path):
    env = gym.Wrapper(gym.make(TMAZE, **SHORT_EPISODE_ARGS))
    assert evolve.analyze("random", env=env, out=tmp_path).files == ["life.npz", "trajectory.png"]


@pytest.mark.parametrize(
    ("study_name", "disruptions"),
    [("figure-9.25", PHOTOTAXIS_DISRUPTIONS), ("figure-9.26", DISRUPTIONS)],
)
def test_built_in_study_matches_disruption_table(study_name, disruptions):
    tests = tomllib.loads(list_shipped_studies()[study_name].read_text("utf-8"))["tests"]
    assert [(test["name"], test["env_args"]) for test in tests] == list(disruptions.items())


def test_table_text_is_aligned_and_truncated():
    rows = [
        {"name": "a", "value": 0.5},
        {"name": "longer", "value": None},
        {"name": "c", "value": 1},
    ]
    expected = ["Title", "name    value", "a       0.500", "longer      -", "... and 1 more"]
    assert analysis.Table("Title", rows).text(2).splitlines() == expected
