"""The type code that starts every value."""

import enum

from .._helpers.public import public


@public
class Tag(enum.IntEnum):
    """0-5 are ExecuTorch's `EValue` codes; 6-13 are the containers of PyTorch's `IValue`, in its order."""

    NONE = 0
    TENSOR = 1
    STRING = 2
    DOUBLE = 3
    INT = 4
    BOOL = 5
    TUPLE = 6
    BOOL_LIST = 7
    INT_LIST = 8
    DOUBLE_LIST = 9
    TENSOR_LIST = 10
    LIST = 11
    DICT_STRING_KEY = 12
    DICT_INT_KEY = 13
    BYTES = 14
    NAMED = 15

    @property
    def label(self) -> str:
        """The name that the spec and the Java APIs use, such as `DictStringKey`."""
        return self.name.title().replace("_", "")


BYTES_IN_BLOB = 0x8E
"""In a frame, the tag of Bytes that lie in a blob. To users they are Bytes like any other."""

TYPED_LISTS = {
    Tag.BOOL: Tag.BOOL_LIST,
    Tag.INT: Tag.INT_LIST,
    Tag.DOUBLE: Tag.DOUBLE_LIST,
    Tag.TENSOR: Tag.TENSOR_LIST,
}
"""The tag of a list whose items all have one tag."""


def is_int64(value: object) -> bool:
    return type(value) is int and -(1 << 63) <= value < 1 << 63
