"""What `register` has been told, on its way to a worker."""

import contextlib
import os
import pickle
import sys
import uuid
from typing import Any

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
            with contextlib.suppress(Exception):
                entries.append(pickler.dumps(entry))
        return _arrived, ((_PROCESS, os.getpid()), entries)


def _arrived(process: tuple[uuid.UUID, int], entries: list[bytes]) -> Registrations:
    for pickled in entries if process != (_PROCESS, os.getpid()) else ():
        with contextlib.suppress(Exception):  # as where the worker lacks the class's module
            cls, name, encode, decode, subclasses = pickle.loads(pickled)
            DEFAULT_REGISTRY.register(cls, name, encode=encode, decode=decode, subclasses=subclasses)
    return Registrations()
