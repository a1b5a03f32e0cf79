"""Any encodable object as the plain value that decoding it would give."""

import sys
from typing import Any

import numpy as np

from .._adapters.decoding import NO_NAMES, decoding_for
from .._adapters.lowering import lowerer
from .._adapters.registry import Registry
from .._framing.decoding import decode_with_blobs
from .._framing.encoding import split
from .._model.layout import TensorSpec
from .._model.limits import Limits

_DECODING = decoding_for("numpy", Limits(max_keys=sys.maxsize), NO_NAMES)


def plain(value: Any, registry: Registry | None = None, *, copy: bool = False) -> Any:
    """Large tensors are views of the originals, unless `copy` is set. Registered types become `Named`."""
    data, tensors = split(value, lowerer(registry))

    def fetch(index: int, spec: TensorSpec, literal: bool) -> Any:
        array = tensors[index].array()
        return np.array(array, order="K" if spec.order else "C") if copy else array

    return decode_with_blobs(data, [tensor.nbytes for tensor in tensors], _DECODING, fetch)
