"""What users see of a public name: where it is imported from, and each option in its signature."""

import inspect
import typing
from typing import Any, TypeVar

T = TypeVar("T")

_DEFAULTS = {"framework": "numpy", "mmap": False, "shared_memory": False, "unfinished": False}
"""Any other option's is None."""


def public(definition: T) -> T:
    """Mark a function or class as public.

    Tracebacks and pickles then name no private module, and `help` shows no bare `**options`.
    """
    definition.__module__ = definition.__module__.partition("._")[0]
    function = vars(definition).get("__init__") if isinstance(definition, type) else definition
    if options := typing.get_args(getattr(function, "__annotations__", {}).get("options")):
        _spell_out(function, options[0])
    return definition


def _spell_out(function: Any, options: type) -> None:
    signature = inspect.signature(function)
    *named, _ = signature.parameters.values()
    keywords = (
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=_DEFAULTS.get(name), annotation=kind)
        for name, kind in options.__annotations__.items()
    )
    function.__signature__ = signature.replace(parameters=[*named, *keywords])
