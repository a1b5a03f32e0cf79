"""Picks the engine: the compiled core, or the schema where the core could not be built."""

import os
import warnings

from .._format.engine import Decode, Encode

__all__ = ["ENGINE", "decode", "encode", "forget_options"]

encode: Encode
decode: Decode


def _remedy() -> str:
    """Python prefers the current folder to what is installed, and a clone's source is not compiled."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    if os.path.exists(os.path.join(package, "_core", "values", "decode.pyx")):  # which no installed copy has
        return (
            f"it was imported from the source folder {package}, where no core is built. Start Python in "
            "another folder to use an installed copy, or build this one with `pip install --editable .`"
        )
    return "install a C compiler, then reinstall the package"


try:
    from .._core.frames import calls
    from .._core.values import decode as core_decoder
    from .._core.values import encode as core_encoder
except ImportError as missing:
    from ..schema.value import decode, encode

    ENGINE = "schema"
    warnings.warn(
        f"evalue_codec runs on its schema, about 100 times slower than its compiled core ({missing}); "
        f"{_remedy()}",
        RuntimeWarning,
        stacklevel=2,
    )
else:
    ENGINE = "core"
    encode = core_encoder.encode
    decode = core_decoder.decode


def forget_options() -> None:
    """Make `loads` work out its hooks again. The core remembers those of the last few calls."""
    if ENGINE == "core":
        calls.forget_options()
