"""Finds whether a controller's activations, weights or wiring carry what it has learned."""

import math
from contextlib import closing
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
from scipy.special import bdtrc, stdtrit

from devdyn_agents.state_kinds import STATE_KINDS, StateField, list_state_fields
from devdyn_envs import DevDynError, Task
from devdyn_envs.common.validation import validate_integer, validate_seed
from devdyn_envs.core.env import get_task
from devdyn_envs.core.task import MAX_STEPS
from evolve.analysis.interventions import AnswerReader, EpisodeReplayer, LaterRounds, MidLife
from evolve.analysis.lesions import MAX_EPISODES
from evolve.analysis.memory_pairs import (
    choose_round_count,
    get_answer_reader,
    pair_robots,
    select_control_donors,
)
from evolve.analysis.table import Table
from evolve.intervals import UPPER_QUANTILE, Estimate, estimate_success_rate
from evolve.rollouts.fused_evaluator import find_fallback_reason
from evolve.rollouts.resolution import PolicySource, open_policy_and_env
from evolve.rollouts.wrappers import find_time_limit

MIN_PAIR_COUNT = 2


@dataclass
class MemoryLocation:
    """The result of ``memory_location``. Printing it shows its tables.

    Attributes:
        has_memory: Whether a robot does significantly better with its own state than with its
            partner's. If the answers are known, it must also do so with the state of a robot
            that has the same answer.
        carrier: ``"activations"``, ``"weights"`` or ``"wiring"``, if that kind's share is
            significantly above one half. Otherwise None.
        shares: A row for each kind of state, with the columns ``state``, ``own world``,
            ``partner's world``, ``share``, and the ``low`` and ``high`` ends of its 95% interval.
        interventions: The columns ``intervention`` and ``state``, then the success rates in the
            ``next round`` and in the ``rest of life``, each with the ends of its 95% interval.
        fields: The ``field``, ``kind`` and ``size`` of the state that is not constant.
    """

    has_memory: bool
    carrier: str | None
    shares: Table
    interventions: Table
    fields: Table

    def __repr__(self) -> str:
        return "\n\n".join(table.text() for table in (self.shares, self.interventions, self.fields))


def memory_location(
    policy: PolicySource,
    env: str | gym.Env | None = None,
    *,
    lifetimes: int = 200,
    seed: int = 0,
    after_rounds: int | None = None,
    read_answer: AnswerReader | None = None,
) -> MemoryLocation:
    """Swap, reset and freeze each kind of state in mid-life, and find which carries the choice.

    Robots that had opposite things to learn are paired. A robot that receives one kind of its
    partner's state is tested for one round in its own world, and in its partner's. That kind's
    share is 0 if the robot still suits its own world, and 1 if it now suits its partner's as the
    partner did. A swap that only damages the robot gives 0.5. As a control, each robot also
    receives all the state of one that had the same thing to learn.

    Args:
        policy: A compiled policy, a result, a path or a task name, as for ``evolve.evaluate``.
        env: An env or its id. Defaults to the env that the policy was evolved in.
        lifetimes: The number of robots, from 2 to 1,000. Rounded up to whole trials.
        seed: The seed of the first episode. Episode ``i`` uses ``seed + i``.
        after_rounds: The number of rounds before the intervention. Defaults to half the median
            round count, or in a built-in task to a nearby count after which the answer is neither
            shown nor changed.
        read_answer: For a user's task, a function from one robot's task state to the numbers that
            it has to learn. Without one, robots are paired regardless of what they learned, which
            gives wider intervals and no control.

    Returns:
        The conclusion and its tables, which are empty if fewer than two pairs exist.

    Raises:
        DevDynError: If the policy is not compiled, ``env`` is wrapped, truncated or not a DevDyn
            task, or an argument or a result of ``read_answer`` is invalid.
    """
    episode_count = validate_integer("lifetimes", lifetimes, 2, MAX_EPISODES)
    if after_rounds is not None:
        after_rounds = validate_integer("after_rounds", after_rounds, 1, MAX_STEPS)
    if not (read_answer is None or callable(read_answer)):
        raise DevDynError(f"read_answer must be a function or None, got {read_answer!r}.")
    with open_policy_and_env(policy, env, None) as (resolved_policy, resolved_env):
        task = _validate_task(resolved_policy, resolved_env)
        fields = list_state_fields(resolved_policy.brain)
        seeds = validate_seed(seed) + np.arange(task.trial.round_up_to_trials(episode_count))
        with closing(EpisodeReplayer(resolved_policy, resolved_env, task, seeds)) as replayer:
            after_rounds = after_rounds or choose_round_count(task)
            mid_life = replayer.capture_mid_life(
                after_rounds or max(int(np.median(replayer.count_rounds())) // 2, 1),
                read_answer or get_answer_reader(task) or (lambda _: ()),
            )
            return MemoryExperiment(replayer, mid_life, fields).locate_memory()


def _validate_task(policy: object, env: gym.Env) -> Task:
    if reason := find_fallback_reason(env, policy):
        raise DevDynError(
            f"policy must be compiled, and env must be a DevDyn task with no wrappers: {reason}."
        )
    task = get_task(env)
    assert task
    if limit := find_time_limit(env) or task.settings.max_episode_steps:
        raise DevDynError(f"max_episode_steps must be None for whole episodes, got {limit}.")
    return task


def estimate_ratio(numerators: np.ndarray, denominators: np.ndarray) -> Estimate | None:
    """Return the ratio of two paired means with Fieller's 95% interval, or None if unbounded."""
    count, top, bottom = len(numerators), numerators.mean(), denominators.mean()
    spread = np.cov(numerators, denominators) * stdtrit(count - 1, UPPER_QUANTILE) ** 2 / count
    # The ends are the roots of a r² - 2 b r + c.
    a, b, c = bottom**2 - spread[1, 1], top * bottom - spread[0, 1], top**2 - spread[0, 0]
    if a <= 0:
        return None
    ratio, root = float(top / bottom), math.sqrt(max(b * b - a * c, 0))
    return Estimate(ratio, min(float(b - root) / a, ratio), max(float(b + root) / a, ratio))


def _is_significantly_positive(effects: np.ndarray) -> bool:
    # The exact sign test guards against a few pairs that happen to have no variance.
    p_value = bdtrc((effects > 0).sum() - 1, np.count_nonzero(effects), 0.5)
    return bool(
        p_value < 1 - UPPER_QUANTILE and effects.mean() > 0 and estimate_ratio(effects, effects)
    )


class MemoryExperiment:
    """The interventions on one set of episodes. A pair of robots is one independent sample."""

    def __init__(
        self, replayer: EpisodeReplayer, mid_life: MidLife, fields: list[StateField]
    ) -> None:
        self._replayer, self._mid_life, self._fields = replayer, mid_life, fields
        self._pairs = pair_robots(mid_life)
        self._partner_states = mid_life.states.copy()
        self._partner_states[self._pairs] = mid_life.states[self._pairs[:, ::-1]]
        self._completed_runs: list[tuple[np.ndarray, LaterRounds]] = []

    def _select_words(self, *kinds: str) -> np.ndarray:
        """Return a bool for each word of a brain's state: whether it is of one of ``kinds``."""
        is_selected = np.zeros(self._mid_life.states.shape[1], bool)
        for field in self._fields:
            is_selected[field.rows] = field.kind in kinds
        return is_selected

    def _replace_state(self, source_states: np.ndarray, *kinds: str) -> LaterRounds:
        states = np.where(self._select_words(*kinds), source_states, self._mid_life.states)
        # Replacing constant state repeats an earlier run.
        for earlier_states, results in self._completed_runs:
            if np.array_equal(earlier_states, states):
                return results
        results = self._replayer.run_intervention(self._mid_life.round_count, states)
        self._completed_runs.append((states, results))
        return results

    def _freeze_state(self, kind: str) -> LaterRounds:
        mid_life, is_frozen = self._mid_life, self._select_words(kind)
        if not is_frozen.any():
            return self._replace_state(mid_life.states)
        return self._replayer.run_intervention(mid_life.round_count, mid_life.states, is_frozen)

    def _score_pairs(self, results: LaterRounds) -> np.ndarray:
        return results.is_next_correct[self._pairs].mean(axis=1)

    def _score_swap(self, *kinds: str) -> np.ndarray:
        """Return each pair's success rate in the round after it has exchanged ``kinds``."""
        return self._score_pairs(self._replace_state(self._partner_states, *kinds))

    def _run_control(self) -> LaterRounds | None:
        """Give each robot all the state of one with the same answer, if the answers are known."""
        if not self._mid_life.answers.size:
            return None
        donors = select_control_donors(self._mid_life)
        return self._replace_state(self._mid_life.states[donors], *STATE_KINDS)

    def locate_memory(self) -> MemoryLocation:
        """Run every intervention, and return the conclusion."""
        pair_count, round_count = len(self._pairs), self._mid_life.round_count
        if pair_count < MIN_PAIR_COUNT:
            title = (
                f"No result: {MIN_PAIR_COUNT} pairs of robots with different answers must live "
                f"past round {round_count}, got {pair_count}"
            )
            return MemoryLocation(False, None, Table(title, []), Table("", []), Table("", []))
        swap_scores, control = self._score_swap(*STATE_KINDS), self._run_control()
        effects = self._score_swap() - swap_scores
        is_harmful = _is_significantly_positive(effects)
        # State that is unrelated to the answer, such as a clock, does equal harm in the control.
        has_memory = is_harmful and (
            control is None or _is_significantly_positive(self._score_pairs(control) - swap_scores)
        )
        rows = [self._compute_share(kind, effects, has_memory) for kind in STATE_KINDS]
        best_row = max(rows, key=lambda row: row["low"]) if has_memory else None
        carrier = best_row["state"] if best_row and best_row["low"] > 0.5 else None
        if carrier:
            conclusion = f"The choice is carried by the {carrier}"
        elif has_memory:
            conclusion = "No one kind of state is shown to carry the choice"
        elif is_harmful:
            conclusion = (
                "No memory is shown: swapping does not harm significantly more than control"
            )
        else:
            conclusion = "No memory is shown: swapping all state does not significantly harm"
        title = f"{conclusion} ({pair_count} pairs, after round {round_count})"
        tables = Table(title, rows), self._tabulate_interventions(control), self._tabulate_fields()
        return MemoryLocation(has_memory, carrier, *tables)

    def _compute_share(self, kind: str, effects: np.ndarray, has_memory: bool) -> dict:
        # A robot with its partner's `kind`, in the partner's world, is that world's resident with
        # every other kind replaced.
        own_scores = self._score_swap(kind)
        partner_scores = self._score_swap(*(other for other in STATE_KINDS if other != kind))
        shifts = (partner_scores - own_scores + effects) / 2
        share = estimate_ratio(shifts, effects) if has_memory else None
        return {
            "state": kind,
            "own world": float(own_scores.mean()),
            "partner's world": float(partner_scores.mean()),
        } | dict(zip(("share", "low", "high"), share or (None,) * 3, strict=True))

    def _tabulate_interventions(self, control: LaterRounds | None) -> Table:
        sources = {"swap": self._partner_states, "reset": self._mid_life.birth_states}
        conditions = {("none", "-"): self._replace_state(self._mid_life.states)}
        if control is not None:
            conditions["control", "all"] = control
        for name, states in sources.items():
            conditions[name, "all"] = self._replace_state(states, *STATE_KINDS)
            conditions |= {(name, kind): self._replace_state(states, kind) for kind in STATE_KINDS}
        conditions |= {("freeze", kind): self._freeze_state(kind) for kind in STATE_KINDS}
        rows = [
            {"intervention": name, "state": kind}
            | self._estimate_rate("next round", results.is_next_correct, np.ones(len(results[0])))
            | self._estimate_rate("rest of life", results.successes, results.rounds)
            for (name, kind), results in conditions.items()
        ]
        return Table("Success rate in the robot's own world after each intervention", rows)

    def _estimate_rate(self, column: str, successes: np.ndarray, rounds: np.ndarray) -> dict:
        pair_totals = (values[self._pairs].sum(axis=1) for values in (successes, rounds))
        prefix = column.split()[0]
        columns = column, f"{prefix} low", f"{prefix} high"
        return dict(zip(columns, estimate_success_rate(*pair_totals) or (None,) * 3, strict=True))

    def _tabulate_fields(self) -> Table:
        states = self._mid_life.states[self._pairs.ravel()]
        is_variable = (states != self._mid_life.birth_states[self._pairs.ravel()]).any(axis=0)
        is_variable |= (states != states[0]).any(axis=0)
        rows = [
            {"field": field.name, "kind": field.kind, "size": len(field.rows)}
            for field in self._fields
            if is_variable[field.rows].any()
        ]
        return Table("The state that differs between robots, or from its value at birth", rows)
