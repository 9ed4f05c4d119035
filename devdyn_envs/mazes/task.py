"""The task that runs a robot through a series of mazes."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from devdyn_envs.core.task import Trial
from devdyn_envs.kernel import (
    Floats,
    any_lane,
    floats,
    ints,
    lanes_in,
    many,
    masks,
    minimum,
    sqrt,
    where,
)
from devdyn_envs.mazes.geometry_tables import MazeTables, evaluate_coordinate
from devdyn_envs.mazes.order import MazeOrder
from devdyn_envs.mazes.region import Region
from devdyn_envs.mazes.settings import MazeSettings
from devdyn_envs.mazes.spec import Maze, SymbolicPoint
from devdyn_envs.mazes.validation import GATE_POSITION_JITTER
from devdyn_envs.rendering.scene import Area, Backdrop, Point, Scene, Zone
from devdyn_envs.wheeled.settings import TIME_STEP, count_steps
from devdyn_envs.wheeled.task import WheeledTask
from devdyn_envs.wheeled.walls import Wall

GOAL_RADIUS = 30.0
GATE_HEADING_JITTER = 0.2


class MazeTask(WheeledTask):
    """A task whose episode is a sequence of mazes. A subclass defines them in ``plans``.

    Each maze is scored by equations 8.25 to 8.27 of Balaam (2006).
    """

    Arguments = MazeSettings
    supports_goal_reward = True
    _required_hooks = ("plans",)
    _cold_members = (
        *("scenario", "scenery", "rounds", "successes", "goals"),
        *("_spec_index", "_dimension_values", "_scratch_region", "_total_score"),
    )

    def plans(self, settings: Any) -> dict[str, Maze]:
        """Define the task's mazes. This runs in Python, before ``__init__`` declares any state.

        Args:
            settings: The task's arguments, an instance of ``Arguments``.

        Returns:
            One ``Maze`` for each correct answer, keyed by the name that ``turns`` uses for it.
        """
        return {}

    def _get_maze_group(self, name: str) -> Hashable:
        """Return a key that is equal for the mazes that ``random_turns`` may interchange."""
        return None

    def __init__(self, settings: MazeSettings) -> None:
        """Validate the mazes of ``plans``, and declare the task's state.

        Args:
            settings: The task's arguments.

        Raises:
            PluginError: A maze specification is malformed.
            DevDynError: A maze's geometry is impossible, or ``turns`` names an unknown maze.
        """
        mazes = self.plans(settings)
        tables = MazeTables(mazes)
        wall_counts = tables.horizontal.shape[1], tables.vertical.shape[1]
        super().__init__(settings, "ray", 2, wall_counts, *tables.shape_counts)
        self._specs, self._tables = list(mazes.values()), tables
        self.trial = Trial(lifetimes=len(settings.turns))
        self._maze_count = settings.mazes
        self._unscored_maze_count = settings._count_unscored_mazes()
        self._maze_step_count = count_steps(settings.maze_time)
        self._bonus_per_goal = 250 / (self._maze_step_count * TIME_STEP)
        self._order = MazeOrder(settings, list(mazes), self._get_maze_group)
        self._is_goal_reward = settings.reward_mode == "goal"
        self._is_reward_observed = settings.observe_reward

        self._maze_index = ints()
        self._spec_index = ints()
        self._dimension_values = floats(len(tables.dimensions))
        self.last_step = floats()
        self._zones = many(Region(), tables.zones.shape[1])
        self._zone_is_left = masks(tables.zones.shape[1])
        self._gates = many(Region(), tables.gates.shape[1])
        self._scratch_region = Region()
        self._passed_goal_count = floats()
        self._total_score = floats()
        self._paid_score = floats()
        # Dense rewards use the goals of every specification, so that they reveal no answer.
        self._candidate_goals = floats(*tables.goals.shape[:3])
        self._passed_candidate_count = floats()
        self._initial_candidate_distance = floats()

    def begin(self, options: np.ndarray) -> None:
        self.draw_body()
        self._begin_maze()

    def _evaluate_coordinate(self, coefficients: np.ndarray) -> float:
        """Return the value of a coordinate for the current maze's dimensions."""
        return evaluate_coordinate(coefficients, self._dimension_values)

    def _evaluate_box(self, region: Region, box: np.ndarray) -> None:
        region.set_bounds(
            self._evaluate_coordinate(box[0]),
            self._evaluate_coordinate(box[1]),
            self._evaluate_coordinate(box[2]),
            self._evaluate_coordinate(box[3]),
        )

    def _build_walls(self, walls: list[Wall], table: np.ndarray, wall_count: int) -> None:
        for index in range(wall_count):
            position, start, end = table[index][0], table[index][1], table[index][2]
            walls[index].set_segment(
                self._evaluate_coordinate(position),
                self._evaluate_coordinate(start),
                self._evaluate_coordinate(end),
            )

    def _build_maze(self) -> None:
        tables, spec_index = self._tables, self._spec_index
        self.walls.remove_all()
        self._build_walls(
            self.walls.horizontal, tables.horizontal[spec_index], tables.wall_counts[spec_index][0]
        )
        self._build_walls(
            self.walls.vertical, tables.vertical[spec_index], tables.wall_counts[spec_index][1]
        )
        tables.shapes.build(self.walls, spec_index, self._dimension_values)  # type: ignore[arg-type]
        for index in range(len(self._zones)):
            self._zone_is_left[index] = tables.zone_is_left[spec_index][index]
            self._evaluate_box(self._zones[index], tables.zones[spec_index][index])
            if not self._order.shows_signal[self._maze_index]:
                self._zones[index].set_bounds(0.0, 0.0, 0.0, 0.0)
        for index in range(len(self._gates)):
            gate = tables.gates[spec_index][index]
            y = self._evaluate_coordinate(gate[2])
            self._gates[index].set_bounds(
                self._evaluate_coordinate(gate[0]), self._evaluate_coordinate(gate[1]), y, y
            )
        for candidate_index in range(len(tables.goals)):
            for goal_index in range(len(tables.goals[0])):
                for axis in range(2):
                    coordinate = self._evaluate_coordinate(
                        tables.goals[candidate_index][goal_index][axis]
                    )
                    self._candidate_goals[candidate_index][goal_index][axis] = coordinate

    def _begin_maze(self) -> None:
        random, start = self.random, self._scratch_region
        # Unused dimensions are sampled too, so the RNG position does not depend on the answer.
        for index in range(len(self._dimension_values)):
            self._dimension_values[index] = random.uniform(
                self._tables.ranges[index][0], self._tables.ranges[index][1]
            )
        self._spec_index = self._order.select_spec(
            self.scenario, self._maze_index, self._spec_index, random
        )
        self._build_maze()
        self._evaluate_box(start, self._tables.starts[self._spec_index])
        x = random.uniform(start.left, start.right)
        self.put_at_rest(x, random.uniform(start.bottom, start.top))
        self._hit_count = self._passed_goal_count = self._passed_candidate_count = 0.0
        self._update_goal()
        self._initial_candidate_distance = self._compute_candidate_distance()
        self.last_step = self.steps + self._maze_step_count
        self.scenery += 1

    def _update_goal(self) -> None:
        goal = self._candidate_goals[self._spec_index][int(self._passed_goal_count)]
        self.set_goal(goal[0], goal[1])

    def _get_last_goal_index(self) -> int:
        return len(self._candidate_goals[0]) - 1

    def sense(self) -> None:
        self.sense_walls()
        left = right = False
        for index in range(len(self._zones)):
            is_inside = self._zones[index].contains(self.body.x, self.body.y)
            left |= is_inside & self._zone_is_left[index]
            right |= is_inside & ~self._zone_is_left[index]
        self.sense_signals(left, right)

    def act(self, left: Floats, right: Floats) -> None:
        body, previous_y = self.body, self.body.y
        self.drive(left, right)
        for index in range(len(self._gates)):
            gate = self._gates[index]
            is_within_gate = (body.x > gate.left) & (body.x < gate.right)
            for lane in lanes_in(is_within_gate & (previous_y < gate.top) & (body.y >= gate.top)):
                self[lane]._recentre_robot(index)
        if self._get_last_goal_index():
            has_next_goal = self._passed_goal_count < self._get_last_goal_index()
            for lane in lanes_in(has_next_goal & (self.goal_distance() < GOAL_RADIUS)):
                self[lane]._on_goal_reached()
        for lane in lanes_in(self.steps == self.last_step):
            self[lane]._end_maze()

    def _recentre_robot(self, index: int) -> None:
        gate = self._gates[index]
        offset = self.random.uniform(-GATE_POSITION_JITTER, GATE_POSITION_JITTER)
        heading = self.random.uniform(-GATE_HEADING_JITTER, GATE_HEADING_JITTER)
        self.body.set_pose((gate.left + gate.right) / 2 + offset, self.body.y, heading)

    def _on_goal_reached(self) -> None:
        self._passed_goal_count += 1
        self._update_goal()

    def _end_maze(self) -> None:
        self._evaluate_box(self._scratch_region, self._tables.finishes[self._spec_index])
        self.end_round(self._scratch_region.contains(self.body.x, self.body.y))
        self.goals += self._passed_goal_count
        self._total_score += self._compute_maze_score(
            self._passed_goal_count, self._compute_progress()
        )
        if self._maze_index + 1 == self._maze_count:
            self.end_life(self._total_score)
        else:
            self._settle_maze()
            self._maze_index += 1
            self._begin_maze()

    def _settle_maze(self) -> None:
        """Correct the rewards to the true score, unless that reveals a later maze's answer."""
        if self._is_reward_observed and self._order.depends_on_earlier_mazes(self._maze_index + 1):
            self._paid_score = self._cumulative_reward
        else:
            self._paid_score = self._total_score

    def _compute_maze_score(self, passed_goal_count: Floats, progress: Floats) -> Floats:
        """Return the current maze's contribution to the episode's fitness."""
        score = self._bonus_per_goal * passed_goal_count + self.wall_penalty() * progress
        scored_maze_count = self._maze_count - self._unscored_maze_count
        return where(self._maze_index >= self._unscored_maze_count, score / scored_maze_count, 0.0)

    def _compute_candidate_distance(self) -> Floats:
        """Return the distance to the nearest next goal over all maze specifications."""
        min_squared_distance = 1e30
        for candidate_index in range(len(self._candidate_goals)):
            for goal_index in range(self._get_last_goal_index() + 1):
                goal = self._candidate_goals[candidate_index][goal_index]
                squared_distance = self.body.compute_squared_distance(goal[0], goal[1])
                min_squared_distance = where(
                    self._passed_candidate_count == goal_index,
                    minimum(squared_distance, min_squared_distance),
                    min_squared_distance,
                )
        return sqrt(min_squared_distance) + 1e-3

    def credit(self) -> Floats:
        """Return the completed mazes' rewards, plus the progress to the true or nearest goal."""
        if self._is_goal_reward:
            return self._paid_score + self._compute_maze_score(
                self._passed_goal_count, self._compute_progress()
            )
        min_distance = self._compute_candidate_distance()
        has_next_goal = self._passed_candidate_count < self._get_last_goal_index()
        has_reached = has_next_goal & (min_distance < GOAL_RADIUS)
        if any_lane(has_reached):
            self._passed_candidate_count += where(has_reached, 1.0, 0.0)
            min_distance = self._compute_candidate_distance()
            self._initial_candidate_distance = where(
                has_reached, min_distance, self._initial_candidate_distance
            )
        progress = 1.0 - min_distance / self._initial_candidate_distance
        return self._paid_score + self._compute_maze_score(self._passed_candidate_count, progress)

    def expected_steps(self) -> float:
        return self._maze_count * self._maze_step_count

    def backdrop(self) -> Backdrop:
        maze, values = self._specs[self._spec_index], [*self._dimension_values, 1.0]

        def evaluate_points(points: Sequence[SymbolicPoint]) -> tuple[Point, ...]:
            coordinates = self._tables.to_coefficients(points) @ values
            return tuple((x, y) for x, y in coordinates.tolist())

        zones = tuple(
            Zone(Area(zone.left, zone.bottom, zone.right, zone.top), signal.side)
            for zone, signal in zip(self._zones, maze.signals, strict=False)
            if zone.left < zone.right
        )
        floor = evaluate_points(maze.outline)
        obstacles = (*map(evaluate_points, maze.obstacles), *self.walls.get_outlines())
        gates = tuple((gate.left, gate.right, gate.top) for gate in self._gates)
        walls = self.walls.get_segments()
        return Backdrop(Area.around(floor), floor, walls, obstacles, zones, gates)

    def scene(self) -> Scene:
        scene = self._build_scene(
            GOAL_RADIUS if self._passed_goal_count < self._get_last_goal_index() else 0
        )
        x, y = scene.robot[:2]
        active_zones = tuple(index for index, zone in enumerate(self._zones) if zone.contains(x, y))
        counter = "Maze", f"{self._maze_index + 1} of {self._maze_count}"
        return scene._replace(lit_zones=active_zones, counter=counter)
