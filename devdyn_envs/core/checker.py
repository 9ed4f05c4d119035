"""``check_task``: tests that a task satisfies the contract that envs and evolution rely on."""

import math
from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import Any

import numpy as np

from devdyn_envs.common.errors import DevDynError, PluginError, make_plugin_error
from devdyn_envs.core.actions import ActionSpec, DiscreteChoice
from devdyn_envs.core.env import TaskEnv
from devdyn_envs.core.hooks import locate_class, locate_hook
from devdyn_envs.core.spaces import LEARNER_OPTIONS
from devdyn_envs.core.task import MAX_STEPS, Task, TaskSettings
from devdyn_envs.core.vector_env import TaskVectorEnv

ACTION_REPEAT = 7
"""The step count for which a random action is repeated, so that the robot covers distance."""
VECTOR_ENV_COUNT = 3
RENDER_INTERVAL = 200
RANGE_TOLERANCE = 1e-6
SYMMETRY_ENV_COUNT = 1024
SYMMETRY_Z_LIMIT = 6.0
"""The limit in standard errors. A normal mean exceeds it with a probability of about 2e-9."""


def check_task(task: type[Task] | str, /, **arguments: Any) -> None:
    """Run a task with seeded random actions, and check that it satisfies the task contract.

    It checks the hooks, that every scenario ends, that observations lie in [0, 1], that rewards
    sum to the fitness, that a seed determines an episode, that ``sense`` and ``credit`` do not
    change it, that the vector env equals the single env, any declared symmetry, and rendering.

    Args:
        task: A subclass of ``Task``, which need not be registered, or its env id.
        **arguments: The fields of its ``Arguments``. Learner options, such as ``action_repeat``,
            are validated, but the checks run on every simulation step of the task itself.

    Raises:
        PluginError: At the first check that fails.
        DevDynError: If ``task`` or an argument is invalid.
    """
    env = TaskEnv(task, **arguments)
    defaults = {name: TaskSettings.model_fields[name].default for name in LEARNER_OPTIONS}
    if any(getattr(env.settings, name) != default for name, default in defaults.items()):
        # Other defaults may depend on these options, so they keep their resolved values.
        arguments |= dict(env.settings) | defaults
        env = TaskEnv(task, **arguments)
    for scenario in range(env.task.trial.lifetimes):
        _check_episode(env, scenario)
    episodes = [_run_episode(env, seed) for seed in range(VECTOR_ENV_COUNT)]
    if not np.array_equal(episodes[0], _run_episode(env, 0)):
        raise _build_error(env, "begin", "two episodes with seed=0 differ", "Use only self.random")
    _check_credit(TaskEnv(task, **arguments | {"reward_mode": "final"}), episodes[0])
    envs = TaskVectorEnv(task, VECTOR_ENV_COUNT, **arguments)
    _check_sense(env, envs, episodes)
    if env.sensors.mirrored:
        _check_symmetry(TaskVectorEnv(task, SYMMETRY_ENV_COUNT, **arguments))
    with TaskEnv(task, **arguments | {"render_mode": "rgb_array"}) as render_env:
        _check_rendering(render_env)


def _build_error(env: TaskEnv, hook: str, fault: str, hint: str) -> PluginError:
    location = locate_hook(type(env.task), hook)
    return PluginError(f"The task {env.task_id} fails: {fault}. {hint} in {location}.")


def _generate_actions(seed: int, spec: ActionSpec) -> Iterator[Any]:
    rng = np.random.default_rng(seed)
    while True:
        if isinstance(spec, DiscreteChoice):
            # Varying the repeat count exercises both single choices and long runs of one.
            yield from repeat(rng.integers(spec.count), int(rng.integers(ACTION_REPEAT)) + 1)
        else:
            yield from repeat(rng.uniform(-1, 1, spec.count).astype(np.float32), ACTION_REPEAT)


def _step_episode(env: TaskEnv, seed: int, scenario: int | None = None) -> Iterator[tuple]:
    """Yield the observation and the reward after the reset and after each step."""
    yield env.reset(seed=seed, options={"scenario": scenario})[0], 0.0
    for action in islice(_generate_actions(seed, env.task.action_spec), MAX_STEPS):
        observation, reward, terminated, _, _ = env.step(action)
        yield observation, reward
        if terminated:
            return
    raise _build_error(env, "act", f"an episode exceeded {MAX_STEPS:,} steps", "Call end_life")


def _run_episode(env: TaskEnv, seed: int, scenario: int | None = None) -> np.ndarray:
    """Return a row for the reset and for each step: the observation, then the reward."""
    observations, rewards = zip(*_step_episode(env, seed, scenario), strict=True)
    return np.column_stack([observations, rewards])


def _check_episode(env: TaskEnv, scenario: int) -> None:
    episode = _run_episode(env, scenario, scenario)
    for step, index in np.argwhere(abs(episode[:, :-1] - 0.5) > 0.5 + RANGE_TOLERANCE):
        fault = f"observation[{index}] = {episode[step, index]:g} at step {step}"
        raise _build_error(env, "sense", f"{fault} is outside [0, 1]", "Scale or clip it")
    total, state = math.fsum(episode[:, -1]), env.robot
    if not math.isclose(total, state.fitness, rel_tol=1e-6, abs_tol=1e-6):
        fault = f"its rewards sum to {total:g}, but its fitness is {state.fitness:g}"
        raise _build_error(env, "act", fault, "Return rewards from credit, and do not assign them")
    if not 0 <= state.successes <= state.rounds:
        fault = f"it counts {state.successes:g} successes in {state.rounds:g} rounds"
        raise _build_error(env, "act", fault, "Pass end_round a bool")


def _check_credit(final_env: TaskEnv, expected: np.ndarray) -> None:
    """Compare with ``reward_mode="final"``, which like the fused loop never calls ``credit``."""
    episode = _run_episode(final_env, 0)
    is_same_fitness = math.isclose(episode[-1, -1], expected[:, -1].sum(), abs_tol=1e-6)
    if not (np.array_equal(episode[:, :-1], expected[:, :-1]) and is_same_fitness):
        fault = "calling credit changes the episode, and evolution never calls it"
        raise _build_error(final_env, "credit", fault, "Change nothing that sense or act reads")


def _check_sense(env: TaskEnv, envs: TaskVectorEnv, episodes: list[np.ndarray]) -> None:
    """Compare the vector env with ``episodes``, sensing once and then twice per step."""
    if not _match_episodes(envs, episodes, senses_twice=False):
        fault = "the vector env differs from the single env, so one robot affects another"
        hint = "Do not draw numbers or change state under any_lane, or change state in sense"
        raise PluginError(
            f"The task {env.task_id} fails: {fault}. {hint}: see {locate_class(type(env.task))}."
        )
    if not _match_episodes(envs, episodes, senses_twice=True):
        fault = "calling sense twice for one step changes the episode"
        raise _build_error(env, "sense", fault, "Advance state in act, and never")


def _match_episodes(envs: TaskVectorEnv, episodes: list[np.ndarray], senses_twice: bool) -> bool:
    observations, rewards = envs.reset(seed=0)[0], np.zeros(envs.num_envs)
    generators = [_generate_actions(seed, envs.task.action_spec) for seed in range(envs.num_envs)]
    for step in range(max(map(len, episodes))):
        if senses_twice:
            # A reset with an empty mask calls sense again for every env.
            observations, _ = envs.reset(options={"reset_mask": np.zeros(envs.num_envs, bool)})
        rows = np.column_stack([observations, rewards])
        for row, episode in zip(rows, episodes, strict=True):
            if step < len(episode) and (row != episode[step]).any():
                return False
        observations, rewards, *_ = envs.step(np.array(list(map(next, generators))))
    return True


def _check_symmetry(envs: TaskVectorEnv) -> None:
    """Test quantities whose mean is 0 if the task is symmetric, since mirroring negates them."""
    rng, env_count = np.random.default_rng(0), envs.num_envs
    # Each env has a bias towards one motor, with equal probability for left and right.
    biases = rng.uniform(-1, 1, (env_count, 1)).astype(np.float32)
    initial, _ = envs.reset(seed=0)
    totals, fitness, step_counts = initial.astype(float), np.zeros(env_count), np.ones(env_count)
    is_running = np.ones(env_count, bool)
    while is_running.any() and step_counts.max() <= MAX_STEPS:
        actions = rng.uniform(-0.5, 1, (env_count, 2)) + biases * [0.5, -0.5]
        observations, rewards, terminated, _, _ = envs.step(actions)
        totals += observations * is_running[:, None]
        fitness += rewards * is_running
        step_counts += is_running
        is_running &= ~terminated
    means, mirror_indices = totals / step_counts[:, None], envs.sensors.mirror()
    samples = {
        "the fitness depends on which motor is faster": biases[:, 0] * (fitness - fitness.mean())
    }
    for index, mirror_index in enumerate(mirror_indices):
        pair = f"observation[{index}] and observation[{mirror_index}]"
        pair_sums = means[:, index] + means[:, mirror_index]
        samples |= {
            f"{pair} differ on average at reset": initial[:, index] - initial[:, mirror_index],
            f"{pair} differ on average": means[:, index] - means[:, mirror_index],
            f"{pair} depend on which motor is faster": biases[:, 0]
            * (pair_sums - pair_sums.mean()),
        }
    for fault, values in samples.items():
        if abs(values.mean()) > SYMMETRY_Z_LIMIT * values.std() / math.sqrt(env_count) + 1e-6:
            raise PluginError(
                f"The task {envs.task_id} fails: it is declared mirror-symmetric, but {fault}. "
                f"Remove that declaration from {locate_class(type(envs.task))}."
            )


def _check_rendering(env: TaskEnv) -> None:
    try:
        for step, _ in enumerate(_step_episode(env, 0)):
            if step % RENDER_INTERVAL == 0:
                env.render()
        env.render()
        state = env.robot
        pose, position, goal = state.pose(), state.position(), state.goal()
        state.expected_steps()
        is_valid = (len(pose), len(position)) == (3, 2) and all(
            map(math.isfinite, chain(pose, position, goal or ()))
        )
    except DevDynError:
        raise
    except Exception as error:
        operation = f"Rendering {locate_class(type(env.task))}, from its backdrop, scene and pose,"
        raise make_plugin_error(operation, error) from error
    if not is_valid or not np.allclose(pose[:2], position):
        fault = f"it ends with pose={pose}, position={position} and goal={goal}"
        raise _build_error(env, "position", fault, "Return the pose's finite x and y")
