"""Reads some parts of a record, each as decoding the whole record would have given it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._codec.registry import Restore
from .._codec.sparse_tensor import SparseTensor
from .._format import named
from .._format.dtypes import carrier_code, code_of, numpy_dtype
from .._format.engine import Wrap
from .._format.errors import DecodeError
from .._format.named import Named
from .._format.paths import EACH, Steps, is_one_place
from .._frames.blobs import from_blob
from .._frames.decoder import RecordDecoder, read_blobs
from .._frames.frame import Frame
from .._lazy.references import BlobRef, BytesRef, TensorRef, spec_of, structure_of
from .._log.file_frame import FileFrame
from .._values.tree import MISSING, as_stored, rebuild, replace_all
from .children import Children, Fields, Items, Members, Pairs, children_of
from .loaded import Position
from .names import bare, is_users_name, name_of
from .resolve import INDEXED_BY_TORCH, Resolver, follow, step_into
from .tensors import is_tensor, shape_of
from .wanted import Wanted

ReadLeaf = Callable[[Any, Wrap | None], Any]


class Part(NamedTuple):
    """A place in a record. In what is stored there, tensors are still in the file and names not rebuilt."""

    steps: Steps
    stored: Any
    restore: Restore | None = None  # what the annotations of an enclosing registered class make of it
    inside: Steps = ()  # further steps, which can be taken only once it is built


class Selection:
    """One record's structure. Finding a part reads no tensor, unless the path leads into that tensor."""

    def __init__(self, frame: Frame, decoder: RecordDecoder) -> None:
        self._frame = frame
        self._decoder = decoder
        self.root = Part((), structure_of(frame, decoder))  # type: ignore[arg-type]

    def find(self, steps: Steps) -> Part:
        """Return the part that a path without wildcards leads to."""
        return functools.reduce(self.step, steps, self.root)

    def step(self, part: Part, step: Any) -> Part:
        """Return the part that lies one step inside another."""
        return _PartResolver(self._decoder).step(part, (step,))

    def children(self, part: Part, *, is_mapping: bool) -> dict[Any, Part] | None:
        """Return the parts in a mapping by their loaded keys, or in a sequence. None if it is not that."""
        children = children_of(part.stored)
        if children is None or isinstance(children, Members) or isinstance(children, Items) == is_mapping:
            return None
        resolver = _PartResolver(self._decoder)
        parts = {key: resolver.child_part(part, children, key) for key in children.steps()}
        if not isinstance(children, Pairs):
            return parts
        keys = self.read([Part(part.steps, key) for key in children.stored_keys.values()])
        return dict(zip(keys, parts.values(), strict=True))

    def value_at(self, steps: Steps) -> Any:
        """Read what a path leads to. With a wildcard that is several parts, which are read together."""
        return self.read([Part((), _PartResolver(self._decoder).follow(self.root, steps))])[0]

    def trimmed(self, wanted: Wanted) -> Any:
        """Read what `fields` and `drop` leave of the record."""
        return self.read([Part((), wanted.of(self.root, _TrimmingResolver(self._decoder)))])[0]

    def read(self, parts: Sequence[Part]) -> list[Any]:
        """Read the values of some parts. Their tensors are read together, and tied ones stay one tensor."""
        blobs = blobs_in(list(parts))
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
            return list(map(_Builder(self._decoder, read_leaf).build, parts))

    def checked(self, value: Any, steps: Steps) -> Any:
        """Apply the user's `type` to a value that was read at `steps`."""
        with self._frame.place:
            return _at(steps, self._decoder.checked, value)


class TreeSelection(Selection):
    """The same for a stored value that is not a record of a .ev file. Its tensors may be in any files."""

    def __init__(self, value: Any, decoder: RecordDecoder) -> None:
        self._decoder = decoder
        self.root = Part((), value)

    def read(self, parts: Sequence[Part]) -> list[Any]:
        read = functools.cache(np.asarray)

        def read_leaf(leaf: Any, wrap: Wrap | None) -> Any:
            if isinstance(leaf, SparseTensor):
                return self._decoder.finish(as_stored(leaf), read_leaf) if wrap else leaf
            if isinstance(leaf, np.ndarray) and not leaf.flags.writeable:
                leaf = leaf.copy("K")
            return wrapped(read(leaf) if isinstance(leaf, TensorRef) else leaf, wrap)

        return list(map(_Builder(self._decoder, read_leaf).build, parts))

    def checked(self, value: Any, steps: Steps) -> Any:
        return _at(steps, self._decoder.checked, value)


class _PartResolver(Resolver):
    """Its nodes are `Part`s. A step that must be taken in the built object is put off until then."""

    def __init__(self, decoder: RecordDecoder) -> None:
        self._decoder = decoder

    def stored(self, node: Any, step: Any = None) -> Any:
        return MISSING if self._must_be_built(node, step) else node.stored

    def child(self, node: Any, children: Children, key: Any) -> Any:
        return self.child_part(node, children, key)

    def child_part(self, part: Part, children: Children, key: Any) -> Part:
        if self._must_be_built(part, key) and not isinstance(key, Position):
            return part._replace(inside=(*part.inside, key))
        restore = self._restore_for(part)
        if restore is not None:
            from .._codec.typed.parts import check_inside

            is_member = isinstance(key, Position) and isinstance(children, Items)
            restore = check_inside(restore, children.values, key.number if is_member else key)
        return Part((*part.steps, key), children[key], restore)

    def step(self, node: Any, steps: Steps) -> Part:
        part: Part = node
        step = steps[-1]
        if self._must_be_built(part, step):
            return part._replace(inside=(*part.inside, step))
        children = children_of(part.stored) if self._restore_for(part) else None
        if children and (key := children.key_for(step)) is not MISSING:
            return self.child_part(part, children, key)
        return Part((*part.steps, step), self._step_into(part.stored, (*part.steps, step)))

    def _step_into(self, stored: Any, steps: Steps) -> Any:
        if type(steps[-1]) is str or shape_of(stored) is None:
            return step_into(stored, steps)
        found = step_into(replace_all(BlobRef, self._ready_to_slice, stored), steps)
        if self._decoder.wrap and isinstance(found, np.generic) and is_tensor(bare(stored)):
            return np.asarray(found)  # an element of another framework's tensor is a tensor too
        return found

    def _ready_to_slice(self, tensor: BlobRef) -> Any:
        """A frame from a pipe is in memory, and has no file to read a slice from."""
        self._decoder.check_claims(tensor.frame, [tensor.number])
        return tensor if isinstance(tensor.frame, FileFrame) else np.asarray(tensor)

    def _must_be_built(self, part: Part, step: Any) -> bool:
        """Whether the step can be taken only in the object, and not in what is stored for it."""
        name = name_of(bare(part.stored))
        is_special = name == named.STRUCTURED or (name in INDEXED_BY_TORCH and type(step) is not str)
        return is_special or self._is_changed_by_annotation(part, step)

    def _is_changed_by_annotation(self, part: Part, step: Any) -> bool:
        """Whether only the registered class around a part can tell what the step leads to."""
        if part.inside or (restore := self._restore_for(part)) is None:
            return bool(part.inside)
        from .._codec.typed.parts import is_validated_whole

        stored = bare(part.stored)
        is_slice = step is not EACH and not is_one_place(step)
        is_name_in_tuple = isinstance(stored, tuple) and type(step) is str
        is_leaf = not isinstance(stored, dict | list | tuple | Named)
        return is_slice or is_name_in_tuple or is_leaf or is_validated_whole(restore)

    def _restore_for(self, part: Part) -> Restore | None:
        return self._decoder.restore_for(part.stored.name) if is_users_name(part.stored) else part.restore


class _TrimmingResolver(_PartResolver):
    """Trimming goes by the stored structure alone. Its nodes are also the plain containers that it makes."""

    def stored(self, node: Any, step: Any = None) -> Any:
        if not isinstance(node, Part):
            return node
        return follow(node.stored, node.inside) if node.inside else node.stored

    def child(self, node: Any, children: Children, key: Any) -> Any:
        is_plain = not isinstance(node, Part) or isinstance(children, Fields)
        return children[key] if is_plain else self.child_part(node, children, key)

    def step(self, node: Any, steps: Steps) -> Part:
        part = node if isinstance(node, Part) else Part((), node)
        if self._must_be_built(part, steps[-1]):
            self._step_into(self.stored(part), steps)  # which raises if the record lacks it
        return super().step(part, steps)

    def _must_be_built(self, part: Part, step: Any) -> bool:
        return self._is_changed_by_annotation(part, step)


class _Builder:
    """Turns parts into values. What is stored in a part may contain further parts."""

    def __init__(self, decoder: RecordDecoder, read_leaf: ReadLeaf) -> None:
        self._decoder = decoder
        self._read_leaf = read_leaf
        self._objects: dict[int, Any] = {}
        self._failed_at: Steps = ()  # the whole path of an error, which the parts around it must not extend

    def build(self, part: Part) -> Any:
        if not part.inside:
            return self._whole(part)
        from .objects import ObjectResolver

        if id(part.stored) not in self._objects:  # several parts may lie in one object
            self._objects[id(part.stored)] = self._whole(part)
        steps = (*part.steps, *part.inside)
        return ObjectResolver().follow(self._objects[id(part.stored)], steps, len(part.steps))

    def _whole(self, part: Part) -> Any:
        try:
            value = self._decoder.finish(part.stored, self._leaf)
            return part.restore(value) if part.restore else value
        except DecodeError as error:
            error.steps = self._failed_at or (*part.steps, *error.steps)
            raise

    def _leaf(self, leaf: Any, wrap: Wrap | None) -> Any:
        try:
            return self.build(leaf) if isinstance(leaf, Part) else self._read_leaf(leaf, wrap)
        except DecodeError as error:
            self._failed_at = error.steps
            raise


def blobs_in(stored: Any) -> dict[int, BlobRef | BytesRef]:
    """Return the blobs that a stored value or its parts refer to, by their numbers."""
    found: dict[int, BlobRef | BytesRef] = {}
    seen: set[int] = set()

    def note(node: Any) -> Any:
        if isinstance(node, BlobRef | BytesRef):
            found[node.number] = node
        elif isinstance(node, Part) and id(node.stored) not in seen:
            seen.add(id(node.stored))
            rebuild(note, node.stored, enters_flat=False)
        return node

    rebuild(note, stored, enters_flat=False)
    return found


def wrapped(leaf: Any, wrap: Wrap | None) -> Any:
    """Turn a numpy array into the framework's tensor, and leave anything else as it is."""
    if wrap and isinstance(leaf, np.ndarray) and (code := code_of(leaf.dtype)) is not None:
        return wrap(leaf.view(numpy_dtype(carrier_code(code))), code)
    return leaf


def _at(steps: Steps, action: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return action(*arguments)
    except DecodeError as error:
        error.steps = (*steps, *error.steps)
        raise
