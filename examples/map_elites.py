"""MAP-Elites: the fittest robot for each final position. Needs the extra `map-elites`."""

import argparse
from pathlib import Path

import evolve

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--env", default="DevDyn-TMaze-v0")
    parser.add_argument("--generations", type=int, default=300)
    parser.add_argument("--out", type=Path, default=Path("runs/map-elites"))
    options = parser.parse_args()

    result = evolve.run(
        options.env,
        "recommended",
        optimizer="map-elites",
        # The final position in the first lifetime of a trial.
        optimizer_args={"measures": ["x:0", "y:0"], "bins": 20},
        generations=options.generations,
        out=options.out,
    )
    archive = evolve.load_archive(options.out)
    print(f"{archive.coverage:.0%} of cells are filled. Plot: {options.out / 'archive.png'}")
    print(evolve.evaluate(result.champion))
    print("Video:", evolve.record(result.champion, options.env, options.out / "robot.mp4").path)

    # Any elite is a policy. Its archived fitness is one noisy trial, so evaluate it again.
    index = archive.measures[:, 0].argmin()
    leftmost = result.champion.with_genome(archive.genotypes[index])
    fitness = evolve.evaluate(leftmost, options.env).trial_fitness
    print(f"Leftmost elite: {archive.fitness[index]:.3f} in the archive, {fitness} on new seeds")
