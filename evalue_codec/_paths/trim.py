"""A value with only some of its paths, or without some. What is not touched is shared, and not copied."""

from collections.abc import Iterable, Sequence
from typing import Any

from .._codec.sparse_tensor import SparseTensor
from .._format.errors import PathError
from .._format.named import DICT, Named
from .._format.paths import EACH, Steps, is_one_place
from .._values.tree import MISSING, attributes, content, unnamed
from .resolve import follow, is_tensor


def only(record: Any, paths: Sequence[Steps]) -> Any:
    """Keep what lies at the paths, and the containers on the way there. Keys come in the paths' order."""
    kept = _only(record, paths)
    return {} if kept is MISSING else kept


def without(value: Any, paths: Sequence[Steps]) -> Any:
    """Remove what lies at the paths. All of them count in the value as it is given."""
    if isinstance(value, Named):
        return _named_without(value, paths)
    if is_tensor(value) or isinstance(value, SparseTensor):
        _refuse_parts(value, paths)
    if not isinstance(value, dict | list | tuple):
        return value
    items = dict(value) if isinstance(value, dict) else dict(enumerate(value))
    for key, rest in _inside(value, paths).items():
        if () in rest:
            del items[key]
        else:
            items[key] = without(items[key], rest)
    return items if isinstance(value, dict) else type(value)(items.values())


def _only(value: Any, paths: Sequence[Steps]) -> Any:
    """A part of an object is no such object, so its name goes."""
    if () in paths or value is None:
        return value
    container = unnamed(value)
    if is_tensor(container) or isinstance(container, SparseTensor):
        return _part_of_tensor(value, paths)
    if not isinstance(container, dict | list | tuple):
        return MISSING
    parts = ((key, _only(container[key], rest)) for key, rest in _inside(container, paths).items())
    kept = {key: part for key, part in parts if part is not MISSING}
    return kept if isinstance(container, dict) else type(container)(kept[at] for at in sorted(kept))


def _part_of_tensor(tensor: Any, paths: Sequence[Steps]) -> Any:
    parts = list(_found(tensor, paths))
    if len(parts) > 1:
        raise ValueError("--fields can keep one part of a tensor, and not several; give a slice that has all")
    return parts[0] if parts else MISSING


def _refuse_parts(tensor: Any, paths: Sequence[Steps]) -> None:
    for _ in _found(tensor, paths):
        raise ValueError("--drop cannot remove a part of a tensor; keep the rest with a slice in --fields")


def _found(value: Any, paths: Sequence[Steps]) -> Iterable[Any]:
    for steps in paths:
        try:
            yield follow(value, steps)
        except PathError:
            continue


def _named_without(value: Named, paths: Sequence[Steps]) -> Named:
    if value.name == DICT:
        return Named(DICT, _pairs_without(value.value, paths))
    inner = without(content(value), paths)
    return Named(value.name, inner if content(value) is value.value else (inner, attributes(value)))


def _pairs_without(pairs: list[tuple[Any, Any]], paths: Sequence[Steps]) -> list[tuple[Any, Any]]:
    """A dict with an unusual key is stored as pairs. A path still means its keys."""
    kept = []
    for key, item in pairs:
        rest = [steps[1:] for steps in paths if steps[0] is EACH or (not is_tensor(key) and steps[0] == key)]
        if () not in rest:
            kept.append((key, without(item, rest)))
    return kept


def _inside(container: Any, paths: Sequence[Steps]) -> dict[Any, list[Steps]]:
    """The keys or indices that the paths lead to, each with the steps that remain."""
    found: dict[Any, list[Steps]] = {}
    for steps in paths:
        keys, rest = _keys(container, steps) if isinstance(container, dict) else _positions(container, steps)
        for key in keys:
            found.setdefault(key, []).append(rest)
    return found


def _keys(entries: dict[Any, Any], steps: Steps) -> tuple[Iterable[Any], Steps]:
    step = steps[0]
    if step is EACH:
        return entries, steps[1:]
    is_there = (type(step) is str or is_one_place(step)) and step in entries
    return [step] if is_there else [], steps[1:]


def _positions(items: Sequence[Any], steps: Steps) -> tuple[Iterable[int], Steps]:
    """As in Python, the step after a slice goes into that slice."""
    indices = range(len(items))
    while steps and isinstance(steps[0], slice):
        indices = indices[steps[0]]
        steps = steps[1:]
    if not steps or steps[0] is EACH:
        return indices, steps[1:]
    is_there = type(steps[0]) is int and -len(indices) <= steps[0] < len(indices)
    return [indices[steps[0]]] if is_there else [], steps[1:]
