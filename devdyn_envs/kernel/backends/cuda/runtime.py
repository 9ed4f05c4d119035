"""An NVIDIA GPU, through cuda-core."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from cuda import core
from cuda.core.utils import StridedMemoryView

from devdyn_envs.common.errors import DeviceError, collapse_whitespace
from devdyn_envs.kernel.backends.cuda.ptx import ENTRY_NAME
from devdyn_envs.kernel.segments import WARP_SIZE

ARCHITECTURES = 90, 80, 75
"""The PTX targets. The driver compiles each for any later GPU too."""
LEGACY_STREAM_ID, PER_THREAD_STREAM_ID = 1, 2
DLPACK_CUDA = 2


class CudaDevice:
    """The ``Device`` for the first GPU of ``CUDA_VISIBLE_DEVICES``."""

    def __init__(self) -> None:
        try:
            self._device = core.Device(0)
            self._device.set_current()
        except (core.CUDAError, RuntimeError, ValueError) as error:
            raise DeviceError(
                "device='cuda' needs an NVIDIA GPU and its driver, and none was found: "
                f"{collapse_whitespace(error)}"
            ) from None
        self.name, capability = self._device.name, int(self._device.arch)
        if capability < ARCHITECTURES[-1]:
            raise DeviceError(
                f"device='cuda' needs compute capability {ARCHITECTURES[-1] / 10} or higher, but "
                f"the {self.name} has {capability / 10}."
            )
        self.target = f"sm_{next(each for each in ARCHITECTURES if each <= capability)}"
        self._thread_state = threading.local()

    @contextmanager
    def _use_stream(self) -> Iterator[Any]:
        """Yield this thread's stream, so that the launches of several threads run concurrently."""
        try:
            self._device.set_current()
            if not hasattr(self._thread_state, "stream"):
                # A blocking stream is ordered with the default one, which PyTorch uses.
                options = core.StreamOptions(nonblocking=False)
                self._thread_state.stream = self._device.create_stream(options=options)
            yield self._thread_state.stream
        except core.CUDAError as error:
            if "OUT_OF_MEMORY" in str(error):
                raise DeviceError(
                    f"The {self.name} has too little free memory. Use fewer envs, a smaller "
                    "population or network, or device='cpu'."
                ) from None
            raise DeviceError(f"The {self.name} failed: {collapse_whitespace(error)}") from None

    def allocate(self, byte_count: int) -> tuple[Any, int]:
        with self._use_stream() as stream:
            buffer = self._device.allocate(max(byte_count, 1), stream=stream)
        return buffer, int(buffer.handle)

    def copy(self, target_address: int, source_address: int, byte_count: int) -> None:
        with self._use_stream() as stream:
            source = core.Buffer.from_handle(source_address, byte_count)
            core.Buffer.from_handle(target_address, byte_count).copy_from(source, stream=stream)
            stream.sync()

    def load_program(self, code: bytes) -> tuple[Any, int]:
        with self._use_stream():
            kernel = core.ObjectCode.from_ptx(code).get_kernel(ENTRY_NAME)
            warp_count = kernel.occupancy.max_active_blocks_per_multiprocessor(WARP_SIZE, 0)
        return kernel, warp_count * WARP_SIZE * self._device.properties.multiprocessor_count

    def launch(self, kernel: Any, thread_count: int, parameters: Sequence[int]) -> None:
        config = core.LaunchConfig(grid=thread_count // WARP_SIZE, block=WARP_SIZE)
        with self._use_stream() as stream:
            core.launch(stream, config, kernel, *map(np.int64, parameters))
            stream.sync()

    def export_array(self, buffer: Any, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        return StridedMemoryView.from_buffer(buffer, shape, dtype=dtype)

    def defer_release(self, buffer: Any, stream_id: int | None) -> None:
        # The default streams are already ordered with the one that allocated the buffer.
        if stream_id is not None and stream_id > PER_THREAD_STREAM_ID:
            with self._use_stream():
                buffer.set_deallocation_stream(core.Stream.from_handle(stream_id))

    def import_array(self, value: Any) -> Any:
        if not hasattr(value, "__dlpack_device__") or value.__dlpack_device__()[0] != DLPACK_CUDA:
            return None
        if value.__dlpack_device__()[1] != self._device.device_id:
            raise DeviceError(
                f"The array must be on GPU 0, got GPU {value.__dlpack_device__()[1]}. Select the "
                "GPU with CUDA_VISIBLE_DEVICES."
            )
        with self._use_stream():
            try:
                view = StridedMemoryView.from_dlpack(value, LEGACY_STREAM_ID)
                _ = view.dtype
            except (TypeError, NotImplementedError) as error:
                raise DeviceError(
                    f"An array on the GPU must have a NumPy dtype, got {value.dtype}."
                ) from error
        return view
