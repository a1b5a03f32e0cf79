"""Which stored names a path sees through, and which stand for an object of their own."""

from typing import Any

import numpy as np

from .._format import named
from .._format.dtypes import code_of
from .._format.named import Named
from .._values.tree import attributes, content

# A checkpoint's `ev.per_rank` is a list of what each rank had.
_TRANSPARENT = named.MARKS | named.MAPPINGS | {"ev.per_rank"}


def is_users_name(value: Any) -> bool:
    """Whether a value is stored under the name of a registered class."""
    return isinstance(value, Named) and not value.name.startswith("ev.")


def is_transparent(value: Any) -> bool:
    """Whether a value is a name that paths and conditions treat as what is stored under it."""
    return isinstance(value, Named) and (value.name in _TRANSPARENT or not value.name.startswith("ev."))


def bare(value: Any) -> Any:
    """Remove the transparent names from the top of a value."""
    while is_transparent(value):
        value = content(value)[()] if is_marked_text(value) else content(value)
    return value


def is_marked_text(value: Named) -> bool:
    """Whether it is numpy's scalar of text or bytes, which is stored as an array of rank 0."""
    if value.name != named.TENSOR or attributes(value).get("type") != "numpy.generic":
        return False
    array = content(value)
    return isinstance(array, np.ndarray) and not array.ndim and code_of(array.dtype) is None


def name_of(value: Any) -> str:
    """Return the name that a value is stored under, or an empty string."""
    return value.name if isinstance(value, Named) else ""
