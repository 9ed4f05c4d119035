"""A new maze, defined as data: at a crossroads, follow the signal, or go straight on without one.

python examples/new_maze.py
devdyn evolve Crossroads-v0 --plugin examples/new_maze.py
"""

import argparse
from pathlib import Path

import devdyn_envs
import evolve
from devdyn_envs import like
from devdyn_envs.mazes import Box, Gate, Maze, MazeSettings, MazeTask, Signal, Turns, dimension

# Sampled for each maze. The junction is at (0, 0), and the robot starts at the bottom of the stem.
half_width = dimension("width", 25, 35) / 2
stem_length = dimension("stem", 110, 130)
arm_length = dimension("arm", 90, 110)

EAST_SIDE = [
    (half_width, -stem_length),
    (half_width, -half_width),
    (arm_length, -half_width),
    (arm_length, half_width),
    (half_width, half_width),
    (half_width, arm_length),
]
OUTLINE = EAST_SIDE + [(-x, y) for x, y in reversed(EAST_SIDE)]
SIGNAL_ZONE = Box(-half_width, half_width, -0.8 * stem_length, -0.4 * stem_length)


def create_maze(goal, finish, signals):
    return Maze(
        outline=OUTLINE,
        start=Box(-5, 5, 10 - stem_length, 20 - stem_length),
        goals=[goal],
        finish=finish,
        signals=[Signal(SIGNAL_ZONE, side) for side in signals],
        # The gate re-centres the robot, so only its controller can store the signal.
        gates=[Gate(-half_width, half_width, -0.3 * stem_length)],
    )


class Crossroads(MazeTask):
    """Turn to the side of the signal, or go straight on if there was none."""

    class Arguments(MazeSettings):
        mazes: int = like(MazeSettings, "mazes", 3)
        turns: Turns = like(MazeSettings, "turns", ("LSR", "RSL", "SLR", "RLS"))

    generations = 5000
    mirror_symmetric = True  # Controllers can use one gene for each mirrored pair.

    def plans(self, settings):
        return {
            "L": create_maze(
                (half_width - arm_length, 0),
                Box(-arm_length, -half_width, -half_width, half_width),
                ["left"],
            ),
            "R": create_maze(
                (arm_length - half_width, 0),
                Box(half_width, arm_length, -half_width, half_width),
                ["right"],
            ),
            "S": create_maze(
                (0, arm_length - half_width),
                Box(-half_width, half_width, half_width, arm_length),
                [],
            ),
        }


devdyn_envs.register("Crossroads-v0", Crossroads)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--generations", type=int, default=Crossroads.generations)
    parser.add_argument("--out", type=Path, default=Path("runs/crossroads"))
    options = parser.parse_args()

    result = evolve.run(
        "Crossroads-v0", "plastic", generations=options.generations, out=options.out
    )
    print(evolve.evaluate(result.champion))
    print("Video:", evolve.record(result.champion, path=options.out / "crossroads.mp4").path)
