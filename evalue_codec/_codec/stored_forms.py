"""Finds the plain value that is stored for an instance of a class with fields."""

import functools
from collections.abc import Callable
from typing import Any

from .._format.engine import Lower
from .._format.errors import EncodeError
from .classes import is_pydantic_class, plain_form, type_name


def stored_form(kind: type, lower: Lower) -> Callable[[Any], Any] | None:
    """Like `plain_form`, but the serializers of a pydantic class have their say."""
    if not is_pydantic_class(kind):
        return plain_form(kind)
    from .pydantic_models import lower_model

    return functools.partial(lower_model, lower)


def withholds_fields(kind: type) -> bool:
    """Whether a class has fields that are excluded, or that a serializer may change."""
    if not is_pydantic_class(kind):
        return False
    from .._integrations import pydantic, pydantic_serializers

    return pydantic.excludes_fields(kind) or bool(pydantic_serializers.serialized_fields(kind))


def require_unmasked(value: object, lower: Lower, consequence: str) -> None:
    """Raise if `value` is a model whose serializers keep some of it from being stored."""
    if not is_pydantic_class(type(value)):
        return
    from .pydantic_models import is_masked

    if is_masked(value, lower):
        raise EncodeError(
            f"a serializer of {type_name(type(value))} hides or rounds a field, so {consequence}; "
            "pass its model_dump(), or register the type with encode="
        )
