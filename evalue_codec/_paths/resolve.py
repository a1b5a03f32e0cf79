"""Following a path through a value as it is stored, whose tensors may still be in their file."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._codec.sparse_tensor import SparseTensor
from .._format.errors import PathError
from .._format.named import DATETIME64, TENSOR, TIMEDELTA64, Named
from .._format.paths import EACH, Steps, format_path, is_one_place
from .._format.text import brief
from .._lazy.in_pieces import LARGE, part_of
from .._lazy.references import TensorRef
from .._lazy.slicing import picks_for
from .._values.tree import attributes, branches, content, sparse_fields, unnamed
from .parse import parse_path

_KEYS_SHOWN = 8

Step = Callable[[Any, Steps], Any]
"""Takes the last of some steps, from the value that the others have led to."""


def select(value: Any, path: str) -> tuple[Steps, Any]:
    """The steps of a path, and what lies there. A path may go on into a tensor, with ints and slices."""
    steps = parse_path(path)
    return steps, follow(value, steps)


def follow(value: Any, steps: Steps, taken: int = 0, step: Step | None = None) -> Any:
    """Take the steps after the first `taken`. `[*]` gives a list or a dict of what the rest leads to."""
    for depth in range(taken, len(steps)):
        if steps[depth] is EACH and is_tensor(unnamed(value)):
            steps = (*steps[:depth], *across_rows(steps[depth:]))
        if steps[depth] is EACH:
            found = {
                key: follow(item, (*steps[:depth], key, *steps[depth + 1 :]), depth + 1, step)
                for key, item in items_of(value, steps[: depth + 1]).items()
            }
            return like_container(value, found)
        value = (step or step_into)(value, steps[: depth + 1])
    return value


def places(value: Any, steps: Steps, taken: int = 0) -> Iterator[tuple[Steps, Any]]:
    """Each part that a path leads to, with steps that have no `[*]`. Where a step fails, there is none."""
    for depth in range(taken, len(steps)):
        if steps[depth] is EACH and is_tensor(unnamed(value)):
            steps = (*steps[:depth], *across_rows(steps[depth:]))
        if steps[depth] is EACH:
            for key, item in (branches(value) or {}).items():
                yield from places(item, (*steps[:depth], key, *steps[depth + 1 :]), depth + 1)
            return
        try:
            value = step_into(value, steps[: depth + 1])
        except PathError:
            return
    yield steps, value


def is_tensor(value: Any) -> bool:
    return isinstance(value, np.ndarray | TensorRef)


def across_rows(steps: Steps) -> Steps:
    """Turn steps into a tensor into indices with no `[*]`. Each `[*]` is an axis that later steps skip."""
    skipped: tuple[slice, ...] = ()
    indices = []
    for step in steps:
        if step is EACH:
            skipped += (slice(None),)
            indices.append(skipped)
        else:
            indices.append(skipped + (step if isinstance(step, tuple) else (step,)))
    return tuple(indices)


def items_of(value: Any, steps: Steps) -> Any:
    """What the `[*]` at the end of `steps` stands for, by key or by index."""
    if (items := branches(value)) is None:
        raise no_such_step(steps, f"it is {brief(unnamed(value))}")
    return items


def like_container(container: Any, found: dict[Any, Any]) -> Any:
    """What was found in each item of a container: under a dict's keys, or else in a list."""
    return list(found.values()) if isinstance(unnamed(container), list | tuple) else found


def step_into(value: Any, steps: Steps) -> Any:
    """Take the last of `steps`. The others have led to `value`, and are for the error."""
    if isinstance(value, Named) and value.name == TENSOR and is_tensor(content(value)):
        return _marked_part(value, steps)
    if isinstance(value, Named):
        is_of_times = value.name in (DATETIME64, TIMEDELTA64)
        return _times_at(value, steps) if is_of_times else step_into(content(value), steps)
    if isinstance(value, SparseTensor):
        return _entry(sparse_fields(value), steps)
    if isinstance(value, dict):
        return _entry(value, steps)
    if isinstance(value, list | tuple):
        return _item(value, steps)
    if isinstance(value, np.ndarray | TensorRef):
        return _elements(value, steps)
    raise no_such_step(steps, f"it is {brief(unnamed(value))}")


def no_such_step(steps: Steps, instead: str) -> PathError:
    place = format_path(steps[:-1]) if steps[:-1] else "the record"
    return PathError(f"no {format_path(steps[-1:])} in {place}: {instead}")


def keys_text(entries: dict[Any, Any]) -> str:
    return f"it has {listed_keys(entries)}"


def listed_keys(entries: dict[Any, Any]) -> str:
    shown = ", ".join(format_path([key]) for key in itertools.islice(entries, _KEYS_SHOWN))
    return (shown or "no keys") + (", …" if len(entries) > _KEYS_SHOWN else "")


def _entry(entries: dict[Any, Any], steps: Steps) -> Any:
    key = steps[-1]
    if not is_one_place(key):
        raise no_such_step(steps, keys_text(entries))
    if "nan" in repr(key):  # which equals nothing, not even itself
        key = next((other for other in entries if repr(other) == repr(key)), key)
    if key not in entries:
        raise no_such_step(steps, keys_text(entries))
    return entries[key]


def _item(items: list[Any] | tuple[Any, ...], steps: Steps) -> Any:
    if not (isinstance(steps[-1], slice) or _is_within(steps[-1], len(items))):
        raise no_such_step(steps, f"its length is {len(items)}")
    return items[steps[-1]]


def _elements(tensor: Any, steps: Steps) -> Any:
    index = steps[-1] if isinstance(steps[-1], tuple) else steps[-1:]
    try:
        picks = picks_for(index, tensor.shape)
    except IndexError:
        raise no_such_step(steps, f"its shape is {list(tensor.shape)}") from None
    if isinstance(tensor, TensorRef) and tensor.nbytes >= LARGE:
        return part_of(tensor, picks)
    part = np.asarray(tensor)[index]
    return part.copy("K") if isinstance(part, np.ndarray) else part


def _times_at(times: Named, steps: Steps) -> Named:
    """Dates and durations keep their unit, so that they do not turn into their counts."""
    counts = step_into(content(times), steps)
    is_scalar = isinstance(counts, np.generic)
    stored = np.asarray(counts) if is_scalar else counts
    return Named(times.name, (stored, attributes(times) | {"scalar": is_scalar}))


def _marked_part(marked: Named, steps: Steps) -> Named:
    """A part stays in the framework of its tensor."""
    part = step_into(content(marked), steps)
    facts = attributes(marked)
    kind = {"torch.nn.Parameter": "torch.Tensor"}.get(facts.get("type", ""), facts.get("type"))
    if not is_tensor(part):
        part = np.array(part, content(marked).dtype)
        kind = "numpy.generic" if kind == "numpy.ndarray" else kind
    return Named(TENSOR, (part, facts | {"type": kind}))


def _is_within(index: Any, length: int) -> bool:
    return type(index) is int and -length <= index < length
