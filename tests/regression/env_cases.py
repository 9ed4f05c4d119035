"""Reference cases for the tasks, through the single env and the vector env."""

from functools import partial

import gymnasium as gym
import numpy as np
from regression.digests import DigestRecorder

import devdyn_agents

INFO_KEYS = ("round_end", "correct", "milestone", "fitness", "goals")
ACTION_REPEAT = 7
ENV_COUNT = 19
"""Leaves a partial block at both vector widths, 8 and 16."""

DISRUPTIONS = {"left_motor_gain": 2, "sensor_rotation": 0.47, "invert_sensors": True}
CORRIDOR_ARGS = {"search_time": 40, "extra_time": 20, "segment_length": (41, 60)}
NON_DEFAULT_ARGS = {
    "Orientation": {"sensor_noise": 0.2, "motor_noise": 0.1} | DISRUPTIONS,
    "Discrimination": {"switch_time": 35, "circle_diameter": 42.4, "reward_mode": "final"},
    "MultipleDiscrimination": {"offset": 5, "speed": 12, "diamond_side": 21.2},
    "Phototaxis": {"duration": (30, 90), "rotation_time": (10, 20), "score_from": 15} | DISRUPTIONS,
    "Corridor": CORRIDOR_ARGS | {"sensor_spread": 0.94},
    "PredictableChange": CORRIDOR_ARGS | {"pace": 1.1},
    "TMaze": {"maze_time": 20, "stem_length": (280, 320), "signal_zone": (0.125, 0.375)},
    "DoubleTMaze": {"maze_time": 20, "reward_mode": "final"},
    "Learning": {"maze_time": 20} | DISRUPTIONS,
    "Relearning": {"maze_time": 10, "sensor_noise": 0, "motor_noise": 0},
    "Flexibility": {"maze_time": 20, "radius": 4, "sensor_range": 150},
}
TASK_NAMES = list(NON_DEFAULT_ARGS)


def get_env_id(task_name):
    return f"DevDyn-{task_name}-v0"


def generate_actions(*batch_shape):
    """Yield random actions with a forward bias. Some exceed 1, so that clipping is covered."""
    rng = np.random.default_rng(0)
    while True:
        yield from [rng.uniform(-0.6, 1.2, (*batch_shape, 2)).astype(np.float32)] * ACTION_REPEAT


def record_episode(recorder, env, select_action, **reset_args):
    observation, info = env.reset(**reset_args)
    recorder.add_values(observations=observation)
    terminated = truncated = False
    while not (terminated or truncated):
        observation, reward, terminated, truncated, info = env.step(select_action(observation))
        recorder.add_values(observations=observation, rewards=reward, ends=(terminated, truncated))
        # NaN marks an absent key, so that the digest covers the step at which each key appears.
        recorder.add_values(infos=[float(info.get(key, np.nan)) for key in INFO_KEYS])
    recorder.add_values(poses=env.unwrapped.pose, goals=env.unwrapped.goal)


def compute_single_env(task_name, env_args):
    recorder, actions = DigestRecorder(), generate_actions()
    resets = [{"seed": 3}, {}, {}, {"seed": 2**40, "options": {"scenario": 1}}]
    if task_name == "Discrimination":
        resets.append({"options": {"shape": "diamond", "offset": 12.5}})
    with gym.make(get_env_id(task_name), **env_args) as env:
        for reset_args in resets:
            record_episode(recorder, env, lambda _: next(actions), **reset_args)
    return recorder.get_digests()


def compute_vector_env(task_name, env_args):
    """Step until every env has autoreset, then cover a reset without a seed."""
    recorder, actions = DigestRecorder(), generate_actions(ENV_COUNT)
    envs = gym.make_vec(get_env_id(task_name), num_envs=ENV_COUNT, **env_args)

    def record_step():
        observations, rewards, terminated, truncated, infos = envs.step(next(actions))
        recorder.add_values(observations=observations, rewards=rewards)
        recorder.add_values(ends=(terminated, truncated), infos=[key in infos for key in INFO_KEYS])
        for key in (*INFO_KEYS, "final_obs"):
            if key in infos:
                mask = infos[f"_{key}"]
                recorder.add_values(info_masks=mask, infos=list(infos[key][mask]))
        return terminated

    for seed in (3, None):
        recorder.add_values(observations=envs.reset(seed=seed)[0])
        has_ended = np.zeros(ENV_COUNT, bool)
        while seed is not None and not has_ended.all():
            has_ended |= record_step()
        for _ in range(50):
            record_step()
    envs.close()
    return recorder.get_digests()


def compute_scripted_policy(task_name):
    """Unlike random actions, these reach the goals, gates and milestone."""
    recorder = DigestRecorder()
    with gym.make(get_env_id(task_name)) as env:
        policy = devdyn_agents.scripted(env)
        for seed in (0, 1):
            policy.reset(seed=seed)
            record_episode(recorder, env, policy.act, seed=seed, options={"scenario": seed})
    return recorder.get_digests()


CASES = {}
for name, args in NON_DEFAULT_ARGS.items():
    same_step = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
    CASES |= {
        f"env/{name}/default": partial(compute_single_env, name, {}),
        f"env/{name}/non-default": partial(compute_single_env, name, args),
        f"vector-env/{name}/default": partial(compute_vector_env, name, {}),
        f"vector-env/{name}/non-default": partial(compute_vector_env, name, args | same_step),
        f"scripted/{name}": partial(compute_scripted_policy, name),
    }
