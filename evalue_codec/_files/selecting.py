"""The part of a value that a path names."""

import functools
from typing import Any

import numpy as np

from .._codec.sparse_tensor import SparseTensor
from .._format.dtypes import Array
from .._format.errors import DecodeError, PathError
from .._format.paths import Steps, format_path, parse_path
from .._format.text import brief
from .._records.blobs import as_tensor
from .._records.decoder import RecordDecoder, read_blobs
from .._records.fields import wrapped
from .._values.tree import rebuild, sparse_fields, unnamed
from .file_frame import FileFrame
from .lazy import BlobRef, TensorRef, read_lazily, spec_of
from .streaming import LARGE, part_of


class Selection:
    """The `part` of a record at a path. Its tensors are still in the file, and its names not yet rebuilt."""

    def __init__(self, frame: FileFrame, decoder: RecordDecoder, path: str) -> None:
        self._frame, self._decoder = frame, decoder
        self.steps, self.part = select(
            read_lazily(frame, decoder, read_now=frozenset(), rebuilds=False), path
        )

    def read(self, part: Any, steps: Steps) -> Any:
        """What decoding the whole record would have given for `part`, which lies at `steps`."""
        raw = self._read_blobs(part)

        @functools.cache  # tied tensors are one reference, and stay one tensor
        def tensor_of(ref: TensorRef, wrap: Any) -> Any:
            if isinstance(ref, BlobRef):
                return as_tensor(raw[ref.number], spec_of(ref), wrap)
            return ref.read() if wrap else np.asarray(ref)

        def read_leaf(leaf: Any, wrap: Any) -> Any:
            return tensor_of(leaf, wrap) if isinstance(leaf, TensorRef) else wrapped(leaf, wrap)

        with self._frame.place:
            try:
                return self._decoder.finish(part, read_leaf)
            except DecodeError as error:
                error.steps = (*steps, *error.steps)
                raise

    def _read_blobs(self, part: Any) -> dict[int, Array]:
        numbers: dict[int, None] = {}
        rebuild(lambda node: numbers.setdefault(node.number) if isinstance(node, BlobRef) else node, part)
        return read_blobs(self._frame, list(numbers))


def select(value: Any, path: str) -> tuple[Steps, Any]:
    """A path may go on into a tensor, with ints. A top-level key may also be given as it is."""
    try:
        steps, part = parse_path(path), value
        for depth in range(len(steps)):
            part = _step(part, steps[: depth + 1])
    except ValueError:
        if isinstance(unnamed(value), dict) and path in unnamed(value):
            return (path,), unnamed(value)[path]
        raise
    return steps, part


def _step(value: Any, steps: Steps) -> Any:
    value, step = unnamed(value), steps[-1]
    value = sparse_fields(value) if isinstance(value, SparseTensor) else value
    if isinstance(value, dict):
        key = next((key for key in value if repr(key) == repr(step)), step) if "nan" in repr(step) else step
        if key in value:
            return value[key]
        has = "it has " + (", ".join(format_path([key]) for key in list(value)[:8]) or "no keys")
        has += ", …" if len(value) > 8 else ""
    elif isinstance(value, list | tuple):
        if type(step) is int and -len(value) <= step < len(value):
            return value[step]
        has = f"its length is {len(value)}"
    elif isinstance(value, np.ndarray | TensorRef):
        index = step if isinstance(step, tuple) else (step,)
        in_range = (type(at) is int and -dim <= at < dim for at, dim in zip(index, value.shape, strict=False))
        if len(index) <= value.ndim and all(in_range):
            if isinstance(value, TensorRef) and value.nbytes >= LARGE:
                return part_of(value, index)
            part = np.asarray(value)[index]  # read whole, so that its checksum is verified
            return part.copy("K") if isinstance(part, np.ndarray) else part
        has = f"its shape is {list(value.shape)}"
    else:
        has = f"it is {brief(value)}"
    raise PathError(
        f"no {format_path(steps[-1:])} in {format_path(steps[:-1]) if steps[:-1] else 'the record'}: {has}"
    )
