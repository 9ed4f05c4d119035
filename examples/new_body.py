"""A body that is not a wheeled robot: a two-joint arm that reaches for a target.

python examples/new_body.py
devdyn evolve Arm-v0 --plugin examples/new_body.py --controller memoryless --optimizer cma-es
devdyn play Arm-v0 --plugin examples/new_body.py --speed 1
"""

import argparse
import math
from pathlib import Path

import devdyn_envs
import evolve
from devdyn_envs import ContinuousActions, SensorLayout, Task, TaskSettings, Trial, setting
from devdyn_envs.kernel import clip, floats, lanes_in, sin_cos, sqrt
from devdyn_envs.rendering.scene import Area, Backdrop, Line, Marker, Robot, Scene

EPISODE_STEPS, TIME_STEP = 100, 0.1
LINK_LENGTH, TARGET_RADIUS = 50.0, 8.0
MAX_BEND = 3.0


class Arm(Task):
    """Put the hand on the target. The fitness is the mean closeness: 1 on it, 0.5 at its edge."""

    class Arguments(TaskSettings):
        joint_speed: float = setting(1.5, "The top speed of a joint, in radians per second.", 0, 10)
        sensor_range: float = setting(50.0, "The offset at which a reading saturates.", 1, 1000)

    action_spec = ContinuousActions("shoulder", "elbow")
    trial = Trial(lifetimes=8)
    generations = 200

    def __init__(self, settings):
        names = "target_ahead", "target_right", "elbow_bend"
        super().__init__(settings, SensorLayout.from_names(*names, time_step=TIME_STEP))
        self.max_rotation = settings.joint_speed * TIME_STEP
        self.sensor_scale = 0.5 / settings.sensor_range
        self.shoulder_angle = floats()  # Clockwise from up.
        self.elbow_angle = floats()  # Clockwise from the upper arm.
        self.target_x = floats()
        self.target_y = floats()
        self.total_closeness = floats()

    # These methods run for one robot, and can use ordinary control flow.

    def begin(self, options):
        self.shoulder_angle = self.random.uniform(-math.pi, math.pi)
        self.elbow_angle = self.random.uniform(0.0, MAX_BEND)
        sin, cos = sin_cos(self.random.uniform(-math.pi, math.pi))
        distance = self.random.uniform(0.6, 1.9) * LINK_LENGTH
        self.target_x, self.target_y = distance * sin, distance * cos

    def finish_episode(self):
        self.end_round(self.compute_distance() < TARGET_RADIUS)
        self.end_life(self.credit())

    # These methods run for a block of robots, so `lanes_in` and `clip` replace `if`.

    def sense(self):
        # The target's offset from the hand, in the frame of the line from shoulder to hand.
        x, y = self.position()
        dx, dy = self.target_x - x, self.target_y - y
        sin, cos = sin_cos(self.shoulder_angle + self.elbow_angle / 2)
        index, scale = self.sensor_index, self.sensor_scale
        self.observation[index.target_ahead] = clip(0.5 + scale * (dx * sin + dy * cos), 0.0, 1.0)
        self.observation[index.target_right] = clip(0.5 + scale * (dx * cos - dy * sin), 0.0, 1.0)
        self.observation[index.elbow_bend] = self.elbow_angle / MAX_BEND

    def act(self, shoulder, elbow):
        self.shoulder_angle += self.max_rotation * (2 * shoulder - 1)
        bend = self.elbow_angle + self.max_rotation * (2 * elbow - 1)
        self.elbow_angle = clip(bend, 0.0, MAX_BEND)
        self.total_closeness += TARGET_RADIUS / (TARGET_RADIUS + self.compute_distance())
        for lane in lanes_in(self.steps == EPISODE_STEPS):
            self[lane].finish_episode()

    def credit(self):
        return self.total_closeness / EPISODE_STEPS

    # Code without branches serves one robot and a block alike.

    def compute_elbow_position(self):
        sin, cos = sin_cos(self.shoulder_angle)
        return LINK_LENGTH * sin, LINK_LENGTH * cos

    def position(self):
        x, y = self.compute_elbow_position()
        sin, cos = sin_cos(self.shoulder_angle + self.elbow_angle)
        return x + LINK_LENGTH * sin, y + LINK_LENGTH * cos

    def compute_distance(self):
        x, y = self.position()
        dx, dy = self.target_x - x, self.target_y - y
        return sqrt(dx * dx + dy * dy)

    # These methods are ordinary Python.

    def goal(self):
        return self.target_x, self.target_y

    def backdrop(self):
        reach = 2 * LINK_LENGTH
        return Backdrop(Area(-reach, -reach, reach, reach))

    def scene(self):
        elbow, hand = self.compute_elbow_position(), self.position()
        return Scene(
            Robot(*self.pose(), radius=0, visible=False),
            lines=(Line((0, 0), elbow, "slategray", 6), Line(elbow, hand, "silver", 4)),
            markers=(
                Marker(*self.goal(), TARGET_RADIUS, "lightgreen", "ring"),
                Marker(0, 0, 6, "steelblue", "square"),
                Marker(*hand, 4, "gold"),
            ),
        )


devdyn_envs.register("Arm-v0", Arm)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--generations", type=int, default=Arm.generations)
    parser.add_argument("--out", type=Path, default=Path("runs/arm"))
    options = parser.parse_args()

    devdyn_envs.check_task(Arm)
    result = evolve.run(
        "Arm-v0", "memoryless", optimizer="cma-es", generations=options.generations, out=options.out
    )
    print(evolve.evaluate(result.champion))
    print("Video:", evolve.record(result.champion, path=options.out / "arm.mp4").path)
