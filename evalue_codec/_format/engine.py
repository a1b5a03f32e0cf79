"""What the two engines offer, and what they are handed.

An engine knows tags 0-15, exact built-in types and exact ndarrays. Everything else is written once,
in Python, and reaches it through these hooks.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol, TypeAlias

from .dtypes import Array
from .layout import BlobSpec
from .limits import Limits
from .sparse import Scans
from .tags import Tag
from .tensor_bytes import StoredTensor

BLOB_THRESHOLD = 4096
"""In a frame, a tensor or Bytes of this many bytes or more go into a blob."""


class Tagged(NamedTuple):
    """A value whose tag its Python type does not imply.

    When encoding, that is a Named with `(name, value)`, a List whatever its items, or an empty container.
    """

    tag: Tag
    payload: Any


def under(name: str, value: Any) -> Tagged:
    """`value` as a Named, for an engine to write."""
    return Tagged(Tag.NAMED, (name, value))


class Lowerable:
    """The base of this package's own types that stand for another value."""

    __slots__ = ()

    def _stands_for(self) -> Any:
        raise NotImplementedError


def stands_for(value: Lowerable) -> Any:
    return value._stands_for()


class Deferred(Lowerable):
    """A dense tensor that has not been read."""

    __slots__ = ()

    def _with_wrap(self, wrap: "Wrap | None") -> Any:
        raise NotImplementedError


def with_wrap(tensor: Deferred, wrap: "Wrap | None") -> Any:
    """The same tensor, to be read into another framework."""
    return tensor._with_wrap(wrap)


class Shortcut(NamedTuple):
    """Says that `lower` gives a dict of these attributes for a class, so the core need not call it.

    A `lower` hook may have a dict of them, by class, as its `shortcuts`. It is still called for an instance
    whose `__dict__` holds more than the fields, and once one of `final_classes` has a subclass. In both
    cases it may refuse the instance.
    """

    name: str | None  # that the dict goes under
    fields: tuple[str, ...]
    in_dict: bool  # whether they can be taken from `__dict__`
    final_classes: tuple[type, ...]


SmallCopy = Callable[[Any], Array | None]
"""May stand for a class of tensors among those `shortcuts`. It copies a small one, and leaves any other."""

Lower = Callable[[Any], Any]
"""Turns what an engine does not know into what it does: a built-in, an ndarray, a `Raw` or a `Tagged`."""

AddBlob = Callable[[StoredTensor], int]
"""Takes a large tensor out of the value, and returns its index in the frame's blob table."""

GetBlob = Callable[[int, BlobSpec, bool], Any]
"""Gives the tensor or the bytes in a blob. The flag asks for a plain ndarray, inside a literal name."""

Wrap = Callable[[Array, int], Any]
"""Makes a framework's tensor from an ndarray of the `carrier_code` dtype, and the real dtype code."""


class Layout(NamedTuple):
    """A class whose instance is made by setting these attributes on an empty one, then calling `after`."""

    kind: type
    keys: tuple[str, ...]
    guides: tuple["Guide", ...]
    after: Callable[[Any], Any] | None


class Checked:
    """A field that the core has checked and built already, in a dict that it leaves to a `Guide`'s check."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


class Guide(NamedTuple):
    """What a part of a typed value is expected to be, so that the core can build it at once."""

    check: Callable[[Any], Any]  # for whatever is none of the following
    exact_types: tuple[type, ...]
    item: "Guide | None"  # of a list
    layout: Layout | None  # for a dict
    entry: "Guide | None"  # of each value, in a dict that stays one
    key_tags: bytes  # the tags that such a dict may have
    choices: dict[str | int, Any] | None  # what these stand for, as in an Enum


class Decoding(NamedTuple):
    """The choices that hold for a whole call. The core reads these fields by position."""

    max_depth: int
    max_keys: int
    wrap: Wrap | None
    named: Callable[[str, Any, Scans], Any]  # what users get for a name and its value
    literal_names: frozenset[str]  # neither hook runs inside these, so `named` sees what was stored
    keep_tags: bool  # outside Named values, lists and dicts come back as `Tagged`
    check: Callable[[Any], Any] | None  # turns the whole value into the `type` that was asked for
    guide: Guide | None  # the core may follow it in place of `check`
    limits: Limits
    keeps_encoded: bool = False  # the core may give `Encoded` for a value that it finds valid


class Encode(Protocol):
    def __call__(self, value: Any, lower: Lower, add_blob: AddBlob | None = None, /) -> bytes: ...


class Decode(Protocol):
    def __call__(
        self, data: Any, decoding: Decoding, get_blob: GetBlob | None = None, view: bool = False, /
    ) -> Any: ...


Split: TypeAlias = tuple[bytes, list[StoredTensor]]
"""The bytes of a value, and the large tensors that they refer to as blobs."""


def encode_split(encode: Encode, value: object, lower: Lower) -> Split:
    """Encode a value with an engine, and leave its large tensors out as blobs. Tied ones share a blob."""
    table: dict[Hashable, tuple[int, StoredTensor]] = {}  # holding each tensor keeps its address its own
    data = encode(value, lower, lambda tensor: table.setdefault(tensor.identity(), (len(table), tensor))[0])
    tensors = [tensor for _, tensor in table.values()]
    for tensor in tensors:
        tensor.check_unchanged()
    return data, tensors
