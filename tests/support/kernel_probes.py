"""A generated user kernel with one line for each test case, so that all cases compile together."""

import importlib.util
import textwrap

import numpy as np

from devdyn_envs.kernel import Batch, compile_kernel, get_batch_pointer

X_VALUES = [0.0, 2.0, -3.0, 0.5, 4.0]
COUNTS = [0, 1, 2, 3, 7]
WIDTH = 8
"""Three lanes are padding, with zero state."""
HEADER = """
import math, random, numba
import numpy as np
from random import gauss
from devdyn_envs.kernel import *

TABLE, PAIR, STRIDED = np.array([1.0, 2.0, 3.0]), (4.0, 5.0), np.arange(6.0).reshape(3, 2)[:, 1]
UNSIGNED = np.array([1, 2], np.uint8)
GENERATOR, CONFIG = np.random.default_rng(0), object()

def scale(value, factor=2.0, *, offset=0.0, limit=None):
    if limit is None:
        return value * factor + offset
    return minimum(value * factor + offset, limit)

def divide(dividend, divisor):
    return dividend / divisor  # divide

def draw_noise():
    return np.random.normal()  # draw_noise

def recurse(depth):
    return recurse(depth - 1)  # recurse

@numba.njit
def get_item(values, index):
    return values[index]  # get_item

def read_unbound(flag):
    if flag:
        value = 1.0
    return value  # read_unbound

class Base(Kernel):
    def get_double(self):
        return 2 * self.x

class Probe(Base):
    def __init__(self):
        self.x, self.result, self.count, self.mask = floats(), floats(), ints(), masks()
        self.values, self.counts, self.table = floats(3), ints(2), np.array([1.0, 2.0, 3.0])
        self.flag, self.minus_two, self.zero = True, -2, 0
        self.random, self.getter = CounterRNG(), get_item

    def get_double(self):
        return Base.get_double(self)

    @staticmethod
    def add(first, second=1.0):
        return first + second

    def draw(self):
        return self.random.uniform(0.0, 1.0)

    def get_inverse(self):
        return where(self.x != 0, 1 / self.x, 0.0)

def run(batch, case, options):
    self = batch[0]
"""


class ProbeModule:
    """A module with one function for each statement, and a driver that selects among them."""

    def __init__(self, directory, statements):
        self.statements, self.path = list(statements), directory / "probe.py"
        branches = functions = ""
        for index, statement in enumerate(self.statements):
            body = textwrap.indent(f"robot = self[0]\n{statement}  # case {index}\n", "    ")
            branches += f"    if case == {index}: return run_{index}(self, options)\n"
            functions += f"def run_{index}(self, options):\n{body}"
        self.path.write_text(HEADER + branches + functions)
        spec = importlib.util.spec_from_file_location("probe", self.path)
        self.module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.module)

    def get_location(self, statement, marker=None):
        """Return the text with which an error names the statement's last line, or a helper's."""
        comment = f"# {marker or f'case {self.statements.index(statement)}'}"
        lines = self.path.read_text().splitlines()
        (index,) = (index for index, line in enumerate(lines) if line.endswith(comment))
        return f"{self.path}, line {index + 1}: "

    def run(self, statement):
        """Return each robot's ``result`` after ``statement``."""
        batch = Batch(self.module.Probe(), len(X_VALUES), WIDTH)
        for index, (x, count) in enumerate(zip(X_VALUES, COUNTS, strict=True)):
            batch.get_lane(index).x, batch.get_lane(index).count = x, count
        args = self.statements.index(statement), np.array([10.0, 20.0])
        compile_kernel(self.module.run, batch, *args)(get_batch_pointer(batch), *args)
        return batch[0].result[: len(X_VALUES)].tolist()
