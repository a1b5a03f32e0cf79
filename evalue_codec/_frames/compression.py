"""zstd for a writer: a value whole, and a blob in pieces that can be read alone."""

import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np

from .._engine import split_planes
from .._format.dtypes import DTYPES, Array
from .._format.frames import ALIGNMENT, CHECKED_PIECE, WORTH_TWO_CORES, ZSTD_PIECE
from .._format.tensor_bytes import PIECE_SIZE, StoredTensor, even_sizes, recut
from .._format.zstd_frames import padded_to_fit
from .._helpers.extras import require
from .._helpers.threads import on_two_cores, spare_threads
from .expansion import PIECE_ENTRY

T = TypeVar("T")

_SMALLEST_VALUE = 2 * ALIGNMENT  # a smaller one's frame could hardly shrink
_LARGEST_VALUE = 1 << 30
_ONE_IN = 256  # words of a piece that `_has_repeats` looks at
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, which spreads words over the high bits


class Packed(NamedTuple):
    size: int
    pieces: Iterable[bytes]  # for one pass


class Compressor:
    """Threads and signal handlers may share it: each call borrows zstd contexts of its own."""

    def __init__(self) -> None:
        self._idle = [_Contexts()]

    def value(self, data: bytes) -> bytes | None:
        """A value's compressed form, or None unless that makes its frame smaller."""
        if not _SMALLEST_VALUE <= len(data) <= _LARGEST_VALUE:
            return None
        stored = padded_to_fit(self._with_contexts(_Contexts.plain, data), len(data))
        return stored if len(stored) + ALIGNMENT <= len(data) else None

    def blobs(self, tensors: list[StoredTensor]) -> list[Packed | None]:
        """Each tensor's stored bytes, or None where it would not shrink. Two cores share a large job."""
        packed: list[Packed | None] = [None] * len(tensors)
        spool = Spool()

        def compress(number: int) -> None:
            packed[number] = self._blob(tensors[number], spool)

        is_large = len(tensors) > 1 and sum(tensor.nbytes for tensor in tensors) >= WORTH_TWO_CORES
        if is_large and spare_threads() and not any(tensor.is_streamed for tensor in tensors):
            on_two_cores(iter(range(len(tensors))), lambda: compress)
        else:
            for number in range(len(tensors)):
                compress(number)
        return packed

    def _blob(self, tensor: StoredTensor, spool: "Spool") -> Packed | None:
        entries: list[tuple[int, int]] = []
        pieces = self._pieces(tensor, entries)
        packed = spool.keep(pieces) if tensor.is_streamed else _in_memory(pieces)
        table = np.array(entries, PIECE_ENTRY).tobytes()
        size = len(table) + packed.size
        return Packed(size, itertools.chain([table], packed.pieces)) if size < tensor.nbytes else None

    def _pieces(self, tensor: StoredTensor, entries: list[tuple[int, int]]) -> Iterator[bytes]:
        """Give each piece's zstd frame, and add its size and its count of planes to `entries`."""
        width = DTYPES[tensor.spec.code].size
        for raw in recut(tensor.pieces(ZSTD_PIECE), even_sizes(tensor.nbytes, ZSTD_PIECE)):
            stored, planes = self._with_contexts(_Contexts.piece, raw.reshape(-1, width))
            entries.append((len(stored), planes))
            yield stored

    def _with_contexts(self, compress: Callable[["_Contexts", Any], T], data: Any) -> T:
        try:
            contexts = self._idle.pop()
        except IndexError:
            contexts = _Contexts()
        result = compress(contexts, data)
        self._idle.append(contexts)
        return result


class _Contexts:
    """zstd's state, for one call at a time."""

    def __init__(self) -> None:
        zstandard = require("zstandard", "compress='zstd'")
        self._end_of_block = zstandard.COMPRESSOBJ_FLUSH_BLOCK
        self._plain = zstandard.ZstdCompressor()
        # A float's planes hold next to no repeats. These settings hardly look for any, and leave the work to
        # Huffman coding, which gives smaller pieces and is several times as fast.
        few_matches = zstandard.ZstdCompressionParameters(
            strategy=zstandard.STRATEGY_FAST, min_match=7, hash_log=6
        )
        self._for_planes = zstandard.ZstdCompressor(compression_params=few_matches)

    def plain(self, data: Any) -> bytes:
        stored: bytes = self._plain.compress(data)
        return stored

    def piece(self, elements: Array) -> tuple[bytes, int]:
        """A piece's smallest frame, and its count of planes. `elements` has a row of bytes for each."""
        return min(self._candidates(elements.reshape(-1), elements.shape[1]), key=lambda found: len(found[0]))

    def _candidates(self, raw: Array, width: int) -> Iterator[tuple[bytes, int]]:
        """Without planes, zstd can win only by finding repeats. So that is tried only if there are some."""
        if width == 1 or len(raw) <= CHECKED_PIECE or _has_repeats(raw):
            yield self.plain(raw.copy()), 1  # zstd may read a byte twice, and the tensor may change
        if width > 1:
            yield self._in_planes(raw, width), width

    def _in_planes(self, raw: Array, width: int) -> bytes:
        """Each plane starts a zstd block, so that no two share a Huffman code."""
        planes = np.empty_like(raw)
        split_planes(raw, planes, width)
        stream = self._for_planes.compressobj(size=len(raw))
        *earlier, last = planes.reshape(width, -1)
        parts = []
        for plane in earlier:
            parts.append(stream.compress(plane))
            parts.append(stream.flush(self._end_of_block))
        parts.append(stream.compress(last))
        parts.append(stream.flush())
        return b"".join(parts)


def _has_repeats(raw: Array) -> bool:
    """Whether many of its 8-byte words occur twice, however far apart.

    Words are sampled by their hash, so that of two equal ones both are picked, or neither.
    """
    words = raw[: len(raw) // 8 * 8].view(np.uint64)
    sample = np.sort(words[words * _MIXER < (1 << 64) // _ONE_IN])
    are_few_distinct = len(sample) < len(words) // (2 * _ONE_IN)
    return are_few_distinct or int(np.count_nonzero(sample[1:] == sample[:-1])) > len(sample) // 20


def _in_memory(pieces: Iterable[bytes]) -> Packed:
    kept = list(pieces)
    return Packed(sum(map(len, kept)), kept)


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
