"""Whether a round trip gave back the same values with the same types. It uses nothing of the product."""

import collections
import dataclasses
import datetime as dt
import random
from collections.abc import Mapping
from typing import Any

import numpy as np


def is_same(a: Any, b: Any) -> bool:
    if type(a) is not type(b):
        return False
    if isinstance(a, np.ndarray):
        is_same_form = (a.dtype, a.shape) == (b.dtype, b.shape)
        if a.dtype.hasobject:
            return is_same_form and is_same(a.tolist(), b.tolist())
        return is_same_form and a.tobytes() == b.tobytes()
    if isinstance(a, list | tuple | collections.deque):
        return len(a) == len(b) and all(map(is_same, a, b))
    if isinstance(a, Mapping):
        return is_same(list(a), list(b)) and all(is_same(a[key], b[key]) for key in a)
    if isinstance(a, dt.datetime | dt.time):  # == compares the instants, and ignores the zones
        return a == b and _zone(a) == _zone(b)
    state = _state(a)
    return bool(a == b) if state is None else is_same(state, _state(b))


def _zone(moment: dt.datetime | dt.time) -> Any:
    """A fixed offset may be of any class, since pydantic has its own."""
    return moment.utcoffset(), getattr(moment.tzinfo, "key", None)


def _state(value: Any) -> Any:
    """Return what an object holds, or None if `==` compares it well enough."""
    library = type(value).__module__.partition(".")[0]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    if not isinstance(value, type):
        for table in ("__struct_fields__", "__pydantic_fields__"):
            if hasattr(type(value), table):
                return [getattr(value, name) for name in getattr(type(value), table)]
    if isinstance(value, random.Random):
        return value.getstate()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if library == "torch":
        return _torch_state(value)
    if library == "jaxlib":
        return np.asarray(value)
    if library == "scipy":
        return value.toarray()
    if library == "PIL":
        return value.mode, value.size, value.tobytes()
    if library == "transformers" and not isinstance(value, type):
        return vars(value)
    return None


def _torch_state(value: Any) -> Any:
    import torch

    if isinstance(value, torch.Generator):
        return value.get_state()
    if not isinstance(value, torch.Tensor):
        return None
    if value.is_nested:
        return list(value.unbind())
    dense = value.dequantize() if value.is_quantized else value.to_dense()
    return value.dtype, value.layout, tuple(value.shape), dense.tolist()
