"""`load_into`: a file's tensors, read straight into those that a program already has."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

import numpy as np

from .._codec.classes import is_torch_tensor, plain_form, set_versions
from .._codec.registry import Registry
from .._codec.restoring import restored
from .._files.reader import only_record
from .._format.errors import EncodeError, ValidationError, cause_text, found_text
from .._format.faults import plural
from .._format.limits import Limits
from .._format.named import DICT, STATE_DICT, Named
from .._format.paths import ROOT, Steps, format_path, parse_path
from .._helpers.interrupts import ignoring, let_interrupt_pass
from .._helpers.public import public
from .._lazy.in_pieces import verify
from .._lazy.references import TensorRef, reference_to, spec_of
from .._lazy.selecting import Part, Selection
from .._records.codec import dumps
from .._records.decoder import RecordDecoder
from .._records.round_trip import as_loaded
from .._storage.locations import File, StorageOptions
from .._storage.opening import open_seekable
from .._values.tree import attributes, branches, leaves, unnamed
from . import targets
from .targets import is_dense, is_meta, is_module
from .ties import Filling, clashes

Finish = Callable[[], Any]
"""Puts a target's other values in place once the tensors are filled, and gives the result."""

_NOT_IN_A_FILE = (
    "it is on the meta device, and no file holds it; build it on a real device, as "
    "accelerate's init_empty_weights(include_buffers=False) does"
)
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
    So the tensors are read twice. They keep their devices and layouts; from the meta device they move to
    the CPU.

    Args:
        target: A torch module; or dicts, lists and tuples of modules, numpy arrays and torch tensors.
            An item that has `load_state_dict`, as an optimizer has, is restored through that; it may have
            changed even if the call fails.
            Any other item of a dict or a list, such as a step count, is replaced by the stored one.
        file, select, limits, registry, storage_options: As for `load`.

    Raises:
        ValidationError: The file does not fit the target. The message lists the mismatches.
        DecodeError: The file is damaged.

    >>> ev.save({"weights": np.arange(3.0)}, "state.ev")
    >>> ev.load_into({"weights": np.zeros(3)}, "state.ev")
    {'weights': array([0., 1., 2.])}
    """
    if not (isinstance(target, Mapping | list | tuple) or _is_fillable(target)):
        raise TypeError(f"load_into takes a module or a tree of tensors, not {type(target).__name__}")
    framework: Any = "torch" if _uses_torch(target) else "numpy"
    decoder = RecordDecoder(framework=framework, limits=limits, registry=registry)
    with contextlib.closing(open_seekable(file, storage_options)) as source:
        selection = Selection(only_record(source), decoder)
        plan = _Plan(selection, registry)
        finish = plan.add(target, selection.find(parse_path(select or ROOT)), is_root=True)
        plan.check()
        plan.carry_out()
        return finish()


class _Plan:
    """What is to be done, worked out before any of it is."""

    def __init__(self, selection: Selection, registry: Registry | None) -> None:
        self._selection = selection
        self._registry = registry
        self._fillings: list[Filling] = []
        self._state_loads: list[Callable[[], object]] = []
        self._mismatches: list[tuple[Steps, str]] = []

    def add(self, target: Any, part: Part, *, is_root: bool = False) -> Finish:
        if is_module(target):
            return self._module(target, part)
        if hasattr(target, "load_state_dict"):
            self._state_loads.append(functools.partial(_load_state, target, self._read(part), part.steps))
            return lambda: target
        if is_dense(target):
            self._tensor(target, part)
            return lambda: target
        if isinstance(target, Mapping | list | tuple) and (is_root or _holds_fillable(target)):
            return self._container(target, part)
        value = self._replacement(target, part)
        return lambda: value

    def check(self) -> None:
        """Raise unless everything fits and is intact."""
        self._raise_mismatches()
        for stored in {id(filling.stored): filling.stored for filling in self._fillings}.values():
            verify(stored)
        for first, second in clashes(self._fillings):
            text = f"the target ties it to {format_path(second)}, and the file has other values for that"
            self._mismatches.append((first, text))
        self._raise_mismatches()

    def carry_out(self) -> None:
        """Other objects load their states first, since they may still refuse them.

        But an optimizer moves its state to the devices of its parameters, so those must have theirs by then.
        """
        on_meta = {
            id(filling.target): filling.target for filling in self._fillings if is_meta(filling.target)
        }
        fill_tensors = functools.partial(self._fill_tensors, list(on_meta.values()))
        actions: list[Callable[[], object]] = [*self._state_loads]
        actions.insert(0 if on_meta else len(actions), fill_tensors)
        for action in actions:
            action()

    def _fill_tensors(self, on_meta: list[Any]) -> None:
        if on_meta:
            targets.give_memory(on_meta)
        for filling in self._fillings:
            targets.fill(filling.target, filling.stored)

    def _raise_mismatches(self) -> None:
        if not self._mismatches:
            return
        heading = f"the file does not fit the target in {plural(len(self._mismatches), 'place')}:"
        lines = [f"  {format_path(steps)}: {text}" for steps, text in self._mismatches[:_MISMATCHES_SHOWN]]
        if hidden := len(self._mismatches) - len(lines):
            lines.append(f"  and {hidden} more")
        raise ValidationError("\n".join([heading, *lines]))

    def _read(self, part: Part) -> Any:
        return self._selection.read([part])[0]

    def _module(self, module: Any, part: Part) -> Finish:
        """Plan the filling of a module.

        Its own `load_state_dict` comes last, for hooks and extra state, and copies no tensor again.
        """
        state = module.state_dict(keep_vars=True)
        finish = self._container(state, part)
        in_state = set(map(id, state.values()))
        for name, tensor in _tensors_of(module):
            if is_meta(tensor) and id(tensor) not in in_state:
                self._mismatches.append(((*part.steps, name), _NOT_IN_A_FILE))
        is_versioned = isinstance(part.stored, Named) and part.stored.name == STATE_DICT
        versions = attributes(part.stored).get("metadata", {}) if is_versioned else {}
        set_versions(state, self._read(Part(part.steps, versions)))

        def load() -> Any:
            module.load_state_dict(finish())
            return module

        return load

    def _container(self, target: Any, part: Part) -> Finish:
        mine = branches(target) or {}
        theirs = self._parts_in(part, is_mapping=isinstance(target, Mapping))
        if theirs is None:
            self._expected(type(target).__name__, part)
            return lambda: target
        self._mismatches += [((*part.steps, key), "the file lacks it") for key in mine if key not in theirs]
        self._mismatches += [((*part.steps, key), "the target lacks it") for key in theirs if key not in mine]
        shared = [key for key in mine if key in theirs]
        finishes = {key: self.add(mine[key], theirs[key]) for key in shared}
        return functools.partial(_with_items, target, finishes)

    def _parts_in(self, part: Part, *, is_mapping: bool) -> dict[Any, Part] | None:
        """What lies inside a stored mapping, or else sequence; None if it is not that."""
        stored = unnamed(part.stored)
        if isinstance(part.stored, Named) and part.stored.name == DICT:  # pairs, whose keys must be built
            keys = self._selection.read([Part(part.steps, key) for key, _ in stored])
            parts = (Part((*part.steps, key), item) for key, (_, item) in zip(keys, stored, strict=True))
            return {inner.steps[-1]: inner for inner in parts} if is_mapping else None
        if not isinstance(stored, dict if is_mapping else list | tuple):
            return None
        return {key: self._selection.step(part, key) for key in branches(stored) or ()}

    def _tensor(self, target: Any, part: Part) -> None:
        is_users_name = isinstance(part.stored, Named) and not part.stored.name.startswith("ev.")
        stored = unnamed(part.stored) if is_users_name else part.stored
        if part.inside or isinstance(stored, np.ndarray):  # it has had to be read already
            stored = reference_to(as_loaded(self._read(part)))
        if obstacle := targets.obstacle(target):
            self._mismatches.append((part.steps, obstacle))
        elif isinstance(stored, TensorRef) and targets.is_like(target, spec_of(stored)):
            self._fillings.append(Filling(part.steps, target, stored))
        else:
            self._expected(found_text(target), part)

    def _replacement(self, target: Any, part: Part) -> Any:
        """The stored value, for an item that cannot be filled. An object is never replaced by a mere dict."""
        value = self._read(part)
        if type(value) is not type(target) and plain_form(type(target)):
            with ignoring(ValidationError):
                value = restored(self._registry, type(target), value)
        if hasattr(target, "shape") and hasattr(target, "dtype"):
            fits = found_text(value) == found_text(target)
        else:
            fits = isinstance(value, type(target)) or self._is_plain(target)
        if not fits:
            self._expected(found_text(target), part)
        return value

    def _is_plain(self, target: Any) -> bool:
        with ignoring(EncodeError):
            return bool(dumps(target, registry=self._registry)) and not plain_form(type(target))
        return False

    def _expected(self, wanted: str, part: Part) -> None:
        stored = part.stored
        found = str(spec_of(stored)) if isinstance(stored, TensorRef) else found_text(stored)
        self._mismatches.append((part.steps, f"expected {wanted}, found {found}"))


def _load_state(target: Any, state: Any, steps: Steps) -> None:
    try:
        target.load_state_dict(state)
    except (LookupError, TypeError, ValueError, RuntimeError) as cause:
        let_interrupt_pass(cause)
        error = ValidationError(f"{type(target).__name__} refused the stored state: {cause_text(cause)}")
        error.steps = steps
        raise error from cause


def _with_items(container: Any, finishes: dict[Any, Finish]) -> Any:
    items = {key: finish() for key, finish in finishes.items()}
    changed = {key: item for key, item in items.items() if item is not container[key]}
    if not changed or isinstance(container, list | MutableMapping):
        for key, item in changed.items():
            container[key] = item
        return container
    return tuple.__new__(type(container), items.values()) if isinstance(container, tuple) else items


def _tensors_of(module: Any) -> Iterator[tuple[str, Any]]:
    """Its parameters and buffers, and the tensors that are plain attributes."""
    yield from module.named_parameters()
    yield from module.named_buffers()
    for prefix, inner in module.named_modules():
        tensors = ((name, item) for name, item in vars(inner).items() if is_torch_tensor(item))
        yield from ((f"{prefix}.{name}".removeprefix("."), item) for name, item in tensors)


def _is_fillable(value: Any) -> bool:
    return hasattr(value, "load_state_dict") or is_dense(value)


def _holds_fillable(container: Any) -> bool:
    return any(_is_fillable(leaf) for _, leaf in leaves(container))


def _uses_torch(target: Any) -> bool:
    """Whether other values' tensors should be torch's. `load_state_dict` is torch's convention."""
    has_torch = "torch" in sys.modules
    found = (leaf for _, leaf in leaves(target))
    return has_torch and any(hasattr(leaf, "load_state_dict") or is_torch_tensor(leaf) for leaf in found)
