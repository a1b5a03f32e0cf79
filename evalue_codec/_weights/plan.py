"""What `load_into` is to do, worked out before any of it is done."""

import functools
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

from .._codec.classes import plain_form, set_versions
from .._codec.registry import Registry
from .._codec.restoring import restored
from .._convert.checkpoint import PER_RANK
from .._format.errors import EncodeError, ValidationError, found_text
from .._format.named import DICT, STATE_DICT, TENSOR, Named
from .._format.paths import Steps
from .._frames.codec import dumps
from .._frames.round_trip import as_loaded
from .._helpers.interrupts import ignoring
from .._lazy.references import TensorRef, reference_to, spec_of
from .._paths.selecting import Part, Selection
from .._values.tree import attributes, branches, is_flat, leaves, unnamed, walk
from . import states, targets
from .casting import can_cast
from .fillings import Fillings
from .matching import Fitting, advice, paired
from .mismatches import Mismatches
from .targets import is_dense, is_meta, is_module

Finish = Callable[[], Any]
"""Puts a target's other values in place once the tensors are filled, and gives the result."""

_NOT_IN_A_FILE = (
    "it is on the meta device, and the file does not hold it; build it on a real device, as "
    "accelerate's init_empty_weights(include_buffers=False) does"
)
_OF_OTHER_RANKS = "each of the {} ranks that saved it had its own; load it on as many, or leave it out"


class Plan:
    """`add` a target, `check` that all fits, and then `carry_out`.

    With `shares_file`, other ranks load too, so what this target lacks is no mismatch, and is in `unclaimed`.
    """

    def __init__(
        self, selection: Selection, registry: Registry | None, fitting: Fitting, *, shares_file: bool = False
    ) -> None:
        self._selection = selection
        self._registry = registry
        self._fitting = fitting
        self._shares_file = shares_file
        self.unclaimed: list[Steps] = []
        self.mismatches = Mismatches()
        self._fillings = Fillings(self.mismatches)
        self._state_loads: list[Callable[[], object]] = []

    def add(self, target: Any, part: Part, *, is_root: bool = False) -> Finish:
        if is_module(target):
            return self._module(target, part)
        if isinstance(target, Mapping | list | tuple) and (is_root or _holds_fillable(target)):
            return self._container(target, part)
        if self._is_of_other_ranks(part):
            return lambda: target
        if states.has_state(target):
            self._state(target, part)
        elif is_dense(target):
            self._tensor(target, part)
        else:
            target = self._replacement(target, part)
        return lambda: target

    def check(self) -> None:
        """Raise unless everything fits and is intact."""
        self._fillings.check_absent()
        self.mismatches.raise_any()
        self._fillings.check_contents()
        self.mismatches.raise_any()

    def carry_out(self) -> None:
        """Other objects load their states first, since they may still refuse them.

        But an optimizer moves its state to the devices of its parameters, so those must have theirs by then.
        """
        actions: list[Callable[[], object]] = [*self._state_loads]
        actions.insert(0 if self._fillings.has_meta else len(actions), self._fillings.fill)
        for action in actions:
            action()

    def _read(self, part: Part) -> Any:
        return self._selection.read([part])[0]

    def _is_of_other_ranks(self, part: Part) -> bool:
        for steps, (node,) in walk(part.stored, enter=lambda node: not is_flat(node)):
            if isinstance(node, Named) and node.name == PER_RANK:
                self.mismatches.add((*part.steps, *steps), _OF_OTHER_RANKS.format(len(node.value)))
                return True
        return False

    def _state(self, target: Any, part: Part) -> None:
        sharded = states.sharded_tensors(target, part.stored)
        first = len(self._fillings)
        for steps, tensor in sharded.items():
            self._tensor(tensor, functools.reduce(self._selection.step, steps, part))
        fill_sharded = self._fillings.set_apart(first)
        state = self._read(
            part._replace(stored=states.with_leaves(part.stored, sharded)) if sharded else part
        )
        if states.is_generator(target) and type(state) is not type(target):
            self._expected(found_text(target), part)
        self._state_loads += [fill_sharded, functools.partial(states.load_state, target, state, part.steps)]

    def _module(self, module: Any, part: Part) -> Finish:
        """Plan the filling of a module.

        Its own `load_state_dict` comes last, for hooks and extra state, and copies no tensor again.
        That takes time by the square of a module's children, so it is left out where it would do nothing.
        """
        state = module.state_dict(keep_vars=True)
        finish = self._container(state, part)
        in_state = set(map(id, state.values()))
        for name, tensor in targets.tensors_of(module):
            if is_meta(tensor) and id(tensor) not in in_state:
                self.mismatches.add((*part.steps, name), _NOT_IN_A_FILE)
        if states.is_only_its_tensors(module, state):
            return lambda: module
        set_versions(state, self._versions_for(module, part))

        def load() -> Any:
            module.load_state_dict(finish())
            return module

        return load

    def _versions_for(self, module: Any, part: Part) -> dict[str, Any]:
        """The stored versions of its submodules, under the names that they have here."""
        is_versioned = isinstance(part.stored, Named) and part.stored.name == STATE_DICT
        stored = self._read(
            Part(part.steps, attributes(part.stored).get("metadata", {}) if is_versioned else {})
        )
        names = {f"{name}.".lstrip("."): name for name, _ in module.named_modules(remove_duplicate=False)}
        pairs = paired(names, {key: self._fitting.renamed(f"{key}.".lstrip(".")) for key in stored})
        return {names[mine]: stored[theirs] for mine, theirs in pairs.items()}

    def _container(self, target: Any, part: Part) -> Finish:
        mine = branches(target) or {}
        theirs = self._parts_in(part, is_mapping=isinstance(target, Mapping))
        if theirs is None:
            if not self._is_of_other_ranks(part):
                self._expected(type(target).__name__, part)
            return lambda: target
        kept = [key for key in theirs if not self._fitting.is_ignored((*part.steps, key))]
        holds_tensors = any(map(is_dense, mine.values()))  # or else its keys are no tensors' names
        pairs = paired(mine, {key: self._fitting.renamed(key) if holds_tensors else key for key in kept})
        taken = set(pairs.values())
        finishes = {key: self.add(mine[key], theirs[stored]) for key, stored in pairs.items()}
        lacking = {key: item for key, item in mine.items() if key not in pairs}
        self._note_unpaired(part.steps, lacking, [key for key in kept if key not in taken])
        return functools.partial(_with_items, target, finishes)

    def _note_unpaired(self, steps: Steps, lacking: dict[Any, Any], extra: list[Any]) -> None:
        refused = []
        for key, item in lacking.items():
            is_optional = self._fitting.is_optional((*steps, key))
            if not (is_optional or self._fillings.is_filled(item)):
                refused.append(key)
            cause = _NOT_IN_A_FILE if is_optional else "the file lacks it"
            if not is_optional or is_meta(item):
                self._fillings.add_absent((*steps, key), item, cause)
        if self._shares_file and not refused:
            self.unclaimed += [(*steps, key) for key in extra]
            return
        for key in extra:
            self.mismatches.add((*steps, key), "the target lacks it")
        self.mismatches.suggest(*advice(refused, extra))

    def _parts_in(self, part: Part, *, is_mapping: bool) -> dict[Any, Part] | None:
        """What lies inside a stored mapping, or else sequence; None if it is not that."""
        stored = unnamed(part.stored)
        if isinstance(part.stored, Named) and part.stored.name == DICT:  # pairs, whose keys must be built
            keys = self._selection.read([Part(part.steps, key) for key, _ in stored])
            parts = (Part((*part.steps, key), item) for key, (_, item) in zip(keys, stored, strict=True))
            return {inner.steps[-1]: inner for inner in parts} if is_mapping else None
        is_per_rank = isinstance(part.stored, Named) and part.stored.name == PER_RANK
        if is_per_rank or not isinstance(stored, dict if is_mapping else list | tuple):
            return None
        return {key: self._selection.step(part, key) for key in branches(stored) or ()}

    def _tensor(self, target: Any, part: Part) -> None:
        name = part.stored.name if isinstance(part.stored, Named) else ""
        stored = unnamed(part.stored) if name == TENSOR or not name.startswith("ev.") else part.stored
        stored = reference_to(as_loaded(self._read(part)) if part.inside else stored)
        code = targets.code_of_target(target)
        if obstacle := targets.obstacle(target):
            self.mismatches.add(part.steps, obstacle)
        elif code is None or not isinstance(stored, TensorRef) or stored.shape != tuple(target.shape):
            self._expected(found_text(target), part._replace(stored=stored))
        elif code == spec_of(stored).code or (self._fitting.cast and can_cast(spec_of(stored).code, code)):
            self._fillings.add(part.steps, target, stored)
        else:
            self._expected(found_text(target), part._replace(stored=stored))
            self.mismatches.suggest(*["cast=True"] * can_cast(spec_of(stored).code, code))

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
        self.mismatches.add(part.steps, f"expected {wanted}, found {found}")


def is_fillable(value: Any) -> bool:
    return states.has_state(value) or is_dense(value)


def _holds_fillable(container: Any) -> bool:
    return any(is_fillable(leaf) for _, leaf in leaves(container))


def _with_items(container: Any, finishes: dict[Any, Finish]) -> Any:
    items = {key: finish() for key, finish in finishes.items()}
    changed = {key: item for key, item in items.items() if item is not container[key]}
    if not changed or isinstance(container, list | MutableMapping):
        for key, item in changed.items():
            container[key] = item
        return container
    whole = dict(branches(container) or {}) | changed
    return tuple.__new__(type(container), whole.values()) if isinstance(container, tuple) else whole
