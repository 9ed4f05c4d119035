"""Tuning the GA with Optuna at a fixed step budget, pruning poor trials from a callback."""

import argparse
from functools import partial

import optuna

import evolve

REPORT_COUNT = 10


def run_trial(env_id, max_steps, trial):
    optimizer_args = {
        "population": trial.suggest_int("population", 10, 100, log=True),
        "displacement_variance": trial.suggest_float("displacement_variance", 0.01, 4, log=True),
    }
    reported_index = 0

    def report_fitness(latest):
        # Trials are compared at equal steps, because a generation's cost depends on population.
        nonlocal reported_index
        index = latest.steps * REPORT_COUNT // max_steps
        if reported_index < index < REPORT_COUNT:
            reported_index = index
            trial.report(latest.fitness.mean(), index)
            if trial.should_prune():
                raise optuna.TrialPruned

    result = evolve.run(
        env_id,
        seed=trial.number,
        max_steps=max_steps,
        optimizer_args=optimizer_args,
        callbacks=[report_fitness],
        progress=False,
    )
    return result.test_fitness


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--env", default="DevDyn-TMaze-v0")
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--steps", type=int, default=30_000_000)
    options = parser.parse_args()

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(partial(run_trial, options.env, options.steps), n_trials=options.trials)
    print("Best arguments:", study.best_params)
    # The best of many trials is biased upwards, so repeat it on a seed that the search never used.
    result = evolve.run(
        options.env, seed=options.trials, max_steps=options.steps, optimizer_args=study.best_params
    )
    print(result)
