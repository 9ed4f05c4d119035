"""Errors in user tasks and controllers raise DevDynError instead of hanging or mis-scoring."""

import math

import gymnasium as gym
import numpy as np
import pytest
from support.custom_tasks import Slider, get_location

import devdyn_agents
import evolve
from devdyn_agents import Brain, CompiledPolicy
from devdyn_agents.recurrent.plasticity_rules import rules
from devdyn_envs import DevDynError, TaskEnv, TaskVectorEnv
from devdyn_envs.kernel import floats, where
from devdyn_envs.wheeled.phototaxis import Phototaxis


class ConstantBrain(Brain):
    def __init__(self):
        super().__init__()
        self.gain = floats()

    def birth(self, parameters):
        self.gain = parameters[0]

    def think(self, observation):
        self.motors[0] = 0.5
        self.motors[1] = where(self.gain < 0.0, math.nan, self.gain)


class Constant(CompiledPolicy):
    genes = 1

    def prepare(self):
        self.brain = ConstantBrain()

    def express(self, genomes):
        return 4 * genomes


def evaluate_constant(task, route="fused", gene=0.0):
    env = TaskEnv(task)
    env = env if route == "fused" else gym.Wrapper(env)
    return evolve.evaluate(Constant(env, [gene]), env, lifetimes=2, workers=1)


class NonTerminating(Slider):
    def act(self, left, right):
        self.x = left


class Branching(Slider):
    def act(self, left, right):
        if left > right:
            self.goals += 1.0


class WritesSetting(Slider):
    def act(self, left, right):
        self.fault_step = 3.0


def get_error_message(task):
    with pytest.raises(DevDynError) as error_info:
        evaluate_constant(task)
    return str(error_info.value)


def test_non_terminating_episode_is_stopped():
    assert "end_life from NonTerminating.act" in get_error_message(NonTerminating)


def test_compile_error_shows_user_line_only():
    message = get_error_message(Branching)
    assert "if left > right" in message
    assert "fused.py" not in message


def test_write_to_shared_value_names_attribute():
    assert "WritesSetting.fault_step is read-only" in get_error_message(WritesSetting)


class NanObservation(Slider):
    def sense(self):
        self.observation[1] = where(self.steps == self.fault_step, math.nan, 0.5)


class InfiniteFitness(Slider):
    def finish(self):
        self.end_life(math.inf)


class NanCredit(Slider):
    def credit(self):
        return where(self.steps == self.fault_step, math.nan, 0.0)


OBSERVATION_ERROR = (
    rf"NanObservation produced observation\[1\] = nan at step 3"
    rf".*{get_location(NanObservation.sense)}"
)
FITNESS_ERROR = (
    f"InfiniteFitness produced fitness = inf at step 6.*{get_location(InfiniteFitness.finish, 1)}"
)
REWARD_ERROR = f"NanCredit produced reward = nan at step 3.*{get_location(NanCredit.credit)}"


@pytest.mark.parametrize("route", ["fused", "gymnasium"])
@pytest.mark.parametrize(
    ("task", "expected_error"),
    [(NanObservation, OBSERVATION_ERROR), (InfiniteFitness, FITNESS_ERROR)],
)
def test_non_finite_task_output_stops_evaluation(task, expected_error, route):
    with pytest.raises(DevDynError, match=expected_error):
        evaluate_constant(task, route)


@pytest.mark.parametrize("cls", [TaskEnv, TaskVectorEnv])
@pytest.mark.parametrize(
    ("task", "expected_error"), [(NanObservation, OBSERVATION_ERROR), (NanCredit, REWARD_ERROR)]
)
def test_non_finite_task_output_requires_reset(task, expected_error, cls):
    env = cls(task)
    for _ in range(2):
        env.reset(seed=0)
        with pytest.raises(DevDynError, match=expected_error):
            for _ in range(3):
                env.step(env.action_space.sample())
        with pytest.raises(gym.error.ResetNeeded):
            env.step(env.action_space.sample())


def test_nan_observation_at_reset_is_rejected():
    with pytest.raises(DevDynError, match="nan at step 0"):
        TaskEnv(NanObservation, fault_step=0).reset()


def test_nan_in_padding_lane_is_ignored():
    class NanWhenStraight(Slider):
        def act(self, left, right):
            self.x = where(left == right, math.nan, 0.5)

        def sense(self):
            self.observation[0] = self.x

    envs = TaskVectorEnv(NanWhenStraight, 3)
    envs.reset(seed=0)
    assert envs.step([[1, 0]] * 3)[0].tolist() == [[0.5, 0]] * 3


def test_wheeled_sensors_propagate_nan_goal():
    class NanGoal(Phototaxis):
        def begin(self, options):
            self.goal_x = math.nan

    with pytest.raises(DevDynError, match=r"observation\[0\] = nan"):
        TaskEnv(NanGoal).reset()


@pytest.mark.parametrize("route", ["fused", "gymnasium"])
def test_nan_motor_error_names_brain(route):
    expected_error = rf"Constant produced motors\[1\] = nan.*{get_location(ConstantBrain.think)}"
    with pytest.raises(DevDynError, match=expected_error):
        evaluate_constant(Slider, route, gene=-1.0)


def test_motor_out_of_range_is_clipped_on_both_routes():
    expected = evaluate_constant(Slider, gene=0.25).returns
    for route in "fused", "gymnasium":
        assert evaluate_constant(Slider, route, gene=1.0).returns.tolist() == expected.tolist()


@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper], ids=["fused", "gymnasium"])
def test_nan_plasticity_rule_error_names_rule(wrap, monkeypatch):
    monkeypatch.setattr(rules, "_entries", dict(rules._entries))

    @devdyn_agents.plasticity_rule("nan", rate=(0, 1))
    def return_nan(weight, pre, post, genes):
        return weight * math.nan

    env = wrap(TaskEnv(Slider))
    with pytest.raises(DevDynError, match=f"weight = nan.*{get_location(return_nan)}"):
        evolve.evaluate(devdyn_agents.Plastic(env, neurons=1, rule="nan"), env, workers=1)


def make_policy_class(base=Constant, **members):
    return type("Custom", (base,), {"__module__": __name__, **members})


def make_policy_class_with_brain(base=ConstantBrain, **members):
    brain_class = type("CustomBrain", (base,), {"__module__": __name__, **members})
    return make_policy_class(prepare=lambda self: setattr(self, "brain", brain_class()))


@pytest.mark.parametrize(
    ("cls", "expected_error"),
    [
        (
            make_policy_class_with_brain(Brain, think=ConstantBrain.think),
            r"Define birth\(self, parameters\)",
        ),
        (
            make_policy_class_with_brain(Brain, birth=ConstantBrain.birth),
            r"Define think\(self, observation\)",
        ),
        (
            make_policy_class_with_brain(think=lambda self: None),
            r"line \d+\).*think\(self, observation\)",
        ),
        (make_policy_class_with_brain(measure=lambda self: None), "Did you mean 'measures'"),
        (
            make_policy_class_with_brain(__init__=lambda self: None),
            r"line \d+\).*super\(\).__init__\(\)",
        ),
        (make_policy_class(prepare=lambda self: None), "sets no brain"),
        (make_policy_class(CompiledPolicy, prepare=Constant.prepare), r"define express\("),
        (make_policy_class(express=lambda self, genomes: genomes[0]), "one row for each"),
        (make_policy_class(express=lambda self, genomes: genomes * np.nan), "parameter = nan"),
        (make_policy_class(rest=lambda self: None), "Did you mean 'reset'"),
        (make_policy_class(__init__=lambda self, env: None), r"super\(\).__init__\(env"),
        (make_policy_class(devdyn_agents.Policy), r"Define act\(self, observation\)"),
        (make_policy_class(measures=lambda self: (math.nan, 0)), "structure = nan"),
    ],
)
def test_invalid_controller_error_suggests_fix(cls, expected_error):
    env = TaskEnv(Slider)
    with pytest.raises(DevDynError, match=expected_error):
        evolve.evaluate(cls(env), env, lifetimes=2, workers=1)
