"""A frame's head, checked: its value's bytes, and where its blobs lie.

A frame is a head, then one section for each blob: its stored bytes, their checksum and padding.
The last part also holds the closing checksum. Offsets here count from the frame's start.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from zlib_ng.zlib_ng import crc32

from .._format import faults, frames
from .._format.errors import DecodeError, LimitError
from .._format.frames import HEADER_SIZE, INDEX, UNCOMPRESSED, ZSTD
from .._format.limits import Limits
from .header import BLOB_ENTRY, CRC, OFFSET, Header, aligned


class Blob(NamedTuple):
    codec: int
    stored_size: int
    raw_size: int
    offset: int
    section_size: int
    is_last: bool

    def check_tail(self, tail: bytes, crc: int | None) -> None:
        """Check what follows the stored bytes, whose checksum is `crc` unless they went unread."""
        if crc is not None and CRC.pack(crc) != tail[: CRC.size]:
            raise frames.bad_checksum(self.offset, "the tensor's data")
        if any(tail[CRC.size : -CRC.size if self.is_last else None]):
            raise faults.bad_padding(self.offset + self.stored_size + CRC.size)


def section_size(stored_size: int, is_last: bool) -> int:
    return aligned(stored_size + CRC.size * (2 if is_last else 1))


class Outline:
    def __init__(self, header: Header, head: Any) -> None:
        head = memoryview(head)
        table_at = HEADER_SIZE + header.value_size
        crc_at = table_at + header.blob_count * BLOB_ENTRY.size
        padding_at = crc_at + CRC.size
        self.header = header
        self.value = head[HEADER_SIZE:table_at]
        self._value_crc = bytes(head[crc_at:padding_at])
        if CRC.pack(crc32(head[HEADER_SIZE:crc_at])) != self._value_crc:
            raise frames.bad_checksum(HEADER_SIZE, "the value")
        if head[padding_at : padding_at + len(header.padding)] != header.padding:
            raise faults.bad_padding(padding_at)
        self.blobs = list(_read_table(header, head[table_at:crc_at], table_at))
        if not self.blobs:
            ending = bytes(head[padding_at + len(header.padding) :])
            self._check_closing(ending[: -CRC.size], ending)
            self.written_at: int = OFFSET.unpack_from(ending)[0] if header.kind == INDEX else 0

    def check_tails(self, tails: Iterable[bytes]) -> None:
        """Check the closing checksum against what follows each blob's stored bytes."""
        tails = list(tails)
        if tails:
            self._check_closing(b"".join(tail[: CRC.size] for tail in tails), tails[-1])

    def check_limits(self, limits: Limits) -> None:
        claimed = sum(blob.raw_size for blob in self.blobs if blob.codec != UNCOMPRESSED)
        if claimed > limits.max_record_bytes:
            raise too_large(HEADER_SIZE + self.header.value_size, "compressed blobs claim", claimed, limits)

    def _check_closing(self, later_fields: bytes, ending: bytes) -> None:
        if CRC.pack(crc32(self._value_crc + later_fields, self.header.seed)) != ending[-CRC.size :]:
            raise frames.bad_checksum(self.header.frame_size - CRC.size, "the frame")


def too_large(offset: int, who_claims: str, size: int, limits: Limits) -> LimitError:
    return LimitError(
        f"{who_claims} {size} bytes; Limits.max_record_bytes is {limits.max_record_bytes}", offset
    )


def _read_table(header: Header, table: memoryview, table_at: int) -> Iterator[Blob]:
    offset = header.head_size
    for index, (codec, stored_size, raw_size) in enumerate(BLOB_ENTRY.iter_unpack(table)):
        entry_at, is_last = table_at + index * BLOB_ENTRY.size, index == header.blob_count - 1
        if codec not in (UNCOMPRESSED, ZSTD):
            raise faults.newer(entry_at, "codec", codec)
        if not (stored_size == raw_size if codec == UNCOMPRESSED else stored_size and raw_size):
            raise DecodeError(f"blob {index} cannot store {raw_size} bytes in {stored_size}", entry_at)
        blob = Blob(codec, stored_size, raw_size, offset, section_size(stored_size, is_last), is_last)
        offset += blob.section_size
        yield blob
    if offset != header.frame_size:
        raise frames.bad_frame_size(8, header.frame_size)
