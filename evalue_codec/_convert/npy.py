"""numpy's .npy: one array. Pickled objects are never read."""

from typing import IO, Any

import numpy as np

from .._format.dtypes import Array
from .._values.arrays import widened
from . import ReadOptions
from ._fitting import only_tensor, with_numpy_arrays


def read(file: IO[bytes], options: ReadOptions) -> list[Any]:
    return [np.lib.format.read_array(file, allow_pickle=False)]


def write(records: list[Any], file: IO[bytes]) -> None:
    write_array(only_tensor(with_numpy_arrays(records[0]), ".npy")[1], file)


def write_array(array: Array, file: IO[bytes]) -> None:
    if array.dtype.kind in "TO":
        array = np.array(array.reshape(-1).tolist(), "U" if array.dtype.kind == "T" else "S").reshape(
            array.shape
        )
    np.lib.format.write_array(file, widened(array), allow_pickle=False)
