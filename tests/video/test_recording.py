"""``evolve.record``, tested by decoding its output."""

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence
from support.evolve_plugins import Target
from support.evolve_runs import TMAZE, read_files, run_tiny_evolution

import evolve
from devdyn_envs import DevDynError

BLACK_FRAME = np.zeros((8, 8, 3), np.uint8)


def decode_video(path):
    if path.suffix.lower() == ".gif":
        with Image.open(path) as gif:
            return np.array([frame.convert("RGB") for frame in ImageSequence.Iterator(gif)], int)
    reader = imageio_ffmpeg.read_frames(str(path))
    width, height = next(reader)["size"]
    return np.array([np.frombuffer(raw, np.uint8).reshape(height, width, 3) for raw in reader], int)


@pytest.mark.parametrize("name", ["a.mp4", "a.gif", "new/-it's 100%d: é.MP4", "new/-%d,x.GIF"])
def test_decoded_frames_keep_order_and_colour(name, tmp_path):
    video = evolve.record(
        "random", Target(render_mode="rgb_array"), tmp_path / name, scoreboard=False
    )
    frames = decode_video(video.path)
    assert frames.shape == ((4, 31, 45, 3) if name.lower().endswith("gif") else (4, 32, 46, 3))
    assert np.abs(frames[:, 10, 10] - [(60 * step, 40, 200) for step in range(4)]).max() <= 6
    assert list(video.path.parent.iterdir()) == [video.path]
    assert "base64" in video._repr_html_()


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_video_matches_rendered_episode(name, tmp_path):
    policy, options = run_tiny_evolution().champion, {"scenario": 2}
    settings = {"seed": 3, "options": options, "every": 50, "network": False, "scoreboard": False}
    video = evolve.record(policy, path=tmp_path / name, **settings)

    env = gym.make(TMAZE, render_mode="rgb_array", **policy.origin.env_args)
    observation, _ = env.reset(seed=3, options=options)
    policy.reset(seed=3)
    expected = [env.render()]
    for step in range(1, 121):
        observation, *_, info = env.step(policy.act(observation))
        expected += [env.render()] if step in (50, 100, 120) else []
    errors = np.array(
        [np.abs(frame - expected).mean((1, 2, 3)) for frame in decode_video(video.path)]
    )
    assert errors.argmin(axis=1).tolist() == [0, 1, 2, 3] and errors.diagonal().max() < 3
    assert video.frames == 4 and video.total_reward == pytest.approx(info["fitness"])


def test_network_is_shown_for_env_without_render_mode(tmp_path):
    policy, env = run_tiny_evolution().champion, gym.make(TMAZE, maze_time=2)
    with_network, without_network = (
        decode_video(
            evolve.record(policy, env, tmp_path / "a.mp4", every=99, network=show_network).path
        )
        for show_network in (True, False)
    )
    assert with_network.shape[2] > without_network.shape[2] and without_network.std() > 10


@pytest.mark.parametrize(
    ("frames", "expected_error"),
    [
        ([None], "RGB array"),
        ([np.zeros((8, 8, 4), np.uint8)], "RGB array"),
        ([BLACK_FRAME, BLACK_FRAME / 255], "float64"),
        ([BLACK_FRAME, BLACK_FRAME[:4]], "frames of one shape"),
    ],
)
def test_invalid_frames_are_rejected_and_existing_file_is_preserved(
    frames, expected_error, tmp_path
):
    (tmp_path / "a.mp4").write_bytes(b"old")
    with pytest.raises(DevDynError, match=expected_error):
        evolve.record("random", Target(render_mode="rgb_array", frames=frames), tmp_path / "a.mp4")
    assert read_files(tmp_path) == {"a.mp4": b"old"}


def test_unrecordable_run_is_rejected_before_writing(tmp_path):
    with pytest.raises(DevDynError, match="needs out="):
        run_tiny_evolution(video=True)
    with pytest.raises(DevDynError, match="rgb_array"):
        run_tiny_evolution(Target(), out=tmp_path, video=True)
    assert not read_files(tmp_path)
