"""The bits of ``Task.events``, and the info keys that report them."""

from typing import Any

ROUND_END, CORRECT, MILESTONE, EPISODE_END = 1, 2, 4, 8
TRUNCATION = 16
"""The bit that an env adds to a task's events at ``max_episode_steps``."""

type InfoEntry = tuple[str, Any, Any]
"""An info key, whether it is present, and its value."""


def list_info_entries(
    events: Any, fitness: Any, goal_count: Any, is_success: Any
) -> list[InfoEntry]:
    """Return every info entry of a step. The arguments are all scalars, or all arrays over envs."""
    is_round_end, is_milestone = events & ROUND_END != 0, events & MILESTONE != 0
    is_episode_end = events & EPISODE_END != 0
    return [
        ("round_end", is_round_end, is_round_end),
        ("correct", is_round_end, events & CORRECT != 0),
        ("milestone", is_milestone, is_milestone),
        ("fitness", is_episode_end, fitness),
        ("goals", is_episode_end, goal_count),
        ("is_success", events & (EPISODE_END | TRUNCATION) != 0, is_success),
    ]
