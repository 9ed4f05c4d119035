"""Scripted policies for RewardTMaze and Association."""

from collections import deque
from statistics import fmean

import numpy as np
lazy from scipy.special import expit

from devdyn_agents.heuristics.base import HeuristicPolicy, clamp, compute_turn_activations
from devdyn_agents.heuristics.feedback import (
    MotionModel,
    apply_hazard,
    is_feedback_reading,
    read_score,
)
from devdyn_envs.wheeled.settings import count_steps

STRAIGHT_DISTANCE, TURN_ANGLE = 14.0, 1.3
SCORE_TOLERANCE = 0.03


class JunctionPolicy(HeuristicPolicy):
    """Drives a path through T junctions by dead reckoning. A subclass chooses the paths."""

    depth = 1

    def choose_path(self, signals: list[float]) -> int:
        """Return the index of the arm to visit, given the round's first signals."""
        raise NotImplementedError

    def learn_score(self, path: int, score: float) -> None:
        raise NotImplementedError

    def reset(self, seed: int | None = None) -> None:
        self.motion = MotionModel(self.settings)
        self.scores = deque[float](maxlen=int(count_steps(self.settings.feedback_time)))
        self.path: int | None = None
        self.was_in_arm = self.was_feedback = False
        self.begin_junction(0)

    def begin_junction(self, junction_index: int) -> None:
        self.junction_index = junction_index
        self.distance = self.heading = self.speed = 0.0

    def compute_activations(self, readings: list[float]) -> tuple[float, float]:
        signals = readings[self.sensors.directional :]
        reward = signals[len(signals) // 2]
        is_in_arm, is_feedback = max(signals[0], signals[-1]) > 0.5, is_feedback_reading(reward)
        if (self.was_in_arm or self.was_feedback) and not (is_in_arm or is_feedback):
            is_last_junction = self.junction_index + 1 == self.depth
            if self.path is not None and self.was_in_arm and is_last_junction:
                self.learn_score(self.path, fmean(self.scores))
            if is_last_junction or self.was_feedback:
                self.path = None
            self.begin_junction(0 if self.path is None else self.junction_index + 1)
        self.was_in_arm, self.was_feedback = is_in_arm, is_feedback
        self.scores.append(read_score(reward))
        if self.path is None:
            self.path = self.choose_path(signals)

        side = 1 if self.path >> (self.depth - 1 - self.junction_index) & 1 else -1
        target_heading = side * TURN_ANGLE * (self.distance > STRAIGHT_DISTANCE)
        turn = clamp((target_heading - self.heading) / self.motion.max_turn)
        left, right = compute_turn_activations(turn)
        self.heading += self.motion.compute_turn(left, right)
        self.speed = self.motion.compute_speed(self.speed, left, right)
        self.distance += self.speed
        return left, right


class ArmSearchPolicy(JunctionPolicy):
    """Visits the arm that most probably pays, by a Bayesian filter over the arms."""

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        arm_count = self.settings.get_level_value("arms")
        self.depth, self.belief = arm_count.bit_length() - 1, np.full(arm_count, 1 / arm_count)

    def choose_path(self, signals: list[float]) -> int:
        return int(self.belief.argmax())

    def learn_score(self, path: int, score: float) -> None:
        # The noise is uniform, so a score either excludes a case or has a constant likelihood.
        noise = self.settings.get_level_value("reward_noise")
        likelihood = np.full(len(self.belief), expit((noise - score) / SCORE_TOLERANCE))
        likelihood[path] = expit((score - 1 + noise) / SCORE_TOLERANCE)
        self.belief = apply_hazard(self.belief * likelihood, self.settings)


class CueTablePolicy(JunctionPolicy):
    """Keeps a turn for each pattern of lamps that it has seen, and reverses it after a failure."""

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self.paths: dict[tuple[bool, ...], int] = {}

    def choose_path(self, signals: list[float]) -> int:
        self.cue = tuple(reading > 0.5 for reading in signals[1:4] + signals[5:8])
        return self.paths.get(self.cue, 0)

    def learn_score(self, path: int, score: float) -> None:
        self.paths[self.cue] = path if score > 0.5 else 1 - path
