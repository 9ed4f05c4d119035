"""The evolution loop, as a state machine that requests episodes and is given their results.

It evaluates nothing and writes nothing. So a caller can pause it between any two chunks of
episodes, or evaluate the requests of many loops together.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from time import perf_counter

import numpy as np

from devdyn_envs import DevDynError
from evolve.rollouts.arena import Arena
from evolve.rollouts.outcomes import Outcomes
from evolve.runs.callbacks import Callback, Generation, invoke_callbacks
from evolve.runs.checkpoint import Checkpoint, SerializedState
from evolve.runs.components import RunComponents
from evolve.runs.generation import compute_fitness
from evolve.runs.history import History
from evolve.runs.identity import RunIdentity
from evolve.runs.kept_genomes import GenomeRecorder
from evolve.runs.optimizer_driver import (
    OptimizerDriver,
    check_population_size,
    count_training_episodes,
)
from evolve.runs.platforms import describe_platform
from evolve.runs.requests import SCORING_EPISODES, EpisodeRequest, Stage, create_seeds
from evolve.runs.result import Result
from evolve.runs.stopping import (
    StopReason,
    StopState,
    compute_lower_bound,
    count_validation_episodes,
)

SLOW_GENERATION_SECONDS = 0.1
"""After a generation this long, the next can be checkpointed part-way. That costs a state copy."""


class EvolutionLoop:
    """One run. Call ``get_request`` and ``add_results`` until the request is None.

    Args:
        components: What to evolve. The loop advances its optimiser.
        identity: The run's identity, for its checkpoints and its result.
        checkpoint: Where to resume from. It is not modified.
        callbacks: Called after each generation. Training stops if one returns False.
        creates_checkpoints: Whether ``create_checkpoint`` will be called.
        clock: Measures the run's seconds.
    """

    def __init__(
        self,
        components: RunComponents,
        identity: RunIdentity,
        checkpoint: Checkpoint | None = None,
        callbacks: Sequence[Callback] = (),
        creates_checkpoints: bool = False,
        clock: Callable[[], float] = perf_counter,
    ) -> None:
        check_population_size(components)
        self.components, self._identity, self._callbacks = components, identity, callbacks
        self._creates_checkpoints, self._clock = creates_checkpoints, clock
        self._driver = OptimizerDriver(components)
        self._rules = components.create_stop_rules(has_callbacks=bool(callbacks))
        self._stop_state = replace(checkpoint.stop_state) if checkpoint else StopState()
        if not self._rules.is_stopped_by_callback(self._stop_state):
            self._stop_state.stopped_before = None
        self.history = History(checkpoint.history.to_array() if checkpoint else None)
        self.step_count = checkpoint.step_count if checkpoint else 0
        self.episode_count = checkpoint.episode_count if checkpoint else 0
        self._validation_step_count = checkpoint.validation_step_count if checkpoint else 0
        self._recorder = GenomeRecorder(
            components.controller.genes,
            components.config.champion_generations,
            checkpoint.genomes if checkpoint else None,
        )
        self._chunks: dict[Stage, list[np.ndarray]] = {}
        # Reaching the target adds a finalist, which invalidates any other run's scoring.
        if checkpoint and checkpoint.has_reached_target == self.has_reached_target:
            self._chunks = {
                Stage(stage): [table] for stage, table in checkpoint.partial_results.items()
            }
        self._platforms = list(checkpoint.platforms if checkpoint else ())
        if describe_platform() not in self._platforms:
            self._platforms.append(describe_platform())
        self._fits_schedule = checkpoint.fits_schedule if checkpoint else True
        self._optimizer_state: SerializedState | None = None
        """A copy from before the pending request was made, which a resume makes again."""
        self._request: EpisodeRequest | None = None
        self._mean_genotype_length = 0.0
        self._is_slow = True
        self._scored: Outcomes | None = None
        self._tested: Outcomes | None = None
        if not len(self.history):
            self._driver.start()
        if checkpoint:
            self._driver.restore(len(self.history), checkpoint.optimizer_state)
        self._generation_start = self._clock()
        self._start_time = self._generation_start - (checkpoint.seconds if checkpoint else 0.0)

    @property
    def stop_reason(self) -> StopReason | None:
        return self._rules.find_reason(len(self.history), self.step_count, self._stop_state)

    @property
    def has_reached_target(self) -> bool:
        return self.stop_reason == "target_fitness"

    @property
    def is_training(self) -> bool:
        return self.stop_reason is None

    @property
    def is_finished(self) -> bool:
        return self._tested is not None

    @property
    def can_checkpoint(self) -> bool:
        """False part-way through a generation that was expected to be quick."""
        return self._request is None or self._optimizer_state is not None

    def get_request(self) -> EpisodeRequest | None:
        """Return the episodes that the run is waiting for, or None if it has finished."""
        while self._request is None and not self.is_finished:
            is_training = self.is_training
            is_validating = self._rules.needs_validation(self._stop_state)
            if self._creates_checkpoints and (self._is_slow or is_validating or not is_training):
                self._optimizer_state = self._driver.serialize()
            if not is_training:
                self._request_scoring()
            elif is_validating:
                self._request_validation()
            else:
                self._request_training()
        return self._request

    def prefetch(self) -> None:
        """Do work for the next generation, while other threads evaluate the current request."""
        if self._request and self._request.stage is Stage.TRAINING:
            self._driver.prefetch()

    def add_results(self, table: np.ndarray) -> None:
        """Accept the request's next episodes, as rows of the fields of ``Outcomes``."""
        assert self._request
        self._request.chunks.append(table)
        self._request.completed_count += len(table)
        self._complete_request_if_ready()

    def create_checkpoint(self) -> Checkpoint:
        """Return the run as it is now. ``can_checkpoint`` must hold."""
        assert self.can_checkpoint
        return Checkpoint(
            identity=self._identity,
            history=History(self.history.to_array()),
            step_count=self.step_count,
            episode_count=self.episode_count,
            seconds=self._clock() - self._start_time,
            optimizer_state=self._optimizer_state or self._driver.serialize(),
            partial_results={
                stage.value: np.concatenate(chunks)
                for stage, chunks in self._chunks.items()
                if chunks
            },
            platforms=self._platforms,
            fits_schedule=self._fits_schedule,
            stop_state=replace(self._stop_state),
            has_reached_target=self.has_reached_target,
            validation_step_count=self._validation_step_count,
            genomes=self._recorder.create_snapshot(),
        )

    def create_result(self, arena: Arena) -> Result:
        """Return the result of a finished run, whose episodes ``arena`` evaluated."""
        scored, tested, trial = self._scored, self._tested, self.components.trial
        assert scored and tested
        if trial.points_per_goal:
            score = trial.points_per_goal * scored.goals[self._champion_index].mean()
        else:
            score = scored.mean_trial_fitness(trial)[self._champion_index]
        result = Result(
            score=float(score),
            test_fitness=float(tested.mean_trial_fitness(trial)[0]),
            steps=self.step_count + int(scored.steps.sum() + tested.steps.sum()),
            seconds=self._clock() - self._start_time,
            generations=len(self.history),
            route=arena.route,
            route_reason=arena.route_reason,
            workers=arena.workers,
            test_seed=self.components.seeds.testing,
            test_lifetimes=tested.steps.size,
            settings=self._identity.settings,
            behaviours=self._identity.behaviours,
            mean_return=float(scored.fitness[self._champion_index].mean()),
            test_mean_return=float(tested.fitness.mean()),
            stop_reason=self.stop_reason,
            validation_steps=self._validation_step_count,
            platforms=self._platforms,
        )
        result.champion = self.components.controller.with_genome(self._champion_genome)
        result.champion.origin = self.components.origin
        result.history, result.optimizer = self.history, self.components.optimizer
        result._kept_genomes = self._recorder.create_snapshot()
        return result

    def _request_training(self) -> None:
        components, generation = self.components, len(self.history)
        genomes, self._mean_genotype_length = self._driver.ask(generation)
        first_seed = components.seeds.training + self.episode_count
        seeds = create_seeds(first_seed, len(genomes), count_training_episodes(components))
        if getattr(components.optimizer.settings, "shared_lifetimes", False):
            seeds[1:] = seeds[0]
        task = components.schedule.get_task(generation) if components.schedule else None
        self._open_request(EpisodeRequest(Stage.TRAINING, task, genomes, seeds))

    def _request_validation(self) -> None:
        components, genomes = self.components, self._recorder.get_last_champion()[None]
        episode_count = count_validation_episodes(components.trial)
        first_seed = components.seeds.validation + len(self.history) * episode_count
        seeds = create_seeds(first_seed, 1, episode_count)
        self._open_request(EpisodeRequest(Stage.VALIDATION, components.task, genomes, seeds))

    def _request_scoring(self) -> None:
        components = self.components
        genomes = self._driver.ask_finalists(len(self.history))
        # The optimiser may have moved away from either of these.
        if components.initial_genomes is not None:
            genomes = _append_new_rows(genomes, components.initial_finalists)
        if self.has_reached_target:
            genomes = _append_new_rows(genomes, self._recorder.get_last_champion()[None])
        episode_count = components.trial.round_up_to_trials(SCORING_EPISODES)
        seeds = create_seeds(components.seeds.scoring, len(genomes), episode_count)
        self._open_request(EpisodeRequest(Stage.SCORING, components.task, genomes, seeds))

    def _open_request(self, request: EpisodeRequest) -> None:
        request.chunks = self._chunks.setdefault(request.stage, [])
        request.completed_count = sum(map(len, request.chunks))
        if request.completed_count > request.seeds.size:
            raise DevDynError(
                f"The checkpoint contains {request.completed_count:,} "
                f"{request.stage} lifetimes, but "
                f"this run has only {request.seeds.size:,}."
            )
        self._request = request
        self._complete_request_if_ready()

    def _complete_request_if_ready(self) -> None:
        request = self._request
        if request is None or request.completed_count < request.seeds.size:
            return
        chunks = request.chunks
        table = chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
        outcomes = Outcomes.from_table(table, request.seeds.shape[1])
        if request.stage is Stage.TRAINING:
            self._complete_generation(request.genomes, outcomes)
        elif request.stage is Stage.VALIDATION:
            self._complete_validation(outcomes)
        elif request.stage is Stage.SCORING:
            self._choose_champion(request.genomes, outcomes)
        else:
            self._request, self._tested = None, outcomes

    def _complete_generation(self, genomes: np.ndarray, outcomes: Outcomes) -> None:
        components, generation = self.components, len(self.history)
        fitness = compute_fitness(components, outcomes, genomes, generation)
        task_fitness = (
            outcomes.mean_trial_fitness(components.trial) if components.terms else fitness
        )
        self._stop_state = StopState(training_fitness=task_fitness.item(fitness.argmax()))
        self.episode_count += outcomes.steps.size
        self.step_count += int(np.add.reduce(outcomes.steps, None))
        self._driver.tell(generation, outcomes, fitness)
        self._request, self._optimizer_state, self._chunks = None, None, {}
        generation += 1
        self.history.record(
            generation, self.step_count, fitness.tolist(), self._mean_genotype_length
        )
        self._recorder.record(generation, genomes, fitness)
        if self._callbacks:
            latest = Generation(generation, self.step_count, genomes, fitness, outcomes)
            if invoke_callbacks(self._callbacks, latest):
                self._stop_state.stopped_before = self._rules.generations
                self._stop_state.stopped_before_steps = self._rules.max_steps
        start, self._generation_start = self._generation_start, self._clock()
        self._is_slow = self._generation_start - start > SLOW_GENERATION_SECONDS

    def _complete_validation(self, outcomes: Outcomes) -> None:
        [trial_fitness] = outcomes.trial_fitness(self.components.trial)
        self._stop_state.validated_fitness = compute_lower_bound(trial_fitness)
        self._validation_step_count += int(outcomes.steps.sum())
        self._request, self._optimizer_state, self._chunks = None, None, {}

    def _choose_champion(self, genomes: np.ndarray, outcomes: Outcomes) -> None:
        components = self.components
        fitness = compute_fitness(components, outcomes, genomes, len(self.history))
        index = int(fitness.argmax())
        if fitness[index] == -np.inf:
            raise DevDynError("No genome of the last generation has a finite fitness.")
        self._scored, self._champion_index, self._champion_genome = outcomes, index, genomes[index]
        seeds = create_seeds(components.seeds.testing, 1, outcomes.steps.shape[1])
        self._open_request(EpisodeRequest(Stage.TESTING, components.task, genomes[[index]], seeds))


def _append_new_rows(genomes: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    existing_rows = {genome.tobytes() for genome in genomes}
    is_new = [candidate.tobytes() not in existing_rows for candidate in candidates]
    return np.concatenate([genomes, candidates[is_new]])


def iterate_chunks(loop: EvolutionLoop, arena: Arena) -> Iterator[None]:
    """Advance ``loop`` to its end, and yield after each chunk of episodes."""
    arena._set_overlapped_work(loop.prefetch)
    while request := loop.get_request():
        if request.task:
            arena.set_task(request.task)
        for table in arena.iterate_chunks(request.genomes, request.seeds, request.completed_count):
            loop.add_results(table)
            yield
