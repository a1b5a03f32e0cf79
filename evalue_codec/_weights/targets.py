"""The tensors that `load_into` writes to, whether numpy's or torch's."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._codec.classes import is_jax_array, is_subclass, is_torch_tensor
from .._format.dtypes import CODES, Array, code_of
from .._format.layout import Shape, TensorSpec
from .._format.tensor_bytes import blocks
from .._helpers.threads import on_all_cores
from .._lazy.references import TensorRef, pieces_of, reading_jobs, spec_of
from .._values.arrays import widened


def is_module(value: Any) -> bool:
    return is_subclass(type(value), "torch.nn", "Module")


def is_dense(value: Any) -> bool:
    if is_torch_tensor(value):
        return str(value.layout) == "torch.strided" and not (value.is_quantized or value.is_nested)
    return is_jax_array(value) or (isinstance(value, np.ndarray) and code_of(value.dtype) is not None)


def is_sharded(value: Any) -> bool:
    return is_subclass(type(value), "torch.distributed.tensor", "DTensor")


def is_meta(value: Any) -> bool:
    return is_torch_tensor(value) and bool(value.is_meta)


def obstacle(tensor: Any) -> str | None:
    """Why it cannot be written to."""
    if not is_torch_tensor(tensor):
        is_writable = isinstance(tensor, np.ndarray) and tensor.flags.writeable
        return _shared_elements(tensor.strides, tensor.shape) if is_writable else "the target is read-only"
    from .._integrations.torch import has_own_dispatch

    if is_sharded(tensor) and any(placement.is_partial() for placement in tensor.placements):
        return "the target is a sum that is still pending"
    tensor = local_part(tensor)
    if has_own_dispatch(type(tensor)) or type(tensor).__name__.startswith("Uninitialized"):
        return "the target has no memory of its own"
    return _shared_elements(tensor.stride(), tensor.shape)


def tensors_of(module: Any) -> Iterator[tuple[str, Any]]:
    """Its parameters and buffers, and the tensors that are plain attributes."""
    yield from module.named_parameters()
    yield from module.named_buffers()
    for prefix, inner in module.named_modules():
        tensors = ((name, item) for name, item in vars(inner).items() if is_torch_tensor(item))
        yield from ((f"{prefix}.{name}".removeprefix("."), item) for name, item in tensors)


def code_of_target(tensor: Any) -> int | None:
    is_array = isinstance(tensor, np.ndarray)
    return code_of(tensor.dtype) if is_array else CODES.get(str(tensor.dtype).removeprefix("torch."))


def local_part(tensor: Any) -> Any:
    """What this process has of a tensor."""
    if not is_sharded(tensor):
        return tensor
    import torch

    with torch.no_grad():  # where `to_local` makes no new DTensor, which would be slow
        return tensor.to_local().detach()


def local_box(tensor: Any) -> tuple[Shape, Shape]:
    """Where that part starts, and its shape. A rank outside the tensor's mesh has an empty one."""
    if not is_sharded(tensor):
        return (0,) * tensor.ndim, tuple(tensor.shape)
    if tensor.device_mesh.get_coordinate() is None:
        return (0,) * tensor.ndim, (0,) * tensor.ndim
    (chunk,) = tensor.__create_chunk_list__()
    return tuple(chunk.offsets), tuple(chunk.sizes)


def fill_all(pairs: list[tuple[Any, TensorRef]]) -> None:
    """Fill targets from their stored tensors. One that lies just as it is stored is read into."""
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


def give_memory(tensors: list[Any]) -> None:
    """Move tensors from the meta device to the CPU, all or none. Each stays the object that it is."""
    import torch

    swapped = []
    try:
        for tensor in tensors:
            device = tensor.device_mesh.device_type if is_sharded(tensor) else "cpu"
            real = torch.empty_like(tensor, device=device).requires_grad_(tensor.requires_grad)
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
        target[...] = array if array.dtype == target.dtype else widened(array)
        return
    from .._integrations.torch import to_torch

    target.copy_(to_torch(array if code_of(array.dtype) == code_of_target(target) else widened(array)))


def _shared_elements(strides: Any, shape: Any) -> str | None:
    repeats = any(stride == 0 and size > 1 for stride, size in zip(strides, shape, strict=True))
    return "the target's elements share their memory" if repeats and all(shape) else None
