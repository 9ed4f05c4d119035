"""A small learning task, and hand-built controllers whose memory has a known location."""

import numpy as np

from devdyn_agents import Brain, CompiledPolicy
from devdyn_envs import SensorLayout, Task, Trial
from devdyn_envs.kernel import floats, lanes_in, masks, where

ROUND_COUNT = 6
STORAGE_NAMES = "none", "activations", "weights", "wiring", "joint"


class CuedChoice(Task):
    """Drive the cued motor at the end of six rounds. The cue appears in the first round only.

    Round lengths differ between episodes, so robots reach mid-life at different steps.
    """

    trial = Trial(lifetimes=1)

    def __init__(self, settings):
        super().__init__(settings, SensorLayout(2, 0, "other"))
        self.is_right = masks()
        self.round_length = floats()

    def begin(self, options):
        self.is_right = self.random.uniform(0.0, 1.0) < 0.5
        self.round_length = 3 + self.random.sample_index(4)

    def sense(self):
        self.observation[0] = where((self.rounds == 0) & ~self.is_right, 1.0, 0.0)
        self.observation[1] = where((self.rounds == 0) & self.is_right, 1.0, 0.0)

    def act(self, left, right):
        is_correct = where(self.is_right, right > left, left > right)
        self.fitness = where(is_correct, 1.0, 0.0)
        for lane in lanes_in(self.steps == (self.rounds + 1) * self.round_length):
            self[lane].finish_round()

    def finish_round(self):
        self.end_round(self.fitness > 0)
        if self.rounds == ROUND_COUNT:
            self.end_life(self.successes / ROUND_COUNT)


class KnownMemoryBrain(Brain):
    """Stores the cue in the field that ``storage`` selects. The other fields hold random values.

    ``joint`` stores the cue times the random weight's sign in the potential, so it needs both.
    """

    def __init__(self):
        super().__init__()
        self.storage = floats()
        self.potential = floats()
        self.weight = floats()
        self.is_alive = masks()

    def birth(self, parameters):
        self.storage = parameters[0]
        self.potential = self.random.uniform(-1.0, 1.0)
        self.weight = self.random.uniform(-1.0, 1.0)
        self.is_alive = self.random.uniform(-1.0, 1.0) > 0

    def think(self, observation):
        cue, storage = observation[1] - observation[0], self.storage
        has_cue = cue != 0
        self.potential = where(has_cue & (storage == 1), cue, self.potential)
        self.weight = where(has_cue & (storage == 2), cue, self.weight)
        self.is_alive = where(has_cue & (storage == 3), cue > 0, self.is_alive)
        self.potential = where(has_cue & (storage == 4), cue * self.weight, self.potential)
        # With no storage, the choice depends on state that has nothing to do with the cue.
        is_right = where(storage <= 1, self.potential > 0, self.weight > 0)
        is_right = where(storage == 3, self.is_alive, is_right)
        is_right = where(storage == 4, self.potential * self.weight > 0, is_right)
        self.motors[0], self.motors[1] = where(is_right, 0.0, 1.0), where(is_right, 1.0, 0.0)


class KnownMemory(CompiledPolicy):
    def prepare(self):
        self.brain, self.genes = KnownMemoryBrain(), 1

    def express(self, genomes):
        return np.round(genomes * 4)


def make_known_memory_policy(env, storage_name):
    return KnownMemory(env, [STORAGE_NAMES.index(storage_name) / 4])
