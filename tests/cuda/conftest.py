"""These tests run GPU programs on the CPU, or with ``--gpu`` on a real GPU."""

import pytest
from support.host_device import use_host_device

from devdyn_envs.kernel.device import get_device


@pytest.fixture(autouse=True)
def device(request, monkeypatch):
    return get_device() if request.config.getoption("--gpu") else use_host_device(monkeypatch)
