"""Values to record frames."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

from .._codec.hooks import lower_hook
from .._codec.registry import Registry
from .._engine import encode
from .._format.frames import MAX_PACKED_VALUE, METADATA, SMALL_FRAME
from .._format.tensor_bytes import StoredTensor
from .._integrations import omegaconf
from .checksums import CRC
from .compression import Compressor
from .large_frame import LargeFrame
from .layout import frame_around
from .packer import Packable
from .small_frames import Split, encode_for_pack, encode_record, split

Compress: TypeAlias = Literal["zstd"] | None

EncodedFrame: TypeAlias = bytes | LargeFrame
"""A record frame. Either kind has a `len`; a large one still refers to the value's tensors."""

EncodedRecord: TypeAlias = EncodedFrame | Packable


class RecordEncoder:
    """Turns values into record frames, with one set of options. Any number of threads may share it.

    `try_encode` builds a frame whole if its blobs have at most `most_blob_bytes`, or else gives a `Split`.
    An encoder that compresses the records `of_a_log` leaves the small ones bare, for the log to pack.
    """

    def __init__(
        self,
        *,
        compress: Compress = None,
        registry: Registry | None = None,
        exact: bool = False,
        most_blob_bytes: int = SMALL_FRAME,
        of_a_log: bool = False,
    ) -> None:
        if compress not in (None, "zstd"):
            raise ValueError(f"compress must be None or 'zstd', not {compress!r}")
        self._compressor = Compressor() if compress else None
        self.lower = lower_hook(registry, exact)
        compress_value = self._compressor.value if self._compressor else None
        most_bytes = 0 if compress else most_blob_bytes  # the core compresses no blob
        self.try_encode: Callable[..., bytes | Split | None] = functools.partial(
            encode_record, self.lower, most_bytes, compress_value
        )
        """Takes a value and a `Backlog`. Unless the backlog took the frame, pass the result to `finish`."""
        self.packs = of_a_log and compress is not None
        if self.packs:
            self.try_encode = functools.partial(encode_for_pack, self.lower)

    def encode(self, value: Any) -> EncodedFrame:
        """The frame for `value`, or an `EncodeError`."""
        encoded = self.try_encode(value)
        return encoded if type(encoded) is bytes else self.finish(encoded)

    def for_log(self, value: Any) -> EncodedRecord:
        """Encode a record for `FrameLog.append`."""
        return self.finish_for_log(self.try_encode(value))

    def finish(self, encoded: Any) -> EncodedFrame:
        return encoded if isinstance(encoded, bytes) else self.frame(*encoded)

    def finish_for_log(self, encoded: Any) -> EncodedRecord:
        if isinstance(encoded, bytes):
            return encoded
        data, tensors = encoded
        if self.packs and not tensors and len(data) <= MAX_PACKED_VALUE:
            return Packable(data)
        return self.frame(data, tensors)

    def metadata(self, metadata: Mapping[str, Any] | None) -> bytes | None:
        """The frame for a user's `metadata`, if it has any entry."""
        if metadata is None:
            return None
        entries = metadata_entries(metadata)
        return frame_around(METADATA, encode(entries, self.lower)) if entries else None

    def split(self, value: Any) -> Split:
        """The first half of `encode`, for a caller that carries the blobs in another way."""
        return split(value, self.lower)

    def frame(self, data: bytes, tensors: list[StoredTensor]) -> EncodedFrame:
        """The second half of `encode`."""
        frame = LargeFrame(data, tensors, self._compressor)
        return frame if len(frame) > SMALL_FRAME else b"".join(frame.pieces())


def metadata_entries(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Return a user's `metadata` as a dict, or raise TypeError unless its keys are text."""
    if omegaconf.is_container(type(metadata)):
        metadata = omegaconf.unresolved(metadata)
    if not isinstance(metadata, Mapping) or not all(isinstance(key, str) for key in metadata):
        raise TypeError("metadata must be a dict whose keys are text")
    return {str.__str__(key): value for key, value in metadata.items()}


def closing_of(frame: EncodedFrame) -> bytes:
    """A frame's closing CRC. Of a large one, that is known once it has been written."""
    return frame[-CRC.size :] if isinstance(frame, bytes) else frame.closing
