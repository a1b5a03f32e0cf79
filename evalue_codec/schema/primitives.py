"""Strict fields.

construct's own are too lenient for untrusted bytes: `VarInt` takes overlong input, `Flag` reads 7 as
true, `Switch` passes an unknown tag, and padding goes unchecked.
"""

import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import construct
from construct.core import evaluate

from .._format import faults
from .._format.errors import DecodeError
from .streams import Cursor, Span

if TYPE_CHECKING:
    Construct = construct.Construct[Any, Any]
else:
    Construct = construct.Construct


class Field(Construct):
    """A run of bytes with one meaning. Its label is the name that the grammar gives it."""

    def read(self, cursor: Any, context: Any, label: str) -> Any:
        raise NotImplementedError

    def write(self, value: Any, sink: Any, context: Any) -> None:
        raise NotImplementedError

    def _parse(self, stream: Any, context: Any, path: str) -> Any:
        start = stream.at
        label = path.rpartition(" -> ")[2]
        value = self.read(stream, context, label)
        if stream.on_span and stream.at > start:
            stream.on_span(Span(start, stream.at - start, label, value, stream.depth))
        return value

    def _build(self, obj: Any, stream: Any, context: Any, path: str) -> Any:
        self.write(obj, stream, context)
        return obj


class Number(Field):
    def __init__(self, layout: str) -> None:
        super().__init__()
        self.layout = struct.Struct(layout)

    def read(self, cursor: Cursor, context: Any, label: str) -> Any:
        return self.layout.unpack(cursor.take(self.layout.size, label))[0]

    def write(self, value: Any, sink: Any, context: Any) -> None:
        sink.write(self.layout.pack(value))


class _Bool(Number):
    def read(self, cursor: Cursor, context: Any, label: str) -> bool:
        byte = super().read(cursor, context, label)
        if byte > 1:
            raise faults.bad_bool(cursor.at - 1, byte)
        return bool(byte)


class _Uvar(Field):
    """Unsigned LEB128 in its shortest form, below 2^63."""

    def read(self, cursor: Cursor, context: Any, label: str) -> int:
        start = cursor.at
        number = 0
        for shift in range(0, 63, 7):
            byte = cursor.take(1, label)[0]
            number |= (byte & 0x7F) << shift
            if byte == 0 and shift:
                break
            if byte < 0x80:
                return number
        raise faults.bad_uvar(start, label)

    def write(self, value: int, sink: Any, context: Any) -> None:
        sink.write(construct.VarInt.build(value))


class Octets(Field):
    """`size` bytes, as a view of the input."""

    def __init__(self, size: Any) -> None:
        super().__init__()
        self.size = size

    def read(self, cursor: Cursor, context: Any, label: str) -> Any:
        return cursor.take(evaluate(self.size, context), label)

    def write(self, value: Any, sink: Any, context: Any) -> None:
        sink.write(value)


class Padding(Field):
    """The fewest zeros after which `leaving` more bytes end on a multiple, from the stream's start."""

    def __init__(self, multiple: Any, leaving: Any = 0) -> None:
        super().__init__()
        self.multiple = multiple
        self.leaving = leaving
        self.flagbuildnone = True

    def size(self, stream: Any, context: Any) -> int:
        return int(-(stream.tell() + evaluate(self.leaving, context)) % evaluate(self.multiple, context))

    def read(self, cursor: Cursor, context: Any, label: str) -> None:
        start = cursor.at
        if any(cursor.take(self.size(cursor, context), label)):
            raise faults.bad_padding(start)

    def write(self, value: None, sink: Any, context: Any) -> None:
        sink.write(bytes(self.size(sink, context)))


class Checked(Construct):
    """`subcon`, whose value must pass `test(value, context)`, or else `fault(offset, value)` is raised."""

    def __init__(
        self, subcon: Any, test: Callable[[Any, Any], Any], fault: Callable[[int, Any], DecodeError]
    ) -> None:
        super().__init__()
        self.subcon = subcon
        self.test = test
        self.fault = fault

    def _parse(self, stream: Any, context: Any, path: str) -> Any:
        start = stream.at
        value = self.subcon._parse(stream, context, path)
        if not self.test(value, context):
            raise self.fault(start, value)
        return value

    def _build(self, obj: Any, stream: Any, context: Any, path: str) -> Any:
        return self.subcon._build(obj, stream, context, path)


class Sized(Construct):
    """A count of bytes, then those bytes."""

    def __init__(self, length: Any, label: str = "bytes") -> None:
        super().__init__()
        self.fields = construct.FocusedSeq(
            label,
            "length" / construct.Rebuild(length, lambda this: len(this[label])),
            label / Octets(construct.this.length),
        )

    def _parse(self, stream: Any, context: Any, path: str) -> Any:
        return bytes(self.fields._parse(stream, context, path))

    def _build(self, obj: Any, stream: Any, context: Any, path: str) -> Any:
        return self.fields._build(obj, stream, context, path)


class Utf8(Sized):
    """A count of bytes, not of characters, then strict UTF-8."""

    def __init__(self, length: Any) -> None:
        super().__init__(length, "text")

    def _parse(self, stream: Any, context: Any, path: str) -> str:
        data: bytes = super()._parse(stream, context, path)
        try:
            return data.decode()
        except UnicodeDecodeError:
            raise faults.bad_text(stream.at - len(data)) from None

    def _build(self, obj: Any, stream: Any, context: Any, path: str) -> Any:
        try:
            data = obj.encode()
        except UnicodeEncodeError:
            raise faults.surrogate() from None
        return super()._build(data, stream, context, path)


U8, U16, U32, U64, Int64, Binary64 = map(Number, ("<B", "<H", "<I", "<Q", "<q", "<d"))
Bool = _Bool("<B")
Uvar = _Uvar()
