"""The GRU and the LSTM in float64, from the equations in PyTorch's documentation."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def split_parameters(policy):
    """Return the biases and weights of the input, the state and the output, in that order."""
    unit_count = policy.settings.neurons
    row_count = {"gru": 3, "lstm": 4}[policy.name] * unit_count
    parameters, tensors = policy.express(policy.genome[None])[0].astype(float), []
    for shape in (
        (row_count, policy.sensors.count),
        (row_count, unit_count),
        (policy.motors.count, unit_count),
    ):
        biases, weights, parameters = np.split(parameters, [shape[0], shape[0] * (1 + shape[1])])
        tensors += [biases, weights.reshape(shape)]
    assert not len(parameters)
    return tensors


def compute_episode(name, tensors, observations):
    """Return the actions and the hidden states, with a row for each step."""
    b_input, w_input, b_state, w_state, b_output, w_output = tensors
    hidden = cell = np.zeros(w_state.shape[1])
    states = []
    for observation in observations:
        from_input, from_state = w_input @ observation + b_input, w_state @ hidden + b_state
        if name == "gru":
            reset, update, _ = np.split(sigmoid(from_input + from_state), 3)
            candidate = np.tanh(np.split(from_input, 3)[2] + reset * np.split(from_state, 3)[2])
            hidden = (1 - update) * candidate + update * hidden
        else:
            input_gate, forget_gate, candidate, output_gate = np.split(from_input + from_state, 4)
            cell = sigmoid(forget_gate) * cell + sigmoid(input_gate) * np.tanh(candidate)
            hidden = sigmoid(output_gate) * np.tanh(cell)
        states.append(hidden)
    return (states @ w_output.T + b_output).clip(-1, 1), np.array(states)
