"""Makes a public name appear to be defined where users import it from."""

from typing import TypeVar

T = TypeVar("T")


def public(definition: T) -> T:
    """Mark a function or class as public, so that tracebacks and pickles name no private module."""
    definition.__module__ = definition.__module__.partition("._")[0]
    return definition
