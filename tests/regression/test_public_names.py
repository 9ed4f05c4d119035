"""The names that the manual and the examples of release 0.1.0 show still exist."""

import inspect
import pkgutil
import re
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path

import gymnasium as gym
import pytest
from regression.run_cases import OPTIMIZER_RUNS, RandomSearch

import devdyn_agents
import evolve
from evolve import analysis

NAMES_BY_PAGE = tomllib.loads(Path(__file__).with_name("public_names.toml").read_text("utf-8"))
ENTRIES = [entry for entries in NAMES_BY_PAGE.values() for entry in entries]
COMMANDS = [entry for entry in ENTRIES if entry.startswith("devdyn ")]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """An object of each type that the manual uses without naming the type."""
    samples = {}

    class SampleOptimizer(RandomSearch):
        def prepare(self):
            samples["optimizer"] = self

    class SampleEncoding(evolve.Encoding):
        def prepare(self, env):
            self.genes = self.controller.genes
            samples["encoding"] = self

        def decode(self, genotypes):
            return genotypes

    class SampleTerm(evolve.FitnessTerm):
        def apply(self, outcomes, genomes):
            samples.update(term=self, outcomes=outcomes)
            return outcomes.fitness

    plugins = {"optimizer": SampleOptimizer, "encoding": SampleEncoding, "terms": [SampleTerm()]}
    result = evolve.run(**OPTIMIZER_RUNS["ga"], generations=1, **plugins)
    video_path = tmp_path_factory.mktemp("video") / "robot.mp4"
    with gym.make("DevDyn-TMaze-v0", maze_time=1) as env:
        env.reset(seed=0)
        with evolve.Arena(env, result.champion) as arena:
            yield samples | {
                "env": env,
                "robot": env.unwrapped.robot,
                "arena": arena,
                "policy": devdyn_agents.make("memoryless", env),
                "result": result,
                "evaluation": evolve.evaluate(result.champion, lifetimes=4),
                "life": analysis.record_life(result.champion),
                "video": evolve.record(result.champion, path=video_path, every=1000),
                "series": evolve.experiment_1(runs=1, budget=10)["symmetric", "direct"],
            }


@pytest.mark.parametrize("entry", [entry for entry in ENTRIES if entry not in COMMANDS])
def test_python_name_exists_and_accepts_arguments(entry, request):
    name, is_call, argument_text = entry.partition("(")
    root, _, attribute_path = name.partition(".")
    if root in ("devdyn_envs", "devdyn_agents", "evolve"):
        target = pkgutil.resolve_name(name)
    else:
        target = attrgetter(attribute_path)(request.getfixturevalue("samples")[root])
    if is_call:
        arguments = re.findall(r"\w+", argument_text)
        keywords = {argument: None for argument in arguments if argument != "_"}
        inspect.signature(target).bind(*[None] * arguments.count("_"), **keywords)


@pytest.mark.parametrize("entry", COMMANDS)
def test_command_has_options(entry):
    _, command, *options = entry.split()
    help_text = subprocess.check_output(
        [sys.executable, "-m", "evolve", command, "--help"], text=True, timeout=600
    )
    assert set(options) <= set(re.findall(r"[\w-]+", help_text))


def test_sb3_adapter_exists():
    # Importing it needs Stable-Baselines3, which is optional.
    source = Path(find_spec("devdyn_envs.sb3").origin).read_text("utf-8")
    assert re.search(r"\bSB3VecEnv\b", source)
