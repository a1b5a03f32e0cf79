"""msgspec Structs, as the plain values that msgspec itself writes and validates."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from .._format.errors import ValidationError
from .._format.paths import printable

_PLACE = re.compile(r"(.*) - at (?:`key` in )?`\$(.*)`", re.DOTALL)


def lower_struct(struct: Any) -> Any:
    config = struct.__struct_config__
    items = msgspec.structs.astuple(struct)
    tag = {} if config.tag_field is None else {config.tag_field: config.tag}
    if config.array_like:
        return [*tag.values(), *items]
    entries = zip(struct.__struct_encode_fields__, items, strict=True)
    return tag | {name: item for name, item in entries if item is not msgspec.UNSET}


def is_built_from_fields(kind: Any) -> bool:
    """Whether a Struct is stored as a dict, and calling its class runs no code of the user's."""
    has_code = (
        hasattr(kind, "__post_init__") or hasattr(kind, "__del__") or type(kind) is not type(msgspec.Struct)
    )
    return not (has_code or kind.__struct_config__.array_like)


def fields_of(kind: Any) -> dict[str, Any]:
    """The annotation of each field, by the key that it is stored under."""
    return {field.encode_name: field.type for field in msgspec.structs.fields(kind)}


def set_field(struct: Any, name: str, value: Any) -> None:
    msgspec.structs.force_setattr(struct, name, value)


def field_annotations(kind: Any) -> list[Any]:
    """List the classes in `kind` that msgspec leaves to a hook. Raise TypeError if it cannot check `kind`."""
    found = []
    seen = set()

    def visit(info: Any) -> None:
        if isinstance(info, msgspec.inspect.CustomType):
            found.append(info.cls)
        elif isinstance(info, msgspec.Struct | tuple) and id(info) not in seen:
            seen.add(id(info))
            for part in info if isinstance(info, tuple) else msgspec.structs.astuple(info):
                visit(part)

    visit(msgspec.inspect.type_info(kind))
    return found


def validated(value: Any, kind: Any, convert_other: Callable[[Any, Any], Any]) -> Any:
    try:
        return msgspec.convert(value, kind, dec_hook=convert_other)
    except msgspec.ValidationError as refusal:
        match = _PLACE.fullmatch(str(refusal))
        reason, path = match.groups() if match else (str(refusal), "")
        error = ValidationError(printable(reason[:300]))
        steps = re.findall(r"\.([^.\[]+)|\[([0-9]+)\]", path.partition("[...]")[0])  # it hides dicts' keys
        error.steps = tuple(name or int(index) for name, index in steps)
        raise error from None
