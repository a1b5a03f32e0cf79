"""Turns a stored value into a Python value that compares as the loaded one does, and reads no large tensor.

Numbers become Python's own, so they compare exactly. A registered class stays what is stored for it.
"""

import collections
import datetime
from collections.abc import Hashable, Iterable
from typing import Any, NoReturn

import numpy as np

from .._codec.decoding import rebuilt
from .._codec.sparse_tensor import SparseTensor
from .._format import named
from .._format.engine import Lowerable, stands_for
from .._format.errors import found_text
from .._format.iso_times import from_iso
from .._format.named import Named, is_map_key
from .._format.reading import is_list_of
from .._helpers.frozen import Frozen
from .._values.arrays import widened
from .._values.tree import attributes, content
from .names import bare, name_of
from .tensors import TIMES, is_tensor, shape_of

SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
SETS = frozenset({named.SET, named.FROZENSET})
NAMESPACES = frozenset({named.NAMESPACE, named.SIMPLE_NAMESPACE})
_REBUILT_AS_STORED = frozenset(
    {named.DATE, named.TIME, named.DATETIME, named.TIMEDELTA, named.UUID, named.DECIMAL, named.PATH}
    | {named.RANGE, named.DTYPE, named.SCALAR_TYPE}
)


class Unbuilt:
    """Stands for a value that is not compared whole, such as a tensor or an image."""

    def __init__(self, stored: Any) -> None:
        self.stored = stored

    def __repr__(self) -> str:
        shape = shape_of(self.stored)
        if not isinstance(self.stored, Named):
            return found_text(self.stored)
        return self.stored.name + ("" if shape is None else f"[{','.join(map(str, shape))}]")

    def refuse(self, other: object = None) -> NoReturn:
        is_indexed = shape_of(self.stored) is not None
        advice = "an index, [*], min(), max() or mean()" if is_indexed else "a path into it"
        raise TypeError(f"cannot compare all of {self}; give {advice}")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = refuse


class Position(Frozen):
    """The step to an item of a set, or to a key that has no hash. Only `[*]` leads there, so it prints so."""

    number: int

    def __init__(self, number: int) -> None:
        vars(self).update(number=number)

    def __repr__(self) -> str:
        return "*"


def as_python(stored: Any) -> Any:
    """Build the Python value for a stored one. A value that is built already stays as it is."""
    if type(stored) in SCALARS:
        return stored
    value = bare(stored)
    if isinstance(value, Named):
        return _object_for(value)
    if type(value) in (list, tuple):
        return value if SCALARS.issuperset(map(type, value)) else type(value)(map(as_python, value))
    if type(value) is dict:
        return {key: as_python(item) for key, item in value.items()}
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if is_tensor(value) or isinstance(value, np.generic):
        return Unbuilt(value) if value.ndim else widened(np.asarray(value)).tolist()
    if isinstance(value, SparseTensor):
        return Unbuilt(value)
    return stands_for(value) if isinstance(value, Lowerable) else value


def pairs_of(value: Any) -> list[tuple[Any, Any]] | None:
    """Return the keys and values of a dict that is stored as pairs, or None for any other value."""
    if name_of(value) != named.DICT or not is_list_of(value.value, tuple):
        return None
    pairs: list[tuple[Any, Any]] = value.value
    return pairs if all(len(pair) == 2 for pair in pairs) else None


def built_keys(stored_keys: Iterable[Any]) -> list[Hashable]:
    """Build the keys of such a dict. A key that has no hash, or is not unique, becomes its position.

    A registered Enum's member is built as its value, so a plain key that equals it has priority.
    """
    stored_keys = list(stored_keys)
    taken = {key for key in stored_keys if is_map_key(key)}
    keys: list[Hashable] = []
    for number, stored in enumerate(stored_keys):
        key = as_python(stored)
        if not is_map_key(stored):
            key = key if has_hash(key) and key not in taken else Position(number)
            taken.add(key)
        keys.append(key)
    return keys


def has_hash(value: Any) -> bool:
    try:
        hash(value)
    except (TypeError, ValueError):  # numpy raises the second for a duration without a unit
        return False
    return True


def _object_for(value: Named) -> Any:
    inner = content(value)
    has_no_zone = value.name == named.DATETIME and attributes(value).get("zone", "") is None
    if has_no_zone and type(inner) is str and (moment := from_iso(datetime.datetime, inner)):
        return moment  # `rebuilt` takes much longer
    if value.name in _REBUILT_AS_STORED or (value.name in TIMES and shape_of(value) == ()):
        built = rebuilt(value)
        if isinstance(built, np.ndarray):
            return built[()]
        if isinstance(built, type):  # such as np.float32, which equals its dtype
            return np.dtype(built)
        return Unbuilt(value) if isinstance(built, Named) else built
    if type(inner) is str:  # such as a torch dtype or a device, which equals only its like
        return value
    if value.name in NAMESPACES | {named.SLICE}:
        return rebuilt(Named(value.name, as_python(inner)))
    return _container_for(value, inner)


def _container_for(value: Named, inner: Any) -> Any:
    if (pairs := pairs_of(value)) is not None:
        keys = built_keys(key for key, _ in pairs)
        return {key: as_python(item) for key, (_, item) in zip(keys, pairs, strict=True)}
    if value.name == named.DEQUE and type(inner) is list:
        return collections.deque(as_python(inner))
    if value.name in SETS and type(inner) is list and all(map(has_hash, items := as_python(inner))):
        return frozenset(items)
    return Unbuilt(value)
