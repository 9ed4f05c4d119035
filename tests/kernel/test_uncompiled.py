"""Each task runs as plain Python for debugging, and matches its compiled results."""

import json

import numpy as np
import pytest
from support.envs_rollouts import run_single_rollout, run_vector_rollout
from support.envs_suite import TASK_NAMES, run_python


@pytest.fixture(scope="module")
def uncompiled_rollouts(tmp_path_factory):
    code = f"""
import json
from support.envs_rollouts import run_single_rollout, run_vector_rollout
rollouts = {{name: run_single_rollout(name) for name in {TASK_NAMES}}}
print(json.dumps(rollouts | {{"vector": run_vector_rollout("TMaze")}}))
"""
    cache_directory = tmp_path_factory.mktemp("cache_directory")
    output = run_python(
        code, NUMBA_DISABLE_JIT=1, DEVDYN_CACHE=cache_directory, PYTHONWARNINGS="error"
    )
    assert not any(cache_directory.iterdir())
    return json.loads(output)


@pytest.mark.parametrize("name", TASK_NAMES)
def test_single_env_matches_compiled(uncompiled_rollouts, name):
    np.testing.assert_allclose(uncompiled_rollouts[name], run_single_rollout(name), atol=1e-4)


def test_vector_env_matches_compiled(uncompiled_rollouts):
    np.testing.assert_allclose(
        uncompiled_rollouts["vector"], run_vector_rollout("TMaze"), atol=1e-4
    )
