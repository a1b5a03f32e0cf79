"""A value: one tag byte, then a payload."""

from typing import Any

from construct import Computed, FocusedSeq, Pass, Rebuild

from .._format.dtypes import CODES
from .._format.engine import AddBlob, Decoding, GetBlob, Lower
from .._format.tags import BYTES_IN_BLOB, Tag
from .containers import (
    BytesInBlob,
    Entries,
    IntListDType,
    Items,
    NameAndValue,
    Nested,
    OneOf,
    Packed,
    narrowest_dtype,
)
from .primitives import Binary64, Bool, Int64, Sized, Utf8, Uvar
from .streams import NO_ROOT, ValueCursor, ValueSink
from .tensor import Tensor


def packed_list(dtype: Any) -> Any:
    count = Rebuild(Uvar, lambda this: len(this["items"]))
    return FocusedSeq("items", "count" / count, "dtype" / dtype, "items" / Packed())


Text = Utf8(length=Uvar)

Value = OneOf()
Value.payloads = {
    Tag.NONE: Pass,
    Tag.TENSOR: Tensor,
    Tag.STRING: Text,
    Tag.DOUBLE: "double" / Binary64,
    Tag.INT: "int" / Int64,
    Tag.BOOL: "bool" / Bool,
    Tag.TUPLE: Nested(Items(Value, into=tuple)),
    Tag.BOOL_LIST: packed_list(Computed(CODES["bool"])),
    Tag.INT_LIST: packed_list(Rebuild(IntListDType, narrowest_dtype)),
    Tag.DOUBLE_LIST: packed_list(Computed(CODES["float64"])),
    Tag.TENSOR_LIST: Items(Tensor),
    Tag.LIST: Nested(Items(Value)),
    Tag.DICT_STRING_KEY: Nested(Entries(Text, Value)),
    Tag.DICT_INT_KEY: Nested(Entries("key" / Int64, Value, limited=True)),
    Tag.BYTES: Sized(length=Uvar),
    Tag.NAMED: Nested(NameAndValue(Text, Value)),
    BYTES_IN_BLOB: BytesInBlob(),
}


def encode(value: Any, lower: Lower, add_blob: AddBlob | None = None, /) -> bytes:
    if inexact := getattr(lower, "inexact", None):
        value, lower = lower.mark(value, 0), inexact  # type: ignore[attr-defined]
    sink = ValueSink(lower, add_blob)
    Value.build_stream(value, sink, **NO_ROOT)
    return sink.getvalue()


def decode(data: Any, decoding: Decoding, get_blob: GetBlob | None = None, view: bool = False, /) -> Any:
    value = ValueCursor(data, decoding, get_blob, view).parse_all(Value)
    return decoding.check(value) if decoding.check else value
