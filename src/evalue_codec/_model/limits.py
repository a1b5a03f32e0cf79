"""Bounds on what untrusted bytes may ask for."""

from dataclasses import dataclass, fields

MAX_DEPTH = 64
MAX_RANK = 64


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """What a decoder accepts before it raises `LimitError`.

    max_depth: containers inside one another; the format allows no more than 64.
    max_record_bytes: what a stream, or compressed blobs, may claim for one record.
        An uncompressed file is bounded by its own size.
    max_keys: entries of a dict whose keys are not all text, since those can be chosen to collide.
    """

    max_depth: int = MAX_DEPTH
    max_record_bytes: int = 4 << 30
    max_keys: int = 1 << 20

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            most = MAX_DEPTH if field.name == "max_depth" else (1 << 63) - 1
            if not isinstance(value, int) or not 0 <= value <= most:
                raise ValueError(f"{field.name} must be an int from 0 to {most}")


DEFAULT_LIMITS = Limits()
