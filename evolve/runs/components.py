"""Building a run's objects from its configuration, before any work starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

import devdyn_agents
from devdyn_agents import Policy
from devdyn_agents.core.policy import TrainingEnvSpec
from devdyn_envs import DevDynError, Task, Trial
from devdyn_envs.common.registry import Registry
from devdyn_envs.common.validation import validate_integer
from devdyn_envs.core.env import get_task
from evolve.optimizers.base import Optimizer, Problem
from evolve.plugins import Encoding, FitnessTerm, encodings, optimizers, terms
from evolve.rollouts.arena import DEFAULT_TRIAL
from evolve.rollouts.origins import describe_origin, warn_user
from evolve.rollouts.resolution import open_env
from evolve.rollouts.wrappers import find_time_limit
from evolve.runs.config import RunConfig, make_genome_error
from evolve.runs.initial_genomes import (
    MAX_INITIAL_FINALISTS,
    convert_genomes,
    load_initial_genomes,
    rebuild_controller,
    validate_initial_genomes,
    warn_of_omitted_env_args,
)
from evolve.runs.kept_genomes import check_champion_size
from evolve.runs.plugin_invoker import PluginInvoker, call_plugin
from evolve.runs.schedule import MAX_GENERATIONS, Schedule, build_default_schedule
from evolve.runs.stopping import StopRules

SEED_BITS = 52
"""Seeds this small survive every reader of JSON."""
FOREIGN_ENV_GENERATIONS = 100
CONSTRUCTOR_CALL, CHECK_CALL = 0, 1
"""The ``call_index`` of a plugin's constructor, and of a fitness term's ``check``."""


class RunSeeds(NamedTuple):
    """The first episode seed of each stage, and the seed of the global generators."""

    training: int
    scoring: int
    testing: int
    global_rng: int
    validation: int

    @classmethod
    def from_seed(cls, seed: int) -> RunSeeds:
        words = cls(*np.random.SeedSequence(seed).generate_state(5, np.uint64).tolist())
        seeds = cls(*(word >> 64 - SEED_BITS for word in words))
        return seeds._replace(global_rng=words.global_rng)


@dataclass
class RunComponents:
    """The objects that a ``RunConfig`` describes."""

    config: RunConfig
    env: gym.Env
    task: Task | None
    """None for an env of another library."""
    trial: Trial
    origin: TrainingEnvSpec
    controller: Policy
    encoding: Encoding
    optimizer: Optimizer
    terms: list[FitnessTerm]
    schedule: Schedule | None
    default_generations: int
    seeds: RunSeeds
    invoker: PluginInvoker
    initial_genomes: np.ndarray | None

    @property
    def generations(self) -> int:
        """The most generations of the run. ``max_steps`` alone sets no other limit."""
        default = MAX_GENERATIONS if self.config.max_steps else self.default_generations
        return self.config.generations or default

    @property
    def initial_finalists(self) -> np.ndarray:
        """The initial genomes that compete to be the champion. There may be none."""
        if self.initial_genomes is None:
            return np.empty((0, self.controller.genes), np.float32)
        return self.initial_genomes[:MAX_INITIAL_FINALISTS]

    def create_stop_rules(self, has_callbacks: bool) -> StopRules:
        config = self.config
        return StopRules(self.generations, config.max_steps, config.target_fitness, has_callbacks)

    def stops_before_schedule_end(self) -> bool:
        """Return whether training stops while the schedule is still changing the task.

        Generations count from 0, so a schedule that ends at ``generations`` is one step short.
        The default length of a run is allowed that step.
        """
        end = self.schedule.find_end() if self.schedule else 0
        return end > self.generations or end == self.generations != self.default_generations

    def warn_of_schedule_gap(self, generations: int) -> None:
        """Warn if training that stops after ``generations`` ends on another task than is scored."""
        if self.schedule and (gap := self.schedule.describe_gap(generations)):
            warn_user(
                f"After generations={generations:,} the schedule is at {gap}, so the run on "
                f"{self.origin.env_id} is scored on a task that its training does not end on."
            )

    def fit_default_schedule(self) -> None:
        """Compress a default schedule, so that the last generation trains on the full task."""
        if self.schedule and self.config.schedule is None and self.stops_before_schedule_end():
            self.schedule = self.schedule.scale((self.generations - 1) / self.schedule.find_end())


@contextmanager
def open_components(config: RunConfig, fit_schedule: bool = True) -> Iterator[RunComponents]:
    """Yield the components of ``config``, and close the env afterwards if this call made it."""
    with open_env(config.task, config.env_args) as env:
        components = _build_components(config, env)
        check_champion_size(
            config.champion_generations, components.generations, components.controller.genes
        )
        if fit_schedule:
            components.fit_default_schedule()
        yield components


def get_default_controller(optimizer: type[Optimizer], env_id: str) -> str:
    """Return the name of the controller for a configuration that names none."""
    return optimizer.controller or devdyn_agents.thesis_controller(env_id)


def _build_components(config: RunConfig, env: gym.Env) -> RunComponents:
    task = get_task(env)
    if config.schedule and not task:
        raise DevDynError("schedule can change the arguments of DevDyn's tasks only.")
    seeds, origin = RunSeeds.from_seed(config.seed), describe_origin(env)
    invoker = PluginInvoker(seeds.global_rng)
    optimizer_class = _resolve_class(config.optimizer, optimizers)
    default_controller = get_default_controller(optimizer_class, origin.env_id)
    start = None
    if config.initial_genomes is not None:
        start = load_initial_genomes(config.initial_genomes, _get_policy_class(config))
    if start and start.policy:
        requested = _build_controller(config, env, "") if config.controller else None
        controller = rebuild_controller(start.policy, requested, env, config.controller_args)
        warn_of_omitted_env_args(start.policy, env)
        start = start._replace(genomes=convert_genomes(start, controller))
    else:
        controller = _build_controller(config, env, default_controller)
    encoding_name = optimizer_class.encoding if config.encoding is None else config.encoding
    encoding_class = _resolve_class(encoding_name, encodings)
    encoding: Encoding = invoker.call_seeded(
        encoding_class,
        CONSTRUCTOR_CALL,
        lambda: encoding_class(controller, env, **config.encoding_args),
    )
    problem = _describe_problem(optimizer_class, encoding, origin.env_id, task)
    rng = np.random.default_rng([config.seed, 1])
    optimizer: Optimizer = invoker.call_seeded(
        optimizer_class,
        CONSTRUCTOR_CALL,
        lambda: optimizer_class(problem, rng, **config.optimizer_args),
    )
    generations = call_plugin(optimizer, optimizer.generations)
    generations = validate_integer("generations", generations, 1, MAX_GENERATIONS)
    schedule = None
    if task and config.schedule is None:
        schedule = build_default_schedule(task, generations)
    elif task and config.schedule is not None:
        schedule = Schedule(task, config.schedule, find_time_limit(env))
    controller = encoding.controller
    fitness_terms = [_build_term(term, controller, env, invoker) for term in config.terms]
    for term in fitness_terms:
        controller = term._adapt_controller(controller)
    return RunComponents(
        config=config,
        env=env,
        task=task,
        trial=task.trial if task else DEFAULT_TRIAL,
        origin=origin,
        controller=controller,
        encoding=encoding,
        optimizer=optimizer,
        terms=fitness_terms,
        schedule=schedule,
        default_generations=generations,
        seeds=seeds,
        invoker=invoker,
        initial_genomes=validate_initial_genomes(start.genomes, encoding) if start else None,
    )


def _resolve_class(name_or_class: str | type, registry: Registry) -> Any:
    return registry[name_or_class] if isinstance(name_or_class, str) else name_or_class


def _get_policy_class(config: RunConfig) -> type[Policy] | None:
    if isinstance(config.controller, Policy):
        return type(config.controller)
    return config.controller if isinstance(config.controller, type) else None


def _build_controller(config: RunConfig, env: gym.Env, default_name: str) -> Policy:
    source = default_name if config.controller is None else config.controller
    if isinstance(source, str):
        controller = devdyn_agents.make(source, env, **config.controller_args)
    elif isinstance(source, Policy):
        controller = type(source)(env, **source.explicit_arguments | config.controller_args)
        if source.genome.any() and not np.array_equal(source.genome, controller.genome):
            raise make_genome_error(source)
    else:
        controller = source(env, **config.controller_args)
    if controller.genes < 1:
        raise DevDynError(f"The controller {controller.name} has no genes to evolve.")
    return controller


def _describe_problem(
    optimizer_class: type[Optimizer], encoding: Encoding, env_id: str, task: Task | None
) -> Problem:
    if optimizer_class.takes_fields != bool(encoding.alphabets):
        name = optimizers.get_name(optimizer_class) or optimizer_class.__name__
        required = "fields" if optimizer_class.takes_fields else "a fixed number of genes"
        raise DevDynError(
            f"The optimizer {name} needs genotypes of {required}, which the encoding "
            f"{encoding.name} does not have."
        )
    return Problem(
        genes=0 if encoding.alphabets else encoding.genes or 0,
        alphabets=tuple(encoding.alphabets or ()),
        env_id=env_id,
        controller=encoding.controller.name,
        generations=task.generations if task else FOREIGN_ENV_GENERATIONS,
        policy=encoding.controller,
        unset_outcomes=_list_unset_outcomes(task),
    )


def _list_unset_outcomes(task: Task | None) -> tuple[str, ...]:
    if task is None:
        return "rounds", "successes", "goals", "x", "y"
    return ("x", "y") if type(task).position is Task.position else ()


def _build_term(
    source: str | type[FitnessTerm] | FitnessTerm,
    controller: Policy,
    env: gym.Env,
    invoker: PluginInvoker,
) -> FitnessTerm:
    if isinstance(source, FitnessTerm):
        term = source
    else:
        term_class = _resolve_class(source, terms)
        term = invoker.call_seeded(term_class, CONSTRUCTOR_CALL, term_class)
    invoker.call_seeded(term, CHECK_CALL, term.check, controller, env)
    return term
