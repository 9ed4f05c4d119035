import pytest

from evolve.video import output


@pytest.fixture
def videos(monkeypatch, tmp_path):
    """A list that receives the frames of each video, in place of ffmpeg."""
    videos = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        output, "write_video", lambda _, frames, *__: videos.append([f.copy() for f in frames])
    )
    return videos
