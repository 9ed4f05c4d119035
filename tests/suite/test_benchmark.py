"""``evolve.benchmark`` and its command, on a tiny suite."""

import json
import re
import shutil
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from support.evolve_runs import ROOT, run_command

import devdyn_agents
import evolve
from devdyn_envs import DevDynError
from devdyn_envs.common.errors import FileFormatError, OutputConflictError
from evolve.rollouts.origins import describe_origin

ENV_ID = "DevDyn-TMaze-v0"


def drive_forward(observation):
    return [1.0, 1.0]


def create_policy(seed, **env_args):
    env = gym.make(ENV_ID, **env_args)
    policy = devdyn_agents.make("fixed", env)
    policy = policy.with_genome(np.random.default_rng(seed).uniform(-1, 1, policy.genes))
    policy.origin = describe_origin(env)
    return policy


def measure_return(policy, env_id=ENV_ID, seed=77, **env_args):
    evaluation = evolve.evaluate(
        policy, env_id, env_args=env_args, lifetimes=4, seed=seed, workers=1, progress=False
    )
    return evaluation.mean_return.mean


def test_evolved_score_is_a_plain_run_tested_on_the_fixed_seeds(run_benchmark):
    result = run_benchmark("fixed", tasks="tmaze")
    assert result.label == "fixed + snes(population=2)"
    assert [row["seed"] for row in result.runs] == [1000, 1001, 1002]
    run = evolve.run(
        ENV_ID,
        "fixed",
        optimizer="snes",
        optimizer_args={"population": 2},
        max_steps=100_000,
        seed=1001,
        workers=1,
        progress=False,
    )
    row = result.runs[1]
    assert row["normalized_score"] == pytest.approx(2 * measure_return(run) - 1, abs=1e-4)
    # A generation is 2 genomes on 4 episodes of 1,200 steps.
    assert row["steps"] == 11 * 9600 == run.steps - row["selection_steps"]
    champion = devdyn_agents.load(result.policy_paths["TMaze"][1001])
    assert np.array_equal(champion.genome, run.champion.genome)
    assert (list(result.scores), result.score) == (["Memory"], None)


def test_resume_runs_only_the_new_seeds(run_benchmark, tmp_path):
    first = run_benchmark("fixed", tasks="TMaze", seeds=1)
    times = {path: path.stat().st_mtime_ns for path in tmp_path.glob("**/seed-1000/*")}
    second = run_benchmark("fixed", tasks="TMaze", seeds=2)
    assert times and times == {path: path.stat().st_mtime_ns for path in times}
    assert second.runs[:1] == first.runs and len(second.runs) == 2


PLUGIN = """
import devdyn_agents

class Constant(devdyn_agents.Policy):
    def prepare(self):
        self.genes = 2

    def act(self, observation):
        return self.genome

devdyn_agents.register("suite-constant", Constant)
"""


def test_plugin_champion_from_a_worker_process_loads_by_its_name(
    run_benchmark, tmp_path, monkeypatch
):
    controllers = devdyn_agents.controllers
    monkeypatch.setattr(controllers, "_entries", dict(controllers._entries))
    (tmp_path / "suite_constant.py").write_text(PLUGIN)
    result = run_benchmark(
        controller="suite-constant",
        optimizer_args={"population": 2},
        env_args={"action_repeat": 100},
        plugins=["suite_constant.py"],
        quick=True,
        workers=1,
    )
    assert not result.failures
    champion = devdyn_agents.load(result.policy_paths["TMaze"][1500])
    assert (champion.name, champion.origin.env_args) == ("suite-constant", {"action_repeat": 100})


def test_failed_runs_are_reported_and_have_no_score(run_benchmark, monkeypatch):
    monkeypatch.setattr("evolve.optimizers.snes.SNES.tell", lambda *_: 1 / 0)
    result = run_benchmark("fixed", tasks="TMaze", seeds=1)
    assert not result.scores and len(result.failures) == 1
    assert "division by zero" in str(result) and "division by zero" in result.report.read_text()


def test_trained_policies_are_scored_on_each_cell_and_held_out_variant(run_benchmark):
    def train(env, seed):
        assert env.unwrapped.settings.action_repeat == 10
        return drive_forward, seed

    result = run_benchmark(train=train, seeds=1, env_args={"action_repeat": 10})
    maze_row, learning_row = result.runs
    assert (maze_row["steps"], learning_row["steps"]) == (1000, 2000)
    plain, held_out = (
        measure_return(drive_forward, "RewardTMaze", action_repeat=10, held_out=flag)
        for flag in (False, True)
    )
    assert learning_row["normalized_score"] == pytest.approx((plain - 0.4) / 0.4, abs=1e-4)
    assert learning_row["held_out_score"] == pytest.approx((held_out - 0.5) / 0.25, abs=1e-4)
    expected = (maze_row["normalized_score"] + learning_row["normalized_score"]) / 2
    assert result.score == (pytest.approx(expected), None, None)
    assert result.scores["Generalisation"].mean == learning_row["held_out_score"]


def test_train_is_repeated_only_after_a_change(run_benchmark, capsys):
    def create_trainer(genome_seed):
        def train(env, seed, max_steps):
            print(env.spec.id, seed, max_steps)
            return create_policy(genome_seed), 5

        return train

    results = [run_benchmark(train=create_trainer(seed), quick=True) for seed in (0, 0, 1)]
    assert capsys.readouterr().out == f"{ENV_ID} 1500 30000\n" * 2
    saved = devdyn_agents.load(results[2].policy_paths["TMaze"][1500])
    assert np.array_equal(saved.genome, create_policy(1).genome)


def test_train_is_repeated_after_a_file_that_it_reads_changes(run_benchmark, capsys):
    def train(env, seed):
        print("trained")
        return f"{seed}.npz", 5

    returns, call_counts = [], []
    for genome_seed in (0, 0, 1, 0):
        create_policy(genome_seed).save("1500.npz")
        returns.append(run_benchmark(train=train, quick=True).runs[0]["mean_return"])
        call_counts.append(capsys.readouterr().out.count("trained"))
    expected = [measure_return(create_policy(seed), seed=99) for seed in (0, 0, 1, 0)]
    assert expected[0] != pytest.approx(expected[2], abs=1e-3)
    assert returns == pytest.approx(expected, abs=1e-4)
    assert call_counts == [1, 0, 1, 0]


def test_policy_files_keep_only_their_interface_arguments(run_benchmark, tmp_path, capsys):
    for seed in range(2):
        create_policy(seed, action_repeat=10, sensor_noise=0).save(f"{seed}.npz")
    assert run_command("benchmark", "0.npz", "1.npz", "--steps", "2e5", "--label", "mine") == 0
    assert "over budget" in capsys.readouterr().out
    [path] = tmp_path.glob("runs/benchmark/scores/*.json")
    content = json.loads(path.read_text())
    assert (content["format"], content["version"]) == ("devdyn-benchmark-scores", 1)
    for seed, run in enumerate(content["runs"]):
        expected = measure_return(create_policy(seed), action_repeat=10)
        assert run["mean_return"] == pytest.approx(expected, abs=1e-5)
        assert (run["steps"], run["env_args"]) == (200_000, {"action_repeat": 10})
    assert "mine (over budget)" in (tmp_path / "runs/benchmark/report/index.html").read_text()


def test_quick_and_full_scores_never_share_a_directory(run_benchmark):
    result = run_benchmark(policy=create_policy(0), steps=0, quick=True, out="out")
    assert result.runs[0]["mean_return"] == pytest.approx(
        measure_return(create_policy(0), seed=99), abs=1e-5
    )
    assert "QUICK" in str(result)
    with pytest.raises(OutputConflictError, match="suite v1-quick"):
        run_benchmark("fixed", out="out")


@pytest.mark.parametrize(
    "edit", [lambda text: text[:40], lambda text: text.replace('"version": 1', '"version": 2')]
)
def test_unreadable_scores_file_is_named(run_benchmark, tmp_path, edit):
    run_benchmark(policy=create_policy(0), steps=0, out="out")
    [path] = tmp_path.glob("out/scores/*.json")
    path.write_text(edit(path.read_text()))
    with pytest.raises(FileFormatError, match=path.name):
        run_benchmark(out="out")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"controller": "grus"}, "grus.*gru"),
        ({"controller": devdyn_agents.Fixed}, "controller must be a registered name.*plugins"),
        ({"controller": "fixed", "controller_args": {"neurons": -1}}, "neurons"),
        ({"controller": "fixed", "policy": "scripted"}, "policy cannot be combined"),
        ({"controller": "fixed", "steps": 5}, "steps cannot be combined"),
        ({"controller": "fixed", "env_args": {"sensor_noise": 0}}, "only.*'sensor_noise'"),
        ({"controller": "fixed", "tasks": ["Corridor"]}, "Corridor"),
        ({"controller": "fixed", "tasks": []}, "at least one task"),
        ({"controller": "fixed", "seeds": 0}, "seeds"),
        ({"controller": "fixed", "label": "a\nb"}, "label.*one line"),
        ({"controller_args": {"neurons": 4}}, "controller_args requires"),
        ({"label": "mine"}, "label requires"),
        ({"policy": "scripted", "tasks": "TMaze"}, r"steps \(--steps\) is required"),
        ({"policy": "scripted", "steps": 0}, r"tasks \(--task\) is required"),
        ({"policy": "scripted", "steps": 1.5, "tasks": "TMaze"}, "steps"),
        ({"policy": "Corridor", "steps": 0}, "has no task 'Corridor'"),
        ({"policy": ["TMaze", "TMaze"], "steps": 0}, "repeats an earlier policy"),
        ({"policy": "TMaze", "steps": 0, "tasks": "RewardTMaze"}, "which tasks omits"),
        ({"policy": [], "steps": 0}, "at least one policy"),
        ({"train": drive_forward}, r"function of \(env, seed\)"),
    ],
)
def test_invalid_arguments_fail_before_any_work(run_benchmark, tmp_path, keywords, message):
    with pytest.raises(DevDynError, match=message):
        run_benchmark(**keywords)
    assert not (tmp_path / "runs").exists()


def test_run_counts_at_least_its_recorded_steps(run_benchmark):
    options = {"optimizer": "snes", "optimizer_args": {"population": 2}, "progress": False}
    run = evolve.run(ENV_ID, "fixed", generations=12, out="run", workers=1, **options)
    methods = [{"policy": source, "steps": 1} for source in (run, "run", "run/champion.npz")]
    methods.append({"train": lambda env, seed: ("run", 1), "tasks": "TMaze", "seeds": 1})
    for keywords in methods:
        result = run_benchmark(**keywords)
        # A generation is 2 genomes on 4 episodes of 1,200 steps.
        assert result.runs[0]["steps"] == 12 * 9600 and result.exceeds_budget
        assert result.runs[0]["selection_steps"] == run.steps - 12 * 9600


def test_file_from_train_is_tested_on_the_cell_arguments(run_benchmark):
    create_policy(0, action_repeat=10, sensor_noise=0).save("policy.npz")
    [row] = run_benchmark(train=lambda env, seed: ("policy.npz", 0), tasks="TMaze", seeds=1).runs
    expected = measure_return(create_policy(0), action_repeat=10)
    assert row["mean_return"] == pytest.approx(expected, abs=1e-5)
    assert row["env_args"] == {"action_repeat": 10}


def test_reused_runs_and_dropped_cells_are_printed(run_benchmark):
    keywords = {"train": lambda env, seed: (drive_forward, 0), "env_args": {"action_repeat": 10}}
    assert not run_benchmark(seeds=1, **keywords).notes
    text = str(run_benchmark(seeds=2, tasks="TMaze", **keywords))
    assert "also covered RewardTMaze-easy." in text
    [directory] = re.findall(r"1 of 2 runs were reused .* delete (.*)\.", text)
    shutil.rmtree(directory)
    assert not run_benchmark(seeds=2, tasks="TMaze", **keywords).notes


def test_label_of_a_copied_scores_file_fails_before_any_work(run_benchmark, tmp_path):
    run_benchmark(policy=create_policy(0), steps=0, label="mine", out="out")
    [path] = tmp_path.glob("out/scores/*.json")
    path.rename(path.with_name("copy.json"))
    with pytest.raises(OutputConflictError, match="has the label 'mine'"):
        run_benchmark("fixed", label="mine", out="out")
    assert not (tmp_path / "out/study").exists()


def test_train_must_report_its_steps(run_benchmark):
    with pytest.raises(DevDynError, match=r"TMaze, seed 1000: train must return \(policy, steps\)"):
        run_benchmark(train=lambda env, seed: drive_forward)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"env_args": {"held_out": True}}, "held_out=True"), ({"wrappers": ["Scale"]}, "under Scale")],
)
def test_policy_from_an_incomparable_env_is_refused(run_benchmark, changes, message):
    policy = create_policy(0)
    policy.origin = replace(policy.origin, **changes)
    with pytest.raises(DevDynError, match=message):
        run_benchmark(policy=policy, steps=0)


def test_manual_trainer_runs(run_benchmark, capsys):
    page = (ROOT / "docs/benchmark.md").read_text("utf-8")
    [code] = [text for text in re.findall(r"```python\n(.*?)```", page, re.S) if "train=" in text]
    exec(code, {"evolve": evolve})
    assert "Straight on, on suite v1-quick" in capsys.readouterr().out
