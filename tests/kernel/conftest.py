import pytest

from devdyn_envs.kernel import get_simd_width


@pytest.fixture(params=["0", "1"], ids=["compiled", "uncompiled"])
def jit_mode(request, monkeypatch):
    """Run the test once compiled and once as plain Python."""
    # Numba reads the variable too, and must first be loaded without it.
    get_simd_width()
    monkeypatch.setenv("NUMBA_DISABLE_JIT", request.param)
