"""Association: learning which turn each of several cues means."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import field_validator

from devdyn_envs.common.settings import setting
from devdyn_envs.kernel import floats, ints
from devdyn_envs.learning.junctions import BAR_TOP, JunctionSettings, JunctionTask
from devdyn_envs.rendering.palette import AMBER, RULE, TEAL
from devdyn_envs.rendering.scene import Marker, Scene
from devdyn_envs.wheeled.task import SIGNAL_OFF, SIGNAL_ON

LAMP_COUNT = 6
TRAINING_CUES = "111000", "110010", "101100", "100101", "011010", "110100"
HELD_OUT_CUES = "110000", "110110", "101000", "100100", "111010", "010100"
MAX_CUE_COUNT = 2 * len(TRAINING_CUES)
SIGNAL_NAMES = (
    *("left_arm", "cue_0", "cue_1", "cue_2"),
    "reward",
    *("cue_3", "cue_4", "cue_5", "right_arm"),
)


def build_cue_table(patterns: tuple[str, ...]) -> np.ndarray:
    """Return the readings of each pattern and then its mirror image, with a row for each cue."""
    lamps = [list(cue) for pattern in patterns for cue in (pattern, pattern[::-1])]
    return np.where(np.array(lamps) == "1", SIGNAL_ON, SIGNAL_OFF)


class AssociationSettings(JunctionSettings):
    levels: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "easy": {"cues": 2, "rounds": 24, "change_interval": 12},
        "medium": {"cues": 4, "rounds": 48, "change_interval": 24},
        "hard": {"cues": 12, "rounds": 96, "change_interval": 48},
    }

    cues: int | None = setting(
        None, "The number of cues, which is even. By default, the level's.", 2, MAX_CUE_COUNT
    )

    @field_validator("cues")
    @classmethod
    def _check_cue_count(cls, count: int | None) -> int | None:
        if count and count % 2:
            raise ValueError("it should be even, because cues come in mirrored pairs")
        return count


class Association(JunctionTask):
    """Learn from reward which turn each cue means, and learn it again when the meanings change.

    ## Observations
    Two rays, `left_arm`, `right_arm` and `reward` as in RewardTMaze, and six lamps, `cue_0` to
    `cue_5`. Throughout a round, three lamps read 0.9 and the others 0.1, in one of `cues` patterns.

    ## Reward
    The arm that the cue means scores 1 and the other 0. A robot that takes over 10 seconds scores
    -0.1 times the fraction of the way that remains. The fitness is the mean over the rounds.

    ## Start
    Each cue's turn is drawn independently for each episode, so `cues` bits must be learned. About
    halfway through, the turns are drawn again, with at least one difference. Each round shows a
    random cue, and starts the robot at rest in the stem of a T, facing up.

    ## End
    After `rounds` rounds. With `held_out=True` every pattern is one that training never shows: it
    has one lamp more or fewer. A trial is the mean of four episodes.
    """

    Arguments = AssociationSettings

    def __init__(self, settings: AssociationSettings) -> None:
        super().__init__(settings, SIGNAL_NAMES, depth=1)
        self._cue_count = settings.get_level_value("cues")
        self._cue_table = build_cue_table(HELD_OUT_CUES if settings.held_out else TRAINING_CUES)
        self.turn_bits = ints()
        """Bit ``i`` is 1 if cue ``i`` means right."""
        self.cue_index = ints()
        self._lamps = floats(LAMP_COUNT)

    def _draw_rule(self) -> None:
        # The four scenarios of a trial are the four meanings of the first two cues.
        self.turn_bits = self.scenario + 4 * self.random.sample_index(1 << (self._cue_count - 2))

    def _change_rule(self) -> None:
        self.turn_bits ^= 1 + self.random.sample_index((1 << self._cue_count) - 1)

    def _draw_round(self) -> None:
        self.cue_index = self.random.sample_index(self._cue_count)
        self.correct_path = (self.turn_bits >> self.cue_index) & 1
        for index in range(LAMP_COUNT):
            self._lamps[index] = self._cue_table[self.cue_index][index]

    def sense(self) -> None:
        first_signal = len(self.ray_lengths)
        self.sense_walls()
        self._sense_arm(first_signal, first_signal + LAMP_COUNT + 2)
        self._sense_reward()
        for index in range(LAMP_COUNT):
            self._write_reading(first_signal + 1 + index + index // 3, self._lamps[index])

    def scene(self) -> Scene:
        lamps = [
            Marker(7 * index - 17.5, BAR_TOP + 4.5, 2.5, TEAL if reading > 0.5 else RULE, "square")
            for index, reading in enumerate(self._lamps)
        ]
        goal = Marker(self.goal_x, self.goal_y, 4, AMBER, "diamond")
        return self._build_round_scene([*lamps, goal])
