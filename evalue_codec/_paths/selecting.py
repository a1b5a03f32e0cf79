"""Reading some parts of a record, each as decoding the whole record would have given it."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._codec.classes import is_pydantic_model, plain_form
from .._codec.sparse_tensor import SparseTensor
from .._format import named
from .._format.dtypes import carrier_code, code_of, numpy_dtype
from .._format.engine import Wrap
from .._format.errors import DecodeError
from .._format.named import Named
from .._format.paths import EACH, Steps, is_one_place
from .._format.text import brief
from .._frames.blobs import from_blob
from .._frames.decoder import RecordDecoder, read_blobs
from .._helpers.interrupts import ignoring
from .._lazy.references import BlobRef, BytesRef, TensorRef, spec_of, structure_of
from .._log.file_frame import FileFrame
from .._values.tree import as_stored, content, replace_all, unnamed
from .resolve import across_rows, follow, is_tensor, items_of, like_container, no_such_step, step_into

# Indexing these objects gives something else than indexing what is stored for them.
_INDEXED_AS_OBJECTS = frozenset({named.STRUCTURED, named.DICT})
_NUMBERED_AS_OBJECTS = frozenset({named.SET, named.FROZENSET, named.RANGE, named.QUANTIZED, named.JAGGED})


class Part(NamedTuple):
    """A place in a record. In what is stored there, tensors are still in the file, and names not rebuilt."""

    steps: Steps
    stored: Any
    restore: Callable[[Any], Any] | None = None  # what a registered class round it makes of it
    inside: Steps = ()  # further steps, which can be taken only once it is built


class Selection:
    """One record's structure. Finding a part reads no tensor, unless the path leads into that."""

    def __init__(self, frame: FileFrame, decoder: RecordDecoder) -> None:
        self._frame = frame
        self._decoder = decoder
        self.root = Part((), structure_of(frame, decoder))

    def find(self, steps: Steps) -> Part:
        return functools.reduce(self.step, steps, self.root)

    def value_at(self, steps: Steps) -> Any:
        """Read what a path leads to. With `[*]` that is several parts, which are read together."""
        parts: list[Part] = []
        assemble = self._gather(self.root, steps, parts)
        return assemble(self.read(parts))

    def _gather(self, part: Part, steps: Steps, parts: list[Part]) -> Callable[[list[Any]], Any]:
        """Add what `steps` lead to from `part`. Give a function from all parts' values to the result."""
        if not steps:
            parts.append(part)
            return operator.itemgetter(len(parts) - 1)
        if steps[0] is EACH and not part.inside and is_tensor(unnamed(part.stored)):
            steps = across_rows(steps)
        if steps[0] is not EACH or self._must_be_built(part, EACH):
            return self._gather(self.step(part, steps[0]), steps[1:], parts)
        keys = items_of(part.stored, (*part.steps, EACH))
        inner = {key: self._gather(self.step(part, key), steps[1:], parts) for key in keys}
        return lambda values: like_container(part.stored, {key: take(values) for key, take in inner.items()})

    def step(self, part: Part, step: Any) -> Part:
        """The part that lies one step inside another."""
        if self._must_be_built(part, step):
            return part._replace(inside=(*part.inside, step))
        restore = self._restore_for(part)
        container = unnamed(part.stored)
        if isinstance(container, BlobRef):
            self._decoder.check_claims(container.frame, [container.number])
        steps = (*part.steps, step)
        stored = step_into(part.stored, steps)
        is_element = isinstance(container, TensorRef | np.ndarray) and isinstance(stored, np.generic)
        if is_element and self._decoder.wrap:
            stored = np.asarray(stored)  # an element of another framework's tensor is a tensor too
        if restore is None:
            return Part(steps, stored)
        from .._codec.typed.parts import check_inside

        return Part(steps, stored, check_inside(restore, container, step))

    def read(self, parts: Sequence[Part]) -> list[Any]:
        """The values of some parts. Their tensors are read together, and tied ones stay one tensor."""
        blobs = blobs_in([part.stored for part in parts])
        of_bytes = {number for number, ref in blobs.items() if isinstance(ref, BytesRef)}
        self._decoder.check_claims(self._frame, blobs)
        raw = read_blobs(self._frame, list(blobs), of_bytes)

        @functools.cache
        def tensor_of(ref: TensorRef, wrap: Wrap | None) -> Any:
            if isinstance(ref, BlobRef):
                return from_blob(raw[ref.number], spec_of(ref), wrap)
            return ref.read() if wrap else np.asarray(ref)

        def read_leaf(leaf: Any, wrap: Wrap | None) -> Any:
            if isinstance(leaf, BytesRef):
                return raw[leaf.number].tobytes()
            return tensor_of(leaf, wrap) if isinstance(leaf, TensorRef) else wrapped(leaf, wrap)

        with self._frame.place:
            return [self._finished(part, read_leaf) for part in parts]

    def checked(self, value: Any, steps: Steps) -> Any:
        """Apply the user's `type` to a value that was read at `steps`."""
        with self._frame.place:
            return _at(steps, self._decoder.checked, value)

    def _finished(self, part: Part, read_leaf: Callable[[Any, Wrap | None], Any]) -> Any:
        value = _at(part.steps, self._decoder.finish, part.stored, read_leaf)
        if part.restore:
            value = _at(part.steps, part.restore, value)
        return follow(value, (*part.steps, *part.inside), len(part.steps), _step_into_object)

    def _must_be_built(self, part: Part, step: Any) -> bool:
        """Whether the step can be taken only in the object, and not in what is stored for it."""
        return bool(part.inside) or _is_indexed_as_object(part.stored, step, self._restore_for(part))

    def _restore_for(self, part: Part) -> Any:
        is_named = isinstance(part.stored, Named)
        return self._decoder.restore_for(part.stored.name) if is_named else part.restore


class TreeSelection(Selection):
    """The same for a value that is no record of a .ev file, and whose tensors may be in any files."""

    def __init__(self, value: Any, decoder: RecordDecoder) -> None:
        self._decoder = decoder
        self.root = Part((), value)

    def read(self, parts: Sequence[Part]) -> list[Any]:
        read = functools.cache(np.asarray)

        def read_leaf(leaf: Any, wrap: Wrap | None) -> Any:
            if isinstance(leaf, np.ndarray) and not leaf.flags.writeable:
                leaf = leaf.copy("K")
            return wrapped(read(leaf) if isinstance(leaf, TensorRef) else leaf, wrap)

        stored = (part._replace(stored=replace_all(SparseTensor, as_stored, part.stored)) for part in parts)
        return [self._finished(part, read_leaf) for part in stored]


def blobs_in(stored: Any) -> dict[int, BlobRef | BytesRef]:
    """The blobs that a stored value refers to, by their numbers."""
    found: dict[int, BlobRef | BytesRef] = {}
    replace_all((BlobRef, BytesRef), lambda ref: found.setdefault(ref.number, ref), stored)
    return found


def wrapped(leaf: Any, wrap: Wrap | None) -> Any:
    """A numpy array as the framework's tensor, and anything else as it is."""
    if wrap and isinstance(leaf, np.ndarray) and (code := code_of(leaf.dtype)) is not None:
        return wrap(leaf.view(numpy_dtype(carrier_code(code))), code)
    return leaf


def _at(steps: Steps, action: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return action(*arguments)
    except DecodeError as error:
        error.steps = (*steps, *error.steps)
        raise


def _is_indexed_as_object(stored: Any, step: Any, restore: Any) -> bool:
    while isinstance(stored, Named):
        if stored.name in _INDEXED_AS_OBJECTS or (
            stored.name in _NUMBERED_AS_OBJECTS and type(step) is not str
        ):
            return True
        stored = content(stored)
    if restore is None:
        return False
    from .._codec.typed.parts import is_validated_whole

    is_slice = step is not EACH and not is_one_place(step)
    return isinstance(stored, TensorRef) or is_slice or is_validated_whole(restore)


def _step_into_object(value: Any, steps: Steps) -> Any:
    step = steps[-1]
    if is_pydantic_model(type(value)) and step in type(value).model_fields:
        return getattr(value, step)
    if form := plain_form(type(value)):
        value = form(value)
    if isinstance(value, Named | dict | list | tuple):
        return step_into(value, steps)
    if not isinstance(value, str | bytes):
        with ignoring(LookupError, TypeError, ValueError):
            return value[step]
    raise no_such_step(steps, f"it is {brief(value)}")
