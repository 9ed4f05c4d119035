"""The entry point of ``gymnasium.make_vec``."""

from typing import Any

from devdyn_envs.core.vector_env import TaskVectorEnv
from devdyn_envs.kernel.device import validate_device
lazy from devdyn_envs.core.cuda_vector_env import CudaVectorEnv


def make_vector_env(device: str = "cpu", **arguments: Any) -> TaskVectorEnv:
    """Return the vector env for ``device``. ``arguments`` are those of ``TaskVectorEnv``."""
    return (CudaVectorEnv if validate_device(device) == "cuda" else TaskVectorEnv)(**arguments)
