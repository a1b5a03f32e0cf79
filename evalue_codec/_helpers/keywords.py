"""Checking `**options` where they come in, so that an error names the call that the user made."""

from collections.abc import Mapping
from typing import Any


def refuse_unknown(function: str, options: Mapping[str, object], known: Any) -> None:
    """Raise as Python does for a keyword that is no key of the TypedDict `known`."""
    for name in options:
        if name not in known.__optional_keys__:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")
