"""The text form. It holds all that a .ev file does, so nothing is checked for losses."""

from collections.abc import Iterator
from typing import IO

from .._format.errors import CutShort
from .._text.parsing import read_records
from .._text.tokens import TextError
from .options import ForeignOptions
from .text_files import PIECE, Entry, OnMetadata, TextFormat, too_large


def _split(file: IO[bytes], most: int, options: ForeignOptions, on_metadata: OnMetadata) -> Iterator[Entry]:
    """Only parsing shows where a record ends, so an entry has the finished record."""
    lines = _Lines(file, most)

    def add_metadata(entries: dict[str, object]) -> None:
        lines.size = 0
        on_metadata(entries)

    try:
        for line, record in read_records(
            lines, options.limits, add_metadata, keeps_marks=options.keeps_marks
        ):
            yield line, lines.size, record
            lines.size = 0
    except TextError as error:
        if lines.has_ended:
            raise CutShort(f"not a valid evt file: {error}. The text ends there") from error
        raise


class _Lines(Iterator[bytes]):
    """The lines of a file. `size` counts their bytes, and is to be reset after each record."""

    def __init__(self, file: IO[bytes], most: int) -> None:
        self.size = 0
        self.count = 0
        self.has_ended = False  # whether the parser has asked for more lines than there are
        self._file = file
        self._most = most

    def __next__(self) -> bytes:
        pieces = []
        self.count += 1
        while piece := self._file.readline(PIECE):
            pieces.append(piece)
            self.size += len(piece)
            if self.size > self._most:
                raise too_large(self._most, self.count)
            if piece.endswith(b"\n"):
                break
        if not pieces:
            self.has_ended = True
            raise StopIteration
        return b"".join(pieces)


TEXT = TextFormat("evt", _split, lambda entry, options: entry[2])
