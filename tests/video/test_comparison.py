"""Several policies side by side, the scoreboard and users' texts."""

import tracemalloc

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image
from support.evolve_plugins import Target
from support.evolve_runs import TMAZE, run_tiny_evolution

import devdyn_agents
import evolve
from devdyn_envs import DevDynError, TaskEnv
from devdyn_envs.rendering import palette
from devdyn_envs.rendering.text import measure_text, split_into_runs, wrap_text
from devdyn_envs.rendering.theme import DARK
from evolve.video import output
from evolve.video.comparison import list_default_labels
from evolve.video.episode import has_network
from evolve.video.scoreboard import HEIGHT, RoundOutcome, Scoreboard
from evolve.video.yuv import convert_to_yuv

SHORT_ARGS = {"mazes": 2, "maze_time": 6}


class Spinner:
    """A policy with state, in the interface of Stable-Baselines3."""

    def predict(self, observation, state, deterministic):
        state = (state or 0) + 1
        return np.array([1, np.cos(state)]), state


class Pause(gym.Wrapper):
    """Ends an episode when the left motor stops."""

    def step(self, action):
        observation, reward, terminated, _, info = self.env.step(action)
        return observation, reward, terminated, action[0] == 0, info


def count_marks(frame, colour):
    """Return the number of marks of ``colour`` in the scoreboard's row of rounds."""
    return int((np.diff((frame[48] == colour).all(axis=1).astype(int)) == 1).sum())


def test_each_tile_equals_single_video_and_holds_its_last_frame(videos):
    env, spinner = Pause(gym.make(TMAZE, **SHORT_ARGS)), Spinner()
    policies = [spinner, lambda _: [float(env.unwrapped.robot.steps < 9), 1], "scripted", spinner]
    labels = list("abcd")
    singles = [
        evolve.record(policy, env, labels=[label], seed=3, every=4)
        for policy, label in zip(policies, labels, strict=True)
    ]
    video = evolve.record(policies, env, labels=labels, seed=3, every=4)
    assert [single.frames for single in singles] == [7, 4, 7, 7] and video.frames == 7
    assert video.total_rewards == [single.total_reward for single in singles]
    for index, frames in enumerate(videos[:4]):
        top, left = index // 2 * (544 + 8), index % 2 * (640 + 8)
        for frame_index, grid in enumerate(videos[4]):
            expected = frames[min(frame_index, len(frames) - 1)]
            assert np.array_equal(grid[top : top + 544, left : left + 640], expected)


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_grid_of_odd_sized_frames_is_encoded(name, tmp_path):
    env = Target(render_mode="rgb_array")
    video = evolve.record(["random"] * 3, env, tmp_path / name, scoreboard=False)
    reader = imageio_ffmpeg.read_frames(str(video.path))
    width, height = next(reader)["size"]
    frames = np.array([np.frombuffer(raw, np.uint8).reshape(height, width, 3) for raw in reader])
    expected = [[(60 * step, 40, 200)] * 3 for step in range(4)]
    assert np.abs(frames[:4, 10, 20::56] - np.array(expected)).max() <= 8


def test_incremental_yuv_conversion_matches_pillow():
    rng = np.random.default_rng(0)
    frames = [rng.integers(0, 256, (300, 240, 3), np.uint8)]
    for _ in range(3):
        frames.append(np.where(rng.random((300, 240, 3)) < 0.002, 0, frames[-1]))
    frames.append(frames[-1])
    for frame, planes in zip(frames, convert_to_yuv(frames), strict=True):
        full_range = np.asarray(Image.fromarray(frame).convert("YCbCr"), float).transpose(2, 0, 1)
        luma = 16 + full_range[0] * 219 / 255
        chroma = 128 + (full_range[1:].reshape(2, 150, 2, 120, 2).mean((2, 4)) - 128) * 224 / 255
        assert np.abs(planes - np.concatenate([luma.ravel(), chroma.ravel()])).max() < 2


def test_policy_without_origin_runs_in_champions_world(videos):
    champion = run_tiny_evolution().champion
    video = evolve.record(["scripted", champion], every=60)
    expected = evolve.record("scripted", TMAZE, env_args={"maze_time": 15}, every=60)
    assert video.frames == 3 and video.total_rewards[0] == expected.total_reward


def test_different_worlds_need_env_args_or_env_list(videos):
    first = run_tiny_evolution().champion
    second = run_tiny_evolution(env_args={"maze_time": 5}).champion
    with pytest.raises(DevDynError, match=r"maze_time=15.* policy 1 with maze_time=5"):
        evolve.record([first, second])
    with pytest.raises(DevDynError, match="must share a task"):
        evolve.record([first, "Discrimination"])
    assert evolve.record([first, second], env_args={"maze_time": 10}, every=40).frames == 3
    assert evolve.record([first, second], [TMAZE, TMAZE], every=40).frames == 4


def test_env_list_allows_another_action_interface(videos):
    envs = [TaskEnv(TMAZE, **SHORT_ARGS, action_repeat=repeat) for repeat in (1, 5)]
    evolve.record([lambda _: [1, 0.5]] * 2, envs, every=3, scoreboard=False)
    assert all(np.array_equal(grid[:, :640], grid[:, 648:]) for grid in videos[0])


@pytest.mark.parametrize(
    ("policy", "arguments", "message"),
    [
        ([], {}, "list of 1 to 16, got 0"),
        (["random"] * 17, {}, "list of 1 to 16, got 17"),
        (["random"] * 2, {"labels": ["a"]}, "each of the 2 policies"),
        (["random"] * 2, {"labels": "ab"}, "got 'ab'"),
        (["random"] * 2, {"labels": ["a", 2]}, "one string"),
        (["random"] * 2, {"env": [TMAZE]}, "env must be one env"),
        (["random", 3], {}, "A policy must be"),
        ("random", {"labels": ["a"], "scoreboard": False}, "labels must be None"),
        ("random", {"caption": None}, "caption must be a string"),
        ("random", {"theme": "lite"}, "light"),
        (["random"] * 3, {"env_args": {"maze_time": 10_000}, "every": 1}, "got 240,003"),
    ],
)
def test_invalid_argument_is_rejected_before_any_step(
    policy, arguments, message, videos, monkeypatch
):
    monkeypatch.setattr(TaskEnv, "step", None)
    with pytest.raises(DevDynError, match=message):
        evolve.record(policy, **{"env": TMAZE} | arguments)
    assert not videos


def test_frame_limit_stops_episode_of_unknown_length(videos, monkeypatch):
    monkeypatch.setattr(output, "MAX_FRAME_COUNT", 4)
    assert evolve.record("random", Target(render_mode="rgb_array")).frames == 4
    with pytest.raises(DevDynError, match="at most 4 frames"):
        evolve.record(["random"] * 2, Target(render_mode="rgb_array"))


def test_memory_does_not_grow_with_length(monkeypatch, tmp_path):
    monkeypatch.setattr(output, "write_video", lambda _, frames, *__: sum(1 for _ in frames))
    peaks = []
    for maze_count in 2, 2, 20:
        tracemalloc.start()
        arguments = {"mazes": maze_count, "maze_time": 2}
        evolve.record(["random"] * 2, TMAZE, tmp_path / "a.mp4", env_args=arguments, every=2)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 640 * 480 * 3


@pytest.mark.parametrize("action_repeat", [1, 2])
def test_scoreboard_shows_each_rounds_outcome(action_repeat, videos):
    env = gym.make(TMAZE, action_repeat=action_repeat)
    policy, outcomes = devdyn_agents.scripted(gym.make(TMAZE)), []

    class Spy(gym.Wrapper):
        def step(self, action):
            # The actions are zero from the third maze, and the policy sees no infos.
            *result, info = self.env.step(action * (len(outcomes) < 2))
            outcomes.extend([info["correct"]] if "round_end" in info else [])
            return *result, {}

    evolve.record(policy, Spy(env), every=300)
    assert outcomes[0] and outcomes[2:] == [False, False]
    for round_count, frame in enumerate(videos[0]):
        assert count_marks(frame, palette.GREEN) == sum(outcomes[:round_count])
        assert count_marks(frame, palette.CORAL) == round_count - sum(outcomes[:round_count])


def test_brain_without_snapshot_has_no_network_panel(monkeypatch):
    policy = devdyn_agents.pretrained(TMAZE)
    assert has_network(policy)
    monkeypatch.setattr(type(policy.brain), "snapshot", devdyn_agents.Brain.snapshot)
    assert not has_network(policy)


def test_default_labels_are_distinct(tmp_path):
    names = ["a/policy.npz", "b/policy.npz", "c/champion.npz"]
    for name in names:
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    sources = [*(tmp_path / name for name in names), "random", "random", "scripted"]
    expected = ["a/policy.npz", "b/policy.npz", "c", "random (4)", "random (5)", "scripted"]
    assert list_default_labels(sources, sources) == expected


def render_scoreboard(label="", score=0.0, outcomes=()):
    scoreboard = Scoreboard(label, DARK)
    for outcome in outcomes:
        scoreboard.add_outcome(outcome)
    return scoreboard.prepend_to_frame(np.zeros((1, 640, 3), np.uint8), score)[:HEIGHT]


def test_scoreboard_keeps_latest_rounds_and_marks_rule_change():
    failure, change = RoundOutcome(0, 1), RoundOutcome(1, 1, precedes_change=True)
    frame = render_scoreboard(outcomes=[failure] * 1000 + [change, change])
    assert count_marks(frame, palette.GREEN) == count_marks(frame, palette.AMBER) == 2
    assert np.array_equal(frame[:, -120:], render_scoreboard()[:, -120:])


def test_distinct_labels_are_drawn_distinct_and_clear_of_score():
    labels = ["", "a", "{0}", "%s", "$x$", "é", "è", "α", "ж", "א", "中", "文", "😀", "a\nb", "a b"]
    labels += ["a\0", "a\u202e", "a\u200b", "\ud800", "x" * 100_000, "ж " * 100_000, "a\n" * 999]
    frames = [render_scoreboard(label) for label in labels]
    assert len({frame.tobytes() for frame in frames}) == len(labels)
    assert all(np.array_equal(frame[:, -120:], frames[0][:, -120:]) for frame in frames)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("Δw, Привет", "Δw, Привет"), ("a\tb\x1b", r"a b\x1b"), ("\u202eé", r"\u202eé")],
)
def test_only_undrawable_characters_are_escaped(text, expected):
    assert "".join(run for run, _ in split_into_runs(text, 12)) == expected


def test_wrapped_text_keeps_words_and_newlines():
    text = "one two three four five six seven\n\neight"
    lines = wrap_text(text, 16, 100, 9)
    assert " ".join(lines).split() == text.split() and lines[-2:] == ["", "eight"]
    assert max(measure_text(line, 16) for line in lines) <= 100
    assert wrap_text(text, 16, 100, 2)[1].endswith("...")


def test_caption_and_theme_leave_callers_env_unchanged(videos):
    env = gym.make(TMAZE, render_mode="rgb_array", **SHORT_ARGS)
    evolve.record("random", env, every=99, theme="light")
    evolve.record("random", env, every=99, theme="light", caption="A caption")
    evolve.record("random", env, every=99)
    env.unwrapped.set_render_theme("light")
    evolve.record("random", env, every=99)
    light, captioned, dark, inherited = (frames[-1] for frames in videos)
    assert light.mean() > 230 and dark.mean() < 40 and np.array_equal(inherited, light)
    assert np.array_equal(captioned[: len(light)], light) and captioned[len(light) :].min() < 60
