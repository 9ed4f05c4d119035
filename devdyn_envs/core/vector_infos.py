"""The infos of a vector env, in Gymnasium's format: an array and a mask for each key."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from devdyn_envs.common.events import EPISODE_END, TRUNCATION, list_info_entries
from devdyn_envs.core.env_kernels import EVENT_COLUMN_COUNT
from devdyn_envs.kernel import compile_kernel

SUCCESS = 2 * TRUNCATION
"""The bit that ``_write_flags`` adds to the events of an env whose ``is_success`` is true."""
EVENT_CODES = np.arange(2 * SUCCESS)
ENTRIES = list_info_entries(EVENT_CODES, 0.0, 0, EVENT_CODES & SUCCESS != 0)
FLAG_TABLE = np.column_stack(
    [
        EVENT_CODES & EPISODE_END != 0,
        EVENT_CODES & TRUNCATION != 0,
        *(flag for _, mask, values in ENTRIES for flag in (mask & (values != 0), mask)),
    ]
)
"""For each event code: ``terminated``, ``truncated``, then each entry's value and mask."""
FLAG_COUNT = FLAG_TABLE.shape[1]
KEYS_BY_CODE = [
    [(key, f"_{key}", 2 + 2 * index) for index, (key, mask, _) in enumerate(ENTRIES) if mask[code]]
    for code in EVENT_CODES
]
"""For each event code: the key, mask key and flag index of each entry that is present."""
NO_FITNESS, NO_GOAL_COUNTS = np.zeros(0), np.zeros(0, np.int64)


def _write_flags(
    event_rows: np.ndarray,
    row_count: int,
    flag_table: np.ndarray,
    flags: np.ndarray,
    fitness: np.ndarray,
    goal_counts: np.ndarray,
) -> int:
    """Scatter ``event_rows`` into the other arrays, unless empty. Return the OR of the events."""
    all_events = 0
    for row_index in range(row_count):
        env_index, events = int(event_rows[row_index, 0]), int(event_rows[row_index, 1])
        all_events |= events
        code = events + SUCCESS * int(event_rows[row_index, 4])
        for flag_index in range(len(flags)):
            if flag_table[code, flag_index]:
                flags[flag_index, env_index] = True
        if len(fitness) and events & EPISODE_END:
            fitness[env_index] = event_rows[row_index, 2]
            goal_counts[env_index] = int(event_rows[row_index, 3])
    return all_events


@cache
def _compile_flag_writer() -> Callable[..., int]:
    event_rows = np.zeros((0, EVENT_COLUMN_COUNT))
    examples = event_rows, 0, FLAG_TABLE, FLAG_TABLE, NO_FITNESS, NO_GOAL_COUNTS
    return compile_kernel(_write_flags, *examples)


def decode_events(
    event_rows: np.ndarray, row_count: int, env_count: int
) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """Return ``terminated``, ``truncated`` and the infos for the rows that ``step_envs`` wrote."""
    # With short rounds nearly every step has events, and NumPy calls would cost more than the step.
    write_flags, flags = _compile_flag_writer(), np.zeros((FLAG_COUNT, env_count), bool)
    events = write_flags(event_rows, row_count, FLAG_TABLE, flags, NO_FITNESS, NO_GOAL_COUNTS)
    infos = {}
    for key, mask_key, flag_index in KEYS_BY_CODE[events]:
        infos[key], infos[mask_key] = flags[flag_index], flags[flag_index + 1]
    if events & EPISODE_END:
        infos["fitness"], infos["goals"] = np.zeros(env_count), np.zeros(env_count, np.int64)
        write_flags(event_rows, row_count, FLAG_TABLE, flags[:0], infos["fitness"], infos["goals"])
    return flags[0], flags[1], infos


def pack_final_observations(observations: np.ndarray, is_done: np.ndarray) -> np.ndarray:
    """Return an object array with a copy of the row of each env in ``is_done``, and else None."""
    final_observations = np.full(len(is_done), None, object)
    final_observations[is_done] = np.fromiter(observations[is_done], object)
    return final_observations


def build_same_step_infos(
    infos: dict[str, Any], observations: np.ndarray, is_done: np.ndarray
) -> dict[str, Any]:
    """Return ``infos`` with the entries of the envs in ``is_done`` moved to ``final_info``."""
    return _mask_infos(infos, ~is_done) | {
        "final_obs": pack_final_observations(observations, is_done),
        "_final_obs": is_done.copy(),
        "final_info": _mask_infos(infos, is_done),
        "_final_info": is_done.copy(),
    }


def _mask_infos(infos: dict[str, Any], mask: np.ndarray) -> dict[str, Any]:
    """Return the entries of ``infos`` for the envs in ``mask``, without keys that none has."""
    masked = {key: np.where(mask, values, values.dtype.type(0)) for key, values in infos.items()}
    return {key: values for key, values in masked.items() if masked[f"_{key.lstrip('_')}"].any()}
