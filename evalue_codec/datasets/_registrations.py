"""What `register` has been told, on its way to a worker that was not forked."""

import contextlib
import pickle
import sys
import uuid
from typing import Any

from .._codec.registry import DEFAULT_REGISTRY, entries_of

_PROCESS = uuid.uuid4()


class Registrations:
    """Unpickling it registers the same classes there.

    One that cannot be pickled is the worker's to register.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        pickler = sys.modules.get("cloudpickle", pickle)
        entries = []
        for entry in entries_of(DEFAULT_REGISTRY):
            with contextlib.suppress(Exception):
                entries.append(pickler.dumps(entry))
        return _arrived, (_PROCESS, entries)


def _arrived(process: uuid.UUID, entries: list[bytes]) -> Registrations:
    for pickled in entries if process != _PROCESS else ():
        with contextlib.suppress(Exception):  # as where the worker lacks the class's module
            cls, name, encode, decode, subclasses = pickle.loads(pickled)
            DEFAULT_REGISTRY.register(cls, name, encode=encode, decode=decode, subclasses=subclasses)
    return Registrations()
