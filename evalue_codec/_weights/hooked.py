"""Loads a module that has load hooks or extra state, through the module's own `load_state_dict`.

The hooks run once, in torch's order, and are handed the stored tensors. A tensor that no hook is handed is
not read in advance: a tensor on the meta device stands in for it, and when torch copies that into its
target, the target is filled straight from the file. The caller keeps a backup in case the load fails.
"""

import collections
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from .._codec.classes import is_torch_tensor, set_versions
from .._format.errors import ValidationError
from .._integrations.torch import to_numpy, to_torch
from .._lazy.references import TensorRef, reference_to
from .._paths.selecting import Part
from . import targets
from .context import Context
from .keys import Keys
from .matching import Fitting, bare, paired_modules
from .mismatches import refusals_of
from .modules import LoadCode, key_prefix, registered_tensors
from .shards import is_sharded, local_part, local_window
from .stored import of_other_ranks
from .ties import Filling, place_of

_EXTRA_STATE = "_extra_state"
_WRAPPED = ("module", "_orig_mod", "_fsdp_wrapped_module")  # what wrappers call the module in them


class _Entry(NamedTuple):
    """A tensor that is handed to `load_state_dict`, and where it comes from."""

    tensor: Any
    key: Any
    stored: TensorRef


class HookedLoad:
    """Creating one checks what can be checked without running any hook. `run` loads the module."""

    def __init__(
        self, module: Any, state: dict[str, Any], code: LoadCode, part: Part, keys: Keys, context: Context
    ) -> None:
        self.module = module
        self.on_meta = list({id(item): item for item in state.values() if targets.is_meta(item)}.values())
        self._state = state
        self._code = code
        self._part = part
        self._keys = keys
        self._context = context
        self._names = _names_for_module(module, keys, context.fitting)
        self._own_ids = set(map(id, state.values()))
        self._entries: dict[int, _Entry] = {}  # by the identity of the tensor
        self._sources: dict[int, tuple[Any, Any]] = {}  # likewise: each target, and the key that filled it
        self._filled: set[Hashable] = set()
        self._missing: list[str] = []
        self._unexpected: list[Any] = []
        self._failure: Exception | None = None
        for name, key in keys.pairs.items():
            self._check_pair(state[name], keys.parts[key])
        for key in keys.unused:
            if self._is_read_by_hook(self._names[key]) and (found := of_other_ranks(keys.parts[key])):
                context.mismatches.add(*found)

    def run(self, before_use: Callable[[Any], None]) -> None:
        """Load the module, or raise and leave it to be restored.

        `before_use` is called with each tensor that the loading is about to use. A hook may read a tensor in
        another part of the target, which must then have its stored values.
        """
        state = self._stored_state()
        hook = torch.nn.Module.register_load_state_dict_post_hook(self.module, self._excuse_keys)
        try:
            with refusals_of(self.module, self._part.steps), _WatchingTensors(self._copy, before_use):
                self.module.load_state_dict(state)
        except ValidationError:
            self._report_keys()
            self._raise_own_errors()
            raise
        finally:
            hook.remove()
            self._entries.clear()
        self._report_unfilled()
        self._raise_own_errors()
        self._context.origins.add(list(self._tensors_with_keys()), self._keys, self._part)

    def _check_pair(self, target: Any, part: Part) -> None:
        if found := of_other_ranks(part):
            self._context.mismatches.add(*found)
        elif is_sharded(target) and (obstacle := targets.obstacle(target)):
            self._context.mismatches.add(part.steps, obstacle)
        elif _fits(target, stored := self._context.stored.tensor_at(part)):
            assert isinstance(stored, TensorRef)
            self._context.fillings.add_filled_elsewhere(part.steps, target, stored)

    def _is_read_by_hook(self, name: object) -> bool:
        return str(name).startswith(self._code.readers)

    def _stored_state(self) -> dict[Any, Any]:
        state = collections.OrderedDict((name, self._entry(key, name)) for key, name in self._names.items())
        set_versions(state, self._versions())
        return state

    def _entry(self, key: Any, name: Any) -> Any:
        """What the module is handed for one stored key."""
        part = self._keys.parts[key]
        target: Any = self._state.get(name)
        stored = self._context.stored.tensor_at(part)
        if str(name).rpartition(".")[2] == _EXTRA_STATE or not isinstance(stored, TensorRef):
            return self._context.stored.read_extra_state(target, part)
        # torch indexes a tensor of one element, to let it fill a scalar.
        if not self._is_read_by_hook(name) and stored.shape != (1,):
            tensor = torch.empty(stored.shape, dtype=targets.torch_dtype(stored), device="meta")
        elif is_sharded(target) and _fits(target, stored):
            tensor = torch.empty_like(target, dtype=targets.torch_dtype(stored), requires_grad=False)
            self._fill(tensor, part, stored)
        else:
            tensor = _read(stored)
        self._entries[id(tensor)] = _Entry(tensor, key, stored)
        return tensor

    def _versions(self) -> dict[str, Any]:
        """The stored versions of the submodules, under the names that those have in this module."""
        stored = self._context.stored.versions_in(self._part)
        names = {_dotted(name): name for name, _ in self.module.named_modules(remove_duplicate=False)}
        renamed = {_dotted(name): self._context.fitting.renamed(_dotted(name)) for name in stored}
        versions = {names[own]: dict(stored[key[:-1]]) for own, key in paired_modules(names, renamed).items()}
        for version in versions.values():  # torch leaves this in a state dict that was once assigned
            version.pop("assign_to_params_buffers", None)
        return versions

    def _copy(self, target: Any, source: Any) -> None:
        """Do `target.copy_(source)`. torch turns an exception in that into text, so the first one is kept."""
        try:
            self._copy_checked(target, source)
        except Exception as error:
            if id(source) in self._entries and not isinstance(error, RuntimeError):
                self._failure = self._failure or error
            raise
        if _is_fillable(target):
            self._filled.add(place_of(target))

    def _copy_checked(self, target: Any, source: Any) -> None:
        if (entry := self._entries.get(id(source))) is None:
            _copy_values(target, source)
            return
        part = self._keys.parts[entry.key]
        self._sources.setdefault(id(target), (target, entry.key))
        is_checked = _fits(target, entry.stored) and (
            id(target) in self._own_ids or isinstance(target, torch.nn.Parameter)
        )
        if is_checked and self._context.fillings.accepts_dtype(part.steps, target, entry.stored):
            window = self._context.fillings.window_for(part.steps, target, entry.stored)
            self._context.fillings.check_cast(Filling(part.steps, target, window))
        if not source.is_meta:
            _copy_values(target, source)
        elif _fits(target, entry.stored):
            self._fill(target, part, entry.stored)
        else:
            _copy_values(target, _read(entry.stored))

    def _fill(self, target: Any, part: Part, stored: TensorRef) -> None:
        targets.fill_all(
            [(local_part(target), self._context.fillings.window_for(part.steps, target, stored))]
        )

    def _excuse_keys(self, module: Any, incompatible: Any) -> None:
        """As the last hook, take from torch's lists of missing and unexpected keys those that are allowed."""
        own = registered_tensors(module)
        missing = incompatible.missing_keys
        missing[:] = [name for name in missing if not self._may_lack(name, own.get(key_prefix(name)[:-1]))]
        self._missing = list(missing)
        keys = {bare(name): key for key, name in self._names.items()}
        self._unexpected = [keys.get(bare(name), name) for name in incompatible.unexpected_keys]
        if self._context.leftovers.shares_file and not missing:
            self._report_keys()
            incompatible.unexpected_keys.clear()

    def _may_lack(self, name: str, tensor: Any) -> bool:
        return self._context.fitting.is_optional((*self._part.steps, name)) or self._is_filled(tensor)

    def _is_filled(self, tensor: Any) -> bool:
        if not _is_fillable(tensor):
            return False
        return place_of(tensor) in self._filled or self._context.fillings.will_fill(tensor)

    def _report_keys(self) -> None:
        for name in self._missing:
            self._context.mismatches.add((*self._part.steps, name), "the file lacks it")
        self._context.leftovers.add(self._keys, self._unexpected, self._missing)
        self._unexpected = []

    def _report_unfilled(self) -> None:
        """Report the tensors that came from the meta device, and that nothing has filled since."""
        fresh = set(map(id, self.on_meta))
        for name, tensor in registered_tensors(self.module).items():
            if id(tensor) in fresh and not self._is_filled(tensor):
                self._context.mismatches.add((*self._part.steps, name), targets.STILL_ON_META)

    def _raise_own_errors(self) -> None:
        if self._failure:
            raise self._failure
        self._context.mismatches.raise_any()

    def _tensors_with_keys(self) -> Iterator[tuple[Any, Any]]:
        """Each of the module's tensors, with the stored key that it was filled from, or None.

        They come in the order of the module's state dict, which its hooks may have renamed and rearranged.
        """
        by_name = {name: at for at, name in enumerate(self._state)}
        by_id = {id(item): by_name[name] for name, item in reversed(self._state.items())}
        tensors = registered_tensors(self.module)
        for name in sorted(tensors, key=lambda name: by_name.get(name, by_id.get(id(tensors[name]), -1))):
            tensor = tensors[name]
            _, key = self._sources.get(id(tensor), (None, None))
            was_renamed = key is not None and self._state.get(self._names[key]) is not tensor
            yield tensor, key if was_renamed or name not in by_name else self._keys.pairs.get(name)


class _WatchingTensors(torch.overrides.TorchFunctionMode):
    """Reports each tensor that this thread passes to torch, and lets `copy` do each `Tensor.copy_`."""

    def __init__(self, copy: Callable[[Any, Any], None], before_use: Callable[[Any], None]) -> None:
        super().__init__()
        self._copy = copy
        self._before_use = before_use

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for argument in (*args, *(kwargs or {}).values()):
            for item in argument if isinstance(argument, list | tuple) else (argument,):
                if isinstance(item, torch.Tensor):
                    self._before_use(item)
        is_copy = func is torch.Tensor.copy_ or func is torch.Tensor.module_load
        if not (is_copy and len(args) > 1 and is_torch_tensor(args[1])):
            return func(*args, **(kwargs or {}))
        self._copy(args[0], args[1])
        return args[0] if func is torch.Tensor.copy_ else args[0].detach()


def _read(stored: TensorRef) -> Any:
    return to_torch(np.asarray(stored))


def _is_fillable(target: object) -> bool:
    return is_torch_tensor(target) and targets.is_dense(target) and not targets.obstacle(target)


def _fits(target: Any, stored: object) -> bool:
    return isinstance(stored, TensorRef) and _is_fillable(target) and stored.shape == tuple(target.shape)


def _copy_values(target: Any, source: Any) -> None:
    """Copy as torch does. A DTensor also takes its own part of a whole tensor, which torch refuses."""
    if is_sharded(target) and not is_sharded(source):
        whole = reference_to(to_numpy(source.cpu()))
        if _fits(target, whole):
            targets.fill_all([(local_part(target), local_window(whole, target))])
            return
    target.copy_(source)


def _dotted(name: str) -> str:
    return f"{name}." if name else ""


def _names_for_module(module: Any, keys: Keys, fitting: Fitting) -> dict[Any, Any]:
    """For each stored key, the name under which the module is handed it.

    A key that only a hook will understand gets the wrappers of the submodule that it belongs to.
    """
    paired = {key: name for name, key in keys.pairs.items()}
    prefixes = _prefixes_by_bare_name(module)
    names = {
        key: paired[key] if key in paired else _wrapped(fitting.renamed(key), prefixes) for key in keys.parts
    }
    counts = collections.Counter(names.values())
    # A stored key that would take another's name is kept apart, so that torch reports it as unexpected.
    return {key: name if key in paired or counts[name] == 1 else f"?{key}" for key, name in names.items()}


def _prefixes_by_bare_name(module: Any) -> dict[str, str]:
    """The key prefix of each submodule that is no wrapper, by the same prefix without wrappers."""
    prefixes: dict[str, str] = {}
    for name, inner in module.named_modules(remove_duplicate=False):
        children = [child for child, _ in inner.named_children()]
        if not (len(children) == 1 and children[0] in _WRAPPED):
            prefixes.setdefault(bare(_dotted(name)), key_prefix(name))
    return prefixes


def _wrapped(key: Any, prefixes: Mapping[str, str]) -> Any:
    if not isinstance(key, str):
        return key
    name = bare(key)
    ends = [at + 1 for at, letter in enumerate(name) if letter == "."]
    end = max((end for end in ends if name[:end] in prefixes), default=0)
    return prefixes.get(name[:end], "") + name[end:]
