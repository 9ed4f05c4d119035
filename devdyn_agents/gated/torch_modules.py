"""Translation between PyTorch modules and layers. PyTorch is imported only to build modules."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from devdyn_agents.core.tensors import is_torch_module
from devdyn_agents.gated.architecture import LayerSpec, iterate_tensors
from devdyn_envs.common.errors import DevDynError

ACTIVATION_MODULES: dict[str, tuple[str, tuple[str, ...], dict[str, Any]]] = {
    "tanh": ("Tanh", (), {}),
    "sigmoid": ("Sigmoid", (), {}),
    "relu": ("ReLU", (), {}),
    "leaky_relu": ("LeakyReLU", ("negative_slope",), {}),
    "elu": ("ELU", ("alpha",), {}),
    "silu": ("SiLU", (), {}),
    "gelu": ("GELU", (), {"approximate": "none"}),
    "gelu_tanh": ("GELU", (), {"approximate": "tanh"}),
    "softplus": ("Softplus", (), {"beta": 1, "threshold": 20}),
    "hardtanh": ("Hardtanh", ("min_val", "max_val"), {}),
}
"""Each activation's class, the attributes that are its arguments, and required attribute values."""
WEIGHTED_MODULES = "Linear", "GRU", "GRUCell", "LSTM", "LSTMCell"
CONTAINER_MODULES = "Sequential", "ModuleList"
IDENTITY_MODULES = "Identity", "Flatten", "Dropout"
"""These leave a flat observation unchanged, in evaluation mode."""
SUPPORTED_MODULES = (
    *WEIGHTED_MODULES,
    *dict.fromkeys(name for name, _, _ in ACTIVATION_MODULES.values()),
    "ReLU6",
    *IDENTITY_MODULES,
    *CONTAINER_MODULES,
)

type SourceLayer = tuple[str, str, list[np.ndarray]]
"""A layer's path from ``modules``, its word in ``LayerStack``'s ``layers``, and its tensors."""


def read_modules(module: Any, path: str = "modules") -> Iterator[SourceLayer]:
    """Yield the layers of a module or a list of modules, or raise for an unsupported one."""
    is_list = isinstance(module, list | tuple)
    class_name = "ModuleList" if is_list else _get_supported_class_name(module, path)
    if class_name in CONTAINER_MODULES:
        for index, item in enumerate(module):
            yield from read_modules(item, f"{path}[{index}]")
    elif class_name == "Linear":
        tensors = _read_tensors(module, path, "")
        yield path, f"linear:{len(tensors[0])}", tensors
    elif class_name in WEIGHTED_MODULES:
        _check_attributes(module, path, {"bidirectional": False, "proj_size": 0})
        is_cell, kind = class_name.endswith("Cell"), class_name.removesuffix("Cell").lower()
        for suffix in [""] if is_cell else [f"_l{index}" for index in range(module.num_layers)]:
            tensors = _read_tensors(module, path, f"_ih{suffix}")
            tensors += _read_tensors(module, path, f"_hh{suffix}")
            yield path, f"{kind}:{module.hidden_size}", tensors
    elif class_name not in IDENTITY_MODULES:
        yield path, _describe_activation(module, class_name, path), []


def _get_supported_class_name(module: Any, path: str) -> str:
    """Return the name in ``torch.nn`` of the class of ``module``. A subclass may differ from it."""
    name = type(module).__name__
    if not is_torch_module(module):
        raise DevDynError(f"{path} must be a torch.nn.Module or a list of them, got {name}.")
    if name not in SUPPORTED_MODULES or type(module) is not getattr(sys.modules["torch"].nn, name):
        children = ", ".join(name for name, _ in module.named_children())
        hint = f" Pass a list of its layers ({children}) in the order of its forward()."
        raise DevDynError(
            f"{path} is the unsupported layer {name}. Expected one of torch.nn's "
            f"{', '.join(SUPPORTED_MODULES)}.{hint if children else ''}"
        )
    if module._forward_hooks or module._forward_pre_hooks:
        raise DevDynError(f"{path} ({name}) must have no forward hook, which cannot be compiled.")
    return name


def _check_attributes(module: Any, path: str, expected_values: dict[str, Any]) -> None:
    for name, expected in expected_values.items():
        if (actual := getattr(module, name, expected)) != expected:
            raise DevDynError(
                f"{path} ({type(module).__name__}) must have {name}={expected!r}, got {actual!r}."
            )


def _describe_activation(module: Any, class_name: str, path: str) -> str:
    class_name = "Hardtanh" if class_name == "ReLU6" else class_name
    kind = next(kind for kind, entry in ACTIVATION_MODULES.items() if entry[0] == class_name)
    if kind == "gelu" and module.approximate == "tanh":
        kind = "gelu_tanh"
    _, argument_names, expected_values = ACTIVATION_MODULES[kind]
    _check_attributes(module, path, expected_values)
    return ":".join([kind, *(repr(float(getattr(module, name))) for name in argument_names)])


def _read_tensors(module: Any, path: str, suffix: str) -> list[np.ndarray]:
    """Return a bias vector and a weight matrix in float32. A missing bias is zero."""
    weights, biases = getattr(module, f"weight{suffix}"), getattr(module, f"bias{suffix}", None)
    if not weights.is_floating_point() or weights.is_meta:
        raise DevDynError(
            f"{path}.weight{suffix} must hold real floats, got {weights.dtype} on {weights.device}."
        )
    biases = weights.new_zeros(len(weights)) if biases is None else biases
    tensors = [tensor.detach().cpu().float().numpy() for tensor in (biases, weights)]
    for name, tensor in zip(("bias", "weight"), tensors, strict=True):
        if not np.isfinite(tensor).all():
            value = tensor[~np.isfinite(tensor)][0]
            raise DevDynError(f"{path}.{name}{suffix} must be finite in float32, got {value}.")
    return tensors


def build_modules(layers: list[LayerSpec], parameters: np.ndarray) -> list[Any]:
    """Return a float32 CPU module for each of ``layers``, with its part of ``parameters``."""
    try:
        import torch
    except ImportError:
        raise DevDynError("to_torch needs PyTorch. Install DevDyn's extra 'torch'.") from None
    modules, tensors = [], iterate_tensors(layers, parameters)
    for layer in layers:
        if not layer.has_weights:
            class_name, _, keywords = ACTIVATION_MODULES[layer.kind]
            modules.append(getattr(torch.nn, class_name)(*layer.arguments, **keywords))
            continue
        cls = getattr(torch.nn, layer.kind.upper() if layer.is_recurrent else "Linear")
        # Initialising on the meta device draws nothing from PyTorch's global generator.
        module = cls(layer.input_size, layer.size, device="meta")
        state = {
            name + suffix: torch.tensor(next(tensors))
            for suffix in (("_ih_l0", "_hh_l0") if layer.is_recurrent else ("",))
            for name in ("bias", "weight")
        }
        module.load_state_dict(state, assign=True)
        modules.append(module)
    return modules
