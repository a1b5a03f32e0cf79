"""Scalars as short text that is safe to print."""

from typing import Any

from .paths import printable


def brief(value: Any, longest: int = 60) -> str:
    """A short `repr` for a message. It never spells a huge int, which takes quadratic time."""
    if isinstance(value, int) and value.bit_length() > 3 * longest:
        return f"<int of {value.bit_length()} bits>"
    if isinstance(value, str | bytes):
        return repr(value[:longest]) + ("…" if len(value) > longest else "")
    return printable(str(value))


def human_size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1000:
            return f"{count:.3g} {unit}"
        count /= 1024
    return f"{count:.3g} TiB"
