"""The tensor payload."""

from typing import Any

import numpy as np
from construct import Array, If, IfThenElse, Struct, this

from .._format import faults
from .._format.dtypes import DTYPES
from .._format.engine import BLOB_THRESHOLD
from .._format.errors import DecodeError, default_offset
from .._format.layout import TensorSpec, is_valid_shape
from .._format.limits import MAX_RANK
from .._format.tensor_bytes import StoredTensor
from .primitives import U8, Checked, Construct, Field, Octets, Padding, Uvar

HAS_DIM_ORDER = 0x01
IN_BLOB = 0x02


def element_size(fields: Any) -> int:
    return DTYPES[fields.dtype].size


def spec_of(fields: Any) -> TensorSpec:
    order = tuple(fields.order or ())
    return TensorSpec(fields.dtype, tuple(fields.dims), None if order == tuple(sorted(order)) else order)


class Elements(Field):
    """A tensor's elements: as many bytes as the dtype and the dims call for."""

    def read(self, cursor: Any, context: Any, label: str) -> Any:
        spec = spec_of(context)
        return cursor.take(spec.nbytes, str(spec))

    def write(self, value: StoredTensor, sink: Any, context: Any) -> None:
        sink.writelines(value.pieces())


DType = Checked(U8, lambda code, _: code in DTYPES, lambda at, code: faults.newer(at, "dtype", code))
Flags = Checked(
    Checked(U8, lambda flags, _: not flags & ~(HAS_DIM_ORDER | IN_BLOB), faults.bad_flags),
    lambda flags, this: not flags & IN_BLOB or this._io.get_blob,
    lambda at, _: faults.blob_outside_frame(at),
)
Rank = Checked(U8, lambda rank, _: rank <= MAX_RANK, faults.bad_rank)
Dims = Checked(
    Array(this.rank, "dim" / Uvar),
    lambda dims, this: is_valid_shape(dims, element_size(this)),
    lambda at, _: faults.bad_shape(at),
)
Permutation = Checked(
    Octets(this.rank),
    lambda order, this: sorted(order) == list(range(this.rank)),
    lambda at, _: faults.bad_order(at),
)

TensorFields = Struct(
    "dtype" / DType,
    "flags" / Flags,
    "rank" / Rank,
    "dims" / Dims,
    "order" / If(this.flags & HAS_DIM_ORDER, Permutation),
    "padding" / If(this.flags & IN_BLOB == 0, Padding(element_size)),
    "data" / IfThenElse(this.flags & IN_BLOB, "blob" / Uvar, Elements()),
)


class _Tensor(Construct):
    """`TensorFields`, to and from arrays."""

    def _parse(self, stream: Any, context: Any, path: str) -> Any:
        offset = stream.at
        fields = TensorFields._parse(stream, context, path)
        spec = spec_of(fields)
        wrap = None if stream.literal else stream.decoding.wrap
        try:
            if fields.flags & IN_BLOB:
                return stream.get_blob(fields.data, spec, stream.literal)
            held_as = spec.carrier() if wrap else spec
            array = held_as.over(fields.data)
            if not (stream.view and array.size and array.ctypes.data % array.itemsize == 0):
                array = held_as.over(np.frombuffer(fields.data, np.uint8).copy())
            return wrap(array, spec.code) if wrap else array
        except DecodeError as error:
            default_offset(error, offset)
            raise

    def _build(self, obj: Any, stream: Any, context: Any, path: str) -> Any:
        stored = StoredTensor(obj)
        code, shape, order = stored.spec
        in_blob = stream.add_blob is not None and stored.nbytes >= BLOB_THRESHOLD
        fields = {
            "dtype": code,
            "flags": (HAS_DIM_ORDER if order else 0) | (IN_BLOB if in_blob else 0),
            "rank": len(shape),
            "dims": shape,
            "order": order and bytes(order),
            "data": stream.add_blob(stored) if in_blob else stored,
        }
        TensorFields._build(fields, stream, context, path)


Tensor = _Tensor()
