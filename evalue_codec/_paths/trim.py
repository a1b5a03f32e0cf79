"""Keeps only some paths of a stored value, or removes some. What is not touched is shared, not copied.

A part of an object is not such an object, so a name on the way to a change is removed: a registered class
becomes a plain dict, and a set becomes a list. The result can therefore always be loaded.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from .._format import named
from .._format.errors import PathError
from .._format.named import Named
from .._format.paths import EACH, Steps, format_path
from .._helpers import spelling
from .._values.tree import MISSING, attributes, content
from .children import Children, Entries, Fields, Items, children_of
from .loaded import NAMESPACES, SETS
from .resolve import STORED, Resolver, places

# Containers that are still valid when they lose items, or when their items change
_HOLD_ANYTHING = named.MAPPINGS | NAMESPACES | {named.DEQUE, named.CONTAINER}


def only(record: Any, paths: Sequence[Steps], resolver: Resolver = STORED) -> Any:
    """Keep what lies at the paths, in plain containers. Keys come in the order of the paths."""
    kept = _only(record, paths, resolver)
    return {} if kept is MISSING else kept


def without(node: Any, paths: Sequence[Steps], resolver: Resolver = STORED) -> Any:
    """Remove what lies at the paths. Their indices all count in the value as it is given."""
    stored = resolver.stored(node)
    children = Entries(stored) if type(stored) is dict else children_of(stored)
    if children is None or type(children) is Fields:
        _refuse_to_drop_elements(stored, _into_elements(paths))
    if children is None:
        return node
    changed = {}
    for key, rest in _inside(children, paths).items():
        child = resolver.child(node, children, key)
        if (result := MISSING if () in rest else without(child, rest, resolver)) is not child:
            changed[key] = result
    if not changed:
        return node
    if type(node) is dict:
        kept = node | changed
    else:
        kept = {key: resolver.child(node, children, key) for key in children.steps()} | changed
    for key, result in changed.items():
        if result is MISSING:
            del kept[key]
    return kept if type(stored) is dict else _named_again(stored, children.holding(kept), changed)


def _only(node: Any, paths: Sequence[Steps], resolver: Resolver) -> Any:
    if () in paths or (stored := resolver.stored(node)) is None:
        return node
    children = Entries(stored) if type(stored) is dict else children_of(stored)
    if children is None or type(children) is Fields:
        parts = _elements(node, _into_elements(paths), resolver)
        if len(parts) + bool(children and _inside(children, paths)) > 1:
            raise ValueError(
                f"{spelling.option('fields')} can keep one part of a tensor, a text or a range, "
                "and not several; give a slice that has them all"
            )
        if parts or children is None:
            return parts[0] if parts else MISSING
    kept = {}
    for key, rest in _inside(children, paths).items():
        if (part := _only(resolver.child(node, children, key), rest, resolver)) is not MISSING:
            kept[key] = part
    return children.holding(kept) if kept or type(children) is not Fields else MISSING


def _inside(children: Children, paths: Sequence[Steps]) -> dict[Any, list[Steps]]:
    """Return the keys or indices that the paths lead to, each with the steps that remain."""
    found: dict[Any, list[Steps]] = {}
    for steps in paths:
        keys, rest = _first_keys(children, steps)
        for key in keys:
            found.setdefault(key, []).append(rest)
    return found


def _first_keys(children: Children, steps: Steps) -> tuple[Iterable[Any], Steps]:
    step = steps[0]
    if type(step) is str and isinstance(children, Entries) and step in children.values:
        return steps[:1], steps[1:]
    if isinstance(step, slice) and isinstance(children, Items) and children.takes_slices:
        return _sliced(range(len(children.values)), steps)
    if (keys := children.keys_for(step)) is not None:
        return keys, steps[1:]
    key = children.key_for(step)
    return () if key is MISSING else (key,), steps[1:]


def _sliced(indices: range, steps: Steps) -> tuple[Iterable[int], Steps]:
    """As in Python, the step after a slice goes into that slice."""
    while steps and isinstance(steps[0], slice):
        indices = indices[steps[0]]
        steps = steps[1:]
    if not steps or steps[0] is EACH:
        return indices, steps[1:]
    is_there = isinstance(steps[0], int) and -len(indices) <= steps[0] < len(indices)
    return [indices[steps[0]]] if is_there else [], steps[1:]


def _into_elements(paths: Sequence[Steps]) -> list[Steps]:
    """Return the paths that may index a tensor, a text or a range. Such a value is kept as one piece."""
    return [steps for steps in paths if type(steps[0]) is not str]


def _elements(node: Any, paths: list[Steps], resolver: Resolver) -> list[Any]:
    parts = []
    for steps in {format_path(steps): steps for steps in paths}.values():
        try:
            parts.append(resolver.follow(node, steps))
        except PathError:
            continue
    return parts


def _refuse_to_drop_elements(stored: Any, paths: list[Steps]) -> None:
    if any(next(places(stored, steps, by_row=True), None) for steps in paths):
        raise ValueError(
            f"{spelling.option('drop')} cannot remove a part of a tensor, a text or a range; "
            f"keep the rest with a slice in {spelling.option('fields')}"
        )


def _named_again(stored: Any, plain: Any, changed: Iterable[Any]) -> Any:
    """Put a changed container under those of its old names that are still true of it."""
    if not isinstance(stored, Named) or stored.name == named.DICT:
        return plain
    if stored.name == named.IMAGE and list(changed) == ["info"]:
        return Named(stored.name, plain | {"info": plain.get("info", {})})
    inner = _named_again(content(stored), plain, changed)
    if stored.name in _HOLD_ANYTHING or (stored.name in SETS and not inner):
        return Named(stored.name, inner if content(stored) is stored.value else (inner, attributes(stored)))
    return inner
