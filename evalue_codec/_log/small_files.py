"""Shortcuts for the most common file: a local one with one small record and its index, and nothing else.

Such a file is built or checked in memory, and the core makes all of the system calls at once. Everything else
goes the general way, which alone reports what is wrong with a file.
"""

import functools
import os
import struct
from typing import Any

from zlib_ng.zlib_ng import crc32

from .._engine import create_small_file, read_small_file
from .._format.errors import DecodeError
from .._format.frames import ALIGNMENT, SMALL_FRAME
from .._frames.checksums import CRC
from .._frames.decoder import RecordDecoder
from .._frames.encoder import EncodedFrame
from .._frames.frame import Place
from .._frames.index import index_frame
from .._frames.layout import claimed_size
from .._frames.small_frames import decode_record
from .._storage.drafts import checked_names
from .._storage.locations import File, local_path

_INDEX_SIZE = ALIGNMENT  # with one entry
_INDEX_ENDING = struct.Struct("<IQI")  # the binding, the offset and the closing CRC


def try_to_create(file: File, frame: EncodedFrame) -> bool:
    """Write a new file of one record, without waiting for the disk. Return whether that was done."""
    if not isinstance(frame, bytes) or (path := local_path(file)) is None:
        return False
    name = os.fsencode(path)
    return create_small_file(name, frame + _index_after(frame, len(frame)), checked_names(name))


def try_to_load(file: File, decoder: RecordDecoder) -> tuple[Any, int] | None:
    """Return the value and the size of the only record, if the file is small, finished and intact."""
    if (path := local_path(file)) is None:
        return None
    data = read_small_file(os.fsencode(path), SMALL_FRAME + _INDEX_SIZE)
    if data is None:
        return None
    size = len(data) - _INDEX_SIZE
    if size <= 0 or claimed_size(data) != size or data[size:] != _index_after(data, size):
        return None
    try:
        return decode_record(data, decoder.decoding, True)
    except DecodeError as error:
        Place(0, 0).locate(error)
        raise


def _index_after(data: bytes, size: int) -> bytes:
    """Build the index of a file whose only record is the first `size` bytes of `data`.

    The indexes for one size differ only in the binding and the closing CRC. A CRC is linear, so the binding
    changes the closing CRC exactly as it changes the CRC of the fields alone.
    """
    start, rest_of_closing = _unbound_index(size)
    binding = crc32(data[size - CRC.size : size])
    return start + _INDEX_ENDING.pack(binding, size, rest_of_closing ^ _crc_of_fields(binding, size))


@functools.lru_cache(SMALL_FRAME // ALIGNMENT)
def _unbound_index(size: int) -> tuple[bytes, int]:
    index = index_frame([size], 0, size)
    (closing,) = CRC.unpack(index[-CRC.size :])
    return index[: -_INDEX_ENDING.size], closing ^ _crc_of_fields(0, size)


def _crc_of_fields(binding: int, offset: int) -> int:
    return crc32(_INDEX_ENDING.pack(binding, offset, 0)[: -CRC.size])
