"""A corrupt file either raises an error that names it, or loads with unchanged content."""

import json
import random
import shutil
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.evolve_runs import (
    TINY_COMMAND,
    get_deterministic_fields,
    read_files,
    rewrite_archive,
    run_command,
    run_tiny_evolution,
)

import devdyn_agents
import evolve
from devdyn_envs import DevDynError
from devdyn_envs.common.serialization import FileFormat
from evolve.runs.checkpoint import Checkpoint

pytestmark = pytest.mark.usefixtures("no_plots")
fuzz_settings = settings(derandomize=True, deadline=None, database=None, max_examples=60)
JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=3)
    | st.just(10**400),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def original_directory(tmp_path_factory):
    return run_tiny_evolution(out=tmp_path_factory.mktemp("original")).folder


@pytest.fixture
def run_directory(original_directory, tmp_path):
    return shutil.copytree(original_directory, tmp_path / "run")


def read_checkpoint(path):
    checkpoint = Checkpoint.read(path)
    genes, history = (
        checkpoint.optimizer_state.deserialize()[1]["genes"],
        checkpoint.history.to_array(),
    )
    return (
        checkpoint.identity,
        checkpoint.step_count,
        checkpoint.optimizer_state.text,
        genes.tobytes(),
        history.tobytes(),
    )


def read_champion(path):
    policy = devdyn_agents.load(path)
    return policy.genome.tobytes(), policy.settings, policy.origin


def read_result(path):
    return evolve.load_result(path).as_dict()


READERS = {
    "checkpoint.npz": read_checkpoint,
    "champion.npz": read_champion,
    "result.json": read_result,
}


def corrupt_bytes(data, rng):
    offset, length = rng.randrange(len(data)), rng.choice((1, 1, 2, 4, 64))
    replacement = rng.choice((b"", bytes(length), b"\xff" * length, rng.randbytes(length)))
    return data[:offset] + replacement + data[offset + rng.choice((0, length, length)) :]


@pytest.mark.parametrize("name", READERS)
def test_truncated_file_is_rejected(name, run_directory):
    data = (run_directory / name).read_bytes().strip()
    for length in range(0, len(data), len(data) // 60):
        (run_directory / name).write_bytes(data[:length])
        with pytest.raises(DevDynError, match=name):
            READERS[name](run_directory / name)


@pytest.mark.parametrize("name", ["checkpoint.npz", "champion.npz"])
def test_corrupt_bytes_are_rejected_or_ignored(name, run_directory):
    data, expected, rng = (
        (run_directory / name).read_bytes(),
        READERS[name](run_directory / name),
        random.Random(0),
    )
    for _ in range(500):
        (run_directory / name).write_bytes(corrupt_bytes(data, rng))
        try:
            assert READERS[name](run_directory / name) == expected
        except DevDynError as error:
            assert name in str(error) and "\n" not in str(error)


def corrupt_value(value, data):
    """Replace or remove one element of a nested JSON value."""
    key = data.draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value)))))
    if isinstance(value[key], dict | list) and value[key] and data.draw(st.integers(0, 3)):
        corrupt_value(value[key], data)
    elif data.draw(st.integers(0, 4)):
        value[key] = data.draw(JSON_VALUES)
    else:
        del value[key]


@pytest.mark.parametrize("name", READERS)
def test_edited_file_never_crashes_command(name, original_directory, run_directory):
    @fuzz_settings
    @given(st.data())
    def check_edit(data):
        shutil.copytree(original_directory, run_directory, dirs_exist_ok=True)
        if name == "result.json":
            result = json.loads((run_directory / name).read_text())
            corrupt_value(result, data)
            (run_directory / name).write_text(json.dumps(result))
        else:
            rewrite_archive(run_directory / name, lambda header, _: corrupt_value(header, data))
        generations = 5 if name == "checkpoint.npz" else 4
        exit_codes = [
            run_command(*TINY_COMMAND, "--generations", generations, "--out", run_directory)
        ]
        if name == "champion.npz":
            exit_codes.append(
                run_command("evaluate", run_directory, "--lifetimes", 1, "--workers", 1)
            )
        for exit_code in exit_codes:
            assert exit_code == 0 or (exit_code.startswith("Error: ") and "\n" not in exit_code)

    check_edit()


@pytest.mark.parametrize(
    "edit",
    [
        lambda header, arrays: header.update(counts=[-1, 0, 0.0]),
        lambda header, arrays: header.update(counts=[1, 10**30, 0.0]),
        lambda header, arrays: header.update(counts=[1, 1, float("nan")]),
        lambda header, arrays: header.update(state="3"),
        lambda header, arrays: header.update(state="[{}, {}]"),
        lambda header, arrays: header.update(stages=["history"]),
        lambda header, arrays: arrays.update(history=arrays["history"][1:]),
        lambda header, arrays: arrays.update(history=arrays["history"].T),
        lambda header, arrays: arrays.pop("state0"),
    ],
)
def test_edited_checkpoint_is_rejected_and_preserved(edit, run_directory):
    rewrite_archive(run_directory / "checkpoint.npz", edit)
    files = read_files(run_directory)
    with pytest.raises(DevDynError, match=r"checkpoint\.npz"):
        run_tiny_evolution(out=run_directory, generations=5)
    assert read_files(run_directory) == files


@pytest.mark.parametrize(
    ("field", "value"), [("score", True), ("score", "high"), ("steps", 1.5), ("generations", 0)]
)
def test_invalid_result_field_error_names_field(field, value, run_directory):
    path = run_directory / "result.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {field: value}))
    with pytest.raises(DevDynError, match=rf"result\.json.*{field}"):
        evolve.load_result(run_directory)


@pytest.mark.parametrize("name", READERS)
def test_newer_format_error_suggests_upgrade(name, run_directory):
    path = run_directory / name
    if name == "result.json":
        path.write_text(json.dumps({"format": "devdyn-result", "version": 2}))
    else:
        rewrite_archive(path, lambda header, _: header.update(version=2))
    with pytest.raises(DevDynError, match=r"version 2.*Upgrade"):
        READERS[name](path)


@pytest.mark.parametrize(
    ("name", "limit"),
    [("checkpoint.npz", 2 << 30), ("champion.npz", 64 << 20), ("result.json", 16 << 20)],
)
def test_oversized_file_is_rejected(name, limit, run_directory):
    with (run_directory / name).open("r+b") as file:
        file.truncate(limit + 1)
    with pytest.raises(DevDynError, match=f"limit of {limit:,} bytes"):
        READERS[name](run_directory / name)
    (run_directory / name).unlink()


def test_oversized_checkpoint_is_not_written(run_directory, monkeypatch):
    files, checkpoint = read_files(run_directory), Checkpoint.read(run_directory / "checkpoint.npz")
    monkeypatch.setattr(
        "evolve.runs.checkpoint.CHECKPOINT_FORMAT", FileFormat("checkpoint", 1, 1000)
    )
    with pytest.raises(DevDynError, match="over the limit"):
        checkpoint.write(run_directory / "checkpoint.npz")
    assert read_files(run_directory) == files


def test_champion_accepts_only_numpy_compression(run_directory):
    path = run_directory / "champion.npz"
    expected = read_champion(path)
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez_compressed(path, **arrays)
    assert read_champion(path) == expected
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("header.npy", bytes(1000))
    with pytest.raises(DevDynError, match="unsupported compression"):
        read_champion(path)


def test_byte_order_mark_and_crlf_are_accepted(run_directory):
    expected = get_deterministic_fields(evolve.load_result(run_directory))
    for name in ("result.json", "log.csv"):
        lines = (run_directory / name).read_text().splitlines()
        (run_directory / name).write_bytes("\r\n\r\n".join(lines).encode("utf-8-sig"))
    assert get_deterministic_fields(evolve.load_result(run_directory)) == expected


@pytest.mark.parametrize(
    "edit",
    [
        lambda lines: lines[:-1],
        lambda lines: lines[:1] + lines[:0:-1],
        lambda lines: [line.replace(",", ";") for line in lines],
        lambda lines: [],
    ],
)
def test_truncated_or_reordered_log_is_rejected(edit, run_directory):
    log = run_directory / "log.csv"
    log.write_text("\n".join(edit(log.read_text().splitlines())))
    with pytest.raises(DevDynError, match=r"log\.csv"):
        evolve.load_result(run_directory).history  # noqa: B018
