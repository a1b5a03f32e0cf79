"""Copies of tensors, which are saved while the program changes the originals."""

import ctypes
import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from .._format.dtypes import Array, numpy_dtype
from .._format.tensor_bytes import Raw, StoredTensor
from .._helpers.threads import on_all_cores

_BLOCK = 4 << 20  # bytes that one thread copies at a time

Job = Callable[[], object]


def snapshot(tensors: Sequence[StoredTensor]) -> list[StoredTensor]:
    """Tensors that nothing else can change, and are stored just as these would be."""
    copies = [one if one.is_private else one.with_source(_empty_for(one)) for one in tensors]
    pairs = [(one, copy) for one, copy in zip(tensors, copies, strict=True) if copy is not one]
    jobs = (job for one, copy in pairs for job in _copying(one, copy.source))
    on_all_cores(jobs, sum(copy.nbytes for _, copy in pairs))
    return copies


def _empty_for(tensor: StoredTensor) -> Array:
    spec = tensor.spec
    if spec.order:
        return spec.over(np.empty(tensor.nbytes, np.uint8))
    return np.empty(spec.shape, numpy_dtype(spec.code))


def _copying(tensor: StoredTensor, copy: Array) -> Iterator[Job]:
    source = tensor.source
    if isinstance(source, Raw) and source.strides is None and 0 < tensor.nbytes <= _BLOCK:
        yield functools.partial(_copy_memory, source, copy)  # to make it an array would take as long again
    else:
        yield from _copying_blocks(tensor, copy)


def _copy_memory(source: Raw, copy: Array) -> None:
    ctypes.memmove(copy.ctypes.data, source.address(), source.nbytes)


def _copying_blocks(tensor: StoredTensor, copy: Array) -> Iterator[Job]:
    source = tensor.array().transpose(tensor.spec.order or range(copy.ndim))
    target = copy.transpose(tensor.spec.order or range(copy.ndim))
    if source.flags.c_contiguous:
        source = source.reshape(-1)
        target = target.reshape(-1)
    rows = max(1, _BLOCK * len(target) // (target.nbytes or 1))
    for start in range(0, len(target), rows):
        yield functools.partial(np.copyto, target[start : start + rows], source[start : start + rows])
