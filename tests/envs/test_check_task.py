"""``check_task`` accepts valid tasks, and names the fault of invalid ones."""

import pytest
from support.custom_tasks import Slider
from support.envs_suite import TASK_NAMES, format_env_id, get_short_episode_args

from devdyn_envs import DevDynError, check_task
from devdyn_envs.kernel import any_lane, clip


@pytest.mark.parametrize("name", TASK_NAMES)
def test_builtin_task_passes(name):
    check_task(format_env_id(name), **get_short_episode_args(name))


class Symmetric(Slider):
    mirror_symmetric = True


class OutOfRange(Slider):
    def sense(self):
        self.observation[1] = self.steps / 4


class AdvancingSense(Slider):
    def sense(self):
        self.x *= 0.9
        self.observation[0] = abs(self.x) / 2


class AdvancingCredit(Slider):
    def credit(self):
        self.x *= 0.9
        return 0.0


class LaneDependent(Slider):
    def sense(self):
        self.observation[0] = 1.0 if any_lane(self.x > 0.0) else 0.0
        self.observation[1] = 1.0 if any_lane(self.x < 0.0) else 0.0


class OneSidedSensors(Symmetric):
    def sense(self):
        self.observation[0] = clip(self.x, 0.0, 1.0)
        self.observation[1] = 0.5


class OneSidedFitness(Symmetric):
    def finish(self):
        self.end_life(self.x)


class BadScene(Slider):
    def scene(self):
        return self.undefined


class PoseWithoutPosition(Slider):
    def pose(self):
        return self.x, 0.0, 0.0


@pytest.mark.parametrize(
    ("task", "expected_error"),
    [
        (OutOfRange, r"observation\[1\] = 1.25 at step 5 is outside \[0, 1\].*OutOfRange.sense"),
        (AdvancingSense, "sense twice|state in sense"),
        (AdvancingCredit, "calling credit changes.*AdvancingCredit.credit"),
        (LaneDependent, "vector env differs"),
        (OneSidedSensors, r"mirror-symmetric, but observation\[0\] and observation\[1\]"),
        (OneSidedFitness, "mirror-symmetric, but the fitness"),
        (BadScene, r"Rendering BadScene.*undefined.*line \d+"),
        (PoseWithoutPosition, r"position=\(0.0, 0.0\)"),
    ],
)
def test_fault_is_named(task, expected_error):
    with pytest.raises(DevDynError, match=expected_error):
        check_task(task)


def test_valid_custom_task_passes():
    check_task(Symmetric)


def test_endless_task_fails(monkeypatch):
    monkeypatch.setattr("devdyn_envs.core.checker.MAX_STEPS", 5)
    with pytest.raises(DevDynError, match="Call end_life"):
        check_task(Slider)
