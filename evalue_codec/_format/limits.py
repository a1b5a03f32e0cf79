"""Bounds on what untrusted bytes may ask for."""

from .._helpers.frozen import Frozen
from .._helpers.public import public

MAX_DEPTH = 64
MAX_RANK = 64
MAX_RECORD_BYTES = 4 << 30
MAX_EXPANSION = 100
MAX_DIGITS = 4300
"""Of an integer in decimal text, since converting it takes quadratic time."""
MAX_DECIMAL_BITS = 14_000
"""An integer of more bits is written in hex, which keeps it within those digits."""


@public
class Limits(Frozen):
    """What a decoder accepts before it raises `LimitError`. Pass it as `limits=`.

    Args:
        max_depth: Containers inside one another. The format allows no more than 64.
        max_record_bytes: What a stream, or compressed tensors, may claim for one record. By default that is
            4 GiB, and in a file, 100 times the record's stored size if that is more.
        max_keys: Entries of a dict whose keys are not all text, since those can be chosen to collide.

    Raises:
        ValueError: One of them is out of range.
    """

    max_depth: int
    max_record_bytes: int
    max_keys: int
    max_expansion: int  # that multiple, or 0 once `max_record_bytes` is given

    def __init__(
        self, *, max_depth: int = MAX_DEPTH, max_record_bytes: int | None = None, max_keys: int = 1 << 20
    ) -> None:
        vars(self).update(
            max_depth=max_depth,
            max_record_bytes=MAX_RECORD_BYTES if max_record_bytes is None else max_record_bytes,
            max_keys=max_keys,
            max_expansion=MAX_EXPANSION if max_record_bytes is None else 0,
        )
        for name, value in vars(self).items():
            most = MAX_DEPTH if name == "max_depth" else (1 << 63) - 1
            if not isinstance(value, int) or not 0 <= value <= most:
                raise ValueError(f"{name} must be an int from 0 to {most}")


DEFAULT_LIMITS = Limits()
NO_LIMITS = Limits(max_record_bytes=1 << 62, max_keys=1 << 62)
"""For bytes that this process has just written itself."""


def within(limits: Limits, most_bytes: int) -> Limits:
    """The same limits, but that a record may claim no more than so many bytes."""
    most = min(limits.max_record_bytes, most_bytes)
    return Limits(max_depth=limits.max_depth, max_record_bytes=most, max_keys=limits.max_keys)
