"""User kernels give Python's result or a located error, both compiled and uncompiled."""

import math

import pytest
from support.kernel_probes import COUNTS, X_VALUES, ProbeModule

from devdyn_envs import DevDynError
from devdyn_envs.common.errors import KernelError

BLOCK_RESULTS = {
    "self.count > -1": lambda x, n: True,
    "self.count - 2": lambda x, n: n - 2,
    "self.count - 2 < 0": lambda x, n: n < 2,
    "-self.count * self.minus_two": lambda x, n: 2 * n,
    "self.count < 0.5": lambda x, n: n < 0.5,
    "self.count / 2": lambda x, n: n / 2,
    "(self.count - 3) // 2": lambda x, n: (n - 3) // 2,
    "(self.count - 3) % -2": lambda x, n: (n - 3) % -2,
    "(self.count - 3) >> 1": lambda x, n: (n - 3) >> 1,
    "self.count << 32 >> 31": lambda x, n: 2 * n,
    "~self.count": lambda x, n: ~n,
    "where(self.x > 0, self.count, 0.5)": lambda x, n: n if x > 0 else 0.5,
    "where(self.x > 0, self.count, -1)": lambda x, n: n if x > 0 else -1,
    "minimum(self.count - 1, 2)": lambda x, n: min(n - 1, 2),
    "(self.x > 0) == (self.count > 1)": lambda x, n: (x > 0) == (n > 1),
    "(self.x > 0) + (self.count > 1)": lambda x, n: (x > 0) + (n > 1),
    "where(~self.flag, 1.0, 2.0)": lambda x, n: 2,
    "where(self.x != 0, 1 / self.x, 0)": lambda x, n: 1 / x if x else 0,
    "where(self.x == 0, 9, minimum(divide(1, self.x), 1))": lambda x, n: min(1 / x, 1) if x else 9,
    "(self.x != 0) & (1 / self.x > 1)": lambda x, n: x != 0 and 1 / x > 1,
    "where(self.count > 0, 7 // self.count, 0)": lambda x, n: 7 // n if n else 0,
    "where(self.x > 0, log(self.x), 0)": lambda x, n: math.log(x) if x > 0 else 0,
    "where(self.x == 0, if_false=1 / self.x, if_true=9)": lambda x, n: 1 / x if x else 9,
    "max(np.log(robot.x), -5.0)": lambda x, n: -5,
    "scale(self.x)": lambda x, n: 2 * x,
    "scale(self.x, offset=1, factor=3, limit=8.0)": lambda x, n: min(3 * x + 1, 8),
    "self.get_double() + self.add(1.0)": lambda x, n: 2 * x + 2,
    "robot.get_inverse() + self[1].get_inverse()": lambda x, n: 0.5,
    "options[-1] + TABLE[-3] + PAIR[-1] + STRIDED[2]": lambda x, n: 31,
    "len(options[1:9]) + self.getter(TABLE, 1)": lambda x, n: 3,
    "int(UNSIGNED[0]) - int(UNSIGNED[1])": lambda x, n: -1,
    "UNSIGNED[1] - UNSIGNED[0]": lambda x, n: 1,
    "np.ones(3).sum()": lambda x, n: 3,
}
VALID_STATEMENTS = {
    "self.count = where(self.count > 0, self.count - 1, 0)\nself.result = self.count": [
        0, 0, 1, 2, 6
    ],
    "self.count += where(self.x > 0, 1, 0)\nself.result = self.count": [0, 2, 2, 4, 8],
    "self.count = floor(abs(self.x))\nself.result = self.count": [0, 2, 3, 0, 4],
    "robot.x = 8.0\nself.result = 8 / self.x * 3": [3, 12, -8, 48, 6],
    "robot.x = 1.0\nfor lane in lanes_in(self.x < 1.5): self[lane].result = 3 / self[lane].x": [
        3, 0, -1, 6, 0
    ],
    "self[find_first_lane(self.x < 0)].result = 1.0": [0, 0, 1, 0, 0],
    "if any_lane(self.x > 9): raise ValueError\nself.result = self.draw() >= 0": [1] * 5,
}  # fmt: skip
RUN_TIME_ERRORS = {
    "self.values[3 + self.zero] = 1.0": "Index 3 is out of range for values, of length 3",
    "robot.result = robot.values[robot.count - 1]": "Index -1 is out of range for values",
    "robot.result = self.table[100_000_000]": "Index 100000000 is out of range for table",
    "self[8 + self.zero].x = 1.0": "Lane 8 is out of range",
    "self[self.minus_two].x = 1.0": "Lane -2 is out of range",
    "robot.x = options[2]": "ndex 2 is out of",
    "robot.x = options[1:][1]": "ndex 1 is out of",
    "robot.x = options.flat[2]": "ndex 2 is out of",
    "robot.x = TABLE[self.minus_two - 2]": "ndex -4 is out of",
    "robot.x = TABLE[np.arange(4)].sum()": "out of bounds",
    "robot.x = PAIR[2 + self.zero]": "out of range",
    "robot.count = -1": "from 0 to 2**32 - 1, got -1.",
    "self.count -= 1": "got -1.",
    "self.counts[1] = self.count << 30": "got 7516192768.",
    "robot.count = 2.5": "got 2.5.",
    "self.count = abs(self.x)": "got 0.5.",
    "self.result = 1 / self.x": "by zero",
    "self.result = clip(1 / self.x, 0.0, 1.0)": "by zero",
    "self.result = where(self.x >= 0, 1 % self.x, 0.0)": "by zero",
    "self.result = where(1 / self.x > 0, 1.0, 0.0)": "by zero",
    "self.result = 7 // self.count": "by zero",
    "robot.x = 7 // robot.count": "by zero",
    "robot.x = 1.0 / np.float32(robot.x)": "by zero",
    "robot.x = divmod(7, self.zero)[0]": "by zero",
    "robot.x = 1.0 if 1 / robot.x > 0 else 2.0": "by zero",
    "self.result = maximum(sqrt(self.x), 0.0)": "undefined or overflows",
    "self.result = log(abs(self.x))": "undefined or overflows",
    "self.result = exp(100 * self.x)": "undefined or overflows",
    "self.result = self.x ** 0.5": "undefined or overflows",
    "robot.x = robot.x ** -1": "undefined or overflows",
    "robot.x = math.log(robot.x)": "",
    "robot.x = int(robot.x + math.nan)": "onvert",
    "robot.x = math.floor(robot.x + math.inf)": "onvert",
    "robot.x = 2 ** self.minus_two": "float base",
    "robot.x = 1 << self.minus_two": "shift count",
    "self.result = self.count >> 64": "shift count",
    "self.result = (self.count << 40) * (self.count << 40)": "overflows a 64-bit",
    "robot.x = (self[4].count << 60) * 4": "overflows a 64-bit",
    "for _ in range(0, 3, self.zero): pass": "ValueError",
    "assert robot.x > 0, 'x must be positive'": "AssertionError('x must be positive')",
    "assert self.zero": "AssertionError",
    "raise ValueError(f'x is {robot.x}')": "ValueError",
}
HELPER_ERRORS = {
    "self.result = divide(1.0, self.x)": ("divide", "by zero"),
    "robot.x = read_unbound(self.zero)": ("read_unbound", "before assignment"),
}
COMPILE_ERRORS = {
    "if self.x > 0: self.result = 1.0": "where(mask, a, b)",
    "self.mask = self.x > 0 and self.x < 1": "where(mask, a, b)",
    "self.mask = not self.mask": "where(mask, a, b)",
    "self.result = min(self.x, 1.0)": "block",
    "self.result = math.sin(self.x)": "sin_cos",
    "self.result = self.table[self.count]": "must be one integer",
    "self.result = self.values[0:2]": "must be one integer",
    "self.values[robot.x] = 1.0": "must be one integer",
    "robot.x = self.x": "Cannot assign a block",
    "self.result = where(self.x, 1.0, 0.0)": "Expected a mask",
    "self[find_first_lane(self.x)].x = 1.0": "mask",
    "self.result = self.values": "State holds numbers",
    "self.speed = 1.0": "'speed'",
    "self.zero = 1": "floats()",
    "robot.x = random.random()": "self.random.uniform",
    "robot.x = gauss(0.0, 1.0)": "self.random.uniform",
    "robot.x = GENERATOR.random()": "self.random.uniform",
    "robot.x = scale(1.0, gain=2.0)": "'gain'",
}
COMPILED_ONLY_ERRORS = {
    "if any_lane(self.x > 1): self.result = self.draw()": "depend on the other lanes",
    "for lane in lanes_in(self.x > 1): self.result = self.draw()": "depend on the other lanes",
    "robot.x = np.uint8(self.zero) - np.uint8(1)": "became negative",
    "print(robot.x)": "NUMBA_DISABLE_JIT=1",
    "robot.x = CONFIG.gain": "cannot read the global 'CONFIG'",
}


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    expressions = (f"self.result = {expression}" for expression in BLOCK_RESULTS)
    statements = *expressions, *VALID_STATEMENTS, *RUN_TIME_ERRORS, *HELPER_ERRORS
    return ProbeModule(tmp_path_factory.mktemp("probe"), statements)


def assert_error(probe, statement, expected, marker=None):
    with pytest.raises(KernelError) as error_info:
        probe.run(statement)
    message = str(error_info.value)
    assert message.startswith(probe.get_location(statement, marker))
    assert expected in message.splitlines()[0]
    assert len(message.splitlines()) == 2


@pytest.mark.parametrize("expression", BLOCK_RESULTS)
def test_expression_gives_python_result(probe, jit_mode, expression):
    expected = [
        float(value) for value in map(BLOCK_RESULTS[expression], X_VALUES, COUNTS, strict=True)
    ]
    assert probe.run(f"self.result = {expression}") == pytest.approx(expected, rel=3e-7)


@pytest.mark.parametrize("statement", VALID_STATEMENTS)
def test_discarded_and_padding_lanes_do_not_raise(probe, jit_mode, statement):
    assert probe.run(statement) == pytest.approx(VALID_STATEMENTS[statement])


@pytest.mark.parametrize("statement", RUN_TIME_ERRORS)
def test_run_time_error_has_location_and_cause(probe, jit_mode, statement):
    assert_error(probe, statement, RUN_TIME_ERRORS[statement])


@pytest.mark.parametrize("statement", HELPER_ERRORS)
def test_error_in_helper_has_helper_location(probe, jit_mode, statement):
    marker, expected = HELPER_ERRORS[statement]
    assert_error(probe, statement, expected, marker)


@pytest.mark.parametrize("statement", COMPILE_ERRORS)
def test_unsupported_code_has_location_and_fix_hint(tmp_path, jit_mode, statement):
    assert_error(ProbeModule(tmp_path, [statement]), statement, COMPILE_ERRORS[statement])


@pytest.mark.parametrize("statement", COMPILED_ONLY_ERRORS)
def test_compiler_rejects_code(tmp_path, statement):
    assert_error(ProbeModule(tmp_path, [statement]), statement, COMPILED_ONLY_ERRORS[statement])


def test_unseeded_randomness_in_helper_is_rejected(tmp_path, jit_mode):
    statement = "robot.x = draw_noise()"
    assert_error(
        ProbeModule(tmp_path, [statement]), statement, "np.random is not seeded", "draw_noise"
    )


def test_njit_helper_is_checked(tmp_path):
    statement = "robot.x = get_item(TABLE, 3)"
    assert_error(
        ProbeModule(tmp_path, [statement]), statement, "Index 3 is out of range", "get_item"
    )


def test_recursion_is_rejected(tmp_path):
    statement = "robot.x = recurse(3)"
    assert_error(ProbeModule(tmp_path, [statement]), statement, "Use a loop", "recurse")


def test_checks_can_be_disabled(tmp_path, monkeypatch):
    statement = "self.result = (self.count - 1) / self.x"
    probe = ProbeModule(tmp_path, [statement])
    assert_error(probe, statement, "by zero")
    monkeypatch.setenv("DEVDYN_CHECKS", "0")
    assert probe.run(statement) == pytest.approx([-math.inf, 0, -1 / 3, 4, 1.5])
    monkeypatch.setenv("DEVDYN_CHECKS", "off")
    with pytest.raises(DevDynError, match="DEVDYN_CHECKS must be 0 or 1, got 'off'"):
        probe.run(statement)
