"""A new task: stay close to a moving light.

python examples/new_task.py
devdyn evolve Pursuit-v0 --plugin examples/new_task.py -e light_speed=0.6
"""

import argparse
import math
from pathlib import Path

import devdyn_envs
import evolve
from devdyn_envs import Trial, like, setting
from devdyn_envs.kernel import floats, lanes_in, maximum
from devdyn_envs.wheeled import WheeledSettings, WheeledTask

EPISODE_STEPS, STEPS_PER_COURSE = 600, 100
SUCCESS_DISTANCE, MAX_DISTANCE = 30.0, 100.0


class Pursuit(WheeledTask):
    """Follow a moving light. The fitness is the mean closeness: 1 on the light, 0 from 100 away."""

    class Arguments(WheeledSettings):
        sensor_count: int = like(WheeledSettings, "sensor_count", 2)
        sensor_range: float = like(WheeledSettings, "sensor_range", 200.0)
        light_speed: float = setting(0.4, "How far the light moves in a step.", 0, 2)

    trial = Trial(lifetimes=5)
    generations = 300
    mirror_symmetric = True  # Controllers can use one gene for each mirrored pair.

    def __init__(self, settings):
        super().__init__(settings, sensor_kind="goal")
        self.light_speed = settings.light_speed  # A number is shared by all the robots.
        self.light_dx = floats()  # floats() declares per-robot state, initially 0.
        self.light_dy = floats()
        self.next_turn_step = floats()
        self.total_closeness = floats()

    # These methods run for one robot, and can use ordinary control flow.

    def begin(self, options):
        self.draw_body()
        self.put_at_rest(0.0, 0.0)
        self.set_goal(0.0, 60.0)
        self.change_course()

    def change_course(self):
        bearing = self.random.uniform(0.0, math.tau)
        self.light_dx = self.light_speed * math.sin(bearing)
        self.light_dy = self.light_speed * math.cos(bearing)
        self.next_turn_step += STEPS_PER_COURSE

    def finish_episode(self):
        self.end_round(self.goal_distance() < SUCCESS_DISTANCE)
        self.end_life(self.credit())

    # These methods run for a block of robots, so `lanes_in` and `maximum` replace `if`.

    def sense(self):
        self.sense_goal()

    def act(self, left, right):
        self.drive(left, right)
        self.goal_x += self.light_dx
        self.goal_y += self.light_dy
        self.total_closeness += maximum(1.0 - self.goal_distance() / MAX_DISTANCE, 0.0)
        for lane in lanes_in(self.steps == self.next_turn_step):
            self[lane].change_course()
        for lane in lanes_in(self.steps == EPISODE_STEPS):
            self[lane].finish_episode()

    def credit(self):
        """Return the cumulative fitness. Each step's reward is its increase."""
        return self.total_closeness / EPISODE_STEPS


devdyn_envs.register("Pursuit-v0", Pursuit)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--generations", type=int, default=Pursuit.generations)
    parser.add_argument("--out", type=Path, default=Path("runs/pursuit"))
    options = parser.parse_args()

    devdyn_envs.check_task(Pursuit)
    result = evolve.run("Pursuit-v0", "plastic", generations=options.generations, out=options.out)
    print(evolve.evaluate(result.champion))
    print("Video:", evolve.record(result.champion, path=options.out / "pursuit.mp4").path)
