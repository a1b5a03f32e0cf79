"""Brings a frame's blobs into memory: read and checksummed, or mapped."""

import os
import threading
from collections.abc import Sequence

import numpy as np

from .._engine import Mapping
from .._format import faults
from .._format.dtypes import Array
from .._frames.checksums import piece_crcs
from .._frames.decoder import RecordDecoder
from .._frames.frame import BlobBytes
from .._frames.layout import Blob
from .._helpers.threads import spare_threads
from .._storage.sources import LocalSource, Source
from .blob_memory import empty_blobs

_SPAN = 16 << 20  # one thread's share of a blob at a time, in whole pieces
_WINDOW = 1 << 30


def read_blobs(source: Source, frame_offset: int, blobs: Sequence[Blob]) -> list[BlobBytes]:
    """Read straight into the final arrays, on several threads if there is enough to share."""
    arrays = empty_blobs([blob.size for blob in blobs])
    if source.is_remote:
        source.read_many(
            [(frame_offset + blob.offset, array) for blob, array in zip(blobs, arrays, strict=True)]
        )
        return [
            BlobBytes(blob, array, piece_crcs(array[: blob.stored_size]))
            for blob, array in zip(blobs, arrays, strict=True)
        ]
    spans = [(index, start) for index, array in enumerate(arrays) for start in range(0, len(array), _SPAN)]

    def read(span: tuple[int, int]) -> bytes:
        index, start = span
        blob = blobs[index]
        data = arrays[index].data[start : start + _SPAN]
        checked = max(0, min(len(data), blob.stored_size - start))
        return _read_span(source, frame_offset + blob.offset + start, data, checked)

    if source.is_concurrent and sum(map(len, arrays)) > _SPAN and (spare := spare_threads()):
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1 + spare) as pool:
            results = list(pool.map(read, spans))
    else:
        results = list(map(read, spans))
    crcs: list[list[bytes]] = [[] for _ in blobs]
    for (index, _), found in zip(spans, results, strict=True):
        crcs[index].append(found)
    return [
        BlobBytes(blob, array, b"".join(own)) for blob, array, own in zip(blobs, arrays, crcs, strict=True)
    ]


def _read_span(source: Source, offset: int, data: memoryview, checked: int) -> bytes:
    """Fill `data`, and checksum its first `checked` bytes while each piece is in cache."""
    crcs = []
    for start in range(0, len(data), source.piece_size):
        end = start + source.piece_size
        source.read_into(offset + start, data[start:end])
        crcs.append(piece_crcs(data[start : min(end, checked)]))
    return b"".join(crcs)


class Maps:
    """Copy-on-write maps of a file.

    A process may have only so many, so the blobs of one window share a map. A blob that is asked for again
    gets a new one, which hides what was done to the arrays handed out before.
    """

    def __init__(self, source: LocalSource) -> None:
        self._source = source
        self._lock = threading.Lock()
        self._windows: dict[int, tuple[Array, set[int]]] = {}

    def view(self, offset: int, size: int) -> Array:
        start = offset - offset % _WINDOW
        with self._lock:
            window, served = self._windows.get(start) or (None, set())
            if window is None or offset in served or offset + size > start + len(window):
                window, served = self._windows[start] = self._map(start, offset + size), set()
            served.add(offset)
        return window[offset - start : offset - start + size]

    def renewed(self) -> "Maps":
        """Maps of the same file, which share nothing with these."""
        return Maps(self._source)

    def rest_of_window(self, offset: int) -> memoryview:
        """The bytes from `offset` to the end of its window, for a pass that never goes back."""
        return self.view(offset, min(_WINDOW - offset % _WINDOW, self._source.size - offset)).data

    def _map(self, start: int, at_least_to: int) -> Array:
        size = max(at_least_to, min(start + _WINDOW, self._source.size)) - start
        descriptor = self._source.file.fileno()
        if os.fstat(descriptor).st_size < start + size:
            raise faults.truncated(0, "a map of the file, which has shrunk,", size, 0)
        return np.frombuffer(memoryview(Mapping(descriptor, size, start)), np.uint8)


def maps_for(source: object, decoder: RecordDecoder) -> Maps | None:
    if not decoder.maps_blobs:
        return None
    if not isinstance(source, LocalSource):
        raise ValueError("mmap=True needs the path of a local file")
    return Maps(source)
