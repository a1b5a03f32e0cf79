"""Chooses what is stored for a pydantic model or dataclass.

A serializer may hide a part of its field, as a mask does. Its output is then stored, and never the field.
Or it may only change the field's form, as `tolist` and base64 do. Then either may be stored, and the model's
own validation decides: what it gives back unchanged is preferred.
"""

import base64
import contextlib
import datetime
import decimal
import enum
import functools
import ipaddress
import pathlib
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._format.engine import Lower
from .._format.errors import EncodeError, ValidationError
from .._integrations import pydantic
from .._integrations.pydantic_serializers import dumped, serialized_fields
from .classes import is_jax_array, is_pydantic_class, is_torch_tensor, plain_form, type_name
from .sameness import ATOMS, is_same

Choose = Callable[[Any, Any], Any]
"""Takes a value and a serializer's output for it, and returns the one to store."""

_SHOWN_WHOLE_BY_STR = (
    *(int, float, complex, decimal.Decimal, uuid.UUID, pathlib.PurePath, np.generic),
    *(datetime.date, datetime.time, datetime.timedelta, ipaddress.IPv4Address, ipaddress.IPv6Address),
)


class _Stored(NamedTuple):
    value: Any
    is_masked: bool = False


def lower_model(lower: Lower, model: Any) -> Any:
    """Return the plain value that is stored for a model."""
    return _stored(model, lower).value


def is_masked(model: Any, lower: Lower) -> bool:
    """Whether a serializer keeps some of what the model holds from being stored."""
    return _stored(model, lower).is_masked


def _stored(model: Any, lower: Lower) -> _Stored:
    real = pydantic.real_fields(model)
    if not serialized_fields(type(model)):
        return _Stored(real)
    output = _output_of(model, real)
    unhidden = _merged(real, output, _value_if_shown)
    candidates = [_merged(real, output, _tensor_if_shown), unhidden, output]
    losses = []
    for candidate in candidates:
        losses.append(_fields_lost(model, candidate, lower))
        if not losses[-1]:
            return _Stored(candidate)
    if unhidden is real:
        raise EncodeError(
            f"cannot encode {type_name(type(model))}: it validates neither its fields nor its model_dump() "
            "back to itself; register the type with encode="
        )
    return _Stored(candidates[losses.index(min(losses))], is_masked=True)


def _output_of(model: Any, real: Any) -> Any:
    """Return the model's fields as its serializers leave them."""
    always, for_json, is_whole = serialized_fields(type(model))
    output = real
    if always:
        output = dumped(model, None) if is_whole else real | dumped(model, always)
    if for_json:
        shown = dumped(model, None if is_whole else for_json, for_json=True)
        output = _merged(output, shown if is_whole else output | shown, _masked_for_json)
    return output


def _fields_lost(model: Any, candidate: Any, lower: Lower) -> float:
    """Count the fields that validating `candidate` does not give back as they are."""
    with contextlib.suppress(ValidationError):
        before, after = _unpacked(model), _unpacked(pydantic.validated_like(model, candidate))
        if not (type(before) is type(after) is dict and before.keys() == after.keys()):
            return not is_same(before, after, lower)
        return sum(not is_same(before[name], after[name], lower) for name in before)
    return float("inf")


def _unpacked(value: Any) -> Any:
    """Replace every model in a value by its real fields, so that comparing it runs no serializer."""
    if is_pydantic_class(type(value)):
        return _unpacked(pydantic.real_fields(value))
    if type(value) is dict:
        return {key: _unpacked(item) for key, item in value.items()}
    return type(value)(map(_unpacked, value)) if type(value) in (list, tuple) else value


def _merged(value: Any, output: Any, choose: Choose) -> Any:
    """Choose between a value and its output, part by part where both have the same structure."""
    if value is output:
        return value
    form = None if isinstance(value, enum.Enum) else plain_form(type(value))
    parts = form(value) if form else value
    if isinstance(parts, dict) and type(output) is dict and output.keys() & parts.keys():
        entries = {key: _merged(parts.get(key, item), item, choose) for key, item in output.items()}
        is_kept = entries.keys() == parts.keys() and all(entries[key] is parts[key] for key in parts)
        return value if is_kept else entries
    if isinstance(parts, list | tuple) and type(output) in (list, tuple) and len(parts) == len(output):
        items = type(output)(map(functools.partial(_merged, choose=choose), parts, output))
        return value if all(one is other for one, other in zip(items, parts, strict=True)) else items
    return choose(value, output)


def _value_if_shown(value: Any, output: Any) -> Any:
    return value if _shows(output, value) else output


def _tensor_if_shown(value: Any, output: Any) -> Any:
    return value if _is_tensor(value) and _shows(output, value) else output


def _masked_for_json(value: Any, output: Any) -> Any:
    """JSON holds text and integers as they are, so a serializer that changes those is there to hide them."""
    return output if _fits_json(value) and not _shows(output, value) else value


def _fits_json(value: Any) -> bool:
    if type(value) is dict:
        return all(type(key) is str and _fits_json(item) for key, item in value.items())
    return all(map(_fits_json, value)) if type(value) is list else type(value) in (str, int)


def _is_tensor(value: Any) -> bool:
    return isinstance(value, np.ndarray) or is_torch_tensor(value) or is_jax_array(value)


def _shows(output: Any, value: Any) -> bool:
    """Whether the output has all of the value in another form, so that the value discloses no more."""
    if isinstance(value, set | frozenset):
        is_flat = type(output) in (list, tuple, set, frozenset) and ATOMS.issuperset(map(type, output))
        return is_flat and set(output) == value
    places = [output]
    if _is_tensor(value) and type(output) in (dict, tuple):  # such as its data, beside its shape and dtype
        places += output.values() if type(output) is dict else output
    return any(_is_equal(place, form) for form in _forms_of(value) for place in places)


def _is_equal(first: Any, second: Any) -> bool:
    """Compare built-in values. Their `repr`s are equal where `==` would stumble over a NaN."""
    is_built_in = type(first) in ATOMS or type(first) in (list, dict, complex)
    return is_built_in and type(first) is type(second) and repr(first) == repr(second)


def _forms_of(value: Any) -> Iterator[Any]:
    """Yield the usual forms of a value that lose none of it."""
    if type(value) in ATOMS or (type(value) in (list, dict) and not value):
        yield value
    if isinstance(value, _SHOWN_WHOLE_BY_STR):
        yield str(value)
    if isinstance(value, np.generic):
        yield value.item()
    elif _is_tensor(value):
        yield value.tolist()
        yield value.reshape(-1).tolist()
        yield from _forms_of(value.tobytes()) if isinstance(value, np.ndarray) else ()
    elif isinstance(value, enum.Enum):
        yield from (value.name, value.value)
    elif type(value) is bytes:
        for text in (value.hex().encode(), base64.b64encode(value), base64.urlsafe_b64encode(value), value):
            yield from (text, text.decode(errors="surrogateescape"))
    elif isinstance(value, datetime.date | datetime.time):
        yield from (value.isoformat(), value.isoformat().replace("+00:00", "Z"))
        yield from [value.timestamp()] if isinstance(value, datetime.datetime) else ()
    elif isinstance(value, datetime.timedelta):
        yield value.total_seconds()
    elif isinstance(value, uuid.UUID):
        yield from (value.hex, value.int, value.bytes)
    elif (
        isinstance(value, decimal.Decimal)
        and value.is_finite()
        and decimal.Decimal(str(float(value))) == value
    ):
        yield float(value)
