"""pydantic models, stored so that their own validation gives them back."""

import contextlib
from typing import Any

from .._format.engine import Lower
from .._format.errors import EncodeError, ValidationError
from .._integrations import pydantic
from .classes import type_name
from .sameness import is_same


def lower_model(lower: Lower, model: Any) -> Any:
    """A model's real fields. Where it has serializers, their output is preferred if that validates back.

    A serializer may be the other half of a validator, as for base64; or it may round or abridge.
    """
    real = pydantic.real_fields(model)
    kind: Any = type(model)
    if not pydantic.has_serializers(kind):
        return real
    for candidate in (pydantic.serialized(model), real):
        with contextlib.suppress(ValidationError):
            if is_same(_unpacked(pydantic.validated_like(model, candidate)), _unpacked(model), lower):
                return candidate
    raise EncodeError(
        f"cannot encode {type_name(kind)}: it validates neither its fields nor its model_dump() "
        "back to itself; register the type with encode="
    )


def _unpacked(value: Any) -> Any:
    """The real fields of every model in a value, with no serializer run."""
    if pydantic.is_model(value):
        return _unpacked(pydantic.real_fields(value))
    if type(value) is dict:
        return {key: _unpacked(item) for key, item in value.items()}
    return type(value)(map(_unpacked, value)) if type(value) in (list, tuple) else value
