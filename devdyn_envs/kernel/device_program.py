"""Programs that run on a GPU, with one instance of a kernel for each thread."""

import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from devdyn_envs.common.errors import DeviceError, collapse_whitespace
from devdyn_envs.kernel import segments
from devdyn_envs.kernel.backends.program_key import ProgramKey, compute_program_key
from devdyn_envs.kernel.batch import (
    CACHE_LINE_WORDS,
    INSTANCE_COUNT_OFFSET,
    Batch,
    count_header_words,
)
from devdyn_envs.kernel.cache import MachineCode, load_machine_code, save_machine_code
from devdyn_envs.kernel.compiler import are_checks_enabled, is_jit_disabled
from devdyn_envs.kernel.device import DeviceArray, get_device
from devdyn_envs.kernel.layout import Struct
from devdyn_envs.kernel.segments import WARP_SIZE
lazy from devdyn_envs.kernel.backends.cuda import entry, ptx

MAX_PRIVATE_STATE_BYTES = 1 << 30
"""Limits the threads of large networks, and so the memory and duration of a launch."""
FULL_UNROLL_THRESHOLD, PARTIAL_UNROLL_THRESHOLD = 20_000, 1_000
"""LLVM's size limits for an unrolled loop, if all state could fit in registers, and otherwise."""
REPORT_PREFIX = np.zeros(2, np.int32)

_programs: dict[tuple, DeviceProgram] = {}
_builtin_programs: dict[tuple, DeviceProgram] = {}
_program_locks: dict[tuple, threading.Lock] = {}


class DeviceBatch:
    """The copy of a ``Batch`` in GPU memory.

    Args:
        batch: The batch.
        is_private: If true, only the settings are copied, and each job starts with zeroed state,
            which can then stay in registers. Otherwise job ``i`` works on instance ``i``.
    """

    def __init__(self, batch: Batch, is_private: bool = False) -> None:
        self.batch, self.width = batch, None if is_private else batch.width
        header_word_count = count_header_words(batch.layout)
        self._words = batch._memory[:header_word_count] if is_private else batch._memory
        self._memory = DeviceArray((CACHE_LINE_WORDS + len(self._words),), np.uint32)
        self._memory.write(np.ones(1), CACHE_LINE_WORDS + INSTANCE_COUNT_OFFSET)
        self.settings_address = self._memory.ptr + 4 * CACHE_LINE_WORDS
        self.state_address = self.settings_address + 4 * header_word_count
        self.upload()

    def get_settings(self) -> bytes:
        return self._words[: self.batch.layout.word_count].tobytes()

    def upload(self) -> None:
        self._memory.write(self._words, CACHE_LINE_WORDS)

    def download(self) -> None:
        self._memory.read_into(self._words, CACHE_LINE_WORDS)


class DeviceProgram:
    """A driver that is loaded on the GPU.

    Attributes:
        max_thread_count: The number of jobs that run at once.
        is_verified: Whether ``verify_once`` has been called without an error.
    """

    def __init__(self, code: bytes, global_row_count: int) -> None:
        self._device, self._global_row_count = get_device(), global_row_count
        self._kernel, thread_count = self._device.load_program(code)
        thread_count = min(thread_count, MAX_PRIVATE_STATE_BYTES // (4 * global_row_count or 1))
        self.max_thread_count = max(thread_count // WARP_SIZE, 1) * WARP_SIZE
        self.is_verified = self._is_verifying = False
        self._verification_lock = threading.RLock()

    def verify_once(self, compare_with_cpu: Callable[[], None]) -> None:
        """Call ``compare_with_cpu``, which may launch this program, unless it has passed before.

        Other threads wait for it, so that they return no unverified result.
        """
        with self._verification_lock:
            if not (self.is_verified or self._is_verifying):
                self._is_verifying = True
                try:
                    compare_with_cpu()
                    self.is_verified = True
                finally:
                    self._is_verifying = False

    def launch(self, job_count: int, batch: DeviceBatch, *arguments: Any) -> np.ndarray:
        """Call the driver for each job, and wait for all of them.

        Args:
            job_count: The number of jobs.
            batch: A batch with the layout that the program was compiled for.
            *arguments: Integers, and contiguous arrays in GPU memory.

        Returns:
            The index and status of each job whose status is not 0, in order, with shape
            ``(count, 2)``. A job whose user code failed a check has a negative status.
        """
        thread_count = min(-(-job_count // WARP_SIZE) * WARP_SIZE, self.max_thread_count)
        reports = DeviceArray((job_count + 1, 2), np.int32)
        reports.write(REPORT_PREFIX)
        state_address = batch.state_address
        if self._global_row_count:
            private_state = DeviceArray((thread_count, self._global_row_count), np.uint32)
            state_address = private_state.ptr
        parameters = [job_count, thread_count, reports.ptr, batch.settings_address, state_address]
        for argument in arguments:
            is_integer = isinstance(argument, int)
            parameters += [argument] if is_integer else [argument.ptr, *argument.shape]
        self._device.launch(self._kernel, thread_count, parameters)
        report_count = reports.read_into(np.empty(1, np.int32))[0]
        table = reports.read_into(np.empty((report_count, 2), np.int32), len(REPORT_PREFIX))
        return table[table[:, 0].argsort()]


def compile_device_kernel(driver: Callable, batch: DeviceBatch, *examples: Any) -> DeviceProgram:
    """Compile ``driver`` for the GPU, or load it from the cache.

    Args:
        driver: A function of a batch with one instance, the arguments and a job index. It returns
            an integer status.
        batch: The batch.
        *examples: Integers and arrays, with the types and ranks to compile for.

    Raises:
        KernelError: If the code does not compile.
        DeviceError: If it calls a function that a GPU lacks.
    """
    if is_jit_disabled():
        raise DeviceError("device='cuda' needs compiled kernels, but NUMBA_DISABLE_JIT is set.")
    device, layout, is_checked = get_device(), batch.batch.layout, are_checks_enabled()
    argument_types = tuple(
        None if isinstance(example, int) else (np.dtype(example.dtype).name, len(example.shape))
        for example in examples
    )
    signature = device, driver, layout, batch.width, argument_types
    if signature in _builtin_programs:
        return _builtin_programs[signature]
    options = device.target, is_checked
    key = compute_program_key(driver, ((layout, batch.width), argument_types), options)
    memory_key = device, key.name, key.dispatchers
    # The runs of a study ask for the same program at the same time.
    with _program_locks.setdefault(memory_key, threading.Lock()):
        if memory_key not in _programs:
            if (machine_code := load_machine_code(key.name)) is None:
                text = entry.generate_ir(
                    key, driver, layout, batch.width, argument_types, is_checked
                )
                machine_code = MachineCode("", "", translate_ir(text, device.target, layout))
                if _is_cacheable(key):
                    save_machine_code(key.name, machine_code)
            global_row_count = 0 if batch.width else segments.count_global_rows(layout)
            _programs[memory_key] = DeviceProgram(machine_code.code, global_row_count)
    if key.is_builtin:
        _builtin_programs[signature] = _programs[memory_key]
    return _programs[memory_key]


def _is_cacheable(key: ProgramKey) -> bool:
    # Numba may have compiled a helper with globals that have changed since.
    return key.is_cacheable and not any(helper.overloads for helper in key.dispatchers)


def translate_ir(text: str, target: str, layout: Struct) -> bytes:
    """Return the PTX for the IR of a program whose state has ``layout``."""
    is_large = segments.count_global_rows(layout)
    threshold = PARTIAL_UNROLL_THRESHOLD if is_large else FULL_UNROLL_THRESHOLD
    command = [sys.executable, "-P", ptx.__file__, target, str(threshold)]
    process = subprocess.run(command, input=text.encode(), capture_output=True)
    if process.returncode == ptx.UNSUPPORTED_EXIT_CODE:
        names = process.stdout.decode().replace("frem", "divmod").split()
        if any(name.startswith("NRT_") for name in names):
            raise DeviceError(
                "A kernel allocates an array or a list, which device='cuda' cannot do. Declare it "
                "as state with floats() or ints(), or use device='cpu'."
            )
        raise DeviceError(
            f"A kernel calls {', '.join(names)}, whose results device='cuda' cannot reproduce. Use "
            "math's sin, cos, exp, log and sqrt, the functions of devdyn_envs.kernel, or "
            "device='cpu'."
        )
    if process.returncode:
        message = collapse_whitespace(process.stderr.decode(errors="replace"))
        raise DeviceError(f"LLVM cannot compile the kernels for {target}: {message[:500]}")
    return process.stdout
