"""`dumps` and `loads`, over either engine. What frames need is imported only once one is met."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, overload

from .._codec.decoding import decoding_for
from .._codec.frameworks import Framework
from .._codec.hooks import lower_hook
from .._codec.registry import Registry
from .._engine import decode, encode, fast_dumps, fast_loads
from .._format.engine import Decode, Encode
from .._format.frames import MAGIC
from .._format.limits import Limits
from .._format.tensor_bytes import StoredTensor
from .._helpers.public import public

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class Codec:
    def __init__(self, encode: Encode, decode: Decode) -> None:
        self._encode = encode
        self._decode = decode

    def dumps(
        self, value: Any, *, checksum: bool = False, exact: bool = False, registry: Registry | None = None
    ) -> bytes:
        """Encode one value as bytes.

        Args:
            value: Tensors, scalars, text and containers of those, nested in any way.
            checksum: Put it in a frame with checksums, which `loads` verifies: for queues and caches.
                Without, it is a bare value, and damage to it may go unnoticed.
            exact: As for `save`.
            registry: The registered types to use, in place of those of `register`.

        Raises:
            EncodeError: Some part of the value has no form in the format. The error has its path.

        >>> ev.dumps("hi")
        b'\\x02\\x02hi'
        """
        lower = lower_hook(registry, exact)
        if not checksum:
            return self._encode(value, lower)
        from .small_frames import split

        return _framed(*split(value, lower, self._encode))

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
        """Decode the bytes that `dumps` gave, and verify them if they have checksums.

        Args:
            data: Any buffer.
            view: Let tensors share the buffer's memory where that is safe. They are copied elsewhere,
                and always if there are checksums.
            type, framework, limits, registry: As for `load`.

        Raises:
            DecodeError: The bytes are damaged or invalid; a `ValidationError` if they are not of that `type`.

        >>> ev.loads(ev.dumps({"ids": np.arange(3), "top_k": 5}))
        {'ids': array([0, 1, 2]), 'top_k': 5}
        >>> ev.loads(ev.dumps([1, "2"]), type=list[int])
        Traceback (most recent call last):
        evalue_codec.ValidationError: [1]: expected int, found str '2'
        """
        if _is_frame(data):
            from .lone_frame import decode_frame

            return decode_frame(
                data, self._decode, type=type, framework=framework, limits=limits, registry=registry
            )
        # torch would write through a read-only buffer, and jax assumes that its arrays never change.
        view = view and (framework == "numpy" or (framework == "torch" and not memoryview(data).readonly))
        return self._decode(data, decoding_for(framework, limits, registry, type), None, view)


def _is_frame(data: Any) -> bool:
    view = memoryview(data)
    flat = view.cast("B") if view.c_contiguous and view.nbytes else view.tobytes()
    return flat[: len(MAGIC)] == MAGIC


def _framed(data: bytes, tensors: list[StoredTensor]) -> bytes:
    from .lone_frame import encode_frame

    return encode_frame(data, tensors)


def _with_fast_path(method: F, make_fast: Callable[..., Any], *hooks: Any) -> F:
    """Make the engine's fast version of `method`, with the same help and signature."""
    parameters = inspect.signature(method).parameters.values()
    signature = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])
    documentation = f"{method.__name__}{signature}\n--\n\n{inspect.getdoc(method)}"
    return public(make_fast(method, documentation.encode(), *hooks))  # type: ignore[no-any-return]


_codec = Codec(encode, decode)
dumps = _with_fast_path(_codec.dumps, fast_dumps, lower_hook, _framed)
loads = _with_fast_path(_codec.loads, fast_loads, decoding_for)
