"""numpy's .npy: one array. Pickled objects are never read."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import IO, Any

import numpy as np

from .._format.dtypes import FLOAT4_PAIR, code_of, dtype_name
from .._format.errors import UserError
from .._format.layout import TensorSpec, tensor_text
from .._lazy.in_pieces import LARGE, RangeRef, converted
from .._lazy.references import TensorRef, spec_of
from .._storage.sources import Source, as_file
from .._values.arrays import widened
from .faults import give_lossy
from .fitting import laid_out, only_tensor, widened_lazily, with_numpy_arrays, write_elements
from .options import ForeignOptions

_FORMAT = np.lib.format


def open_lazily(source: Source, options: ForeignOptions) -> list[Any] | None:
    file = as_file(source)
    shape, is_fortran, dtype = read_header(file)
    if source.size < LARGE or (code := code_of(dtype)) is None or not dtype.isnative:
        return None
    spec = TensorSpec(code, shape, tuple(range(len(shape)))[::-1] if is_fortran else None)
    if file.tell() + spec.nbytes > source.size:
        raise ValueError(f"it ends inside its {spec}")
    _refuse_more(source.size - file.tell() - spec.nbytes, options)
    return [RangeRef(lambda: source, file.tell(), spec)]


def read(file: IO[bytes], options: ForeignOptions) -> list[Any]:
    array = _FORMAT.read_array(file, allow_pickle=False)
    end = file.tell()
    _refuse_more(file.seek(0, io.SEEK_END) - end, options)
    return [array]


def _refuse_more(count: int, options: ForeignOptions) -> None:
    """Calling `np.save` again on an open file adds another array."""
    if count and not options.lossy:
        raise UserError(
            f"{count} bytes follow its array, and may be others; {give_lossy()} to read only the first"
        )


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Version 3 is version 2 with UTF-8, which matters only to the names of a structure's fields."""
    is_version_1 = _FORMAT.read_magic(file) == (1, 0)
    header = _FORMAT.read_array_header_1_0(file) if is_version_1 else _FORMAT.read_array_header_2_0(file)
    if header[2].hasobject:
        raise UserError("it holds pickled objects, which could run code; load it yourself if you trust it")
    return header


def write(value: Any, file: IO[bytes]) -> None:
    write_array(only_tensor(with_numpy_arrays(value), ".npy")[1], file)


def write_array(array: Any, file: IO[bytes]) -> None:
    if isinstance(array, TensorRef) and spec_of(array).code != FLOAT4_PAIR:
        is_fortran = spec_of(array).order == tuple(range(array.ndim))[::-1]
        array = widened_lazily(array if is_fortran else converted(array, None))
        _write_header(array.shape, is_fortran, array.dtype, file)
        write_elements(array, file)
        return
    if array.dtype.kind in "TO":
        array = np.array(array.reshape(-1).tolist(), "U" if array.dtype.kind == "T" else "S").reshape(
            array.shape
        )
    plain: Any = SimpleNamespace(write=file.write)  # numpy's way with a real file hides why a write failed
    _FORMAT.write_array(plain, widened(np.asarray(array)), allow_pickle=False)


def write_stacked(tensors: Iterable[Any], file: IO[bytes], lose: Callable[[str], None]) -> None:
    """One array, with a row for each tensor."""
    kinds: dict[str, Any] = {}
    with tempfile.SpooledTemporaryFile(LARGE) as rows:
        count = 0
        for tensor in tensors:
            row = widened_lazily(laid_out(tensor, None))
            if row.dtype != tensor.dtype:
                lose(f"the dtype of the rows ({dtype_name(tensor.dtype)} becomes {row.dtype.name})")
            kinds[tensor_text(row.dtype.name, row.shape)] = row
            count += 1
            if len(kinds) > 1 or code_of(row.dtype) is None:
                raise UserError(
                    f"a .npy file needs rows of numbers that are all alike, not {' and '.join(kinds)}"
                )
            write_elements(row, rows)
        _write_header((count, *row.shape), False, row.dtype, file)
        rows.seek(0)
        shutil.copyfileobj(rows, file)


def _write_header(shape: tuple[int, ...], is_fortran: bool, dtype: np.dtype[Any], file: IO[bytes]) -> None:
    _FORMAT.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": is_fortran, "shape": shape})
