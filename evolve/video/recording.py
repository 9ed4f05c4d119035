"""``evolve.record``: a video of one policy, or of several side by side."""

import tempfile
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_envs import DevDynError
from devdyn_envs.common.validation import validate_flag
from evolve.interrupts import guard_interrupts
from evolve.progress import Progress
from evolve.rollouts.resolution import PolicySource
from evolve.video.comparison import (
    list_default_labels,
    list_policy_sources,
    open_policies_and_envs,
    validate_labels,
)
from evolve.video.episode import generate_episode_frames
from evolve.video.output import Recorder, Video
lazy from evolve.video.grid import FrameSpool, generate_grid_frames

MAX_DEFAULT_NETWORK_COUNT = 4


@guard_interrupts()
def record(
    policy: PolicySource | Sequence[PolicySource],
    env: str | gym.Env | Sequence[str | gym.Env] | None = None,
    path: str | Path | None = None,
    *,
    labels: Sequence[str] | None = None,
    caption: str = "",
    theme: str | None = None,
    seed: int = 0,
    options: dict[str, Any] | None = None,
    every: int | None = None,
    network: bool | None = None,
    scoreboard: bool = True,
    env_args: dict[str, Any] | None = None,
    progress: bool = True,
) -> Video:
    """Record one episode as an MP4 or GIF video, of one policy or of several side by side.

    Args:
        policy: A policy, a result, a path or a task name, as for ``evolve.evaluate``, or a list of
            up to 16. Each gets the same ``seed`` and ``options``.
        env: An env or its id, or a list with one for each policy. Defaults to the env that the
            policies were evolved in.
        path: The file to write, ending in ``.mp4`` or ``.gif``. Defaults to the first of
            ``robot.mp4``, ``robot-2.mp4`` and so on that does not exist.
        labels: A text for each policy. Defaults to the name of its path or of its controller.
        caption: A text under the video.
        theme: ``"dark"``, or ``"light"`` for print. Defaults to the env's, which is dark.
        seed: The seed for the env's and the policy's ``reset``.
        options: The options for the env's ``reset``, such as ``{"scenario": 2}``.
        every: The simulation step count between frames. The default plays at the env's
            ``render_fps``.
        network: Whether to draw each controller's network, if it has one, beside the env. The
            default is to draw them for up to four policies.
        scoreboard: Whether to show the label, the score and each round's outcome above the env.
        env_args: Arguments for ``gymnasium.make``, if ``env`` is not an env instance.
        progress: Whether to show progress on standard error.

    Returns:
        An object with the video's ``path``, its count of ``frames``, the ``total_rewards`` of the
        policies, and their mean, ``total_reward``.

    Raises:
        DevDynError: If an argument is invalid, the policies evolved in different worlds, the
            episodes have over 200,000 frames in all, the env does not render RGB arrays of one
            shape, or ffmpeg fails. An existing file at ``path`` is then unchanged.
    """
    recorder = Recorder(path, seed, options, every, caption, theme, progress)
    sources, scoreboard = list_policy_sources(policy), validate_flag("scoreboard", scoreboard)
    show_network = len(sources) <= MAX_DEFAULT_NETWORK_COUNT
    if network is not None:
        show_network = validate_flag("network", network)
    if labels is not None:
        labels = validate_labels(labels, len(sources))
        if not scoreboard:
            raise DevDynError(f"labels must be None with scoreboard=False, got {labels!r:.200}.")
    with (
        open_policies_and_envs(sources, env, env_args) as pairs,
        recorder.open(pairs[0][1], "robot") as video,
    ):
        episodes = []
        labels = labels or list_default_labels(sources, [pair[0] for pair in pairs])
        for index, (resolved_policy, resolved_env) in enumerate(pairs):
            episodes.append(
                generate_episode_frames(
                    recorder,
                    resolved_policy,
                    resolved_env,
                    labels[index] if scoreboard else None,
                    show_network,
                    len(pairs) - index,
                )
            )
        if len(episodes) == 1:
            recorder.write(episodes[0])
        else:
            recorder.write(_generate_comparison_frames(recorder, episodes), is_grid=True)
    return video


def _generate_comparison_frames(
    recorder: Recorder, episodes: list[Generator[np.ndarray]]
) -> Generator[np.ndarray]:
    with ExitStack() as stack:
        spools = []
        for frames in episodes:
            file: Any = stack.enter_context(tempfile.TemporaryFile())
            with closing(frames):
                spools.append(FrameSpool(file, frames, recorder.theme))
        recorder.finish_progress()
        frame_count = max(spool.frame_count for spool in spools)
        with Progress("Encoding frame", frame_count, recorder.show_progress) as progress:
            for index, frame in enumerate(generate_grid_frames(spools, recorder.theme), 1):
                yield frame
                progress.update(index)
