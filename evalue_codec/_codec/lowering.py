"""What the encoder takes: any supported object, turned into something that an engine knows."""

import collections
import enum
import functools
import io
import sys
from abc import get_cache_token
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from typing import Any

import numpy as np

from .._engine import Lowering
from .._format import named
from .._format.engine import Lower, Lowerable, Tagged, stands_for, under
from .._format.errors import DecodeError, EncodeError
from .._format.limits import NO_LIMITS
from .._format.named import Named
from .._format.reading import NameContext
from .._format.sparse import Scans
from .._integrations import omegaconf
from . import names
from .classes import (
    SERIALIZER,
    field_names,
    is_pydantic_class,
    is_subclass,
    plain_form,
    type_name,
    versions_of,
)
from .lowering_arrays import array_handler, lower_array, lower_array_like, refusal
from .registry import DEFAULT_REGISTRY, Entry, Registry, Restore
from .shortcuts import with_shortcut
from .spec_names import read_spec_name

Handler = Callable[[Any], Any]

_KNOWN_TO_ENGINES = (type(None), bool, float, str, bytes, tuple, list, Tagged)
_BUILT_IN_BASES = (
    dict,
    list,
    tuple,
    set,
    frozenset,
    collections.deque,
    str,
    bytes,
    bytearray,
    int,
    float,
    complex,
)


def lowerer(registry: Registry | None) -> "Lowerer":
    registry = DEFAULT_REGISTRY if registry is None else registry
    hook: Lowerer = registry._lowerer or Lowerer(registry)
    registry._lowerer = hook
    return hook


class Lowerer(Lowering):
    """The `lower` hook that an engine calls for whatever it does not know. How is worked out once a class."""

    __slots__ = ("_registry",)

    def __init__(self, registry: Registry) -> None:
        super().__init__(registry._shortcuts)
        self._registry = registry

    def __reduce__(self) -> tuple[object, ...]:
        return Lowerer, (self._registry,)

    def __call__(self, value: Any, inner: Lower | None = None) -> Any:
        """`inner` is what a set's items are to be lowered with."""
        kind = type(value)
        registry = self._registry
        if registry._abc_token != get_cache_token():
            registry._refresh()
        try:
            handler: Any = registry._handlers.get(kind) or self._new_handler(kind)
            return _lower_set(value, inner or self) if handler is _lower_set else handler(value)
        except (EncodeError, DecodeError, MemoryError, OSError):  # the last three come from lazy values
            raise
        except Exception as error:
            raise EncodeError(f"cannot encode {type_name(kind)}: {type(error).__name__}: {error}") from error

    def _new_handler(self, kind: type) -> Handler:
        registry = self._registry
        registry._refresh()
        handler = with_shortcut(kind, self._handler_for(kind), registry)
        if is_pydantic_class(kind):
            handler = self._until_rebuilt(kind, handler)
        registry._handlers[kind] = handler
        return handler

    def _until_rebuilt(self, kind: type, handler: Handler) -> Handler:
        """Wrap the handler of a pydantic class, which may hide other fields after `model_rebuild`."""
        serializer = getattr(kind, SERIALIZER)

        def lower_model(model: object) -> Any:
            if getattr(kind, SERIALIZER) is serializer:
                return handler(model)
            self._registry._forget()
            return self(model)

        return lower_model

    def restore_for(self, kind: type) -> Restore:
        """Return the function that builds an instance of a class with fields from its plain value."""
        from .typed import check_for  # which is slow to import, and which most programs never need

        return check_for(kind, self._registry, self, restoring=True)[0]

    def _handler_for(self, kind: type) -> Any:
        if kind in _KNOWN_TO_ENGINES:
            return lambda value: value
        if own := {
            int: names.lower_int,
            dict: self._lower_mapping,
            np.ndarray: lower_array,
            Named: self._lower_named,
        }.get(kind):
            return own
        if issubclass(kind, Lowerable):
            return lambda value: self(stands_for(value))
        if entry := self._registry._entry_for(kind):
            return self._registered_handler(kind, entry)
        if handler := array_handler(kind):
            return handler
        if omegaconf.is_container(kind):
            return lambda config: self(omegaconf.unresolved(config))
        has_fields = field_names(kind) is not None and not issubclass(kind, enum.Enum)
        if has_fields:
            return self._mapping_handler(kind) or self._object_handler(kind, None)
        handler = self._mapping_handler(kind) or _container_handler(kind) or self._other_handler(kind)
        if issubclass(kind, _BUILT_IN_BASES) and not issubclass(kind, enum.Enum):
            from .other_state import refusing_attributes

            lower = functools.partial(_lower_set, lower=self) if handler is _lower_set else handler
            return refusing_attributes(kind, lower) or handler
        return handler

    def _registered_handler(self, kind: type, entry: Entry) -> Handler:
        form = entry.encode or self._object_handler(kind, entry.name)
        return lambda value: under(entry.name, form(value))

    def _object_handler(self, kind: type, name: str | None) -> Handler:
        from .lowering_objects import object_handler

        return object_handler(kind, name, self._registry, self, lambda: self.restore_for(kind))

    def _mapping_handler(self, kind: type) -> Handler | None:
        if kind is collections.Counter:
            return lambda counts: under(named.COUNTER, self._lower_mapping(counts))
        if not issubclass(kind, Mapping) or _withholds_fields(kind):
            return None
        lower = self._lower_state_dict if issubclass(kind, collections.OrderedDict) else self._lower_mapping
        if field_names(kind) is None:
            return lower
        from .other_state import require_only_items

        def lower_checked(mapping: Any) -> Any:
            require_only_items(mapping, self)
            return lower(mapping)

        return lower_checked

    def _other_handler(self, kind: type) -> Handler:
        for base, as_base in names.AS_BASE.items():
            if issubclass(kind, base):
                return (lambda number: names.lower_int(int.__int__(number))) if base is int else as_base
        if issubclass(kind, complex):
            return names.lower_complex
        if issubclass(kind, bytearray | memoryview):
            return _lower_buffer
        if plain_form(kind):
            form = self._object_handler(kind, None)
            return lambda value: self(form(value))
        if hasattr(kind, "columns"):
            return refusal("its column names would be lost; store a dict of arrays")
        if hasattr(kind, "__array__") or hasattr(kind, "__dlpack__"):
            return lambda value: lower_array_like(value, self)
        return _everyday_handler(kind)

    def _lower_mapping(self, mapping: Any) -> Any:
        return names.lower_entries(mapping.items(), self._keeps_its_class)

    def _keeps_its_class(self, key: Any) -> bool:
        entry = self._registry._entry_for(type(key))
        return entry is not None and entry.encode is None

    def _lower_state_dict(self, mapping: Any) -> Any:
        """torch takes a module without `_metadata` to be of version 1, so only any other needs to be kept."""
        metadata = versions_of(mapping)
        entries = self._lower_mapping(mapping)
        if not isinstance(metadata, Mapping) or all(entry == {"version": 1} for entry in metadata.values()):
            return entries
        return under(named.STATE_DICT, (entries, {"metadata": dict(metadata)}))

    def _lower_named(self, value: Named) -> Any:
        """Lower a `Named`. If the spec has its name, it is read first, so nothing malformed is written."""
        if not isinstance(value.name, str):
            raise EncodeError(f"the name of a Named must be a str, not {type(value.name).__name__}")
        name = str.__str__(value.name)
        if not name.startswith("ev."):
            return under(name, value.value)
        try:
            meant = read_spec_name(name, value.value, NameContext(NO_LIMITS, Scans(), rebuilds=False))
        except DecodeError as error:
            if error.record is not None:  # from reading a lazy tensor
                raise
            raise EncodeError(error.reason) from None
        return under(name, value.value) if isinstance(meant, Named) else self(meant)


def _withholds_fields(kind: type) -> bool:
    """Whether it is a model whose items, if it is a mapping too, would give away what it hides."""
    if not is_pydantic_class(kind):
        return False
    from .stored_forms import withholds_fields

    return withholds_fields(kind)


def _container_handler(kind: type) -> Any:
    if issubclass(kind, tuple):
        return tuple
    if issubclass(kind, list):
        return list
    return _lower_set if issubclass(kind, set | frozenset) else None


def _lower_set(items: Any, lower: Any) -> Any:
    from .everyday.containers import lower_set

    return lower_set(items, lower)


def _lower_buffer(buffer: Any) -> bytes:
    view = memoryview(buffer)
    if view.format not in ("B", "c") or view.ndim != 1:
        raise EncodeError("cannot encode a memoryview that is not of plain bytes; use numpy.asarray() on it")
    return view.tobytes()


def _everyday_handler(kind: type) -> Handler:
    from .everyday import LOWERINGS

    if kind.__module__ == "pydantic.networks" or is_subclass(kind, "pydantic_core", "Url"):
        return str  # a URL, which a model parses again
    return next((lower for base, lower in LOWERINGS.items() if is_subclass(kind, *base)), _lower_unknown)


def _lower_unknown(value: Any) -> Any:
    if isinstance(value, type) and issubclass(value, np.generic):
        from .everyday.arrays import lower_scalar_type

        return lower_scalar_type(value)
    if "jax" in sys.modules:
        from .._integrations import jax

        if jax.is_node(value) and not callable(value):
            return jax.lower_node(value)
    if isinstance(value, type):
        raise EncodeError(f"cannot encode the class {type_name(value)}; store its name")
    raise EncodeError(f"cannot encode {type_name(type(value))}; {_advice_for(value)} or register the type")


def _advice_for(value: Any) -> str:
    if hasattr(value, "state_dict"):
        return "store its state_dict(),"
    if hasattr(value, "getvalue"):
        return "store its getvalue(),"
    if isinstance(value, io.IOBase):
        return "store what read() gives,"
    if hasattr(value, "to_dict"):
        return "store its to_dict(),"
    is_only_items = isinstance(value, Iterator | MappingView | Sequence)
    return "convert it to a list" if is_only_items else "convert it"
