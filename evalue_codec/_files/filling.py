"""`load_into`: a file's tensors, read straight into those that a program already has."""

import contextlib
import functools
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import numpy as np

from .._codec.classes import is_jax_array, is_subclass, is_torch_tensor
from .._codec.registry import Registry
from .._format.dtypes import DTYPES, code_of, dtype_name
from .._format.errors import ValidationError, found_text
from .._format.faults import plural
from .._format.layout import TensorSpec
from .._format.limits import Limits
from .._format.named import STATE_DICT, Named, content_and_attributes
from .._format.paths import ROOT, Steps, format_path
from .._format.tensor_bytes import blocks
from .._helpers.public import public
from .._records.decoder import RecordDecoder
from .._values.tree import branches, leaves, unnamed
from .blob_stream import BlobStream
from .lazy import BlobRef, TensorRef, spec_of
from .locations import File, StorageOptions
from .opening import open_seekable
from .reader import only_record
from .selecting import Selection
from .streaming import verify

_MISMATCHES_SHOWN = 20


@public
def load_into(
    target: Any,
    file: File,
    *,
    select: str | None = None,
    limits: Limits | None = None,
    registry: Registry | None = None,
    storage_options: StorageOptions = None,
) -> Any:
    """Fill an existing model or tree of tensors from a file, with next to no extra memory, and return it.

    Every name, shape and dtype is checked, and every checksum verified, before anything is changed.
    So the tensors are read twice. They keep their devices and their layouts.

    Args:
        target: A torch module; or dicts, lists and tuples of modules, numpy arrays and torch tensors.
            Any other item of a dict or a list, such as a step count, is replaced by the stored one.
        file, select, limits, registry, storage_options: As for `load`.

    Raises:
        ValidationError: The file does not fit the target. The message lists the mismatches.
        DecodeError: The file is damaged.

    >>> ev.save({"weights": np.arange(3.0)}, "state.ev")
    >>> ev.load_into({"weights": np.zeros(3)}, "state.ev")
    {'weights': array([0., 1., 2.])}
    """
    decoder = RecordDecoder(
        framework="torch" if _uses_torch(target) else "numpy", limits=limits, registry=registry
    )
    with contextlib.closing(open_seekable(file, storage_options)) as source:
        selection = Selection(only_record(source), decoder, select or ROOT)
        plan = _Plan(selection)
        finish = plan.add(target, selection.part, selection.steps)
        plan.raise_mismatches()
        for stored in {id(stored): stored for _, stored in plan.tensors}.values():
            verify(stored)
        for tensor, stored in plan.tensors:
            _fill(tensor, stored)
        return finish()


class _Plan:
    """What is to be done, worked out before any of it is."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self.tensors: list[tuple[Any, TensorRef]] = []
        self._mismatches: list[tuple[Steps, str]] = []

    def add(self, target: Any, stored: Any, steps: Steps) -> Callable[[], Any]:
        """Returns what puts the other values in place once the tensors are filled, and gives the result."""
        if _is_module(target):
            return self._module(target, stored, steps)
        if _is_dense(target):
            self._tensor(target, unnamed(stored) if _is_transparent(stored) else stored, steps)
            return lambda: target
        if isinstance(target, Mapping | list | tuple) and any(
            _is_fillable(leaf) for _, leaf in leaves(target)
        ):
            return self._container(target, stored, steps)
        if steps == self._selection.steps and not isinstance(target, Mapping | list | tuple):
            raise TypeError(f"load_into takes a module or a tree of tensors, not {type(target).__name__}")
        if steps == self._selection.steps:
            return self._container(target, stored, steps)
        value = self._selection.read(stored, steps)
        if hasattr(target, "shape") and hasattr(target, "dtype") and found_text(value) != found_text(target):
            self._mismatches.append((steps, f"expected {found_text(target)}, found {found_text(value)}"))
        return lambda: value

    def raise_mismatches(self) -> None:
        if self._mismatches:
            lines = [
                f"  {format_path(steps)}: {text}" for steps, text in self._mismatches[:_MISMATCHES_SHOWN]
            ]
            more = [f"  and {hidden} more"] if (hidden := len(self._mismatches) - len(lines)) else []
            heading = f"the file does not fit the target in {plural(len(self._mismatches), 'place')}:"
            raise ValidationError("\n".join([heading, *lines, *more]))

    def _module(self, module: Any, stored: Any, steps: Steps) -> Callable[[], Any]:
        """Plan to fill a module.

        Its own `load_state_dict` comes last, for hooks and extra state. That copies no tensor onto itself.
        """
        state = module.state_dict()
        finish = self._container(state, stored, steps)
        is_versioned = isinstance(stored, Named) and stored.name == STATE_DICT
        attributes = content_and_attributes(stored.name, stored.value)[1] if is_versioned else {}
        state._metadata = self._selection.read(attributes.get("metadata", {}), steps)

        def load() -> Any:
            module.load_state_dict(finish())
            return module

        return load

    def _container(self, target: Any, stored: Any, steps: Steps) -> Callable[[], Any]:
        mine, theirs = branches(target) or {}, branches(stored)
        if theirs is None or isinstance(target, Mapping) != isinstance(unnamed(stored), dict):
            self._mismatches.append((steps, f"expected {type(target).__name__}, found {_text(stored)}"))
            return lambda: target
        self._mismatches += [((*steps, key), "the file lacks it") for key in mine if key not in theirs]
        self._mismatches += [((*steps, key), "the target lacks it") for key in theirs if key not in mine]
        parts = {
            key: self.add(item, theirs[key], (*steps, key)) for key, item in mine.items() if key in theirs
        }
        return functools.partial(_with_items, target, parts)

    def _tensor(self, target: Any, stored: Any, steps: Steps) -> None:
        if obstacle := _obstacle(target):
            self._mismatches.append((steps, obstacle))
        elif isinstance(stored, TensorRef) and _is_like(target, spec_of(stored)):
            self.tensors.append((target, stored))
        else:
            self._mismatches.append((steps, f"expected {found_text(target)}, found {_text(stored)}"))


def _with_items(container: Any, parts: dict[Any, Callable[[], Any]]) -> Any:
    items = {key: finish() for key, finish in parts.items()}
    changed = {key: item for key, item in items.items() if item is not container[key]}
    if not changed or isinstance(container, list | MutableMapping):
        for key, item in changed.items():
            container[key] = item
        return container
    return tuple.__new__(type(container), items.values()) if isinstance(container, tuple) else items


def _fill(target: Any, stored: TensorRef) -> None:
    spec = spec_of(stored)
    target = target if isinstance(target, np.ndarray) else target.detach()
    if not isinstance(stored, BlobRef):
        _assign(target, np.asarray(stored))
        return
    stream, order = BlobStream(stored.frame, stored.number), spec.order or tuple(range(len(spec.shape)))
    for block in blocks(target.transpose(order) if isinstance(target, np.ndarray) else target.permute(order)):
        _assign(block, TensorSpec(spec.code, tuple(block.shape)).over(stream.read(block.nbytes)))
    stream.verify()  # in case the file was changed between the two reads


def _assign(target: Any, array: Any) -> None:
    if isinstance(target, np.ndarray):
        target[...] = array
    else:
        from .._integrations.torch import to_torch

        target.copy_(to_torch(array))


def _is_module(value: Any) -> bool:
    return is_subclass(type(value), "torch.nn", "Module")


def _is_dense(value: Any) -> bool:
    if is_torch_tensor(value):
        return str(value.layout) == "torch.strided" and not (value.is_quantized or value.is_nested)
    return is_jax_array(value) or (isinstance(value, np.ndarray) and code_of(value.dtype) is not None)


def _is_fillable(value: Any) -> bool:
    return _is_module(value) or _is_dense(value)


def _uses_torch(target: Any) -> bool:
    return any(_is_module(leaf) or is_torch_tensor(leaf) for _, leaf in leaves(target))


def _is_transparent(stored: Any) -> bool:
    return isinstance(stored, Named) and not stored.name.startswith("ev.")


def _obstacle(tensor: Any) -> str | None:
    """Why it cannot be written to."""
    if not is_torch_tensor(tensor):
        return (
            None if isinstance(tensor, np.ndarray) and tensor.flags.writeable else "the target is read-only"
        )
    from .._integrations.torch import has_own_dispatch

    if tensor.is_meta or has_own_dispatch(type(tensor)) or type(tensor).__name__.startswith("Uninitialized"):
        return "the target has no memory of its own; for the meta device, call to_empty() first"
    if any(stride == 0 and size > 1 for stride, size in zip(tensor.stride(), tensor.shape, strict=True)):
        return "the target's elements share their memory"
    return None


def _is_like(tensor: Any, spec: TensorSpec) -> bool:
    name = (
        dtype_name(tensor.dtype)
        if isinstance(tensor, np.ndarray)
        else str(tensor.dtype).removeprefix("torch.")
    )
    return (name, tuple(tensor.shape)) == (DTYPES[spec.code].name, spec.shape)


def _text(stored: Any) -> str:
    return str(spec_of(stored)) if isinstance(stored, TensorRef) else found_text(stored)
