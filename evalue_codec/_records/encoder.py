"""Values to record frames."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from .._codec.engine import ENGINE, encode
from .._codec.lowering import lowerer
from .._codec.registry import Registry
from .._format.engine import Lower
from .._format.frames import SMALL_FRAME
from .._format.tensor_bytes import StoredTensor
from .compression import Compressor
from .large_frame import LargeFrame

Compress: TypeAlias = Literal["zstd"] | None

EncodedFrame: TypeAlias = bytes | LargeFrame
"""A record frame. Either kind has a `len`; a large one still refers to the value's tensors."""

Split: TypeAlias = tuple[bytes, list[StoredTensor]]
"""The bytes of a value, and the large tensors that they refer to as blobs."""


class RecordEncoder:
    """Turns values into record frames, with one set of options. Any number of threads may share it."""

    def __init__(self, *, compress: Compress = None, registry: Registry | None = None) -> None:
        if compress not in (None, "zstd"):
            raise ValueError(f"compress must be None or 'zstd', not {compress!r}")
        self._compressor, self._lower = compress and Compressor(), lowerer(registry)
        self._most_blob_bytes = 0 if compress else SMALL_FRAME

    def encode(self, value: Any) -> EncodedFrame:
        """The frame for `value`, or an `EncodeError`."""
        encoded = _encode_record(value, self._lower, self._most_blob_bytes)
        return encoded if isinstance(encoded, bytes) else self.frame(*encoded)

    def split(self, value: Any) -> Split:
        """The first half of `encode`, for a caller that carries the blobs in another way."""
        return _split(value, self._lower)

    def frame(self, data: bytes, tensors: list[StoredTensor]) -> EncodedFrame:
        """The second half of `encode`."""
        frame = LargeFrame(data, tensors, self._compressor)
        return frame if len(frame) > SMALL_FRAME else b"".join(frame.pieces())


def _split(value: Any, lower: Lower, most_blob_bytes: int = 0) -> Split:
    table: dict[Hashable, tuple[int, StoredTensor]] = {}  # holding each tensor keeps its address its own
    data = encode(value, lower, lambda tensor: table.setdefault(tensor.identity(), (len(table), tensor))[0])
    tensors = [tensor for _, tensor in table.values()]
    for tensor in tensors:
        tensor.check_unchanged()
    return data, tensors


if TYPE_CHECKING or ENGINE == "core":
    from .._core.frames import encode_record as _encode_record
else:
    _encode_record = _split
