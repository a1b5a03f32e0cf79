"""A value with its tag, as PyTorch Mobile's `IValue` and ExecuTorch's `EValue` have it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self, TypeVar, cast

import numpy as np

from .._codec.decoding import decoding_for
from .._codec.frameworks import Framework
from .._codec.lowering import lowerer
from .._codec.registry import Registry
from .._engine import decode, encode
from .._format import faults
from .._format.dtypes import dtype_name, same_elements
from .._format.engine import Lower, Lowerable, Tagged
from .._format.errors import EncodeError, leave_item
from .._format.layout import tensor_text
from .._format.limits import MAX_DEPTH, Limits
from .._format.named import MAPPINGS, content_and_attributes
from .._format.paths import printable
from .._format.tags import TYPED_LISTS, Tag
from .._format.tensor_bytes import Raw
from .._helpers.public import public
from ..schema.choices import known_tag
from .arrays import as_array

T = TypeVar("T")

_DICTS = (Tag.DICT_STRING_KEY, Tag.DICT_INT_KEY)
_ITEM_TAGS = {list_tag: item_tag for item_tag, list_tag in TYPED_LISTS.items()}


def _accessors(tag: Tag, result: type[T]) -> tuple[Callable[["EValue"], bool], Callable[["EValue"], T]]:
    """`is_x` and `to_x`. `result` is what the second returns, for type checkers and for `help`."""

    def is_it(self: "EValue") -> bool:
        return self.tag is tag

    def to_it(self: "EValue") -> T:
        return self._expect(tag)  # type: ignore[no-any-return]

    is_it.__doc__ = f"Whether its tag is {tag.label}."
    to_it.__doc__ = f"Return the {tag.label} that it holds. Any other tag is a `TypeError`."
    to_it.__annotations__["return"] = result
    name = tag.name.lower()
    is_it.__name__ = f"is_{name}"
    to_it.__name__ = "to_byte_string" if tag is Tag.BYTES else f"to_{name}"
    return is_it, to_it


@public
class EValue(Lowerable):
    """An immutable value with its tag, for code that is ported from Java's `IValue` or `EValue`.

    As there, the items of a Tuple, a List or a dict are EValues, and a tensor is shared, not copied.

    Args:
        value: Anything that can be stored. It gets the tag that `dumps` would write.
        registry: As for `save`.

    Raises:
        EncodeError: The value cannot be stored.

    >>> pair = ev.EValue((1, [2.0, 3.0]))
    >>> pair.to_tuple()[1].to_double_list(), pair.is_int()
    ([2.0, 3.0], False)
    """

    __slots__ = ("_content",)
    _content: Tagged

    def __init__(self, value: Any, *, registry: Registry | None = None) -> None:
        object.__setattr__(self, "_content", _classify(value, lowerer(registry), 0))

    @property
    def tag(self) -> Tag:
        """Which kind of value it is."""
        return self._content.tag

    @property
    def value(self) -> Any:
        """What it holds, as plain Python values all the way down."""
        tag, payload = self._content
        if tag in _DICTS:
            return {key: item.value for key, item in payload.items()}
        if tag in (Tag.TUPLE, Tag.LIST):
            return (tuple if tag is Tag.TUPLE else list)(item.value for item in payload)
        return self._expect(tag)

    is_none, to_none = _accessors(Tag.NONE, cast(type[None], None))
    is_tensor, to_tensor = _accessors(Tag.TENSOR, cast(type[Any], Any))
    is_string, to_string = _accessors(Tag.STRING, str)
    is_double, to_double = _accessors(Tag.DOUBLE, float)
    is_int, to_int = _accessors(Tag.INT, int)
    is_bool, to_bool = _accessors(Tag.BOOL, bool)
    is_tuple, to_tuple = _accessors(Tag.TUPLE, tuple["EValue", ...])
    is_bool_list, to_bool_list = _accessors(Tag.BOOL_LIST, list[bool])
    is_int_list, to_int_list = _accessors(Tag.INT_LIST, list[int])
    is_double_list, to_double_list = _accessors(Tag.DOUBLE_LIST, list[float])
    is_tensor_list, to_tensor_list = _accessors(Tag.TENSOR_LIST, list[Any])
    is_list, to_list = _accessors(Tag.LIST, list["EValue"])
    is_dict_string_key, to_dict_string_key = _accessors(Tag.DICT_STRING_KEY, dict[str, "EValue"])
    is_dict_int_key, to_dict_int_key = _accessors(Tag.DICT_INT_KEY, dict[int, "EValue"])
    is_bytes, to_byte_string = _accessors(Tag.BYTES, bytes)  # `to_bytes` encodes

    @classmethod
    def none(cls) -> Self:
        """The value None."""
        return cls(None)

    @classmethod
    def from_bool_list(cls, items: Iterable[bool]) -> Self:
        """A BoolList, even if it is empty. An item of another type is a `TypeError`."""
        return cls(Tagged(Tag.BOOL_LIST, _plain_numbers(items)))

    @classmethod
    def from_int_list(cls, items: Iterable[int]) -> Self:
        """An IntList, even if it is empty. An item of another type is a `TypeError`."""
        return cls(Tagged(Tag.INT_LIST, _plain_numbers(items)))

    @classmethod
    def from_double_list(cls, items: Iterable[float]) -> Self:
        """A DoubleList, even if it is empty. Ints are taken too, where a Double holds them exactly."""
        exact = (float(n) if type(n) is int and abs(n) <= 2**53 else n for n in _plain_numbers(items))
        return cls(Tagged(Tag.DOUBLE_LIST, list(exact)))

    @classmethod
    def from_tensor_list(cls, items: Iterable[Any]) -> Self:
        """A TensorList, even if it is empty. An item of another type is a `TypeError`."""
        return cls(Tagged(Tag.TENSOR_LIST, list(items)))

    @classmethod
    def from_list(cls, items: Iterable[Any]) -> Self:
        """A generic List. Like TorchScript, and unlike `EValue([...])`, it refuses mixed types."""
        self = cls(Tagged(Tag.LIST, list(items)))
        if len({item.tag for item in self.to_list()}) > 1:
            raise TypeError("List must contain items of the same type")
        return self

    @classmethod
    def from_tuple(cls, items: Iterable[Any]) -> Self:
        """A Tuple, whose items may be of any types."""
        return cls(tuple(items))

    @classmethod
    def from_dict_string_key(cls, entries: Mapping[str, Any]) -> Self:
        """A dict whose keys are all text. Any other key is a `TypeError`."""
        return cls._from_dict(Tag.DICT_STRING_KEY, entries)

    @classmethod
    def from_dict_int_key(cls, entries: Mapping[int, Any]) -> Self:
        """A dict whose keys are all ints, even if it is empty. Any other key is a `TypeError`."""
        return cls._from_dict(Tag.DICT_INT_KEY, entries)

    def to_bytes(self, *, registry: Registry | None = None) -> bytes:
        """The same as `dumps(self)`. For Android's bytes, use `executorch.dumps`."""
        return encode(self, lowerer(registry))

    @classmethod
    def from_bytes(
        cls,
        data: Any,
        *,
        framework: Framework = "numpy",
        limits: Limits | None = None,
        registry: Registry | None = None,
    ) -> Self:
        """Like `loads`, but every list and dict keeps the tag that it was written with."""
        decoding = decoding_for(framework, limits, registry, keep_tags=True)
        return cls(decode(data, decoding), registry=registry)

    def __eq__(self, other: object) -> bool:
        """Tags and contents, where tensors compare dtype, shape and elements, and NaN equals NaN."""
        if not isinstance(other, EValue):
            return NotImplemented
        tag, mine = self._content
        (other_tag, theirs) = other._content
        if tag is not other_tag:
            return False
        if tag in _ITEM_TAGS:
            same = _same_tensor if tag is Tag.TENSOR_LIST else _same
            return len(mine) == len(theirs) and all(map(same, mine, theirs))
        if tag is Tag.NAMED:  # its object may have no usable `==`, but what is stored for it has
            return bool(self._stored_form() == other._stored_form())
        return _same_tensor(mine, theirs) if tag is Tag.TENSOR else _same(mine, theirs)

    def __hash__(self) -> int:
        tag, payload = self._content
        return hash((tag, payload if tag in (Tag.STRING, Tag.INT, Tag.BOOL, Tag.BYTES) else None))

    def __repr__(self) -> str:
        tag, payload = self._content
        if tag is Tag.NONE:
            return "EValue(None)"
        if tag in (Tag.TENSOR, Tag.TENSOR_LIST):
            shown = _describe(payload) if tag is Tag.TENSOR else f"[{', '.join(map(_describe, payload))}]"
        elif tag is Tag.NAMED:
            shown = printable(payload[1][0])
        else:
            shown = repr(self._expect(tag))
        return f"EValue({tag.label}: {shown})"

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("an EValue is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return _with_content, (self._content,)

    @classmethod
    def _from_dict(cls, tag: Tag, entries: Mapping[Any, Any]) -> Self:
        self = cls(entries if entries else Tagged(tag, {}))
        if self.tag is not tag:
            raise TypeError(
                f"{tag.label} keys must all be {'str' if tag is Tag.DICT_STRING_KEY else 'int64'}"
            )
        return self

    def _expect(self, tag: Tag) -> Any:
        """The payload, in a container of the caller's own."""
        actual, payload = self._content
        if actual is not tag:
            raise TypeError(f"Expected EValue type {tag.label}, actual type {actual.label}")
        if tag is Tag.NAMED:
            return payload[0]
        if tag in _DICTS:
            return dict(payload)
        return list(payload) if tag in (*_ITEM_TAGS, Tag.LIST) else payload

    def _stored_form(self) -> tuple[str, "EValue"]:
        name, stored = self._content.payload[1]
        return name, EValue(stored)

    def _stands_for(self) -> Any:
        tag, payload = self._content
        if tag is Tag.NAMED:
            return Tagged(tag, payload[1])
        is_implied = tag is not Tag.LIST and (tag not in (*_ITEM_TAGS, Tag.DICT_INT_KEY) or payload)
        return self._expect(tag) if is_implied else Tagged(tag, self._expect(tag))


def _with_content(content: Tagged) -> EValue:
    value = EValue.__new__(EValue)
    object.__setattr__(value, "_content", content)
    return value


def _classify(value: Any, lower: Lower, depth: int) -> Tagged:
    """The tag and what an EValue keeps for it. For a Named, that is the object and what is stored for it."""
    if isinstance(value, EValue):
        return value._content
    plain = lower(value)
    if type(plain) is Tagged and plain.tag is Tag.NAMED and plain.payload[0] in MAPPINGS:
        plain = lower(content_and_attributes(*plain.payload)[0])
    tag, payload = plain if type(plain) is Tagged else (known_tag(plain), plain)
    assert tag is not None
    if tag is Tag.NAMED:
        return Tagged(tag, (value, payload))
    if tag in _DICTS:
        items = _classify_all(payload.items(), lower, depth)
        return Tagged(tag, dict(zip(payload, map(_with_content, items), strict=True)))
    if tag in (Tag.TUPLE, Tag.LIST, *_ITEM_TAGS):
        items = _classify_all(enumerate(payload), lower, depth)
        return _sequence(_implied_list_tag(items) if type(plain) is list else tag, items)
    return Tagged(tag, value if isinstance(plain, Raw) else plain)


def _classify_all(entries: Iterable[tuple[Any, Any]], lower: Lower, depth: int) -> list[Tagged]:
    if depth > MAX_DEPTH:
        raise faults.too_deep_to_encode()
    items = []
    for step, item in entries:
        try:
            items.append(_classify(item, lower, depth + 1))
        except EncodeError as error:
            leave_item(error, step)
            raise
    return items


def _implied_list_tag(items: list[Tagged]) -> Tag:
    tags = {item.tag for item in items}
    return TYPED_LISTS.get(tags.pop(), Tag.LIST) if len(tags) == 1 else Tag.LIST


def _sequence(tag: Tag, items: list[Tagged]) -> Tagged:
    if tag not in _ITEM_TAGS:
        return Tagged(tag, tuple(map(_with_content, items)))
    for index, item in enumerate(items):
        if item.tag is not _ITEM_TAGS[tag]:
            raise TypeError(
                f"{tag.label} items must be {_ITEM_TAGS[tag].label}; item {index} is {item.tag.label}"
            )
    return Tagged(tag, tuple(item.payload for item in items))


def _plain_numbers(items: Iterable[Any]) -> list[Any]:
    listed = items.tolist() if hasattr(items, "tolist") else items
    return [item.item() if isinstance(item, np.generic) else item for item in listed]


def _same(a: Any, b: Any) -> bool:
    return bool(a == b or (a != a and b != b))


def _same_tensor(a: Any, b: Any) -> bool:
    a = as_array(a)
    b = as_array(b)
    return dtype_name(a.dtype) == dtype_name(b.dtype) and same_elements(a, b)


def _describe(tensor: Any) -> str:
    array = as_array(tensor)
    return tensor_text(dtype_name(array.dtype), array.shape)
