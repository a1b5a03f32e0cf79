"""What the readers of the spec's names have in common. A reader raises ValueError for a malformed value."""

import importlib
import importlib.util
import sys
from collections.abc import Collection
from typing import Any, NamedTuple

from . import faults, frames
from .errors import LimitError
from .limits import Limits
from .sparse import Scans

_MOST_WITHOUT_DATA = 16 << 20
_imported: dict[str, object] = {}  # unlike those in `sys.modules`, these are known to be complete


class StaysNamed(Exception):
    """The value is valid, but this program cannot make its object."""


class NameContext(NamedTuple):
    """What the reader of a name is given beside the value."""

    limits: Limits
    scans: Scans
    rebuilds: bool = True  # without it, a value is only checked

    def library(self, module: str) -> Any:
        """Call it once the value is checked. Only the reader chooses the module, never the bytes."""
        if self.rebuilds and (loaded := _imported.get(module)) and sys.modules.get(module) is loaded:
            return loaded
        package = module.partition(".")[0]
        is_there = sys.modules[package] if package in sys.modules else importlib.util.find_spec(package)
        if not (self.rebuilds and is_there):
            raise StaysNamed
        loaded = _imported[module] = importlib.import_module(module)
        return loaded

    def allocate(self, size: int, *, has_data: bool = True) -> None:
        """Count memory that the bytes do not hold themselves, against the limit for their whole value.

        Without `has_data`, not one element was stored, so that no real value needs much.
        """
        if not has_data:
            self.scans["without data"] = self.scans.get("without data", 0) + size
            if self.scans["without data"] > _MOST_WITHOUT_DATA:
                raise LimitError(f"images and arrays that hold nothing claim over {_MOST_WITHOUT_DATA} bytes")
        self.scans["allocated"] = total = self.scans.get("allocated", 0) + size
        if total > self.limits.max_record_bytes:
            error = frames.too_large(0, "images and structured arrays claim", total, self.limits)
            error.offset = None
            raise error

    def check_keys(self, count: int) -> None:
        if count > self.limits.max_keys:
            raise faults.too_many_keys(None, count, self.limits.max_keys)


def expect(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"expected {what}")


def keep_unless_written_as(written: object, stored: object) -> None:
    """Keep the `Named` if its object would be written with another spelling, which has another digest."""
    if written != stored:
        raise StaysNamed


def is_list_of(value: Any, kind: type) -> bool:
    return type(value) is list and {kind}.issuperset(map(type, value))


def fields(value: Any, **kinds: Any) -> list[Any]:
    """The items of a dict that has these keys. Each kind is a type, or a tuple of types or None."""
    return _fields(value, kinds)


def _fields(value: Any, kinds: dict[str, Any]) -> list[Any]:
    if type(value) is not dict or value.keys() != kinds.keys():
        expect_keys(value, kinds)
    items = []
    for key, kind in kinds.items():
        items.append(item := value[key])
        if type(item) is not kind:
            _expect_kind(item, kind, key)
    return items


def _expect_kind(item: Any, kind: Any, key: str) -> None:
    allowed = kind if isinstance(kind, tuple) else (kind,)
    if not (type(item) in allowed or (item is None and None in allowed)):
        names = " or ".join(getattr(one, "__name__", "None") for one in allowed)
        raise ValueError(f"expected {names} as {key}")


def expect_keys(value: Any, keys: Collection[str]) -> None:
    """A further key is a newer version's. It may change what the others mean, so nothing is rebuilt."""
    if type(value) is not dict or not all(map(value.__contains__, keys)):
        raise ValueError(f"expected the keys {', '.join(keys)}")
    if len(value) > len(keys):
        raise StaysNamed


def with_attributes(value: Any, content: Any, **kinds: Any) -> list[Any]:
    """The content of a name that has attributes, and then those."""
    expect(type(value) is tuple and len(value) == 2, "a Tuple of content and attributes")
    attributes = _fields(value[1], kinds)
    if type(value[0]) is not content:
        _expect_kind(value[0], content, "content")
    return [value[0], *attributes]
