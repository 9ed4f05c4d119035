"""Validation of task classes, execution modes of hooks, registration and declared symmetry."""

import inspect
import json
import pickle
import pydoc
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from support.custom_tasks import Slider, get_location

import devdyn_agents
import devdyn_envs
from devdyn_envs import DevDynError, SensorLayout, Settings, Task, TaskEnv, TaskSettings, Trial
from devdyn_envs.common.errors import PluginError
from devdyn_envs.core.construction import OPTIONAL_HOOKS, REQUIRED_HOOKS
from devdyn_envs.kernel import floats
from devdyn_envs.mazes import MazeTask
from devdyn_envs.mazes.t_mazes import TMaze

HOOKS = {name: vars(Slider)[name] for name in ("begin", "sense", "act")}


@pytest.fixture(autouse=True)
def restore_registries(monkeypatch):
    monkeypatch.setattr(devdyn_envs.tasks, "_entries", dict(devdyn_envs.tasks._entries))
    initial_ids = set(gym.registry)
    yield
    for env_id in set(gym.registry) - initial_ids:
        del gym.registry[env_id]


def make_subclass(base=Slider, **members):
    return type("Custom", (base,), {"__module__": __name__, **members})


@pytest.mark.parametrize("missing", HOOKS)
def test_missing_hook_is_rejected_at_registration(missing):
    cls = make_subclass(Task, **{name: hook for name, hook in HOOKS.items() if name != missing})
    with pytest.raises(DevDynError, match=rf"test_hooks.py.*Define {missing}\(self"):
        devdyn_envs.register("Missing-v0", cls)
    assert "Missing-v0" not in gym.registry


@pytest.mark.parametrize(
    ("misspelling", "hook"),
    [("sence", "sense"), ("credits", "credit"), ("postion", "position"), ("Act", "act")],
)
def test_misspelt_hook_is_rejected_with_its_line(misspelling, hook):
    def method(self): ...

    with pytest.raises(DevDynError, match=f"{get_location(method)}.*Did you mean '{hook}'"):
        TaskEnv(make_subclass(TMaze, **{misspelling: method}))


def test_helper_that_resembles_hook_is_allowed_if_used():
    class WithHelper(Slider):
        def posed(self):
            return self.x

        def finish(self):
            self.end_life(self.posed())

    assert TaskEnv(WithHelper).task_id == "WithHelper"


def init_with_position(self, settings):
    Slider.__init__(self, settings)
    self.position = floats()


@pytest.mark.parametrize(
    ("base", "members", "expected_error"),
    [
        (Slider, {"act": lambda self, action: None}, r"line \d+\).*act\(self, left, right\)"),
        (Slider, {"begin": lambda self: None}, r"begin\(self, options\)"),
        (Slider, {"credit": property(lambda self: 0)}, r"credit\(self\)"),
        (Slider, {"__init__": lambda self, settings: None}, r"line \d+\).*super\(\).__init__"),
        (Slider, {"__init__": lambda self: None}, r"__init__\(self, settings\)"),
        (Slider, {"__init__": lambda self, args: Task.__init__(self, args)}, "SensorLayout"),
        (Slider, {"__init__": init_with_position}, "self.position, which hides"),
        (Task, HOOKS, "declares no sensors"),
        (Task, HOOKS | {"Arguments": Settings}, r"class Arguments\(TaskSettings\)"),
        (TMaze, {"Arguments": TaskSettings}, "no field|no attribute"),
        (Slider, {"trial": 5}, "must be a Trial"),
        (TMaze, {"trail": Trial(3)}, "Did you mean 'trial'"),
        (MazeTask, {}, r"Define plans\(self, settings\)"),
    ],
)
def test_invalid_class_is_rejected_with_fix_hint(base, members, expected_error):
    with pytest.raises(PluginError, match=expected_error):
        TaskEnv(make_subclass(base, **members))


def test_driver_method_name_is_rejected_unless_another_method_calls_it():
    class Overriding(Slider):
        def advance(self, left, right):
            Slider.advance(self, right, left)

    class Calling(Slider):
        def begin(self, options):
            self.start()

        def start(self):
            self.x = 0.25

    with pytest.raises(PluginError, match=r"Overriding.advance .* is never called"):
        TaskEnv(Overriding)
    assert TaskEnv(Calling).reset()[0].tolist() == [0, 0.25]


def test_guide_and_help_state_execution_mode_of_each_hook():
    guide = (Path(__file__).parents[2] / "docs" / "worlds.md").read_text()
    table = guide.partition("| Hook of `Task` | Runs |")[2].partition("\n\n")[0]
    documented = {
        name: mode.strip().lower()
        for _, hooks, mode, *_ in (row.split("|") for row in table.splitlines()[2:])
        for name in re.findall(r"`(\w+)\(", hooks)
    }
    hooks = {name: getattr(Task, name) for name in ("__init__", *REQUIRED_HOOKS, *OPTIONAL_HOOKS)}
    methods = {name: hook for name, hook in hooks.items() if inspect.isfunction(hook)}
    assert documented == {name: method.execution_mode.lower() for name, method in methods.items()}
    for method in methods.values():
        assert f"Runs {method.execution_mode}." in pydoc.render_doc(method)


def test_task_is_mirrored_only_if_declared():
    assert not SensorLayout(4, 2).mirrored
    for base in Slider, TMaze:
        declared = make_subclass(base, mirror_symmetric=True)
        classes = make_subclass(base), declared, make_subclass(declared)
        assert [TaskEnv(cls).sensors.mirrored for cls in classes] == [False, True, True]


@pytest.mark.parametrize(("is_mirrored", "gene_count"), [(True, 54), (False, 108)])
def test_saved_policy_keeps_its_symmetry_and_fits_either_task(is_mirrored, gene_count, tmp_path):
    env = TaskEnv(make_subclass(TMaze, mirror_symmetric=is_mirrored))
    devdyn_agents.Fixed(env).save(tmp_path / "policy.npz")
    header = json.loads(np.load(tmp_path / "policy.npz")["header"].tobytes())
    version_1_fields = {"directional": 6, "signals": 2, "kind": "ray", "time_step": 0.5}
    assert header["sensors"] == (
        version_1_fields if is_mirrored else version_1_fields | {"mirrored": False}
    )
    loaded = devdyn_agents.load(tmp_path / "policy.npz")
    assert loaded.genes == gene_count
    assert loaded.sensors == TaskEnv(make_subclass(TMaze)).sensors


def test_pose_falls_back_to_position_and_requires_one_of_them():
    assert not Slider.has_pose()
    with pytest.raises(DevDynError, match=r"Define position\(self\)"):
        _ = TaskEnv(Slider).pose
    assert TaskEnv(make_subclass(position=lambda self: (3.0, 4.0))).pose == (3, 4, 0)


def test_plugin_spec_is_json_and_pickles_with_its_task():
    devdyn_envs.register("Slider-v0", Slider)
    spec = gym.make("Slider-v0", fault_step=9).spec
    restored = gym.envs.registration.EnvSpec.from_json(spec.to_json())
    assert gym.make(restored).unwrapped.settings.fault_step == 9
    pickled = pickle.dumps(spec)
    del devdyn_envs.tasks._entries["Slider-v0"]
    assert type(gym.make(pickle.loads(pickled)).unwrapped.task) is Slider


def test_env_keeps_id_passed_to_make():
    first, second = make_subclass(generations=1), make_subclass(generations=2)
    classes = {"First-v0": first, "Second-v0": second, "Alias-v0": first}
    for env_id, cls in classes.items():
        devdyn_envs.register(env_id, cls)
    for env_id, cls in classes.items():
        for env in gym.make(env_id).unwrapped, gym.make_vec(env_id, 2):
            assert (env.task_id, type(env.task_id), type(env.task)) == (env_id, str, cls)


@pytest.mark.parametrize("env_id", ["CartPole-v1", "CartPole", "DevDyn-TMaze-v0", "no spaces"])
def test_register_rejects_registered_or_malformed_id(env_id):
    specs, names = dict(gym.registry), list(devdyn_envs.tasks)
    with pytest.raises(DevDynError, match=env_id):
        devdyn_envs.register(env_id, Slider)
    assert (gym.registry, list(devdyn_envs.tasks)) == (specs, names)
