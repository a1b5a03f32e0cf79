"""The hooks that finish a decoded value: tensors for a framework, and objects for names."""

import functools
import importlib
from collections.abc import Callable
from typing import Any, Literal

from .._format import named
from .._format.engine import Decoding, Wrap
from .._format.errors import DecodeError, UnsupportedError
from .._format.limits import DEFAULT_LIMITS, Limits
from .._format.named import Named
from .._format.paths import printable, quoted
from .._format.sparse import Parts, Scans
from .._helpers.extras import require
from .._integrations import transformers
from . import names
from .registry import DEFAULT_REGISTRY, Registry
from .sparse_tensor import from_parts

Framework = Literal["numpy", "torch", "jax"]

READERS: dict[str, Callable[[Any, int, Scans], Any]] = {
    named.BIGINT: lambda value, max_keys, scans: names.read_bigint(value),
    named.COMPLEX: lambda value, max_keys, scans: names.read_complex(value),
    named.SCALAR: lambda value, max_keys, scans: names.read_scalar(value),
    named.STRINGS: lambda value, max_keys, scans: names.read_strings(value),
    named.MAP: lambda value, max_keys, scans: names.read_map(value, max_keys),
    named.SPARSE: lambda value, max_keys, scans: names.read_sparse(value, scans),
}
LITERAL_NAMES = frozenset(READERS) - {named.MAP}

NO_NAMES = Registry()
"""Leaves every name outside the spec as a `Named`."""


def decoding_for(
    framework: str = "numpy",
    limits: Limits | None = None,
    registry: Registry | None = None,
    *,
    keep_tags: bool = False,
    device: Any = None,
) -> Decoding:
    """The hooks for a user's options. `device` is where torch tensors go."""
    limits = DEFAULT_LIMITS if limits is None else limits
    registry = DEFAULT_REGISTRY if registry is None else registry
    read = functools.partial(_read_named, framework, limits.max_keys, registry._by_name)
    wrap = _wrap_for(framework) if device is None else _onto(device)
    return Decoding(limits.max_depth, limits.max_keys, wrap, read, LITERAL_NAMES, keep_tags, limits)


def deferring(decoding: Decoding, wrap: Wrap, *, read_sparse: bool) -> Decoding:
    """`decoding`, with stand-ins for tensors. Other names stay `Named`, since decoders expect real ones.

    Without `read_sparse`, so does a sparse tensor.
    """
    skipped = frozenset() if read_sparse else {named.SPARSE}

    def read(name: str, value: Any, scans: Scans) -> Any:
        is_read = name in READERS and name not in skipped
        return decoding.named(name, value, scans) if is_read else Named(name, value)

    return decoding._replace(wrap=wrap, named=read, literal_names=LITERAL_NAMES - skipped)


def structure_only(limits: Limits) -> Decoding:
    """For a walk over a value's bytes that needs neither its tensors nor what its names mean."""
    return Decoding(limits.max_depth, limits.max_keys, _nothing, _nothing, frozenset(), False, limits)


def _nothing(*arguments: Any) -> None:
    return None


def read_spec_name(name: str, value: Any, max_keys: int, scans: Scans) -> Any:
    try:
        return READERS[name](value, max_keys, scans)
    except ValueError as error:
        raise DecodeError(f"malformed {name}: {error}") from None


@functools.cache
def _wrap_for(framework: str) -> Wrap | None:
    if framework == "numpy":
        return None
    if framework not in ("torch", "jax"):
        raise ValueError(f"framework must be 'numpy', 'torch' or 'jax', not {framework!r}")
    require(framework, f"framework={framework!r}")
    wrap: Wrap = importlib.import_module(f".._integrations.{framework}", __package__).wrap
    return wrap


def _onto(device: Any) -> Wrap:
    from .._integrations.torch import wrap

    return lambda array, code: wrap(array, code).to(device)


def _read_named(
    framework: str, max_keys: int, registered: dict[str, Any], name: str, value: Any, scans: Scans
) -> Any:
    if name in READERS:
        result = read_spec_name(name, value, max_keys, scans)
        return _finish_sparse(result, framework, scans) if name == named.SPARSE else result
    if name in registered:
        return _call_decoder(registered[name].decode, name, value)
    rebuild = transformers.decoder_for(name) if framework == "torch" else None
    return _call_decoder(rebuild, name, value) if rebuild else Named(name, value)


def _finish_sparse(parts: Parts, framework: str, scans: Scans) -> Any:
    if framework != "torch":
        return from_parts(parts)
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
    except MemoryError:
        raise
    except Exception as error:
        cause = printable(f"{type(error).__name__}: {error}"[:200])
        raise DecodeError(f"the decoder for {quoted(name)} failed: {cause}") from error
