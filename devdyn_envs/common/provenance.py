"""Classification of modules as built-in (part of DevDyn), toolchain or user code."""

import inspect
import os
import sys

TOOLCHAIN_PACKAGES = ("numpy", "numba")
STANDARD_LIBRARY_DIRECTORY = os.path.dirname(inspect.__file__)


def is_builtin_module(module: str | None) -> bool:
    """Return whether the imported module named ``module`` is part of DevDyn.

    Each DevDyn package declares ``__devdyn_builtin__ = True`` in its ``__init__.py``. An attribute
    needs no import, whereas a registration call would load NumPy with ``devdyn_envs``.
    """
    package = sys.modules.get((module or "").partition(".")[0])
    # A static lookup does not run the ``__getattr__`` of a user's module.
    return inspect.getattr_static(package, "__devdyn_builtin__", False) is True


def is_toolchain_module(module: str | None) -> bool:
    """Return whether ``module`` belongs to Python, NumPy or Numba, whose versions identify it."""
    package = (module or "").partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in TOOLCHAIN_PACKAGES
    # A user's module, such as wave.py, can shadow one of the standard library.
    file = inspect.getattr_static(sys.modules.get(package), "__file__", None) or ""
    return not file.endswith(".py") or file.startswith(STANDARD_LIBRARY_DIRECTORY)
