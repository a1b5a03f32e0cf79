"""safetensors: a flat dict of tensors. Its text metadata is a dict under the key "__metadata__"."""

import json
from typing import IO, Any

import numpy as np

from .._format.dtypes import CODES, Array, dtype_name
from .._format.layout import TensorSpec
from .._helpers.extras import require
from .._values.arrays import widened
from . import ReadOptions, UserError
from ._fitting import flat_arrays

METADATA = "__metadata__"
_DTYPES = {
    **{f"{kind[0].upper()}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    "BOOL": "bool",
    "F16": "float16",
    "BF16": "bfloat16",
    "F32": "float32",
    "F64": "float64",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E8M0": "float8_e8m0fnu",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F4": "float4_e2m1fn_x2",
}


def read(file: IO[bytes], options: ReadOptions) -> list[Any]:
    # The library's numpy interface lacks bfloat16 and float8; this one gives any tensor's bytes.
    data = file.read()
    tensors = dict(require("safetensors", "a .safetensors file").deserialize(data))
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return [{name: entry if name == METADATA else _array(tensors[name]) for name, entry in header.items()}]


def write(records: list[Any], file: IO[bytes]) -> None:
    library, value, metadata = require("safetensors", "a .safetensors file"), records[0], None
    if isinstance(value, dict) and _is_text_dict(value.get(METADATA)):
        value = dict(value)
        metadata = value.pop(METADATA)
    named = flat_arrays(value, lambda name: f"{name}_" if name == METADATA else name)
    arrays = {name: _fitted(array) for name, array in named.items() if array.dtype.kind not in "TO"}
    specs = {
        name: library.TensorSpec(
            dtype=dtype_name(a.dtype), shape=a.shape, data_ptr=a.ctypes.data, data_len=a.nbytes
        )
        for name, a in arrays.items()
    }
    file.write(library.serialize(specs, metadata))


def _array(tensor: dict[str, Any]) -> Array:
    shape = tuple(tensor["shape"])
    if tensor["dtype"] not in _DTYPES or (tensor["dtype"] == "F4" and shape[-1] % 2):
        raise UserError(f"safetensors' {tensor['dtype']} of shape {list(shape)} has no equivalent here")
    shape = (*shape[:-1], shape[-1] // 2) if tensor["dtype"] == "F4" else shape
    return TensorSpec(CODES[_DTYPES[tensor["dtype"]]], shape).over(tensor["data"])


def _fitted(array: Array) -> Array:
    array = array if dtype_name(array.dtype) in _DTYPES.values() else widened(array)
    return np.asarray(array, np.complex64 if array.dtype.kind == "c" else None, order="C")


def _is_text_dict(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(text, str) for text in (*value, *value.values()))
