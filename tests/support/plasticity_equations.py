"""Float64 references for abcd-hebbian, neuromodulated and ndp, from docs/plasticity.md.

Each decodes the genome itself. Weight matrices are indexed by source, then target.
"""

import numpy as np


class GenomeReader:
    """Reads genes in order. The second of a mirrored pair of parts reuses the first one's."""

    def __init__(self, policy, *hidden_sizes):
        sensors = policy.sensors
        sizes = sensors.directional, sensors.signals, *hidden_sizes, policy.motors.count
        groups = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        self.is_mirrored = sensors.mirrored and policy.settings.symmetric
        self.mirror = np.concatenate([group[:: -1 if self.is_mirrored else 1] for group in groups])
        self.node_count, self.values = sum(sizes), {}
        self.remaining = policy.genome.astype(float).tolist()

    def read(self, *ranges):
        genes = [self.remaining.pop(0) for _ in ranges]
        return np.array([np.interp(g, (-1, 1), r) for g, r in zip(genes, ranges, strict=True)])

    def read_part(self, nodes, *ranges):
        key = frozenset([nodes, tuple(self.mirror[list(nodes)].tolist())])
        if key not in self.values:
            self.values[key] = self.read(*ranges)
        return self.values[key]

    def read_synapses(self, is_connected, *ranges):
        values = np.zeros((len(ranges), self.node_count, self.node_count))
        for target, source in np.argwhere(is_connected.T).tolist():
            values[:, source, target] = self.read_part((source, target), *ranges)
        return values


ABCD_RANGES = (-1, 1), (-1, 1), (-1, 1), (-1, 1), (0, 1)


def compute_abcd_change(genes, pre, post):
    a, b, c, d, rate = genes
    return rate * (a * pre * post + b * pre + c * post + d)


class HebbianReference:
    def __init__(self, policy):
        self.settings, self.dt = policy.settings, policy.sensors.time_step
        hidden_sizes = [self.settings.neurons] * self.settings.layers
        reader = GenomeReader(policy, *hidden_sizes)
        sizes = policy.sensors.count, *hidden_sizes, policy.motors.count
        self.layers = np.repeat(np.arange(len(sizes)), sizes)
        self.is_connected = self.layers[:, None] + 1 == self.layers
        self.genes = reader.read_synapses(self.is_connected, *ABCD_RANGES)
        assert not reader.remaining

    def step(self, observation, weights):
        """Return the activations, and the weights that the next step uses."""
        activations = np.zeros(len(self.layers))
        activations[: len(observation)] = observation
        for layer in range(1, self.layers[-1] + 1):
            activations[self.layers == layer] = np.tanh(activations @ weights)[self.layers == layer]
        change = compute_abcd_change(self.genes, activations[:, None], activations)
        weights = np.clip(weights + self.dt * change * self.is_connected, -8, 8)
        for layer in range(self.layers[-1] if self.settings.normalize else 0):
            rows = self.layers == layer
            weights[rows] *= self.settings.max_weight / np.abs(weights[rows]).max()
        return activations, weights


class NeuromodulatedReference:
    def __init__(self, policy):
        settings, sensor_count = policy.settings, policy.sensors.count
        reader = GenomeReader(policy, settings.neurons, settings.modulatory_neurons)
        nodes, self.dt = np.arange(reader.node_count), policy.sensors.time_step
        is_unit, first_modulatory = nodes >= sensor_count, sensor_count + settings.neurons
        is_modulatory = (nodes >= first_modulatory) & (nodes < len(nodes) - policy.motors.count)
        self.is_plastic = np.outer(nodes < first_modulatory, is_unit)
        self.is_modulatory = np.outer(is_modulatory, is_unit)
        self.biases = np.zeros(len(nodes))
        for node in nodes[is_unit].tolist():
            (self.biases[node],) = reader.read_part((node,), (-5, 5))
        (self.initial_weights,) = reader.read_synapses(self.is_plastic, (-8, 8))
        self.initial_weights += reader.read_synapses(self.is_modulatory, (-8, 8))[0]
        self.genes = reader.read(*ABCD_RANGES)
        assert not reader.remaining

    def step(self, observation, activations, weights):
        """Return the next activations and weights."""
        pre = np.concatenate([observation, activations[len(observation) :]])
        post = np.tanh((self.biases + pre @ (weights * self.is_plastic)) / 2)
        modulation = np.tanh(post @ (weights * self.is_modulatory) / 2)
        change = modulation * compute_abcd_change(self.genes, pre[:, None], post) * self.is_plastic
        post[: len(observation)] = observation
        return post, np.clip(weights + self.dt * change, -8, 8)


class NDPReference:
    def __init__(self, policy):
        count, sensor_count = policy.settings.features, policy.sensors.count
        reader, self.dt = GenomeReader(policy, policy.settings.neurons), policy.sensors.time_step

        def read_matrix(row_count, column_count, limit):
            return reader.read(*[(-limit, limit)] * (row_count * column_count)).reshape(
                row_count, -1
            )

        self.node_gate_bias = reader.read((0, 1))
        self.node_candidate = read_matrix(count, count + 4, 0.25)
        self.node_gate = read_matrix(1, count + 4, 0.5)
        self.synapse_biases = reader.read((-0.15, 0.15), (0, 1), (0, 2))
        candidate = reader.read(*[(0.5, 1.5)] * count, *[(-0.15, 0.15)] * 5)
        self.synapse_matrix = np.vstack([candidate, read_matrix(2, count + 5, 0.5)])
        nodes = np.arange(reader.node_count)
        self.biases, self.embeddings = np.zeros(len(nodes)), np.zeros((len(nodes), count))
        for node in nodes.tolist():
            has_bias = node >= sensor_count
            values = reader.read_part((node,), *[(-3, 3)] * has_bias, *[(-1, 1)] * count)
            self.biases[node], self.embeddings[node] = values[0] * has_bias, values[-count:]
        assert not reader.remaining
        self.sides = np.sign(nodes - reader.mirror) if reader.is_mirrored else np.ones(len(nodes))
        self.is_source, self.is_target = (
            nodes < len(nodes) - policy.motors.count,
            nodes >= sensor_count,
        )
        self.is_possible = np.outer(self.is_source, self.is_target)
        self.features = self.embeddings.copy()

    def step(self, observation, reward, activations, weights, alive):
        """Return the next activations, weights and wiring, and each synapse's structure score."""
        pre = np.concatenate([observation, activations[len(observation) :]])
        activations = np.where(self.is_target, np.tanh(self.biases + pre @ weights), pre)
        degrees = alive.sum(0) / self.is_source.sum(), alive.sum(1) / self.is_target.sum()
        inputs = np.column_stack([self.features, activations, np.full(len(pre), reward), *degrees])
        gate = np.clip(self.node_gate_bias + inputs @ self.node_gate.T, 0, 1)
        candidate = np.clip(self.embeddings + inputs @ self.node_candidate.T, -1, 1)
        self.features = self.features + self.dt * gate * (candidate - self.features)

        products = self.features[:, None] * self.features
        products[..., 1::2] *= np.outer(self.sides, self.sides)[..., None]
        source, target = activations[:, None], activations
        others = np.broadcast_arrays(source, target, source * target, weights / 4, reward)
        outputs = np.dstack([products, *others]) @ self.synapse_matrix.T + self.synapse_biases
        candidate, gate, score = np.moveaxis(outputs, -1, 0)
        weights = weights + self.dt * gate.clip(0, 1) * (4 * candidate.clip(-1, 1) - weights)
        alive = self.is_possible & np.where(alive, score >= -0.5, score > 0.5)
        return activations, weights * alive, alive, score
