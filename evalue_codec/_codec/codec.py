"""`dumps` and `loads`, over either engine."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, overload

from .._format.engine import Decode, Encode
from .._format.limits import Limits
from .._helpers.public import public
from . import engine
from .decoding import Framework, decoding_for
from .lowering import lowerer
from .registry import Registry

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class Codec:
    def __init__(self, encode: Encode, decode: Decode) -> None:
        self._encode = encode
        self._decode = decode

    def dumps(self, value: Any, *, registry: Registry | None = None) -> bytes:
        """Encode one bare value as bytes. They have no checksum; `save` adds those.

        Args:
            value: Tensors, scalars, text and containers of those, nested in any way.
            registry: The registered types to use, in place of those of `register`.

        Raises:
            EncodeError: Some part of the value has no form in the format. The error has its path.

        >>> ev.dumps("hi")
        b'\\x02\\x02hi'
        """
        return self._encode(value, lowerer(registry))

    @overload
    def loads(
        self,
        data: Any,
        *,
        type: type[T],
        view: bool = ...,
        framework: Framework = ...,
        limits: Limits | None = ...,
        registry: Registry | None = ...,
    ) -> T: ...
    @overload
    def loads(
        self,
        data: Any,
        *,
        type: Any = ...,
        view: bool = ...,
        framework: Framework = ...,
        limits: Limits | None = ...,
        registry: Registry | None = ...,
    ) -> Any: ...
    def loads(
        self,
        data: Any,
        *,
        type: Any = None,
        view: bool = False,
        framework: Framework = "numpy",
        limits: Limits | None = None,
        registry: Registry | None = None,
    ) -> Any:
        """Decode the bytes that `dumps` gave.

        Args:
            data: Any buffer.
            view: Let tensors share the buffer's memory where that is safe. They are copied elsewhere.
            type, framework, limits, registry: As for `load`.

        Raises:
            DecodeError: The bytes are not a valid value; a `ValidationError` if it is not of that `type`.

        >>> ev.loads(ev.dumps({"ids": np.arange(3), "top_k": 5}))
        {'ids': array([0, 1, 2]), 'top_k': 5}
        >>> ev.loads(ev.dumps([1, "2"]), type=list[int])
        Traceback (most recent call last):
        evalue_codec.ValidationError: [1]: expected int, found str '2'
        """
        # torch would write through a read-only buffer, and jax assumes that its arrays never change.
        view = view and (framework == "numpy" or (framework == "torch" and not memoryview(data).readonly))
        return self._decode(data, decoding_for(framework, limits, registry, type), None, view)


def _in_the_core(method: F, with_fast_path: Callable[..., Any], defaults: Any) -> F:
    """The core's own version of `method`, with the same help and signature."""
    parameters = inspect.signature(method).parameters.values()
    signature = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])
    documentation = f"{method.__name__}{signature}\n--\n\n{inspect.getdoc(method)}"
    return public(with_fast_path(method, defaults, documentation.encode()))  # type: ignore[no-any-return]


_codec = Codec(engine.encode, engine.decode)
dumps = _codec.dumps
loads = _codec.loads
if engine.ENGINE == "core":
    from .. import _core

    dumps = _in_the_core(dumps, _core.encode.with_fast_path, lowerer(None))
    loads = _in_the_core(loads, _core.decode.with_fast_path, decoding_for)
