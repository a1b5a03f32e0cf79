"""What an abridged text shows in place of a large tensor, or of many bytes."""

import math
from typing import Any

from .._compare.digest import digest_of_loaded
from .statistics import statistics

_MOST_ELEMENTS = 1024  # that an abridged text still shows, of one tensor or of bytes


def facts_of_large(value: Any) -> dict[str, Any] | None:
    """Give a large value's statistics or length, and its digest. A small one gives None."""
    is_bytes = isinstance(value, bytes)
    if (len(value) if is_bytes else math.prod(value.shape)) <= _MOST_ELEMENTS:
        return None
    facts: dict[str, Any] = {"length": len(value)} if is_bytes else statistics(value)
    facts.pop("histogram", None)
    if facts.get("mean") is not None:  # whose last digits depend on the order of the sum
        facts["mean"] = float(f"{facts['mean']:.6g}")
    return facts | {"digest": digest_of_loaded(value).hex()}
