"""zstd, one blob at a time."""

import io
import itertools
from collections.abc import Callable, Iterable
from typing import IO, Any, NamedTuple

import numpy as np

from .._format.dtypes import Array
from .._format.errors import DecodeError, LimitError
from .._format.tensor_bytes import PIECE_SIZE, StoredTensor
from .._helpers.extras import require

MAX_WINDOW = 128 << 20


class Compressor:
    """Any number of threads may share it: each call borrows a zstd context of its own."""

    def __init__(self) -> None:
        self._new_context = require("zstandard", "compress='zstd'").ZstdCompressor
        self._idle: list[Any] = []

    def compressed(self, tensor: StoredTensor, spool: "Spool") -> "Packed | None":
        """One zstd frame, or None if that is no smaller than the tensor."""
        try:
            context = self._idle.pop()
        except IndexError:
            context = self._new_context()
        stream = context.compressobj(size=tensor.nbytes)
        pieces = itertools.chain(
            filter(None, map(stream.compress, tensor.pieces())), map(type(stream).flush, [stream])
        )
        packed = (
            spool.keep(pieces) if tensor.is_streamed else Packed(sum(map(len, kept := list(pieces))), kept)
        )
        self._idle.append(context)
        return packed if packed.size < tensor.nbytes else None


class Packed(NamedTuple):
    size: int
    pieces: Iterable[bytes]  # for one pass


class Spool:
    """A temporary file for one frame's compressed tensors, where those are too large to be in memory."""

    _file: IO[bytes] | None = None

    def keep(self, pieces: Iterable[bytes]) -> Packed:
        import tempfile

        self._file = file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        start = file.seek(0, io.SEEK_END)
        file.writelines(pieces)
        end = file.tell()

        def piece_at(offset: int) -> bytes:
            file.seek(offset)
            return file.read(min(PIECE_SIZE, end - offset))

        return Packed(end - start, map(piece_at, range(start, end, PIECE_SIZE)))


def decompressed(stored: Array, raw_size: int, offset: int) -> Array:
    """Exactly `raw_size` bytes from exactly one zstd frame, without ever producing more."""
    zstandard = require("zstandard", "a compressed blob")
    try:
        _check_frame(zstandard, stored, raw_size)
        raw = np.empty(raw_size, np.uint8)
        reader = zstandard.ZstdDecompressor(max_window_size=MAX_WINDOW).stream_reader(stored)
        if reader.readinto(raw) != raw_size or reader.read(1):
            raise ValueError(f"it does not hold {raw_size} bytes")
    except (zstandard.ZstdError, ValueError) as error:
        raise DecodeError(f"the blob is not valid zstd: {error}", offset) from None
    except MemoryError:
        raise LimitError(f"no memory for the {raw_size} bytes that the blob claims", offset) from None
    return raw


def decompressing(stored: IO[bytes], offset: int) -> Callable[[Array], int]:
    """A `readinto` for the raw bytes of a blob that is not in memory."""
    zstandard = require("zstandard", "a compressed blob")
    reader = zstandard.ZstdDecompressor(max_window_size=MAX_WINDOW).stream_reader(stored, closefd=False)

    def read_into(piece: Array) -> int:
        try:
            return int(reader.readinto(piece))
        except zstandard.ZstdError as error:
            raise DecodeError(f"the blob is not valid zstd: {error}", offset) from None

    return read_into


def _check_frame(zstandard: Any, stored: Array, raw_size: int) -> None:
    """Only zstandard's stream reader fills an array, and it passes a cut frame or bytes after one.

    So the blocks are walked here, as RFC 8878 lays them out.
    """
    data = stored.data
    if data[:4] != zstandard.FRAME_HEADER:
        raise ValueError("it is not an ordinary frame")
    frame = zstandard.get_frame_parameters(data)
    if frame.dict_id or frame.window_size > MAX_WINDOW:
        raise ValueError("it needs a dictionary, or a window of more than 128 MiB")
    if frame.content_size not in (raw_size, zstandard.CONTENTSIZE_UNKNOWN):
        raise ValueError(f"it holds {frame.content_size} bytes, not {raw_size}")
    at, is_last = zstandard.frame_header_size(data), 0
    while not is_last and at + 3 <= len(data):
        block = int.from_bytes(data[at : at + 3], "little")
        is_last, is_run = block & 1, block >> 1 & 3 == 1
        at += 3 + (1 if is_run else block >> 3)
    if not is_last or at + 4 * frame.has_checksum != len(data):
        raise ValueError("it is not exactly one frame")
