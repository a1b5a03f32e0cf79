"""The bytes of `EValue.toByteArray()` and `EValue.fromByteArray()` in ExecuTorch's Android library."""

from typing import Any

import numpy as np

from ._codec.decoding import decoding_for
from ._codec.frameworks import Framework
from ._codec.lowering import lowerer
from ._codec.registry import Registry
from ._format.dtypes import CODES
from ._format.errors import DecodeError, default_offset
from ._format.limits import Limits
from .schema.executorch import Value
from .schema.streams import Cursor, ValueSink

__all__ = ["dumps", "loads"]


def dumps(value: Any, *, registry: Registry | None = None) -> bytes:
    """Encode one value as ExecuTorch's Android `EValue.toByteArray` does.

    Args:
        value: None, a str, a float, an int, a bool, or a tensor, whose elements are written in C order.
        registry: As for `ev.save`.

    Raises:
        EncodeError: Android's format has no form for the value or its dtype, or Android would misread it,
            as it does int8 and uint8.

    >>> ev.executorch.loads(ev.executorch.dumps(np.int32([1, 2])))
    array([1, 2], dtype=int32)
    """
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
    """Decode the bytes of ExecuTorch's Android `EValue.toByteArray`. A tensor is in native byte order.

    Args:
        data: Any buffer.
        type, framework, limits, registry: As for `ev.load`.

    Raises:
        DecodeError: The bytes are not such a value.
    """
    decoding = decoding_for(framework, limits, registry, type)
    wrap = decoding.wrap
    check = decoding.check
    value = Cursor(data).parse_all(Value)
    try:
        value = wrap(value, CODES[value.dtype.name]) if wrap and isinstance(value, np.ndarray) else value
        return check(value) if check else value
    except DecodeError as error:
        default_offset(error, 1)
        raise
