"""Plans, which `_codec` makes once for each class, so that the core can do what its hooks would do.

A plan covers the usual instances. The core hands any other to the hook, which has the rare cases and words
the errors.
"""

from collections.abc import Callable, Iterable, Sequence
from types import MemberDescriptorType
from typing import Generic, Literal, TypeVar

V = TypeVar("V")

class ByIdentity(Generic[V]):
    """A table that the core searches by the address of a key. It ignores entries past a few thousand."""

    def add(self, key: object, value: V) -> None: ...
    def get(self, key: object) -> V | None: ...
    def clear(self) -> None: ...

class Shortcut:
    """Says how `lower` stores the instances of exactly one class.

    Args:
        kind: That class.
        form: "spec" is the form that spec/names.md gives to `name`. "any name" is that of a `Named`.
            "members" is the scalar that `known` has for an instance. "copy" is the array or the bytes that
            `function` makes. "items" is a tuple, and "attributes" is a dict of the fields.
        name: The name that the value is stored under.
        function: It makes the copy, or gives None for an instance that is not usual. For times, it gives the
            name of a zone, or None.
        code: The dtype of a numpy scalar.
        keys: The stored key of each field.
        attributes: The attribute of each field.
        in_dict: Whether `__dict__` holds the fields. An instance whose `__dict__` holds more is not usual.
        needs_all: Whether an instance whose `__dict__` lacks a field is not usual either.
        slots: The slot of each field, if all are in slots.
        empty_slots: Slots that are None in a usual instance.
        tag: A key and a value to store before the fields.
        unset: A value that no field of a usual instance has.
        final_classes: The shortcut holds only while none of these has a subclass.
        class_attribute: It also holds only while the class has this value under this name.
    """

    name: str | None
    known: ByIdentity[object]
    guides: tuple[Guide | None, ...] | None
    """With `exact=True`, each field of a usual instance fits its guide."""

    def __init__(
        self,
        kind: type,
        form: Literal["spec", "any name", "members", "copy", "items", "attributes"],
        name: str | None = None,
        *,
        function: Callable[..., object] | None = None,
        code: int = 0,
        keys: tuple[str, ...] = (),
        attributes: tuple[str, ...] = (),
        in_dict: bool = False,
        needs_all: bool = False,
        slots: Sequence[MemberDescriptorType] = (),
        empty_slots: Sequence[MemberDescriptorType] = (),
        tag: tuple[str, object] | None = None,
        unset: object = ...,
        final_classes: tuple[type, ...] = (),
        class_attribute: tuple[str, object] | None = None,
    ) -> None: ...

class Lowering:
    """The base of a `lower` hook that has shortcuts, by class.

    With `inexact`, the hook stands for `exact=True`. It then has a method `mark(value, depth)`, whose result
    an engine writes with `inexact` in place of the value. The core calls that only where it has no shortcut.
    """

    shortcuts: ByIdentity[Shortcut]
    inexact: Lowering | None

    def __init__(self, shortcuts: ByIdentity[Shortcut], inexact: Lowering | None = None) -> None: ...

class Guide:
    """What a part of a typed value is expected to be, so that the core can build it as it reads."""

    check: Callable[[object], object]
    """Converts or refuses whatever is none of the following."""
    takes_whole_floats: bool
    """Whether an int that a float holds exactly becomes that float."""
    choices: dict[str | int, object] | None
    """What each of these stands for, as in an Enum."""
    container: type | None
    item: Guide | None
    """Of each item of a list, tuple or set of exactly the class `container`."""
    entry: Guide | None
    """Of each value of a dict that has one of the `key_tags`."""
    key_tags: bytes
    layout: Layout | None
    attempt: Guide | None
    """Followed for as long as no hook, check or code of the user's is needed. If one is, the core goes back
    to the start of the value, and gives all of it to `check`."""

    def __init__(self, check: Callable[[object], object]) -> None: ...
    def take_as_they_are(self, kinds: Iterable[type]) -> None:
        """Let values of exactly these classes pass. `object` stands for every class."""

class Layout:
    """How to build an object from fields that are stored in the usual order.

    Args:
        form: "attributes" are set on an empty `kind`. "items" fill a tuple of that class. "entries" make a
            dict, which is passed to `build` if there is one. "arguments" are passed to `build`.
        optional: For "entries", whether each key may be absent.
        keywords: The names of the last arguments.
        unused: The number of leading fields, such as a tag, that are no arguments.
        after: Is called with the instance, once it has its attributes.
        refuse: Is called with the exception that `build` has raised, and raises the error for it. Only a
            `build` that runs no code of the user's has none.
        is_compiled: Whether `build` runs no Python code, so that Python 3.11's collector may stay paused.
        class_attribute: The layout holds only while `kind` has this value under this name.
    """

    kind: type

    def __init__(
        self,
        form: Literal["attributes", "items", "entries", "arguments"],
        kind: type,
        keys: Sequence[str | int],
        guides: Sequence[Guide],
        *,
        optional: Sequence[bool] = (),
        keywords: tuple[str, ...] = (),
        unused: int = 0,
        after: Callable[[object], object] | None = None,
        build: Callable[..., object] | None = None,
        refuse: Callable[[Exception], object] | None = None,
        is_compiled: bool = False,
        class_attribute: tuple[str, object] | None = None,
    ) -> None: ...

class Naming:
    """The base of a `named` hook that lets the core read the names that it knows.

    Args:
        rebuilds: Whether times, sets and the like become objects. If not, each stays a `Named`.
        reads_marks: Whether the hook takes the mark off a numpy array.
        guides: For the names of registered classes. With None, each name outside the spec stays a `Named`.
        constants: By name, what the hook has made of each String, such as a dtype.
    """

    rebuilds: bool
    reads_marks: bool
    torch_wrap: Callable[..., object] | None
    """Makes the tensor for a mark of torch's. The hook sets it once it has read one itself."""

    def __init__(
        self,
        *,
        rebuilds: bool,
        reads_marks: bool,
        guides: dict[str, Guide] | None,
        constants: dict[str, dict[str, object]] | None = None,
    ) -> None: ...
