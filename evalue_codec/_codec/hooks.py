"""Chooses the `lower` hook for a user's options."""

from .._format.engine import Lower
from .lowering import lowerer
from .registry import Registry


def lower_hook(registry: Registry | None, exact: bool) -> Lower:
    if not exact:
        return lowerer(registry)
    from .exact import exact_lowerer  # which most programs never need

    return exact_lowerer(registry)
