"""The bytes of `EValue.toByteArray()` and `EValue.fromByteArray()` in ExecuTorch's Android library."""

from typing import Any

import numpy as np

from ._codec.decoding import Framework, decoding_for
from ._codec.lowering import lowerer
from ._codec.registry import Registry
from ._format.dtypes import CODES
from ._format.errors import DecodeError, default_offset
from ._format.limits import Limits
from .schema.executorch import Value
from .schema.streams import Cursor, ValueSink

__all__ = ["dumps", "loads"]


def dumps(value: Any, *, registry: Registry | None = None) -> bytes:
    """Encode one None, tensor, str, float, int or bool. A tensor's elements are written in C order."""
    sink = ValueSink(lowerer(registry))
    Value.build_stream(value, sink)
    return sink.getvalue()


def loads(
    data: Any,
    *,
    type: Any = None,
    framework: Framework = "numpy",
    limits: Limits | None = None,
    registry: Registry | None = None,
) -> Any:
    """Decode one value. A tensor comes back in native byte order."""
    decoding = decoding_for(framework, limits, registry, type)
    wrap, check = decoding.wrap, decoding.check
    value = Cursor(data).parse_all(Value)
    try:
        value = wrap(value, CODES[value.dtype.name]) if wrap and isinstance(value, np.ndarray) else value
        return check(value) if check else value
    except DecodeError as error:
        default_offset(error, 1)
        raise
