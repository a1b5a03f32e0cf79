"""The one loop that goes along the frames of a file or a stream.

Small, intact records and packs go through the core in *runs*, a block of bytes at a time. Whatever stops a
run is then read alone, in Python: a large record, a frame of another kind, or damage.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

from .._format.errors import DecodeError, LimitError
from .._format.frames import METADATA, RECORD
from .._frames.decoder import RecordDecoder
from .._frames.frame import Frame
from .._frames.position import Position
from .._frames.small_frames import Run

T = TypeVar("T")

FromRun = Callable[[Run, memoryview], Iterable[T]]
"""Goes through a run, whose bytes start the block, and gives results for its records."""

OnMetadata = Callable[[Frame], None]


class Frames(Protocol):
    """A pass over frames: a `Chain` in a file that can seek, or a `StreamChain`."""

    position: Position
    torn: DecodeError | None  # the incomplete frame at which the pass has ended

    def start_run(self, decoder: RecordDecoder) -> tuple[Run, memoryview]:
        """Start a run at `position`, and give it with its block."""

    def extend_run(self, run: Run) -> bool:
        """Give a run its next block in the same memory, if that is possible. Say whether it was."""

    def next_unpacked(self, *, whole: bool = False) -> Frame | None:
        """Go past a frame and give it, or give None at the end. A pack comes as the frames of its records."""


def scan(
    frames: Frames, decoder: RecordDecoder, from_run: FromRun[T], from_next: Callable[[], Iterable[T] | None]
) -> Iterator[T]:
    """Give the results for each run, and for each frame between runs.

    `from_next` goes past one frame and gives its results, or None at the end.
    """
    while True:
        run, block = frames.start_run(decoder)
        try:
            yield from from_run(run, block)
        except BaseException as error:
            frames.position.stop_in_run(run, error)
            # Under a limit that is lower for runs, a record that goes over it is still read alone.
            if not isinstance(error, LimitError):
                raise
        else:
            frames.position.pass_run(run)
        if run.records:  # the run has probably come to the end of its block
            continue
        results = from_next()
        if results is None:
            return
        yield from results
        del results  # a large record must not stay in memory while the next one is read


def scan_records(
    frames: Frames,
    decoder: RecordDecoder,
    from_run: FromRun[T],
    from_record: Callable[[Frame], T],
    on_metadata: OnMetadata | None = None,
) -> Iterator[T]:
    """`scan` the records of an intact file. Damage raises, and a torn tail is left in `frames.torn`."""

    def from_next() -> list[T] | None:
        frame = frames.next_unpacked(whole=True)
        if frame is None:
            return None
        if frame.header.kind == METADATA and on_metadata:
            on_metadata(frame)
        return [from_record(frame)] if frame.header.kind == RECORD else []

    return scan(frames, decoder, from_run, from_next)


def scan_runs(
    frames: Frames, decoder: RecordDecoder, on_metadata: OnMetadata | None = None
) -> Iterator[Iterable[object]]:
    """Give iterables to be chained, which decode one record at a time. Each can be freed before the next.

    The caller's loop takes records straight from each run, with no generator between. So a run holds back
    its exception, which must be raised inside the scan to get its record and offset.
    """

    def from_run(run: Run, block: memoryview) -> Iterator[Iterable[object]]:
        while True:
            yield run.holding_failures()
            run.raise_failure()
            if not frames.extend_run(run):
                return

    def from_record(frame: Frame) -> Iterable[object]:
        return [decoder.decode(frame)]

    return scan_records(frames, decoder, from_run, from_record, on_metadata)
