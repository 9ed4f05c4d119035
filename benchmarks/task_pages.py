"""``python -m benchmarks.task_pages``: write docs/tasks/ from the registry and results/."""

import csv
import inspect
import json
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import numpy as np
import typer

import devdyn_agents
import evolve
from benchmarks.tables import fill_page, format_table
from benchmarks.timing import ROOT
from devdyn_agents.champions import read_champion_commands
from devdyn_envs import tasks
from devdyn_envs.core.task_names import shorten_env_id
from devdyn_envs.falling.task import FallingTask
from devdyn_envs.learning.settings import LearningTaskSettings
from evolve.csv_files import write_rows
from evolve.intervals import estimate_mean
from evolve.listing import describe_arguments, get_summary
from evolve.reports.videos import compute_frame_interval

PAGES_DIRECTORY = ROOT / "docs" / "tasks"
POLICY_SCORES_PATH, EVOLVED_SCORES_PATH = (
    ROOT / "results" / "policies.csv",
    ROOT / "results" / "reference.csv",
)
GIF_FRAME_COUNT, TEST_EPISODE_COUNT, TEST_SEED = 200, 200, 10**9


def read_task_rows(path: Path, env_id: str) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if row["task"] == shorten_env_id(env_id)]


def parse_scores(row: dict[str, str]) -> dict[str, Any]:
    return {key: value if key in ("task", "policy") else float(value) for key, value in row.items()}


def evaluate_policies(env_id: str) -> list[dict[str, Any]]:
    policies: dict[str, Any] = {"random": "random", "scripted": "scripted"}
    for controller in read_champion_commands()[env_id]:
        policies[f"shipped {controller}"] = devdyn_agents.pretrained(env_id, controller)
    rows = []
    for name, policy in policies.items():
        evaluation = evolve.evaluate(
            policy, env_id, lifetimes=TEST_EPISODE_COUNT, seed=TEST_SEED, progress=False
        )
        assert evaluation.success_rate
        metrics = dict(zip(("mean_return", "low", "high"), evaluation.mean_return, strict=True))
        metrics |= {
            "trial_fitness": evaluation.trial_fitness.mean,
            "success_rate": evaluation.success_rate.mean,
        }
        rounded_metrics = {column: round(value, 4) for column, value in metrics.items()}
        rows.append({"task": shorten_env_id(env_id), "policy": name} | rounded_metrics)
    return rows


def record_gif(env_id: str) -> None:
    frame_interval = compute_frame_interval(env_id, GIF_FRAME_COUNT)
    evolve.record(
        env_id,
        path=PAGES_DIRECTORY / f"{shorten_env_id(env_id)}.gif",
        every=frame_interval,
        network=False,
        scoreboard=False,
        progress=False,
    )


def format_scores(env_id: str) -> str:
    def format_row(name: str, mean_return: Any, rows: list[dict[str, str]]) -> list[str]:
        fitness, success_rate = (
            np.mean([float(row[column]) for row in rows])
            for column in ("trial_fitness", "success_rate")
        )
        mean, low, high = map(float, mean_return)
        return [
            name,
            f"{mean:.3f}",
            f"{low:.3f} to {high:.3f}",
            f"{fitness:.3f}",
            f"{success_rate:.0%}",
        ]

    table_rows = [
        format_row(row["policy"], (row["mean_return"], row["low"], row["high"]), [row])
        for row in read_task_rows(POLICY_SCORES_PATH, env_id)
    ]
    runs = read_task_rows(EVOLVED_SCORES_PATH, env_id)
    for controller in dict.fromkeys(row["controller"] for row in runs):
        rows = [row for row in runs if row["controller"] == controller]
        returns = estimate_mean(np.array([float(row["mean_return"]) for row in rows]))
        table_rows.append(format_row(f"{controller}, mean of {len(rows)} runs", returns, rows))
    return format_table(
        ["Policy", "Mean return", "95% interval", "Trial fitness", "Success rate"], table_rows
    )


def format_levels(env_id: str) -> list[str]:
    """Return the blocks of a learning task's section on its levels, and none for other tasks."""
    settings = tasks[env_id].Arguments
    if not issubclass(settings, LearningTaskSettings):
        return []
    columns = ["`difficulty`", *(f"`{name}`" for name in settings.levels["easy"])]
    rows = [[level, *map(str, values.values())] for level, values in settings.levels.items()]
    link = "The [baselines](../baselines.md#each-cell) compare controllers on every level."
    return ["## Levels", format_table(columns, rows), link]


def format_page(env_id: str) -> str:
    name, env = shorten_env_id(env_id), gym.make(env_id)
    summary, _, sections = inspect.cleandoc(tasks[env_id].__doc__ or "").partition("\n\n")
    is_falling_task = isinstance(env.unwrapped.task, FallingTask)
    motor_description = (
        "push the robot left and right" if is_falling_task else "drive the left and right wheels"
    )
    properties = [
        ["Observation", f"`{env.observation_space}`: {env.unwrapped.sensors}"],
        ["Action", f"`{env.action_space}`: two motors, which {motor_description}"],
        ["Scenarios in a trial", str(env.unwrapped.task.trial.lifetimes)],
        ["Generations of a default run", f"{tasks[env_id].generations:,}"],
    ]
    arguments = [
        [f"`{key}`", f"`{json.dumps(value)}`", text]
        for key, (value, text) in describe_arguments(env_id).items()
    ]
    blocks = (
        f"# {name}",
        "<!-- Written by benchmarks/task_pages.py. -->",
        summary,
        f"![The shipped champion in {name}]({name}.gif)",
        f'    gymnasium.make("{env_id}")',
        format_table(["", ""], properties),
        sections,
        *format_levels(env_id),
        "## Reference scores",
        "[How these are measured](../tasks.md#reference-scores).",
        format_scores(env_id),
        "## Arguments",
        format_table(["Argument", "Default", "Meaning"], arguments),
    )
    return "\n\n".join(blocks) + "\n"


def format_index() -> str:
    rows = [
        [f"![](tasks/{name}.gif)", f"[{env_id}](tasks/{name}.md)", get_summary(tasks[env_id])]
        for env_id in read_champion_commands()
        for name in [shorten_env_id(env_id)]
    ]
    return format_table(["Our champion", "Id", "What the robot must do"], rows)


def main(
    measure: Annotated[bool, typer.Option("--measure", help="Regenerate scores and GIFs.")] = False,
    gifs: Annotated[bool, typer.Option("--gifs", help="Regenerate only the GIFs.")] = False,
    task: Annotated[list[str] | None, typer.Option(help="Regenerate only this env id.")] = None,
) -> None:
    PAGES_DIRECTORY.mkdir(exist_ok=True)
    env_ids = list(read_champion_commands())
    measured_ids = (task or env_ids) if measure else []
    rows: list[dict[str, Any]] = []
    for env_id in env_ids:
        if env_id in measured_ids:
            rows += evaluate_policies(env_id)
        else:
            rows += map(parse_scores, read_task_rows(POLICY_SCORES_PATH, env_id))
    write_rows(POLICY_SCORES_PATH, rows)
    for env_id in env_ids:
        if (measure or gifs) and env_id in (task or env_ids):
            record_gif(env_id)
        (PAGES_DIRECTORY / f"{shorten_env_id(env_id)}.md").write_text(format_page(env_id), "utf-8")
    fill_page(PAGES_DIRECTORY.with_suffix(".md"), {"tasks": format_index()})


if __name__ == "__main__":
    typer.run(main)
