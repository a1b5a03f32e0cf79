"""A copy of a module's state, to put back if its load hooks fail halfway."""

import copy
import functools
import operator
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from .._codec.classes import is_torch_tensor
from .._format.layout import TensorSpec
from .._format.tensor_bytes import StoredTensor, blocks
from .._lazy.in_pieces import RangeRef
from .._storage.sources import FileObjectSource
from .._values.tree import is_flat, rebuild
from . import targets
from .modules import is_module, overrides
from .shards import is_sharded, local_part
from .ties import place_of

_IN_MEMORY = 64 << 20  # bytes; a larger backup goes to a temporary file


class ModuleBackup:
    """Keeps the attributes of a module and its submodules, with the containers and tensors in them.

    An attribute of any other class is kept by reference. What a module keeps inside such an object comes back
    if it is part of the module's extra state.
    """

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._seen: dict[int, object] = {}
        self._structure: list[Callable[[], None]] = []
        self._extra_states: list[Callable[[], None]] = []
        self._contents: list[Callable[[], None]] = []

    def keep(self, value: Any) -> None:
        """Add a module, or something that a module holds."""
        if id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if is_module(value):
            self._keep_module(value)
        elif is_torch_tensor(value):
            self._keep_tensor(value)
        elif isinstance(value, np.ndarray) and value.flags.writeable:
            self._contents.append(functools.partial(np.copyto, value, value.copy()))
        elif isinstance(value, dict | list | set | tuple):
            self._keep_container(value)

    def restore(self) -> None:
        """Put everything back. `set_extra_state` may change attributes too, so those are restored twice."""
        for step in (*self._structure, *self._extra_states, *self._structure, *self._contents):
            step()

    def close(self) -> None:
        self._file.close()

    def _keep_module(self, module: Any) -> None:
        self._structure.append(functools.partial(_set_class, module, type(module)))
        self.keep(vars(module))
        if overrides(module, "set_extra_state") and overrides(module, "get_extra_state"):
            state = rebuild(_copied_leaf, module.get_extra_state())
            self._extra_states.append(functools.partial(module.set_extra_state, state))

    def _keep_container(self, container: Any) -> None:
        items = _items_of(container)
        if not isinstance(container, tuple):
            self._structure.append(functools.partial(_set_items, container, items))
        for item in () if is_flat(items) else items:
            self.keep(item)

    def _keep_tensor(self, tensor: Any) -> None:
        if targets.is_meta(tensor):
            return
        if targets.is_uninitialized(tensor):
            self._structure.append(functools.partial(_set_uninitialized, tensor, type(tensor), tensor.data))
        elif not targets.is_dense(tensor) or targets.obstacle(tensor):
            self._keep_clone(tensor)
        elif is_sharded(tensor):
            self._keep_values(local_part(tensor))
        else:
            memory = tensor.data
            self._structure.append(functools.partial(_set_memory, tensor, memory, tensor.requires_grad))
            self._keep_values(memory)

    def _keep_clone(self, tensor: Any) -> None:
        """Keep a sparse, quantized or other unusual tensor. One that repeats its elements cannot change."""
        if not (targets.is_dense(tensor) and targets.repeats_elements(tensor)):
            self._contents.append(functools.partial(_copy, tensor.detach(), tensor.detach().clone()))

    def _keep_values(self, tensor: Any) -> None:
        from .._integrations.torch import lower_tensor

        if (code := targets.code_of_target(tensor)) is None:
            self._keep_clone(tensor)
            return
        offset = self._file.tell()
        for block in blocks(tensor):
            for piece in StoredTensor(lower_tensor(block), in_c_order=True).pieces():
                self._file.write(piece.data)
        spec = TensorSpec(code, tuple(tensor.shape))
        self._contents.append(functools.partial(self._read_values, tensor, offset, spec))

    def _read_values(self, tensor: Any, offset: int, spec: TensorSpec) -> None:
        import torch

        self._file.seek(0)
        source = FileObjectSource(self._file)
        with torch.inference_mode():  # in which any tensor may be written to
            targets.fill_all([(tensor, RangeRef(lambda: source, offset, spec))])


def _copied_leaf(node: Any) -> Any:
    if is_torch_tensor(node):
        return node.detach().clone()
    return node if type(node) in (dict, list, tuple) else copy.deepcopy(node)


def _items_of(container: Any) -> list[Any]:
    """A container's items, or a dict's keys and values in turn."""
    if isinstance(container, dict):
        return [part for pair in container.items() for part in pair]
    return list(container)


def _set_items(container: Any, items: list[Any]) -> None:
    present = _items_of(container)
    if len(present) == len(items) and all(map(operator.is_, present, items)):
        return
    container.clear()
    if isinstance(container, dict):
        for key, item in zip(items[::2], items[1::2], strict=True):
            container[key] = item
    elif isinstance(container, set):
        container.update(items)
    else:
        container.extend(items)


def _set_class(module: Any, kind: type) -> None:
    if type(module) is not kind:
        module.__class__ = kind


def _set_uninitialized(tensor: Any, kind: type, memory: Any) -> None:
    tensor.data = memory
    tensor.__class__ = kind


def _set_memory(tensor: Any, memory: Any, requires_grad: bool) -> None:
    is_empty = not (tensor.numel() or memory.numel())
    if tensor.shape != memory.shape or not (is_empty or place_of(tensor) == place_of(memory)):
        tensor.data = memory
    if tensor.requires_grad != requires_grad:
        tensor.requires_grad_(requires_grad)


def _copy(tensor: Any, values: Any) -> None:
    tensor.copy_(values)
