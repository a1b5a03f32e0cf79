"""The options for reading a file of another format."""

from typing import Any, NamedTuple

from .._format.limits import Limits


class ForeignOptions(NamedTuple):
    limits: Limits
    like: Any = None  # for raw bytes: a value whose tensors have their dtypes, shapes and layouts
    lossy: bool = False  # whether a key that is repeated, or a remark, may be lost
    tensor_lists: bool = False  # whether every list of numbers in a table is a tensor
    is_layout_known: bool = False  # whether raw bytes are known to lie as the tensors of `like` do
    keeps_marks: bool = False  # those of `exact=True`, for an output that can hold them
    allows_pickle: bool = True  # through torch's loader for weights
    compression: str | None = None  # of a whole text file: "gzip" or "zstd"
