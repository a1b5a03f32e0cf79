"""The compiled engine. It is used whole or not at all, so importing it imports every module."""

import os

from . import calls, checksum, decode, dlpack, encode, frames, gather, pages, plain, planes, setter

if os.name == "posix":
    from . import channels

__all__ = [
    "calls",
    "channels",
    "checksum",
    "decode",
    "dlpack",
    "encode",
    "frames",
    "gather",
    "pages",
    "plain",
    "planes",
    "setter",
]
