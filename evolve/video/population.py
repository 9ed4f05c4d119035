"""The frames of a population in one arena.

With one seed, robots that act differently draw different mazes, objects and rules for their later
rounds, so their own episodes cannot share a picture. Instead, each robot begins every round from
the task state that the fittest robot began it from, and keeps its own controller's state.
"""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import groupby
from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_agents import Policy
from devdyn_envs import DevDynError, TaskEnv
from devdyn_envs.common.events import EPISODE_END
from devdyn_envs.rendering.camera import WIDTH, FrameContent
from devdyn_envs.rendering.canvas import Surface, blit_centered
from devdyn_envs.rendering.frame_renderer import FrameRenderer
from devdyn_envs.rendering.palette import Colour, blend_colours
from devdyn_envs.rendering.sprites import HEADING_COUNT, create_member_sprite
from devdyn_envs.rendering.theme import Theme
from devdyn_envs.rendering.viewer import Viewer
from devdyn_envs.rendering.world import MIN_ROBOT_RADIUS, clamp_sprite_radius
from evolve.progress import Progress
from evolve.video.episode import RoundReader, estimate_frame_count, iterate_simulation_steps
from evolve.video.output import Recorder
from evolve.video.scoreboard import RoundOutcome, Scoreboard, render_colour_key

MAX_ROBOT_COUNT, MAX_POSE_COUNT = 4096, 4_000_000
"""A pose is stored for each robot in each frame, in 20 bytes."""
POSE_LENGTH = 5
"""The robot's x, y and heading, then its goal's x and y."""
COLOUR_COUNT = 5
GOAL_RADIUS, MAX_ROBOT_RADIUS = 3, 12
"""In pixels. Larger robots would hide one another."""


@contextmanager
def align_rounds(
    task_env: TaskEnv, round_starts: dict[float, tuple[np.ndarray, np.ndarray]], is_reference: bool
) -> Iterator[list[RoundOutcome]]:
    """Save the state and observation that begin each round, or replace them with the saved ones.

    This intercepts the task's own ``step``, so that wrappers transform the replaced observation.
    It yields a list that receives each round's outcome, which the replacement would overwrite.
    """
    original_step, sensor_count = task_env.step, task_env.task.sensors.count
    outcomes: list[RoundOutcome] = []
    reader = None

    def step(action: Any) -> tuple:
        nonlocal reader
        reader = reader or RoundReader(task_env)
        observation, reward, terminated, truncated, info = original_step(action)
        if "round_end" not in info:
            return observation, reward, terminated, truncated, info
        outcomes.extend(reader.read_new_outcomes())
        reader = None
        if not (terminated or truncated):
            memory, round_count = task_env._batch._memory, task_env.robot.rounds
            # The replay of a repeated action would enter the robot's own next round.
            if task_env._replays:
                task_env._replays.clear()
            if is_reference:
                round_starts[round_count] = memory.copy(), observation[:sensor_count].copy()
            elif round_count in round_starts:
                memory[:], observation[:sensor_count] = round_starts[round_count]
            else:
                truncated = True
        return observation, reward, terminated, truncated, info

    attributes = vars(task_env)
    previous_entry = {"step": attributes["step"]} if "step" in attributes else {}
    attributes["step"] = step
    try:
        yield outcomes
    finally:
        del attributes["step"]
        attributes.update(previous_entry)


class PopulationRecorder:
    """Runs each robot and stores its poses by round, then renders them in the first one's world."""

    def __init__(
        self, recorder: Recorder, env: gym.Env, policy: Policy, genomes: np.ndarray
    ) -> None:
        task_env = env.unwrapped
        if not (isinstance(task_env, TaskEnv) and task_env.task.has_pose()):
            raise DevDynError(
                f"env must be a DevDyn task with a pose to show a population, got {task_env}."
            )
        self._recorder, self._env, self._task_env = recorder, env, task_env
        self._policy, self._genomes = policy, genomes
        self._round_starts: dict[float, tuple[np.ndarray, np.ndarray]] = {}
        self.poses: defaultdict[int, dict[int, array]] = defaultdict(dict)
        """By round, then by robot, ``POSE_LENGTH`` values for each frame."""
        self.outcomes: defaultdict[int, list[RoundOutcome]] = defaultdict(list)
        self._pose_count = 0

    def _iterate_frames(self, index: int, handle_step: Callable[[float], None]) -> Generator[int]:
        """Run robot ``index``, and yield its round's index at each step that needs a frame."""
        recorder, policy = self._recorder, self._policy.with_genome(self._genomes[index])
        rewards = iterate_simulation_steps(self._env, policy, recorder.seed, recorder.options)
        with closing(rewards):
            handle_step(next(rewards))
            yield 0
            state, round_index, step = self._task_env.robot, 0, 0
            for reward in rewards:
                handle_step(reward)
                step += 1
                # The last round ends with the episode, and no other round begins.
                if state.rounds != round_index and not state.events & EPISODE_END:
                    round_index, step = int(state.rounds), 0
                if step % recorder.frame_interval == 0:
                    yield round_index
            if step % recorder.frame_interval:
                yield round_index

    def _check_pose_count(self, pose_count: int) -> None:
        if pose_count > MAX_POSE_COUNT:
            raise DevDynError(
                f"The robot count times the frame count must be at most {MAX_POSE_COUNT:,}, got "
                f"{pose_count:,} with count={len(self._genomes):,} and "
                f"every={self._recorder.frame_interval}. Decrease count or increase every."
            )

    def _check_estimated_size(self) -> None:
        if frame_count := estimate_frame_count(self._env, self._recorder.frame_interval):
            self._recorder.expect_frames(frame_count)
            self._check_pose_count(frame_count * len(self._genomes))

    def _run_robot(self, index: int) -> None:
        with (
            align_rounds(self._task_env, self._round_starts, index == 0) as outcomes,
            closing(self._iterate_frames(index, lambda _: None)) as round_indices,
        ):
            for round_index in round_indices:
                if not self._pose_count:
                    self._check_estimated_size()
                state = self._task_env.robot
                poses = self.poses[round_index].setdefault(index, array("f"))
                poses.extend((*state.pose(), *(state.goal() or (math.nan, math.nan))))
                self._pose_count += 1
                self._check_pose_count(self._pose_count)
        for round_index, outcome in enumerate(outcomes):
            self.outcomes[round_index].append(outcome)

    def run_robots(self) -> None:
        robot_count = len(self._genomes)
        with Progress("Robot", robot_count, self._recorder.show_progress) as progress:
            for index in range(robot_count):
                self._run_robot(index)
                if index == 0:
                    self._check_pose_count(self._pose_count * robot_count)
                progress.update(index + 1)

    def _count_frames(self, round_index: int) -> int:
        return max(map(len, self.poses[round_index].values()), default=0) // POSE_LENGTH

    def _combine_outcomes(self, round_index: int) -> RoundOutcome:
        outcomes = self.outcomes[round_index]
        success_count = sum(outcome.success_count for outcome in outcomes)
        return RoundOutcome(success_count, len(outcomes), outcomes[0].precedes_change)

    def generate_frames(self, label: str) -> Generator[np.ndarray]:
        """Yield the frames. A round lasts until its slowest robot has ended it."""
        recorder, task_env, theme = self._recorder, self._task_env, self._recorder.theme
        recorder.expect_frames(sum(map(self._count_frames, list(self.poses))))
        viewer = Viewer(task_env.task_id, task_env.robot)
        renderer = FrameRenderer(task_env.task_id, task_env.task.sensors, theme)
        scoreboard = Scoreboard(label, theme, "fittest's score")
        colours, total_reward, outcome_count = _list_rank_colours(theme), 0.0, 0
        colour_key, frame = render_colour_key(colours, WIDTH, theme), None

        def update_viewer(reward: float) -> None:
            nonlocal total_reward
            total_reward += reward
            viewer.update()

        def add_outcomes(end_index: int) -> None:
            nonlocal outcome_count
            while outcome_count < end_index and self.outcomes[outcome_count]:
                scoreboard.add_outcome(self._combine_outcomes(outcome_count))
                outcome_count += 1

        with (
            align_rounds(task_env, self._round_starts, is_reference=False),
            closing(self._iterate_frames(0, update_viewer)) as round_indices,
        ):
            samples = ((index, viewer.capture_content(), total_reward) for index in round_indices)
            for round_index, round_samples in groupby(samples, lambda sample: sample[0]):
                add_outcomes(round_index)
                # The first robot's last sample is repeated while slower robots finish the round.
                sample, remaining_samples = None, iter(round_samples)
                for frame_index in range(max(self._count_frames(round_index), 1)):
                    if frame is not None:
                        yield frame
                    _, content, score = sample = next(remaining_samples, sample)  # type: ignore[misc]
                    recorder.count_frame()
                    draw = partial(self._draw_robots, content, colours, round_index, frame_index)
                    frame = renderer.render_frame(content, draw)
                    frame = scoreboard.prepend_to_frame(np.vstack([frame, colour_key]), score)
        assert frame is not None
        add_outcomes(len(self.outcomes))
        scoreboard.draw(frame, total_reward, is_final=False)
        recorder.total_rewards.append(total_reward)
        yield frame

    def _draw_robots(
        self,
        content: FrameContent,
        colours: list[Colour],
        round_index: int,
        frame_index: int,
        surface: Surface,
    ) -> None:
        """Draw every robot but the first, with fitter ones on top, and any goal of its own."""
        viewport, robot, goal = content.viewport, content.scene.robot, content.scene.goal
        radius = clamp_sprite_radius(
            robot.radius * viewport.scale * robot.visible, MIN_ROBOT_RADIUS
        )
        radius = min(radius, MAX_ROBOT_RADIUS)
        for index, poses in reversed(self.poses[round_index].items()):
            if index == 0:
                continue
            start = min(frame_index * POSE_LENGTH, len(poses) - POSE_LENGTH)
            x, y, heading, goal_x, goal_y = poses[start : start + POSE_LENGTH]
            colour = colours[index * COLOUR_COUNT // len(self._genomes)]
            if goal and math.dist(goal[:2], (goal_x, goal_y)) * viewport.scale > 1:
                sprite = create_member_sprite(GOAL_RADIUS, None, colour)
                blit_centered(surface, sprite, viewport.to_pixel(goal_x, goal_y))
            heading_index = round(heading / math.tau * HEADING_COUNT) % HEADING_COUNT
            sprite = create_member_sprite(radius, heading_index if robot.wheeled else None, colour)
            blit_centered(surface, sprite, viewport.to_pixel(x, y))


def _list_rank_colours(theme: Theme) -> list[Colour]:
    """Return ``COLOUR_COUNT`` colours, from the fittest robots' to the least fit's."""
    return [
        theme.teal,
        blend_colours(theme.teal, theme.blue, 0.6),
        blend_colours(theme.blue, theme.pink, 0.3),
        blend_colours(theme.blue, theme.pink, 0.8),
        theme.coral,
    ]
