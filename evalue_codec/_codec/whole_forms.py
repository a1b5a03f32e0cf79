"""Recognizes the outputs of a serializer that hold all of a value, as `tolist` and base64 do."""

import base64
import datetime
import decimal
import enum
import ipaddress
import json
import pathlib
import uuid
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._engine import are_identical
from .classes import is_jax_array, is_subclass, is_torch_tensor
from .sameness import ATOMS

_SHOWN_WHOLE_BY_STR = (
    *(int, float, complex, decimal.Decimal, uuid.UUID, pathlib.PurePath, np.generic, np.dtype),
    *(datetime.date, datetime.time, datetime.timedelta, ipaddress.IPv4Address, ipaddress.IPv6Address),
)


def is_tensor(value: object) -> bool:
    return isinstance(value, np.ndarray) or is_torch_tensor(value) or is_jax_array(value)


def shows(output: Any, value: Any) -> bool:
    """Whether the output has all of the value in another form, so that the value discloses no more."""
    if isinstance(value, set | frozenset):
        is_flat = type(output) in (list, tuple, set, frozenset) and ATOMS.issuperset(map(type, output))
        return is_flat and set(output) == value
    if type(output) is str and type(value) in (list, tuple, dict):
        return _is_joined(output, value) or _is_json_of(output, value)
    places = [output]
    if is_tensor(value) and type(output) in (dict, tuple):  # such as its data, beside its shape and dtype
        places += output.values() if type(output) is dict else output
    if is_tensor(value) and type(output) is list and output and all(map(_has_elements, output)):
        places = [[row.tolist() for row in output]]  # what `list(tensor)` gives
    return any(_is_equal(place, form) for form in _forms_of(value) for place in places)


def _has_elements(value: object) -> bool:
    return is_tensor(value) or isinstance(value, np.generic)


def _is_joined(text: str, items: Any) -> bool:
    """Whether the text is the items with some separator between them, as "224x224" is."""
    if type(items) is dict or not items or not ATOMS.issuperset(map(type, items)):
        return not items and not text
    parts = list(map(str, items))
    width = (len(text) - sum(map(len, parts))) // max(len(parts) - 1, 1)
    return text[len(parts[0]) :][:width].join(parts) == text


def _is_json_of(text: str, value: object) -> bool:
    try:
        return bool(json.loads(text) == json.loads(json.dumps(value)))
    except (ValueError, TypeError):  # the text is not JSON, or JSON cannot hold the value
        return False


def _is_equal(first: Any, second: Any) -> bool:
    """Compare built-in values. Their `repr`s are equal where `==` would stumble over a NaN."""
    kind = type(first)
    if kind is not type(second) or (kind is list and len(first) != len(second)):
        return False
    is_built_in = kind in ATOMS or kind in (list, dict, complex)
    return is_built_in and (are_identical(first, second) or repr(first) == repr(second))


def _forms_of(value: Any) -> Iterator[object]:
    """Yield the usual forms of a value that lose none of it."""
    kind = type(value)
    if kind in ATOMS or (kind in (list, dict) and not value):
        yield value
    if isinstance(value, _SHOWN_WHOLE_BY_STR):
        yield str(value)
    if kind is int:
        yield from (f"{value:,}", f"{value:_}", hex(value))
    elif is_subclass(kind, "torch", "dtype") or is_subclass(kind, "torch", "device"):
        yield from (str(value), str(value).removeprefix("torch."))
    elif isinstance(value, np.generic):
        yield value.item()
    elif is_tensor(value):
        yield from _forms_of_tensor(value)
    elif isinstance(value, enum.Enum):
        yield from (value.name, value.value)
    elif kind is bytes:
        for text in (value.hex().encode(), base64.b64encode(value), base64.urlsafe_b64encode(value), value):
            yield from (text, text.decode(errors="surrogateescape"))
    elif isinstance(value, datetime.date | datetime.time):
        yield from (value.isoformat(), value.isoformat().replace("+00:00", "Z"))
        yield from [value.timestamp()] if isinstance(value, datetime.datetime) else ()
    elif isinstance(value, datetime.timedelta):
        yield value.total_seconds()
    elif isinstance(value, uuid.UUID):
        yield from (value.hex, value.int, value.bytes)
    elif isinstance(value, decimal.Decimal) and _fits_float(value):
        yield float(value)


def _forms_of_tensor(tensor: Any) -> Iterator[object]:
    if is_torch_tensor(tensor) and not _is_dense(tensor):
        return
    yield tensor.tolist()
    yield tensor.reshape(-1).tolist()
    if is_torch_tensor(tensor):
        from .._integrations.torch import lower_tensor

        yield from _forms_of(lower_tensor(tensor).array().tobytes())
    else:
        yield from _forms_of(np.asarray(tensor).tobytes())


def _is_dense(tensor: Any) -> bool:
    """Whether a torch tensor has `tolist`."""
    return str(tensor.layout) == "torch.strided" and not (tensor.is_meta or tensor.is_quantized)


def _fits_float(number: decimal.Decimal) -> bool:
    return number.is_finite() and decimal.Decimal(str(float(number))) == number
