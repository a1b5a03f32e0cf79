"""What `register` has been told, on its way to a worker."""

import os
import pickle
import sys
import uuid
from typing import Any

from .._helpers.interrupts import suppress_except_interrupts
from .classes import type_name
from .registry import DEFAULT_REGISTRY, entries_of

_PROCESS = uuid.uuid4()


class Registrations:
    """Unpickling it registers the same classes there.

    One that cannot be pickled is the worker's to register.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        pickler = sys.modules.get("cloudpickle", pickle)
        entries = []
        for entry in entries_of(DEFAULT_REGISTRY):
            with suppress_except_interrupts(Exception):
                entries.append(pickler.dumps(entry))
        return _arrived, ((_PROCESS, os.getpid()), entries)


def _arrived(process: tuple[uuid.UUID, int], entries: list[bytes]) -> Registrations:
    for pickled in entries if process != (_PROCESS, os.getpid()) else ():
        with suppress_except_interrupts(Exception):  # as where the worker lacks the class's module
            cls, name, encode, decode, subclasses = pickle.loads(pickled)
            DEFAULT_REGISTRY.register(cls, name, encode=encode, decode=decode, subclasses=subclasses)
    return Registrations()


def reduce_registered(value: object) -> Any:
    """Reduce a registered class to its name, or an instance to what its `encode` gives.

    This is a pickler's `reducer_override`, for a class that is local or whose instances cannot be pickled.
    """
    if isinstance(value, type):
        entry = DEFAULT_REGISTRY._entry_for(value)
        is_found_by_name = entry and DEFAULT_REGISTRY._class_for(entry.name) is value
        return (_class_called, (entry.name,)) if entry and is_found_by_name else NotImplemented
    entry = DEFAULT_REGISTRY._entry_for(type(value))
    if entry is None or entry.encode is None:
        return NotImplemented
    subclass = None if type(value) is entry.cls else type_name(type(value))
    return _decoded, (entry.name, entry.encode(value), subclass)


def _class_called(name: str) -> type:
    if (kind := DEFAULT_REGISTRY._class_for(name)) is None:
        raise _not_registered(name)
    return kind


def _decoded(name: str, encoded: object, subclass: str | None) -> object:
    if (decode := DEFAULT_REGISTRY._decode_function_for(name)) is None:
        raise _not_registered(name)
    value = decode(encoded)
    if subclass and type_name(type(value)) != subclass:
        raise pickle.UnpicklingError(
            f"the decode= of {name!r} does not give {subclass} back; register it too"
        )
    return value


def _not_registered(name: str) -> Exception:
    return pickle.UnpicklingError(f"{name!r} cannot be rebuilt in this process; register its class here too")
