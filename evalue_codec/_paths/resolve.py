"""Follows a path through a stored value, whose tensors may still be in their file.

A step that Python could not take on the loaded value raises a `PathError`: the value lacks that path. A step
that Python could take, but that cannot be taken here, raises a plain `ValueError`. Conditions and trimming
pass over the first kind, and never over the second.
"""

from collections.abc import Iterator
from typing import Any

from .._codec.sparse_tensor import SparseTensor
from .._format import named
from .._format.engine import Lowerable, stands_for
from .._format.errors import PathError, found_text
from .._format.named import Named
from .._format.paths import EACH, Steps, format_path
from .._format.text import brief
from .._values.tree import MISSING, attributes, content
from .children import Children, Items, children_of, is_pattern
from .loaded import as_python
from .names import bare, is_users_name, name_of
from .parse import parse_path
from .tensors import across_rows, bytes_in, indexed, is_tensor, rows_of, shape_of

_MOST_WITHOUT_DATA = 1 << 20  # items of a range, or empty rows, that `[*]` goes through
INDEXED_BY_TORCH = frozenset({named.SPARSE, named.QUANTIZED, named.JAGGED})


class Resolver:
    """Follows paths from *nodes*. Here a node is a stored value; a subclass may keep more with each one."""

    def stored(self, node: Any, step: Any = None) -> Any:
        """Return the stored value in which to look for the keys or the rows that `step` leads to."""
        return node

    def child(self, node: Any, children: Children, key: Any) -> Any:
        """Return the node for one of a node's children."""
        return children[key]

    def step(self, node: Any, steps: Steps) -> Any:
        """Take the last of `steps`, which leads to one place. The others have led to `node`."""
        return step_into(node, steps)

    def follow(self, node: Any, steps: Steps, taken: int = 0) -> Any:
        """Take the steps after the first `taken`. A wildcard gives a list or a dict of what it leads to."""
        for depth in range(taken, len(steps)):
            step = steps[depth]
            if (step is EACH or is_pattern(step)) and (found := self._spread(node, steps, depth)) is not None:
                return found
            node = self.step(node, steps[: depth + 1])
        return node

    def _spread(self, node: Any, steps: Steps, depth: int) -> Any:
        """Follow the rest of a path from all that a wildcard leads to. Return None if it does not apply."""
        stored = self.stored(node, steps[depth])
        if steps[depth] is EACH and shape_of(stored):
            return self._across(node, steps, depth)
        if steps[depth] is EACH and name_of(bare(stored)) == named.RANGE:
            return self._row_by_row(node, steps, depth)
        children = children_of(stored)
        keys = children.keys_for(steps[depth]) if children else None
        if children is None or keys is None:
            return None
        found = {
            key: self.follow(self.child(node, children, key), _with_key(steps, depth, key), depth + 1)
            for key in keys
        }
        return list(found.values()) if isinstance(children, Items) else children.holding(found)

    def _across(self, node: Any, steps: Steps, depth: int) -> Any:
        """Index all rows of a tensor at once, unless the steps go on into its elements."""
        try:
            return self.follow(node, (*steps[:depth], *across_rows(steps[depth:])), depth)
        except PathError:
            return self._row_by_row(node, steps, depth)

    def _row_by_row(self, node: Any, steps: Steps, depth: int) -> list[Any]:
        rows = range(_row_count(self.stored(node)))
        return [self.follow(node, _with_key(steps, depth, row), depth) for row in rows]


STORED = Resolver()
follow = STORED.follow


def select(value: Any, path: str) -> tuple[Steps, Any]:
    """Return the steps of a path, and what lies there."""
    steps = parse_path(path)
    return steps, follow(value, steps)


def places(value: Any, steps: Steps, taken: int = 0, *, by_row: bool = False) -> Iterator[tuple[Steps, Any]]:
    """Yield each part that a path leads to, with steps that have no wildcard. Where a step fails, none.

    `[*]` in a tensor gives one part with all the rows, or with `by_row`, a part for each.
    """
    for depth in range(taken, len(steps)):
        step = steps[depth]
        if step is EACH and not by_row and shape_of(value):
            yield from _found(value, (*steps[:depth], *across_rows(steps[depth:])), depth)
            return
        if (step is EACH or is_pattern(step)) and (inside := _each(value, step)) is not None:
            for key, item in inside:
                yield from places(item, _with_key(steps, depth, key), depth + 1, by_row=by_row)
            return
        try:
            value = step_into(value, steps[: depth + 1])
        except PathError:
            return
    yield steps, value


def step_into(value: Any, steps: Steps) -> Any:
    """Take the last of `steps`, which leads to one place. The others have led to `value`."""
    step = steps[-1]
    if type(value) is dict and type(step) is str and step in value:
        return value[step]
    if type(value) is list and type(step) is int and -len(value) <= step < len(value):
        return value[step]
    if type(step) is not str and (part := _indexed(value, steps)) is not MISSING:
        return part
    children = children_of(value)
    if children is None:
        shape = shape_of(value)
        raise no_such_step(steps, f"its shape is {list(shape)}" if shape else f"it is {_shown(bare(value))}")
    if isinstance(step, slice) and isinstance(children, Items) and children.takes_slices:
        return _with_mark(value, children.values[step])
    if (key := children.key_for(step)) is MISSING:
        is_deque = isinstance(step, slice) and name_of(bare(value)) == named.DEQUE
        raise no_such_step(steps, "it is a deque, which has no slices" if is_deque else children.summary())
    return children[key]


def no_such_step(steps: Steps, instead: str) -> PathError:
    """Make the error for the last of `steps`. `instead` says what the value is or has."""
    place = format_path(steps[:-1]) if steps[:-1] else "the record"
    return PathError(f"no {format_path(steps[-1:])} in {place}: {instead}")


def _indexed(value: Any, steps: Steps) -> Any:
    """Take a step into a tensor, a text or a range. Return `MISSING` for any other value."""
    if (shape := shape_of(value)) is not None:
        return _part_of_tensor(value, shape, steps)
    inner = bare(value)
    if isinstance(inner, SparseTensor) or name_of(inner) in INDEXED_BY_TORCH:
        raise ValueError(f"cannot index {as_python(inner)} without building it; give one of its fields")
    if name_of(inner) == named.RANGE and isinstance(numbers := as_python(inner), range):
        part = _part_of_sequence(numbers, steps)
        return _stored_range(part) if isinstance(part, range) else part
    if isinstance(inner, str | bytes | Lowerable) and not is_users_name(value):
        part = _part_of_sequence(stands_for(inner) if isinstance(inner, Lowerable) else inner, steps)
        return _with_mark(value, part) if isinstance(part, bytes) else part
    return MISSING


def _part_of_tensor(tensor: Any, shape: tuple[int, ...], steps: Steps) -> Any:
    step = steps[-1]
    structure = bare(tensor)
    if name_of(structure) == named.STRUCTURED and attributes(structure).get("scalar") and type(step) is int:
        return step_into(tensor, (*steps[:-1], _part_of_sequence(list(content(structure)), steps)))
    index = step if isinstance(step, tuple) else (step,)
    if any(part is None or isinstance(part, bool | tuple) for part in index):
        raise ValueError(f"{format_path(steps)}: a tensor's index can have only ints, slices and ...")
    try:
        return indexed(tensor, index)
    except IndexError:
        raise no_such_step(steps, f"its shape is {list(shape)}") from None


def _part_of_sequence(sequence: Any, steps: Steps) -> Any:
    try:
        return sequence[steps[-1]]
    except (IndexError, TypeError):
        shown = f"it has {len(sequence)} fields" if isinstance(sequence, list) else f"it is {brief(sequence)}"
        raise no_such_step(steps, shown) from None


def _stored_range(numbers: range) -> Named:
    return Named(named.RANGE, {"start": numbers.start, "stop": numbers.stop, "step": numbers.step})


def _with_mark(whole: Any, part: Any) -> Any:
    """A slice of a `torch.Size` or of a `bytearray` is one too."""
    return Named(named.CONTAINER, (part, attributes(whole))) if name_of(whole) == named.CONTAINER else part


def _each(value: Any, step: Any) -> Iterator[tuple[Any, Any]] | None:
    """Return the keys and the values that a wildcard leads to, or None if it does not apply."""
    if step is EACH and (shape_of(value) or name_of(bare(value)) == named.RANGE):
        count = _row_count(value)
        return enumerate(rows_of(value) if shape_of(value) else as_python(value) if count else ())
    children = children_of(value)
    keys = children.keys_for(step) if children else None
    return None if children is None or keys is None else ((key, children[key]) for key in keys)


def _row_count(value: Any) -> int:
    """Count the rows of a tensor or the items of a range. A few bytes can claim any number of those."""
    if shape := shape_of(value):
        count = shape[0]
    else:
        numbers = as_python(value)
        count = len(numbers[: _MOST_WITHOUT_DATA + 1]) if isinstance(numbers, range) else 0
    if count > _MOST_WITHOUT_DATA and not bytes_in(value):
        raise ValueError(f"[*] goes through at most {_MOST_WITHOUT_DATA} items of a range, or empty rows")
    return count


def _found(value: Any, steps: Steps, taken: int) -> list[tuple[Steps, Any]]:
    try:
        return [(steps, follow(value, steps, taken))]
    except PathError:
        return []


def _with_key(steps: Steps, depth: int, key: Any) -> Steps:
    return (*steps[:depth], key, *steps[depth + 1 :])


def _shown(value: Any) -> str:
    if isinstance(value, Named):
        return f"an {value.name}"
    return found_text(value) if is_tensor(value) else brief(value)
