"""A decoded value as a tree, whose branches are the steps of paths. A Named adds no step."""

from collections.abc import Callable, Iterator
from typing import Any

from .._codec.sparse_tensor import SparseTensor
from .._format.named import Named
from .._format.paths import Steps


def unnamed(value: Any) -> Any:
    while isinstance(value, Named):
        value = value.value
    return value


def branches(value: Any) -> dict[Any, Any] | None:
    """What lies one step inside a container, or None for anything else."""
    value = unnamed(value)
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else None


def sparse_fields(tensor: SparseTensor) -> dict[str, Any]:
    return tensor._parts.as_stored()


def leaves(value: Any, steps: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    inside = branches(value)
    if inside is None:
        yield steps, unnamed(value)
    for step, child in (inside or {}).items():
        yield from leaves(child, (*steps, step))


def map_leaves(change: Callable[[Any], Any], value: Any, *, keep_names: bool = True) -> Any:
    """The same containers around other leaves, which are changed in the order of `leaves`."""

    def visit(node: Any) -> Any:
        if isinstance(node, Named):
            return Named(node.name, visit(node.value)) if keep_names else visit(node.value)
        if isinstance(node, dict):
            return {key: visit(item) for key, item in node.items()}
        return type(node)(map(visit, node)) if isinstance(node, list | tuple) else change(node)

    return visit(value)
