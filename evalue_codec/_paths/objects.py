"""Follows the rest of a path through an object that had to be built first, by Python's own indexing."""

import argparse
import collections
import types
from typing import Any

from .._codec.classes import is_pydantic_model, plain_form
from .._format.errors import found_text
from .._format.named import Named
from .._format.paths import Steps
from .resolve import Resolver, no_such_step, step_into


class ObjectResolver(Resolver):
    """Its nodes are loaded values of any class."""

    def stored(self, node: Any, step: Any = None) -> Any:
        if isinstance(node, set | frozenset | collections.deque):
            return list(node)
        return _fields_or_itself(node)

    def step(self, node: Any, steps: Steps) -> Any:
        step = steps[-1]
        if isinstance(step, str) and step in _attribute_names(node):
            return getattr(node, step)
        value = _fields_or_itself(node)
        if isinstance(value, Named | dict | list | tuple):
            return step_into(value, steps)
        try:
            return node[step]
        except (LookupError, TypeError, ValueError, RuntimeError) as error:  # the last is torch's
            raise no_such_step(steps, f"it is {found_text(node)}") from error


def _attribute_names(value: Any) -> Any:
    """Return the fields that an object has as attributes, though it may store them in another way."""
    if is_pydantic_model(type(value)):
        return type(value).model_fields
    return getattr(value, "_fields", ()) if isinstance(value, tuple) else ()


def _fields_or_itself(value: Any) -> Any:
    if isinstance(value, argparse.Namespace | types.SimpleNamespace):
        return vars(value)
    return form(value) if (form := plain_form(type(value))) else value
