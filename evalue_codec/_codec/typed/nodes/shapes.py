# cython: language_level=3, auto_pickle=False, annotation_typing=False
"""The node that checks a tensor's dtype and shape."""

from typing import Any

from numpy import ndarray

from evalue_codec._format.errors import ValidationError, found_text

from .base import ABSENT, Node, State


class Tensor(Node):
    """A dim is an int, a name, None for any size, or a function of the size and the sizes of the names.

    The one at `variadic` is such a function of any number of dims.
    """

    def __init__(
        self, expected: str, native: Any, convert: Any, accepts: Any, dims: Any, variadic: int
    ) -> None:
        Node.__init__(self, expected, None, native)
        self.convert = convert
        self.accepts = accepts
        self.dims = dims
        self.variadic = variadic
        self.last_dtype: Any = None
        self.shares_memory = native.__module__ == "torch"

    def check(self, value: Any, state: State) -> Any:
        tensor = value if type(value) is self.native else self.made(self.convert, value)
        if tensor is ABSENT:
            raise self.mismatch(value)
        # An array tells its dtype and shape several times faster than the torch tensor made of it.
        subject = value if type(value) is ndarray and self.shares_memory else tensor
        if self.accepts is not None and subject.dtype is not self.last_dtype:
            if not self.accepts(subject.dtype):
                raise self.mismatch(subject)
            self.last_dtype = subject.dtype
        if self.dims is not None:
            state.dims = {} if state.dims is None else state.dims
            count = len(state.dims)
            if not self.has_shape(tuple(subject.shape), state.dims):
                raise self.wrong_shape(subject, list(state.dims.items())[:count])
        return tensor

    def has_shape(self, shape: tuple[Any, ...], sizes: dict[Any, Any]) -> bool:
        if self.variadic >= 0 and len(shape) >= len(self.dims) - 1:
            end = self.variadic + len(shape) - len(self.dims) + 1
            shape = shape[: self.variadic] + (shape[self.variadic : end],) + shape[end:]
        if len(shape) != len(self.dims):
            return False
        for axis in range(len(shape)):
            dim = self.dims[axis]
            size = shape[axis]
            if type(dim) is str:
                dim = sizes.setdefault(dim, size)
            elif type(dim) is not int:
                dim = size if dim is None or dim(size, sizes) else -1
            if dim != size:
                return False
        return True

    def wrong_shape(self, tensor: Any, bound: list[Any]) -> ValidationError:
        known = ", ".join([f"{name}={size}" for name, size in bound if name in self.expected])
        return ValidationError(
            f"expected {self.expected}{known and ' with '}{known}, found {found_text(tensor)}"
        )
