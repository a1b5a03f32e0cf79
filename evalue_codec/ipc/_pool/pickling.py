"""Pickles what goes between a pool and its workers, and keeps arrays and tensors out of the pickle.

The pickler has multiprocessing's reducers, so it takes what `ProcessPoolExecutor` takes. Each array or tensor
becomes an *attachment*. In its place, the pickle has a call of a function that returns the next attachment.
The result consists of bytes and arrays, which a channel carries through shared memory. The channel itself
never unpickles.
"""

import copyreg
import io
import itertools
import operator
import pickle
import types
from collections.abc import Callable
from multiprocessing.reduction import ForkingPickler
from typing import Any, TypeAlias

import numpy as np

from ..._codec.registrations import reduce_registered
from ..._codec.registry import DEFAULT_REGISTRY, entries_of
from ..._format.dtypes import Array
from . import tensors
from .copies import Copier

_PROTOCOL = 5  # the first with out-of-band buffers
_REDUCE_AS_USUAL = operator.methodcaller("__reduce_ex__", _PROTOCOL)
_CODEC_DTYPES = frozenset(np.dtype(code) for code in "?bBhHiIlLefdFD")
_SMALL_ARRAY = 1000  # bytes. numpy unpickles an array of up to this size as one that owns its memory.
_NEEDS_ITEM_PICKLING = 0x02  # among a dtype's flags

Pickled: TypeAlias = bytes | tuple[bytes | list[Array], list[Any], list[tensors.Layout]]
"""A short pickle alone; or a pickle or its chunks, the attachments, and the layouts of the tensors."""


class Pickler:
    """Pickles values for one thread. It is reused, since its setup costs more than a tiny pickle."""

    def __init__(self) -> None:
        self._output: _Output | None = None

    def dumps(self, value: object) -> Pickled:
        """Pickle a value. The result refers to the memory of the value's arrays and tensors.

        If the value cannot be pickled, registered classes go in their registered form instead.
        """
        output, self._output = self._output or _Output(pickle.Pickler), None
        try:
            pickled = output.dump(value)
        except Exception:
            if not entries_of(DEFAULT_REGISTRY):
                raise
            return _Output(_RegistryPickler).dump(value)
        self._output = output  # not after a failure, which may leave a pickler in the middle of a frame
        return pickled


def loads(pickled: Pickled, copier: Copier | None = None) -> Any:
    """Unpickle a value, once. Its arrays are those that the channel gave, unless there is a `copier`."""
    if isinstance(pickled, bytes):
        return pickle.loads(pickled, buffers=(None,))
    data, attachments, layouts = pickled
    if len(attachments) > 1 and len(set(map(id, attachments))) < len(attachments):
        _separate(attachments)
    if copier:
        attachments = [
            item if item is None or item.flags.owndata else copier.copy(item) for item in attachments
        ]
    if layouts:
        tensors.rebuild(attachments, layouts)
    unused = iter(attachments)
    buffers = itertools.chain((unused.__next__,), unused)
    if isinstance(data, bytes):
        return pickle.loads(data, buffers=buffers)
    return pickle.load(io.BufferedReader(_Chunks(data)), buffers=buffers)


class _RegistryPickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        return reduce_registered(value)


def _next_attachment() -> None:
    """Stand for the function that returns the next attachment, which only the unpickling side has.

    A pickler's memo starts with this as its entry 0. `_PROLOGUE` starts the unpickler's with the real
    function, which `loads` passes as the first out-of-band buffer. That is quicker than any lookup by name.
    """


_FIRST_MEMO = {id(_next_attachment): (0, _next_attachment)}
_PROLOGUE = pickle.NEXT_BUFFER + pickle.MEMOIZE + pickle.POP
_AS_NEXT_ATTACHMENT = _next_attachment, ()


class _Output:
    """A pickler, and what it has written and attached so far."""

    def __init__(self, kind: type[pickle.Pickler]) -> None:
        self._chunks: list[Any] = []  # unlike a BytesIO, a list takes a large `bytes` without copying it
        self._attachments = _Attachments()
        self._reducers = _Reducers(self._attachments)
        file = types.SimpleNamespace(write=self._chunks.append)
        self._pickler = kind(file, _PROTOCOL, buffer_callback=self._attachments.take_buffer)
        self._pickler.dispatch_table = self._reducers
        self._pickler.memo = _FIRST_MEMO

    def dump(self, value: object) -> Pickled:
        """Pickle a value, and keep no reference to any part of it."""
        chunks, attachments = self._chunks, self._attachments
        try:
            self._pickler.dump(value)
            data = _PROLOGUE + chunks[0] if len(chunks) == 1 else _as_arrays([_PROLOGUE, *chunks])
            if not attachments.items and isinstance(data, bytes):
                return data
            items = attachments.items.copy()
            return data, items, tensors.take_apart(items) if attachments.has_tensors else []
        finally:
            self._pickler.memo = _FIRST_MEMO  # which it copies
            self._reducers.clear()  # more may be registered by the next call
            chunks.clear()
            attachments.items.clear()
            attachments.has_tensors = False


class _Attachments:
    """The attachments of one pickle, in the order in which the unpickler asks for them."""

    def __init__(self) -> None:
        self.items: list[Any] = []
        self.has_tensors = False

    def take_buffer(self, buffer: pickle.PickleBuffer) -> None:
        """Attach a buffer that another library, such as pyarrow, offers out of band."""
        self.items.append(np.frombuffer(buffer.raw(), np.uint8))

    def reduce_array(self, array: Array) -> Any:
        """Attach an array, or its bytes if a channel does not carry its dtype as it is."""
        dtype = array.dtype
        if dtype.isbuiltin == 1 and dtype in _CODEC_DTYPES:
            self.items.append(array)
            return _AS_NEXT_ATTACHMENT
        if dtype.hasobject or dtype.flags & _NEEDS_ITEM_PICKLING or not dtype.itemsize:
            return array.__reduce__()
        if array.nbytes <= _SMALL_ARRAY and dtype.isnative and array.flags.forc:
            return array.__reduce__()
        return _reduce_to_bytes(array)

    def reduce_tensor(self, tensor: Any) -> Any:
        if not tensors.can_be_attached(tensor):
            return tensors.reduce_unattached(tensor)
        self.items.append(tensor)
        self.has_tensors = True
        return _AS_NEXT_ATTACHMENT


def _as_arrays(chunks: list[Any]) -> list[Array]:
    return [np.frombuffer(chunk, np.uint8) for chunk in chunks]


def _reduce_to_bytes(array: Array) -> tuple[Any, ...]:
    """Reduce an array to a view of its bytes. It keeps its strides, unless its elements have gaps."""
    outermost_first = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
    in_memory_order = array.transpose(outermost_first)
    is_dense = array.size and in_memory_order.flags.c_contiguous
    elements, strides = (in_memory_order, array.strides) if is_dense else (array, None)
    return np.ndarray, (array.shape, array.dtype, elements.ravel().view(np.uint8), 0, strides)


class _Reducers(dict[type, Callable[[Any], Any]]):
    """The dispatch table of one pickle: `ForkingPickler`'s, with our reducers for arrays and tensors.

    It is filled as types are met, which is quicker than to copy the whole table, as `ForkingPickler` does.
    """

    def __init__(self, attachments: _Attachments) -> None:
        self._attachments = attachments

    def __missing__(self, kind: type) -> Callable[[Any], Any]:
        registered = ForkingPickler._extra_reducers.get(kind)  # type: ignore[attr-defined]
        reducer: Callable[[Any], Any] | None = registered or copyreg.dispatch_table.get(kind)
        if reducer is None:
            if issubclass(kind, type):  # a class with a metaclass, which pickle stores by name
                raise KeyError(kind)
            reducer = self._attachments.reduce_array if kind is np.ndarray else _REDUCE_AS_USUAL
        elif tensors.is_torchs_reducer(kind, reducer):
            reducer = self._attachments.reduce_tensor
        self[kind] = reducer
        return reducer


def _separate(attachments: list[Array | None]) -> None:
    """Give each array memory of its own. A channel delivers two views of the same elements as one array."""
    seen = set()
    for place, array in enumerate(list(attachments)):
        if array is not None and id(array) in seen:
            attachments[place] = array.copy("K")
        seen.add(id(array))


class _Chunks(io.RawIOBase):
    """Byte arrays, read as one file without joining them."""

    def __init__(self, chunks: list[Array]) -> None:
        self._unread = [chunk.data for chunk in reversed(chunks) if len(chunk)]

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        if not self._unread:
            return 0
        chunk = self._unread.pop()
        count = min(len(chunk), len(target))
        target[:count] = chunk[:count]
        if count < len(chunk):
            self._unread.append(chunk[count:])
        return count
