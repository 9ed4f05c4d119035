"""A digest changes with what code does, and with nothing else."""

import ast
import sys

import pytest
from support.evolve_runs import ROOT

from devdyn_envs.fingerprinting.versions import UNVERIFIABLE, compute_value_version

IMPORTS = """
import argparse, collections, dataclasses, decimal, enum, functools, logging, os, re, sys, threading
import types, contextlib, pathlib, numba, numpy as np, pydantic, scipy.stats
"""


def compute_digest(source, module="user_module"):
    namespace = {"__name__": module}
    exec(IMPORTS + source, namespace)
    return compute_value_version(namespace["subject"])


@pytest.mark.parametrize(
    "source",
    [
        "def subject(x): return x + NUMBER",
        "def subject(x): return x + NUMBER.5",
        "def subject(x): return x[1:NUMBER]",
        "def subject(x): return x[:, ::NUMBER]",
        "def subject(x): return x in {1, NUMBER}",
        "def subject(x, gain=NUMBER): return x * gain",
        "def subject(x, *, gain=NUMBER): return x * gain",
        "GAINS = {'left': NUMBER}\ndef subject(x): return GAINS[x]",
        "GAINS = frozendict(left=NUMBER)\ndef subject(x): return GAINS[x]",
        "class subject:\n    gain: float = NUMBER",
        "class subject:\n    @property\n    def gain(self): return NUMBER",
        "class subject:\n    @functools.cached_property\n    def gain(self): return NUMBER",
        "GAIN = NUMBER\ndef subject(): return globals()['GAIN']",
        "class Level(enum.Enum): GOAL = NUMBER\ndef subject(): return Level.GOAL.value",
        "class Level(enum.IntFlag): GOAL = NUMBER\nsubject = Level.GOAL",
        "class Config: pass\nsubject = Config()\nsubject.gain = NUMBER",
        "class Config: __slots__ = ('gain',)\nsubject = Config()\nsubject.gain = NUMBER",
        "class Config(pydantic.BaseModel): gain: int = NUMBER\nsubject = Config()",
        "@dataclasses.dataclass\nclass Config: gain: int\nsubject = Config(NUMBER)",
        "subject = collections.namedtuple('Config', 'gain')(NUMBER)",
        "subject = collections.defaultdict(lambda: NUMBER)",
        "subject = types.SimpleNamespace(gain=NUMBER)",
        "options = argparse.Namespace(gain=NUMBER)\ndef subject(): return options.gain",
        "options = argparse.Namespace(a=NUMBER)\ndef subject(name): return getattr(options, name)",
        "subject = functools.partial(max, NUMBER)",
        "subject = {'gain': NUMBER}.get",
        "@functools.cache\ndef subject(x): return x * NUMBER",
        "GAIN = NUMBER\n@functools.cache\ndef subject(): return GAIN\nsubject()\nGAIN = 0",
        "@functools.singledispatch\ndef subject(x): return NUMBER",
        "@contextlib.contextmanager\ndef subject(): yield NUMBER",
        "def subject(): return subject.gain\nsubject.gain = NUMBER",
        "subject = np.vectorize(lambda x: x * NUMBER)",
        "subject = np.frompyfunc(lambda x: x * NUMBER, 1, 1)",
        "subject = numba.vectorize(lambda x: x * NUMBER)",
        "subject = numba.njit(lambda x: x * NUMBER)",
        "subject = np.ma.masked_equal([2, 3], NUMBER)",
        "subject = np.random.default_rng(NUMBER)",
        "subject = scipy.stats.norm(NUMBER)",
        "subject = decimal.Decimal(NUMBER)",
        "subject = re.compile('NUMBER')",
        "subject = [NUMBER]\nsubject.append(subject)",
    ],
)
def test_changed_number_changes_digest(source):
    two, three = (source.replace("NUMBER", number) for number in "23")
    assert compute_digest(two) == compute_digest(two) != compute_digest(three)
    assert UNVERIFIABLE not in compute_digest(two)


@pytest.mark.parametrize(
    "source",
    [
        "env = NUMBER\ndef subject(self): return self.env",
        "options = argparse.Namespace(gain=1, length=NUMBER)\ndef subject(): return options.gain",
        "from numpy.random import normal as subject\nsubject(size=NUMBER)",
        "@functools.cache\ndef subject(x): return x\nsubject(NUMBER)",
        "subject = np.random.default_rng(1)\nsubject.random(NUMBER)",
        "subject = np.random.default_rng()",
        "subject = logging.getLogger('NUMBER'), threading.Lock(), sys.stdout",
    ],
)
def test_value_that_cannot_affect_the_result_is_ignored(source):
    two, three = (compute_digest(source.replace("NUMBER", number)) for number in "23")
    assert two == three and UNVERIFIABLE not in two


def test_unreadable_value_is_named():
    source = "gains = (gain for gain in [1])\ndef subject(): return next(gains)"
    assert compute_digest(source).endswith(f"{UNVERIFIABLE}`gains` holds a generator")


@pytest.mark.parametrize(
    "source",
    [
        "def subject(): return np.loadtxt('data/gains.txt')",
        "def subject():\n with open('data/gains.txt') as file: return dict(file).get('w')",
        "def subject(): open('log.txt', 'w').write(open('data/gains.txt').read())",
        "ROOT = pathlib.Path('data')\ndef subject(): return (ROOT / 'gains.txt').read_text()",
        "ROOT = os.path.abspath('data')\ndef subject(): return open(f'{ROOT}/gains.txt').read()",
        "@functools.cache\ndef subject(i): return np.loadtxt(os.path.join('data', 'gains.txt'))[i]",
    ],
)
def test_data_file_that_code_reads_later_is_followed(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    digests = []
    for gain in "223":
        (tmp_path / "data" / "gains.txt").write_text(gain)
        digests.append(compute_digest(source))
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize(
    "call",
    ["open('log.txt', 'a')", "open(os.path.join('log.txt'), mode='w')", "LOG.open('a')"],
)
def test_log_file_that_code_writes_is_ignored(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = f"LOG = pathlib.Path('log.txt')\ndef subject(): {call}.write(np.load('gains.npy'))"
    expected = compute_digest(source)
    (tmp_path / "log.txt").write_text("1")
    assert compute_digest(source) == expected


def test_environment_variable_that_code_reads_is_followed(monkeypatch):
    source = "def subject(): return os.environ.get('GAIN')"
    unset = compute_digest(source)
    monkeypatch.setenv("UNRELATED", "2")
    assert compute_digest(source) == unset
    monkeypatch.setenv("GAIN", "2")
    assert compute_digest(source) != unset


@pytest.mark.parametrize(
    "body", ["import tuned; return tuned.GAIN", "from tuned import GAIN; return GAIN"]
)
def test_module_imported_inside_a_function_is_followed(body, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    digests = []
    for gain in ("2", "2", "30"):
        (tmp_path / "tuned.py").write_text(f"GAIN = {gain}")
        digests.append(compute_digest(f"def subject(): {body}"))
        del sys.modules["tuned"]
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return a - b", "return b - a"),
        ("return a < b", "return a <= b"),
        ("return 0.0", "return -0.0"),
        ("if a:\n  a()\n  b()\n a()", "if a:\n  a()\n b()\n a()"),
        ("try:\n  a()\n  b()\n except: pass", "a()\n try:\n  b()\n except: pass"),
    ],
)
def test_changed_logic_changes_digest(before, after):
    assert compute_digest(f"def subject(a, b):\n {before}") != compute_digest(
        f"def subject(a, b):\n {after}"
    )


@pytest.mark.parametrize(
    "source", ["class subject:\n    gain: float = 2", "def subject():\n    class Note: pass"]
)
def test_class_location_is_ignored(source):
    assert compute_digest(source) == compute_digest("\n" * 300 + source, module="__main__")


def test_reformatting_keeps_digest():
    def compute_module_digest(source):
        return compute_value_version(compile(source, "file", "exec"))

    paths = [*ROOT.glob("examples/*.py"), *ROOT.glob("devdyn_agents/**/*.py")]
    sources = {path.name: path.read_text("utf-8") for path in paths}
    assert sources
    for name, source in sources.items():
        assert compute_module_digest(source) == compute_module_digest(
            ast.unparse(ast.parse(source))
        ), name


@pytest.mark.parametrize(
    "source",
    [
        "import gains\ndef subject(): return gains.GAIN",
        "from gains import GAIN\ndef subject(): return GAIN",
        "import tuning.gains\ndef subject(): return tuning.gains.GAIN",
        "import tuning.motors.gains\ndef subject(): return tuning.motors.gains.GAIN",
    ],
)
def test_lazy_import_equals_eager_import(source, tmp_path, monkeypatch):
    modules = "gains", "tuning", "tuning.gains", "tuning.motors", "tuning.motors.gains"
    for name in modules:
        (directory := tmp_path.joinpath(*name.split("."))).mkdir()
        (directory / "__init__.py").write_text("GAIN = 2")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        assert compute_digest("lazy " + source) == compute_digest(source)
    finally:
        for name in modules:
            sys.modules.pop(name, None)


@pytest.mark.parametrize("library", ["not_installed", "needs_a_screen"])
def test_failing_lazy_import_is_ignored(library, tmp_path, monkeypatch):
    (tmp_path / "needs_a_screen.py").write_text("raise RuntimeError")
    monkeypatch.syspath_prepend(tmp_path)
    source = f"lazy import {library}\ndef subject(): return {library}.plot(NUMBER)"
    assert compute_digest(source.replace("NUMBER", "2")) != compute_digest(
        source.replace("NUMBER", "3")
    )
