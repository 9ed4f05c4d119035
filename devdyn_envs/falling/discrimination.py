"""Discrimination: section 6.2.5 of the thesis."""

from numbers import Real
from typing import Any

import numpy as np

from devdyn_envs.common.errors import DevDynError, make_unknown_name_error
from devdyn_envs.common.settings import Range, range_setting, setting
from devdyn_envs.core.task import Trial
from devdyn_envs.falling.settings import WIDTH, ShapeSettings
from devdyn_envs.falling.task import MAX_SCORED_DISTANCE, ShapeTask
from devdyn_envs.kernel import Floats

SHAPES = ("circle", "diamond")
HAS_SHAPE, IS_DIAMOND, HAS_OFFSET, OFFSET = range(4)


class DiscriminationSettings(ShapeSettings):
    offset: Range = range_setting(
        (-50, 40), "The trial's first and last start position, relative to the robot.", -190, 190
    )
    places: int = setting(
        10, "The number of evenly spaced start positions. Each has both shapes.", 1, 128
    )
    jitter: float = setting(1.0, "An object starts within ± this of its position.", 0, 10)


class Discrimination(ShapeTask):
    """Catch a falling circle, but avoid a diamond.

    ## Observations
    Seven upward rays of length 220, spread over 30 degrees.

    ## Reward
    With d the distance between robot and object when it lands, up to 200, a circle scores 1 - d/200
    and a diamond d/200. The only reward is on the last step, since an earlier one would reveal the
    shape. An episode is a success if d is at most 10 for a circle, or above 20 for a diamond.
    `reward_mode="goal"` pays each change in that score, and its initial value on the last step.

    ## Start
    The robot is in the middle of a floor 400 wide. The object is 260 higher, from 50 to its left to
    40 to its right. `options={"shape": "circle" | "diamond", "offset": x}` sets either exactly.

    ## End
    When the object's centre reaches the robot's height. A trial is a circle and then a diamond at
    each of ten positions: 0.8 times their mean, 0.1 times the worst, and 0.1 times the controller's
    structure term (equation 6.9).
    """

    Arguments = DiscriminationSettings
    supports_goal_reward = True

    def __init__(self, settings: DiscriminationSettings) -> None:
        super().__init__(settings)
        self.trial = Trial(2 * settings.places, worst=0.1, structure=0.1)
        self.first_offset, last_offset = settings.offset
        self.spacing = (last_offset - self.first_offset) / max(settings.places - 1, 1)
        self.jitter = settings.jitter

    def encode_options(self, options: dict[str, Any]) -> list[float]:
        for name in options.keys() - {"shape", "offset"}:
            raise make_unknown_name_error("reset option", name, ["scenario", "shape", "offset"])
        shape, offset = options.get("shape"), options.get("offset")
        if shape is not None and shape not in SHAPES:
            raise make_unknown_name_error("shape", shape, SHAPES)
        if offset is not None and not (
            isinstance(offset, Real) and abs(float(offset)) <= WIDTH / 2
        ):
            raise DevDynError(f"offset must be a number within ±{WIDTH / 2:g}, got {offset!r}.")
        return [shape is not None, shape == "diamond", offset is not None, float(offset or 0)]

    def begin(self, options: np.ndarray) -> None:
        offset = self.first_offset + self.spacing * (self.scenario // 2)
        offset += self.random.uniform(-self.jitter, self.jitter)
        is_diamond = options[IS_DIAMOND] > 0 if options[HAS_SHAPE] else self.scenario % 2 == 1
        self._spawn_shape(is_diamond, options[OFFSET] if options[HAS_OFFSET] else offset)

    def _on_object_landed(self) -> None:
        """End the episode with the distance-based fitness (Balaam 2006, equation 6.8)."""
        self._score_round()
        avoidance = min(self._get_object_distance(), MAX_SCORED_DISTANCE) / MAX_SCORED_DISTANCE
        self.end_life(avoidance if self.is_diamond else 1.0 - avoidance)

    def credit(self) -> Floats:
        if self._is_goal_reward:
            return self._compute_goal_progress()
        return self._cumulative_reward
