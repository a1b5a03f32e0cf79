"""What lies one step inside a stored value. This is the only module that knows how containers are stored."""

import fnmatch
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._codec.sparse_tensor import SparseTensor
from .._format import named
from .._format.named import Named, is_map_key
from .._format.paths import EACH, Steps, format_path, is_one_place
from .._values.tree import MISSING, content, sparse_fields
from .loaded import NAMESPACES, SETS, Position, built_keys, pairs_of
from .names import bare, is_users_name
from .tensors import columns_of, shape_of

_KEYS_SHOWN = 8


class Entries:
    """The values of a dict or a namespace, by key."""

    def __init__(self, values: dict[Any, Any]) -> None:
        self.values = values

    def __getitem__(self, key: Any) -> Any:
        return self.values[key]

    def steps(self) -> Iterable[Any]:
        return self.values

    def key_for(self, step: Any) -> Any:
        """Return the one key that a step leads to, or `MISSING`."""
        if type(step) in (str, int) or not is_one_place(step):
            return step if is_one_place(step) and step in self.values else MISSING
        if step in self.values:
            return step
        printed = format_path([step])  # of a NaN, which equals nothing, or of a key that is no literal
        others = (key for key in self.values if type(key) not in (str, int))
        return next((key for key in others if format_path([key]) == printed), MISSING)

    def keys_for(self, step: Any) -> list[Any] | None:
        """Return the keys that a wildcard leads to, or None if the step leads to at most one key."""
        if step is EACH:
            return list(self.values)
        if not is_pattern(step) or step in self.values:
            return None
        matches = _matcher(step)
        return [key for key in self.values if isinstance(key, str) and matches(key)] or None

    def holding(self, values: dict[Any, Any]) -> Any:
        """Return a plain container of this sort that has these values, under some of its keys."""
        return values

    def listed(self) -> str:
        """List the first keys, for a message."""
        shown = ", ".join(format_path([key]) for key in itertools.islice(self.values, _KEYS_SHOWN))
        return (shown or "no keys") + (", …" if len(self.values) > _KEYS_SHOWN else "")

    def summary(self) -> str:
        """Say what there is, for the error of a step that leads nowhere."""
        return f"it has {self.listed()}"


class Pairs(Entries):
    """The values of a dict that is stored as pairs, because one of its keys is a date or the like."""

    def __init__(self, pairs: list[tuple[Any, Any]]) -> None:
        keys = built_keys(key for key, _ in pairs)
        super().__init__({key: item for key, (_, item) in zip(keys, pairs, strict=True)})
        self.stored_keys = {key: stored for key, (stored, _) in zip(keys, pairs, strict=True)}

    def holding(self, values: dict[Any, Any]) -> Any:
        pairs = [(self.stored_keys[key], item) for key, item in values.items()]
        return dict(pairs) if all(is_map_key(key) for key, _ in pairs) else Named(named.DICT, pairs)


class Fields(Entries):
    """The stored fields of an object that is no container, such as an image's `pixels`."""

    def keys_for(self, step: Any) -> list[Any] | None:
        return None


class Items:
    """The items of a list, a tuple or a deque, by index."""

    def __init__(self, values: list[Any] | tuple[Any, ...], *, takes_slices: bool = True) -> None:
        self.values = values
        self.takes_slices = takes_slices

    def __getitem__(self, key: Any) -> Any:
        return self.values[key]

    def steps(self) -> Iterable[Any]:
        return range(len(self.values))

    def key_for(self, step: Any) -> Any:
        count = len(self.values)
        return step % count if isinstance(step, int) and -count <= step < count else MISSING

    def keys_for(self, step: Any) -> list[Any] | None:
        return list(self.steps()) if step is EACH else None

    def holding(self, values: dict[Any, Any]) -> Any:
        items = [values[key] for key in sorted(values)]
        return tuple(items) if isinstance(self.values, tuple) else items

    def summary(self) -> str:
        return f"its length is {len(self.values)}"


class Members(Items):
    """The items of a set. They have no indices, so only `[*]` leads to them."""

    def __init__(self, values: list[Any]) -> None:
        super().__init__(values, takes_slices=False)

    def __getitem__(self, key: Position) -> Any:
        return self.values[key.number]

    def steps(self) -> Iterable[Any]:
        return map(Position, range(len(self.values)))

    def key_for(self, step: Any) -> Any:
        return step if isinstance(step, Position) else MISSING

    def holding(self, values: dict[Any, Any]) -> Any:
        return list(values.values())

    def summary(self) -> str:
        return "it is a set, which has no indices; [*] gives its items"


class Positional(Items):
    """The fields of a registered namedtuple. Their names are not stored."""

    def key_for(self, step: Any) -> Any:
        if isinstance(step, str):  # which may well be one of its fields, so it must not count as absent
            raise ValueError(
                f"cannot look for {format_path([step])} in a namedtuple, since its fields are stored by "
                "position; give an index such as [0]"
            )
        return super().key_for(step)

    def holding(self, values: dict[Any, Any]) -> Any:
        """The positions become keys, so that no field takes the place of another."""
        return dict(sorted(values.items()))


Children = Entries | Items


def children_of(value: Any) -> Children | None:
    """Return what lies one step inside a value, or None if it has neither keys, items nor fields."""
    if is_users_name(value) and type(value.value) is tuple:
        return Positional(value.value)
    value = bare(value)
    if isinstance(value, dict):
        return Entries(value)
    if isinstance(value, list | tuple):
        return Items(value)
    if isinstance(value, SparseTensor):
        return _sparse_fields(sparse_fields(value))
    return _under_name(value) if isinstance(value, Named) else None


def leaves_of(value: Any, steps: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    """Yield each part of a value that has no children, with the steps that lead to it."""
    if (children := children_of(value)) is None:
        yield steps, value
        return
    for key in children.steps():
        yield from leaves_of(children[key], (*steps, key))


def is_pattern(step: Any) -> bool:
    """Whether a step is text with a `*`, which matches any characters unless a dict has that very key."""
    return type(step) is str and "*" in step


def is_plain_key(step: Any) -> bool:
    """Whether a step into a plain dict is nothing but a look-up of text. Shortcuts take only such steps."""
    return type(step) is str and "*" not in step


def _under_name(value: Named) -> Children | None:
    inner = content(value)
    if (pairs := pairs_of(value)) is not None:
        return Pairs(pairs)
    if type(inner) is list and value.name in SETS:
        return Members(inner)
    if type(inner) is list and value.name == named.DEQUE:
        return Items(inner, takes_slices=False)
    if type(inner) is not dict or value.name == named.DTYPE:
        return None
    if value.name == named.SPARSE:
        return _sparse_fields(inner)
    if value.name == named.STRUCTURED and shape_of(value) is not None:
        return Fields(columns_of(value))
    return Entries(inner) if value.name in NAMESPACES else Fields(inner)


def _sparse_fields(stored: dict[str, Any]) -> Fields:
    """A `SparseTensor` has its shape and its indices as tuples."""
    return Fields({name: tuple(one) if type(one) is list else one for name, one in stored.items()})


@functools.lru_cache(256)
def _matcher(pattern: str) -> Callable[[str], object]:
    """Only `*` is special, since keys often have brackets and question marks."""
    return re.compile(fnmatch.translate(re.sub(r"[?[]", r"[\g<0>]", pattern))).match
