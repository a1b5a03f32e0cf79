"""A file that must hold exactly one record, as `save` writes it."""

from .._format.errors import ChecksumError, DecodeError, TruncatedError
from .._frames.position import Position
from .._storage.sources import Source
from .blob_reading import Maps
from .chain import Chain
from .file_frame import FileFrame
from .unfinished import UNFINISHED


def only_record(source: Source, maps: Maps | None = None, *, whole: bool = False) -> FileFrame:
    """Find the frame of a finished file's only record. With `whole`, a small frame comes with its bytes."""
    chain = Chain(source, maps)
    frame = chain.next_record(whole=whole)
    try:
        chain.next_record()  # which passes the index, or meets a second record
    except ChecksumError:
        for error in frame.damage() if frame else ():  # which says more than that the index does not fit
            raise error from None
        raise
    if chain.torn:
        raise chain.torn
    require_one_record(chain.position)
    assert frame
    return frame


def require_one_record(position: Position) -> None:
    """Raise unless a pass has found one record, and then the end of a finished file."""
    if position.records <= 1 and not position.finished:
        advice = f"{UNFINISHED}; Reader(unfinished=True) gives the records that it has"
        raise TruncatedError(advice if position.offset else "the file is empty", position.offset)
    require_count_of_one(position.records)


def require_count_of_one(count: int) -> None:
    if count > 1:
        raise DecodeError("the file holds more than one record; read it with Reader", 0)
    if not count:
        raise DecodeError("the file holds no record", 0)
