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


_NAMED = Tag.NAMED
_new_tuple = tuple.__new__  # which takes half the time that a NamedTuple's own `__new__` does


def under(name: str, value: Any) -> Tagged:
    """`value` as a Named, for an engine to write."""
    return _new_tuple(Tagged, (_NAMED, (name, value)))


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


SmallCopy = Callable[[Any], Array | None]
"""Copies a small tensor of another library, and gives None for any other."""

Lower = Callable[[Any], Any]
"""Turns what an engine does not know into what it does: a built-in, an ndarray, a `Raw` or a `Tagged`."""

AddBlob = Callable[[StoredTensor], int]
"""Takes a large tensor out of the value, and returns its index in the frame's blob table."""

GetBlob = Callable[[int, BlobSpec, bool], Any]
"""Gives the tensor or the bytes in a blob. The flag asks for a plain ndarray, inside a literal name."""

Wrap = Callable[[Array, int], Any]
"""Makes a framework's tensor from an ndarray of the `carrier_code` dtype, and the real dtype code."""


class Checked:
    """A field that the core has checked and built already, in a dict that it leaves to a `Guide`'s check."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


class Decoding(NamedTuple):
    """The choices that hold for a whole call. The core reads these fields by position."""

    max_depth: int
    max_keys: int
    wrap: Wrap | None
    named: Callable[[str, Any, Scans], Any]  # what users get for a name and its value
    literal_names: frozenset[str]  # neither hook runs inside these, so `named` sees what was stored
    keep_tags: bool  # outside Named values, lists and dicts come back as `Tagged`
    check: Callable[[Any], Any] | None  # turns the whole value into the `type` that was asked for
    guide: object  # the `Guide` that must come with `check`, since the core follows it and ignores `check`
    limits: Limits
    keeps_encoded: bool = False  # the core may give `Encoded` for a value that it finds valid
    examples: dict[int, object] | None = (
        None  # the core keeps one `Named` here for all of its name and length
    )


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
