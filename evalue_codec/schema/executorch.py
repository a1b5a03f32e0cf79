"""The ExecuTorch dialect: what `EValue.toByteArray()` writes on Android. Big-endian throughout."""

from typing import Any

import numpy as np
from construct import Array, ExprAdapter, Pass, Struct, this

from .._format import faults
from .._format.dtypes import CODES, DTYPES
from .._format.errors import DecodeError, EncodeError, UnsupportedError
from .._format.layout import TensorSpec, is_valid_shape
from .._format.tags import Tag
from .._format.tensor_bytes import StoredTensor, blocks
from .choices import choose_tag
from .primitives import U8, Checked, Construct, Field, Number, Utf8
from .tensor import Rank, element_size

DIALECT_DTYPES = ("uint8", "int8", "int32", "int64", "float16", "float32", "float64")
INT32_MAX = (1 << 31) - 1
OBJECT_IDENTITY = b"org.pytorch.executorch.EValue@"
"""What releases before 1.2 write in place of a string's text."""


class BigEndianElements(Field):
    """The elements in C order with no padding. They are parsed into a native array."""

    def read(self, cursor: Any, context: Any, label: str) -> Any:
        spec = TensorSpec(context.dtype, tuple(context.dims))
        stored = spec.over(cursor.take(spec.nbytes, str(spec)))
        return stored.view(stored.dtype.newbyteorder(">")).astype(stored.dtype.name)

    def write(self, value: Any, sink: Any, context: Any) -> None:
        dtype = value.dtype.newbyteorder(">")
        sink.writelines(np.ascontiguousarray(block, dtype) for block in blocks(value) if block.size)


def unknown(what: str) -> Any:
    return lambda at, code: UnsupportedError(f"ExecuTorch's bytes have no {what} {code}", at)


Size = Checked(
    Number(">i"), lambda size, _: size >= 0, lambda at, size: DecodeError(f"negative size {size}", at)
)

TensorFields = Struct(
    "dtype" / Checked(U8, lambda code, _: code in map(CODES.get, DIALECT_DTYPES), unknown("dtype")),
    "rank" / Rank,
    "dims"
    / Checked(
        Array(this.rank, "dim" / Size),
        lambda dims, this: is_valid_shape(dims, element_size(this)),
        lambda at, _: faults.bad_shape(at),
    ),
    "data" / BigEndianElements(),
)


def tensor_fields(tensor: Any, _: Any) -> dict[str, Any]:
    stored = StoredTensor(tensor)
    code, shape, _ = stored.spec
    if DTYPES[code].name not in DIALECT_DTYPES:
        raise EncodeError(f"ExecuTorch's bytes hold {', '.join(DIALECT_DTYPES)}, not {DTYPES[code].name}")
    if DTYPES[code].name in ("uint8", "int8"):
        raise EncodeError(
            f"Android's fromByteArray takes the header of a tensor of {DTYPES[code].name} for its data; send "
            "tensor.astype('int32'), or send ev.dumps(tensor) and read it with this project's Java library"
        )
    if max(shape, default=0) > INT32_MAX:
        raise EncodeError(f"ExecuTorch's bytes hold dims up to {INT32_MAX}, not {max(shape)}")
    return {"dtype": code, "rank": len(shape), "dims": shape, "data": stored.array()}


class String(Utf8):
    def _parse(self, stream: Any, context: Any, path: str) -> str:
        if stream.data[stream.at :][: len(OBJECT_IDENTITY)] == OBJECT_IDENTITY:
            raise DecodeError(
                "the writer lost the text: before release 1.2, ExecuTorch writes the EValue's identity "
                "in place of a string; upgrade the app",
                stream.at,
            )
        return super()._parse(stream, context, path)


class Length(Number):
    def write(self, value: int, sink: Any, context: Any) -> None:
        if value > INT32_MAX:
            raise EncodeError(f"ExecuTorch's bytes hold strings of up to {INT32_MAX} bytes")
        super().write(value, sink, context)


PAYLOADS: dict[int, Any] = {
    Tag.NONE: Pass,
    Tag.TENSOR: ExprAdapter(TensorFields, lambda fields, _: fields.data, tensor_fields),
    Tag.STRING: String(length=Length(">I")),
    Tag.DOUBLE: "double" / Number(">d"),
    Tag.INT: "int" / Number(">q"),
    Tag.BOOL: "bool" / Number(">?"),  # any byte but 0 is true
}


class _Value(Construct):
    """A tag byte, then the payload that `PAYLOADS` gives for it."""

    tag = "tag" / Checked(U8, lambda tag, _: tag in PAYLOADS, unknown("tag"))

    def _parse(self, stream: Any, context: Any, path: str) -> Any:
        return PAYLOADS[self.tag._parse(stream, context, path)]._parse(stream, context, path)

    def _build(self, obj: Any, stream: Any, context: Any, path: str) -> Any:
        tag, payload = choose_tag(obj, stream.lower)
        if tag not in PAYLOADS:
            what = payload[0] if tag is Tag.NAMED else tag.label
            raise EncodeError(
                f"ExecuTorch's bytes hold one None, tensor, str, float, int64 or bool, not {what}"
            )
        self.tag._build(tag, stream, context, path)
        PAYLOADS[tag]._build(payload, stream, context, path)


Value = _Value()
