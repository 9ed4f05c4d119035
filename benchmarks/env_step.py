"""The speed of the Gymnasium interfaces against CartPole's: steps, policies, vector envs, frames.

Actions are sampled before timing starts. Reset time is included for both envs.
"""

import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from itertools import cycle, islice
from time import perf_counter
from typing import Any

import gymnasium as gym
import numpy as np

import devdyn_agents
from benchmarks.tables import Table, Target
from benchmarks.timing import T_MAZE, Options, measure_best_rates, pin_to_cores, time_call
from devdyn_envs.core.task_names import shorten_env_id
from evolve.processes import get_cpu_count

CARTPOLE = "CartPole-v1"
VECTOR_TARGETS = {64: 5, 1024: 2}
LARGE_ENV_COUNT, LARGE_BATCH_STEPS = 65_536, 400
"""The step limit at LARGE_ENV_COUNT. It includes one transition between mazes."""
ACTION_REPEAT, REPEAT_ENV_COUNT = 10, 1024
RateSampler = Callable[[], float]


def sample_actions(space: gym.Space, action_count: int) -> list[Any]:
    space.seed(0)
    actions = [space.sample() for _ in range(action_count)]
    # CartPole checks a Python int faster than a NumPy one.
    return list(map(int, actions)) if isinstance(space, gym.spaces.Discrete) else actions


def create_step_sampler(task: str, step_count: int, render_mode: str | None = None) -> RateSampler:
    """Return a function that measures the steps a second of one env under random actions."""
    env = gym.make(task, render_mode=render_mode)
    actions = sample_actions(env.action_space, 997)

    def measure_rate(step_count: int = step_count) -> float:
        env.reset(seed=0)
        start_time = perf_counter()
        for action in islice(cycle(actions), step_count):
            _, _, terminated, truncated, _ = env.step(action)
            if render_mode:
                env.render()
            if terminated or truncated:
                env.reset()
        return step_count / (perf_counter() - start_time)

    measure_rate(2)  # Compile before timing.
    return measure_rate


def create_policy_sampler(task: str, controller: str, step_count: int) -> RateSampler:
    """Return a function that measures the steps a second of one env and a random genome."""
    env = gym.make(task)
    policy = devdyn_agents.make(controller, env)
    policy = policy.with_genome(np.random.default_rng(0).uniform(-1, 1, policy.genes))

    def measure_rate(step_count: int = step_count) -> float:
        observation, _ = env.reset(seed=0)
        policy.reset(seed=0)
        start_time = perf_counter()
        for _ in range(step_count):
            observation, _, terminated, truncated, _ = env.step(policy.act(observation))
            if terminated or truncated:
                observation, _ = env.reset()
                policy.reset()
        return step_count / (perf_counter() - start_time)

    measure_rate(2)  # Compile before timing.
    return measure_rate


@cache
def estimate_episode_length(task: str) -> int:
    """Return the number of vector steps in which each env resets once, on average."""
    envs, terminated_count, step_count = gym.make_vec(task, 64, "vector_entry_point"), 0, 0
    envs.reset(seed=0)
    actions = cycle(sample_actions(envs.action_space, 31))
    while terminated_count < envs.num_envs:
        terminated_count += np.logical_or(*envs.step(next(actions))[2:4]).sum()
        step_count += 1
    # Autoreset happens on the next step.
    return step_count + 1


def create_vector_sampler(
    task: str, env_count: int, min_steps: int, max_steps: int = 1_000_000, **arguments: Any
) -> RateSampler:
    """Return a function that measures a vector env's steps a second over complete episodes.

    If ``max_steps`` truncates an episode, the same fraction of a reset's time is added.
    """
    envs = gym.make_vec(task, env_count, "vector_entry_point", **arguments)
    actions, episode_length = sample_actions(envs.action_space, 31), estimate_episode_length(task)
    step_count = min(math.ceil(min_steps / episode_length) * episode_length, max_steps)

    def measure_rate() -> float:
        reset_seconds, _ = time_call(envs.reset, seed=0)
        start_time = perf_counter()
        for action in islice(cycle(actions), step_count):
            envs.step(action)
        seconds = perf_counter() - start_time
        if step_count < episode_length:
            seconds += reset_seconds * step_count / episode_length
        return step_count * env_count / seconds

    envs.reset(seed=0)
    envs.step(actions[0])
    return measure_rate


def create_repeat_sampler(task: str, min_steps: int) -> RateSampler:
    """Return a function that measures simulation steps a second under ``ACTION_REPEAT``."""
    envs: Any = gym.make_vec(task, REPEAT_ENV_COUNT, action_repeat=ACTION_REPEAT)
    actions, episode_length = sample_actions(envs.action_space, 31), estimate_episode_length(task)
    episode_count = math.ceil(min_steps / episode_length)
    action_count = episode_count * (math.ceil(episode_length / ACTION_REPEAT) + 1)
    # An episode's last action may be cut short, and an autoreset takes no step.
    envs.reset(seed=0)
    step_count, previous_steps = 0.0, 0.0
    for action in islice(cycle(actions), action_count):
        envs.step(action)
        steps = envs._get_episode_counts().steps
        step_count += np.maximum(steps - previous_steps, 0).sum(dtype=float)
        previous_steps = steps

    def measure_rate() -> float:
        envs.reset(seed=0)
        start_time = perf_counter()
        for action in islice(cycle(actions), action_count):
            envs.step(action)
        return step_count / (perf_counter() - start_time)

    return measure_rate


def measure_action_repeat(options: Options) -> Table:
    min_steps, round_count = options.scale_count(1000), options.get_round_count(3)
    rows, ratios = [], {}
    for task in options.tasks:
        samplers = {
            "default": create_vector_sampler(task, REPEAT_ENV_COUNT, min_steps),
            "repeat": create_repeat_sampler(task, min_steps),
        }
        with pin_to_cores(1):
            default_rate, repeat_rate = measure_best_rates(round_count, samplers).values()
        ratios[task] = repeat_rate / default_rate
        rows.append([shorten_env_id(task), default_rate / 1e6, repeat_rate / 1e6, ratios[task]])
    description = f"Vector env with `action_repeat={ACTION_REPEAT}` against none"
    return Table(
        f"Millions of simulation steps a second on one core, in {REPEAT_ENV_COUNT:,} envs. Whole "
        f"lifetimes of random actions, with their resets: best of {round_count} in turn.",
        ["Env", "No repeat", f"`action_repeat={ACTION_REPEAT}`", "Ratio"],
        rows,
        [_create_slowest_target(description, ratios, 1, 1)],
    )


def _create_slowest_target(
    description: str, rates: Mapping[str, float], cartpole_rate: float, limit: float | None
) -> Target:
    task = min(rates, key=rates.__getitem__)
    return Target(
        f"{description}, slowest ({shorten_env_id(task)})", rates[task] / cartpole_rate, limit
    )


def _measure_with_cartpole(
    options: Options, round_count: int, create_sampler: Callable[[str], RateSampler]
) -> tuple[float, dict[str, float]]:
    with pin_to_cores(1):
        rates = measure_best_rates(
            round_count, {task: create_sampler(task) for task in (CARTPOLE, *options.tasks)}
        )
    return rates.pop(CARTPOLE), rates


def _create_ratio_rows(cartpole_rate: float, rates: Mapping[str, float]) -> list[list]:
    return [
        [shorten_env_id(task), rate, rate / cartpole_rate]
        for task, rate in {CARTPOLE: cartpole_rate, **rates}.items()
    ]


def measure_env_step(options: Options) -> Table:
    step_count, round_count = options.scale_count(20_000), options.get_round_count(5)
    cartpole_rate, rates = _measure_with_cartpole(
        options, round_count, partial(create_step_sampler, step_count=step_count)
    )
    return Table(
        f"`env.step` through `gymnasium.make`: {step_count:,} random actions and their resets, "
        f"best of {round_count} in turn.",
        ["Env", "Steps a second", "Against CartPole"],
        _create_ratio_rows(cartpole_rate, rates),
        [_create_slowest_target("`env.step` against CartPole", rates, cartpole_rate, 3)],
    )


def measure_policy_step(options: Options) -> Table:
    step_count, round_count = options.scale_count(6000), options.get_round_count(3)
    pairs = [
        *((task, devdyn_agents.thesis_controller(task)) for task in options.tasks),
        *((T_MAZE, controller) for controller in options.controllers),
    ]
    samplers = {
        f"{shorten_env_id(task)}, {controller}": create_policy_sampler(task, controller, step_count)
        for task, controller in pairs
    }
    with pin_to_cores(1):
        rates = measure_best_rates(
            round_count, {CARTPOLE: create_step_sampler(CARTPOLE, step_count), **samplers}
        )
    cartpole_rate = rates.pop(CARTPOLE)
    description = "`env.step` with `policy.act` against CartPole's step"
    return Table(
        "`env.step(policy.act(observation))` with a random genome, beside CartPole's step alone: "
        "each task with its default controller, and each controller in the T maze. "
        f"{step_count:,} steps and their resets, best of {round_count} in turn.",
        ["Pair", "Steps a second", "Against CartPole"],
        _create_ratio_rows(cartpole_rate, rates),
        [_create_slowest_target(description, rates, cartpole_rate, 1.5)],
    )


def _measure_large_batches(options: Options) -> tuple[float, dict[str, float], dict[str, float]]:
    """Return CartPole's best rate, and each task's on one core and, if there are two, on both."""
    step_count = options.scale_count(LARGE_BATCH_STEPS)
    create_sampler = partial(
        create_vector_sampler, env_count=LARGE_ENV_COUNT, min_steps=step_count, max_steps=step_count
    )
    sample_cartpole = create_sampler(CARTPOLE, min_steps=step_count // 4, max_steps=1000)
    cartpole_rates, rates, threaded_rates = [], {}, {}
    # Create one vector env at a time, to limit memory use.
    for task in options.tasks:
        with pin_to_cores(1):
            cartpole_rates.append(sample_cartpole())
            rates[task] = create_sampler(task, workers=1)()
        if get_cpu_count() > 1:
            with pin_to_cores(2):
                threaded_rates[task] = create_sampler(task, workers=2)()
    return max(cartpole_rates), rates, threaded_rates


def measure_vector_step(options: Options) -> Table:
    round_count, columns, targets = options.get_round_count(3), {}, []

    def add_column(label: str, cartpole_rate: float, rates: dict, limit: float | None) -> None:
        columns[label] = [rate / 1e6 for rate in (cartpole_rate, *rates.values())]
        description = f"Vector env of {label} against CartPole's"
        targets.append(_create_slowest_target(description, rates, cartpole_rate, limit))

    for env_count, limit in VECTOR_TARGETS.items():
        min_steps = options.scale_count(min(3000, 1_000_000 // env_count))
        create_sampler = partial(create_vector_sampler, env_count=env_count, min_steps=min_steps)
        cartpole_rate, rates = _measure_with_cartpole(options, round_count, create_sampler)
        add_column(f"{env_count:,}", cartpole_rate, rates, limit)
    cartpole_rate, rates, threaded_rates = _measure_large_batches(options)
    add_column(f"{LARGE_ENV_COUNT:,}", cartpole_rate, rates, 1)
    if threaded_rates:
        add_column(f"{LARGE_ENV_COUNT:,} on two threads", cartpole_rate, threaded_rates, None)
    return Table(
        "Millions of steps a second by the number of envs, beside CartPole's native vector env, "
        "which has one thread. Whole episodes of random actions, with their resets: best of "
        f"{round_count} in turn. At {LARGE_ENV_COUNT:,} envs, the first "
        f"{options.scale_count(LARGE_BATCH_STEPS)} steps and their share of a reset, once, against "
        "CartPole's best.",
        ["Env", *columns],
        list(zip(map(shorten_env_id, (CARTPOLE, *options.tasks)), *columns.values(), strict=True)),
        targets,
    )


def measure_rendering(options: Options) -> Table:
    step_count, round_count = options.scale_count(300), options.get_round_count(3)
    create_sampler = partial(create_step_sampler, step_count=step_count, render_mode="rgb_array")
    cartpole_rate, rates = _measure_with_cartpole(options, round_count, create_sampler)
    return Table(
        f"A step and an `rgb_array` frame, {step_count} times, best of {round_count} in turn.",
        ["Env", "Frames a second", "Against CartPole"],
        _create_ratio_rows(cartpole_rate, rates),
        [_create_slowest_target("Frames against CartPole's", rates, cartpole_rate, 2)],
    )
