"""What a stretch of a file turns out to be, and the checks of records and packs that find that out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._format.engine import Deferred
from .._format.errors import DecodeError, LimitError, UnsupportedError
from .._format.faults import plural
from .._format.frames import PACK, RECORD, UNCOMPRESSED
from .._format.limits import Limits
from .._format.named import MADE_OF_TENSORS
from .._frames.decoder import plain_decoder
from .._frames.frame import Place
from .._frames.packs import Pack, open_pack
from .._frames.small_frames import Run
from .blob_stream import verify_blob
from .file_frame import FileFrame
from .packed_records import packed_record


class Finding(NamedTuple):
    """What a stretch of the file turned out to be. At most one of `frame`, `run` and `values` is set."""

    offset: int
    size: int
    errors: list[DecodeError]
    lost: bool = False  # whether it held, or may have held, something that cannot be copied
    frame: FileFrame | None = None  # a frame that can be copied as it is
    run: tuple[Run, memoryview] | None = None  # several such frames of records, with their bytes
    values: Sequence[bytes] = ()  # what can be copied of a pack that also has invalid values
    record_count: int = 0  # that can be copied
    readable_count: int = 0  # of those, the ones that need no newer version and no higher limit
    uncertain: bool = False  # found by searching, so it may be part of a file that a record contained
    is_newer: bool = False  # whether its header is intact, but only a newer version understands it


def is_worth_keeping(error: DecodeError) -> bool:
    """Say whether a newer version, or higher limits, could read what raised this error."""
    return isinstance(error, UnsupportedError | LimitError)


def name_packed_records(error: DecodeError, first: int | None, count: int) -> DecodeError:
    """Add to an error about a whole pack which records that holds. `first` is None if it is unknown."""
    which = (
        plural(count, "record") if first is None or count == 1 else f"records {first} to {first + count - 1}"
    )
    error.reason += f"; the pack holds {which}"
    return error


class RecordChecks:
    """Checks every byte of record frames and packs. Only a piece of a large tensor is in memory at a time."""

    def __init__(self, limits: Limits | None) -> None:
        self._decoder = plain_decoder(limits)
        self._last_pack: tuple[int, Pack] | None = None  # with its offset

    def of_frame(self, frame: FileFrame) -> list[Finding]:
        """Check a record frame or a pack. A pack that loses only some records gives two findings."""
        return list(self._of_pack(frame)) if frame.header.kind == PACK else [self._of_record(frame)]

    def of_one(self, frame: FileFrame, number: int) -> Finding:
        """Check the record with this number, which is in `frame`, and no other."""
        if frame.header.kind == RECORD:
            return self._of_record(frame)
        try:
            value = self._open(frame)[number - (frame.place.record or 0)]
        except DecodeError as error:
            error.record = number
            return _finding(frame, [error], is_kept=is_worth_keeping(error))
        return self._of_record(packed_record(frame.source, value, frame.place.offset, number))

    def _of_record(self, frame: FileFrame) -> Finding:
        if errors := frame.damage():
            return _finding(frame, errors, is_kept=False)
        error = self._check_contents(frame)
        return _finding(frame, [error] if error else [], is_kept=not error or is_worth_keeping(error))

    def _of_pack(self, frame: FileFrame) -> Iterator[Finding]:
        try:
            pack = self._open(frame)
        except DecodeError as error:
            name_packed_records(error, frame.place.record, frame.header.pack_count)
            yield _finding(frame, [error], is_kept=is_worth_keeping(error))
            return
        kept = []
        invalid: list[DecodeError] = []
        unreadable: list[DecodeError] = []
        for at in range(len(pack)):
            fault = self._check_packed(frame, pack[at], at)
            if fault is not None:
                (unreadable if is_worth_keeping(fault) else invalid).append(fault.with_traceback(None))
            if fault is None or is_worth_keeping(fault):
                kept.append(pack[at])
        finding = _finding(frame, _as_one(unreadable), is_kept=True)
        if invalid:
            yield _finding(frame, _as_one(invalid), is_kept=False)
            finding = finding._replace(frame=None, values=kept, record_count=len(kept))
        yield finding._replace(readable_count=len(kept) - len(unreadable))

    def _open(self, frame: FileFrame) -> Pack:
        if self._last_pack is None or self._last_pack[0] != frame.place.offset:
            self._last_pack = frame.place.offset, open_pack(frame)
        return self._last_pack[1]

    def _check_packed(self, pack: FileFrame, value: bytes, at: int) -> DecodeError | None:
        offset, first = pack.place[:2]
        record = packed_record(pack.source, value, offset, (first or 0) + at)
        if first is None:
            record.place = Place(offset, is_packed=True)
        return self._check_contents(record)

    def _check_contents(self, frame: FileFrame) -> DecodeError | None:
        try:
            self._decoder.check_claims(frame)
            self._decoder.decode_structure(frame, _unread, _unread, read_now=MADE_OF_TENSORS, rebuilds=True)
            for number, blob in enumerate(frame.head.blobs):
                if blob.codec != UNCOMPRESSED:
                    verify_blob(frame, number)
        except DecodeError as error:
            return error
        return None


def _finding(frame: FileFrame, errors: list[DecodeError], *, is_kept: bool) -> Finding:
    finding = Finding(frame.place.offset, frame.header.frame_size, errors, lost=not is_kept)
    if not is_kept:
        return finding
    count = frame.header.records
    return finding._replace(frame=frame, record_count=count, readable_count=0 if errors else count)


def _as_one(errors: list[DecodeError]) -> list[DecodeError]:
    """Merge the errors of one pack's values, so that a report grows no faster than its file."""
    if len(errors) > 1:
        last = "" if errors[-1].record is None else f", up to record {errors[-1].record}"
        errors[0].reason += f"; also {plural(len(errors) - 1, 'later record')} in this pack{last}"
    return errors[:1]


def _unread(*tensor: object) -> Deferred:
    """Stands for each tensor of a value that is only being checked."""
    return Deferred()
