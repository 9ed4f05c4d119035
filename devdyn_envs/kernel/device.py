"""The selection of a GPU, and arrays in its memory."""

import math
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from devdyn_envs.common.errors import DevDynError, DeviceError, collapse_whitespace

DEVICE_NAMES = "cpu", "cuda"


class Device(Protocol):
    """The operations that programs need from a GPU. Each has finished when it returns."""

    name: str
    target: str
    """The architecture that its programs are compiled for."""

    def allocate(self, byte_count: int) -> tuple[Any, int]:
        """Return an object that owns uninitialised memory, and the memory's address."""

    def copy(self, target_address: int, source_address: int, byte_count: int) -> None:
        """Copy between any two addresses of the host or the device."""

    def load_program(self, code: bytes) -> tuple[Any, int]:
        """Return the entry function of ``code``, and how many of its threads can run at once."""

    def launch(self, kernel: Any, thread_count: int, parameters: Sequence[int]) -> None:
        """Run an entry function on ``thread_count`` threads, a multiple of the warp size."""

    def export_array(self, buffer: Any, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        """Return a DLPack view of allocated memory."""

    def defer_release(self, buffer: Any, stream_id: int | None) -> None:
        """Free allocated memory only after the work on a DLPack consumer's stream."""

    def import_array(self, value: Any) -> Any:
        """Return a view with ``ptr``, ``shape``, ``strides`` and ``dtype``, or None.

        None means that ``value`` is not an array in this device's memory.
        """


def parse_device_name(device: Any) -> str:
    """Return ``"cpu"`` or ``"cuda"``, for such a name or a ``torch.device``."""
    name = str(device).lower().removesuffix(":0")
    if name not in DEVICE_NAMES:
        raise DevDynError(
            f"device must be 'cpu' or 'cuda', got {device!r}. CUDA_VISIBLE_DEVICES selects a GPU."
        )
    return name


def validate_device(device: Any) -> str:
    """Return ``parse_device_name(device)``, or raise a ``DeviceError`` if it cannot be used."""
    if (name := parse_device_name(device)) == "cuda":
        get_device()
    return name


def get_device() -> Device:
    """Return the GPU, or raise a ``DeviceError`` that says what is missing."""
    return _open_device()


@cache
def _open_device() -> Device:
    try:
        runtime = import_module("devdyn_envs.kernel.backends.cuda.runtime")
    except ImportError as error:
        raise DeviceError(
            "device='cuda' needs the cuda extra. In DevDyn's directory, run: pip install "
            f'".[cuda]". The import failed with: {collapse_whitespace(error)}'
        ) from None
    return runtime.CudaDevice()


def build_mismatch_error(result: str) -> DeviceError:
    """Return the error for a ``result`` of the GPU that the CPU does not reproduce."""
    return DeviceError(
        f"The {get_device().name} computed {result} that the CPU does not, for the same episode. "
        "This is a fault in DevDyn, the driver or the GPU. Use device='cpu'."
    )


class DeviceArray:
    """A C-contiguous array in GPU memory.

    ``torch.from_dlpack`` and ``jax.numpy.from_dlpack`` use it without a copy, and ``numpy.asarray``
    copies it to the host.

    Args:
        shape: The dimensions.
        dtype: The item type. The items are uninitialised.
    """

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.shape, self.dtype, self._device = shape, np.dtype(dtype), get_device()
        self._buffer, self.ptr = self._device.allocate(math.prod(shape) * self.dtype.itemsize)

    @classmethod
    def from_numpy(cls, values: np.ndarray) -> DeviceArray:
        array = cls(values.shape, values.dtype)
        array.write(values)
        return array

    def write(self, values: np.ndarray, offset: int = 0) -> None:
        """Copy ``values`` to the flat indices from ``offset``."""
        values = np.ascontiguousarray(values, self.dtype)
        if values.size:
            address = self.ptr + offset * self.dtype.itemsize
            self._device.copy(address, values.ctypes.data, values.nbytes)

    def read_into(self, output: np.ndarray, offset: int = 0) -> np.ndarray:
        """Fill and return ``output``, which is contiguous, from the flat index ``offset``."""
        if output.size:
            address = self.ptr + offset * self.dtype.itemsize
            self._device.copy(output.ctypes.data, address, output.nbytes)
        return output

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("An array in GPU memory cannot be viewed by NumPy without a copy.")
        return np.asarray(self.read_into(np.empty(self.shape, self.dtype)), dtype)

    def __dlpack__(self, *, stream: Any = None, **options: Any) -> Any:
        # The array is complete, so no stream waits for it. But it must outlive the consumer's work.
        self._device.defer_release(self._buffer, stream)
        return self._export().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._export().__dlpack_device__()

    def _export(self) -> Any:
        return self._device.export_array(self._buffer, self.shape, self.dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __reduce__(self) -> tuple:
        return DeviceArray.from_numpy, (np.asarray(self),)

    def __repr__(self) -> str:
        return f"DeviceArray({np.array2string(np.asarray(self))}, dtype={self.dtype})"
