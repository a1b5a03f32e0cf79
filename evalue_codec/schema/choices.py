"""The choices that the spec leaves to writers: which tag a Python value gets."""

from typing import Any

import numpy as np

from .._format.dtypes import code_of
from .._format.engine import Lower, Tagged
from .._format.errors import EncodeError, leave_item
from .._format.tags import TYPED_LISTS, Tag, is_int64
from .._format.tensor_bytes import Raw

_BY_TYPE = {
    type(None): Tag.NONE,
    str: Tag.STRING,
    float: Tag.DOUBLE,
    bool: Tag.BOOL,
    tuple: Tag.TUPLE,
    list: Tag.LIST,
    bytes: Tag.BYTES,
}


def choose_tag(value: Any, lower: Lower) -> Tagged:
    """The tag that `value` is written with, and the payload for that tag."""
    tag = known_tag(value)
    if tag is None:
        value = lower(value)
        tag = known_tag(value)
    if tag is None:
        raise EncodeError("the value changed while it was being encoded")
    if type(value) is Tagged:
        return value
    return _choose_list(list(value), lower) if tag is Tag.LIST else Tagged(tag, value)


def known_tag(value: Any) -> Tag | None:
    """The tag of `value`, with List standing for every list, or None if it must be lowered first."""
    kind = type(value)
    if kind is int:
        return Tag.INT if is_int64(value) else None
    if kind is dict:
        if all(type(key) is str for key in value):
            return Tag.DICT_STRING_KEY
        return Tag.DICT_INT_KEY if all(map(is_int64, value)) else None
    if isinstance(value, Raw) or (kind is np.ndarray and code_of(value.dtype) is not None):
        return Tag.TENSOR
    return Tag(value.tag) if kind is Tagged else _BY_TYPE.get(kind)


def _choose_list(items: list[Any], lower: Lower) -> Tagged:
    """A typed list if all the items share its tag. They are lowered only as far as it takes to know."""
    shared = None
    for index, item in enumerate(items):
        if known_tag(item) is None and type(item) not in (int, dict):
            try:
                item = items[index] = lower(item)
            except EncodeError as error:
                leave_item(error, index)
                raise
        tag = known_tag(item)
        if tag not in TYPED_LISTS or shared not in (None, tag):
            return Tagged(Tag.LIST, items)
        shared = tag
    return Tagged(Tag.LIST if shared is None else TYPED_LISTS[shared], items)
