"""A value as a tree, whose branches are the steps of paths. A Named adds no step."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from .._codec.sparse_tensor import SparseTensor, parts_of
from .._format.dtypes import code_of
from .._format.named import COMPLEX, MAPPINGS, SPARSE, STRINGS, Named, content_and_attributes
from .._format.paths import Steps

_SCALARS = frozenset({int, float, bool, str, type(None)})

MISSING = object()
"""In `walk`, what stands for a branch that only the other trees have."""


def unnamed(value: Any) -> Any:
    while isinstance(value, Named):
        value = content(value)
    return value


def content(named: Named) -> Any:
    return content_and_attributes(named.name, named.value)[0]


def attributes(named: Named) -> dict[str, Any]:
    return content_and_attributes(named.name, named.value)[1]


def branches(value: Any) -> Mapping[Any, Any] | None:
    """What lies one step inside a container, or None for anything else."""
    value = unnamed(value)
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, Mapping) else None


def is_leaf(node: Any) -> bool:
    return not isinstance(node, list | tuple | Named | Mapping)


def sparse_fields(tensor: SparseTensor) -> dict[str, Any]:
    return parts_of(tensor).as_stored()


def as_stored(value: Any) -> Any:
    """A complex number, a sparse tensor or an array of strings as its name, and anything else as it is."""
    if type(value) is complex:
        return Named(COMPLEX, [value.real, value.imag])
    if isinstance(value, SparseTensor):
        return Named(SPARSE, sparse_fields(value))
    if isinstance(value, np.ndarray) and code_of(value.dtype) is None:
        return Named(STRINGS, (list(value.shape), value.reshape(-1).tolist()))
    return value


def walk(
    *trees: Any, enter: Callable[..., bool] = lambda *nodes: True, steps: Steps = ()
) -> Iterator[tuple[Steps, tuple[Any, ...]]]:
    """The path of every node, outermost first, with what each of the trees has there.

    It goes on below a path where all the trees have a container, or all a Named, and `enter(*nodes)` holds.
    """
    trees = tuple(
        content(tree) if isinstance(tree, Named) and tree.name in MAPPINGS else tree for tree in trees
    )
    yield steps, trees
    if any(map(is_leaf, trees)) or not enter(*trees):
        return
    are_named = [isinstance(tree, Named) for tree in trees]
    if all(are_named):
        yield from walk(*map(content, trees), enter=enter, steps=steps)
    if any(are_named):
        return
    sides = [branches(tree) or {} for tree in trees]
    if len(sides) > 1:
        sides = [_with_one_nan(side) for side in sides]
    for step in dict.fromkeys(step for side in sides for step in side):
        yield from walk(*(side.get(step, MISSING) for side in sides), enter=enter, steps=(*steps, step))


def _with_one_nan(entries: Mapping[Any, Any]) -> dict[Any, Any]:
    """A NaN key finds its partner in another dict only if both are the same object."""
    return {math.nan if step != step else step: node for step, node in entries.items()}


def leaves(value: Any) -> Iterator[tuple[Steps, Any]]:
    return ((steps, node) for steps, (node,) in walk(value) if is_leaf(node))


def is_flat(node: Any) -> bool:
    """Whether it is a list or a tuple of nothing but text, Python's numbers and None."""
    return type(node) in (list, tuple) and _SCALARS.issuperset(map(type, node))


def rebuild(change: Callable[[Any], Any], value: Any, *, enters_flat: bool = True) -> Any:
    """A copy in which every node is `change(node)`, which is then entered. The order is that of `walk`."""
    node = change(value)
    if isinstance(node, Named):
        return Named(node.name, rebuild(change, node.value, enters_flat=enters_flat))
    if type(node) is dict:
        return {key: rebuild(change, item, enters_flat=enters_flat) for key, item in node.items()}
    if type(node) in (list, tuple) and (enters_flat or not is_flat(node)):
        return type(node)(rebuild(change, item, enters_flat=enters_flat) for item in node)
    return node


def replace_all(kind: Any, change: Callable[[Any], Any], value: Any) -> Any:
    """A copy with `change(leaf)` for each leaf of that class, which must be none that `is_flat` allows."""
    return rebuild(lambda node: change(node) if isinstance(node, kind) else node, value, enters_flat=False)
