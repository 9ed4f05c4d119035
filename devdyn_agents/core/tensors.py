"""Conversions between NumPy arrays and PyTorch tensors, which never import PyTorch."""

import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np


def convert_to_numpy(value: Any) -> Any:
    """Return a tensor as a NumPy array, and any other ``value`` unchanged."""
    if not hasattr(value, "detach"):
        return value
    value = value.detach().cpu()
    # NumPy has no bfloat16.
    return (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy()


def is_torch_module(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)


def disable_gradients() -> AbstractContextManager:
    """Return ``torch.no_grad()`` if PyTorch is loaded, so that recurrent state keeps no graph."""
    return torch.no_grad() if (torch := sys.modules.get("torch")) else nullcontext()


def wrap_module(module: Any) -> Callable[[Any], Any]:
    """Return a function that calls ``module`` on tensors with its parameters' device and dtype."""
    torch = sys.modules["torch"]
    parameter = next((each for each in module.parameters() if each.is_floating_point()), None)
    device, dtype = (None, None) if parameter is None else (parameter.device, parameter.dtype)

    def convert_to_tensor(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: convert_to_tensor(item) for key, item in value.items()}
        if isinstance(value, tuple):
            return tuple(map(convert_to_tensor, value))
        array = np.asarray(value)
        return torch.as_tensor(
            array, dtype=dtype if array.dtype.kind == "f" else None, device=device
        )

    return lambda observation: module(convert_to_tensor(observation))
