"""Picks the engine: the compiled core, or the schema where the core could not be built."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from .._format.engine import Decode, Encode
from .codec import Codec
from .decoding import decoding_for
from .lowering import lowerer

F = TypeVar("F", bound=Callable[..., Any])

encode: Encode
decode: Decode

try:
    from .._core import decode as core_decoder
    from .._core import encode as core_encoder
except ImportError as missing:
    from ..schema.value import decode, encode

    ENGINE = "schema"
    warnings.warn(
        f"evalue_codec runs on its schema, about 100 times slower than its compiled core ({missing}); "
        "install a C compiler, then reinstall the package",
        RuntimeWarning,
        stacklevel=2,
    )
else:
    ENGINE = "core"
    encode, decode = core_encoder.encode, core_decoder.decode


def _published(method: F, function: Any) -> F:
    """`function` as a module-level function that has the documentation of `method`, and can be pickled."""
    functools.update_wrapper(function, method)
    function.__module__, function.__qualname__ = "evalue_codec", method.__name__
    return function  # type: ignore[no-any-return]


_codec = Codec(encode, decode)
dumps, loads = _codec.dumps, _codec.loads
if ENGINE == "core":
    dumps = _published(dumps, core_encoder.with_fast_path(dumps, lowerer(None)))
    loads = _published(loads, core_decoder.with_fast_path(loads, decoding_for))
