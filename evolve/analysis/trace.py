"""Recording one episode as named arrays."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_agents import Chemical, Policy
from devdyn_agents.core.snapshot import Link, NetworkSnapshot, get_node_names
from devdyn_envs import DevDynError, SensorLayout, Task, TaskEnv
from devdyn_envs.common.serialization import FileFormat
from devdyn_envs.common.validation import validate_integer, validate_path, validate_seed
from devdyn_envs.core.env import get_task
from devdyn_envs.core.spaces import DiscreteActions
from devdyn_envs.rendering.scene import Backdrop
from evolve.rollouts.policy_adapter import PolicyAdapter, PolicyLike, iterate_steps
from evolve.rollouts.resolution import PolicySource, open_policy_and_env

TRACE_FORMAT = FileFormat("life", version=1, max_bytes=2 << 30)
MAX_WEIGHT_VALUES = 50_000_000
"""The maximum of the step count times the synapse count."""


@dataclass
class Life:
    """The trace of one episode, from ``record_life``.

    Row ``t`` holds the robot's state at observation ``t``, and the network's state after action
    ``t``. A node or synapse is NaN while it does not exist. For a policy with no network, the node
    and synapse counts are 0.

    Attributes:
        time: The time in seconds, with shape ``(steps,)``.
        rounds: The index of the maze or falling object, from 0, with shape ``(steps,)``.
        pose: The robot's x, y and heading, with shape ``(steps, 3)``.
        goal: The goal's x and y, or NaN with no goal, with shape ``(steps, 2)``.
        sensors: The observations, with shape ``(steps, sensors)``.
        actions: The actions, with shape ``(steps, actions)``. A discrete action is stored as the
            continuous one that it selects.
        rewards: The rewards, with shape ``(steps,)``.
        nodes: The node names, with shape ``(nodes,)``.
        firing_rates: The firing rates, with shape ``(steps, nodes)``.
        potentials: The neuron potentials, with shape ``(steps, nodes)``.
        growth_sums: The growth sums of chemical neurons, with shape ``(steps, nodes)``.
        directions: The growth angles of chemical neurons that have energy, in radians, with
            shape ``(steps, nodes)``.
        synapses: Source and target indices into ``nodes``, with shape ``(synapses, 2)``.
        weights: The weights, with shape ``(steps, synapses)``.
        alive: Whether each synapse exists, with shape ``(steps, synapses)``.
        events: The step, the synapse index, and 1 for growth or -1 for pruning, with shape
            ``(events, 3)``.
        born: The step at which each node was created, with shape ``(nodes,)``.
        controller: The policy's name.
        layout: The env's sensor layout.
        backdrops: The static scene of each round.
        last_network: The final network, or None for a policy with no network.
        action_repeat: The simulation steps from one row to the next.
    """

    time: np.ndarray
    rounds: np.ndarray
    pose: np.ndarray
    goal: np.ndarray
    sensors: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    nodes: np.ndarray
    firing_rates: np.ndarray
    potentials: np.ndarray
    growth_sums: np.ndarray
    directions: np.ndarray
    synapses: np.ndarray
    weights: np.ndarray
    alive: np.ndarray
    events: np.ndarray
    born: np.ndarray
    controller: str
    layout: SensorLayout
    backdrops: list[Backdrop] = field(repr=False)
    last_network: NetworkSnapshot | None = field(repr=False)
    action_repeat: int = 1

    @property
    def time_step(self) -> float:
        """The seconds from one row to the next."""
        return self.layout.time_step * self.action_repeat

    def network_at(self, step: int) -> NetworkSnapshot:
        """Return the network's snapshot at one step.

        Args:
            step: The step index. Negative values count from the end.

        Raises:
            DevDynError: If the policy has no network, or ``step`` is out of range.
        """
        if self.last_network is None:
            raise DevDynError(f"The policy {self.controller} has no network.")
        step = validate_integer("step", step, -len(self.time), len(self.time) - 1)
        node_rates = zip(self.last_network.nodes, self.firing_rates[step].tolist(), strict=True)
        nodes = [node._replace(firing_rate=rate) for node, rate in node_rates if not np.isnan(rate)]
        active_columns = np.flatnonzero(self.alive[step])
        link_weights = zip(
            self.synapses[active_columns].tolist(),
            self.weights[step, active_columns].tolist(),
            strict=True,
        )
        links = [Link(source, target, weight) for (source, target), weight in link_weights]
        return self.last_network._replace(nodes=nodes, links=links)

    def save(self, path: str | Path) -> None:
        """Write the arrays to an ``.npz`` file that ``numpy.load`` reads.

        Args:
            path: The file to write. An existing file is replaced.

        Raises:
            DevDynError: If ``path`` is not a path.
        """
        values = {member.name: getattr(self, member.name) for member in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        header = {"controller": self.controller}
        TRACE_FORMAT.write_archive(validate_path("path", path), header, arrays)

    def __repr__(self) -> str:
        return f"<life of {self.controller}: {len(self.time):,} steps, {self.rewards.sum():.3f}>"


class TraceRecorder:
    """A policy wrapper that records the env's and the network's state at each ``act`` call."""

    def __init__(self, policy: PolicyLike, task_env: TaskEnv) -> None:
        self.policy, self.task_env, self.adapter = policy, task_env, PolicyAdapter(policy)
        self.step_records: list[tuple] = []
        self.node_states: list[np.ndarray] = []
        self.link_states: list[tuple[np.ndarray, np.ndarray]] = []
        self.synapse_columns: dict[tuple[int, int], int] = {}
        self.backdrops: dict[int, Backdrop] = {}
        self.network: NetworkSnapshot | None = None
        self._backdrop_key = None

    def reset(self, seed: int) -> None:
        self.adapter.reset(seed)

    def act(self, observation: np.ndarray) -> Any:
        task_env, action = self.task_env, self.adapter.act(observation)
        robot = task_env.robot
        if self._backdrop_key != (robot.rounds, robot.scenery):
            self._backdrop_key = robot.rounds, robot.scenery  # type: ignore[assignment]
            self.backdrops[int(robot.rounds)] = robot.backdrop()
        goal, spec = task_env.goal or (np.nan, np.nan), task_env._action_spec
        is_choice = isinstance(spec, DiscreteActions) and np.ndim(action) == 0
        motor_commands = spec.convert_actions(action) if is_choice else action
        self.step_records.append(
            (int(robot.rounds), robot.pose(), goal, observation, np.array(motor_commands))
        )
        self.network = self.policy.snapshot() if isinstance(self.policy, Policy) else None
        nodes, links = self.network[:2] if self.network else ((), ())
        states = np.full((len(nodes), 4), np.nan, np.float32)
        states[:, :2] = np.reshape([(node.firing_rate, node.potential) for node in nodes], (-1, 2))
        if isinstance(self.policy, Chemical):
            growth = self.policy.get_growth_state()
            states[-len(growth) :, 2:] = growth
        self.node_states.append(states)
        columns = [
            self.synapse_columns.setdefault(link[:2], len(self.synapse_columns)) for link in links
        ]
        weights = [link.weight for link in links]
        self.link_states.append((np.array(columns, np.int32), np.array(weights, np.float32)))
        step_count = max(robot.expected_steps() or 0, len(self.step_records))
        if len(self.synapse_columns) * step_count > MAX_WEIGHT_VALUES:
            raise DevDynError(
                f"To record a trace, steps times synapses must be at most {MAX_WEIGHT_VALUES:,}, "
                f"got {step_count:,} steps and {len(self.synapse_columns):,} synapses."
            )
        return action

    def build_trace(self, rewards: list[float]) -> Life:
        step_count, layout = len(rewards), self.task_env.sensors
        names = get_node_names(self.network.nodes) if self.network else []
        states = np.full((step_count, len(names), 4), np.nan, np.float32)
        weights = np.full((step_count, len(self.synapse_columns)), np.nan, np.float32)
        for step, (node_values, (columns, values)) in enumerate(
            zip(self.node_states, self.link_states, strict=True)
        ):
            states[step, : len(node_values)], weights[step, columns] = node_values, values
        alive = ~np.isnan(weights)
        changes = np.diff(alive.astype(np.int8), axis=0)
        previous_steps, changed_columns = np.nonzero(changes)
        rounds, pose, goal, sensors, actions = map(np.array, zip(*self.step_records, strict=True))
        return Life(
            time=np.arange(step_count) * layout.time_step * self.task_env.settings.action_repeat,
            rounds=rounds,
            pose=pose,
            goal=goal,
            sensors=sensors,
            actions=actions,
            rewards=np.array(rewards),
            nodes=np.array(names, str),
            firing_rates=states[..., 0],
            potentials=states[..., 1],
            growth_sums=states[..., 2],
            directions=states[..., 3],
            synapses=np.array(list(self.synapse_columns), int).reshape(-1, 2),
            weights=weights,
            alive=alive,
            events=np.column_stack(
                [previous_steps + 1, changed_columns, changes[previous_steps, changed_columns]]
            ),
            born=np.isnan(states[..., 0]).sum(axis=0),
            controller=getattr(self.policy, "name", type(self.policy).__name__),
            layout=layout,
            backdrops=list(self.backdrops.values()),
            last_network=self.network,
            action_repeat=self.task_env.settings.action_repeat,
        )


def check_position(task: Task) -> None:
    """Raise ``DevDynError`` if ``task`` defines neither ``position()`` nor ``pose()``."""
    if not task.has_pose():
        raise DevDynError(
            f"{type(task).__name__} defines neither position() nor pose(), so an episode has no "
            "trajectory. Define one, or name only analyses other than 'life'."
        )


def record_trace(
    policy: PolicyLike, env: gym.Env, seed: int, options: dict[str, Any] | None
) -> Life:
    """Record one episode of ``policy`` on a DevDyn env, without calling ``check_position``."""
    assert isinstance(env.unwrapped, TaskEnv)
    recorder = TraceRecorder(policy, env.unwrapped)
    steps = iterate_steps(env, PolicyAdapter(recorder), validate_seed(seed), options)
    return recorder.build_trace([float(reward) for reward, _ in steps][1:])


def record_life(
    policy: PolicySource,
    env: str | gym.Env | None = None,
    *,
    seed: int = 0,
    options: dict[str, Any] | None = None,
    env_args: dict[str, Any] | None = None,
) -> Life:
    """Record one episode: the one that ``evolve.record`` renders with the same arguments.

    Args:
        policy: A policy, a result, a path or a task name, as for ``evolve.evaluate``.
        env: An env or its id. Defaults to the env that the policy was evolved in.
        seed: The seed for the env's and the policy's ``reset``.
        options: The options for the env's ``reset``, such as ``{"scenario": 2}``.
        env_args: Arguments for ``gymnasium.make``, if ``env`` is not an env instance.

    Returns:
        The episode's trace.

    Raises:
        DevDynError: If ``env`` is not a DevDyn task, the task defines no position, or the step
            count times the synapse count exceeds 50,000,000.
    """
    with open_policy_and_env(policy, env, env_args) as (resolved_policy, resolved_env):
        if (task := get_task(resolved_env)) is None:
            raise DevDynError(f"env must be a DevDyn task to record a trace, got {resolved_env}.")
        check_position(task)
        return record_trace(resolved_policy, resolved_env, seed, options)
