"""Reference cases for evolution runs, template experiments and study directory names."""

import random
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium as gym
import numpy as np
from regression.digests import read_json, summarize_run

import evolve

SHORT_T_MAZE = {"env": "DevDyn-TMaze-v0", "env_args": {"maze_time": 30}}
SMALL_POPULATION = {"optimizer_args": {"population": 6}}
ENCODINGS = ("direct", "biased", "restricted", "hybrid")
SHIPPED_STUDIES = (
    *(f"figure-9.{number}" for number in range(25, 29)),
    *("proposal-growth-or-death", "proposal-more-lifetimes", "proposal-noise"),
    *("section-7.1.3", "section-7.1.3-ctrnn", "table-7.1", "table-7.2"),
    *(f"table-9.{number}" for number in range(1, 9)),
)
TEMPLATE_ARGS = {"runs": 3, "budget": 5000, "seed": 1}


class RandomSearch(evolve.Optimizer):
    """Draws from each of the three generators that a run seeds for a user's optimiser."""

    def ask(self):
        shape = self.settings.population, self.problem.genes
        return random.random() * self.rng.uniform(-1, 1, shape) * np.random.uniform(0, 1, shape)

    def tell(self, fitness):
        pass

    def state(self):
        return {}

    def restore(self, state):
        pass


class InterruptingExecutor(Executor):
    """Stops a study at its first job, by which time the design file exists."""

    def submit(self, *args, **kwargs):
        raise KeyboardInterrupt


@contextmanager
def create_temporary_directory():
    with TemporaryDirectory() as directory:
        yield Path(directory)


def execute_run(output_directory, env, controller=None, generations=6, **run_args):
    result = evolve.run(
        env, controller, seed=7, generations=generations, out=output_directory, **run_args
    )
    return summarize_run(result, output_directory)


def compute_run(**run_args):
    with create_temporary_directory() as directory:
        return execute_run(directory, **run_args)


def compute_run_with_external_code(**run_args):
    """Omit ``behaviours``, which here holds a digest of code outside DevDyn."""
    summary = compute_run(**run_args)
    del summary["behaviours"]
    return summary


def compute_wrapped_run():
    with gym.make("DevDyn-TMaze-v0", maze_time=10) as env:
        return compute_run_with_external_code(
            env=gym.wrappers.RecordEpisodeStatistics(env),
            controller="plastic",
            optimizer_args={"population": 3},
        )


def compute_template_experiment(experiment, template_names, encodings, **options):
    comparison = experiment(**TEMPLATE_ARGS | options)
    return {
        f"{encoding} on {template}": list(comparison[template, encoding].evaluations)
        for template in template_names
        for encoding in encodings
    }


def compute_study_directory_names(study_name):
    study_file = Path(evolve.__file__).parent / "studies" / "shipped" / f"{study_name}.toml"
    with create_temporary_directory() as directory:
        with suppress(KeyboardInterrupt):
            evolve.study(study_file, directory, scheduler=InterruptingExecutor(), workers=1)
        design = read_json(directory / "studies" / f"{study_name}.json")["content"]
    return {"directory_names": sorted(condition["key"] for condition in design["conditions"])}


OPTIMIZER_RUNS = {
    "ga": SHORT_T_MAZE | SMALL_POPULATION | {"controller": "plastic"},
    "saga": SHORT_T_MAZE | {"optimizer": "saga", "generations": 40, **SMALL_POPULATION},
    # The smallest genome of a shipped pair, which keeps the covariance matrix small.
    "cma-es": {
        "env": "DevDyn-Phototaxis-v0",
        "env_args": {"duration": 40},
        "controller": "fixed",
        "optimizer": "cma-es",
        **SMALL_POPULATION,
    },
    # 150 genes select the diagonal form. This budget drops searches after generations 2 and 7.
    "recommended": SHORT_T_MAZE
    | {
        "controller": "plastic",
        "optimizer": "recommended",
        "optimizer_args": {"population": 4, "budget": 0.0056},
        "generations": 9,
    },
}
"""The runs whose checkpoints are fixtures."""
CMA_OPTIMIZERS = ("cma-es", "recommended")

RUNS = OPTIMIZER_RUNS | {
    "ga-defaults": {"env": "DevDyn-TMaze-v0", "generations": 3},
    "ga-chemical": {"env": "DevDyn-Orientation-v0", **SMALL_POPULATION},
    "ga-ctrnn": {"env": "DevDyn-Discrimination-v0", "controller": "ctrnn", **SMALL_POPULATION},
    "ga-multiple-discrimination": {
        "env": "DevDyn-MultipleDiscrimination-v0",
        "env_args": {"speed": 12},
        "schedule": {"offset": [(1, 1), (4, 50)]},
        "optimizer_args": {"population": 4},
    },
    "schedule": OPTIMIZER_RUNS["ga"]
    | {"schedule": {"sensor_noise": [(0, 0), (4, 1)], "stem_length": [(1, 100), (5, (140, 160))]}},
    "selection-for-change": {
        "env": "DevDyn-PredictableChange-v0",
        "controller": "growth-pruning",
        "terms": ["selection-for-change"],
        "generations": 30,
        "optimizer_args": {"population": 16},
    },
    "cma-es-defaults": SHORT_T_MAZE | {"controller": "plastic", "optimizer": "cma-es"},
    "recommended-defaults": SHORT_T_MAZE
    | {"controller": "recommended", "optimizer": "recommended"},
    **{
        f"saga-{encoding}": SHORT_T_MAZE
        | {"optimizer": "saga", "encoding": encoding, "generations": 40}
        for encoding in ENCODINGS
    },
}

CASES = {f"run/{name}": partial(compute_run, **args) for name, args in RUNS.items()}
CASES |= {
    "run/wrapped-env": compute_wrapped_run,
    "run/foreign-env": partial(
        compute_run_with_external_code,
        env="CartPole-v1",
        controller="memoryless",
        generations=2,
        optimizer_args={"population": 3},
    ),
    "run/custom-optimizer": partial(
        compute_run_with_external_code, **OPTIMIZER_RUNS["ga"], optimizer=RandomSearch
    ),
    "templates/experiment-1": partial(
        compute_template_experiment, evolve.experiment_1, ["symmetric"], ENCODINGS, budget=300_000
    ),
    "templates/experiment-2": partial(
        compute_template_experiment,
        evolve.experiment_2,
        [f"mirrors-{count}" for count in (0, 2, 3, 4)],
        ENCODINGS[:2],
        budget=300_000,
    ),
    "templates/poisson-mutations": partial(
        compute_template_experiment,
        partial(evolve.compare_encodings, "symmetric"),
        ["symmetric"],
        ENCODINGS,
        population=50,
        poisson_mutations=1.5,
    ),
}
for name in SHIPPED_STUDIES:
    CASES[f"study-directories/{name}"] = partial(compute_study_directory_names, name)
