"""Metadata frames, read. Each holds a dict, and a later one's keys win."""

from typing import Any

from .._codec.decoding import structure_only
from .._engine import decode
from .._format.engine import Decoding
from .._format.errors import DecodeError
from .._format.faults import no_blobs
from .._format.frames import HEADER_SIZE
from .._format.limits import DEFAULT_LIMITS
from .._format.tags import Tag
from .frame import Frame, Place


def metadata_entries(frame: Frame, decoding: Decoding) -> dict[str, Any]:
    """Decode one frame's dict. A reader's `type` is for its records, and does not apply here."""
    return dict(_entries_of(frame, decoding._replace(check=None, guide=None)))


def check_metadata(frame: Frame) -> None:
    """Raise unless it is intact, and holds a dict. No name in that is rebuilt."""
    _entries_of(frame, structure_only(DEFAULT_LIMITS))


def _entries_of(frame: Frame, decoding: Decoding) -> Any:
    with frame.place:
        value = frame.head.value
        with Place(HEADER_SIZE):
            if value[:1] != bytes([Tag.DICT_STRING_KEY]):
                raise DecodeError("it must be a dict whose keys are text")
            return decode(value, decoding, no_blobs)
