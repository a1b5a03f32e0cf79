"""A file behind a URL. A request costs as much as a megabyte, so reads are planned."""

import copy
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._helpers.threads import in_order
from .locations import StorageOptions
from .remote import Remote
from .sources import Source

_LARGEST_REQUEST = 8 << 20


class RemoteSource(Source):
    """A file behind a URL. It gives the bytes of the version that was opened, or an error."""

    piece_size = 16 << 20
    worth_skipping = 64 << 10
    whole_frame = 4 << 20
    batch_bytes = 32 << 20
    is_remote = True
    _tail = b""

    def __init__(self, url: str, storage_options: StorageOptions) -> None:
        self._remote = Remote(url, storage_options)
        self._facts = self._remote.facts()
        self.size = self._facts.size
        self.is_concurrent = self._remote.is_concurrent

    @property
    def version(self) -> Any:
        return self._facts.version

    def for_indexes(self) -> Source:
        if self._remote.origin is None:
            return self
        direct = copy.copy(self)
        direct._remote = self._remote.origin
        return direct

    def read_some(self, offset: int, buffer: memoryview) -> int:
        count = max(0, min(len(buffer), self.size - offset))
        if offset >= max(self.size - self.tail_size, 1):
            buffer[:count] = self._read_tail()[offset - self.size :][:count]
        else:
            self._fill([(offset, buffer[:count])])
        return count

    def read_many(self, wanted: Sequence[tuple[int, Any]]) -> None:
        self._count(sum(len(buffer) for _, buffer in wanted))
        self._fill([(offset, memoryview(buffer)) for offset, buffer in wanted])

    def gather(self, offsets: list[int], sizes: list[int]) -> Any:
        ends = np.cumsum(sizes)
        are_adjacent = np.array_equal(np.diff(offsets), sizes[:-1])
        if are_adjacent and ends[-1] <= _LARGEST_REQUEST:  # then one response is the block, with no copy
            total = int(ends[-1])
            self._count(total)
            block: Any = self._remote.fetch(offsets[0], offsets[0] + total, self._facts)
            self._remote.confirm(self._facts)
        else:
            block = np.empty(ends[-1], np.uint8)
            self.read_many(
                [
                    (offset, block[end - size : end])
                    for offset, size, end in zip(offsets, sizes, ends, strict=True)
                ]
            )
        return block

    def _read_tail(self) -> bytes:
        """Fetch the file's end, but never all of it, so that a server which ignores ranges is noticed."""
        if not self._tail:
            tail = self._remote.fetch(max(self.size - self.tail_size, 1), self.size, self._facts)
            self._remote.confirm(self._facts)
            self._tail = bytes(tail)
        return self._tail

    def _count(self, size: int) -> None:
        self.require_open()
        self.bytes_read += size

    def _fill(self, wanted: list[tuple[int, memoryview]]) -> None:
        def fill(parts: list[tuple[int, memoryview]]) -> None:
            start = parts[0][0]
            end = max(offset + len(buffer) for offset, buffer in parts)
            data = memoryview(self._remote.fetch(start, end, self._facts))
            for offset, buffer in parts:
                buffer[:] = data[offset - start : offset - start + len(buffer)]

        requests = list(_merged(wanted, self.worth_skipping))
        jobs = ((sum(len(part[1]) for part in parts), functools.partial(fill, parts)) for parts in requests)
        list(in_order(jobs, side_by_side=self.is_concurrent and len(requests) > 1))
        self._remote.confirm(self._facts)


def _merged(wanted: list[tuple[int, memoryview]], longest_gap: int) -> Iterator[list[tuple[int, memoryview]]]:
    """The ranges for each request.

    A gap is fetched too if it is short, and no longer than what follows it.
    """
    parts = (
        (offset + at, buffer[at : at + _LARGEST_REQUEST])
        for offset, buffer in wanted
        for at in range(0, len(buffer), _LARGEST_REQUEST)
    )
    request: list[tuple[int, memoryview]] = []
    end = 0
    for offset, buffer in sorted(parts, key=lambda part: part[0]):
        is_near = offset - end <= min(longest_gap, max(len(buffer), 256))
        if request and not (is_near and offset + len(buffer) - request[0][0] <= _LARGEST_REQUEST):
            yield request
            request = []
        request.append((offset, buffer))
        end = max(end, offset + len(buffer))
    if request:
        yield request
