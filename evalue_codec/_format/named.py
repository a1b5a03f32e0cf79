"""Named values: how the format grows without a new version. spec/names.md defines these names."""

from typing import Any

from .._helpers.frozen import Frozen
from .._helpers.public import public
from .tags import is_int64

BIGINT = "ev.bigint"
COMPLEX = "ev.complex"
MAP = "ev.map"
SCALAR = "ev.scalar"
SPARSE = "ev.sparse"
STRINGS = "ev.strings"

SET = "ev.set"
FROZENSET = "ev.frozenset"
DEQUE = "ev.deque"
COUNTER = "ev.counter"
DICT = "ev.dict"
RANGE = "ev.range"
SLICE = "ev.slice"
STATE_DICT = "ev.state_dict"
NAMESPACE = "ev.namespace"
SIMPLE_NAMESPACE = "ev.simple_namespace"
DATE = "ev.date"
TIME = "ev.time"
DATETIME = "ev.datetime"
TIMEDELTA = "ev.timedelta"
UUID = "ev.uuid"
DECIMAL = "ev.decimal"
PATH = "ev.path"
DTYPE = "ev.dtype"
SCALAR_TYPE = "ev.scalar_type"
TORCH_DTYPE = "ev.torch_dtype"
DEVICE = "ev.device"
DATETIME64 = "ev.datetime64"
TIMEDELTA64 = "ev.timedelta64"
STRUCTURED = "ev.structured"
QUANTIZED = "ev.quantized"
JAGGED = "ev.jagged"
IMAGE = "ev.image"
RANDOM = "ev.random"
NUMPY_RANDOM = "ev.numpy_random"
TORCH_RANDOM = "ev.torch_random"
TENSOR = "ev.tensor"
CONTAINER = "ev.container"

MARKS = frozenset({TENSOR, CONTAINER})
"""These only say which class their content had. Whatever looks at or compares values does not see them."""

MADE_OF_TENSORS = frozenset({SPARSE, DATETIME64, TIMEDELTA64, STRUCTURED, QUANTIZED, JAGGED, IMAGE})
"""Rebuilding one of these takes its tensors' data."""

WITH_ATTRIBUTES = MARKS | {DEQUE, STATE_DICT, TIME, DATETIME, PATH, DATETIME64, TIMEDELTA64, STRUCTURED}
"""The value of one of these is a Tuple of its content, which is what paths lead into, and a dict."""

MAPPINGS = frozenset({COUNTER, STATE_DICT})
"""To whatever looks at or compares values, these are the dicts that they hold."""


@public
class Named(Frozen):
    """A value that was stored under a name, which this program cannot rebuild.

    That is a type which is not registered here, or whose library is not installed. It can be written again.

    Attributes:
        name: Text from the file. Nothing is imported or run because of it.
        value: What was stored for the object.
    """

    __match_args__ = ("name", "value")
    name: str
    value: Any

    def __init__(self, name: str, value: Any) -> None:
        vars(self).update(name=name, value=value)


def content_and_attributes(name: str, value: Any) -> tuple[Any, dict[str, Any]]:
    if name in WITH_ATTRIBUTES and type(value) is tuple and len(value) == 2 and type(value[1]) is dict:
        return value
    return value, {}


def is_map_key(key: object) -> bool:
    """Whether `ev.map` allows `key`."""
    parts = key if type(key) is tuple else (key,)
    return all(part is None or type(part) in (bool, float, str, bytes) or is_int64(part) for part in parts)
