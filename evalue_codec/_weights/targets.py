"""The tensors that `load_into` writes to, whether numpy's or torch's."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._codec.classes import is_jax_array, is_subclass, is_torch_tensor
from .._format.dtypes import CODES, DTYPES, Array, code_of
from .._format.errors import UnsupportedError
from .._format.layout import TensorSpec
from .._format.tensor_bytes import blocks
from .._helpers.threads import on_all_cores
from .._lazy.references import TensorRef, pieces_of, reading_jobs, spec_of
from .._values.arrays import widened
from .shards import is_sharded, layout_fault, local_part

STILL_ON_META = (
    "it is on the meta device, and the file does not hold it; build it on a real device, as "
    "accelerate's init_empty_weights(include_buffers=False) does"
)


def is_dense(value: Any) -> bool:
    """Whether it is an ordinary strided tensor or array of numbers."""
    if is_torch_tensor(value):
        return str(value.layout) == "torch.strided" and not (value.is_quantized or value.is_nested)
    return is_jax_array(value) or (isinstance(value, np.ndarray) and code_of(value.dtype) is not None)


def is_meta(value: Any) -> bool:
    return is_torch_tensor(value) and bool(value.is_meta)


def is_uninitialized(value: object) -> bool:
    """Whether it is a tensor of a lazy module, which has no shape yet."""
    return is_subclass(type(value), "torch.nn.parameter", "UninitializedTensorMixin")


def obstacle(tensor: Any) -> str | None:
    """Say why a dense tensor cannot be written to, or return None."""
    if is_torch_tensor(tensor):
        from .._integrations.torch import has_own_dispatch

        if is_sharded(tensor) and (fault := layout_fault(tensor)):
            return f"the target cannot be filled, since {fault}"
        tensor = local_part(tensor)
        if has_own_dispatch(type(tensor)) or is_uninitialized(tensor):
            return "the target has no memory of its own"
    elif not (isinstance(tensor, np.ndarray) and tensor.flags.writeable):
        return "the target is read-only"
    return "the target's elements share their memory" if repeats_elements(tensor) else None


def repeats_elements(tensor: Any) -> bool:
    """Whether a tensor is broadcast along some axis."""
    strides = tensor.strides if isinstance(tensor, np.ndarray) else tensor.stride()
    if 0 not in strides or 0 in tensor.shape:
        return False
    return any(stride == 0 and size > 1 for stride, size in zip(strides, tensor.shape, strict=True))


def code_of_target(tensor: Any) -> int | None:
    """The format's code for a tensor's dtype, or None if the format lacks that dtype."""
    is_array = isinstance(tensor, np.ndarray)
    return code_of(tensor.dtype) if is_array else CODES.get(str(tensor.dtype).removeprefix("torch."))


def torch_dtype(stored: TensorRef) -> Any:
    """torch's dtype for a stored tensor."""
    import torch

    name = DTYPES[spec_of(stored).code].name
    if not hasattr(torch, name):
        raise UnsupportedError(f"torch has no {name}")
    return getattr(torch, name)


def fill_all(pairs: list[tuple[Any, TensorRef]]) -> None:
    """Fill targets from their stored tensors. A target with the stored dtype and layout is read directly."""
    direct = []
    for target, stored in pairs:
        if not stored.nbytes:
            continue
        if (memory := _memory_of(target, spec_of(stored))) is None:
            fill(target, stored)
        else:
            direct.append((memory, stored))
    jobs = (job for memory, stored in direct for job in reading_jobs(stored, memory))
    on_all_cores(jobs, sum(len(memory) for memory, _ in direct))


def fill(target: Any, stored: TensorRef) -> None:
    """Copy a stored tensor into the target, a block at a time."""
    spec = spec_of(stored)
    target = target if isinstance(target, np.ndarray) else target.detach()
    order = spec.order or tuple(range(len(spec.shape)))
    as_stored = target.transpose(order) if isinstance(target, np.ndarray) else target.permute(order)
    parts = [(part, TensorSpec(spec.code, tuple(part.shape))) for part in blocks(as_stored)]
    # To its end, which checks the file again in case it has changed since it was verified.
    for (part, block), piece in zip(parts, pieces_of(stored, [one.nbytes for _, one in parts]), strict=True):
        _assign(part, block.over(piece))


def _memory_of(target: Any, spec: TensorSpec) -> Array | None:
    """The target's bytes, if the stored ones can simply be put there."""
    if code_of_target(target) != spec.code or spec.order or sys.byteorder != "little":
        return None
    if isinstance(target, np.ndarray):
        is_plain = target.flags.c_contiguous and target.dtype.isnative and type(target) is np.ndarray
        return target.reshape(-1).view(np.uint8) if is_plain else None
    from .._integrations.torch import writable_bytes

    return writable_bytes(target)


def give_memory(tensor: Any, *, on_cpu: bool, zeroed: bool) -> Callable[[], None]:
    """Move a tensor off the meta device, and return a function that moves it back.

    It stays the same object. A DTensor goes to the device of its mesh unless `on_cpu` is set.
    """
    import torch

    device = tensor.device_mesh.device_type if is_sharded(tensor) and not on_cpu else "cpu"
    other = (torch.zeros_like if zeroed else torch.empty_like)(tensor, device=device)
    other.requires_grad_(tensor.requires_grad)
    other.__class__ = type(tensor)
    vars(other).update(vars(tensor))
    swap = functools.partial(torch.utils.swap_tensors, tensor, other)
    swap()
    return swap


def _assign(target: Any, array: Array) -> None:
    if isinstance(target, np.ndarray):
        target[...] = array if array.dtype == target.dtype else widened(array)
        return
    from .._integrations.torch import to_torch

    target.copy_(to_torch(array if code_of(array.dtype) == code_of_target(target) else widened(array)))
