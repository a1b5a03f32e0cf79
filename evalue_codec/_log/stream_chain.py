"""The chain of frames in a stream, which is read once and cannot seek."""

import tempfile
import weakref
from collections.abc import Iterator

from .._format import faults
from .._format.errors import DecodeError, TruncatedError
from .._format.frames import HEADER_SIZE, METADATA, PACK, RECORD, SMALL_FRAME
from .._format.limits import Limits
from .._format.tensor_bytes import PIECE_SIZE
from .._frames.decoder import RecordDecoder
from .._frames.frame import Frame
from .._frames.layout import Header, is_foreign, parse_header
from .._frames.position import Position
from .._frames.small_frames import Run
from .._frames.splitter import Splitter
from .._storage.sources import FileObjectSource, Source
from .._storage.streams import Stream
from .chain import ends_in_zeros
from .file_frame import FileFrame
from .packed_records import Unpacker

_MOST_IN_MEMORY = 16 << 20  # bytes of a spooled frame


class StreamChain:
    """One pass over the frames of a stream. It gives each as soon as its last byte has arrived.

    A `Splitter` cuts the frames, and reads a large tensor straight into its final array. With `spools`, a
    record waits in a temporary file instead, so that its tensors can be read later, a piece at a time.
    """

    def __init__(self, stream: Stream, limits: Limits) -> None:
        self._stream = stream
        self._allows_runs = limits.max_record_bytes >= SMALL_FRAME  # a run does not check that limit
        self.position = Position()
        self._splitter = Splitter(limits, self.position)
        self.spools = False
        self.torn: DecodeError | None = None
        self._unpacker: Unpacker | None = None

    def start_run(self, decoder: RecordDecoder) -> tuple[Run, memoryview]:
        may_run = self._is_between_frames() and self._allows_runs and not self._open_pack()
        block = self._stream.peek(1) if may_run else memoryview(b"")
        if may_run and (header := self._pack_header()):  # so that the core gets it even if it is late
            block = self._stream.peek(header.frame_size)
        return decoder.decode_run(block, self.position.in_pack), block

    def extend_run(self, run: Run) -> bool:
        return False

    def next_unpacked(self, *, whole: bool = False) -> Frame | None:
        if self.torn:
            return None
        try:
            return self._receive()
        except TruncatedError as error:
            self.torn = error
            self.position.finished = False
            return None

    def metadata_before_next_record(self) -> Iterator[Frame]:
        """Go past the frames before the next record, and give those that hold metadata."""
        while (header := self._next_header()) and not header.records:
            if (frame := self.next_unpacked()) is None:
                return
            if frame.header.kind == METADATA:
                yield frame

    def _next_header(self) -> Header | None:
        """Wait for the header of the frame at `position`, which may be half received, or for the end."""
        if not self._is_between_frames():
            return self._splitter.arriving_header
        start = bytes(self._stream.peek(HEADER_SIZE)[:HEADER_SIZE])
        return self._splitter.checked_header(start) if len(start) == HEADER_SIZE else None

    def _is_between_frames(self) -> bool:
        """Skip the bytes that runs have used. An interrupt may have left a frame half received."""
        self._stream.skip_to(self.position.offset)
        return self._stream.offset == self.position.offset

    def _receive(self) -> Frame | None:
        if self._is_between_frames():
            self._check_for_zeros()
            if unpacker := self._open_pack() or self._receive_pack():
                return unpacker.next_record(self.position)
            if self.spools and (header := self._record_header()):
                return self._spool(header)
        while not isinstance(step := self._splitter.next_step(self._stream.offset), Frame):
            if not self._stream.read_some(step):
                self._splitter.end(self._stream.offset)
                return None
        self._splitter.drop(step)
        step.is_in_file = True
        return step

    def _open_pack(self) -> Unpacker | None:
        return self._unpacker if self._unpacker and self._unpacker.is_at(self.position) else None

    def _receive_pack(self) -> Unpacker | None:
        """Open the pack that starts here, if one does. It stays in the stream until it has been passed."""
        if (header := self._pack_header()) is None:
            return None
        place = self.position.place(PACK)
        data = self._stream.peek(header.frame_size)[: header.frame_size]
        if len(data) < header.frame_size:
            self._stream.skip_to(place.offset + len(data))
            raise place.locate(faults.truncated(0, "the frame", header.frame_size, len(data)))
        self._unpacker = Unpacker(Source(), Frame(header, place, data))
        return self._unpacker

    def _pack_header(self) -> Header | None:
        """Wait for the header that starts here, and return it if it is a valid one of a pack."""
        if is_foreign(bytes(self._stream.peek(1)[:HEADER_SIZE])):
            return None
        try:
            header = parse_header(bytes(self._stream.peek(HEADER_SIZE)[:HEADER_SIZE]))
        except DecodeError:  # which the splitter will meet too
            return None
        return header if header.kind == PACK else None

    def _check_for_zeros(self) -> None:
        """Raise if zeros stand where a header should. They are a torn tail if nothing else follows."""
        if not self.position.offset or bytes(self._stream.peek(1)[:1]) != b"\0":
            return
        start = bytes(self._stream.peek(HEADER_SIZE)[:HEADER_SIZE])
        while (block := self._stream.peek(1)) and not bytes(block).strip(b"\0"):
            self._stream.skip_to(self._stream.offset + len(block))
        if not block:
            raise self.position.place().locate(ends_in_zeros(self._stream.offset - self.position.offset))
        self._splitter.checked_header(start)

    def _record_header(self) -> Header | None:
        start = bytes(self._stream.peek(HEADER_SIZE)[:HEADER_SIZE])
        header = self._splitter.checked_header(start) if start else None
        return header if header and header.kind == RECORD else None

    def _spool(self, header: Header) -> FileFrame:
        place = self.position.place()
        spool = _Spool(place.offset)
        end = place.offset + header.frame_size
        buffer = memoryview(bytearray(min(header.frame_size, PIECE_SIZE)))
        while spool.size < end:
            count = self._stream.read_some(buffer[: end - spool.size])
            if not count:
                raise place.locate(
                    faults.truncated(0, "the frame", header.frame_size, spool.size - place.offset)
                )
            spool.append(buffer[:count])
        frame = FileFrame(spool, header, place, buffer if count == header.frame_size <= SMALL_FRAME else None)
        self.position.pass_records(header, frame.closing)
        return frame


class _Spool(FileObjectSource):
    """One frame of a stream, at the offsets that it has there. It closes with its last tensor."""

    def __init__(self, offset: int) -> None:
        super().__init__(tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY))  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self._start = -offset
        self.size = offset

    def append(self, data: memoryview) -> None:
        self.file.write(data)
        self.size += len(data)
