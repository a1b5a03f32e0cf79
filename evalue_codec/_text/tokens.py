"""Cuts lines into tokens. It takes a line only when it needs one, so a pipe's records come at once."""

import re
from collections.abc import Iterable

from .._format.text import brief

_WORD = r"bits:\w*+|-?[\w.]++(?:(?<=[eE])[-+]\w++)?"
_TOKEN = re.compile(rf"""[ \t]*+(?:\#.*|([bx]?"(?:[^"\\]++|\\.)*+"|{_WORD}|.))?""", re.ASCII)
_WORDS_WITH_COMMAS = re.compile(rf"(?:[ \t]*+(?:{_WORD})[ \t]*+,){{1,4096}}+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f]")
_NOT_UTF8 = "this is not UTF-8; save the file in that encoding"


class TextError(ValueError):
    """A mistake in the text form. Its message starts with the line."""

    def __init__(self, cause: str, line: int, column: int | None = None) -> None:
        super().__init__(f"line {line}" + (f", column {column}" if column else "") + f": {cause}")


class Tokens:
    """Each is a piece of the text: a word, text in quotes, or one other character. The end is ""."""

    def __init__(self, lines: Iterable[bytes]) -> None:
        self._lines = iter(lines)
        self._text = ""
        self._at = 0
        self._start = 0  # of the last token that was looked at
        self._end = 0
        self._token: str | None = None  # at `_at`, once it has been looked at
        self.line = 0

    def peek_in_line(self) -> str:
        """The next token, or "" if this line has no more."""
        if self._token is None:
            found = _TOKEN.match(self._text, self._at)
            assert found
            self._token = found[1] or ""
            self._end = found.end()
            self._start = self._end - len(self._token) if self._token else len(self._text)
        return self._token

    def peek(self) -> str:
        if self._token:
            return self._token
        while not (token := self.peek_in_line()) and self._next_line():
            pass
        return token

    def take(self) -> str:
        token = self.peek()
        self._at = self._end
        self._token = None
        return token

    def take_if(self, token: str) -> bool:
        """Go past the next token if it is that one, and say whether it was."""
        if self.peek() != token:
            return False
        self._at = self._end
        self._token = None
        return True

    def expect(self, token: str, purpose: str) -> None:
        if not self.take_if(token):
            raise self.unexpected(f"{token} {purpose}", self.peek())

    def take_words(self) -> list[str]:
        """The words that come next in a line and have a comma after them. This is the quick way."""
        self.peek()
        if not (found := _WORDS_WITH_COMMAS.match(self._text, self._at)):
            return []
        self._at = found.end()
        self._token = None
        return found[0].replace(",", " ").split()

    def error(self, cause: str) -> TextError:
        """An error at the last token that was looked at."""
        return TextError(cause, self.line, self._start + 1)

    def unexpected(self, expected: str, token: str) -> TextError:
        if token == '"':
            return self.error(r"this text has no closing quote on its line; a line break is written \n")
        return self.error(f"expected {expected}, found {brief(token, 30) if token else 'no more'}")

    def _next_line(self) -> bool:
        if (data := next(self._lines, None)) is None:
            return False
        self.line += 1
        self._at = 0
        self._token = None
        try:
            self._text = data.decode().removeprefix("\ufeff").removesuffix("\n").removesuffix("\r")
        except UnicodeDecodeError:
            raise TextError(_NOT_UTF8, self.line) from None
        if found := _CONTROL.search(self._text):
            cause = (
                _NOT_UTF8 if found[0] == "\0" else f"the character {found[0]!r} must be an escape in quotes"
            )
            raise TextError(cause, self.line, found.start() + 1)
        return True
