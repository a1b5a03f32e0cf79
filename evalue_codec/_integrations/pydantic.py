"""pydantic models, as the plain values that they dump and validate."""

from typing import Any

import pydantic

from .._format.errors import ValidationError, found_text
from .._format.paths import printable


def lower_model(model: Any) -> Any:
    return model.model_dump(round_trip=True, by_alias=False, warnings=False)


def validated(value: Any, adapter: Any) -> Any:
    """Fields are stored under their names, and a sender in another language may use their aliases."""
    try:
        return adapter.validate_python(value, by_name=True)
    except pydantic.ValidationError as refusal:
        first = refusal.errors(include_url=False)[0]
        found = "nothing" if first["type"] == "missing" else found_text(first["input"])
        error = ValidationError(f"{printable(first['msg'][:300])}, found {found}")
        error.steps = first["loc"]
        raise error from None
