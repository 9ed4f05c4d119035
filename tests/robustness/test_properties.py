"""Genomes at their bounds, and any order of calls on an env."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule
from support.envs_suite import assert_same
from support.evolve_runs import TMAZE

import devdyn_agents
import evolve
from devdyn_envs import DevDynError

BOUNDARY_VALUES = st.sampled_from(
    [-1.0, 1.0, 0.0, -0.0, 1e-45, float(np.nextafter(np.float32(1), 0))]
)
seeded_settings = settings(derandomize=True, deadline=None, database=None, max_examples=30)


@pytest.mark.parametrize(
    ("name", "controller"),
    [
        ("TMaze", "fixed"),
        ("TMaze", "plastic"),
        ("PredictableChange", "growth-pruning"),
        ("Discrimination", "chemical"),
        ("Discrimination", "ctrnn"),
    ],
)
@seeded_settings
@given(values=st.lists(BOUNDARY_VALUES, min_size=1, max_size=4), seed=st.integers(0, 2**62 - 8))
def test_boundary_genomes_complete_episodes_with_finite_outcomes(name, controller, values, seed):
    env = gym.make(f"DevDyn-{name}-v0")
    policy = devdyn_agents.make(controller, env)
    genomes = np.random.default_rng(seed).choice(values, (2, policy.genes)).astype(np.float32)
    with evolve.Arena(env, policy, 1) as arena:
        outcomes = arena.live(genomes, seed + np.arange(8).reshape(2, 4))
    assert np.isfinite(outcomes).all() and (outcomes.steps > 0).all()
    assert (outcomes.successes <= outcomes.rounds).all()
    for fraction in (outcomes.structure, outcomes.changed):
        assert ((fraction >= 0) & (fraction <= 1)).all()


class EnvStateMachine(RuleBasedStateMachine):
    """Rendering, copying, closing and invalid calls do not change an env's trajectory."""

    @initialize(
        case=st.sampled_from([(TMAZE, {"maze_time": 2}), ("DevDyn-Discrimination-v0", {})]),
        seed=st.none() | st.integers(0, 9),
    )
    def create_envs(self, case, seed):
        env_id, env_args = case
        self.env = gym.make(env_id, render_mode="rgb_array", **env_args)
        self.reference_env = gym.make(env_id, **env_args)
        self.started = self.is_running = False
        if seed is not None:
            self.reset(seed)

    @rule(seed=st.none() | st.integers(0, 2**62))
    def reset(self, seed):
        seed = seed if self.started or seed is not None else 0
        assert_same(self.env.reset(seed=seed), self.reference_env.reset(seed=seed))
        self.started = self.is_running = True

    @rule(
        action=st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2),
        step_count=st.integers(1, 12),
    )
    def step(self, action, step_count):
        for _ in range(step_count):
            if not self.is_running:
                with pytest.raises(gym.error.ResetNeeded):
                    self.env.step(action)
                return
            transition = self.env.step(action)
            assert_same(transition, self.reference_env.step(action))
            assert transition[0] in self.env.observation_space
            self.is_running = not transition[2]

    @rule(action=st.sampled_from([(np.nan, 0), (0, np.inf), (0,), None, "go"]))
    def step_with_invalid_action(self, action):
        with pytest.raises(DevDynError if self.is_running else gym.error.ResetNeeded):
            self.env.step(action)

    @rule(arguments=st.sampled_from([{"seed": -1}, {"seed": 1, "options": {"scenario": 99}}]))
    def reset_with_invalid_arguments(self, arguments):
        with pytest.raises(DevDynError):
            self.env.reset(**arguments)

    @rule()
    def render(self):
        if self.started:
            assert self.env.render().std() > 5
        else:
            with pytest.raises(gym.error.ResetNeeded):
                self.env.render()

    @rule(copy_env=st.sampled_from([copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))]))
    def replace_env_with_copy(self, copy_env):
        original, self.env = self.env, copy_env(self.env)
        original.reset(seed=0)
        original.close()

    @rule()
    def close(self):
        self.env.close()


TestEnvStateMachine = EnvStateMachine.TestCase
TestEnvStateMachine.settings = settings(seeded_settings, stateful_step_count=20)
