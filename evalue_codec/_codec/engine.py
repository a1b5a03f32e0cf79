"""Picks the engine: the compiled core, or the schema where the core could not be built."""

import warnings

from .._format.engine import Decode, Encode

__all__ = ["ENGINE", "decode", "encode"]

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
