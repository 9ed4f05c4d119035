"""Multiple discrimination: sections 6.2.6, 7.1.3 and 7.3.2 of the thesis."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from devdyn_envs.common.settings import NumberOrRange, Range, like, setting
from devdyn_envs.core.task import MAX_STEPS, Trial
from devdyn_envs.falling.settings import WIDTH, ShapeSettings, count_fall_steps
from devdyn_envs.falling.task import AVOID_DISTANCE, CATCH_DISTANCE, MAX_SCORED_DISTANCE, ShapeTask
from devdyn_envs.kernel import Floats, floats, maximum, where
from devdyn_envs.rendering.scene import Scene

INTERLEAVED_POSITION_COUNT = 10


class MultipleDiscriminationSettings(ShapeSettings):
    sensor_noise: NumberOrRange = like(ShapeSettings, "sensor_noise", 0.1)
    motor_noise: NumberOrRange = like(ShapeSettings, "motor_noise", 0.1)
    circle_diameter: Range = like(ShapeSettings, "circle_diameter", (25.0, 35.0))
    diamond_side: Range = like(ShapeSettings, "diamond_side", (21.0, 31.0))
    offset: float = setting(50.0, "An object starts within ± this of the robot.", 0, WIDTH / 2)
    unscored_objects: int = setting(
        2, "The number of initial, unscored objects. Their shapes are random.", 0, 1000
    )
    scored_objects: int = setting(6, "The number of scored objects: half of each shape.", 2, 1000)
    cue: Literal["shape", "side"] = setting(
        "shape", "`side` is the left-or-right task: move towards the side that a circle is on."
    )
    correlation: bool = setting(
        True, "Score by equation 6.10. If false, by the mean of the objects' distance scores."
    )
    interleaved_offsets: bool = setting(
        False, "Circles and diamonds start at alternate positions, so position reveals the shape."
    )
    _neutral_values: ClassVar[dict[str, Any]] = ShapeSettings._neutral_values | {
        "cue": "shape",
        "correlation": True,
        "interleaved_offsets": False,
    }

    @model_validator(mode="after")
    def _check_cue(self) -> Self:
        if self.cue == "side" and self.interleaved_offsets:
            raise ValueError("interleaved_offsets must be false with cue='side', got True")
        if self.cue == "side" and not self.offset:
            raise ValueError("offset must be above 0 with cue='side', got 0")
        return self

    @model_validator(mode="after")
    def _check_object_counts(self) -> Self:
        if self.scored_objects % 2:
            raise ValueError(f"scored_objects must be even, got {self.scored_objects}")
        object_count = self.unscored_objects + self.scored_objects
        step_count = object_count * count_fall_steps(self.speed)
        if step_count > MAX_STEPS:
            raise ValueError(
                f"an episode must have at most {MAX_STEPS:,} steps, got {step_count:,.0f} from "
                f"unscored_objects + scored_objects = {object_count} at speed={self.speed:g}"
            )
        return self


class MultipleDiscrimination(ShapeTask):
    """Catch circles and avoid diamonds, eight times in one episode.

    ## Observations
    Seven upward rays of length 220, spread over 30 degrees, with 10% noise.

    ## Reward
    An object is caught within 10 and avoided beyond 20. The first two are not scored. Of the other
    six, three are circles. The fitness is the fraction of those circles caught minus the fraction
    of the diamonds caught, times the fraction of all six that were caught or avoided, and at least
    0 (equations 6.10 and 6.11). The reward on an object's last step is the change in that fitness.
    Any of the eight is a success if it is a circle caught or a diamond avoided.
    `reward_mode="goal"` also pays for moving towards a scored circle or away from a scored diamond,
    and deducts that when it lands. With `observe_reward` the only reward is on the episode's last
    step, since earlier ones would reveal which shapes remain.

    With `correlation=False`, the fitness is the mean over the scored objects of Discrimination's
    score. With `cue="side"`, every object is a circle, and the two classes are its two sides. The
    robot chooses a side by ending more than 10 from the middle. That choice replaces catching and
    avoiding, and the distance score is 0.5 plus its movement towards the circle's side over 400.

    ## Start
    For each object the robot returns to the middle, and the object starts within 50 of it, with a
    new size. By default, evolution drops them within 1 for 5,000 generations, and then widens that
    over 10,000 more. Two variants have no such schedule. With `cue="side"`, a circle starts 25 to
    50 to one side. With `interleaved_offsets`, circles start at -50, -40... 40 and diamonds at -45,
    -35... 45. These distances scale with `offset`.

    ## End
    When the eighth object lands. A trial is the mean of eight episodes.
    """

    Arguments = MultipleDiscriminationSettings
    generations = 15_000
    trial = Trial(lifetimes=8)
    supports_goal_reward = True

    def __init__(self, settings: MultipleDiscriminationSettings) -> None:
        super().__init__(settings)
        # The shapes are drawn without replacement, so each reward would predict the later shapes.
        self._is_reward_dense &= not settings.observe_reward
        self.offset = settings.offset
        self.unscored_count = float(settings.unscored_objects)
        self.scored_count = float(settings.scored_objects)
        self._is_side_cue = settings.cue == "side"
        self._uses_correlation = settings.correlation
        self._has_interleaved_offsets = settings.interleaved_offsets
        # Under the side cue, these count a left object as a circle, and a left move as a catch.
        self.landed_circle_count = floats()
        self.caught_circle_count = floats()
        self.caught_diamond_count = floats()
        self.decided_count = floats()
        self._distance_score_sum = floats()

    def schedule(self) -> dict[str, list[tuple[int, Any]]]:
        if self._is_side_cue or self._has_interleaved_offsets:
            return {}
        return {"offset": [(5000, min(self.offset, 1.0)), (self.generations, self.offset)]}

    def begin(self, options: np.ndarray) -> None:
        self._spawn_next_shape()

    def _spawn_next_shape(self) -> None:
        remaining_count = self.unscored_count + self.scored_count - self.rounds
        circle_probability = 0.5
        if self.rounds >= self.unscored_count:
            circle_probability = (
                self.scored_count / 2 - self.landed_circle_count
            ) / remaining_count
        is_diamond = self.random.uniform(0.0, 1.0) >= circle_probability
        offset = self.random.uniform(-self.offset, self.offset)
        if self._is_side_cue:
            offset = (0.5 if is_diamond else -0.5) * (self.offset + abs(offset))
            is_diamond = False
        elif self._has_interleaved_offsets:
            index = 2 * self.random.sample_index(INTERLEAVED_POSITION_COUNT) + is_diamond
            offset = index * self.offset / INTERLEAVED_POSITION_COUNT - self.offset
        self._spawn_shape(is_diamond, offset)
        self.scenery += 1

    def _on_object_landed(self) -> None:
        if self._is_side_cue:
            movement, is_right = self.x - WIDTH / 2, self.initial_object_x > WIDTH / 2
            score = 0.5 + (movement if is_right else -movement) / WIDTH
            self._score_choice(
                is_right, movement < -CATCH_DISTANCE, movement > CATCH_DISTANCE, score
            )
        else:
            distance = self._get_object_distance()
            avoidance = min(distance, MAX_SCORED_DISTANCE) / MAX_SCORED_DISTANCE
            score = avoidance if self.is_diamond else 1.0 - avoidance
            self._score_choice(
                self.is_diamond, distance <= CATCH_DISTANCE, distance > AVOID_DISTANCE, score
            )
        if self.rounds < self.unscored_count + self.scored_count:
            self._spawn_next_shape()
        else:
            self.end_life(self.credit())

    def _score_choice(
        self, is_diamond: bool, is_caught: bool, is_avoided: bool, distance_score: float
    ) -> None:
        """End one robot's round, and count its choice if the object is scored."""
        if self.rounds >= self.unscored_count:
            self.decided_count += is_caught or is_avoided
            self._distance_score_sum += distance_score
            if is_diamond:
                self.caught_diamond_count += is_caught
            else:
                self.landed_circle_count += 1
                self.caught_circle_count += is_caught
        self.end_round(is_avoided if is_diamond else is_caught)

    def credit(self) -> Floats:
        """Return the fitness so far: Balaam's (2006) equation 6.10, for equal shape counts."""
        catch_difference = maximum(self.caught_circle_count - self.caught_diamond_count, 0.0)
        score = (
            2.0 * catch_difference * self.decided_count / (self.scored_count * self.scored_count)
        )
        if not self._uses_correlation:
            score = self._distance_score_sum / self.scored_count
        if self._is_goal_reward:
            is_scored = self.rounds >= self.unscored_count
            is_falling = self.elapsed_fall_steps < self.fall_step_count
            progress = self._compute_goal_progress() / self.scored_count
            return score + where(is_scored & is_falling, progress, 0.0)
        return score

    def expected_steps(self) -> float:
        return (self.unscored_count + self.scored_count) * self.fall_step_count

    def scene(self) -> Scene:
        object_count = self.unscored_count + self.scored_count
        counter = "Object", f"{min(self.rounds + 1, object_count):.0f} of {object_count:.0f}"
        return ShapeTask.scene(self)._replace(counter=counter)
