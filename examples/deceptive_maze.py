"""A deceptive maze from a text grid, in which MAP-Elites beats the GA. Needs pyribs.

python examples/deceptive_maze.py --seeds 0 1 2 3 4
devdyn evolve Deceptive-v0 --plugin examples/deceptive_maze.py --optimizer map-elites
"""

import argparse
from pathlib import Path

import devdyn_envs
import evolve
from devdyn_envs import Range, like
from devdyn_envs.mazes import Grid, GridMazeSettings, GridMazeTask, Turns


class Deceptive(GridMazeTask):
    """Reach G. The fitness is progress in a straight line, which leads to the wall below it."""

    grid = Grid.parse(r"""
        GG.........\
        GG..........
        #######..O..
        ......#.....
        ......####..
        .........#..
        .........#..
        ..#####..#..
        .........#..
        S.....#.....
        ......#..../
    """)

    class Arguments(GridMazeSettings):
        cell_size: float = like(GridMazeSettings, "cell_size", 20.0)
        pace: float = like(GridMazeSettings, "pace", 4.0)
        # With nothing random, one episode gives a genome's fitness and its cell of the archive.
        radius: Range = like(GridMazeSettings, "radius", (5, 5))
        sensor_noise: float = like(GridMazeSettings, "sensor_noise", 0.0)
        motor_noise: float = like(GridMazeSettings, "motor_noise", 0.0)
        turns: Turns = like(GridMazeSettings, "turns", ("A",))

    def __init__(self, settings):
        super().__init__(settings)
        self.start_x, self.start_y = 0.5 * settings.cell_size, 1.5 * settings.cell_size

    def put_at_rest(self, x, y):
        """Start at the centre of S, facing up, in place of a random pose."""
        self.body.set_pose(self.start_x, self.start_y, 0.0)
        self.body.speed = 0.0


devdyn_envs.register("Deceptive-v0", Deceptive)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=float, default=6e6, help="the budget of each run")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--out", type=Path, default=Path("runs/deceptive"))
    options = parser.parse_args()

    for seed in options.seeds:
        # By default, MAP-Elites keeps the fittest genome for each final position.
        for optimizer in "ga", "map-elites":
            directory = options.out / f"{optimizer}-{seed}"
            result = evolve.run(
                "Deceptive-v0",
                "memoryless",
                optimizer=optimizer,
                seed=seed,
                max_steps=int(options.steps),
                out=directory,
                video=seed == options.seeds[0],
            )
            success = evolve.evaluate(result.champion, lifetimes=1).success_rate.mean
            print(f"{directory}: fitness {result.test_fitness:.2f}, success {success:.0f}")
