"""torch tensors, read in place and rebuilt without a copy."""

import ctypes
from collections.abc import Hashable
from typing import Any

import numpy as np
import torch

from .._engine import exchange_for, is_single_threaded
from .._format import faults
from .._format.dtypes import DTYPES, Array, carrier_code, code_of, numpy_dtype
from .._format.engine import SmallCopy, Wrap
from .._format.errors import EncodeError, UnsupportedError
from .._format.tensor_bytes import Raw

_DTYPES = {code: getattr(torch, dtype.name) for code, dtype in DTYPES.items() if hasattr(torch, dtype.name)}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}
_SIZES = {code: dtype.size for code, dtype in DTYPES.items()}
_FROM_NUMPY = frozenset(code for code, dtype in DTYPES.items() if dtype.in_numpy)


class TorchMemory(Raw):
    """A CPU tensor's elements. `.numpy()` is slower, lacks dtypes, and leaves the storage unresizable."""

    __slots__ = ("_end", "_start", "_storage")

    def __init__(self, tensor: Any, code: int) -> None:
        size = _SIZES[code]
        self.code = code
        self._storage = tensor.untyped_storage()
        self.shape = shape = tensor.shape
        self.nbytes = shape.numel() * size
        self._start = tensor.storage_offset() * size
        if tensor.is_contiguous():
            self.strides = None
            self._end = self._start + self.nbytes
        else:
            self.strides = tuple(stride * size for stride in tensor.stride())
            last = sum((dim - 1) * stride for dim, stride in zip(shape, self.strides, strict=False))
            self._end = self._start + last + size

    def describes(self, tensor: Any) -> bool:
        """Whether the tensor is still as it was. Another thread may have set it between two of the reads."""
        is_same = tensor.untyped_storage() is self._storage and tensor.shape == self.shape
        return is_same and tensor.dtype is _DTYPES[self.code]

    def address(self) -> int:
        base: int = self._storage.data_ptr()
        if not base or self._storage.nbytes() < self._end:
            raise faults.changed_while_encoding()
        return base + self._start  # type: ignore[no-any-return]


class HostCopy(TorchMemory):
    """The copy of a tensor on another device. It stays tied to whatever the original is tied to."""

    __slots__ = ("_original",)
    is_private = True

    def __init__(self, tensor: Any, code: int) -> None:
        super().__init__(tensor.detach().cpu(), code)
        self._original = tensor

    def origin(self) -> Hashable:
        """Go by the storage, since an address on a device may be only a handle."""
        tensor = self._original
        if not has_real_storage(tensor):
            return tensor.device, id(tensor)
        return tensor.untyped_storage(), tensor.storage_offset(), tensor.stride()


def has_real_storage(tensor: Any) -> bool:
    """Whether a tensor's offset and strides say which elements of its storage it has.

    On the `lazy` device they do not: a matrix and its transpose report the same ones.
    """
    try:
        tensor.untyped_storage().data_ptr()
    except RuntimeError:
        return False
    return True


def lower_tensor(tensor: Any) -> Raw:
    """A strided tensor, as an engine takes it. Its `requires_grad` and device are not part of its value."""
    dtype = tensor.dtype
    code = _CODES.get(dtype)
    if code is None:
        raise EncodeError(f"cannot encode a tensor of {dtype}")
    if tensor.is_nested:
        raise EncodeError("cannot encode a strided nested tensor; use layout=torch.jagged, or unbind() it")
    if (dtype.is_complex and tensor.is_conj()) or tensor.is_neg():  # which change the values, not the memory
        tensor = tensor.resolve_conj().resolve_neg()
    if tensor.is_cpu:
        if is_single_threaded():
            return TorchMemory(tensor, code)
        memory = TorchMemory(tensor, code)
        return memory if memory.describes(tensor) else lower_tensor(tensor)
    if tensor.is_meta:
        raise EncodeError("cannot encode a tensor on the meta device: it has no data")
    return HostCopy(tensor, code)


def has_own_dispatch(kind: Any) -> bool:
    """Whether a subclass (masked, distributed, fake) keeps its values somewhere other than its storage."""
    return kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def _wrap_by_numpy(array: Array, code: int) -> Any:
    if code in _FROM_NUMPY:
        return torch.from_numpy(array)
    if code not in _DTYPES:
        raise UnsupportedError(f"torch has no {DTYPES[code].name}; use framework='numpy'")
    return torch.from_numpy(array).view(_DTYPES[code])


def _find_exchange() -> Any:
    """Find torch's table of DLPack functions, which an older torch lacks."""
    capsule = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
    return capsule and exchange_for(capsule, _CODES, _wrap_by_numpy, torch)


_exchange = _find_exchange()
wrap: Wrap = _exchange or _wrap_by_numpy
"""Makes a tensor that shares the memory of a writable array."""


def small_copy_for(kind: type) -> SmallCopy | None:
    is_torchs_own = kind in (torch.Tensor, torch.nn.Parameter)
    return _exchange.small_copy if _exchange and is_torchs_own else None


def to_torch(array: Array) -> Any:
    """Like `wrap`, for any array. torch would write through read-only memory, so that is copied."""
    code = code_of(array.dtype)
    assert code is not None
    shareable = array.flags.writeable and array.dtype.isnative and min(array.strides, default=0) >= 0
    array = array if shareable else np.array(array, numpy_dtype(code))
    return wrap(array.view(numpy_dtype(carrier_code(code))), code)


def writable_bytes(tensor: Any) -> Array | None:
    """The memory of a contiguous tensor on the CPU, which autograd is told is about to change."""
    if not (tensor.is_cpu and tensor.is_contiguous()) or tensor.is_conj() or tensor.is_neg():
        return None
    torch.autograd.graph.increment_version(tensor)
    address = TorchMemory(tensor, _CODES[tensor.dtype]).address()
    return np.frombuffer((ctypes.c_char * tensor.nbytes).from_address(address), np.uint8)


def to_numpy(tensor: Any) -> Array | None:
    """A writable array that shares a dense CPU tensor's memory; None for any other tensor."""
    code = _CODES.get(tensor.dtype)
    if code is None or tensor.layout is not torch.strided or tensor.is_nested or not tensor.is_cpu:
        return None
    array: Array = tensor.detach().view(_DTYPES[carrier_code(code)]).numpy()
    return array.view(numpy_dtype(code))
