"""Seeding the process-wide generators, which DEAP and users' plugins draw from."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

global_rng_lock = threading.RLock()


@contextmanager
def seed_global_rngs(seed: int) -> Iterator[None]:
    """Seed ``random`` and ``numpy.random`` for a block, and then restore their states."""
    with global_rng_lock:
        python_state, numpy_state = random.getstate(), np.random.get_state()
        random.seed(seed)
        np.random.seed([random.getrandbits(32), random.getrandbits(32)])
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
