"""Any encodable object as the plain value that decoding it would give."""

import sys
from typing import Any

import numpy as np

from .._codec.decoding import NO_NAMES, decoding_for
from .._codec.lowering import lowerer
from .._codec.registry import Registry
from .._format.layout import TensorSpec
from .._format.limits import Limits
from .decoder import decode_with_blobs
from .encoder import split

_DECODING = decoding_for("numpy", Limits(max_keys=sys.maxsize), NO_NAMES)


def plain(value: Any, registry: Registry | None = None, *, copy: bool = False) -> Any:
    """Large tensors are views of the originals, unless `copy` is set. Registered types become `Named`."""
    data, tensors = split(value, lowerer(registry))

    def fetch(index: int, spec: TensorSpec, literal: bool) -> Any:
        array = tensors[index].array()
        return np.array(array, order="K" if spec.order else "C") if copy else array

    return decode_with_blobs(data, [tensor.nbytes for tensor in tensors], _DECODING, fetch)
