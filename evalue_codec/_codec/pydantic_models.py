"""Chooses what is stored for a pydantic model or dataclass.

A serializer may hide a part of its field, as a mask does. Its output is then stored, and never the field.
Or it may only change the field's form, as `tolist` and base64 do. Then either may be stored, and the model's
own validation decides: what it gives back unchanged is preferred.
"""

import contextlib
import enum
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .._format.engine import Lower
from .._format.errors import EncodeError, ValidationError
from .._integrations import pydantic
from .._integrations.pydantic_serializers import dumped, serialized_fields
from .classes import is_pydantic_class, plain_form, type_name
from .sameness import is_same
from .whole_forms import is_tensor, shows

Choose = Callable[[Any, Any], Any]
"""Takes a value and a serializer's output for it, and returns the one to store."""

_JSON_SCALARS = frozenset({type(None), bool, int, float, str})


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
    parts = _parts_of(value)
    if isinstance(parts, dict) and type(output) is dict and output.keys() & parts.keys():
        entries = {key: _merged(parts.get(key, item), item, choose) for key, item in output.items()}
        is_kept = entries.keys() == parts.keys() and all(entries[key] is parts[key] for key in parts)
        return value if is_kept else entries
    if isinstance(parts, list | tuple) and type(output) in (list, tuple) and len(parts) == len(output):
        items = type(output)(map(functools.partial(_merged, choose=choose), parts, output))
        return value if all(one is other for one, other in zip(items, parts, strict=True)) else items
    return choose(value, output)


def _value_if_shown(value: Any, output: Any) -> Any:
    return value if shows(output, value) else output


def _tensor_if_shown(value: Any, output: Any) -> Any:
    return value if is_tensor(value) and shows(output, value) else output


def _masked_for_json(value: Any, output: Any) -> Any:
    """JSON holds text and integers as they are, so a serializer that changes those is there to hide them."""
    kinds = set(_kinds_in(value))
    fits_json = kinds <= _JSON_SCALARS and not kinds.isdisjoint((str, int))
    return output if fits_json and not shows(output, value) else value


def _kinds_in(value: Any) -> Iterator[type]:
    """Yield the type of each part of a value, looking inside what JSON holds as an array or an object."""
    parts = _parts_of(value)
    if type(parts) is dict and all(type(key) is str for key in parts):
        parts = list(parts.values())
    if type(parts) in (list, tuple, set, frozenset):
        for part in parts:
            yield from _kinds_in(part)
    else:
        yield type(parts)


def _parts_of(value: Any) -> Any:
    """Return the fields of an object that has some, and any other value as it is."""
    form = None if isinstance(value, enum.Enum) else plain_form(type(value))
    return form(value) if form else value
