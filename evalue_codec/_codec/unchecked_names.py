"""The `lower` hook for a value in stored form that is encoded only to be decoded again."""

from typing import Any

from .._engine import Lowering
from .._format.engine import Lower, under
from .._format.named import Named
from .lowering import lowerer
from .registry import AS_STORED

_lower = lowerer(AS_STORED)


class _Unchecked(Lowering):
    """Writes each `Named` as it is. The usual hook checks it first, which the decoder will do anyway."""

    def __call__(self, value: Any, *inner: Lower) -> Any:
        return under(value.name, value.value) if type(value) is Named else _lower(value, *inner)


lower_unchecked = _Unchecked(_lower.shortcuts)
