"""One JSON array, whose items are the records. It is read and written one item at a time."""

import codecs
import contextlib
import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any, cast

from .._format.errors import CutShort, FormatError, at_line
from .._helpers.spelling import option
from .json import write
from .json_parsing import SKIMMER, TOO_DEEP, found_at, is_incomplete, parse_record
from .options import ForeignOptions
from .text_files import PIECE, Entry, TextFormat, decoding, too_large

__all__ = ["TEXT", "as_array", "write"]

_SPACE = re.compile(r"[ \t\r\n]*")
_MORE_OF_A_NUMBER = re.compile(r"(?:\.|[eE][-+]?)?\Z")


@contextlib.contextmanager
def as_array(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """Wrap a file so that the lines which `write` gives become the items of one array."""
    items = _Items(file)
    yield cast(IO[bytes], items)
    file.write(b"[]\n" if items.is_empty else b"\n]\n")


class _Items(io.BufferedIOBase):
    def __init__(self, file: IO[bytes]) -> None:
        self.is_empty = True
        self._file = file
        self._before_next = b"[\n"

    def write(self, data: Any) -> int:
        self._file.write(self._before_next + data.removesuffix(b"\n"))
        self._before_next = b",\n" if data.endswith(b"\n") else b""
        self.is_empty = False
        return len(data)

    def flush(self) -> None:
        if not self._file.closed:
            self._file.flush()


def _split(file: IO[bytes], most: int, options: ForeignOptions, on_metadata: object) -> Iterator[Entry]:
    text = _Text(file, most)
    if not text.take_if("["):
        advice = f"; for one value, give {option('format', 'json')}" if text.peek() == "{" else ""
        raise text.unexpected("the [ of an array", advice)
    if not text.take_if("]"):
        yield text.take_value()
        while text.take_if(","):
            yield text.take_value()
        if not text.take_if("]"):
            raise text.unexpected("a comma or the ] of the array") if text.peek() else text.cut()
    if text.peek():
        advice = f"; for an array on each line, give {option('format', 'jsonl')}"
        raise text.unexpected("nothing after the array", advice)


class _Text:
    """A window on the text of a file, which grows until it holds the next value."""

    def __init__(self, file: Any, most: int) -> None:
        self._file = file
        self._most = most
        decoder = codecs.getincrementaldecoder(json.detect_encoding(file.peek(4)[:4]))()
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        self._window = ""
        self._at = 0
        self._line = 1  # that `_at` is on
        self._cut: CutShort | None = None  # that was met while reading ahead

    def peek(self) -> str:
        """Go past white space, and give the next character, or "" at the end."""
        while True:
            self._advance(_SPACE.match(self._window, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._window) or not self._read_more():
                return self._window[self._at : self._at + 1]

    def take_if(self, character: str) -> bool:
        is_next = self.peek() == character
        self._at += is_next
        return is_next

    def take_value(self) -> Entry:
        self.peek()
        while (end := self._end_of_value()) is None:
            self._require_fit(self._window[self._at :])
            if not self._read_more():
                raise self.cut()
        text = self._window[self._at : end]
        self._require_fit(text)
        line = self._line
        self._advance(end)
        return line, len(text), text

    def cut(self) -> CutShort:
        return at_line(CutShort("the text ends before the array does"), self._line)

    def unexpected(self, expected: str, advice: str = "") -> FormatError:
        cause = f"expected {expected}, found {found_at(self._window, self._at)}{advice}"
        return at_line(FormatError(cause), self._line)

    def _end_of_value(self) -> int | None:
        """Give the end of the next value, or None if the window may hold only a part of it."""
        try:
            end = SKIMMER.raw_decode(self._window, self._at)[1]
        except RecursionError:
            raise at_line(FormatError(TOO_DEEP), self._line) from None
        except json.JSONDecodeError as error:
            if is_incomplete(error):
                return None
            self._advance(error.pos)
            cause = f"not valid JSON: {error.msg}, found {found_at(self._window, self._at)}"
            raise at_line(FormatError(cause), self._line) from None
        may_go_on = self._window[end - 1].isdigit() and _MORE_OF_A_NUMBER.match(self._window, end)
        return None if may_go_on else end

    def _require_fit(self, text: str) -> None:
        if 4 * len(text) > self._most and (len(text) if text.isascii() else len(text.encode())) > self._most:
            raise too_large(self._most, self._line)

    def _advance(self, end: int) -> None:
        self._line += self._window.count("\n", self._at, end)
        self._at = end

    def _read_more(self) -> bool:
        """Add text, and say whether there was any. A long value is doubled, which keeps the time linear."""
        if self._cut:
            raise self._cut
        pieces = [self._window[self._at :]]
        wanted = max(1, min(len(pieces[0]), self._most - len(pieces[0]))) if len(pieces[0]) > PIECE else 1
        added = 0
        try:
            with decoding(lambda: self._line + sum(piece.count("\n") for piece in pieces)):
                while added < wanted:
                    data = self._file.read1(PIECE)
                    pieces.append(self._decoder.decode(data, final=not data))
                    added += len(pieces[-1])
                    if not data:
                        break
        except CutShort as error:
            if not added:
                raise
            self._cut = error
        self._window, self._at = "".join(pieces), 0
        return added > 0


TEXT = TextFormat("json-array", _split, parse_record)
