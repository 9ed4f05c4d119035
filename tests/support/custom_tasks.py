"""A small valid task, which tests subclass to introduce one fault."""

import inspect

from devdyn_envs import SensorLayout, Task, TaskSettings, Trial, setting
from devdyn_envs.kernel import clip, floats, lanes_in


class Slider(Task):
    class Arguments(TaskSettings):
        fault_step: float = setting(3.0, "The step at which a subclass fails.")

    trial = Trial(lifetimes=2)

    def __init__(self, settings):
        super().__init__(settings, SensorLayout(2, 0))
        self.fault_step = settings.fault_step
        self.x = floats()

    def begin(self, options):
        self.x = self.random.uniform(-1.0, 1.0)

    def sense(self):
        self.observation[0] = clip(-self.x, 0.0, 1.0)
        self.observation[1] = clip(self.x, 0.0, 1.0)

    def act(self, left, right):
        self.x += 0.1 * (right - left)
        for lane in lanes_in(self.steps == 6):
            self[lane].finish()

    def finish(self):
        self.end_round(abs(self.x) < 0.5)
        self.end_life(-abs(self.x))


def get_location(function, offset=0):
    """Return a pattern for the file and line of ``function``, plus ``offset`` lines."""
    line = inspect.getsourcelines(function)[1] + offset
    return rf"{inspect.getmodulename(function.__code__.co_filename)}\.py, line {line}\)"
