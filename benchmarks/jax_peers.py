"""DevDyn's speed against the JAX programs in ``peers``, on the same cores."""

from statistics import median

from benchmarks.c_peers import compile_pair
from benchmarks.env_step import create_vector_sampler
from benchmarks.tables import Table, Target
from benchmarks.timing import (
    T_MAZE,
    Options,
    SectionSkipped,
    open_json_process,
    pin_to_cores,
    run_json_module,
)
from benchmarks.workers import POPULATION, time_run
from evolve.processes import get_cpu_count

CASES = (
    # The GRU's units or 0 for `plastic`, the cores, the generations and the minimum ratio.
    (0, 1, 300, 1.5),
    (0, 2, 300, 2),
    (8, 1, 300, 2),
    (32, 1, 50, 2),
)


def measure_against_jax(
    options: Options, gru_units: int, core_count: int, generation_count: int, seed_count: int
) -> list[dict]:
    """Evolve ``plastic``, or a ``gru`` of ``gru_units``, on each side in turn for each seed."""
    controller, arguments = ("gru", {"neurons": gru_units}) if gru_units else ("plastic", {})
    run_options = {"generations": generation_count, "controller_args": arguments}
    compile_pair(T_MAZE, controller, core_count, **run_options)
    command = options.jax, "-m", "benchmarks.peers.jax_t_maze", generation_count, POPULATION
    samples = []
    with pin_to_cores(core_count), open_json_process(*command, core_count, gru_units) as peer:
        for seed in range(seed_count):
            report = peer.request(seed)
            speed, score = time_run(T_MAZE, controller, core_count, seed=seed, **run_options)
            peer_speed = report["steps"] / report["seconds"] / 1e6
            samples.append(
                {"controller": controller, "gru_units": gru_units, "cores": core_count}
                | {"speed": speed, "jax_speed": peer_speed, "ratio": speed / peer_speed}
                | {"score": score, "jax_score": report["score"], "jax": report["jax"]}
            )
    return samples


def compare_with_jax(options: Options) -> Table:
    if not options.jax:
        raise SectionSkipped("it needs --jax")
    seed_count, rows, targets, details = options.get_round_count(3), [], [], []
    for gru_units, core_count, default_count, limit in CASES:
        is_selected = ("gru" if gru_units else "plastic") in options.controllers
        if not is_selected or core_count > get_cpu_count():
            continue
        generation_count = options.scale_count(default_count)
        samples = measure_against_jax(options, gru_units, core_count, generation_count, seed_count)
        label = f"`gru` of {gru_units} units" if gru_units else "`plastic`"
        speeds = [median(row[key] for row in samples) for key in ("speed", "jax_speed", "ratio")]
        rows.append([label, core_count, generation_count, *speeds])
        cores = "one core" if core_count == 1 else "two cores"
        targets.append(Target(f"Against JAX: {label}, {cores}", speeds[-1], limit))
        details += samples
    if not rows:
        raise SectionSkipped("it needs the controller plastic or gru")
    return Table(
        f"Millions of steps a second in the T maze beside JAX {details[0]['jax']}, by the wall "
        f"clock. Each column is the median of {seed_count} seeds, with the sides in turn.",
        ["Controller", "Cores", "Generations", "DevDyn", "JAX", "Ratio"],
        rows,
        targets,
        details,
    )


def compare_with_gymnax(options: Options) -> Table:
    if not options.gymnax:
        raise SectionSkipped("it needs --gymnax")
    env_counts = (1, 64, 1024) if options.quick else (1, 64, 1024, 65_536)
    with pin_to_cores(1):
        peer_results = run_json_module(
            options.gymnax,
            "benchmarks.peers.gymnax_cartpole",
            options.scale_seconds(0.3),
            *env_counts,
        )
        devdyn_speeds = [
            create_vector_sampler(T_MAZE, env_count, 1_000_000 // (env_count + 100))()
            for env_count in env_counts
        ]
    return Table(
        "Millions of steps a second on one core, measured once, resets included: the T maze's "
        f"vector env beside the CartPole of gymnax {peer_results[0]['gymnax']}.",
        ["Envs", "TMaze, from Python", "gymnax, from Python", "gymnax, within `scan`"],
        [
            [
                env_count,
                devdyn_speed / 1e6,
                peer_result["from_python"] / 1e6,
                peer_result["scanned"] / 1e6,
            ]
            for env_count, devdyn_speed, peer_result in zip(
                env_counts, devdyn_speeds, peer_results, strict=True
            )
        ],
    )
