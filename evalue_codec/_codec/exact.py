"""`exact=True`: a value with a mark on each part that would otherwise come back as another type."""

import collections
import datetime
import enum
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._engine import Lowering
from .._format import faults, named
from .._format.dtypes import code_of
from .._format.engine import Lowerable, Tagged, stands_for, under
from .._format.errors import EncodeError, leave_item, leave_named
from .._format.limits import MAX_DEPTH
from .._format.named import Named
from .._format.tags import Tag
from . import names
from .classes import is_jax_array, type_name, versions_of
from .everyday import marks
from .exact_shortcuts import exact_shortcut_for, is_exact_zone
from .lost_classes import require_own_class
from .lowering import lowerer
from .registry import DEFAULT_REGISTRY, Entry, Registry
from .restoring import restore_for
from .spec_names import LITERAL_NAMES
from .stored_forms import require_unmasked

_SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
_COME_BACK = {
    named.SET: {"builtins.set"},
    named.FROZENSET: {"builtins.frozenset"},
    named.DEQUE: {"collections.deque"},
    named.COUNTER: {"collections.Counter"},
    named.RANGE: {"builtins.range"},
    named.SLICE: {"builtins.slice"},
    named.NAMESPACE: {"argparse.Namespace"},
    named.SIMPLE_NAMESPACE: {"types.SimpleNamespace"},
    named.DATE: {"datetime.date"},
    named.TIME: {"datetime.time"},
    named.DATETIME: {"datetime.datetime"},
    named.TIMEDELTA: {"datetime.timedelta"},
    named.UUID: {"uuid.UUID"},
    named.DECIMAL: {"decimal.Decimal"},
    named.PATH: {f"pathlib.{pure}{system}Path" for pure in ("", "Pure") for system in ("Posix", "Windows")},
    named.IMAGE: {"PIL.Image.Image"},
}
"""The classes that each of these names is rebuilt as. Any other name takes no subclass at all."""
_HOLD_VALUES = (named.DEQUE, named.COUNTER, named.SLICE, named.NAMESPACE, named.SIMPLE_NAMESPACE)
_NEVER_MARKED = (named.RANGE, named.PATH, named.DTYPE, named.TORCH_DTYPE, named.DEVICE, named.NUMPY_RANDOM)
"""If one value of a class is stored under such a name, every other is too, or is refused by `lower`."""


def exact_lowerer(registry: Registry | None) -> "Marker":
    """Return the `lower` hook for `exact=True`."""
    registry = DEFAULT_REGISTRY if registry is None else registry
    hook: Marker = registry._exact_lowerer or Marker(registry)
    registry._exact_lowerer = hook
    return hook


class Marker(Lowering):
    """The `lower` hook for `exact=True`. It gives the core a shortcut for each class that it has accepted."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._lower = lowerer(registry)
        super().__init__(registry._exact_shortcuts, self._lower)

    def __reduce__(self) -> tuple[object, ...]:
        return Marker, (self._registry,)

    def __call__(self, value: Any) -> Any:
        """Lower what the core's shortcuts have left of a value, which needs no mark."""
        return self._lower(value)

    def mark(self, value: Any, depth: int = 0) -> Any:
        """What to encode in its place, which is the value itself if it needs no mark. Or an `EncodeError`."""
        kind = type(value)
        if kind in _SCALARS or kind in self._registry._unmarked:
            return value
        if depth > MAX_DEPTH:
            raise faults.too_deep_to_encode()
        if kind is tuple or kind is list:
            return value if _SCALARS.issuperset(map(type, value)) else self._items(value, depth + 1)
        if kind is dict:
            return self._entries(value, depth + 1)
        if kind is Named:
            is_literal = value.name in LITERAL_NAMES  # whose tensors are numpy's in any framework
            return value if is_literal else Named(value.name, self.mark(value.value, depth + 1))
        if kind is Tagged:
            return self._under_name(value, depth) if value.tag is Tag.NAMED else value
        if isinstance(value, Lowerable):
            return self.mark(stands_for(value), depth)
        marked = self._object(value, depth)
        if self.shortcuts.get(kind) is None and (shortcut := exact_shortcut_for(value, self._registry)):
            self.shortcuts.add(kind, shortcut)
        return marked

    def _object(self, value: Any, depth: int) -> Any:
        if type(value) is np.ndarray:
            return self._array(value)
        if entry := self._registry._entry_for(type(value)):
            return self._registered(value, entry, depth)
        return self._container(value, depth) or self._other(value, depth)

    def _items(self, items: Any, depth: int) -> Any:
        marked: list[Any] = []
        try:
            for item in items:
                marked.append(self.mark(item, depth))
        except EncodeError as error:
            leave_item(error, len(marked), items[0])
            raise
        is_same = all(map(operator.is_, marked, items))
        return items if is_same else type(items)(marked)

    def _entries(self, entries: Any, depth: int) -> dict[Any, Any]:
        marked = {}
        for key, item in entries.items():
            try:
                if type(key) is not str:
                    self._require_as_they_are([key], depth)
                marked[key] = item if type(item) in _SCALARS else self.mark(item, depth)
            except EncodeError as error:
                leave_item(error, key)
                raise
        return marked

    def _require_as_they_are(self, keys: Iterable[Any], depth: int) -> None:
        """Keys and a set's items can have no mark, and a numpy scalar among them becomes a built-in one."""
        for key in keys:
            if type(key) is tuple:
                self._require_as_they_are(key, depth + 1)
            elif isinstance(key, np.generic) or (self.mark(key, depth) is not key and not self._is_own(key)):
                raise _refusal(key, "convert it, since it is a key or in a set")

    def _is_own(self, key: Any) -> bool:
        entry = self._registry._entry_for(type(key))
        return entry is not None and (
            entry.encode is None or not isinstance(key, (*_SCALARS, tuple, enum.Enum))
        )

    def _array(self, array: Any) -> Any:
        dtype = array.dtype
        is_numbers = code_of(dtype) is not None
        if is_numbers and dtype.isnative:
            return marks.tensor_mark(array, marks.NDARRAY)
        if is_numbers:
            return marks.tensor_mark(array, marks.NDARRAY, dtype=dtype.str)
        if dtype.kind in "USO":
            self._require_plain_items(array)
            return marks.tensor_mark(names.lower_strings(array), marks.NDARRAY, dtype=dtype.str)
        if not dtype.isnative or hasattr(dtype, "na_object"):
            raise _refusal(array, f"convert its dtype, {dtype}")
        return array

    def _require_plain_items(self, array: Any) -> None:
        for item in array.flat if array.dtype.kind == "O" else ():
            if type(item) not in (str, bytes):
                raise _refusal(item, "an array of objects can hold only str or bytes")

    def _registered(self, value: Any, entry: Entry, depth: int) -> Any:
        lowered = self._lower(value)
        marked = self._under_name(lowered, depth)
        name, fields = lowered.payload
        require_own_class(value, entry, fields)
        if entry.encode is None:
            require_unmasked(value, self._lower, "it would not come back as it is")
        if isinstance(fields, dict | tuple) and (restore := restore_for(self._registry, name)):
            _require_as_annotated(value, fields, restore)
        return marked

    def _under_name(self, lowered: Tagged, depth: int) -> Tagged:
        name, inner = lowered.payload
        try:
            return under(name, self.mark(inner, depth + 1))
        except EncodeError as error:
            leave_named(error, name)
            raise

    def _container(self, value: Any, depth: int) -> Tagged | None:
        kind = type(value)
        if kind is collections.OrderedDict and (versions := versions_of(value)) is not None:
            return under(named.STATE_DICT, (self._entries(value, depth + 2), {"metadata": dict(versions)}))
        if (name := marks.container_name(value)) is None:
            return None
        is_mapping = isinstance(value, dict)
        return marks.container_mark(
            self._entries(value, depth + 2) if is_mapping else self._lower(value), name
        )

    def _other(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind in (np.str_, np.bytes_):
            array = np.asarray(value)
            if len(array.item()) != len(value):
                raise _refusal(value, "it ends in a NUL, which numpy drops, so convert it to str or bytes")
            return marks.tensor_mark(names.lower_strings(array), marks.SCALAR, dtype=array.dtype.str)
        lowered = self._lower(value)
        name = lowered.payload[0] if type(lowered) is Tagged else None
        class_name = marks.JAX_ARRAY if is_jax_array(value) else marks.class_name(kind)
        if class_name in marks.TENSOR_CLASSES and name in (None, named.SPARSE):
            return marks.tensor_mark(
                lowered, class_name, requires_grad=getattr(value, "requires_grad", False)
            )
        if name is None or not name.startswith("ev.") or not _is_rebuilt_as(name, kind):
            raise _refusal(value, _advice_for(value))
        if isinstance(value, datetime.datetime | datetime.time) and not is_exact_zone(value.tzinfo):
            raise _refusal(value.tzinfo, "use zoneinfo.ZoneInfo")
        if name in (named.SET, named.FROZENSET):
            self._require_as_they_are(value, depth + 1)
        if name == named.COUNTER:
            return under(name, self._entries(value, depth + 2))
        if name in _NEVER_MARKED:
            self._registry._unmarked.add(kind)
        return self._under_name(lowered, depth) if name in _HOLD_VALUES else value


def _require_as_annotated(value: Any, fields: Any, restore: Any) -> None:
    """Loading converts a field to its annotation where it can, as it does an int in a field for a float."""
    from .typed.parts import check_inside

    for key, item in fields.items() if isinstance(fields, dict) else enumerate(fields):
        check = check_inside(restore, fields, key)
        if check and not _has_same_types(check(item), item):
            error = _refusal(item, f"{type_name(type(value))} annotates that field as another")
            leave_item(error, key)
            raise error


def _has_same_types(first: Any, second: Any) -> bool:
    if first is second or type(first) is not type(second):
        return first is second
    if isinstance(first, dict):
        return _has_same_types(list(first.items()), list(second.items()))
    if isinstance(first, list | tuple | collections.deque | set | frozenset):
        return len(first) == len(second) and all(map(_has_same_types, first, second))
    return True


def _is_rebuilt_as(name: str, kind: type) -> bool:
    if name in _COME_BACK:
        return marks.class_name(kind) in _COME_BACK[name]
    is_librarys_own = kind.__module__.partition(".")[0] in (
        "builtins",
        "random",
        "numpy",
        "ml_dtypes",
        "torch",
    )
    is_array_subclass = issubclass(kind, np.ndarray) or kind is np.record
    return is_librarys_own and not is_array_subclass and name not in (named.MAP, named.DICT, named.BIGINT)


def _advice_for(value: Any) -> str:
    if hasattr(value, "getbands"):
        return "store its copy(), which is a plain Image"
    return "convert it, or register the type"


def _refusal(value: Any, advice: str) -> EncodeError:
    return EncodeError(f"{type_name(type(value))} would not come back as the type that it is; {advice}")
