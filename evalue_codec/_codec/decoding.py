"""The hooks that finish a decoded value. They convert its tensors, rebuild names and check its type."""

import functools
import importlib
from collections.abc import Callable
from typing import Any, Literal

from .._engine import Naming
from .._format import named
from .._format.dtypes import Array
from .._format.engine import Decoding, Lowerable, Wrap, stands_for
from .._format.errors import DecodeError, UnsupportedError, ValidationError, cause_text
from .._format.limits import DEFAULT_LIMITS, NO_LIMITS, Limits
from .._format.named import MADE_OF_TENSORS, Named
from .._format.paths import quoted
from .._format.reading import NameContext, is_list_of
from .._format.sparse import Parts, Scans
from .._helpers.extras import require
from .._integrations import transformers
from .classes import is_torch_tensor
from .lowering import lowerer
from .registry import DEFAULT_REGISTRY, Registry
from .restoring import offer_guide, rebuilder_for
from .sparse_tensor import parts_of
from .spec_names import BASIC_READERS, LITERAL_NAMES, read_spec_name

Framework = Literal["numpy", "torch", "jax"]

NO_NAMES = Registry()
"""For tools.

Only numbers, dicts and tensors are rebuilt, and every other name is checked and stays a `Named`. The marks of
`exact=True` are taken off.
"""

AS_STORED = Registry()
"""The same with those marks, for tools that copy values."""

_CONSTANTS: dict[str, dict[str, object]] = {
    name: {} for name in (named.DTYPE, named.SCALAR_TYPE, named.TORCH_DTYPE, named.DEVICE)
}
"""What has been made of each String under these names. The dtype "str" holds memory, so it is left out."""
_MOST_CONSTANTS = 256
_NEED_FINISHING = frozenset({*_CONSTANTS, *named.MARKS, named.SPARSE})
_new_tuple = tuple.__new__  # which takes half the time that a NamedTuple's own `__new__` does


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
    wrap = wrap or _wrap_for(framework)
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
    scans = Scans()

    def visit(node: Any, literal: bool) -> Any:
        if isinstance(node, Named):
            inner = visit(node.value, literal or node.name in decoding.literal_names)
            return Named(node.name, inner) if literal else decoding.named(node.name, inner, scans)
        if type(node) is dict:
            return {key: visit(item, literal) for key, item in node.items()}
        if type(node) in (list, tuple):
            return type(node)(visit(item, literal) for item in node)
        return read_leaf(node, None if literal else decoding.wrap)

    return visit(part, False)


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


@functools.cache
def _wrap_for(framework: str) -> Wrap | None:
    if framework == "numpy":
        return None
    if framework not in ("torch", "jax"):
        raise ValueError(f"framework must be 'numpy', 'torch' or 'jax', not {framework!r}")
    require(framework, f"framework={framework!r}")
    wrap: Wrap = importlib.import_module(f".._integrations.{framework}", __package__).wrap
    return wrap


class NameReader(Naming):
    """The `named` hook for a user's options. It gives the core a guide for each registered name."""

    def __init__(self, framework: str, limits: Limits, registry: Registry) -> None:
        rebuilds = registry is not NO_NAMES and registry is not AS_STORED
        guides = registry._guides if rebuilds or framework == "torch" else None
        super().__init__(
            rebuilds=rebuilds,
            reads_marks=registry is not AS_STORED,
            guides=guides,
            constants=_CONSTANTS if rebuilds else None,
        )
        self.torch_wrap = _as_it_is if registry is NO_NAMES else None
        self._framework = framework
        self._limits = limits
        self._registry = registry

    def __reduce__(self) -> tuple[object, ...]:
        return NameReader, (self._framework, self._limits, self._registry)

    def __call__(self, name: str, value: Any, scans: Scans) -> Any:
        if not name.startswith("ev."):
            return self._read_own_name(name, value)
        result = read_spec_name(name, value, _new_tuple(NameContext, (self._limits, scans, self.rebuilds)))
        return self._finished(name, value, result, scans) if name in _NEED_FINISHING else result

    def _read_own_name(self, name: str, value: Any) -> Any:
        decode = rebuilder_for(self._registry, name)
        if decode:
            offer_guide(self._registry, name, functools.partial(_call_decoder, name))
        elif self._framework == "torch":
            decode = transformers.cache_rebuilder(name)
        return _call_decoder(name, decode, value) if decode else Named(name, value)

    def _finished(self, name: str, value: Any, result: Any, scans: Scans) -> Any:
        is_constant = name in _CONSTANTS and type(value) is str and not isinstance(result, Named)
        if is_constant and value != "str" and len(_CONSTANTS[name]) < _MOST_CONSTANTS:
            _CONSTANTS[name][value] = result
        if name in named.MARKS and self._registry is NO_NAMES:
            return _unmarked(result)
        if name == named.TENSOR and self.torch_wrap is None and is_torch_tensor(result):
            self.torch_wrap = _wrap_for("torch")
        if name == named.SPARSE and self._framework == "torch" and not isinstance(result, Named):
            return _sparse_for_torch(parts_of(result), scans)
        return result


def _as_it_is(array: Array, code: int) -> Array:
    return array


def _unmarked(mark: Named) -> Any:
    from .everyday.marks import unmarked

    return unmarked(mark)


def _sparse_for_torch(parts: Parts, scans: Scans) -> Any:
    from .._integrations import torch_sparse

    try:
        return torch_sparse.build(parts, scans)
    except (ValueError, TypeError, RuntimeError) as error:
        raise UnsupportedError(
            f"torch cannot hold this sparse tensor ({error}); use framework='numpy'"
        ) from error


def _call_decoder(name: str, decode: Callable[[Any], Any], value: Any) -> Any:
    try:
        return decode(value)
    except (MemoryError, ValidationError):
        raise
    except Exception as error:
        raise DecodeError(f"the decoder for {quoted(name)} failed: {cause_text(error)}") from error
