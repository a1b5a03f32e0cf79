"""The constructs that hold values.

Each costs one Python frame per level of nesting. construct's `Struct`, `Switch` and `LazyBound`
together cost so many that 64 levels would exhaust the stack.
"""

from typing import Any

import numpy as np
from construct import Struct

from .._format import faults
from .._format.dtypes import DTYPES, INT_LIST_CODES, int_list_code, numpy_dtype
from .._format.engine import BLOB_THRESHOLD, Tagged
from .._format.errors import DecodeError, EncodeError, default_offset, leave_item, leave_named
from .._format.layout import BytesSpec
from .._format.limits import MAX_DEPTH
from .._format.named import Named
from .._format.tags import BYTES_IN_BLOB, Tag
from .._format.tensor_bytes import StoredBytes
from .choices import choose_tag
from .primitives import U8, Checked, Construct, Field, Uvar

Count = "count" / Uvar


class OneOf(Construct):
    """A tag byte, then the payload that `payloads` gives for it."""

    def __init__(self) -> None:
        super().__init__()
        self.payloads: dict[int, Any] = {}
        self.tag = "tag" / U8

    def _parse(self, stream: Any, context: Any, path: str) -> Any:
        tag = self.tag._parse(stream, context, path)
        if tag not in self.payloads or (tag == BYTES_IN_BLOB and stream.get_blob is None):
            raise faults.unknown_tag(stream.at - 1, tag)
        keep_tag = stream.keep_tags and Tag.BOOL_LIST <= tag <= Tag.DICT_INT_KEY
        value = self.payloads[tag]._parse(stream, context, path)
        return Tagged(Tag(tag), value) if keep_tag else value

    def _build(self, obj: Any, stream: Any, context: Any, path: str) -> Any:
        tag, payload = choose_tag(obj, stream.lower)
        is_for_a_blob = tag is Tag.BYTES and stream.add_blob is not None and len(payload) >= BLOB_THRESHOLD
        code = BYTES_IN_BLOB if is_for_a_blob else tag
        self.tag._build(code, stream, context, path)
        self.payloads[code]._build(payload, stream, context, path)


class BytesInBlob(Construct):
    """A count of bytes, then the number of the blob that holds them."""

    fields = Struct("length" / Uvar, "blob" / Uvar)

    def _parse(self, stream: Any, context: Any, path: str) -> Any:
        offset = stream.at
        found = self.fields._parse(stream, context, path)
        try:
            return stream.get_blob(found.blob, BytesSpec(found.length), stream.literal)
        except DecodeError as error:
            default_offset(error, offset)
            raise

    def _build(self, obj: Any, stream: Any, context: Any, path: str) -> Any:
        reference = {"length": len(obj), "blob": stream.add_blob(StoredBytes(obj))}
        self.fields._build(reference, stream, context, path)


class Nested(Construct):
    """A payload that counts towards the depth limit."""

    def __init__(self, subcon: Any) -> None:
        super().__init__()
        self.subcon = subcon

    def _parse(self, stream: Any, context: Any, path: str) -> Any:
        stream.depth += 1
        if stream.depth > stream.decoding.max_depth:
            raise faults.too_deep(stream.at - 1, stream.decoding.max_depth)
        value = self.subcon._parse(stream, context, path)
        stream.depth -= 1
        return value

    def _build(self, obj: Any, stream: Any, context: Any, path: str) -> Any:
        stream.depth += 1
        if stream.depth > MAX_DEPTH:
            raise faults.too_deep_to_encode()
        self.subcon._build(obj, stream, context, path)
        stream.depth -= 1


class Items(Construct):
    """A count, then that many of `item`."""

    def __init__(self, item: Any, into: type = list) -> None:
        super().__init__()
        self.item = item
        self.into = into

    def _parse(self, stream: Any, context: Any, path: str) -> Any:
        items: list[Any] = []
        for index in range(Count._parse(stream, context, path)):
            try:
                items.append(self.item._parse(stream, context, path))
            except DecodeError as error:
                leave_item(error, index, *items[:1])
                raise
        return self.into(items)

    def _build(self, obj: Any, stream: Any, context: Any, path: str) -> Any:
        Count._build(len(obj), stream, context, path)
        for index, item in enumerate(obj):
            try:
                self.item._build(item, stream, context, path)
            except EncodeError as error:
                leave_item(error, index, obj[0])
                raise


class Entries(Construct):
    """A count, then that many pairs of `key` and `value`, with no key twice."""

    def __init__(self, key: Any, value: Any, limited: bool = False) -> None:
        super().__init__()
        self.key = key
        self.value = value
        self.limited = limited

    def _parse(self, stream: Any, context: Any, path: str) -> Any:
        offset = stream.at
        count = Count._parse(stream, context, path)
        if self.limited and count > stream.decoding.max_keys:
            raise faults.too_many_keys(offset, count, stream.decoding.max_keys)
        entries = {}
        for index in range(count):
            offset = stream.at
            key = self.key._parse(stream, context, path)
            try:
                entries[key] = self.value._parse(stream, context, path)
            except DecodeError as error:
                leave_item(error, key)
                raise
            if len(entries) == index:
                raise faults.repeated_key(offset, key)
        return entries

    def _build(self, obj: Any, stream: Any, context: Any, path: str) -> Any:
        entries = list(obj.items())  # a callback may change the dict
        Count._build(len(entries), stream, context, path)
        for key, value in entries:
            try:
                self.key._build(key, stream, context, path)
                self.value._build(value, stream, context, path)
            except EncodeError as error:
                leave_item(error, key)
                raise


class NameAndValue(Construct):
    def __init__(self, name: Any, value: Any) -> None:
        super().__init__()
        self.text = name
        self.value = value

    def _parse(self, stream: Any, context: Any, path: str) -> Any:
        offset = stream.at - 1
        name = self.text._parse(stream, context, path)
        outside = stream.literal, stream.keep_tags
        stream.literal = stream.literal or name in stream.decoding.literal_names
        stream.keep_tags = False
        try:
            value = self.value._parse(stream, context, path)
            stream.literal, stream.keep_tags = outside
            return Named(name, value) if stream.literal else stream.decoding.named(name, value, stream.scans)
        except DecodeError as error:
            default_offset(error, offset)
            leave_named(error, name)
            raise

    def _build(self, obj: Any, stream: Any, context: Any, path: str) -> Any:
        name, value = obj
        self.text._build(name, stream, context, path)
        try:
            self.value._build(value, stream, context, path)
        except EncodeError as error:
            leave_named(error, name)
            raise


class Packed(Field):
    """`this.count` numbers of the dtype `this.dtype`, with no padding."""

    def read(self, cursor: Any, context: Any, label: str) -> list[Any]:
        code = context["dtype"]
        start = cursor.at
        numbers = np.frombuffer(cursor.take(context["count"] * DTYPES[code].size, label), numpy_dtype(code))
        if numbers.dtype == bool and len(faulty := np.flatnonzero(numbers.view(np.uint8) > 1)):
            raise faults.bad_bool(start + int(faulty[0]), cursor.data[start + faulty[0]])
        return list(numbers.tolist())

    def write(self, value: Any, sink: Any, context: Any) -> None:
        sink.write(np.array(value, numpy_dtype(context["dtype"])).tobytes())


IntListDType = Checked(U8, lambda code, _: code in INT_LIST_CODES, faults.bad_int_list_dtype)


def narrowest_dtype(this: Any) -> int:
    return int_list_code(min(this["items"], default=0), max(this["items"], default=0))
