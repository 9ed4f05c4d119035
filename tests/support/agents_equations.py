"""A float64 reference for the recurrent networks (Balaam 2006, equations 8.8 to 8.13)."""

import numpy as np

A, B, C = 0, 1, 2
GROWTH, DEATH = slice(3, 7), slice(7, 11)
SYNAPSE_GENE_COUNTS = {"fixed": 1, "plastic": 3, "growth-pruning": 11}


def list_mirror_indices(directional_count, signal_count, neuron_count):
    """Return each node's mirror index, numbering sensors, signals, neurons, then two motors."""
    nodes = np.arange(directional_count + signal_count + neuron_count + 2)
    groups = np.split(nodes, np.cumsum([directional_count, signal_count, neuron_count]))
    return np.concatenate([group[::-1] for group in groups]).tolist()


def get_weight_matrix(snapshot):
    """Return the weights indexed by source and target, with NaN where no synapse is alive."""
    weights = np.full((len(snapshot.nodes),) * 2, np.nan)
    for source, target, weight in snapshot.links:
        weights[source, target] = weight
    return weights


def get_firing_rates(snapshot):
    return np.array([node.firing_rate for node in snapshot.nodes])


class ReferenceNetwork:
    def __init__(self, kind, genome, sensors, neuron_count=6, long_time_constants=False):
        self.kind, self.dt = kind, sensors.time_step
        mirror_indices = list_mirror_indices(sensors.directional, sensors.signals, neuron_count)
        node_count, first_neuron = len(mirror_indices), sensors.count
        self.neurons = slice(first_neuron, first_neuron + neuron_count)
        self.is_connected = np.zeros((node_count, node_count), bool)
        self.is_connected[: first_neuron + neuron_count, self.neurons] = self.is_connected[
            self.neurons, -2:
        ] = True

        # The first of a mirrored pair takes the next genes: neurons, then synapses by target.
        remaining_genes, genes_by_pair = iter(np.asarray(genome, np.float64)), {}

        def read_genes(nodes, count):
            pair = frozenset([nodes, tuple(mirror_indices[node] for node in nodes)])
            if pair not in genes_by_pair:
                genes_by_pair[pair] = [next(remaining_genes) for _ in range(count)]
            return genes_by_pair[pair]

        bias, tau = np.array(
            [read_genes((node,), 2) for node in range(first_neuron, first_neuron + neuron_count)]
        ).T
        self.genes = np.zeros((node_count, node_count, SYNAPSE_GENE_COUNTS[kind]))
        for target, source in np.argwhere(self.is_connected.T).tolist():
            self.genes[source, target] = read_genes((source, target), SYNAPSE_GENE_COUNTS[kind])
        assert next(remaining_genes, None) is None, "The genome is longer than the network needs."

        self.bias, fraction = 5 * bias, (tau + 1) / 2
        self.tau = 10 ** (fraction * np.log10(150)) if long_time_constants else 1 + fraction
        self.potential = np.zeros(neuron_count)
        self.rates = np.zeros(node_count)
        self.rates[self.neurons] = 1 / (1 + np.exp(-self.bias))
        self.alive = self.is_connected.copy()
        self.weights = 5 * self.genes[..., 0]

    def step(self, observation):
        """Return the action. The caller applies synapse flips, from the ``may_flip`` mask."""
        x = self.rates.copy()
        x[: len(observation)] = observation
        totals = x @ np.where(self.alive, self.weights, 0)
        self.potential += self.dt * (totals[self.neurons] - self.potential) / self.tau
        self.potential = self.potential.clip(-8, 8)
        y = self.rates = x.copy()
        y[self.neurons] = 1 / (1 + np.exp(-(self.potential + self.bias)))
        y[-2:] = totals[-2:].clip(0, 1)

        x, y, w, genes = x[:, None], y[None, :], self.weights, self.genes
        if self.kind != "fixed":
            drive = genes[..., A] * x + genes[..., B] * y + genes[..., C] * x * y
            damping = np.where(drive >= 0, 1 - w / 8, 1 + w / 8)
            self.weights = np.where(self.alive, w + self.dt * damping * drive, w)
        if self.kind == "growth-pruning":
            bounds = 8 * np.where(self.alive[..., None], genes[..., DEATH], genes[..., GROWTH])
            x1, x2, y1, y2 = np.moveaxis(bounds, -1, 0)
            self.may_flip = self.is_connected & (x1 <= x) & (x <= x2) & (y1 <= y) & (y <= y2)
        return 2 * self.rates[-2:] - 1

    def get_alive_weights(self):
        return np.where(self.alive, self.weights, np.nan)
