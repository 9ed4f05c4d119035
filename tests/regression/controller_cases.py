"""Reference cases for the controllers and the shipped champions."""

from functools import partial

import gymnasium as gym
import numpy as np
from regression.digests import DigestRecorder, digest_arrays, digest_outcomes
from regression.env_cases import ENV_COUNT, TASK_NAMES, get_env_id, record_episode

import devdyn_agents
import evolve

# Each task-controller pair costs a compilation, so these repeat the champions' pairs if possible.
FUSED_TASK_BY_CONTROLLER = {
    "fixed": "TMaze",
    "medium-fixed": "TMaze",
    "large-fixed": "TMaze",
    "plastic": "TMaze",
    "growth-pruning": "TMaze",
    "growth-pruning-50": "PredictableChange",
    "growth-pruning-95-noisy": "TMaze",
    "ctrnn": "Discrimination",
    "ctrnn-non-dynamic": "Discrimination",
    "chemical": "Discrimination",
    "memoryless": "TMaze",
    "recommended": "TMaze",
}
DEVELOPMENTAL_CONTROLLER_BY_TASK = dict.fromkeys(TASK_NAMES, "growth-pruning") | dict.fromkeys(
    ("Orientation", "Discrimination", "MultipleDiscrimination"), "chemical"
)


def sample_genomes(gene_count, genome_count):
    """Return genomes of scales from 0.1 to 1, since large genes mostly saturate the motors."""
    genomes = np.random.default_rng(0).uniform(-1, 1, (genome_count, gene_count))
    return genomes * np.resize([1, 0.5, 0.25, 0.1], (genome_count, 1))


def sample_observations(*shape):
    return np.random.default_rng(1).random(shape, np.float32)


def compute_fused_outcomes(controller_name, task_name, **controller_args):
    with gym.make(get_env_id(task_name)) as env:
        controller = devdyn_agents.make(controller_name, env, **controller_args)
        genomes = sample_genomes(controller.genes, 24)
        with evolve.Arena(env, controller) as arena:
            outcomes = arena.live(genomes, seeds=np.arange(48).reshape(24, 2))
            trial_fitness = arena.fitness(genomes[:4], seed=5)
    assert len(np.unique(outcomes.x)) > 4, "The genomes must give varied outcomes."
    return digest_outcomes(outcomes) | digest_arrays(trial_fitness=trial_fitness)


def compute_actions(controller_name):
    recorder, distinct_actions = DigestRecorder(), set()
    with gym.make("DevDyn-TMaze-v0") as env:
        controller = devdyn_agents.make(controller_name, env)
    for genome in sample_genomes(controller.genes, 12):
        policy = controller.with_genome(genome)
        for seed in (3, None):
            policy.reset(seed=seed)
            actions = np.array([policy.act(row) for row in sample_observations(60, 8)])
            recorder.add_values(single=actions)
            distinct_actions.update(actions.flat)
        policy.reset(seed=3)
        for step, observations in enumerate(sample_observations(40, ENV_COUNT, 8)):
            if step == 20:
                policy.reset(mask=np.arange(ENV_COUNT) % 3 == 0)
            recorder.add_values(batch=policy.act(observations))
    assert len(distinct_actions) > 50, "The genomes must give varied actions."
    return recorder.get_digests() | {"gene_count": controller.genes}


def compute_champion_outcomes(champion, env_id):
    with gym.make(env_id) as env, evolve.Arena(env, champion) as arena:
        outcomes = arena.live([champion.genome], seeds=np.arange(8)[None])
    return digest_outcomes(outcomes) | digest_arrays(genome=champion.genome)


def compute_default_champion(task_name):
    env_id = get_env_id(task_name)
    # The release's default on Orientation is still shipped, but is no longer the best.
    controller_name = "chemical" if task_name == "Orientation" else None
    return compute_champion_outcomes(devdyn_agents.pretrained(env_id, controller_name), env_id)


def compute_developmental_champion(task_name, controller_name):
    """Step through ``act``, which needs no compilation for each task-controller pair."""
    recorder, env_id = DigestRecorder(), get_env_id(task_name)
    champion = devdyn_agents.pretrained(env_id, controller_name)
    with gym.make(env_id) as env:
        for seed in (0, 1):
            champion.reset(seed=seed)
            record_episode(recorder, env, champion.act, seed=seed)
    return recorder.get_digests() | digest_arrays(genome=champion.genome)


CASES = {}
for controller, task in FUSED_TASK_BY_CONTROLLER.items():
    CASES[f"fused/{controller}"] = partial(compute_fused_outcomes, controller, task)
    CASES[f"act/{controller}"] = partial(compute_actions, controller)
CASES["fused/chemical-polynomial"] = partial(
    compute_fused_outcomes, "chemical", "Discrimination", mapping="polynomial"
)
for task, controller in DEVELOPMENTAL_CONTROLLER_BY_TASK.items():
    CASES[f"champion/{task}/default"] = partial(compute_default_champion, task)
    CASES[f"champion/{task}/{controller}"] = partial(
        compute_developmental_champion, task, controller
    )
