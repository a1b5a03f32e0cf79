"""The compiled engine. It is used whole or not at all, so importing it imports every module."""

from . import decode, encode, frames, gather, setter

__all__ = ["decode", "encode", "frames", "gather", "setter"]
