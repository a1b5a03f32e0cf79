"""The compiled engine. It is used whole or not at all, so importing it imports every module."""

import os

from . import decode, encode, frames, gather, setter

if os.name == "posix":
    from . import channels

__all__ = ["channels", "decode", "encode", "frames", "gather", "setter"]
