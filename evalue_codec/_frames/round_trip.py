"""Any encodable object as the value that storing and loading it would give."""

from typing import Any

import numpy as np

from .._codec.lowering import lowerer
from .._codec.registry import Registry
from .._format.layout import BlobSpec
from .._format.limits import NO_LIMITS
from .._format.tensor_bytes import StoredBytes
from .decoder import plain_decoder
from .small_frames import Split, split

_DECODERS = {keeps: plain_decoder(NO_LIMITS, keeps_marks=keeps) for keeps in (False, True)}


def as_loaded(
    value: Any, registry: Registry | None = None, *, copy: bool = False, keeps_marks: bool = False
) -> Any:
    """Large tensors are views of the originals, unless `copy` is set. Registered types become `Named`."""
    return loaded_from(split(value, lowerer(registry)), copy=copy, keeps_marks=keeps_marks)


def loaded_from(parts: Split, *, copy: bool = False, keeps_marks: bool = False) -> Any:
    """The second half of `as_loaded`. A tensor that is not in memory comes back as what it is read from."""
    data, tensors = parts

    def fetch(number: int, spec: BlobSpec, literal: bool) -> Any:
        stored = tensors[number]
        if isinstance(stored, StoredBytes):
            return stored.data
        if stored.is_streamed:
            return np.asarray(stored.source.origin()) if literal else stored.source.origin()
        array = stored.array()
        if not copy:
            return array
        return np.array(array, order="K" if stored.spec.order else "C")

    return _DECODERS[keeps_marks].decode_split(data, [tensor.nbytes for tensor in tensors], fetch)
