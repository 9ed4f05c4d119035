"""``evolve.run``: driving one evolution loop, with progress and checkpoints."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import gymnasium as gym
from numpy.typing import ArrayLike

from devdyn_agents import Policy
from devdyn_envs import DevDynError
from devdyn_envs.common.validation import validate_flag, validate_path
from evolve.interrupts import guard_interrupts
from evolve.optimizers.base import Optimizer
from evolve.plugins import Encoding, FitnessTerm
from evolve.progress import Progress
from evolve.rollouts.arena import Arena
from evolve.rollouts.origins import detach_origin, warn_user
from evolve.rollouts.wrappers import list_layers
from evolve.runs.callbacks import Callback, check_callbacks
from evolve.runs.components import RunComponents, open_components
from evolve.runs.config import RunConfig
from evolve.runs.directory import RunDirectory
from evolve.runs.identity import (
    RunIdentity,
    compute_run_identity,
    describe_mismatch,
    warn_if_unverifiable,
)
from evolve.runs.loop import EvolutionLoop, iterate_chunks
from evolve.runs.media import RunMedia
from evolve.runs.optimizer_driver import OptimizerDriver
from evolve.runs.plugin_invoker import call_plugin
from evolve.runs.result import CHECKPOINT_FILE, Result
from evolve.video.recording import record

CHECKPOINT_INTERVAL = 2.0
"""In seconds: about the most work that a kill can lose."""


def run(
    env: str | gym.Env,
    controller: str | type[Policy] | Policy | None = None,
    *,
    seed: int = 0,
    generations: int | None = None,
    out: str | Path | None = None,
    video: bool = False,
    optimizer: str | type[Optimizer] = "ga",
    encoding: str | type[Encoding] | None = None,
    terms: Sequence[str | type[FitnessTerm] | FitnessTerm] = (),
    schedule: Mapping[str, Sequence[tuple[int, Any]]] | None = None,
    env_args: dict[str, Any] | None = None,
    controller_args: dict[str, Any] | None = None,
    optimizer_args: dict[str, Any] | None = None,
    encoding_args: dict[str, Any] | None = None,
    initial_genomes: Policy | Result | str | Path | ArrayLike | Sequence[Any] | None = None,
    target_fitness: float | None = None,
    max_steps: int | None = None,
    champion_generations: Iterable[int] = (),
    callbacks: Sequence[Callback] = (),
    workers: int | None = None,
    progress: bool = True,
    device: str = "cpu",
) -> Result:
    """Evolve a controller. The defaults are the thesis's settings for the task and controller.

    Args:
        env: An env, its id, or a short task name such as ``"TMaze"``.
        controller: A name, a ``Policy`` class, or a policy whose class and arguments are used.
            A ``BatchedPolicy`` is evaluated a population at a time, on the vector route.
            A champion, or any policy that was given a genome, is rejected: see
            ``initial_genomes``.
        seed: Determines the initial population, the variation and every episode.
        generations: The length of the run. By default, the optimiser's for this task, or with
            ``max_steps``, as many as the budget allows.
        out: A directory for the run's files. With one, the same call resumes, and a higher
            ``generations``, ``max_steps`` or ``target_fitness`` extends the run. Without one,
            nothing is written.
        video: Whether to also record a video of the champion, into ``out``.
        optimizer: A name or an ``Optimizer`` class.
        encoding: A name or an ``Encoding`` class. By default, the optimiser's.
        terms: Names, classes or instances of ``FitnessTerm``.
        schedule: For task arguments, pairs of a generation and a value: numbers move linearly
            between them. By default, the task's own, compressed to fit a short run. Scores are
            measured without it.
        env_args: Keyword arguments of the task, if ``env`` is an id.
        controller_args: Keyword arguments of the controller.
        optimizer_args: Keyword arguments of the optimiser.
        encoding_args: Keyword arguments of the encoding.
        initial_genomes: Where the search starts: a policy, a result (its champion, then its
            population), the path of either, an array with shape ``(genes,)`` or
            ``(genome_count, genes)``, best first, a ``.npy`` file, or a list of those. A policy
            supplies the controller and its arguments. The first 256 compete to be the champion.
        target_fitness: Training stops when a generation's fittest genome reaches this in training,
            and again on new lifetimes of the full task, by the lower end of its 95% interval. It
            has the units of ``test_fitness``.
        max_steps: Training stops after the generation that reaches this many env steps. Validation
            and the final scoring are not counted.
        champion_generations: More generations whose champions ``Result.get_champion`` returns. By
            default it has the last, and those with at most two significant digits.
        callbacks: Functions that receive a ``Generation`` after each one. If any returns False,
            training stops there and the champion is chosen as usual. An exception in one
            propagates, and leaves the last checkpoint as it was.
        workers: The number of threads for the fused route. By default, one for each core.
        progress: Whether to show progress on standard error.
        device: ``"cpu"``, or ``"cuda"`` for the same results from a GPU. A run resumes on either.

    Returns:
        The scores, the champion and the history.

    Raises:
        DevDynError: If an argument is invalid, a plugin fails, or ``out`` holds another run.
    """
    config = RunConfig.parse(
        task=env,
        controller=controller,
        optimizer=optimizer,
        encoding=encoding,
        generations=generations,
        terms=terms,
        schedule=schedule,
        env_args=env_args,
        controller_args=controller_args,
        optimizer_args=optimizer_args,
        encoding_args=encoding_args,
        initial_genomes=initial_genomes,
        target_fitness=target_fitness,
        max_steps=max_steps,
        champion_generations=champion_generations,
        seed=seed,
    )
    return execute_run(config, out, video, callbacks, workers, progress, device)


@guard_interrupts()
def execute_run(
    config: RunConfig,
    out: str | Path | None = None,
    video: bool = False,
    callbacks: Sequence[Callback] = (),
    workers: int | None = None,
    progress: bool = True,
    device: str = "cpu",
) -> Result:
    """Run, resume or load the run of ``config``. The other arguments are those of ``run``."""
    video, progress = validate_flag("video", video), validate_flag("progress", progress)
    check_callbacks(callbacks)
    directory = None if out is None else RunDirectory(validate_path("out", out))
    if video and directory is None:
        raise DevDynError("video=True needs out=, the directory to write it to.")
    with open_components(config, fit_schedule=False) as components:
        if video:
            _check_can_render(components)
        _resolve_schedule(components, directory)
        identity = compute_run_identity(components)
        with Arena(components.env, components.controller, workers, device=device) as arena:
            if directory is None:
                arena.warm_up()
                loop = EvolutionLoop(components, identity, callbacks=callbacks)
                return _run_to_completion(loop, arena, None, progress)
            result = _run_in_directory(components, identity, arena, directory, callbacks, progress)
    if video and not RunMedia(directory.path).has_video():
        policy, env_args = detach_origin(result.champion), config.env_args
        record_to = partial(record, policy, config.task, env_args=env_args, progress=progress)
        with directory.lock():
            RunMedia(directory.path).save_video(record_to)
    return result


def _check_can_render(components: RunComponents) -> None:
    env, has_env_id = components.env, isinstance(components.config.task, str)
    has_mode = has_env_id and "rgb_array" in env.metadata.get("render_modes", ())
    if not (components.task or env.render_mode == "rgb_array" or has_mode):
        raise DevDynError('video=True needs an env with render_mode="rgb_array".')


def _resolve_schedule(components: RunComponents, directory: RunDirectory | None) -> None:
    """Fit a default schedule to the run, and warn if any other never reaches the full task."""
    if components.config.schedule is None:
        if not components.stops_before_schedule_end():
            return
        if not (directory and directory.has_unfitted_schedule()):
            components.fit_default_schedule()
            return
    components.warn_of_schedule_gap(components.generations)


def _warn_of_running_statistics(env: gym.Env) -> None:
    for layer in list_layers(env):
        if getattr(layer, "update_running_mean", False):
            warn_user(
                f"A checkpoint does not store the running statistics of {type(layer).__name__}, so "
                "this run will differ from one that was not interrupted or extended."
            )


def _run_in_directory(
    components: RunComponents,
    identity: RunIdentity,
    arena: Arena,
    directory: RunDirectory,
    callbacks: Sequence[Callback],
    show_progress: bool,
) -> Result:
    rules = components.create_stop_rules(has_callbacks=bool(callbacks))

    def find_result() -> Result | None:
        # The class may have no registered name to load the champion by.
        if result := directory.find_result(identity, rules, type(components.controller)):
            stored = RunDirectory(directory.path.absolute())
            result._restore_optimizer = partial(
                _restore_optimizer, components, identity, stored, result.generations
            )
        return result

    if result := find_result():
        directory.repair_log(identity, result.generations)
        return result
    with directory.lock():
        # Another process may have finished the run before this one took the lock.
        if result := find_result():
            return result
        checkpoint = directory.find_checkpoint(identity, rules)
        warn_if_unverifiable(identity)
        if checkpoint:
            _warn_of_running_statistics(components.env)
        arena.warm_up()
        loop = EvolutionLoop(components, identity, checkpoint, callbacks, creates_checkpoints=True)
        result = _run_to_completion(loop, arena, directory, show_progress)
        directory.save_checkpoint(loop.create_checkpoint())
        call_plugin(components.optimizer, components.optimizer.write_outputs, directory.path)
        directory.save_result(result)
        return result


def _restore_optimizer(
    components: RunComponents, identity: RunIdentity, directory: RunDirectory, generation_count: int
) -> Optimizer:
    checkpoint = directory.read_checkpoint()
    if (
        checkpoint is None
        or len(checkpoint.history) != generation_count
        or describe_mismatch(checkpoint.identity, identity)
    ):
        raise DevDynError(
            f"{directory.path} has no {CHECKPOINT_FILE} of this run at generation "
            f"{generation_count:,} to restore the optimizer from."
        )
    OptimizerDriver(components).restore(generation_count, checkpoint.optimizer_state)
    return components.optimizer


def _run_to_completion(
    loop: EvolutionLoop, arena: Arena, directory: RunDirectory | None, show_progress: bool
) -> Result:
    chunks = iterate_chunks(loop, arena)
    if directory:
        chunks = _checkpoint_periodically(chunks, loop, directory)
    _train(loop, chunks, show_progress)
    _score(loop, chunks, show_progress)
    return loop.create_result(arena)


def _checkpoint_periodically(
    chunks: Iterator[None], loop: EvolutionLoop, directory: RunDirectory
) -> Iterator[None]:
    saved_at = perf_counter()
    for _ in chunks:
        is_due = perf_counter() - saved_at > CHECKPOINT_INTERVAL
        if is_due and loop.can_checkpoint and not loop.is_finished:
            directory.save_checkpoint(loop.create_checkpoint())
            saved_at = perf_counter()
        yield


def _train(loop: EvolutionLoop, chunks: Iterator[None], show_progress: bool) -> None:
    generations, history = loop.components.generations, loop.history
    config = loop.components.config
    step_budget = None if config.generations else config.max_steps

    def count_completed() -> int:
        return min(loop.step_count, step_budget) if step_budget else len(history)

    label, total = ("Step", step_budget) if step_budget else ("Generation", generations)
    with Progress(label, total, show_progress, count_completed()) as progress:
        while loop.is_training:
            next(chunks, None)
            progress.update(count_completed(), history.latest_best)
    # A target is validated on the full task, wherever the schedule is.
    if len(history) < generations and not loop.has_reached_target:
        loop.components.warn_of_schedule_gap(len(history))


def _score(loop: EvolutionLoop, chunks: Iterator[None], show_progress: bool) -> None:
    if request := loop.get_request():
        total, completed_count = request.seeds.size, request.completed_count
        with Progress("Scoring", total, show_progress, completed_count) as progress:
            for _ in chunks:
                progress.update(request.completed_count)
