"""Holds records that were read by the index to the bindings of the indexes that list them."""

import collections
from collections.abc import Sequence

from zlib_ng.zlib_ng import crc32

from .._format.frames import INDEX
from .._frames.checksums import CRC
from .._frames.frame import Place
from .._frames.index import other_frames
from .._storage.sources import Source
from .record_table import Binding, RecordTable


def closings_at(source: Source, ends: Sequence[int]) -> bytes:
    """The closing CRCs of the frames that end there."""
    return bytes(source.gather([end - CRC.size for end in ends], [CRC.size] * len(ends))) if ends else b""


class BindingCheck:
    """For one pass over a run of records. It checks each index all of whose records are among them."""

    def __init__(self, source: Source, table: RecordTable, records: range) -> None:
        self._waiting = collections.deque(
            binding
            for binding in table.bindings
            if records.start <= binding.records.start and binding.records.stop <= records.stop
        )
        ends = [other.offset + other.size for binding in self._waiting for other in binding.others]
        self._of_others = bytearray(closings_at(source, ends))
        self._frame_of = table.frame_of
        self._closings = bytearray()  # of the table's frames, from number `_first` on
        self._first = table.frame_of(records.start)

    @property
    def is_done(self) -> bool:
        return not self._waiting

    def add(self, closings: bytes) -> None:
        """Take the closing CRCs of the next frames. A pack's comes with its last record."""
        if self._waiting:
            self._closings += closings
        known = self._first + len(self._closings) // CRC.size
        while self._waiting and self._frame_of(self._waiting[0].records.stop) <= known:
            self._check(self._waiting.popleft())

    def _check(self, binding: Binding) -> None:
        self._take(binding.records.start)
        crc = 0
        for other in binding.others:
            crc = crc32(self._take(other.records_before) + self._of_others[: CRC.size], crc)
            del self._of_others[: CRC.size]
        if crc32(self._take(binding.records.stop), crc) != binding.crc:
            raise Place(binding.index_offset, binding.records.stop, INDEX).locate(other_frames())

    def _take(self, record: int) -> bytearray:
        """Return the closing CRCs of the frames before this record that have not been taken yet."""
        stop = self._frame_of(record)
        taken = self._closings[: CRC.size * (stop - self._first)]
        del self._closings[: len(taken)]
        self._first = stop
        return taken
