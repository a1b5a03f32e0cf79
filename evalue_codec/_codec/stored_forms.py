"""Finds the plain value that is stored for an instance of a class with fields."""

import functools
from collections.abc import Callable
from typing import Any

from .._format.engine import Lower
from .classes import is_pydantic_model, plain_form


def stored_form(kind: type, lower: Lower) -> Callable[[Any], Any] | None:
    """Like `plain_form`, but a pydantic model's serializers have their say."""
    if not is_pydantic_model(kind):
        return plain_form(kind)
    from .pydantic_models import lower_model

    return functools.partial(lower_model, lower)
