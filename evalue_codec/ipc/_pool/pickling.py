"""Pickles what goes between a pool and its workers, and keeps arrays and tensors out of the pickle.

The pickler has multiprocessing's reducers, so it takes what `ProcessPoolExecutor` takes. Each array or tensor
becomes an *attachment*: the pickle has an out-of-band buffer in its place, and the unpickler is given the
attachment for that buffer. The result consists of bytes and arrays, which a channel carries through shared
memory. The channel itself never unpickles.
"""

import copyreg
import io
import operator
import pickle
from collections.abc import Callable
from multiprocessing.reduction import ForkingPickler
from typing import Any, Literal, TypeAlias

import numpy as np

from ..._format.dtypes import Array
from . import tensors

_PROTOCOL = 5  # the first with out-of-band buffers
_REDUCE_AS_USUAL = operator.methodcaller("__reduce_ex__", _PROTOCOL)
_PLACEHOLDER = pickle.PickleBuffer(bytearray(1))
_CODEC_DTYPES = frozenset(np.dtype(code) for code in "?bBhHiIlLefdFD")
_SMALL_ARRAY = 1000  # bytes. numpy unpickles an array of up to this size as one that owns its memory.
_NEEDS_ITEM_PICKLING = 0x02  # among a dtype's flags

_Reduced: TypeAlias = tuple[Callable[..., Any], tuple[Any, ...]]

Pickled: TypeAlias = bytes | tuple[bytes | list[Array], list[Any], list[tensors.Layout]]
"""A short pickle alone; or a pickle or its chunks, the attachments, and the layouts of the tensors."""


def dumps(value: object) -> Pickled:
    """Pickle a value. The result refers to the memory of the value's arrays and tensors."""
    output = _Output()
    pickler = pickle.Pickler(output, _PROTOCOL, buffer_callback=output.take_buffer)
    pickler.dispatch_table = reducers = _Reducers()
    reducers.output = output
    pickler.dump(value)
    return output.finish()


def loads(pickled: Pickled, *, copy: bool = False) -> Any:
    """Unpickle a value, once. Its arrays are those that the channel gave, unless `copy` is set."""
    if isinstance(pickled, bytes):
        return pickle.loads(pickled)
    data, attachments, layouts = pickled
    if copy or len(attachments) > 1:
        _separate(attachments, copy)
    if layouts:
        tensors.rebuild(attachments, layouts)
    if isinstance(data, bytes):
        return pickle.loads(data, buffers=attachments)
    return pickle.load(io.BufferedReader(_Chunks(data)), buffers=attachments)


class _Output:
    """The file that a pickler writes to, with the attachments of that pickle."""

    def __init__(self) -> None:
        self._chunks: list[Any] = []  # unlike a BytesIO, a list takes a large `bytes` without copying it
        self._attachments: list[Any] = []
        self._tensor_places: list[int] = []
        self.write = self._chunks.append

    def take_buffer(self, buffer: pickle.PickleBuffer) -> None:
        """Attach a buffer that another library, such as pyarrow, offers out of band."""
        if buffer is not _PLACEHOLDER:
            self._attachments.append(np.frombuffer(buffer.raw(), np.uint8))

    def finish(self) -> Pickled:
        chunks, attachments = self._chunks, self._attachments
        data = chunks[0] if len(chunks) == 1 else [np.frombuffer(chunk, np.uint8) for chunk in chunks]
        if not attachments and isinstance(data, bytes):
            return data
        layouts = tensors.take_apart(attachments, self._tensor_places) if self._tensor_places else []
        return data, attachments, layouts

    def _attach(self, attachment: object) -> _Reduced:
        """Reduce to the next out-of-band buffer. The tuples must be new, or pickle would reuse old ones."""
        self._attachments.append(attachment)
        return operator.getitem, ((_PLACEHOLDER,), 0)

    def reduce_array(self, array: Array) -> Any:
        """Reduce an array so that it arrives as with the standard pool: writable, in C or Fortran order."""
        dtype = array.dtype
        if dtype.isbuiltin == 1 and dtype in _CODEC_DTYPES:
            return self._attach(array if array.flags.forc else np.ascontiguousarray(array))
        is_plain_bytes = dtype.isnative and not dtype.hasobject and not dtype.flags & _NEEDS_ITEM_PICKLING
        if array.nbytes <= _SMALL_ARRAY or not is_plain_bytes:
            return array.__reduce__()
        order: Literal["C", "F"] = "F" if array.flags.fnc else "C"
        return np.ndarray, (array.shape, dtype, array.ravel(order).view(np.uint8), 0, None, order)

    def reduce_tensor(self, tensor: Any) -> Any:
        if not tensors.can_be_attached(tensor):
            return tensors.reduce_with_torch(tensor)
        self._tensor_places.append(len(self._attachments))
        return self._attach(tensor)


class _Reducers(dict[type, Callable[[Any], Any]]):
    """The dispatch table of one pickle: `ForkingPickler`'s, with our reducers for arrays and tensors.

    It is filled as types are met. To copy the whole table, as `ForkingPickler` does, would add a tenth to the
    time of a tiny task.
    """

    __slots__ = ("output",)
    output: _Output

    def __missing__(self, kind: type) -> Callable[[Any], Any]:
        registered = ForkingPickler._extra_reducers.get(kind)  # type: ignore[attr-defined]
        reducer: Callable[[Any], Any] | None = registered or copyreg.dispatch_table.get(kind)
        if reducer is None:
            if issubclass(kind, type):  # a class with a metaclass, which pickle stores by name
                raise KeyError(kind)
            reducer = self.output.reduce_array if kind is np.ndarray else _REDUCE_AS_USUAL
        elif tensors.is_torchs_reducer(kind, reducer):
            reducer = self.output.reduce_tensor
        self[kind] = reducer
        return reducer


def _separate(attachments: list[Array | None], copy: bool) -> None:
    """Give each array memory of its own. A channel delivers two views of the same elements as one array."""
    seen = set()
    for place, array in enumerate(list(attachments)):
        if array is not None and (id(array) in seen or (copy and not array.flags.owndata)):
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
