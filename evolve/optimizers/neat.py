"""NEAT on neat-python, whose genomes are evaluated as graph controllers."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from devdyn_agents.graph.policy import Graph
from devdyn_agents.graph.symmetry import add_reflection, build_half_codec, find_half
from devdyn_envs import DevDynError
from evolve.optimizers.base import Optimizer
from evolve.optimizers.neat_settings import BOUND_SIGNS, NEATSettings
lazy from evolve.optimizers import neat_conversion, neat_population

MAX_DEFAULT_GENERATIONS = 400


class NEAT(Optimizer):
    """NeuroEvolution of Augmenting Topologies, for the graph controller. Needs neat-python."""

    Arguments = NEATSettings
    controller = "graph"

    @property
    def _policy(self) -> Graph:
        problem = self.problem
        if not isinstance(problem.policy, Graph):
            raise DevDynError(
                f"controller must be 'graph' for {self.name}, got {problem.controller!r}."
            )
        if problem.genes != problem.policy.genes:
            raise DevDynError(
                f"encoding must keep the graph's {problem.policy.genes} genes for {self.name}, "
                f"got one with {problem.genes}."
            )
        return problem.policy

    def defaults(self) -> dict[str, Any]:
        return {name: sign * self._policy.codec.max_weight for name, sign in BOUND_SIGNS.items()}

    def generations(self) -> int:
        return min(self.problem.generations, MAX_DEFAULT_GENERATIONS)

    def prepare(self) -> None:
        if find_spec("neat") is None:
            raise DevDynError(
                f"The optimizer {self.name} needs neat-python: install DevDyn's neat extra."
            )
        settings, codec = self.settings, self._policy.codec
        for name in BOUND_SIGNS:
            if abs(value := getattr(settings, name)) > codec.max_weight:
                raise DevDynError(
                    f"{name} must be within the controller's ±max_weight={codec.max_weight:g}, "
                    f"got {value:g}."
                )
        self._reset_population(settings.symmetric and self._policy.mirrored)
        limits = self._population.codec
        note = " (half, for symmetric=True)" if self._is_symmetric else ""
        if settings.num_hidden > limits.max_neurons:
            raise DevDynError(
                f"num_hidden must be at most {limits.max_neurons} with the controller's "
                f"max_neurons={codec.max_neurons}{note}, got {settings.num_hidden}."
            )
        genomes = self._population.create_genomes()
        if (edge_count := max(len(g.connections) for g in genomes.values())) > limits.max_edges:
            raise DevDynError(
                f"initial_connection={settings.initial_connection!r} must give at most "
                f"{limits.max_edges} edges with the controller's max_edges={codec.max_edges}"
                f"{note}, got {edge_count}."
            )
        self._population.set_genomes(genomes)

    def _reset_population(self, is_symmetric: bool) -> None:
        codec = build_half_codec(self._policy.codec) if is_symmetric else self._policy.codec
        self._is_symmetric = is_symmetric
        self._population = neat_population.Population(self.settings, codec)

    def start_from(self, genotypes: np.ndarray) -> None:
        codec, mirror = self._policy.codec, self._policy.sensors.mirror()
        genotypes = np.asarray(genotypes[: self.settings.population], np.float32)
        graphs = [codec.decode(genes) for genes in genotypes]
        halves = [half for graph in graphs if (half := find_half(graph, mirror))]
        self._reset_population(self._is_symmetric and len(halves) == len(graphs))
        self._population.start_from(
            [
                neat_conversion.convert_from_graph(graph, self._population)
                for graph in (halves if self._is_symmetric else graphs)
            ]
        )

    def ask(self) -> Any:
        population, mirror = self._population, self._policy.sensors.mirror()
        graphs = [
            neat_conversion.convert_to_graph(genome, population.codec)
            for genome in population.genomes.values()
        ]
        if self._is_symmetric:
            graphs = [add_reflection(half, mirror) for half in graphs]
        return self._policy.codec.encode(graphs)

    def tell(self, fitness: np.ndarray) -> None:
        self._population.advance(fitness.tolist())

    def state(self) -> dict[str, Any]:
        return neat_conversion.export_state(self._population) | {"symmetric": self._is_symmetric}

    def restore(self, state: dict[str, Any]) -> None:
        self._reset_population(state["symmetric"])
        neat_conversion.import_state(self._population, state)
