"""Works out all that `load_into` has to do, and does it in stages so that a failure changes nothing.

1. `add` and `check` compare the target with the file, and change nothing.
2. `prepare` makes the changes that can be undone: meta tensors get memory, and modules run their load hooks.
   Any other tensor that a hook uses is backed up and filled then.
   The state of optimizers is checked last, since hooks may create or resize their parameters.
3. `load_objects` hands other objects their state, which they may still refuse.
4. `fill` reads the remaining tensors into place. Only a failing disk can stop it.
"""

import contextlib
import functools
from collections.abc import Callable, Mapping, MutableMapping
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from .._codec.classes import versions_of
from .._codec.registry import Registry
from .._format.errors import found_text
from .._format.paths import Steps
from .._paths.selecting import Part, Selection
from .._values.tree import branches, leaves
from . import modules, optimizers, states, targets
from .backups import ModuleBackup
from .context import Context
from .fillings import Choice, Fillings
from .keys import Keys, Leftovers, match_keys
from .matching import Fitting
from .mismatches import Mismatches
from .origins import Origins, Sourced
from .stages import AllRanks
from .stored import Stored, of_other_ranks
from .targets import is_dense, is_meta, is_uninitialized

if TYPE_CHECKING:
    from .hooked import HookedLoad

Finish = Callable[[], Any]
"""Puts a target's other values in place once the tensors are filled, and returns the result."""

_OFFLOADED = (
    "accelerate has offloaded its weights, and would go on using the old ones; "
    "load the model before dispatching it"
)


class Plan:
    """Use it in a `with` block, which undoes `prepare` if the block raises.

    With `all_ranks`, other ranks load too. A stored key that this target lacks is then no mismatch.
    """

    def __init__(
        self,
        selection: Selection,
        registry: Registry | None,
        fitting: Fitting,
        *,
        all_ranks: AllRanks | None = None,
    ) -> None:
        self.choices: list[Choice] = []
        self._stored = Stored(selection, registry)
        self._fitting = fitting
        self._all_ranks = all_ranks
        self._mismatches = Mismatches()
        self._fillings = self._new_fillings()
        self._leftovers = Leftovers(self._mismatches, all_ranks)
        self._context = Context(
            self._stored, fitting, self._mismatches, self._fillings, self._leftovers, Origins()
        )
        self._modules: list[Any] = []
        self._hooked: list[HookedLoad] = []
        self._objects: list[tuple[Any, Part]] = []
        self._optimizer_dicts: list[tuple[Any, Part]] = []
        self._object_loads: list[Callable[[], None]] = []
        self._undo = contextlib.ExitStack()
        self._resources = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        with self._resources:
            if error is not None:
                self._undo.close()

    @property
    def unclaimed(self) -> list[Steps]:
        """The stored keys that were left for other ranks. The list is complete after `prepare`."""
        return self._leftovers.unclaimed

    def add(self, target: Any, part: Part, *, is_root: bool = False) -> Finish:
        """Plan to load a part of the file into a target."""
        if modules.is_module(target):
            return self._module(target, part)
        if isinstance(target, Mapping) and optimizers.is_optimizer_state(target):
            self._optimizer_dicts.append((target, part))
        if isinstance(target, Mapping | list | tuple) and (is_root or _holds_fillable(target)):
            return self._container(target, part)
        if found := of_other_ranks(part):
            self._mismatches.add(*found)
        elif states.has_state(target):
            self._objects.append((target, part))
        elif is_dense(target):
            self._fillings.add(part.steps, target, self._stored.tensor_at(part))
        else:
            target = self._replacement(target, part)
        return lambda: target

    def check(self) -> None:
        """Raise unless the tensors fit and are intact."""
        self._fillings.check_absent()
        self._mismatches.raise_any()
        self._fillings.check_contents()
        self._mismatches.raise_any()

    def prepare(self) -> None:
        """Make the changes that can be undone, and raise unless everything else fits too."""
        if self._hooked:
            backup = self._resources.enter_context(contextlib.closing(ModuleBackup()))
            for load in self._hooked:
                backup.keep(load.module)
            self._undo.callback(backup.restore)
        self._give_memory()
        for load in self._hooked:
            load.run(functools.partial(self._fillings.fill_early, back_up=backup.keep))
        self._plan_objects()

    def load_objects(self) -> None:
        for load in self._object_loads:
            load()

    def fill(self) -> None:
        self._fillings.fill()

    def _new_fillings(self) -> Fillings:
        return Fillings(self._mismatches, self.choices, cast=self._fitting.cast)

    def _give_memory(self) -> None:
        """Move the targets off the meta device. Those that a hook may read before it fills them get zeros."""
        hooked = {id(tensor): tensor for load in self._hooked for tensor in load.on_meta}
        on_meta = {id(tensor): tensor for tensor in self._fillings.tensors if is_meta(tensor)} | hooked
        if not on_meta:
            return
        on_cpu = {id(tensor) for module in self._modules for tensor in modules.offloaded_by_fsdp(module)}
        for key, tensor in on_meta.items():
            self._undo.callback(targets.give_memory(tensor, on_cpu=key in on_cpu, zeroed=key in hooked))

    def _plan_objects(self) -> None:
        for state, part in self._optimizer_dicts:
            if fault := optimizers.state_dict_fault(state, part, self._context):
                self._mismatches.add(part.steps, fault)
        for target, part in self._objects:
            fillings = self._new_fillings()
            self._object_loads.append(states.planned_load(target, part, self._context, fillings))
            fillings.check_contents()
        self._mismatches.raise_any()

    def _module(self, module: Any, part: Part) -> Finish:
        """Plan to fill a module's tensors directly, unless its own `load_state_dict` would do more."""
        if offloaded := list(modules.offloaded_by_accelerate(module)):
            for name in offloaded:
                self._mismatches.add((*part.steps, name) if name else part.steps, _OFFLOADED)
            return lambda: module
        state = module.state_dict(keep_vars=True)
        if (keys := self._keys(state, part, renames=True)) is None:
            return lambda: module
        keys = self._with_other_stages(state, keys)
        self._modules.append(module)
        self._require_in_state(module, state, part.steps)
        code = modules.load_code_of(module)
        if self._needs_hooks(module, state, code, keys):
            from .hooked import HookedLoad

            self._hooked.append(HookedLoad(module, state, code, part, keys, self._context))
            return lambda: module
        self._items(state, keys)
        self._context.origins.add(_with_stored_keys(state, keys), keys, part)
        return functools.partial(_tell_fsdp, module, state) if code.keeps_books else lambda: module

    def _with_other_stages(self, state: dict[str, Any], keys: Keys) -> Keys:
        """Add the weights that other ranks saved for a module, if they supply some that this rank's lack."""
        if self._all_ranks is None or len(keys.pairs) == len(state):
            return keys
        parts = self._all_ranks.agreed_at(keys.steps) | keys.parts
        joined = match_keys(state, parts, keys.steps, self._fitting, renames=True)
        return joined if len(joined.pairs) > len(keys.pairs) else keys

    def _needs_hooks(self, module: Any, state: dict[str, Any], code: modules.LoadCode, keys: Keys) -> bool:
        """Whether a module's `load_state_dict` would do more than copy each stored tensor into place."""
        if code.is_custom or not modules.holds_own_tensors(module, state):
            return True
        for key, tensor in state.items():
            if not is_dense(tensor) or is_uninitialized(tensor):
                return True
            if key in keys.pairs:
                if not tensor.ndim and self._is_stored_as_vector(keys.parts[keys.pairs[key]]):
                    return True
            elif key.startswith(code.upgraders) and not self._fitting.is_optional((*keys.steps, key)):
                return True
        return False

    def _is_stored_as_vector(self, part: Part) -> bool:
        """Whether a scalar is stored with the shape [1], which torch accepts."""
        return getattr(self._stored.tensor_at(part), "shape", None) == (1,)

    def _require_in_state(self, module: Any, state: dict[str, Any], steps: Steps) -> None:
        """Report the meta tensors that no file can hold, since they are not in the module's state dict."""
        in_state = set(map(id, state.values()))
        for name, tensor in modules.tensors_of(module):
            if tensor.is_meta and id(tensor) not in in_state:
                self._mismatches.add((*steps, name), targets.STILL_ON_META)

    def _container(self, target: Any, part: Part) -> Finish:
        mine = branches(target) or {}
        has_tensors = any(map(is_dense, mine.values()))
        if (keys := self._keys(target, part, renames=has_tensors)) is None:
            return lambda: target
        if versions_of(target) is not None:  # it is a module's state dict
            self._context.origins.add(_with_stored_keys(mine, keys), keys, part)
        elif has_tensors:
            self._context.origins.add_container(_with_stored_keys(mine, keys), keys, part)
        return functools.partial(_with_items, target, self._items(mine, keys))

    def _keys(self, target: Any, part: Part, *, renames: bool) -> Keys | None:
        """Pair a container's keys with the stored ones, or report that no such container is stored."""
        theirs = self._stored.parts_in(part, is_mapping=isinstance(target, Mapping))
        if theirs is not None:
            return match_keys(branches(target) or {}, theirs, part.steps, self._fitting, renames=renames)
        if found := of_other_ranks(part):
            self._mismatches.add(*found)
        else:
            self._mismatches.expected(part.steps, type(target).__name__, part.stored)
        return None

    def _items(self, mine: Mapping[Any, Any], keys: Keys) -> dict[Any, Finish]:
        finishes = {key: self.add(mine[key], keys.parts[stored]) for key, stored in keys.pairs.items()}
        lacking = []
        for key in (key for key in mine if key not in keys.pairs):
            steps = (*keys.steps, key)
            if not self._fitting.is_optional(steps):
                self._fillings.add_absent(steps, mine[key], "the file lacks it")
                if not self._fillings.is_filled(mine[key]):
                    lacking.append(key)
            elif is_meta(mine[key]):
                self._fillings.add_absent(steps, mine[key], targets.STILL_ON_META)
        self._leftovers.add(keys, keys.unused, lacking)
        return finishes

    def _replacement(self, target: Any, part: Part) -> Any:
        """Read the value for an item that cannot be filled. An object is never replaced by a mere dict."""
        value = self._stored.read_as(target, part)
        if hasattr(target, "shape") and hasattr(target, "dtype"):
            fits = found_text(value) == found_text(target)
        else:
            fits = isinstance(value, type(target)) or self._stored.is_plain(target)
        if not fits:
            self._mismatches.expected(part.steps, found_text(target), part.stored)
        return value


def is_fillable(value: object) -> bool:
    return states.has_state(value) or is_dense(value)


def _holds_fillable(container: object) -> bool:
    return any(is_fillable(leaf) for _, leaf in leaves(container))


def _with_stored_keys(items: Mapping[Any, Any], keys: Keys) -> Sourced:
    return [(item, keys.pairs.get(key)) for key, item in items.items()]


def _tell_fsdp(module: Any, state: dict[str, Any]) -> Any:
    """Run FSDP2's hooks, which look at the new tensors. Each tensor is copied onto itself, which is free."""
    module.load_state_dict(state, strict=False)
    return module


def _with_items(container: Any, finishes: dict[Any, Finish]) -> Any:
    """Put the finished items in a container. An immutable one is replaced by a new one."""
    items = {key: finish() for key, finish in finishes.items()}
    changed = {key: item for key, item in items.items() if item is not container[key]}
    if not changed or isinstance(container, list | MutableMapping):
        for key, item in changed.items():
            container[key] = item
        return container
    whole = dict(branches(container) or {}) | changed
    return tuple.__new__(type(container), whole.values()) if isinstance(container, tuple) else whole
