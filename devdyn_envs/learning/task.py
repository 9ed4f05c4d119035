"""The base class of the learning tasks: rounds of a choice followed by feedback."""

import numpy as np

from devdyn_envs.kernel import Floats, clip, floats, fma, ints, lanes_in, masks, sin_cos, where
from devdyn_envs.learning.settings import LearningTaskSettings
from devdyn_envs.rendering.palette import CORAL, GREEN
from devdyn_envs.rendering.scene import Marker, Scene
from devdyn_envs.wheeled.settings import count_steps
from devdyn_envs.wheeled.task import SIGNAL_OFF, SIGNAL_ON, WheeledTask

NEUTRAL_READING = 0.5
GOAL_PROGRESS_WEIGHT = 0.5
"""The fraction of a correct round's score that ``reward_mode="goal"`` pays during the approach."""


class LearningTask(WheeledTask):
    """A task whose rule is drawn for each episode, and changes at random rounds.

    A round is a choice, then feedback, during which the robot cannot move and senses its reward.
    The next round's start does not depend on either. So neither the pose nor the reward sensor
    carries information between rounds, and only the controller's state can.

    Each change of the rule is a milestone, on the step that ends the old rule's last round.
    """

    Arguments = LearningTaskSettings
    has_milestone = True
    supports_goal_reward = True

    def __init__(
        self,
        settings: LearningTaskSettings,
        sensor_kind: str,
        signal_names: tuple[str, ...],
        walls: tuple[int, int] = (0, 0),
    ) -> None:
        super().__init__(settings, sensor_kind, signal_names, walls)
        self._reward_index = settings.sensor_count + signal_names.index("reward")
        self._round_count = settings.get_level_value("rounds")
        self._change_interval = settings.get_level_value("change_interval")
        self._timeout_step_count = count_steps(settings.timeout)
        self._timeout_cost = settings.timeout_cost
        self._action_repeat = settings.action_repeat
        self._feedback_step_count = self._round_up_to_action(
            int(count_steps(settings.feedback_time))
        )
        self._is_goal_reward = settings.reward_mode == "goal"

        self.is_feedback = masks()
        self.is_correct = masks()
        self.round_score = floats()
        self._total_score = floats()
        self._phase_end_step = floats()
        self._change_count = ints()
        self._next_change_round = floats()

    # Hooks that a subclass overrides

    def _draw_rule(self) -> None:
        """Draw one robot's first rule. ``scenario`` may stratify it over a trial."""

    def _change_rule(self) -> None:
        """Replace one robot's rule with a different one."""

    def _begin_round(self) -> None:
        """Set one robot's pose, stimuli and goal."""

    def _detect_choices(self) -> None:
        """Call ``_begin_feedback`` for each robot of a block that has just made its choice."""

    def _compute_remaining_fraction(self) -> float:
        """Return the fraction of the way to the nearest choice that one robot has not covered."""
        return 1.0

    # The sequence of rounds

    def begin(self, options: np.ndarray) -> None:
        self.draw_body()
        self._draw_rule()
        self._schedule_change()
        self._begin_choice()

    def _schedule_change(self) -> None:
        """Draw the next change, within a third of ``change_interval`` of its multiple."""
        jitter = self._change_interval // 3
        mean_round = (self._change_count + 1) * self._change_interval
        change_round = mean_round - jitter + self.random.sample_index(2 * jitter + 1)
        self._next_change_round = change_round if mean_round < self._round_count else -1

    def _begin_choice(self) -> None:
        self.is_feedback = False
        self._restart_timeout()
        self._begin_round()

    def _restart_timeout(self) -> None:
        self._phase_end_step = self.steps + self._timeout_step_count

    def _reset_pose(self, x: float, y: float, heading: float) -> None:
        body = self.body
        body.x, body.y, body.speed = x, y, 0.0
        body.sin, body.cos = sin_cos(heading)

    def _round_up_to_action(self, step_count: int) -> int:
        if self._action_repeat == 1:
            return step_count  # A 64-bit division is slow, and this runs in every round.
        return (step_count + self._action_repeat - 1) // self._action_repeat * self._action_repeat

    def _begin_feedback(self, is_correct: bool, score: float) -> None:
        self.is_feedback, self.is_correct, self.round_score = True, is_correct, score
        self._total_score += score
        # An action chosen during feedback must not last into the next round, as a memory.
        self._phase_end_step = self._round_up_to_action(int(self.steps)) + self._feedback_step_count

    def _end_phase(self) -> None:
        if not self.is_feedback:
            remaining_fraction = min(self._compute_remaining_fraction(), 1.0)
            self._begin_feedback(False, -self._timeout_cost * remaining_fraction)
            return
        self.end_round(self.is_correct)
        self.goals += self.is_correct
        if self.rounds == self._round_count:
            self.end_life(self._total_score / self._round_count)
            return
        if self.rounds == self._next_change_round:
            self._change_count += 1
            self._change_rule()
            self._schedule_change()
            self.pass_milestone()
        self._begin_choice()

    def _move_robots(self, left: Floats, right: Floats) -> None:
        self.drive(left, right)

    def act(self, left: Floats, right: Floats) -> None:
        body, is_held = self.body, self.is_feedback
        x, y, sin, cos = body.x, body.y, body.sin, body.cos
        self._move_robots(left, right)
        body.x, body.y = where(is_held, x, body.x), where(is_held, y, body.y)
        body.sin, body.cos = where(is_held, sin, body.sin), where(is_held, cos, body.cos)
        self._detect_choices()
        for lane in lanes_in(self.steps == self._phase_end_step):
            self[lane]._end_phase()

    def _sense_reward(self) -> None:
        reading = clip(fma(self.round_score, SIGNAL_ON - SIGNAL_OFF, SIGNAL_OFF), 0.0, 1.0)
        self._write_reading(self._reward_index, where(self.is_feedback, reading, NEUTRAL_READING))

    def credit(self) -> Floats:
        total = self._total_score
        if self._is_goal_reward:
            total += where(self.is_feedback, 0.0, GOAL_PROGRESS_WEIGHT * self._compute_progress())
        return total / self._round_count

    def _build_round_scene(self, markers: list[Marker], goal_radius: float = 0.0) -> Scene:
        """Return the robot with ``markers``, a ring that shows its feedback, and the round."""
        scene = self._build_scene(goal_radius)
        if self.is_feedback:
            colour = GREEN if self.round_score > 0.5 else CORAL
            markers.append(Marker(*self.position(), 2.2 * self.body.radius, colour, "ring"))
        counter = "Round", f"{min(self.rounds + 1, self._round_count):.0f} of {self._round_count}"
        goal = scene.goal if goal_radius else None
        return scene._replace(goal=goal, markers=tuple(markers), counter=counter)
