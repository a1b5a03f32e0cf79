"""Errors that say what went wrong, and where in the value and in the bytes."""

from typing import Any, Self, TypeVar

from .._helpers.public import public
from .named import DICT, FROZENSET, MAP, SET, STRINGS, WITH_ATTRIBUTES, Named, is_map_key
from .paths import EACH, Steps, format_path, printable
from .text import brief


@public
class Error(Exception):
    """The base of this package's errors. `reason` is the cause, and `path` its place in the value."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason
        self.steps: Steps = ()

    @property
    def path(self) -> str:
        """Where in the value, as `evalue get` takes it. `.` is the whole value."""
        return format_path(self.steps)

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}" if self.steps else self.reason


@public
class EncodeError(Error):
    """A value has no form in the format, or would lose data in it."""


@public
class DecodeError(Error):
    """Bytes are not a valid value, frame or file.

    `record` and `offset` say where, or are None. In a text file, such as JSON Lines, so does `line`.
    """

    line: int | None = None

    def __init__(self, reason: str, offset: int | None = None) -> None:
        super().__init__(reason)
        self.offset = offset
        self.record: int | None = None

    def __str__(self) -> str:
        return _places(record=self.record, line=self.line, byte=self.offset) + super().__str__()


@public
class TruncatedError(DecodeError):
    """The bytes end too soon."""


@public
class ChecksumError(DecodeError):
    """The bytes have changed since they were written."""


@public
class LimitError(DecodeError):
    """The bytes ask for more than `Limits` allows."""


@public
class UnsupportedError(DecodeError):
    """The bytes come from a newer version, or hold something that the chosen framework lacks."""


@public
class ValidationError(DecodeError):
    """A value was decoded, but is not of the `type` that was asked for, or does not fit its target."""


@public
class PathError(Error, KeyError, ValueError):
    """A value has nothing at the path that was asked for."""


class UserError(Error, ValueError):
    """What was asked for cannot be done. The message is complete as it is."""


class FormatError(UserError, DecodeError):
    """A file of another format is not valid, or its format cannot be told."""


class CutShort(FormatError, TruncatedError):
    """A file of another format ends too soon."""


class TooLarge(FormatError, LimitError):
    """A file of another format expands further than `Limits` allows."""


class RecordError(UserError):
    """What was asked for cannot be done with one record. `line` is its line, if it is in a text file."""

    line: int | None = None

    def __init__(self, reason: str, record: int | None = None) -> None:
        super().__init__(reason)
        self.record = record

    def __str__(self) -> str:
        return _places(record=self.record, line=self.line) + super().__str__()


class LossError(RecordError, EncodeError):
    """The format of an output cannot hold a value as it is."""


class UnknownPath(PathError):
    """No record has a path that the command was given. It is probably misspelt."""


@public
class UnfinishedWarning(UserWarning):
    """A file does not end with an index: its writer is still at work, or was stopped."""


E = TypeVar("E", bound=DecodeError)


def at_line(error: E, line: int | None) -> E:
    """Give the same error, with the line of a text file that it concerns."""
    error.line = line
    return error


def _places(**places: int | None) -> str:
    return "".join(f"{what} {at}: " for what, at in places.items() if at is not None)


def cause_text(error: BaseException, longest: int = 200) -> str:
    """Another exception in one short line that is safe to print."""
    return printable(f"{type(error).__name__}: {error}"[:longest])


def found_text(value: Any) -> str:
    """What an error says was found: a scalar with its type, a tensor's dtype and shape, or a type."""
    if value is None:
        return "None"
    if type(value) in (bool, int, float, str, bytes):
        return f"{type(value).__name__} {brief(value, 30)}"
    if isinstance(value, Named):
        return f"Named {brief(value.name)}"
    if hasattr(type(value), "shape") and hasattr(type(value), "dtype") and not isinstance(value, type):
        dtype = printable(str(value.dtype).removeprefix("torch.")[:60])
        return f"{dtype}[{','.join(map(str, value.shape))}]"
    return type(value).__name__


# An error learns its place on the way out, so that values without one pay nothing for paths.


class _AfterKey(int):
    """Step 1 into a tuple, which remembers item 0 in case the tuple turns out to be an `ev.map` entry."""

    key: Any

    def __new__(cls, step: int, key: Any = None) -> Self:
        self = super().__new__(cls, step)
        self.key = key
        return self


def leave_item(error: Error, step: Any, first_item: Any = ...) -> None:
    if step == 1 and is_map_key(first_item):
        step = _AfterKey(step, first_item)
    error.steps = (step, *error.steps)


def leave_named(error: Error, name: str) -> None:
    """Make the steps taken inside a Named follow the value that users see, not the way it is stored."""
    steps = error.steps
    if name in (MAP, DICT) and len(steps) > 1 and isinstance(steps[1], _AfterKey):
        error.steps = (steps[1].key, *steps[2:])
    elif name in (MAP, STRINGS):
        error.steps = ()
    elif name == DICT:
        error.steps = (EACH, *steps[2:]) if steps[1:2] == (1,) else ()
    elif name in (SET, FROZENSET) and steps:
        error.steps = (EACH, *steps[1:])
    elif name in WITH_ATTRIBUTES:
        error.steps = steps[1:] if steps[:1] == (0,) else ()


def default_offset(error: DecodeError, offset: int) -> None:
    """Place an error from a hook, which does not know where its input lay."""
    if error.offset is None:
        error.offset = offset


def relocate(error: DecodeError, base: int) -> None:
    """Turn an offset within a part into one within the whole, in which that part starts at `base`."""
    error.offset = base + (error.offset or 0)
