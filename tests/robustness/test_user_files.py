"""Default paths and cleanup never delete, overwrite or mix a user's files."""

import json
import shutil
from pathlib import Path

import pytest
from support.evolve_plugins import Target
from support.studies import run_study_in_threads, write_study_file

import evolve
from devdyn_envs.common.atomic_io import reserve_path, write_atomically
from evolve.runs.directory import lock_directory
from evolve.studies.directory import StudyDirectory


@pytest.fixture(autouse=True)
def project_directory(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def write_study(directory, text):
    Path(directory).mkdir(exist_ok=True)
    return write_study_file(Path(directory), text)


def run_study(file, out=None):
    summary = run_study_in_threads(file, out)
    return summary.folder.as_posix(), summary.jobs


def get_seeds_by_design(directory):
    return {
        study.name: study.conditions[0].seeds
        for study in StudyDirectory(Path(directory)).load_studies()
    }


def test_cleanup_removes_only_devdyn_temporary_files():
    user_files = {".notes.draft-final.md", ".notes.draft-20270108.md", ".a.devdyn-draft-old.txt"}
    with write_atomically(Path("result.json")) as temporary_path:
        temporary_path.touch()
    for name in (*user_files, temporary_path):
        Path(name).touch()
    with lock_directory(Path()):
        assert {path.name for path in Path().glob(".*draft*")} == user_files


def test_record_with_default_path_keeps_earlier_and_concurrent_videos():
    Path("robot.mp4").write_text("earlier")
    with reserve_path("robot", ".mp4"):
        video = evolve.record("random", Target(render_mode="rgb_array"), progress=False)
    assert sorted(Path().iterdir()) == [video.path, Path("robot.mp4")]
    assert (video.path.name, Path("robot.mp4").read_text()) == ("robot-3.mp4", "earlier")


def test_study_files_with_same_name_resume_separate_directories(tmp_path, monkeypatch):
    assert run_study(write_study("noise", "seeds = 1")) == ("runs/study", 1)
    assert run_study(write_study("pace", "seeds = 2")) == ("runs/study-2", 2)
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "copy"))
    assert run_study(write_study("noise", "seeds = [5]")) == ("runs/study", 1)
    assert get_seeds_by_design("runs/study") == {"study": [5]}
    shutil.rmtree("runs/study")
    assert run_study(write_study("pace", "seeds = 3")) == ("runs/study-2", 1)


def test_moved_study_file_resumes():
    run_study(write_study("noise", "seeds = 1"))
    assert run_study(Path("noise").rename("moved") / "study.toml") == ("runs/study", 0)
    assert run_study(write_study("moved", "seeds = 1\nenv_args.pace = 3")) == ("runs/study", 1)


def test_study_files_with_same_name_share_explicit_directory(caplog):
    run_study(write_study("noise", "seeds = 1"), "out")
    assert run_study(write_study("pace", "seeds = 2"), "out") == ("out", 1)
    assert "saved beside it as 'study-2'" in caplog.text
    run_study(write_study("pace", "seeds = [1]"), "out")
    assert get_seeds_by_design("out") == {"study": [0], "study-2": [1]}


def test_design_without_recorded_source_resumes_and_is_not_replaced():
    run_study(write_study("noise", "seeds = 1"))
    path = Path("runs/study/studies/study.json")
    record = json.loads(path.read_text())
    del record["content"]["source"]
    path.write_text(json.dumps(record))
    assert run_study(write_study("pace", "seeds = 1\nenv_args.pace = 3")) == ("runs/study-2", 1)
    assert run_study(write_study("noise", "seeds = 2")) == ("runs/study", 1)
    assert get_seeds_by_design("runs/study") == {"study": [0, 1]}


def test_study_expands_home_directory(monkeypatch):
    monkeypatch.setenv("HOME", str(Path("home").absolute()))
    write_study("home", "seeds = 1")
    run_study("~/study.toml", "~/out")
    assert get_seeds_by_design("home/out") == {"study": [0]}
