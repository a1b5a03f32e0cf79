"""The compiled engine. It is used whole or not at all, so importing it imports every module."""

from . import decode, encode, frames, setter

__all__ = ["decode", "encode", "frames", "setter"]
