"""A new plasticity rule: a covariance rule with weight decay, evolved in the T maze.

python examples/new_rule.py
devdyn evolve DevDyn-TMaze-v0 --plugin examples/new_rule.py --controller plastic -c rule=covariance
"""

import argparse
from pathlib import Path

import evolve
from devdyn_agents import plasticity_rule


# Each synapse has these four genes, each with its range.
@plasticity_rule("covariance", rate=(-4, 4), pre_level=(0, 1), post_level=(0, 1), decay=(0, 0.1))
def compute_weight_change(weight, pre, post, genes):
    """Return the weight's change per second, from the pre- and postsynaptic firing rates."""
    return genes.rate * (pre - genes.pre_level) * (post - genes.post_level) - genes.decay * weight


# Two optional parameters: a third factor, and a state variable of the synapse. Try this rule with
# --controller neuromodulated -c rule=delayed-covariance
@plasticity_rule("delayed-covariance", rate=(-4, 4), level=(-1, 1), trace_decay=(0, 1))
def compute_weight_and_trace_changes(weight, pre, post, genes, modulation, trace):
    """Return the changes per second of the weight, and of its trace of recent covariance."""
    covariance = (pre - genes.level) * (post - genes.level)
    return genes.rate * modulation * trace, covariance - genes.trace_decay * trace


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--generations", type=int, default=1000)
    parser.add_argument("--out", type=Path, default=Path("runs/covariance"))
    options = parser.parse_args()

    result = evolve.run(
        "DevDyn-TMaze-v0",
        "plastic",
        controller_args={"rule": "covariance"},
        generations=options.generations,
        out=options.out,
    )
    print(evolve.evaluate(result.champion))
    print("Video:", evolve.record(result.champion, path=options.out / "covariance.mp4").path)
