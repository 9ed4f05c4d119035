"""A saved policy holds its sensor and action names, and refuses an env that reorders them."""

import pytest

import devdyn_agents
import evolve
from devdyn_agents.core.env_spec import describe_env
from devdyn_agents.core.policy import POLICY_FORMAT
from devdyn_envs import ContinuousActions, DevDynError, DiscreteChoice, SensorLayout, Task, TaskEnv
from evolve.rollouts.resolution import check_compatibility

DEFAULT_SPEC = ContinuousActions("thrust", "turn")


def make_env(sensor_names=("tilt", "speed"), spec=DEFAULT_SPEC, **arguments):
    class Body(Task):
        action_spec = spec

        def __init__(self, settings):
            super().__init__(settings, SensorLayout.from_names(*sensor_names))

        def begin(self, options):
            pass

        def sense(self):
            pass

        def act(self, first, second):
            pass

    return TaskEnv(Body, **arguments)


@pytest.fixture
def path(tmp_path):
    devdyn_agents.Memoryless(make_env()).save(tmp_path / "policy.npz")
    return tmp_path / "policy.npz"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sensor_names": ("speed", "tilt")}, "sensor 'tilt' has index 0, .* has index 1"),
        ({"sensor_names": ("speed", "height")}, "sensor 'speed' has index 1, .* has index 0"),
        ({"spec": ContinuousActions("turn", "thrust")}, "action 'thrust' has index 0, .* index 1"),
    ],
)
def test_reordered_names_are_refused(path, changes, message):
    with pytest.raises(DevDynError, match=message):
        evolve.evaluate(path, make_env(**changes))
    with pytest.raises(DevDynError, match=f"initial_genomes .*{message}"):
        evolve.run(make_env(**changes), initial_genomes=path, generations=1)


def test_renamed_sensors_and_actions_are_accepted(path):
    env = make_env(("tilt", "velocity"), ContinuousActions("force", "turn"))
    check_compatibility(devdyn_agents.load(path), env)


def test_appended_names_are_saved(tmp_path):
    devdyn_agents.Memoryless(make_env(observe_reward=True)).save(tmp_path / "policy.npz")
    policy = devdyn_agents.load(tmp_path / "policy.npz")
    assert policy.sensors.names == ("tilt", "speed", "previous_reward")
    assert policy.motors.names == ("thrust", "turn")


def test_file_without_names_loads_and_is_accepted(path):
    with POLICY_FORMAT.open_archive(path) as (header, arrays):
        genome = arrays["genome"]
    del header["sensors"]["names"], header["motors"]["names"]
    POLICY_FORMAT.write_archive(path, header, {"genome": genome})
    check_compatibility(devdyn_agents.load(path), make_env(("speed", "tilt")))


def test_header_of_a_policy_for_unnamed_sensors_has_no_names(path):
    devdyn_agents.Memoryless("DevDyn-TMaze-v0").save(path)
    with POLICY_FORMAT.open_archive(path) as (header, _):
        assert "names" not in header["sensors"] | header["motors"]


def test_description_names_action_mode_only_if_it_is_set():
    assert "action_mode" in str(describe_env(make_env(action_mode="discrete")))
    assert "action_mode" not in str(describe_env(make_env(spec=DiscreteChoice("stay", "go"))))
