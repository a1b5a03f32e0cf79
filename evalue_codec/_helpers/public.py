"""Public names say where users import them from, so that tracebacks and pickles name no private module."""

from typing import TypeVar

T = TypeVar("T")


def public(definition: T) -> T:
    definition.__module__ = definition.__module__.partition("._")[0]
    return definition
