"""All reference cases. ``python -m regression.cases OUTPUT_FILE NAME...`` computes some."""

import json
import os
import subprocess
import sys
from pathlib import Path

from regression import controller_cases, env_cases, file_cases, run_cases
from regression.digests import read_json

CASES = env_cases.CASES | controller_cases.CASES | run_cases.CASES | file_cases.CASES
"""Functions that return a dict of JSON values, by case name."""
REFERENCES_PATH = Path(__file__).with_name("references.json")

PINNED_CPU_VARIABLES = {"OPENBLAS_CORETYPE": "Haswell", "NPY_ENABLE_CPU_FEATURES": "X86_V3"}
"""Select the AVX2 code of OpenBLAS and NumPy. Both libraries read these only when they load."""
SUBPROCESS_CASES = [
    # CMA-ES amplifies the last bits of BLAS, LAPACK and exp, which vary with the CPU.
    *(
        name
        for name in CASES
        if name.startswith(("run/", "file/"))
        and name.rpartition("/")[2].startswith(run_cases.CMA_OPTIMIZERS)
    ),
    # This registers a task, which would leak into the tests that iterate over the registry.
    "file/champion/custom-task",
]


def run_pinned_module(module_name, *arguments):
    """Run a module of this package in a subprocess that has ``PINNED_CPU_VARIABLES``."""
    variables = os.environ | PINNED_CPU_VARIABLES
    # NumPy refuses to load if both of its variables are set.
    variables.pop("NPY_DISABLE_CPU_FEATURES", None)
    command = [sys.executable, "-m", f"regression.{module_name}", *arguments]
    subprocess.run(command, cwd=Path(__file__).parents[1], env=variables, check=True, timeout=1800)


def compute_in_subprocess(case_names):
    with run_cases.create_temporary_directory() as directory:
        run_pinned_module("cases", directory / "results.json", *case_names)
        return read_json(directory / "results.json")


if __name__ == "__main__":
    output_file, *case_names = sys.argv[1:]
    Path(output_file).write_text(json.dumps({name: CASES[name]() for name in case_names}), "utf-8")
