"""Foraging: learning by taste which kinds of food are nutritious."""

import math
from collections.abc import Mapping
from colorsys import hsv_to_rgb
from itertools import combinations
from typing import Any, ClassVar, Literal

import numpy as np

from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.common.settings import Range, like, range_setting, setting
from devdyn_envs.kernel import (
    Floats,
    floats,
    fma,
    ints,
    lanes_in,
    maximum,
    minimum,
    sin_cos,
    sqrt,
    where,
)
from devdyn_envs.learning.settings import LearningTaskSettings
from devdyn_envs.learning.task import LearningTask
from devdyn_envs.rendering.scene import Area, Backdrop, Marker, Scene
from devdyn_envs.wheeled.body import rotate_vector
from devdyn_envs.wheeled.settings import TIME_STEP

FOOD_DISTANCE = 45.0
MAX_KIND_COUNT = 8
MAX_DIET_COUNT = math.comb(MAX_KIND_COUNT, MAX_KIND_COUNT // 2)
HELD_OUT_HUE_SHIFT = 0.25
"""As a fraction of the difference in hue between neighbouring kinds."""
SENSOR_NAMES = (
    *("left_red", "left_green", "left_blue"),
    *("right_blue", "right_green", "right_red"),
    "reward",
)
"""The right eye's order is reversed, so that each sensor mirrors the one of its own colour."""


class ForagingSettings(LearningTaskSettings):
    levels: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "easy": {"kinds": 2, "rounds": 16, "change_interval": 8},
        "medium": {"kinds": 4, "rounds": 32, "change_interval": 16},
        "hard": {"kinds": 8, "rounds": 64, "change_interval": 32},
    }

    sensor_count: int = setting(2, "Must be 2: the robot has a left and a right eye.", 2, 2)
    sensor_range: float = like(LearningTaskSettings, "sensor_range", 200.0)
    pace: float = like(LearningTaskSettings, "pace", 6.0)
    food_bearing: Range = range_setting(
        (0.6, 0.9), "Each item's angle from the robot's heading, in radians.", 0.1, math.pi / 2
    )
    reach: float = setting(12.0, "The distance within which an item is eaten.", 1, 20)
    poison_cost: float = setting(1.0, "The score that eating poison loses.", 0, 10)
    kinds: Literal[2, 4, 6, 8] | None = setting(
        None, "The kinds of food: 2, 4, 6 or 8. By default, the level's."
    )

    def compute_colours(self) -> np.ndarray:
        """Compute the look of each kind.

        Returns:
            Red, green and blue in [0, 1], with shape ``(kinds, 3)``.
        """
        kind_count = self.get_level_value("kinds")
        hues = (np.arange(kind_count) + HELD_OUT_HUE_SHIFT * self.held_out) / kind_count
        return np.array([hsv_to_rgb(hue, 1, 1) for hue in hues])

    def list_diets(self) -> list[list[int]]:
        """List the rules that an episode can have.

        Returns:
            Equally likely orders of the kinds, whose first half is nutritious.
        """
        kinds = range(self.get_level_value("kinds"))
        return [
            [*nutritious, *(kind for kind in kinds if kind not in nutritious)]
            for nutritious in combinations(kinds, len(kinds) // 2)
        ]


class Foraging(LearningTask):
    """Learn by taste which colours of food are nutritious, and learn it again when they change.

    ## Observations
    Two eyes, at 45° to each side. Each has a red, a green and a blue sensor. An item adds its
    colour times the cosine of its angle from the eye's axis, if that is positive, times 1 -
    distance/200. A robot that eats is held for 2.5 seconds, while both eyes show only that item,
    and `reward` reads its taste: 0.9 or 0. At other times `reward` reads 0.5.

    ## Reward
    Coming within 12 of an item eats it, which scores 1 if it is nutritious and otherwise -1. A
    robot that eats nothing in 10 seconds scores -0.1 times the fraction of the way that remains.
    The fitness is the mean over the rounds.

    ## Start
    The kinds have evenly spaced hues. Half of them are nutritious, drawn for each episode, and a
    different half from about mid-life. Each round replaces the food on an open plane with one
    nutritious item and one poisonous, 45 from the robot and 34° to 52° to each side, in random
    order.

    ## End
    After `rounds` rounds. With `held_out=True` every colour is one that training never shows: its
    hue is shifted a quarter of the way to the next. A trial is the mean of four episodes.
    """

    Arguments = ForagingSettings

    def __init__(self, settings: ForagingSettings) -> None:
        super().__init__(settings, "goal", SENSOR_NAMES[2:])
        self.sensors = SensorLayout(
            6, 1, "colour", TIME_STEP, mirrored=self.sensors.mirrored, names=SENSOR_NAMES
        )
        self._bearing_range, self._reach = np.array(settings.food_bearing), settings.reach
        self._poison_cost = settings.poison_cost
        kind_count, diets = settings.get_level_value("kinds"), settings.list_diets()
        # Padding keeps one program for all levels.
        self._colour_table = np.resize(settings.compute_colours(), (MAX_KIND_COUNT, 3))
        self._diet_count, self._nutritious_count = len(diets), kind_count // 2
        self._diet_table = np.zeros((MAX_DIET_COUNT, MAX_KIND_COUNT), int)
        self._diet_table[: len(diets), :kind_count] = diets

        self.diet_index = ints()
        # Item 0 is the nutritious one.
        self.food_kinds = ints(2)
        self.food_x = floats(2)
        self.food_y = floats(2)
        self._food_colours = floats(2, 3)
        self._eaten_weights = floats(2)

    def _draw_rule(self) -> None:
        # Diet i is the complement of diet count - 1 - i, so odd scenarios reverse even ones.
        index = self.random.sample_index(self._diet_count // 2)
        self.diet_index = self._diet_count - 1 - index if self.scenario & 1 else index

    def _change_rule(self) -> None:
        offset = 1 + self.random.sample_index(self._diet_count - 1)
        self.diet_index = (self.diet_index + offset) % self._diet_count

    def _begin_round(self) -> None:
        body, random = self.body, self.random
        if self.steps == 0:
            self._reset_pose(0.0, 0.0, 0.0)
        body.speed = 0.0
        side = 2 * random.sample_index(2) - 1
        for item in range(2):
            column = item * self._nutritious_count + random.sample_index(self._nutritious_count)
            kind = self._diet_table[self.diet_index][column]
            self.food_kinds[item], self._eaten_weights[item] = kind, 0.0
            for channel in range(3):
                self._food_colours[item][channel] = self._colour_table[kind][channel]
            bearing = random.uniform(self._bearing_range[0], self._bearing_range[1])
            sin, cos = sin_cos((1 - 2 * item) * side * bearing)
            dx, dy = rotate_vector(body.sin, body.cos, sin, cos)
            self.food_x[item] = body.x + FOOD_DISTANCE * dx
            self.food_y[item] = body.y + FOOD_DISTANCE * dy
        self.set_goal(self.food_x[0], self.food_y[0])

    def _compute_squared_distance(self, item: int) -> Floats:
        return self.body.compute_squared_distance(self.food_x[item], self.food_y[item])

    def _compute_nearest_distance(self) -> Floats:
        return sqrt(minimum(self._compute_squared_distance(0), self._compute_squared_distance(1)))

    def _detect_choices(self) -> None:
        for lane in lanes_in(~self.is_feedback & (self._compute_nearest_distance() < self._reach)):
            self[lane]._eat_food()

    def _eat_food(self) -> None:
        is_nutritious = self._compute_squared_distance(0) < self._compute_squared_distance(1)
        self._eaten_weights[0 if is_nutritious else 1] = 1.0
        self._begin_feedback(is_nutritious, 1.0 if is_nutritious else -self._poison_cost)

    def _compute_remaining_fraction(self) -> float:
        return (self._compute_nearest_distance() - self._reach) / (FOOD_DISTANCE - self._reach)

    def _compute_intensity(self, item: int, eye_dx: Floats, eye_dy: Floats) -> Floats:
        """Return the weight of ``item`` in an eye whose axis is the unit vector (dx, dy)."""
        offset_x, offset_y = self.food_x[item] - self.body.x, self.food_y[item] - self.body.y
        distance = sqrt(self._compute_squared_distance(item))
        cosine = fma(eye_dx, offset_x, eye_dy * offset_y) / distance
        proximity = fma(distance, -1 / self.sensor_range, 1.0)
        intensity = maximum(0.0, cosine) * maximum(0.0, proximity)
        return where(self.is_feedback, self._eaten_weights[item], intensity)

    def sense(self) -> None:
        sin, cos = self._compute_sensor_heading()
        colours = self._food_colours
        for eye in range(2):
            eye_sin, eye_cos = self._directions.get_sin_cos(eye, self.random)
            dx, dy = rotate_vector(sin, cos, eye_sin, eye_cos)
            first, second = self._compute_intensity(0, dx, dy), self._compute_intensity(1, dx, dy)
            for channel in range(3):
                reading = fma(first, colours[0][channel], second * colours[1][channel])
                self._write_reading(5 - channel if eye else channel, reading)
        self._sense_reward()

    def backdrop(self) -> Backdrop:
        return Backdrop(Area(-90, -70, 90, 110))

    def scene(self) -> Scene:
        markers = []
        for x, y, colour in zip(self.food_x, self.food_y, self._food_colours, strict=True):
            red, green, blue = (255 * channel for channel in colour)
            markers.append(Marker(x, y, 5, (red, green, blue)))
        return self._build_round_scene(markers, self._reach)
