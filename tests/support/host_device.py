"""A ``Device`` that compiles GPU programs for the CPU, so that they are tested without a GPU."""

import ctypes
import threading
from types import SimpleNamespace

import numpy as np
from llvmlite import binding

from devdyn_envs.kernel import device, device_program
from devdyn_envs.kernel.backends.cuda import ptx

THREAD_COUNT = 64
THREAD_INDEX_IR = """
@thread_index = external global i64
define i64 @get_thread_index() {
  %index = load i64, ptr @thread_index
  ret i64 %index
}
"""
thread_index, launch_lock = ctypes.c_int64(), threading.Lock()


def create_target_machine():
    return binding.Target.from_default_triple().create_target_machine(
        cpu=binding.get_host_cpu_name(),
        features=binding.get_host_cpu_features().flatten(),
        jit=True,
    )


class HostDevice:
    """Runs the threads of a launch one after another, in reverse order."""

    name, target = "host", "host"

    def allocate(self, byte_count):
        # Real allocations are not zeroed either.
        buffer = np.full(max(byte_count, 1), 0xA5, np.uint8)
        return buffer, buffer.ctypes.data

    def copy(self, target_address, source_address, byte_count):
        ctypes.memmove(target_address, source_address, byte_count)

    def load_program(self, code):
        binding.add_symbol("thread_index", ctypes.addressof(thread_index))
        engine = binding.create_mcjit_compiler(binding.parse_assembly(""), create_target_machine())
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
        engine.finalize_object()
        return engine, THREAD_COUNT

    def launch(self, engine, thread_count, parameters):
        signature = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(parameters))
        function = signature(engine.get_function_address(ptx.ENTRY_NAME))
        with launch_lock:
            for thread_index.value in reversed(range(thread_count)):
                function(*parameters)

    def export_array(self, buffer, shape, dtype):
        return np.ndarray(shape, dtype, buffer)

    def defer_release(self, buffer, stream_id):
        assert stream_id is None

    def import_array(self, value):
        if not isinstance(value, device.DeviceArray):
            return None
        return SimpleNamespace(ptr=value.ptr, shape=value.shape, dtype=value.dtype, strides=None)


def translate_ir_for_host(text, target, layout):
    module, machine = binding.parse_assembly(text), create_target_machine()
    ptx.link_support_functions(module, THREAD_INDEX_IR)
    ptx.optimize_module(module, machine)
    assert ptx.find_unsupported_functions(module) == ["thread_index"]
    return machine.emit_object(module)


HOST_DEVICE = HostDevice()


def use_host_device(monkeypatch):
    monkeypatch.setattr(device, "_open_device", lambda: HOST_DEVICE)
    monkeypatch.setattr(device_program, "translate_ir", translate_ir_for_host)
    return HOST_DEVICE
