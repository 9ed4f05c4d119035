"""Module provenance, settings errors, and the boundary of the Numba dependency."""

import ast
import sys
from pathlib import Path
from types import ModuleType

import pytest

import devdyn_agents
import devdyn_envs
import evolve
from devdyn_envs import DevDynError, Settings, like, setting
from devdyn_envs.common.provenance import is_builtin_module

PACKAGES = devdyn_envs, devdyn_agents, evolve


@pytest.mark.parametrize("package", PACKAGES)
def test_package_is_builtin_by_declaration(package, monkeypatch):
    assert is_builtin_module(f"{package.__name__}.module")
    user_module = ModuleType(package.__name__)
    user_module.__getattr__ = lambda name: True
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, package.__name__, user_module)
        assert not is_builtin_module(package.__name__)


def test_only_backends_import_numba():
    importers = set()
    for package in PACKAGES:
        for path in Path(package.__file__).parent.rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    modules = (getattr(node, "module", None) or alias.name for alias in node.names)
                    if any(module.partition(".")[0] == "numba" for module in modules):
                        importers.add(path)
    backends_directory = Path(devdyn_envs.__file__).parent / "kernel" / "backends"
    assert importers
    assert not [path for path in importers if not path.is_relative_to(backends_directory)]


class ExampleSettings(Settings):
    label: str
    size: int = setting(1, "The size.", low=1)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, "label: it is missing."),
        ({"label": 5}, "label=5: it should be a valid string."),
        ({"label": "a", "size": 0}, "size=0: it should be greater than or equal to 1."),
    ],
)
def test_settings_error_names_field_value_and_constraint(values, expected):
    with pytest.raises(DevDynError) as error_info:
        ExampleSettings.parse("example", values)
    assert str(error_info.value) == f"Invalid example argument {expected}"


def test_like_rejects_unknown_field():
    with pytest.raises(DevDynError, match=r"field 'sise'\. Did you mean 'size'"):
        like(ExampleSettings, "sise", 2)
