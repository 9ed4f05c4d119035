"""The time from a new process to its help text, first step, first generation or first video."""

import sys
import sysconfig
import tempfile
from pathlib import Path

from benchmarks.tables import Table, Target
from benchmarks.timing import T_MAZE, Options, run_subprocess, time_call
from devdyn_envs.core.task_names import shorten_env_id

FIRST_STEP_SCRIPT = """
import gymnasium, devdyn_envs
env = gymnasium.make({!r})
env.reset(seed=0)
env.step(env.action_space.sample())
"""
FIRST_GENERATION_SCRIPT = """
import os, evolve
evolve.run({!r}, {!r}, progress=False, callbacks=[lambda generation: os._exit(0)])
"""
FIRST_VIDEO_SCRIPT = f"""
import sys, evolve
evolve.record({T_MAZE!r}, path=sys.argv[1] + "/video.mp4", progress=False)
"""
WARM_TASKS = T_MAZE, "DevDyn-Discrimination-v0", "DevDyn-Foraging-v0"
COLD_PAIRS = (
    (T_MAZE, "plastic"),
    ("DevDyn-DoubleTMaze-v0", "growth-pruning"),
    ("DevDyn-MultipleDiscrimination-v0", "chemical"),
    ("DevDyn-Foraging-v0", "gru"),
)


def _measure_min_seconds(round_count: int, *command: object) -> float:
    return min(time_call(run_subprocess, *command)[0] for _ in range(round_count))


def _measure_cold_start(script: str) -> float:
    """Run ``script`` with an empty compile cache. Its argument is a temporary directory."""
    with tempfile.TemporaryDirectory() as directory:
        command = sys.executable, "-c", script, directory
        return time_call(run_subprocess, *command, DEVDYN_CACHE=directory)[0]


def measure_startup(options: Options) -> Table:
    round_count, case_count = options.get_round_count(5), 1 if options.quick else None
    executable = Path(sysconfig.get_path("scripts"), "devdyn")
    groups = {
        ("`devdyn --help`", 0.3): {"": _measure_min_seconds(round_count, executable, "--help")},
        # The first round fills the cache if it is cold.
        ("Import to first step, cache warm", 2): {
            shorten_env_id(task): _measure_min_seconds(
                2, sys.executable, "-c", FIRST_STEP_SCRIPT.format(task)
            )
            for task in WARM_TASKS[:case_count]
        },
        ("Import to the end of the first generation, cache cold", 5): {
            f"{shorten_env_id(task)}, {controller}": _measure_cold_start(
                FIRST_GENERATION_SCRIPT.format(task, controller)
            )
            for task, controller in COLD_PAIRS[:case_count]
        },
        ("Import to a video of the T maze's champion, cache cold", None): {
            "": _measure_cold_start(FIRST_VIDEO_SCRIPT)
        },
    }
    rows, targets = [], []
    for (description, limit), cases in groups.items():
        rows += [[description, *case] for case in cases.items()]
        case = max(cases, key=cases.__getitem__)
        label = f"{description}, slowest of {len(cases)} ({case})" if case else description
        targets.append(Target(label, cases[case], limit, " s", is_upper_bound=True))
    return Table(
        f"A new process, with the interpreter's start: best of {round_count} for the help, best of "
        "2 with the cache warm, and once with it cold.",
        ["What", "Case", "Seconds"],
        rows,
        targets,
    )
