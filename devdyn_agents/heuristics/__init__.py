"""Hand-written policies, which show that each task is solvable from its observations."""

import gymnasium as gym

from devdyn_agents.core.env_spec import make_env
from devdyn_agents.heuristics.base import HeuristicPolicy
from devdyn_agents.heuristics.corridors import BlockPursuitPolicy, CorridorPolicy
from devdyn_agents.heuristics.falling import ObjectTrackingPolicy, ShapeDiscriminationPolicy
from devdyn_agents.heuristics.foraging import TastePolicy
from devdyn_agents.heuristics.inversion import ModelBankPolicy
from devdyn_agents.heuristics.junctions import ArmSearchPolicy, CueTablePolicy
from devdyn_agents.heuristics.mazes import SignalMazePolicy, StemWidthMazePolicy
from devdyn_agents.heuristics.phototaxis import PhototaxisPolicy
from devdyn_envs import DevDynError, TaskEnv

__all__ = ["HEURISTIC_POLICIES", "HeuristicPolicy", "scripted"]

HEURISTIC_POLICIES: dict[str, type[HeuristicPolicy]] = {
    "DevDyn-Orientation-v0": ObjectTrackingPolicy,
    "DevDyn-Discrimination-v0": ShapeDiscriminationPolicy,
    "DevDyn-MultipleDiscrimination-v0": ShapeDiscriminationPolicy,
    "DevDyn-Phototaxis-v0": PhototaxisPolicy,
    "DevDyn-Corridor-v0": CorridorPolicy,
    "DevDyn-PredictableChange-v0": BlockPursuitPolicy,
    "DevDyn-TMaze-v0": SignalMazePolicy,
    "DevDyn-DoubleTMaze-v0": SignalMazePolicy,
    "DevDyn-Learning-v0": SignalMazePolicy,
    "DevDyn-Relearning-v0": SignalMazePolicy,
    "DevDyn-Flexibility-v0": StemWidthMazePolicy,
    "DevDyn-RewardTMaze-v0": ArmSearchPolicy,
    "DevDyn-Foraging-v0": TastePolicy,
    "DevDyn-Association-v0": CueTablePolicy,
    "DevDyn-Inversion-v0": ModelBankPolicy,
}


def scripted(env: str | gym.Env) -> HeuristicPolicy:
    """Create the hand-written policy of a built-in task, tuned for the task's default arguments.

    Args:
        env: A single env or an env id.

    Returns:
        A policy with ``reset`` and ``act``.

    Raises:
        DevDynError: If the task has no such policy, or a wrapper changes the observation shape.
    """
    if isinstance(env, str):
        env = make_env(env)
    base_env = getattr(env, "unwrapped", env)
    if not isinstance(base_env, TaskEnv):
        raise DevDynError(
            f"A scripted policy needs one DevDyn env or its id, got {type(base_env).__name__}."
        )
    if base_env.task_id not in HEURISTIC_POLICIES:
        raise DevDynError(
            f"{base_env.task_id} has no scripted policy. "
            f"Supported tasks: {', '.join(HEURISTIC_POLICIES)}."
        )
    if env.observation_space.shape != base_env.observation_space.shape:
        raise DevDynError(
            "A scripted policy needs the task's unmodified observations, with shape "
            f"{base_env.observation_space.shape}, got {env.observation_space.shape}."
        )
    return HEURISTIC_POLICIES[base_env.task_id](base_env.settings, base_env.sensors)
