"""The records of a pack, each as a frame of its own. Whatever can read a record's frame can read those."""

from .._format.frames import RECORD
from .._frames.frame import Frame, Place
from .._frames.layout import frame_around, lay_out
from .._frames.packs import open_pack
from .._frames.position import Position
from .._storage.sources import Source
from .file_frame import FileFrame


def packed_record(source: Source, value: bytes, offset: int, number: int) -> FileFrame:
    """Build the frame of a record whose pack lies at `offset`. It never needs to read `source`."""
    frame = FileFrame(source, lay_out(RECORD, len(value))[0], Place(offset, number, is_packed=True))
    frame.start = frame_around(RECORD, value)
    return frame


class Unpacker:
    """Gives a pass the records of the pack at its position, one at a time."""

    def __init__(self, source: Source, frame: Frame) -> None:
        self._source = source
        self._frame = frame
        self._pack = open_pack(frame)

    def is_at(self, position: Position) -> bool:
        return position.offset == self._frame.place.offset

    def next_record(self, position: Position) -> FileFrame:
        """Go past the next record, and past the pack after its last one."""
        record = packed_record(self._source, self._pack[position.in_pack], position.offset, position.records)
        position.pass_packed(self._frame)
        return record
