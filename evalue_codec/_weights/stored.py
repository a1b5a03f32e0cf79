"""Looks at and reads the parts of the stored value on behalf of a plan."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._codec.classes import is_torch_tensor, plain_form
from .._codec.registry import Registry
from .._codec.restoring import restored
from .._convert.checkpoint import PER_RANK
from .._format.errors import EncodeError, ValidationError
from .._format.named import MARKS, STATE_DICT, TENSOR, Named
from .._format.paths import Steps
from .._frames.codec import dumps
from .._frames.round_trip import as_loaded
from .._lazy.references import reference_to
from .._paths.selecting import Part, Selection
from .._values.tree import attributes, is_flat, unnamed, walk


class Stored:
    """The value in the file. Nothing is read from it until a method says so."""

    def __init__(self, selection: Selection, registry: Registry | None) -> None:
        self.root = selection.root
        self._selection = selection
        self._registry = registry

    def read(self, part: Part) -> Any:
        return self._selection.read([part])[0]

    def inside(self, part: Part, steps: Steps) -> Part:
        for step in steps:
            part = self._selection.step(part, step)
        return part

    def parts_in(self, part: Part, *, is_mapping: bool) -> dict[Any, Part] | None:
        """The parts inside a stored mapping, or inside a sequence. Return None if it is not that."""
        return (
            None if is_named(part.stored, PER_RANK) else self._selection.children(part, is_mapping=is_mapping)
        )

    def tensor_at(self, part: Part) -> object:
        """A reference to the dense tensor that is stored there, or else whatever is stored."""
        if part.inside:
            return reference_to(as_loaded(self.read(part)))
        name = part.stored.name if isinstance(part.stored, Named) else ""
        is_tensor_inside = name == TENSOR or not name.startswith("ev.")
        return reference_to(unnamed(part.stored) if is_tensor_inside else part.stored)

    def versions_in(self, part: Part) -> dict[str, Any]:
        """Read the versions of the submodules that a stored state dict has, by their names."""
        versions = attributes(part.stored).get("metadata", {}) if is_named(part.stored, STATE_DICT) else {}
        return dict(self.read(Part(part.steps, versions)))

    def read_as(self, old: object, part: Part) -> Any:
        """Read the value that replaces `old`. An unregistered class with fields is built again."""
        return self._as_class_of(old, self.read(part))

    def read_extra_state(self, old: object, part: Part) -> Any:
        """Like `read_as`, at every depth. Unless the file says otherwise, numpy's arrays stay numpy's."""
        is_marked = any(isinstance(node, Named) and node.name in MARKS for _, node in _nodes_in(part.stored))
        return self._like(old, self.read(part), keeps_numpy=not is_marked)

    def is_plain(self, value: object) -> bool:
        """Whether a value can be stored, and is not an object that would come back as a mere dict."""
        try:
            dumps(value, registry=self._registry)
        except EncodeError:
            return False
        return not plain_form(type(value))

    def _as_class_of(self, old: object, value: Any) -> Any:
        if type(value) is not type(old) and plain_form(type(old)):
            with contextlib.suppress(ValidationError):
                return restored(self._registry, type(old), value)
        return value

    def _like(self, old: Any, value: Any, *, keeps_numpy: bool) -> Any:
        if keeps_numpy and isinstance(old, np.ndarray) and is_torch_tensor(value):
            from .._integrations.torch import to_numpy

            return value if (array := to_numpy(value)) is None else array
        if isinstance(old, dict) and type(value) is dict:
            return {
                key: self._like(old.get(key), item, keeps_numpy=keeps_numpy) for key, item in value.items()
            }
        if type(old) in (list, tuple) and type(value) in (list, tuple) and old and not is_flat(value):
            models = (old[min(at, len(old) - 1)] for at in range(len(value)))
            pairs = zip(models, value, strict=True)
            return type(value)(self._like(model, item, keeps_numpy=keeps_numpy) for model, item in pairs)
        return self._as_class_of(old, value)


def is_named(stored: object, name: str) -> bool:
    return isinstance(stored, Named) and stored.name == name


def of_other_ranks(part: Part) -> tuple[Steps, str] | None:
    """Find a value that differed between the ranks that saved it, and return its path and a message."""
    for steps, node in _nodes_in(part.stored):
        if is_named(node, PER_RANK):
            cause = f"each of the {len(node.value)} ranks that saved it had its own"
            return (*part.steps, *steps), f"{cause}; load it on as many, or leave it out"
    return None


def _nodes_in(stored: object) -> Iterator[tuple[Steps, Any]]:
    return ((steps, node) for steps, (node,) in walk(stored, enter=lambda node: not is_flat(node)))
