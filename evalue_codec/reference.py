"""The format's declarative statement, as a codec.

It gives the same bytes, values and errors as the compiled core, far more slowly.
"""

from ._frames.codec import Codec
from .schema import value as _value
from .schema.frame import parse_frame

__all__ = ["dumps", "loads", "parse_frame"]

_codec = Codec(_value.encode, _value.decode)
dumps = _codec.dumps
loads = _codec.loads
