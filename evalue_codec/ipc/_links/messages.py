"""A value on its way out."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._format.dtypes import Array
from ..._frames.encoder import EncodedFrame
from ..._helpers.interrupts import call_and_keep
from .segments import FREE, Segment
from .wires import Wire

PIECE_SIZE = 256 << 10  # the receiver works on one piece while the next is being sent


_Piece = tuple[int, memoryview, list[int]]
"""The part of a frame that is being written: its start, its bytes, and what each write has taken of it.

It is a plain tuple, since making a named one would cost a tenth of a small message's time.
"""


class Message:
    """An encoded value, and how far it has got.

    Each call that sends some of it leaves its result here in the same step. So whatever is raised, and
    whenever, `written` and `is_begun` are true.
    """

    frame: EncodedFrame | memoryview | None = None  # until it has been prepared
    segment: Segment | None = None  # which holds its tensors
    _ring_answers: Sequence[bool] = ()
    _piece: _Piece | None = None
    _later_pieces: Iterator[memoryview] | None = None

    def __init__(self, encoded: Any) -> None:
        self.encoded = encoded
        if type(encoded) is bytes:
            self.frame = encoded

    @property
    def size(self) -> int:
        """Its bytes on the wire. It must have been prepared."""
        assert self.frame is not None
        return len(self.frame)

    @property
    def written(self) -> int:
        """How many of those have gone."""
        if True in self._ring_answers:
            return self.size
        start, _, counts = self._piece or (0, None, [])
        return start + sum(counts)

    @property
    def is_begun(self) -> bool:
        """Whether it is too late to take it back. TLS may hold some of it, and count none as written."""
        if self._piece is None:
            return True in self._ring_answers
        start, _, counts = self._piece
        return bool(start or counts)

    @property
    def is_done(self) -> bool:
        return self.is_begun and self.written == self.size

    @property
    def is_partly_written(self) -> bool:
        """Whether the peer may have the start of it, and not the end."""
        return self.is_begun and not self.is_done

    def report_progress(self, error: TimeoutError) -> None:
        """Set the error's `characters_written`, which is 0 only if the peer will never get this message."""
        error.characters_written = self.written or self.is_begun  # type: ignore[attr-defined]

    def put_in_ring(self, outbox: Any) -> bool:
        """Send it through shared memory, and say whether that could be done."""
        answers: list[bool] = []
        self._ring_answers = answers
        call_and_keep(answers, outbox.put, self.frame, self.segment and self.segment.memory)
        return answers[0]

    def write_to(self, wire: Wire, scratch: Array) -> None:
        """Write what the system takes, and raise `Blocked` unless that is all the rest."""
        start, data, counts = self._piece or self._next_piece(0, scratch)
        done = sum(counts)
        while True:
            if done < len(data):
                descriptor = self.segment.descriptor if self.segment and not (start or done) else None
                wire.write(data[done:] if done else data, descriptor, counts)
                done += counts[-1]
            if done == len(data):
                if start + done == len(self.frame):  # type: ignore[arg-type]
                    return
                start, data, counts = self._next_piece(start + done, scratch)
                done = 0

    def copy_frame(self) -> None:
        """Stop referring to the caller's arrays, before any of the frame has been written."""
        if not isinstance(self.frame, bytes | memoryview | None):
            self.frame = _joined(self.frame.pieces(PIECE_SIZE, np.empty(PIECE_SIZE, np.uint8)), self.size)
        self.encoded = None

    def copy_rest(self) -> None:
        """Stop referring to the caller's arrays, once writing has begun. It can be repeated."""
        if isinstance(self.frame, bytes | memoryview | None) or self._piece is None:
            return
        written = self.written
        rest = _joined(self._rest_of_pieces(self._piece), self.size - written)
        if len(rest) < self.size - written:  # an interrupt has cost a piece, so they are all made again
            rest = _joined(self.frame.pieces(PIECE_SIZE), self.size)[written:]
        self._piece = written, rest, [0]
        self._later_pieces = None

    def give_back_segment(self) -> None:
        """Free the segment of a message that will never be sent.

        If this is interrupted, a segment only goes unused.
        """
        segment = self.segment
        self.segment = None
        if segment and not self.is_begun:
            segment.memory.state = FREE

    def _next_piece(self, start: int, scratch: Array) -> _Piece:
        if isinstance(self.frame, bytes | memoryview):
            data = memoryview(self.frame)
        else:
            assert self.frame is not None
            self._later_pieces = self._later_pieces or self.frame.pieces(PIECE_SIZE, scratch)
            data = next(self._later_pieces)
        self._piece = start, data, []
        return self._piece

    def _rest_of_pieces(self, piece: _Piece) -> Iterator[memoryview]:
        start, data, counts = piece
        yield data[sum(counts) :]
        if start + len(data) < self.size:
            yield from self._later_pieces or ()


def _joined(pieces: Iterator[memoryview], most: int) -> memoryview:
    whole = np.empty(most, np.uint8).data
    filled = 0
    for piece in pieces:
        whole[filled : filled + len(piece)] = piece
        filled += len(piece)
    return whole[:filled]
