"""An ONNX tensor; or, to read, a sequence or an optional. One that has a name is a dict with that key."""

from collections.abc import Iterator
from typing import IO, Any

from .._format.dtypes import dtype_name
from .._format.errors import UserError
from .._helpers.extras import require
from .._values.arrays import widened
from .faults import give_lossy
from .fitting import only_tensor
from .options import ForeignOptions


def read(file: IO[bytes], options: ForeignOptions) -> list[Any]:
    """A file does not say which it is. An optional with a value even has the bytes of a sequence of one."""
    onnx = require("onnx", "an ONNX .pb file")
    data = file.read()
    proto = _as_sequence(onnx, data) or _as_tensor(onnx, data)
    if not options.lossy and (remark := next(_remarks(proto, is_top=True), None)):
        raise UserError(f"{remark} would be lost; {give_lossy()} to read only the values")
    value = _value(onnx, proto)
    return [{proto.name: value} if proto.name else value]


def _remarks(proto: Any, *, is_top: bool = False) -> Iterator[str]:
    """What a message holds beside its values, and beside the name that becomes the record's key."""
    for field, item in proto.ListFields():
        if field.name in ("doc_string", "metadata_props", "segment") or (field.name == "name" and not is_top):
            if item:
                yield f"the {field.name} of a {proto.DESCRIPTOR.name}"
        elif field.name.endswith("keys") and len(set(item)) < len(item):
            yield "the values of a key that is repeated"
        elif field.message_type:
            for inner in [item] if hasattr(item, "ListFields") else item:
                yield from _remarks(inner)


def _as_tensor(onnx: Any, data: bytes) -> Any:
    """Parse a tensor, or say what else the file is. Many kinds of protocol buffer are named .pb."""
    tensor = _parsed(onnx.TensorProto, data)
    if tensor is not None and tensor.data_type:
        return tensor
    model = _parsed(onnx.ModelProto, data)
    if model is not None and model.ir_version and model.HasField("graph"):
        raise UserError("it is an ONNX model, which is not supported; a .pb file must hold one ONNX tensor")
    cause = "it cannot be parsed as one" if tensor is None else "it has no data type"
    raise UserError(
        f"not a valid ONNX tensor: {cause}. Other .pb files, such as TensorFlow's graphs, are not supported"
    )


def _parsed(message: Any, data: bytes) -> Any:
    """Parse the bytes as that kind of message, or give None."""
    try:
        return message.FromString(data)
    except require("google.protobuf.message", "an ONNX .pb file").DecodeError:
        return None


def _as_sequence(onnx: Any, data: bytes) -> Any:
    """The sequence, if the bytes have only its fields. A tensor has its data in another."""
    if (proto := _parsed(onnx.SequenceProto, data)) is None:
        return None
    proto.DiscardUnknownFields()
    has_items = any(field.name.endswith("_values") for field, _ in proto.ListFields())
    # A tensor's packed dims would pass for a name, and its dtype for the kind of element.
    is_named = proto.name and proto.name.isprintable()
    is_unnamed = not proto.name and (has_items or proto.HasField("elem_type"))
    has_no_other_field = proto.ByteSize() == len(data)
    return proto if has_no_other_field and (is_named or is_unnamed) else None


def _value(onnx: Any, proto: Any) -> Any:
    if isinstance(proto, onnx.SequenceProto):
        items = [*proto.tensor_values, *proto.sequence_values, *proto.map_values, *proto.optional_values]
        if proto.sparse_tensor_values:
            raise UserError("a sequence of sparse tensors is not supported")
        return [_value(onnx, item) for item in items] if proto.elem_type else None
    if isinstance(proto, onnx.MapProto):
        return dict(zip(proto.keys or proto.string_keys, _value(onnx, proto.values), strict=True))
    if isinstance(proto, onnx.OptionalProto):
        return next(
            (_value(onnx, item) for field, item in proto.ListFields() if field.name.endswith("_value")), None
        )
    if proto.data_location == onnx.TensorProto.EXTERNAL:  # following it would let a file name any other
        raise UserError("the tensor's data is in another file; load it with onnx, and save it whole")
    if proto.data_type == onnx.TensorProto.UNDEFINED:
        raise UserError("not an ONNX TensorProto: it has no data type")
    return onnx.numpy_helper.to_array(proto)


def write(value: Any, file: IO[bytes]) -> None:
    onnx = require("onnx", "an ONNX .pb file")
    steps, array = only_tensor(value, "an ONNX .pb file")
    known = map(onnx.helper.tensor_dtype_to_np_dtype, onnx.helper.get_all_tensor_dtypes())
    if array.dtype.kind in "TO":
        array = array.astype(object)
    elif dtype_name(array.dtype) not in map(dtype_name, known):
        array = widened(array)
    file.write(onnx.numpy_helper.from_array(array, ".".join(map(str, steps))).SerializeToString())
