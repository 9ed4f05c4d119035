"""The GPU form of each task and controller gives the CPU's bits, and is valid PTX."""

import math
import re
import shutil
import subprocess

import gymnasium as gym
import numpy as np
import pytest
from support.custom_tasks import Slider
from support.host_device import translate_ir_for_host

import devdyn_agents
import evolve
from benchmarks.gpu.pairs import list_pairs, make_inputs
from devdyn_envs import DeviceError, KernelError, PluginError, TaskEnv
from devdyn_envs.kernel import device_program, floats

SAMPLE = [("DevDyn-TMaze-v0", "plastic"), ("DevDyn-Discrimination-v0", "chemical")]
"""One keeps its state in registers, and the other in global memory."""
translate_ir_to_ptx = device_program.translate_ir


def pytest_generate_tests(metafunc):
    if "env_id" in metafunc.fixturenames:
        pairs = list_pairs() if metafunc.config.getoption("--all-kernels") else SAMPLE
        metafunc.parametrize(("env_id", "controller"), pairs)


def evaluate_on_both_devices(env, policy, genomes, seeds):
    for device in ("cuda", "cpu"):
        with evolve.Arena(env, policy, workers=2, device=device) as arena:
            yield np.array(arena.live(genomes, seeds))


def test_outcomes_equal_the_cpus(env_id, controller, monkeypatch, tmp_path, request):
    ptx_path = tmp_path / "program.ptx"

    def translate_for_both(text, target, layout):
        ptx_path.write_bytes(translate_ir_to_ptx(text, "sm_90", layout))
        return translate_ir_for_host(text, target, layout)

    is_emulated = not request.config.getoption("--gpu")
    if is_emulated:
        monkeypatch.setattr(device_program, "translate_ir", translate_for_both)
        monkeypatch.setattr(device_program, "load_machine_code", lambda name: None)
        monkeypatch.setattr(device_program, "_programs", {})
        monkeypatch.setattr(device_program, "_builtin_programs", {})
    actual, expected = evaluate_on_both_devices(*make_inputs(env_id, controller, genome_count=37))
    assert len(np.unique(expected[0])) > 2
    assert actual.tobytes() == expected.tobytes()
    if is_emulated:
        # ptxas may fuse operations that name no rounding mode.
        inexact = r"\b(?:add|sub|mul|mad)\.f(?:32|64)|\.approx|\.full|\.ftz"
        assert not re.findall(inexact, ptx_path.read_text())
        if shutil.which("ptxas"):
            subprocess.run(["ptxas", "-arch=sm_90", "-O0", ptx_path], cwd=tmp_path, check=True)


class ScalarMath(Slider):
    def __init__(self, settings):
        super().__init__(settings)
        self.history = floats(5)

    def finish(self):
        angle = self.random.uniform(-50.0, 50.0)
        # Each product exposes low bits of a float64 result, which float32 state would hide.
        self.goals = math.sin(angle) * 2.0**40 % 1.0 + math.cos(angle) * 2.0**40 % 1.0
        self.rounds = (
            math.exp(angle / 50) * 2.0**40 % 1.0 + math.log(abs(angle)) * 2.0**40 // 3.0 % 7.0
        )
        self.history[0 if self.fault_step > self.x else 5] = 1.0
        self.end_life(self.x if self.fault_step < 10 else math.inf)


def make_slider_inputs(task, **arguments):
    env = TaskEnv(task, **arguments)
    policy, rng = devdyn_agents.make("memoryless", env), np.random.default_rng(0)
    return env, policy, rng.uniform(-1, 1, (50, policy.genes)), rng.integers(0, 2**40, (50, 4))


def test_user_code_gives_the_cpus_bits():
    actual, expected = evaluate_on_both_devices(*make_slider_inputs(ScalarMath))
    assert len(np.unique(expected[4])) == 200
    assert actual.tobytes() == expected.tobytes()


def test_failed_check_names_the_users_line():
    message = r"test_programs.py, line \d+: Index 5 is out of range.*\n +self.history\["
    with pytest.raises(KernelError, match=message):
        next(evaluate_on_both_devices(*make_slider_inputs(ScalarMath, fault_step=0.5)))


def test_non_finite_outcome_is_an_error():
    with pytest.raises(PluginError, match=r"fitness = inf at step 6, from ScalarMath\.finish"):
        next(evaluate_on_both_devices(*make_slider_inputs(ScalarMath, fault_step=20)))


class CallsLibm(Slider):
    def finish(self):
        self.end_life(math.atan2(self.x, 0.3))


class Allocates(Slider):
    def finish(self):
        self.end_life(np.ones(int(self.steps)).sum())


@pytest.mark.parametrize(
    ("task", "message"), [(CallsLibm, "calls atan2"), (Allocates, "allocates an array")]
)
def test_code_that_a_gpu_cannot_reproduce_is_refused(task, message, monkeypatch):
    def translate_to_ptx(text, target, layout):
        return translate_ir_to_ptx(text, "sm_90", layout)

    monkeypatch.setattr(device_program, "translate_ir", translate_to_ptx)
    with pytest.raises(DeviceError, match=message):
        next(evaluate_on_both_devices(*make_slider_inputs(task)))


def test_first_use_detects_a_wrong_result(monkeypatch):
    launch = device_program.DeviceProgram.launch

    def launch_with_one_wrong_value(program, job_count, batch, *arguments):
        reports = launch(program, job_count, batch, *arguments)
        arguments[2].write(np.float32([123.0]))
        return reports

    monkeypatch.setattr(device_program, "_programs", {})
    monkeypatch.setattr(device_program.DeviceProgram, "launch", launch_with_one_wrong_value)
    with pytest.raises(DeviceError, match="that the CPU does not"):
        next(evaluate_on_both_devices(*make_slider_inputs(ScalarMath)))


def test_wrapped_env_is_refused():
    env = gym.wrappers.ClipReward(gym.make("DevDyn-TMaze-v0"), -1, 1)
    with pytest.raises(ValueError, match="needs the fused route, but the env is wrapped"):
        evolve.Arena(env, devdyn_agents.make("plastic", env), device="cuda")
