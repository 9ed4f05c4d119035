"""Saving and loading policies, and the rejection of invalid files."""

import json
import pickle
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.agents_policies import make_random_policy

import devdyn_agents
from devdyn_agents.core.policy import POLICY_FORMAT, TrainingEnvSpec
from devdyn_envs import DevDynError

POLICY = make_random_policy("plastic")


@pytest.fixture
def policy_path(tmp_path):
    POLICY.save(tmp_path / "champion.npz")
    return tmp_path / "champion.npz"


def rewrite_archive(path, genome=POLICY.genome, **changes):
    with np.load(path) as archive:
        header = json.loads(archive["header"].tobytes()) | changes
    np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), genome=genome)


def assert_load_fails(path, cause=""):
    with pytest.raises(DevDynError, match=f"{re.escape(path.name)}.*{cause}"):
        devdyn_agents.load(path)


def test_round_trip_preserves_arguments_sensors_and_origin(tmp_path):
    policy = make_random_policy(
        "growth-pruning-50", "DevDyn-Phototaxis-v0", neurons=3, death_rate=0.7
    )
    policy.origin = TrainingEnvSpec("DevDyn-Phototaxis-v0", {"pace": 2.0})
    policy.save(tmp_path / "champion.npz")
    loaded = devdyn_agents.load(tmp_path)
    assert (loaded.settings.alive_at_birth, loaded.settings.death_rate) == (0.5, 0.7)
    assert (loaded.sensors, loaded.origin) == (policy.sensors, policy.origin)
    assert_array_equal(loaded.genome, policy.genome)
    assert [path.name for path in tmp_path.iterdir()] == ["champion.npz"]


def test_class_load_rejects_other_controller(policy_path):
    assert_array_equal(devdyn_agents.Plastic.load(policy_path).genome, POLICY.genome)
    with pytest.raises(DevDynError, match="contains a plastic controller"):
        devdyn_agents.Fixed.load(policy_path)


class GainPolicy(devdyn_agents.Policy):
    genes = 2

    def act(self, observation):
        return self.genome * observation[0]


def test_unregistered_class_loads_its_files(tmp_path):
    path = tmp_path / "gains.npz"
    GainPolicy(genome=[0.5, -1]).save(path)
    assert_array_equal(GainPolicy.load(path).act([0.5]), [0.25, -0.5])
    assert_load_fails(path, "plugin")


def test_missing_file_error_names_path(tmp_path):
    assert_load_fails(tmp_path / "absent.npz")


def test_truncated_file_raises(policy_path):
    contents = policy_path.read_bytes()
    for length in range(0, len(contents), 7):
        policy_path.write_bytes(contents[:length])
        assert_load_fails(policy_path, "damaged")


def test_bit_flip_raises_or_loads_same_policy(policy_path):
    contents, rng = policy_path.read_bytes(), np.random.default_rng(0)
    for index in range(0, len(contents), 3):
        corrupted = bytearray(contents)
        corrupted[index] ^= 1 << rng.integers(8)
        policy_path.write_bytes(corrupted)
        try:
            loaded = devdyn_agents.load(policy_path)
        except DevDynError as error:
            assert policy_path.name in str(error)
        else:
            assert loaded.settings == POLICY.settings
            assert_array_equal(loaded.genome, POLICY.genome)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 2}, "version 2.*Upgrade"),
        ({"format": "devdyn-checkpoint"}, "checkpoint"),
        ({"controller": "unregistered"}, "unregistered.*plugin"),
        ({"controller": ["plastic"]}, "damaged"),
        ({"arguments": {"neurons": 10**9}}, "neurons"),
        ({"arguments": {"rule": "unregistered"}}, "unregistered"),
        ({"arguments": None}, "damaged"),
        ({"sensors": {"directional": 10**9}}, "[sS]ensor"),
        ({"sensors": {"directional": 4}}, "genome"),
        ({"origin": 3}, "damaged"),
        ({"genome": POLICY.genome[1:]}, "150 numbers"),
        ({"genome": POLICY.genome * np.nan}, "nan"),
    ],
)
def test_invalid_contents_error_names_cause(policy_path, changes, cause):
    rewrite_archive(policy_path, **changes)
    assert_load_fails(policy_path, cause)


def test_unrelated_archive_raises(policy_path):
    np.savez(policy_path, weights=np.zeros(3))
    assert_load_fails(policy_path, "not a DevDyn policy")


def test_oversized_file_raises(policy_path):
    with zipfile.ZipFile(policy_path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding.npy", bytes(POLICY_FORMAT.max_bytes))
    assert_load_fails(policy_path, "limit")


def test_array_with_overstated_shape_raises(policy_path):
    with zipfile.ZipFile(policy_path, "a") as archive, archive.open("extra.npy", "w") as member:
        array_header = {"descr": "<f4", "fortran_order": False, "shape": (10**12,)}
        np.lib.format.write_array_header_1_0(member, array_header)
    assert_load_fails(policy_path, "damaged")


class FileCreatingPickle:
    """Unpickling this creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickle_is_rejected_without_execution(policy_path, tmp_path):
    payload = FileCreatingPickle(tmp_path / "unpickled")
    rewrite_archive(policy_path, genome=np.array([payload], object))
    assert_load_fails(policy_path, "damaged")
    policy_path.write_bytes(pickle.dumps(payload))
    assert_load_fails(policy_path, "damaged")
    assert not payload.path.exists()
