"""An ONNX TensorProto. One that has a name is a dict with that one key."""

from typing import IO, Any

from .._format.dtypes import dtype_name
from .._helpers.extras import require
from .._values.arrays import widened
from . import ReadOptions, UserError
from ._fitting import only_tensor


def read(file: IO[bytes], options: ReadOptions) -> list[Any]:
    onnx = require("onnx", "an ONNX .pb file")
    proto = onnx.TensorProto.FromString(file.read())
    if proto.data_location == onnx.TensorProto.EXTERNAL:  # following it would let a file name any other
        raise UserError("the tensor's data is in another file; load it with onnx, and save it whole")
    if proto.data_type == onnx.TensorProto.UNDEFINED:
        raise UserError("not an ONNX TensorProto: it has no data type")
    array = onnx.numpy_helper.to_array(proto)
    return [{proto.name: array} if proto.name else array]


def write(records: list[Any], file: IO[bytes]) -> None:
    onnx = require("onnx", "an ONNX .pb file")
    steps, array = only_tensor(records[0], "an ONNX .pb file")
    known = map(onnx.helper.tensor_dtype_to_np_dtype, onnx.helper.get_all_tensor_dtypes())
    if array.dtype.kind in "TO":
        array = array.astype(object)
    elif dtype_name(array.dtype) not in map(dtype_name, known):
        array = widened(array)
    file.write(onnx.numpy_helper.from_array(array, ".".join(map(str, steps))).SerializeToString())
