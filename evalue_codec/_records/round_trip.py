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

_DECODER = plain_decoder(NO_LIMITS)


def as_loaded(value: Any, registry: Registry | None = None, *, copy: bool = False) -> Any:
    """Large tensors are views of the originals, unless `copy` is set. Registered types become `Named`."""
    return loaded_from(split(value, lowerer(registry)), copy=copy)


def loaded_from(parts: Split, *, copy: bool = False) -> Any:
    """The second half of `as_loaded`. A tensor that is not in memory comes back as what it is read from."""
    data, tensors = parts

    def fetch(number: int, spec: BlobSpec, literal: bool) -> Any:
        stored = tensors[number]
        if isinstance(stored, StoredBytes):
            return stored.data
        if stored.is_streamed:
            return np.asarray(stored.origin()) if literal else stored.origin()
        array = stored.array()
        if not copy:
            return array
        return np.array(array, order="K" if stored.spec.order else "C")

    return _DECODER.decode_split(data, [tensor.nbytes for tensor in tensors], fetch)
