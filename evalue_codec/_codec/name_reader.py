"""The hook that turns a name and its value into the object that they stand for."""

import functools
from collections.abc import Callable
from typing import Any

from .._engine import Naming
from .._format import named
from .._format.dtypes import Array
from .._format.errors import DecodeError, ValidationError, cause_text
from .._format.limits import Limits
from .._format.named import Named
from .._format.paths import quoted
from .._format.reading import NameContext
from .._format.sparse import Scans
from .._integrations import transformers
from .classes import is_torch_tensor
from .frameworks import sparse_for_torch, wrap_for
from .registry import AS_STORED, NO_NAMES, Registry
from .restoring import offer_guide, rebuilder_for
from .sparse_tensor import parts_of
from .spec_names import read_spec_name

_CONSTANTS: dict[str, dict[str, object]] = {
    name: {} for name in (named.DTYPE, named.SCALAR_TYPE, named.TORCH_DTYPE, named.DEVICE)
}
"""What has been made of each String under these names. The dtype "str" holds memory, so it is left out."""
_MOST_CONSTANTS = 256
_new_tuple = tuple.__new__  # which takes half the time that a NamedTuple's own `__new__` does


class NameReader(Naming):
    """The `named` hook for a user's options.

    As it reads, it also teaches the core to read the next such value without it. The core gets a guide for a
    registered name, the object for a constant such as a dtype, and the function that makes torch's tensors.
    """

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
            return self._read_users_name(name, value)
        result = read_spec_name(name, value, _new_tuple(NameContext, (self._limits, scans, self.rebuilds)))
        if name in named.MARKS:
            return self._after_mark(name, result)
        if name in _CONSTANTS:
            _remember_constant(name, value, result)
        elif name == named.SPARSE and self._framework == "torch" and not isinstance(result, Named):
            return sparse_for_torch(parts_of(result), scans)
        return result

    def _read_users_name(self, name: str, value: Any) -> Any:
        decode = rebuilder_for(self._registry, name)
        if decode:
            offer_guide(self._registry, name, functools.partial(_call_decoder, name))
        elif self._framework == "torch":
            decode = transformers.cache_rebuilder(name)
        return _call_decoder(name, decode, value) if decode else Named(name, value)

    def _after_mark(self, name: str, result: Any) -> Any:
        """Finish a value that `exact=True` has marked."""
        if self._registry is NO_NAMES:
            from .everyday.marks import unmarked

            return unmarked(result)
        if name == named.TENSOR and self.torch_wrap is None and is_torch_tensor(result):
            self.torch_wrap = wrap_for("torch")
        return result


def _remember_constant(name: str, text: Any, constant: Any) -> None:
    is_constant = type(text) is str and text != "str" and not isinstance(constant, Named)
    if is_constant and len(_CONSTANTS[name]) < _MOST_CONSTANTS:
        _CONSTANTS[name][text] = constant


def _as_it_is(array: Array, code: int) -> Array:
    return array


def _call_decoder(name: str, decode: Callable[[Any], Any], value: Any) -> Any:
    try:
        return decode(value)
    except (MemoryError, ValidationError):
        raise
    except Exception as error:
        raise DecodeError(f"the decoder for {quoted(name)} failed: {cause_text(error)}") from error
