"""Picks the engine: the compiled core, or the schema where the core could not be built."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from .._format.engine import Decode, Encode
from .._helpers.public import public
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


def _in_the_core(method: F, with_fast_path: Callable[..., Any], defaults: Any) -> F:
    """The core's own version of `method`, with the same help and signature."""
    parameters = inspect.signature(method).parameters.values()
    signature = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])
    documentation = f"{method.__name__}{signature}\n--\n\n{inspect.getdoc(method)}"
    return public(with_fast_path(method, defaults, documentation.encode()))  # type: ignore[no-any-return]


_codec = Codec(encode, decode)
dumps, loads = _codec.dumps, _codec.loads
if ENGINE == "core":
    dumps = _in_the_core(dumps, core_encoder.with_fast_path, lowerer(None))
    loads = _in_the_core(loads, core_decoder.with_fast_path, decoding_for)
