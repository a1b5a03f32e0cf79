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
from .sparse_tensor import SparseTensor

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


def decoding_for(framework: str, limits: Limits | None, registry: Registry | None) -> Decoding:
    limits = DEFAULT_LIMITS if limits is None else limits
    registry = DEFAULT_REGISTRY if registry is None else registry
    read = functools.partial(_read_named, framework, limits.max_keys, registry._by_name)
    return Decoding(
        limits.max_depth, limits.max_keys, _wrap_for(framework), read, LITERAL_NAMES, False, limits
    )


def sharing_scans(decoding: Decoding) -> Decoding:
    """For one record with blobs, where many sparse tensors can refer to one array of indices."""
    return decoding._replace(named=functools.partial(decoding.named, scans=Scans()))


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


def _read_named(
    framework: str,
    max_keys: int,
    registered: dict[str, Any],
    name: str,
    value: Any,
    scans: Scans | None = None,
) -> Any:
    if name in READERS:
        scans = scans or Scans()
        result = read_spec_name(name, value, max_keys, scans)
        return _finish_sparse(result, framework, scans) if name == named.SPARSE else result
    if name in registered:
        return _call_decoder(registered[name].decode, name, value)
    rebuild = transformers.decoder_for(name) if framework == "torch" else None
    return _call_decoder(rebuild, name, value) if rebuild else Named(name, value)


def _finish_sparse(parts: Parts, framework: str, scans: Scans) -> Any:
    if framework != "torch":
        return SparseTensor._of(parts)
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
