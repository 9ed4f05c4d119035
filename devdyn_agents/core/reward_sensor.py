"""Reads the reward from an observation, for controllers that learn from it."""

from pydantic import Field

from devdyn_agents.core.policy import Policy
from devdyn_envs.common.errors import DevDynError
from devdyn_envs.common.sensors import FeedbackLayout, SensorLayout
from devdyn_envs.kernel import Floats, Kernel, clip, fma

REWARD_SENSOR_NAME = "reward"


def make_reward_sensor_setting() -> int | None:
    """Declare a controller's ``reward_sensor`` argument."""
    description = "The reward's index in the observation. By default, the env's."
    return Field(None, description=description, ge=0, strict=True)


class RewardSensor(Kernel):
    """Reads ``gain * observation[index] + offset``, clipped to [-1, 1]. The defaults read 0."""

    def __init__(self, index: int = 0, gain: float = 0.0, offset: float = 0.0) -> None:
        self.index, self.gain, self.offset = index, gain, offset

    def read_reward(self, observation: Floats) -> Floats:
        return clip(fma(observation[self.index], self.gain, self.offset), -1.0, 1.0)


def _find_observed_reward(sensors: SensorLayout) -> int | None:
    """Return the index of the value that ``observe_reward`` appends, or None."""
    is_observed = isinstance(sensors, FeedbackLayout) and "observe_reward" in sensors.options
    return sensors.count - 1 if is_observed else None


def resolve_reward_sensor(policy: Policy) -> RewardSensor:
    """Return the reward sensor of ``policy``, and store its index in ``policy.settings``.

    The index is ``settings.reward_sensor``, else that of ``observe_reward``, else that of the
    sensor named ``reward``. Storing it records the choice in the policy's file.
    """
    sensors, index = policy.sensors, policy.settings.reward_sensor
    observed_index, names = _find_observed_reward(sensors), sensors.names
    if index is None:
        index = observed_index
    if index is None and REWARD_SENSOR_NAME in names:
        index = names.index(REWARD_SENSOR_NAME)
    if index is None:
        return RewardSensor()
    if index >= sensors.count:
        raise DevDynError(
            f"reward_sensor must be from 0 to {sensors.count - 1} for {sensors}, got {index}."
        )
    policy.settings = policy.settings.model_copy(update={"reward_sensor": index})
    # observe_reward gives a signed value. Any other sensor is in [0, 1], and 0.5 is neutral.
    return RewardSensor(index, 1.0) if index == observed_index else RewardSensor(index, 2.0, -1.0)
