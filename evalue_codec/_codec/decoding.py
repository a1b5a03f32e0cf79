"""The hooks that finish a decoded value. They convert its tensors, rebuild names and check its type."""

from collections.abc import Callable, Sequence
from typing import Any

from .._engine import Naming
from .._format import named
from .._format.engine import Decoding, Lowerable, Wrap, stands_for
from .._format.errors import DecodeError, leave_item, leave_named
from .._format.limits import DEFAULT_LIMITS, NO_LIMITS, Limits
from .._format.named import MADE_OF_TENSORS, Named
from .._format.reading import NameContext, is_list_of
from .._format.sparse import Scans
from .frameworks import wrap_for
from .lowering import lowerer
from .name_reader import NameReader
from .registry import DEFAULT_REGISTRY, Registry
from .spec_names import BASIC_READERS, LITERAL_NAMES, read_spec_name


def decoding_for(
    framework: str = "numpy",
    limits: Limits | None = None,
    registry: Registry | None = None,
    type: Any = None,
    *,
    keep_tags: bool = False,
    wrap: Wrap | None = None,
) -> Decoding:
    """The hooks for a user's options. `wrap` makes tensors in place of the framework's own."""
    limits = DEFAULT_LIMITS if limits is None else limits
    registry = DEFAULT_REGISTRY if registry is None else registry
    read = NameReader(framework, limits, registry)
    wrap = wrap or wrap_for(framework)
    check, guide = (None, None) if type is None else _checks_for(type, registry)
    return Decoding(
        limits.max_depth, limits.max_keys, wrap, read, LITERAL_NAMES, keep_tags, check, guide, limits
    )


def _checks_for(annotation: Any, registry: Registry) -> tuple[Any, Any]:
    from .typed import check_for

    return check_for(annotation, registry, lowerer(registry))


def deferring(
    decoding: Decoding, wrap: Wrap | None, *, read_now: frozenset[str], rebuilds: bool = True
) -> Decoding:
    """`decoding`, with stand-ins for tensors, so that what needs real ones stays a `Named`.

    That is every registered type, and each name in `MADE_OF_TENSORS` but those of `read_now`.
    Without `rebuilds`, it is also every name but those of numbers, dicts and strings.
    """
    skipped = MADE_OF_TENSORS - read_now
    return decoding._replace(
        wrap=wrap,
        named=_Deferring(decoding.named, skipped, rebuilds),
        literal_names=LITERAL_NAMES - skipped - {named.TENSOR},
        check=None,
        guide=None,
    )


class _Deferring(Naming):
    """The `named` hook of `deferring`."""

    def __init__(
        self, read: Callable[[str, Any, Scans], Any], skipped: frozenset[str], rebuilds: bool
    ) -> None:
        super().__init__(
            rebuilds=rebuilds and getattr(read, "rebuilds", False), reads_marks=False, guides=None
        )
        self._read = read
        self._skipped = skipped
        self._reads_all = rebuilds

    def __call__(self, name: str, value: Any, scans: Scans) -> Any:
        is_read = name.startswith("ev.") if self._reads_all else name in BASIC_READERS
        if name == named.MAP:
            value = _with_keys_read(value)
        return self._read(name, value, scans) if is_read and name not in self._skipped else Named(name, value)


def _with_keys_read(pairs: Any) -> Any:
    """A map's key may be Bytes that are still in their blob, and a dict cannot be built without them."""

    def read(key: Any) -> Any:
        if type(key) is tuple:
            return tuple(map(read, key))
        return stands_for(key) if isinstance(key, Lowerable) else key

    if not (is_list_of(pairs, tuple) and all(len(pair) == 2 for pair in pairs)):
        return pairs  # which is refused next
    return [(read(key), item) for key, item in pairs]


def finished(part: Any, decoding: Decoding, read_leaf: Callable[[Any, Wrap | None], Any]) -> Any:
    """Rebuild the names that `deferring` has left, as an engine would. `read_leaf` makes the tensors."""
    return _Finishing(decoding, read_leaf).visit(part, False)


class _Finishing:
    """One walk of `finished`. An error gets the path that an engine would give it."""

    def __init__(self, decoding: Decoding, read_leaf: Callable[[Any, Wrap | None], Any]) -> None:
        self._decoding = decoding
        self._read_leaf = read_leaf
        self._scans = Scans()

    def visit(self, node: Any, literal: bool) -> Any:
        if isinstance(node, Named):
            return self._named(node, literal)
        if type(node) is dict:
            return self._entries(node, literal)
        if type(node) in (list, tuple):
            return type(node)(self._items(node, literal))
        return self._read_leaf(node, None if literal else self._decoding.wrap)

    def _named(self, node: Named, literal: bool) -> Any:
        try:
            inner = self.visit(node.value, literal or node.name in self._decoding.literal_names)
        except DecodeError as error:
            leave_named(error, node.name)
            raise
        return Named(node.name, inner) if literal else self._decoding.named(node.name, inner, self._scans)

    def _entries(self, node: dict[Any, Any], literal: bool) -> dict[Any, Any]:
        entries = {}
        for key, item in node.items():
            try:
                entries[key] = self.visit(item, literal)
            except DecodeError as error:
                leave_item(error, key)
                raise
        return entries

    def _items(self, node: Sequence[Any], literal: bool) -> list[Any]:
        items: list[Any] = []
        try:
            for item in node:
                items.append(self.visit(item, literal))
        except DecodeError as error:
            leave_item(error, len(items), *items[:1])
            raise
        return items


def structure_only(limits: Limits) -> Decoding:
    """Hooks for a walk over a value's bytes that needs neither its tensors nor what its names mean."""
    return Decoding(
        limits.max_depth, limits.max_keys, _nothing, _nothing, frozenset(), False, None, None, limits
    )


def rebuilt(value: Named) -> Any:
    """The object for one of the spec's names that `NO_NAMES` has left, for a format that can hold it."""
    return read_spec_name(value.name, value.value, NameContext(NO_LIMITS, Scans()))


def _nothing(*arguments: Any) -> None:
    return None
