"""A bare value, as `dumps` gives it."""

from typing import IO, Any

from .._codec.registry import AS_STORED, NO_NAMES
from .._frames.codec import dumps, loads
from .options import ForeignOptions


def read(file: IO[bytes], options: ForeignOptions) -> list[Any]:
    return [
        loads(file.read(), limits=options.limits, registry=AS_STORED if options.keeps_marks else NO_NAMES)
    ]


def write(value: Any, file: IO[bytes]) -> None:
    file.write(dumps(value))
