"""FlatBuffers tables, by the numbers of their fields.

ExecuTorch's own classes for these take ten seconds to import, since they bring torch with them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._format.dtypes import Array
from .._helpers.extras import require


def _library() -> Any:
    return require("flatbuffers", "an ExecuTorch file")


class Table:
    """Reads the table that the offset at `pointer` leads to. The root's is at 0."""

    def __init__(self, data: Any, pointer: int = 0) -> None:
        self._data = data
        self._table = _library().Table(data, _library().Table(data, 0).Indirect(pointer))

    def number(self, field: int, kind: str) -> Any:
        """`kind` is as FlatBuffers names it: Uint8, Int64, Float64, Bool."""
        flags = getattr(_library().number_types, f"{kind}Flags")
        return self._table.GetSlot(4 + 2 * field, flags.py_type(), flags)

    def table(self, field: int) -> "Table":
        return Table(self._data, self._table.Pos + self._offset(field))

    def array(self, field: int, dtype: Any = np.uint8) -> Array:
        if not (offset := self._offset(field)):
            return np.empty(0, dtype)
        return np.frombuffer(self._data, dtype, self._table.VectorLen(offset), self._table.Vector(offset))

    def text(self, field: int) -> str:
        return self.array(field).tobytes().decode()

    def tables(self, field: int) -> list["Table"]:
        count = len(self.array(field, "<u4"))
        return [Table(self._data, self._table.Vector(self._offset(field)) + 4 * at) for at in range(count)]

    def _offset(self, field: int) -> int:
        return int(self._table.Offset(4 + 2 * field))


class Number(NamedTuple):
    kind: str
    value: Any


class Aligned(NamedTuple):
    array: Array
    alignment: int


def build(root: Sequence[Any], identifier: bytes) -> bytearray:
    """A table is a tuple of its fields: Numbers, text, arrays, tables, and lists of tables."""
    builder = _library().Builder()

    def add(node: Any) -> Any:
        match node:
            case Number():
                return node
            case str():
                return builder.CreateString(node)
            case Aligned(array, alignment):
                builder.Prep(alignment, array.nbytes)
                return builder.CreateNumpyVector(array)
        parts = list(map(add, node))
        return (_add_list if isinstance(node, list) else _add_table)(builder, parts)

    builder.Finish(add(root), identifier)
    return bytearray(builder.Output())


def _add_list(builder: Any, tables: list[int]) -> Any:
    builder.StartVector(4, len(tables), 4)
    for table in reversed(tables):
        builder.PrependUOffsetTRelative(table)
    return builder.EndVector()


def _add_table(builder: Any, fields: list[Any]) -> Any:
    builder.StartObject(len(fields))
    for number, field in enumerate(fields):
        kind, value = field if isinstance(field, Number) else ("UOffsetTRelative", field)
        getattr(builder, f"Prepend{kind}Slot")(number, value, None)
    return builder.EndObject()
