"""Replays a batch of episodes, and overwrites each robot's brain state at the end of one round."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from devdyn_agents import CompiledPolicy
from devdyn_agents.core.policy_kernels import CheckedPolicyState, PolicyState
from devdyn_envs import DevDynError, Task
from devdyn_envs.core.finiteness import has_user_code
from devdyn_envs.core.task import MAX_STEPS
from devdyn_envs.kernel import Batch, get_batch_pointer
from evolve.rollouts.policy_adapter import build_step_limit_error
from evolve.rollouts.vector_forms import make_task_vector_env

type AnswerReader = Callable[[Task], ArrayLike]
"""Returns the hidden values that one robot has to learn, given the state of its task."""


class MidLife(NamedTuple):
    """The robots at the end of one round. Each array has a row for each robot."""

    round_count: int
    """The number of rounds that have ended."""
    is_reached: np.ndarray
    """Whether the episode continues after that round. If not, the other rows are meaningless."""
    birth_states: np.ndarray
    states: np.ndarray
    answers: np.ndarray


class LaterRounds(NamedTuple):
    """Each robot's results after an intervention."""

    is_next_correct: np.ndarray
    """False too if no further round ends."""
    successes: np.ndarray
    rounds: np.ndarray


def _validate_answer(answer: ArrayLike) -> np.ndarray:
    """Return ``answer`` as a vector of finite floats, which pairing needs for its distances."""
    with suppress(TypeError, ValueError):
        if np.isfinite(values := np.array(answer, float)).all():
            return values.ravel()
    raise DevDynError(f"read_answer must return finite numbers or bools, got {answer!r}.")


class EpisodeReplayer:
    """Runs the same episodes repeatedly. Until an intervention, every replay is identical.

    Episode ``i`` has the seed ``seeds[i]``, and scenario ``i`` modulo the trial's length.
    """

    def __init__(self, policy: CompiledPolicy, env: gym.Env, task: Task, seeds: np.ndarray) -> None:
        self._env, self._seeds = env, seeds
        self._envs = make_task_vector_env(env, task, len(seeds))
        self._scenarios = np.arange(len(seeds)) % task.trial.lifetimes
        self._policy = policy.with_genome(policy.genome)
        self._policy._start_batch(None, seeds)
        # Blocks have one lane. In wider blocks, state that a kernel does not use may depend on the
        # other lanes, and a swap could put that state into use.
        state_class = CheckedPolicyState if has_user_code(policy.brain) else PolicyState
        batch = Batch(state_class(policy.brain, policy.sensors.count), len(seeds), width=1)
        self._policy._batch, self._policy._batch_pointer = batch, get_batch_pointer(batch)
        brain = batch.layout.members["brain"]
        self._states = batch._blocks[:, brain.row : brain.row + brain.layout.row_count, 0]

    def close(self) -> None:
        self._envs.close()

    def _start_episodes(self) -> np.ndarray:
        self._policy._initialize_instances(np.zeros_like(self._seeds), None, self._seeds)
        return self._envs.reset(seed=self._seeds, options={"scenario": self._scenarios})[0]

    def _iterate_steps(self, observations: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """After each step, yield whether each robot ended a round, was correct, and still runs."""
        is_running, no_events = np.ones(len(self._seeds), bool), np.zeros(len(self._seeds), bool)
        for _ in range(MAX_STEPS):
            actions = self._policy.act(observations)
            observations, _, terminated, truncated, infos = self._envs.step(actions)
            has_ended_round = infos.get("round_end", no_events) & is_running
            is_running &= ~(terminated | truncated)
            yield has_ended_round, has_ended_round & infos.get("correct", no_events), is_running
            if not is_running.any():
                return
        raise build_step_limit_error(self._env)

    def count_rounds(self) -> np.ndarray:
        """Return the number of rounds in each episode."""
        round_counts = np.zeros(len(self._seeds), np.int64)
        for has_ended_round, _, _ in self._iterate_steps(self._start_episodes()):
            round_counts += has_ended_round
        return round_counts

    def capture_mid_life(self, round_count: int, read_answer: AnswerReader) -> MidLife:
        """Return the state of each robot when it has ended ``round_count`` rounds."""
        observations = self._start_episodes()
        birth_states, states = self._states.copy(), self._states.copy()
        answers: dict[int, np.ndarray] = {}
        round_counts = np.zeros(len(states), np.int64)
        for has_ended_round, _, is_running in self._iterate_steps(observations):
            round_counts += has_ended_round
            is_due = has_ended_round & is_running & (round_counts == round_count)
            for index in np.flatnonzero(is_due).tolist():
                states[index] = self._states[index]
                task_state = self._envs._batch.get_lane(index).task
                answers[index] = _validate_answer(read_answer(task_state))
            if not (is_running & (round_counts < round_count)).any():
                break
        table = np.zeros((len(states), max(map(len, answers.values()), default=0)))
        for index, answer in answers.items():
            table[index, : len(answer)] = answer
        is_reached = np.isin(np.arange(len(states)), list(answers))
        return MidLife(round_count, is_reached, birth_states, states, table)

    def run_intervention(
        self, round_count: int, states: np.ndarray, is_frozen: np.ndarray | None = None
    ) -> LaterRounds:
        """Give each robot its row of ``states`` when it has ended ``round_count`` rounds.

        The words that the bools ``is_frozen`` select are restored after every later step too.
        """
        round_counts, successes = np.zeros((2, len(states)), np.int64)
        is_next_correct = np.zeros(len(states), bool)
        freeze_mask = np.zeros(states.shape, bool)
        for has_ended_round, is_correct, _ in self._iterate_steps(self._start_episodes()):
            if has_ended_round.any():
                round_counts += has_ended_round
                successes += is_correct & (round_counts > round_count)
                is_next_correct |= is_correct & (round_counts == round_count + 1)
                is_due = has_ended_round & (round_counts == round_count)
                self._states[is_due] = states[is_due]
                if is_frozen is not None:
                    freeze_mask[is_due] = is_frozen
            if is_frozen is not None:
                np.copyto(self._states, states, where=freeze_mask)
        return LaterRounds(is_next_correct, successes, np.maximum(round_counts - round_count, 0))
