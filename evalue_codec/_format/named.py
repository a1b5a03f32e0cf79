"""Named values: how the format grows without a new version."""

from typing import Any

from .._helpers.frozen import Frozen
from .._helpers.public import public
from .tags import is_int64

BIGINT = "ev.bigint"
COMPLEX = "ev.complex"
MAP = "ev.map"
SCALAR = "ev.scalar"
SPARSE = "ev.sparse"
STRINGS = "ev.strings"


@public
class Named(Frozen):
    """A value under a name that nothing is registered for. The name is inert text."""

    __match_args__ = ("name", "value")
    name: str
    value: Any

    def __init__(self, name: str, value: Any) -> None:
        vars(self).update(name=name, value=value)


def is_map_key(key: object) -> bool:
    """Whether `ev.map` allows `key`."""
    parts = key if type(key) is tuple else (key,)
    return all(part is None or type(part) in (bool, float, str, bytes) or is_int64(part) for part in parts)
