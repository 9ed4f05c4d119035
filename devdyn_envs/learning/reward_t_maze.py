"""RewardTMaze, after Soltoggio et al. (2008) and Blynel and Floreano (2003)."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from devdyn_envs.common.settings import setting
from devdyn_envs.learning.junctions import JunctionSettings, JunctionTask
from devdyn_envs.rendering.palette import AMBER, MUTED
from devdyn_envs.rendering.scene import Line, Marker, Scene

HELD_OUT_ROUND_FACTOR = 4


class RewardTMazeSettings(JunctionSettings):
    levels: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "easy": {"arms": 2, "reward_noise": 0.0, "rounds": 24, "change_interval": 8},
        "medium": {"arms": 4, "reward_noise": 0.75, "rounds": 32, "change_interval": 16},
        "hard": {"arms": 8, "reward_noise": 1.0, "rounds": 48, "change_interval": 24},
    }

    arms: Literal[2, 4, 8] | None = setting(
        None, "The number of arms: 2, 4 or 8. By default, the level's."
    )
    reward_noise: float | None = setting(
        None, "Uniform noise of ± this on an arm's score. By default, the level's.", 0, 1
    )

    def get_level_value(self, name: str) -> Any:
        is_extended = name == "rounds" and self.held_out and self.rounds is None
        return super().get_level_value(name) * (HELD_OUT_ROUND_FACTOR if is_extended else 1)


class RewardTMaze(JunctionTask):
    """Find the arm of a maze that pays, with no cue, and find it again whenever it moves.

    ## Observations
    Two rays of length 40, at 45° to each side, then the signals `left_arm`, `reward` and
    `right_arm`. An arm's signal reads 0.9 in that arm, and otherwise 0.1. After its last turn the
    robot is held for 2.5 seconds, while `reward` reads 0.1 plus 0.8 times the round's score. At
    other times `reward` reads 0.5.

    ## Reward
    The arm that pays scores 1 and the others 0, plus uniform noise of ± `reward_noise`. A robot
    that takes over 10 seconds at a junction scores -0.1 times the fraction of the way that remains.
    The fitness is the mean over the rounds. A round is a success if it ends in the arm that pays.

    ## Start
    The arm is drawn for each episode, and moves to another about every `change_interval` rounds.
    Four arms are two T junctions in a row, and eight are three. The robot starts each junction at
    rest in its stem, facing up.

    ## End
    After `rounds` rounds. With `held_out=True` the default is four times as many, with changes at
    the same rate. A trial is the mean of four episodes.
    """

    Arguments = RewardTMazeSettings

    def __init__(self, settings: RewardTMazeSettings) -> None:
        arm_count = settings.get_level_value("arms")
        super().__init__(settings, ("left_arm", "reward", "right_arm"), arm_count.bit_length() - 1)
        self._arm_count = arm_count
        self._reward_noise = float(settings.get_level_value("reward_noise"))

    def _draw_rule(self) -> None:
        # The four scenarios of a trial have different arms, as far as possible.
        self.correct_path = (self.scenario + 4 * self.random.sample_index(2)) % self._arm_count

    def _change_rule(self) -> None:
        offset = 1 + self.random.sample_index(self._arm_count - 1)
        self.correct_path = (self.correct_path + offset) % self._arm_count

    def _draw_score(self, is_correct: bool) -> float:
        noise = self.random.uniform(-self._reward_noise, self._reward_noise)
        return noise + (1.0 if is_correct else 0.0)

    def sense(self) -> None:
        self.sense_walls()
        self._sense_arm(len(self.ray_lengths), len(self.ray_lengths) + 2)
        self._sense_reward()

    def scene(self) -> Scene:
        links = tuple(
            Line(
                self._locate_exit(turn_count, path), self._locate_junction(turn_count, path), MUTED
            )
            for turn_count in range(1, self._depth)
            for path in range(1 << turn_count)
        )
        marker = Marker(self.goal_x, self.goal_y, 4, AMBER, "diamond")
        return self._build_round_scene([marker])._replace(lines=links)
