"""The arguments of ``evolve.run``, its files, and the user's files beside them."""

import errno
import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.evolve_runs import (
    TMAZE,
    assert_same_results,
    checkpoint_every_chunk,
    get_deterministic_fields,
    read_files,
    run_tiny_evolution,
)

import devdyn_agents
import evolve
from devdyn_envs import DevDynError

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.fixture
def stub_video(monkeypatch):
    def write_genome(policy, env, path, **_):
        path.write_bytes(policy.genome.tobytes())

    monkeypatch.setattr("evolve.runs.runner.record", write_genome)


@pytest.mark.parametrize("name", ["plastic", "recommended", "growth-pruning-90"])
def test_run_resumes_in_a_directory_named_after_its_controller(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_tiny_evolution(controller=name, generations=2, out=name)
    assert run_tiny_evolution(controller=name, generations=3, out=name).generations == 3


def test_champion_as_controller_is_rejected(tmp_path):
    result = run_tiny_evolution(out=tmp_path)
    champion = result.champion
    copy, path = champion.with_genome(champion.genome), tmp_path / "champion.npz"
    for controller in (champion, copy, result, tmp_path, str(tmp_path), str(path), "TMaze"):
        with pytest.raises(DevDynError, match=r"controller=type\(champion\)"):
            run_tiny_evolution(controller=controller)
    repeated = run_tiny_evolution(
        controller=type(champion), controller_args=champion.settings.as_dict()
    )
    assert_same_results(repeated, run_tiny_evolution(controller=devdyn_agents.Plastic()))


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ({"progress": print}, "progress must be True or False"),
        ({"video": "no"}, "video='no'"),
        ({"out": 3}, "out must be a path"),
        ({"controller": False}, "controller must be a name"),
        ({"controller": np.zeros(3)}, "controller must be a name"),
        ({"encoding": ""}, "Unknown encoding"),
        ({"terms": {"selection-for-change": {}}}, "fitness term must be a name"),
    ],
)
def test_mistyped_argument_is_rejected(arguments, expected_error):
    with pytest.raises(DevDynError, match=expected_error):
        run_tiny_evolution(**arguments)


def test_paths_expand_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    result = run_tiny_evolution(out="~/run")
    assert_same_results(evolve.load_result("~/run"), result)
    evolve.analyze("~/run", "disruptions", out="~/analysis", lifetimes=4)
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


def test_loaded_result_is_unchanged_by_extension(tmp_path):
    expected = get_deterministic_fields(run_tiny_evolution(out=tmp_path, generations=1))
    loaded = evolve.load_result(tmp_path)
    extended = run_tiny_evolution(out=tmp_path, generations=8)
    assert get_deterministic_fields(loaded) == expected
    assert (loaded.champion.genome != extended.champion.genome).any()


def test_loaded_result_rejects_history_of_another_run(tmp_path):
    run_tiny_evolution(out=tmp_path)
    loaded = evolve.load_result(tmp_path)
    shutil.rmtree(tmp_path)
    run_tiny_evolution(out=tmp_path, seed=1)
    with pytest.raises(DevDynError, match="Another run has replaced"):
        loaded.history  # noqa: B018


def test_result_loads_without_its_controller(tmp_path, monkeypatch):
    expected = run_tiny_evolution(out=tmp_path).score
    monkeypatch.delitem(devdyn_agents.controllers._entries, "plastic")
    loaded = evolve.load_result(tmp_path)
    assert loaded.score == expected and len(loaded.history) == 4
    with pytest.raises(DevDynError, match=f"{tmp_path.name}.champion.npz.*Load that plugin"):
        loaded.champion  # noqa: B018


def test_damaged_log_is_rebuilt(tmp_path):
    run_tiny_evolution(out=tmp_path)
    log, expected = tmp_path / "log.csv", read_files(tmp_path)
    text = log.read_text()
    for damaged_text in (
        "",
        text[:70],
        text[:-2],
        text + "5,1",
        text + text.splitlines()[-1],
        None,
    ):
        if damaged_text is None:
            log.unlink()
        else:
            log.write_text(damaged_text)
        run_tiny_evolution(out=tmp_path)
        assert read_files(tmp_path) == expected


def test_log_truncated_during_run_is_rebuilt(tmp_path):
    class TruncateLog(evolve.FitnessTerm):
        def apply(self, outcomes, genomes):
            (tmp_path / "log.csv").write_text("generation")
            return outcomes.fitness

    with checkpoint_every_chunk():
        result = run_tiny_evolution(out=tmp_path, terms=TruncateLog)
    assert_same_results(evolve.load_result(tmp_path), result)


def test_result_records_platform_and_opens_without_it(tmp_path):
    run_tiny_evolution(out=tmp_path, generations=2)
    run_tiny_evolution(out=tmp_path)
    content = json.loads((path := tmp_path / "result.json").read_text())
    (platform,) = content.pop("platforms")
    assert platform["versions"]["numpy"] == np.__version__ and platform["cpu"]
    path.write_text(json.dumps(content | {"test_fitness": math.nan}))
    assert math.isnan(evolve.load_result(tmp_path).test_fitness)


def test_extension_replaces_generated_media(tmp_path, stub_video):
    run_tiny_evolution(out=tmp_path, generations=1, video=True)
    names = set(read_files(tmp_path))
    run_tiny_evolution(out=tmp_path, generations=2)
    assert set(read_files(tmp_path)) == names - {"champion.mp4"}


def test_extension_keeps_user_media(tmp_path, stub_video):
    run_tiny_evolution(out=tmp_path, generations=1, video=True)
    for name in ("champion.mp4", "fitness.png"):
        (tmp_path / name).write_text("user data")
    for generations in (2, 8):
        with pytest.warns(UserWarning, match="did not write"):
            result = run_tiny_evolution(out=tmp_path, generations=generations, video=True)
    files = read_files(tmp_path)
    assert files["champion.mp4"] == files["fitness.png"] == b"user data"
    assert files["champion-2.mp4"] == result.champion.genome.tobytes()
    assert "fitness-2.png" in files and "fitness-3.png" not in files


def test_extension_renames_media_of_unknown_source(tmp_path):
    run_tiny_evolution(out=tmp_path, generations=1)
    (tmp_path / ".media.json").unlink()
    (tmp_path / "champion.mp4").write_text("user data")
    run_tiny_evolution(out=tmp_path)
    assert (tmp_path / "champion-previous.mp4").read_text() == "user data"
    assert (tmp_path / "fitness-previous.png").exists()


@pytest.mark.filterwarnings("ignore:flock not supported")
def test_stale_lock_file_is_named_without_flock(tmp_path, monkeypatch):
    def fail_flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", fail_flock)
    lock_path = Path(tmp_path, ".lock")
    lock_path.write_text("12345\nanother-host\n")
    with pytest.raises(DevDynError, match=f"delete {lock_path}"):
        run_tiny_evolution(TMAZE, out=tmp_path)
    lock_path.unlink()
    assert run_tiny_evolution(TMAZE, out=tmp_path).generations == 4
