"""One rank's state, taken apart: its tensors, and the rest, in which each tensor is a name."""

import collections
from collections.abc import Mapping
from typing import Any, NamedTuple

from zlib_ng.zlib_ng import crc32

from .._codec.classes import field_names, is_torch_tensor, set_versions, versions_of
from .._codec.exact import Marker
from .._codec.lowering import lowerer
from .._codec.registry import Registry
from .._format import faults
from .._format.errors import EncodeError, leave_item
from .._format.limits import MAX_DEPTH
from .._format.named import Named
from .._format.paths import Steps, format_path
from .._format.tensor_bytes import StoredTensor
from .._helpers.interrupts import ignoring
from .._weights import targets

PLACEHOLDER = "ev.placeholder"
"""Stands for a tensor on the way to the manifest: its name, and whether it is a module's buffer."""

_STATISTICS = ("running_mean", "running_var", "num_batches_tracked")  # buffers, even in a mere state_dict


class Piece(NamedTuple):
    """What this rank has of a tensor."""

    whole: tuple[int, ...]
    start: tuple[int, ...]
    tensor: StoredTensor


class Splitter:
    """Tensors of one name are one tensor, on all ranks.

    A sharded one is named by its path. Any other has its checksum in its name too, so that it is written
    once if the ranks agree on it, and by each if they do not.
    """

    def __init__(self, registry: Registry | None) -> None:
        self._lower = lowerer(registry)
        self._mark = Marker(registry)
        self.pieces: dict[str, Piece] = {}
        self._names: dict[Any, tuple[str, Any]] = {}  # by identity, with what keeps that its own
        self._buffers: set[int] = set()

    def split(self, value: Any, steps: Steps = ()) -> Any:
        if len(steps) > MAX_DEPTH:
            raise faults.too_deep_to_encode()
        if targets.is_module(value):
            self._buffers.update(map(id, value.buffers()))
            return self.split(value.state_dict(keep_vars=True), steps)
        if hasattr(value, "state_dict") and hasattr(value, "load_state_dict"):
            return self.split(value.state_dict(), steps)
        if is_torch_tensor(value) and targets.is_dense(value):
            return self._placeholder(value, steps)
        if isinstance(value, Mapping) and field_names(type(value)) is None:
            return self._mapping(value, steps)
        if type(value) in (list, tuple):
            return type(value)(self._inside(item, steps, at) for at, item in enumerate(value))
        with ignoring(EncodeError):  # as for a dataclass, which loading builds again from the target's class
            return self._mark(value)
        return value

    def _mapping(self, mapping: Any, steps: Steps) -> Any:
        entries = {key: self._inside(item, steps, key) for key, item in mapping.items()}
        if type(mapping) is collections.Counter:
            return collections.Counter(entries)
        if versions_of(mapping) is None:
            return entries
        state_dict = collections.OrderedDict(entries)
        set_versions(state_dict, versions_of(mapping))
        return state_dict

    def _inside(self, item: Any, steps: Steps, step: Any) -> Any:
        try:
            return self.split(item, (*steps, step))
        except EncodeError as error:
            leave_item(error, step)
            raise

    def _placeholder(self, tensor: Any, steps: Steps) -> Named:
        is_sharded = targets.is_sharded(tensor)
        if is_sharded and any(placement.is_partial() for placement in tensor.placements):
            raise EncodeError("cannot save a DTensor whose sum is still pending; call redistribute() first")
        stored = StoredTensor(self._lower(targets.local_part(tensor)))
        identity = id(tensor) if is_sharded or not stored.nbytes else stored.identity()
        if identity not in self._names:
            name = (
                format_path(steps)
                if is_sharded
                else f"{_checksum(stored):08x} {stored.spec!r} {format_path(steps)}"
            )
            self._names[identity] = name, (tensor, stored)
            self.pieces[name] = Piece(tuple(tensor.shape), targets.local_box(tensor)[0], stored)
        is_buffer = id(tensor) in self._buffers or str(steps[-1]).endswith(_STATISTICS)
        return Named(PLACEHOLDER, (self._names[identity][0], is_buffer))


def _checksum(tensor: StoredTensor) -> int:
    crc = 0
    for piece in tensor.pieces():
        crc = crc32(piece.data, crc)
    return crc
