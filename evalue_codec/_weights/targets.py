"""The tensors that `load_into` writes to, whether numpy's or torch's."""

from typing import Any

import numpy as np

from .._codec.classes import is_jax_array, is_subclass, is_torch_tensor
from .._format.dtypes import DTYPES, Array, code_of, dtype_name
from .._format.layout import TensorSpec
from .._format.tensor_bytes import blocks
from .._lazy.references import TensorRef, pieces_of, spec_of


def is_module(value: Any) -> bool:
    return is_subclass(type(value), "torch.nn", "Module")


def is_dense(value: Any) -> bool:
    if is_torch_tensor(value):
        return str(value.layout) == "torch.strided" and not (value.is_quantized or value.is_nested)
    return is_jax_array(value) or (isinstance(value, np.ndarray) and code_of(value.dtype) is not None)


def is_meta(value: Any) -> bool:
    return is_torch_tensor(value) and bool(value.is_meta)


def obstacle(tensor: Any) -> str | None:
    """Why it cannot be written to."""
    if not is_torch_tensor(tensor):
        is_writable = isinstance(tensor, np.ndarray) and tensor.flags.writeable
        return _shared_elements(tensor.strides, tensor.shape) if is_writable else "the target is read-only"
    from .._integrations.torch import has_own_dispatch

    if has_own_dispatch(type(tensor)) or type(tensor).__name__.startswith("Uninitialized"):
        return "the target has no memory of its own"
    return _shared_elements(tensor.stride(), tensor.shape)


def is_like(tensor: Any, spec: TensorSpec) -> bool:
    """Whether it has that dtype and shape."""
    is_array = isinstance(tensor, np.ndarray)
    name = dtype_name(tensor.dtype) if is_array else str(tensor.dtype).removeprefix("torch.")
    return name == DTYPES[spec.code].name and tuple(tensor.shape) == spec.shape


def fill(target: Any, stored: TensorRef) -> None:
    """Copy a stored tensor into the target, a block at a time."""
    spec = spec_of(stored)
    target = target if isinstance(target, np.ndarray) else target.detach()
    order = spec.order or tuple(range(len(spec.shape)))
    as_stored = target.transpose(order) if isinstance(target, np.ndarray) else target.permute(order)
    parts = list(blocks(as_stored))
    # To its end, which checks the file again in case it has changed since it was verified.
    for part, piece in zip(parts, pieces_of(stored, [part.nbytes for part in parts]), strict=True):
        _assign(part, TensorSpec(spec.code, tuple(part.shape)).over(piece))


def give_memory(tensors: list[Any]) -> None:
    """Move tensors from the meta device to the CPU, all or none. Each stays the object that it is."""
    import torch

    swapped = []
    try:
        for tensor in tensors:
            real = torch.empty_like(tensor, device="cpu").requires_grad_(tensor.requires_grad)
            real.__class__ = type(tensor)
            vars(real).update(vars(tensor))
            torch.utils.swap_tensors(tensor, real)
            swapped.append((tensor, real))
    except BaseException:
        for tensor, old in swapped:
            torch.utils.swap_tensors(tensor, old)
        raise


def _assign(target: Any, array: Array) -> None:
    if isinstance(target, np.ndarray):
        target[...] = array
        return
    from .._integrations.torch import to_torch

    target.copy_(to_torch(array))


def _shared_elements(strides: Any, shape: Any) -> str | None:
    repeats = any(stride == 0 and size > 1 for stride, size in zip(strides, shape, strict=True))
    return "the target's elements share their memory" if repeats and all(shape) else None
