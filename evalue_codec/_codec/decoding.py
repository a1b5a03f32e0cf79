"""The hooks that finish a decoded value. They convert its tensors, rebuild names and check its type."""

import functools
import importlib
from collections.abc import Callable
from typing import Any, Literal

from .._format import named
from .._format.engine import Decoding, Lowerable, Wrap, stands_for
from .._format.errors import DecodeError, UnsupportedError, ValidationError, cause_text
from .._format.limits import DEFAULT_LIMITS, NO_LIMITS, Limits
from .._format.named import MADE_OF_TENSORS, Named
from .._format.paths import quoted
from .._format.reading import NameContext, is_list_of
from .._format.sparse import Parts, Scans
from .._helpers.extras import require
from .._integrations import transformers
from .lowering import lowerer
from .registry import DEFAULT_REGISTRY, Registry
from .restoring import rebuilder_for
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
    read = functools.partial(_read_named, framework, limits, registry)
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

    def read(name: str, value: Any, scans: Scans) -> Any:
        is_read = name not in skipped and (name.startswith("ev.") if rebuilds else name in BASIC_READERS)
        if name == named.MAP:
            value = _with_keys_read(value)
        return decoding.named(name, value, scans) if is_read else Named(name, value)

    return decoding._replace(
        wrap=wrap, named=read, literal_names=LITERAL_NAMES - skipped - {named.TENSOR}, check=None, guide=None
    )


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


def _read_named(
    framework: str, limits: Limits, registry: Registry, name: str, value: Any, scans: Scans
) -> Any:
    if name.startswith("ev."):
        result = read_spec_name(
            name, value, NameContext(limits, scans, registry not in (NO_NAMES, AS_STORED))
        )
        if registry is NO_NAMES and name in named.MARKS:
            return _unmarked(result)
        if name == named.SPARSE and framework == "torch" and not isinstance(result, Named):
            return _sparse_for_torch(parts_of(result), scans)
        return result
    decode = rebuilder_for(registry, name) or (
        transformers.cache_rebuilder(name) if framework == "torch" else None
    )
    return _call_decoder(decode, name, value) if decode else Named(name, value)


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


def _call_decoder(decode: Callable[[Any], Any], name: str, value: Any) -> Any:
    try:
        return decode(value)
    except (MemoryError, ValidationError):
        raise
    except Exception as error:
        raise DecodeError(f"the decoder for {quoted(name)} failed: {cause_text(error)}") from error
