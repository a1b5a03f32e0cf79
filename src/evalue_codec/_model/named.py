"""Named values: how the format grows without a new version."""

from dataclasses import dataclass
from typing import Any

from .tags import is_int64

BIGINT = "ev.bigint"
COMPLEX = "ev.complex"
MAP = "ev.map"
SCALAR = "ev.scalar"
SPARSE = "ev.sparse"
STRINGS = "ev.strings"


@dataclass(frozen=True, slots=True)
class Named:
    """A value under a name that nothing is registered for. The name is inert text."""

    name: str
    value: Any


def is_map_key(key: object) -> bool:
    """Whether `ev.map` allows `key`."""
    parts = key if type(key) is tuple else (key,)
    return all(part is None or type(part) in (bool, float, str, bytes) or is_int64(part) for part in parts)
