"""The episodes that a run requests in each of its stages."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from devdyn_envs import DevDynError, Task

SCORING_EPISODES = 100
MAX_EPISODES_PER_REQUEST = 2_500_000


class Stage(StrEnum):
    """The values are keys in a checkpoint."""

    TRAINING = "training"
    VALIDATION = "validation"
    """Of a generation's champion, on the full task, to compare it with ``target_fitness``."""
    SCORING = "scoring"
    """Of the finalists, on the full task, to choose the champion (Balaam 2006, section 5.4)."""
    TESTING = "testing"
    """The champion's fitness on held-out episodes."""


@dataclass
class EpisodeRequest:
    """Episodes to evaluate: each genome on its row of seeds, in row-major order."""

    stage: Stage
    task: Task | None
    genomes: np.ndarray
    seeds: np.ndarray
    chunks: list[np.ndarray] = field(default_factory=list)
    completed_count: int = 0


def check_request_size(genome_count: int, episode_count: int) -> None:
    if genome_count * episode_count > MAX_EPISODES_PER_REQUEST:
        raise DevDynError(
            f"{genome_count:,} genotypes with {episode_count:,} lifetimes each exceed the limit of "
            f"{MAX_EPISODES_PER_REQUEST:,} lifetimes in a generation or in the final scoring."
        )


def create_seeds(first_seed: int, genome_count: int, episode_count: int) -> np.ndarray:
    """Return consecutive seeds with shape ``(genome_count, episode_count)``."""
    check_request_size(genome_count, episode_count)
    seeds = np.arange(first_seed, first_seed + genome_count * episode_count)
    return seeds.reshape(genome_count, episode_count)
