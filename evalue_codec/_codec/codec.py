"""`dumps` and `loads` over either engine."""

from typing import Any

from .._format.engine import Decode, Encode
from .._format.limits import Limits
from .decoding import Framework, decoding_for
from .lowering import lowerer
from .registry import Registry


class Codec:
    def __init__(self, encode: Encode, decode: Decode) -> None:
        self._encode, self._decode = encode, decode

    def dumps(self, value: Any, *, registry: Registry | None = None) -> bytes:
        """Encode one bare value: a tag byte, then its payload. It has no checksum; `save` adds those."""
        return self._encode(value, lowerer(registry))

    def loads(
        self,
        data: Any,
        *,
        view: bool = False,
        framework: Framework = "numpy",
        limits: Limits | None = None,
        registry: Registry | None = None,
    ) -> Any:
        """Decode one bare value from any buffer.

        With `view=True`, tensors share the buffer's memory where that is safe, and are copied elsewhere.
        """
        # torch would write through a read-only buffer, and jax assumes that its arrays never change.
        view = view and (framework == "numpy" or (framework == "torch" and not memoryview(data).readonly))
        return self._decode(data, decoding_for(framework, limits, registry), None, view)
