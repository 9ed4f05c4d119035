"""The memory-location analysis, on controllers whose answer is known."""

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image
from scipy import stats
from support.memory_controllers import CuedChoice, KnownMemoryBrain, make_known_memory_policy

import devdyn_agents
import evolve
from devdyn_agents.state_kinds import STATE_KINDS, list_state_fields
from devdyn_envs import DevDynError, PluginError, TaskEnv
from devdyn_envs.kernel import where
from evolve import analysis
from evolve.analysis.interventions import EpisodeReplayer, MidLife
from evolve.analysis.memory_pairs import (
    choose_round_count,
    get_answer_reader,
    pair_robots,
    select_control_donors,
)
from evolve.analysis.memory_swaps import estimate_ratio

LEARNING = "DevDyn-Learning-v0"


def locate_known_memory(storage_name, **overrides):
    env = TaskEnv(CuedChoice)
    arguments = {"read_answer": lambda task: task.is_right} | overrides
    return analysis.memory_location(make_known_memory_policy(env, storage_name), env, **arguments)


def get_rates(result, column="next round"):
    return {(row["intervention"], row["state"]): row[column] for row in result.interventions.rows}


@pytest.mark.parametrize("carrier", STATE_KINDS)
def test_known_carrier_is_found(carrier):
    result = locate_known_memory(carrier)
    assert (result.has_memory, result.carrier) == (True, carrier)
    assert result.shares["share"].tolist() == [kind == carrier for kind in STATE_KINDS]
    assert "after round 3" in result.shares.title
    assert result.fields["field"].tolist() == ["motors", "potential", "weight", "is_alive"]
    for column in ("next round", "rest of life"):
        for (intervention, state), rate in get_rates(result, column).items():
            if intervention in ("control", "freeze") or state not in (carrier, "all"):
                assert rate == 1
            else:
                assert rate == (0 if intervention == "swap" else pytest.approx(0.5, abs=0.15))


@pytest.mark.parametrize("carrier", STATE_KINDS)
def test_carrier_is_found_without_answer_reader(carrier):
    result = locate_known_memory(carrier, read_answer=None)
    assert result.carrier == carrier
    # Half of the pairs have learned the same thing.
    assert get_rates(result)["swap", "all"] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("answer", [None, "left", [0, np.nan]])
def test_non_numeric_answer_is_rejected(answer):
    with pytest.raises(DevDynError, match="read_answer must return finite numbers"):
        locate_known_memory("weights", read_answer=lambda _: answer)


def test_state_unrelated_to_cue_is_not_memory():
    results = [locate_known_memory("none", lifetimes=60, seed=60 * index) for index in range(15)]
    # The one-sided level is 2.5%, under which 3 false positives have a probability of 0.6%.
    assert sum(result.has_memory for result in results) < 3
    result = next(result for result in results if not result.has_memory)
    assert result.carrier is None and set(result.shares["share"]) == {None}


def test_necessary_state_that_is_unrelated_to_answer_is_not_memory():
    # The stored cue is independent of this answer, so any other robot's is wrong half of the time.
    result = locate_known_memory("weights", read_answer=lambda task: task.round_length > 4)
    rates = get_rates(result)
    assert (rates["swap", "all"], rates["control", "all"]) == pytest.approx((0.5, 0.5), abs=0.15)
    assert rates["none", "-"] == 1 and (result.has_memory, result.carrier) == (False, None)


def test_stateless_controller_has_no_memory():
    env = TaskEnv(CuedChoice)
    policy = devdyn_agents.make("memoryless", env)
    policy = policy.with_genome(np.random.default_rng(0).uniform(-1, 1, policy.genes))
    result = analysis.memory_location(policy, env, read_answer=lambda task: task.is_right)
    assert not result.has_memory and len(set(get_rates(result).values())) == 1


def test_damage_is_not_mistaken_for_transfer():
    result = locate_known_memory("joint")
    assert (result.has_memory, result.carrier) == (True, None)
    assert result.shares["share"] == pytest.approx([0.5, 0.5, 0], abs=0.15)
    assert (result.shares["low"][:2] < result.shares["high"][:2]).all()


def test_freeze_restores_selected_words_after_each_step():
    class LateCue(CuedChoice):
        def sense(self):
            self.observation[1] = where(self.rounds == 4, 1.0, 0.0)

        def begin(self, options):
            self.is_right, self.round_length = True, 3.0

    env = TaskEnv(LateCue)
    result = analysis.memory_location(make_known_memory_policy(env, "weights"), env)
    rates = get_rates(result, "rest of life")
    # Round 4 is a guess, round 5 has the cue, and only a weight that changed keeps it for round 6.
    guess_rate = get_rates(result)["none", "-"]
    assert rates["none", "-"] == rates["freeze", "wiring"] == pytest.approx((guess_rate + 2) / 3)
    assert rates["freeze", "weights"] == pytest.approx((2 * guess_rate + 1) / 3)


def test_few_pairs_show_no_memory():
    assert not locate_known_memory("weights", lifetimes=8).has_memory
    result = locate_known_memory("weights", after_rounds=6)
    assert result.shares.title.startswith("No result") and not result.interventions.rows


def test_replay_matches_single_env():
    env, seeds = TaskEnv(CuedChoice), np.arange(5, 25)
    policy = make_known_memory_policy(env, "none")
    replayer = EpisodeReplayer(policy, env, env.task, seeds)
    later_rounds = replayer.run_intervention(2, replayer.capture_mid_life(2, lambda _: ()).states)
    for seed, success_count in zip(seeds.tolist(), later_rounds.successes, strict=True):
        (observation, _), results = env.reset(seed=seed), []
        policy.reset(seed=seed)
        while len(results) < 6:
            observation, _, _, _, info = env.step(policy.act(observation))
            results += [info["correct"]] if "correct" in info else []
        assert sum(results[2:]) == success_count
    assert set(later_rounds.successes) == {0, 4}


def test_fixed_champion_remembers_in_activations(tmp_path):
    result = evolve.analyze(LEARNING, "memory-location", lifetimes=40, out=tmp_path)
    assert result.tables["memory-location"].title.startswith(
        "The choice is carried by the activations (20 pairs"
    )
    assert result.tables["memory-location"]["share"].tolist() == [1, 0, 0]
    assert np.std(Image.open(tmp_path / "memory-location.png")) > 10


def test_analyze_accepts_user_task_with_rounds(tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path: path.touch())
    env = TaskEnv(CuedChoice)
    policy = make_known_memory_policy(env, "wiring")
    result = evolve.analyze(policy, "memory-location", env=env, out=tmp_path)
    assert "carried by the wiring" in result.tables["memory-location"].title


@pytest.mark.parametrize(
    ("name", "expected_index"), [("Learning", 2), ("Relearning", 3), ("TMaze", None)]
)
def test_intervention_precedes_maze_without_signal(name, expected_index):
    assert choose_round_count(gym.make(f"DevDyn-{name}-v0").unwrapped.task) == expected_index


@pytest.mark.parametrize("name", ["RewardTMaze", "Foraging", "Association", "Inversion"])
def test_answer_changes_only_at_milestones_and_not_in_tested_round(name):
    for difficulty in ("easy", "hard"):
        env = gym.make(f"DevDyn-{name}-v0", difficulty=difficulty, timeout=0.5, feedback_time=0.5)
        task, change_rounds = env.unwrapped.task, []
        read_answer = get_answer_reader(task)
        for seed in range(8):
            env.reset(seed=seed)
            answer, terminated = read_answer(env.unwrapped.robot), False
            while not terminated:
                _, _, terminated, _, info = env.step(np.zeros(2, np.float32))
                previous_answer, answer = answer, read_answer(env.unwrapped.robot)
                assert (answer != previous_answer) == ("milestone" in info)
                change_rounds += [env.unwrapped.robot.rounds] * ("milestone" in info)
        assert change_rounds and choose_round_count(task) not in change_rounds


def test_pairs_are_most_opposite_and_exclude_finished_robots():
    answers = np.array([[0, 0], [0, 1], [1, 1], [1, 1], [1, 0], [0, 0], [0, 0]])
    mid_life = MidLife(1, np.arange(7) != 2, None, None, answers)
    assert pair_robots(mid_life).tolist() == [[0, 3], [1, 4]]
    assert select_control_donors(mid_life).tolist() == [5, 3, 2, 4, 5, 6, 0]


def test_ratio_interval_inverts_t_test():
    rng = np.random.default_rng(0)
    denominators = rng.normal(1, 1, 30)
    numerators = 0.7 * denominators + rng.normal(0, 0.5, 30)
    _, *ends = estimate_ratio(numerators, denominators)
    p_values = [stats.ttest_1samp(numerators - end * denominators, 0).pvalue for end in ends]
    assert p_values == pytest.approx([0.05, 0.05]) and ends[0] < ends[1]
    assert estimate_ratio(numerators, denominators - denominators.mean() + 0.01) is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"policy": "scripted", "env": LEARNING}, "not a CompiledPolicy"),
        ({"lifetimes": 1}, "lifetimes"),
        ({"after_rounds": 0}, "after_rounds"),
        ({"read_answer": "goal"}, "read_answer must be a function"),
    ],
)
def test_invalid_argument_is_rejected(arguments, message):
    with pytest.raises(DevDynError, match=message):
        analysis.memory_location(**{"policy": LEARNING} | arguments)


def get_kinds(brain):
    return {field.name: field.kind for field in list_state_fields(brain)}


@pytest.mark.parametrize(
    ("controller", "activation_field", "weight_field", "wiring_field"),
    [
        ("growth-pruning", "neurons.potential", "synapses.weight", "synapses.alive"),
        ("lstm", "chain.layer.cells", "chain.layer.state_map.weights", None),
        ("abcd-hebbian", "first_layer.activations", "first_layer.matrix.weights", None),
        ("neuromodulated", "activations", "matrix.weights", None),
        ("ndp", "nodes.features", "weights", "alive"),
        ("chemical", "neurons.potential", None, "connections.edges.weight"),
    ],
)
def test_built_in_fields_have_their_documented_kinds(
    controller, activation_field, weight_field, wiring_field
):
    kinds = get_kinds(devdyn_agents.make(controller).brain)
    for kind, name in zip(STATE_KINDS, (activation_field, weight_field, wiring_field), strict=True):
        assert kinds[name] == kind if name else kind not in kinds.values()


def test_declared_kinds_override_names():
    class Declared(KnownMemoryBrain):
        state_kinds = {"weight": "activations", "storage": "wiring"}  # noqa: RUF012

    expected = dict.fromkeys(("motors", "storage", "potential"), "activations")
    expected |= {"weight": "weights", "is_alive": "wiring"}
    assert get_kinds(KnownMemoryBrain()) == expected
    assert get_kinds(Declared()) == expected | Declared.state_kinds


@pytest.mark.parametrize(
    ("declaration", "message"),
    [({"wieght": "weights"}, "wieght"), ({"weight": "wires"}, "wires"), (["weight"], "must map")],
)
def test_invalid_declaration_is_rejected(declaration, message):
    with pytest.raises(PluginError, match=message):
        list_state_fields(type("Invalid", (KnownMemoryBrain,), {"state_kinds": declaration})())
