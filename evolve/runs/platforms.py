"""The hardware and libraries of a run, on which an optimiser's linear algebra depends."""

import platform
from functools import cache
from importlib.metadata import version
from typing import Any

from llvmlite.binding import get_host_cpu_name
from threadpoolctl import threadpool_info

DISTRIBUTIONS = ("devdyn", "numpy", "scipy", "numba", "llvmlite", "gymnasium", "deap", "cmaes")


@cache
def describe_platform() -> dict[str, Any]:
    """Return this process's CPU, BLAS kernel and library versions, as JSON values."""
    libraries = [info for info in threadpool_info() if info["user_api"] == "blas"]
    # SciPy's wheel loads a second BLAS, which the optimisers do not use.
    libraries = [info for info in libraries if "numpy" in info["filepath"]] or libraries
    return {
        "system": platform.system(),
        "cpu": f"{platform.machine()} {get_host_cpu_name()}",
        "blas": [
            {
                "library": info["internal_api"],
                "version": info["version"],
                "kernel": info.get("architecture"),
            }
            for info in libraries
        ],
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in DISTRIBUTIONS},
    }
