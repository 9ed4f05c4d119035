"""The two local networks that every node and every synapse of a developing network share."""

from devdyn_agents.core.dense import DenseLayer
from devdyn_agents.core.gene_map import Span
from devdyn_envs.kernel import Floats, Kernel, Mask, clip, floats, fma, where

WEIGHT_LIMIT = 4.0
STRUCTURE_THRESHOLD = 0.5
"""A synapse grows if its structure score is above this, and is pruned if it is below minus this."""

PAIR_WEIGHT = Span(0.5, 1.5)
"""Never 0, so that the embeddings alone determine a weight at the zero genome."""
CANDIDATE_WEIGHT = Span(-0.15, 0.15)
"""Narrow, because such a term shifts every synapse of a neuron at once."""
FEATURE_WEIGHT = Span(-0.25, 0.25)
CONTROL_WEIGHT = Span(-0.5, 0.5)
"""An input's weight in a gate or in the structure score."""
GATE_BIAS = Span(0, 1)
STRUCTURE_BIAS = Span(0, 2)


def interpolate(value: Floats, candidate: Floats, gate: Floats, time_step: float) -> Floats:
    """Move ``value`` towards ``candidate`` at the rate ``clip(gate, 0, 1)`` per second."""
    return fma(clip(gate, 0.0, 1.0) * time_step, candidate - value, value)


class NodeProgram(Kernel):
    """A gated recurrent cell that updates a node's features.

    Its inputs are the features, the activation, the reward, the in-degree and the out-degree.
    Its outputs are a candidate for each feature, then one gate.
    """

    def __init__(self, feature_count: int, time_step: float) -> None:
        self.time_step = time_step
        self.layer = DenseLayer(feature_count + 4, feature_count + 1)
        self.inputs = floats(feature_count + 4)

    @staticmethod
    def list_spans(feature_count: int) -> list[Span]:
        """Return the spans of ``layer``. A node's embedding is the bias of its candidates."""
        biases = [*[Span(0, 0)] * feature_count, GATE_BIAS]
        input_count = feature_count + 4
        candidates = [FEATURE_WEIGHT] * (feature_count * input_count)
        return biases + candidates + [CONTROL_WEIGHT] * input_count

    def update_node(self, node: Node, reward: Floats) -> None:
        count, inputs = len(node.features), self.inputs
        for index in range(count):
            inputs[index] = node.features[index]
        inputs[count], inputs[count + 1] = node.activation, reward
        inputs[count + 2], inputs[count + 3] = node.in_degree, node.out_degree
        gate = self.layer.compute_output(count, inputs)
        for index in range(count):
            candidate = node.embedding[index] + self.layer.compute_output(index, inputs)
            node.features[index] = interpolate(
                inputs[index], clip(candidate, -1.0, 1.0), gate, self.time_step
            )


class SynapseProgram(Kernel):
    """A gated recurrent cell whose state is a synapse's weight, and which grows and prunes it.

    Its inputs are the products of the two nodes' features, both activations and their product,
    the weight as a fraction of ``WEIGHT_LIMIT``, and the reward. Its outputs are a candidate
    weight, a gate and a structure score.
    """

    def __init__(self, feature_count: int, time_step: float) -> None:
        self.time_step = time_step
        self.layer = DenseLayer(feature_count + 5, 3)

    @staticmethod
    def list_spans(feature_count: int) -> list[Span]:
        """Return the spans of ``layer``."""
        biases = [CANDIDATE_WEIGHT, GATE_BIAS, STRUCTURE_BIAS]
        candidate = [PAIR_WEIGHT] * feature_count + [CANDIDATE_WEIGHT] * 5
        return biases + candidate + [CONTROL_WEIGHT] * (2 * (feature_count + 5))

    def add_inputs(self, index: int, first: Floats, second: Floats, sums: tuple) -> tuple:
        """Add the input ``index`` of two synapses to their three sums each."""
        weights = self.layer.weights
        return (
            fma(weights[0][index], first, sums[0]),
            fma(weights[0][index], second, sums[1]),
            fma(weights[1][index], first, sums[2]),
            fma(weights[1][index], second, sums[3]),
            fma(weights[2][index], first, sums[4]),
            fma(weights[2][index], second, sums[5]),
        )

    def compute_outputs(
        self, weights: tuple, first: Node, second: Node, target: Node, reward: Floats
    ) -> tuple:
        """Return two candidates, two gates and two scores, for the synapses from two sources.

        The three sums of one synapse would leave the core waiting for each FMA's result.
        """
        count, biases = len(target.features), self.layer.biases
        sums = biases[0], biases[0], biases[1], biases[1], biases[2], biases[2]
        for index in range(count):
            first_product = first.features[index] * target.features[index]
            second_product = second.features[index] * target.features[index]
            if index % 2:
                first_product *= first.side * target.side
                second_product *= second.side * target.side
            sums = self.add_inputs(index, first_product, second_product, sums)
        post, scale = target.activation, 1 / WEIGHT_LIMIT
        sums = self.add_inputs(count, first.activation, second.activation, sums)
        sums = self.add_inputs(count + 1, post, post, sums)
        sums = self.add_inputs(count + 2, first.activation * post, second.activation * post, sums)
        sums = self.add_inputs(count + 3, weights[0] * scale, weights[1] * scale, sums)
        return self.add_inputs(count + 4, reward, reward, sums)

    def compute_next_state(
        self, weight: Floats, alive: Mask, candidate: Floats, gate: Floats, score: Floats
    ) -> tuple[Floats, Mask]:
        """Return the next weight, which is 0 if the synapse is pruned, and whether it is alive."""
        is_alive = (score > STRUCTURE_THRESHOLD) | (alive & (score >= -STRUCTURE_THRESHOLD))
        candidate = clip(candidate, -1.0, 1.0) * WEIGHT_LIMIT
        return where(is_alive, interpolate(weight, candidate, gate, self.time_step), 0.0), is_alive


class Node(Kernel):
    """The state of a sensor, a neuron or a motor."""

    def __init__(self, feature_count: int) -> None:
        self.embedding = floats(feature_count)
        self.bias = floats()
        self.side = floats()
        """-1, 0 or 1 for the left, the midline or the right. Without symmetry it is 1."""
        self.features = floats(feature_count)
        self.activation = floats()
        self.in_degree = floats()
        self.out_degree = floats()
