"""safetensors: a flat dict of tensors. Its header also has a dict of text, under "__metadata__".

The library reads and writes only whole tensors, so the header is handled here.
"""

import json
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from .._format.dtypes import CODES, DTYPES, dtype_name
from .._format.errors import UserError
from .._format.layout import TensorSpec, is_valid_shape
from .._format.paths import quoted
from .._lazy.in_pieces import RangeRef, converted
from .._lazy.references import TensorRef
from .._storage.sources import Source
from .fitting import flat_arrays, laid_out, widened_lazily, write_elements
from .json_parsing import parse
from .metadata import WithMetadata, as_texts, from_texts
from .options import ForeignOptions

METADATA = "__metadata__"
_LARGEST_HEADER = 100_000_000  # as the library has it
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
    "F4": "float4_e2m1fn_x2",  # whose shape there counts single numbers
}
_NAMES = {ours: theirs for theirs, ours in _DTYPES.items()}


def open_lazily(source: Source, options: ForeignOptions) -> list[Any]:
    size = int.from_bytes(source.read(0, 8), "little")
    if size > min(_LARGEST_HEADER, source.size - 8):
        raise ValueError(f"its header claims {size} bytes")
    header = parse(source.read(8, size).decode(), options)
    texts = header.pop(METADATA, None)
    if texts is not None and not _is_text_dict(texts):
        raise ValueError("its metadata is not all text")
    specs = {name: _spec(entry) for name, entry in header.items()}
    end = 0
    for name in sorted(specs, key=lambda name: header[name]["data_offsets"]):
        if header[name]["data_offsets"] != [end, end + specs[name].nbytes]:
            raise ValueError(f"the offsets of {quoted(name)} do not fit its shape, or the tensor before it")
        header[name] = RangeRef(lambda: source, 8 + size + end, specs[name])
        end += specs[name].nbytes
    if 8 + size + end != source.size:
        raise ValueError(f"its tensors take {end} bytes, and it has {source.size - 8 - size}")
    records = WithMetadata([header])
    records.metadata = from_texts(texts or {}, options)
    return records


def write(value: Any, file: IO[bytes], metadata: Mapping[str, Any] | None = None) -> None:
    header: dict[str, Any] = {METADATA: as_texts(metadata)} if metadata else {}
    named = flat_arrays(value, lambda name: f"{name}_" if name == METADATA else name)
    tensors = {name: _fitted(array) for name, array in named.items() if array.dtype.kind not in "TO"}
    header |= dict.fromkeys(tensors)  # so that the header keeps the value's order
    widest_first = sorted(tensors, key=lambda name: -tensors[name].dtype.itemsize)  # so each is aligned
    start = 0
    for name in widest_first:
        header[name] = _entry(tensors[name], start)
        start += tensors[name].nbytes
    text = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for name in widest_first:
        write_elements(tensors[name], file)


def _entry(tensor: Any, start: int) -> dict[str, Any]:
    dtype = _NAMES[dtype_name(tensor.dtype)]
    shape = list(tensor.shape)
    if dtype == "F4":
        shape = [*shape[:-1], 2 * shape[-1]] if shape else [2]
    return {"dtype": dtype, "shape": shape, "data_offsets": [start, start + tensor.nbytes]}


def split_metadata(value: Any) -> tuple[Any, dict[str, str]]:
    """The weights and the metadata, of a record in which release 1.1 has stored both."""
    if not (isinstance(value, dict) and _is_text_dict(value.get(METADATA))):
        return value, {}
    return {key: item for key, item in value.items() if key != METADATA}, value[METADATA]


def _spec(entry: dict[str, Any]) -> TensorSpec:
    shape = tuple(entry["shape"])
    dtype = entry["dtype"]
    if dtype not in _DTYPES or (dtype == "F4" and (not shape or shape[-1] % 2)):
        raise UserError(f"safetensors' {dtype} of shape {list(shape)} has no equivalent here")
    if not is_valid_shape(shape, DTYPES[code := CODES[_DTYPES[dtype]]].size):
        raise ValueError(f"{list(shape)} is no shape")
    return TensorSpec(code, (*shape[:-1], shape[-1] // 2) if dtype == "F4" else shape)


def _fitted(array: Any) -> Any:
    array = laid_out(array if dtype_name(array.dtype) in _NAMES else widened_lazily(array), None)
    if array.dtype != np.complex128:
        return array
    if isinstance(array, TensorRef):
        return converted(array, None, CODES["complex64"])
    return array.astype(np.complex64)


def _is_text_dict(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(text, str) for text in (*value, *value.values()))
