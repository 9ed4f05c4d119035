"""``from_torch`` and ``to_torch``, against PyTorch itself."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.agents_policies import generate_observations, make_random_policy, run_episode

import devdyn_agents
import evolve
from devdyn_agents.core.action_spec import MotorLayout
from devdyn_agents.core.env_spec import EnvSpec
from devdyn_agents.lesions import Lesioned
from devdyn_envs import DevDynError, SensorLayout

torch = pytest.importorskip("torch")
nn = torch.nn

ENV_ID = "DevDyn-TMaze-v0"
OBSERVATIONS = generate_observations(300, 8)


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@torch.no_grad()
def run_modules(modules, observations):
    """Return the outputs of an episode. Cells are stepped, and other modules take it whole."""
    values = torch.tensor(observations)
    for module in modules:
        if isinstance(module, nn.RNNCellBase):
            state, rows = None, []
            for row in values:
                state = module(row, state)
                rows.append(state[0] if isinstance(state, tuple) else state)
            values = torch.stack(rows)
        else:
            values = module.eval()(values)
            values = values[0] if isinstance(module, nn.RNNBase) else values
    return values.numpy()


def scale_parameters(modules, factor):
    for parameter in nn.ModuleList(modules).parameters():
        parameter.data *= factor
    return modules


def create_recurrent_stack():
    return [
        nn.LSTM(8, 5, num_layers=2, batch_first=True, dropout=0.5),
        nn.GRUCell(5, 9, bias=False),
        nn.Sequential(nn.Dropout(), nn.Identity(), nn.Sequential(nn.ReLU())),
        nn.LSTMCell(9, 3),
        nn.GRU(3, 2),
    ]


def create_activation_stack():
    return [
        *(nn.Flatten(), nn.Linear(8, 8), nn.LeakyReLU(0.3), nn.ELU(2.0), nn.Linear(8, 8)),
        *(nn.GELU(), nn.Linear(8, 8), nn.GELU("tanh"), nn.Linear(8, 8), nn.SiLU()),
        *(nn.Linear(8, 8), nn.Hardtanh(-1.5, 7), nn.Softplus(), nn.ReLU6(), nn.Sigmoid()),
        *(nn.Linear(8, 2, bias=False), nn.Tanh()),
    ]


@pytest.mark.parametrize("create_modules", [create_recurrent_stack, create_activation_stack])
def test_actions_match_torch_in_both_directions(create_modules):
    modules = scale_parameters(create_modules(), 3)
    expected = run_modules(modules, OBSERVATIONS)
    assert expected.std(axis=0).max() > 0.005
    policy = devdyn_agents.from_torch(modules, ENV_ID)
    assert_allclose(run_episode(policy, OBSERVATIONS, 0), expected, atol=1e-5)
    assert_allclose(run_modules(policy.to_torch(), OBSERVATIONS), expected, atol=1e-5)
    assert all(0 <= node.firing_rate <= 1 for node in policy.snapshot().nodes)


@pytest.mark.parametrize("name", ["gru", "lstm"])
def test_evolved_controller_converts_to_torch(name):
    policy = make_random_policy(name)
    policy = policy.with_genome(policy.genome / 4)
    generator_state = torch.get_rng_state()
    modules = devdyn_agents.to_torch(policy)
    assert torch.equal(torch.get_rng_state(), generator_state)
    actual = run_modules(modules, OBSERVATIONS).clip(-1, 1)
    assert_allclose(actual, run_episode(policy, OBSERVATIONS, 0), atol=1e-4)


def test_weights_of_any_magnitude_survive_file_exactly(tmp_path):
    modules = [nn.GRU(8, 4), nn.Linear(4, 2)]
    for parameter, factor in zip(
        nn.ModuleList(modules).parameters(), [1e4, 1e-9, 37, 0, 1, 1e30], strict=True
    ):
        parameter.data *= factor
    devdyn_agents.from_torch(modules, ENV_ID).save(tmp_path / "policy.npz")
    actual = nn.ModuleList(devdyn_agents.load(tmp_path / "policy.npz").to_torch()).state_dict()
    torch.testing.assert_close(actual, nn.ModuleList(modules).state_dict(), rtol=0, atol=0)


def test_outputs_are_actions_in_box_units_or_logits():
    (module,) = scale_parameters([nn.Linear(8, 3)], 40)
    module.bias.data -= module(torch.full((8,), 0.5)).detach() - 3
    outputs = run_modules([module], OBSERVATIONS)
    low, high = (-2, 0, 5), (2, 10, 5)
    for motors, expected in [
        (MotorLayout(3, low, high), outputs.clip(low, high)),
        (MotorLayout(3, first_choice=1), outputs.argmax(axis=1) + 1),
    ]:
        policy = devdyn_agents.from_torch(module, EnvSpec(SensorLayout(), motors))
        assert len(np.unique(expected)) >= 3
        assert_allclose(run_episode(policy, OBSERVATIONS, 0), expected, atol=1e-4)


def test_ppo_policy_runs_fused_with_its_env_arguments(tmp_path):
    from examples import gru_ppo

    agent = gru_ppo.train(ENV_ID, 200_000)
    agent.to_compiled_policy(gym.make_vec(ENV_ID, 2, **gru_ppo.ENV_ARGS)).save(tmp_path / "a.npz")
    script = (
        "import sys, devdyn_agents as a; a.load(sys.argv[1]); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.npz"], check=True)
    policy, env = devdyn_agents.load(tmp_path / "a.npz"), gym.make(ENV_ID, **gru_ppo.ENV_ARGS)
    observation, info = env.reset(seed=0, options={"scenario": 0})
    while "fitness" not in info:
        action = policy.act(observation)
        assert_allclose(action, agent.act(observation), atol=1e-4)
        observation, *_, info = env.step(action)
    evaluation = evolve.evaluate(policy, lifetimes=1)
    assert evaluation.route == "fused"
    assert evaluation.returns[0] == pytest.approx(info["fitness"], abs=1e-6)


def test_lesion_matches_zeroed_torch_weights():
    modules = scale_parameters([nn.Linear(8, 3), nn.Tanh(), nn.GRU(3, 4), nn.Linear(4, 2)], 2)
    policy = devdyn_agents.from_torch(modules, ENV_ID)
    modules[2].weight_ih_l0.data[:, 1] = modules[2].weight_hh_l0.data[2::4, 0] = 0
    lesioned = Lesioned(policy, neurons=["n1"], synapses=[("n3", "n5")])
    expected = run_modules(modules, OBSERVATIONS).clip(-1, 1)
    assert_allclose(run_episode(lesioned, OBSERVATIONS, 0), expected, atol=1e-5)


@pytest.mark.parametrize("vectorization", [None, "sync"])
def test_origin_records_wrappers(vectorization):
    env = gym.wrappers.NormalizeObservation(gym.make(ENV_ID))
    if vectorization:
        env = gym.wrappers.vector.NormalizeObservation(gym.make_vec(ENV_ID, 2, vectorization))
    policy = devdyn_agents.from_torch(nn.Linear(8, 2), env)
    with pytest.raises(DevDynError, match="under NormalizeObservation"):
        evolve.evaluate(policy, ENV_ID)


def test_later_training_leaves_policy_unchanged():
    module = nn.Linear(8, 2)
    policy = devdyn_agents.from_torch(module, ENV_ID)
    expected = policy.genome.copy()
    scale_parameters([module, *policy.to_torch()], 0)
    assert_array_equal(policy.genome, expected)


class ScaledLinear(nn.Linear):
    def forward(self, inputs):
        return 2 * super().forward(inputs)


@pytest.mark.parametrize(
    ("modules", "cause"),
    [
        ([nn.Sequential(nn.Linear(8, 2), nn.LayerNorm(2))], r"modules\[0\]\[1\] .* LayerNorm"),
        (nn.RNN(8, 2), "unsupported layer RNN"),
        (ScaledLinear(8, 2), "unsupported layer ScaledLinear"),
        (nn.ModuleDict({"actor": nn.Linear(8, 2)}), r"list of its layers \(actor\)"),
        (nn.GRU(8, 2, bidirectional=True), "bidirectional=False, got True"),
        (nn.LSTM(8, 4, proj_size=2), "proj_size=0, got 2"),
        ([nn.Linear(8, 2), nn.Softplus(2)], "beta=1, got 2"),
        (nn.utils.spectral_norm(nn.Linear(8, 2)), "forward hook"),
        ([nn.Linear(8, 2), torch.tanh], r"modules\[1\] must be a torch.nn.Module"),
        (nn.Linear(6, 2), "8 inputs, the size of the env's observation, got 6"),
        ([nn.GRU(8, 4), nn.Linear(5, 2)], r"modules\[1\] must have 4 inputs.*got 5"),
        (nn.Linear(8, 3), "2 outputs.*got 3"),
        (scale_parameters([nn.Linear(8, 2)], np.nan), r"modules\[0\].bias must be finite"),
        ([], "a linear, GRU or LSTM layer"),
    ],
)
def test_unsupported_modules_raise(modules, cause):
    with pytest.raises(DevDynError, match=cause):
        devdyn_agents.from_torch(modules, ENV_ID)


def test_to_torch_rejects_other_controllers():
    with pytest.raises(DevDynError, match="gru, an lstm or a layer-stack, got <plastic"):
        devdyn_agents.to_torch(devdyn_agents.make("plastic"))


@pytest.mark.parametrize("modules", [nn.Linear(8, 2), [nn.Linear(8, 2)]])
def test_modules_as_initial_genomes_are_referred_to_from_torch(modules):
    with pytest.raises(DevDynError, match=r"PyTorch module Linear.*from_torch"):
        evolve.run(ENV_ID, initial_genomes=modules)
