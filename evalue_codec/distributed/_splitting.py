"""Takes one rank's state apart into its tensors and the rest, in which each tensor is a placeholder."""

import collections
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import xxhash

from .._codec.classes import field_names, is_torch_tensor, set_versions, versions_of
from .._codec.exact import exact_lowerer
from .._codec.lowering import lowerer
from .._codec.registry import Registry
from .._convert.checkpoint import PARAMETERS
from .._format import faults
from .._format.dtypes import DTYPES
from .._format.errors import EncodeError, leave_item
from .._format.limits import MAX_DEPTH
from .._format.named import Named
from .._format.paths import Steps, format_path
from .._format.tensor_bytes import StoredTensor
from .._integrations import omegaconf
from .._weights import modules, optimizers, shards, targets
from .._weights.ties import identity_of, place_of
from ._ranks import Ranks

PLACEHOLDER = "ev.placeholder"
"""Stands for a tensor on the way to the manifest. Its value is the number of this rank's offer."""

PARTITION = "ev.partition"
"""Wraps a dict of which several ranks each have some keys. Its value is a name for the dict, and the part."""

_STATISTICS = ("running_mean", "running_var", "num_batches_tracked")  # buffers, even in a mere state dict


class Offer(NamedTuple):
    """What one rank could write of a tensor."""

    holders: str  # names the ranks whose parts make one whole copy
    path: str
    dtype: str
    shape: tuple[int, ...]
    boxes: list[tuple[tuple[int, ...], tuple[int, ...], bytes | None]]  # the start, shape and hash of each
    is_buffer: bool


class OfferCollector:
    """Collects an `Offer` for each tensor. If other ranks may hold a copy, each box is hashed."""

    def __init__(self, registry: Registry | None, ranks: Ranks) -> None:
        self.offers: list[Offer] = []
        self.boxes: list[list[StoredTensor]] = []  # for each offer
        self._lower = lowerer(registry)
        self._mark = exact_lowerer(registry).mark
        self._ranks = ranks
        self._seen: dict[Hashable, tuple[int, Any]] = {}  # each offer's number, and its tensor, kept alive
        self._paths: list[tuple[Any, Steps]] = []
        self._optimizers: list[tuple[Any, dict[Any, Any]]] = []
        self._holders: dict[Hashable, shards.Holders] = {}
        self._buffer_ids: set[int] = set()

    def split_state(self, state: Mapping[Any, Any]) -> Any:
        rest = self._split(state, ())
        if self._optimizers:
            self._name_parameters()
        return rest

    def _split(self, value: Any, steps: Steps) -> Any:
        if len(steps) > MAX_DEPTH:
            raise faults.too_deep_to_encode()
        if omegaconf.is_container(type(value)):
            return self._split(omegaconf.unresolved(value), steps)
        if is_torch_tensor(value) and targets.is_dense(value):
            return self._placeholder(value, steps)
        if modules.is_module(value):
            self._buffer_ids.update(map(id, value.buffers()))
            return self._split(value.state_dict(keep_vars=True), steps)
        if optimizers.is_optimizer(value):
            return self._optimizer(value, steps)
        if hasattr(value, "state_dict") and hasattr(value, "load_state_dict"):
            return self._split(value.state_dict(), steps)
        if isinstance(value, Mapping) and field_names(type(value)) is None:
            return self._mapping(value, steps)
        if type(value) in (list, tuple):
            return type(value)(self._inside(item, steps, at) for at, item in enumerate(value))
        try:
            return self._mark(value)
        except EncodeError:  # as for a dataclass, which loading builds again from the target's class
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
            return self._split(item, (*steps, step))
        except EncodeError as error:
            leave_item(error, step)
            raise

    def _optimizer(self, optimizer: Any, steps: Steps) -> Any:
        is_partitioned = optimizers.is_partitioned(optimizer)
        state = optimizers.own_partition(optimizer) if is_partitioned else optimizer.state_dict()
        rest = self._split(state, steps)
        if type(rest) is not dict or not optimizers.is_optimizer_state(rest):
            return rest
        if is_partitioned:
            members = self._ranks.members_of(optimizer.process_group)
            if not set(members).issubset(self._ranks.members):
                raise EncodeError("all the ranks that share this optimizer's state must save it together")
            rest["state"] = Named(PARTITION, (f"{members} {format_path(steps)}", rest["state"]))
        numbers = optimizers.numbers_in(state["param_groups"]) or []
        if len(numbers) == len(optimizers.parameters_of(optimizer)):
            self._optimizers.append((optimizer, rest))
        return rest

    def _name_parameters(self) -> None:
        """Record with each optimizer the paths at which its parameters are saved."""
        paths = {identity_of(tensor): steps for tensor, steps in reversed(self._paths)}
        for optimizer, rest in self._optimizers:
            found = [paths.get(identity_of(one)) for one in optimizers.parameters_of(optimizer)]
            if any(found):
                rest[PARAMETERS] = found

    def _placeholder(self, tensor: Any, steps: Steps) -> Named:
        """Tied tensors are offered once, under the first of their paths."""
        if shards.is_sharded(tensor) and (fault := shards.layout_fault(tensor)):
            raise EncodeError(f"cannot save this DTensor, since {fault}")
        identity = id(tensor) if shards.is_sharded(tensor) else _tie_key(tensor)
        if identity not in self._seen:
            self._seen[identity] = len(self.offers), tensor
            self._offer(tensor, steps)
        self._paths.append((tensor, steps))
        return Named(PLACEHOLDER, self._seen[identity][0])

    def _offer(self, tensor: Any, steps: Steps) -> None:
        local = shards.local_part(tensor)
        boxes = shards.local_boxes(tensor)
        views = [local[box.local_index] for box in boxes] if len(boxes) > 1 else [local]
        stored = [StoredTensor(self._lower(view)) for view in views]
        holders = self._holders_of(tensor)
        may_have_copies = holders.size < self._ranks.rank.among
        described = [
            (box.start, box.shape, _hash(one) if may_have_copies else None)
            for box, one in zip(boxes, stored, strict=False)
        ]
        is_buffer = id(tensor) in self._buffer_ids or str(steps[-1]).endswith(_STATISTICS)
        dtype = DTYPES[stored[0].spec.code].name
        self.offers.append(
            Offer(holders.name, format_path(steps), dtype, tuple(tensor.shape), described, is_buffer)
        )
        self.boxes.append(stored)

    def _holders_of(self, tensor: Any) -> shards.Holders:
        if not shards.is_sharded(tensor):
            return shards.Holders(f"rank {self._ranks.rank.number}", 1)
        key = id(tensor.device_mesh), tuple(tensor.placements)
        if key not in self._holders:
            self._holders[key] = shards.holders_of(tensor)
        return self._holders[key]


def _tie_key(tensor: Any) -> Hashable:
    """A key that is equal for tied tensors. A conjugate or negative view has other values than its memory."""
    return place_of(tensor), tensor.is_conj(), tensor.is_neg()


def _hash(tensor: StoredTensor) -> bytes:
    """128 bits that stand for a tensor's layout and bytes."""
    state = xxhash.xxh3_128(repr(tensor.spec).encode())
    for piece in tensor.pieces():
        state.update(piece.data)
    return state.digest()
