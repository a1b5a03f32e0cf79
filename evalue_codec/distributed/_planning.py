"""Decides which rank writes what, and builds the manifest that says so. Every rank works out the same plan.

A *copy* of a tensor is what some ranks hold together: one rank for a plain tensor, and for a DTensor the
ranks along the sharded dims of its mesh. Copies at one path are stored once if all their hashes agree.
Otherwise each is a tensor of its own, as the weights of two pipeline stages are.
"""

import collections
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from .._codec.registry import AS_STORED
from .._convert.checkpoint.form import SHARDED
from .._convert.checkpoint.merging import merged_state
from .._format.dtypes import CODES, DTYPES
from .._format.errors import EncodeError
from .._format.limits import NO_LIMITS
from .._format.named import Named
from .._frames.codec import loads
from .._values.tree import rebuild
from ._splitting import PARTITION, PLACEHOLDER, Offer

_Region = tuple[tuple[int, ...], tuple[int, ...]]  # a start and a shape


class Source(NamedTuple):
    """A box that a rank holds: the number of the rank, of its offer, and of the box in that offer."""

    rank: int
    offer: int
    box: int


class Layout:
    """The tensors of a checkpoint, and the boxes that each rank writes, in order."""

    def __init__(self, offers: Sequence[Sequence[Offer]]) -> None:
        self.tensors: list[dict[str, Any]] = []  # as the manifest lists them
        self.writes: list[list[Source]] = [[] for _ in offers]
        self._offers = offers
        self._numbers = [[0] * len(own) for own in offers]  # of the tensor that each offer is a part of
        self._buffer_numbers: set[int] = set()
        self._share_out([self._add_tensor(members) for members in self._distinct_tensors()])

    def state(self, encoded: Sequence[bytes]) -> Any:
        """Build the manifest's state from the encoded rest of each rank's state."""
        keys = [(data, tuple(numbers)) for data, numbers in zip(encoded, self._numbers, strict=True)]
        partitions: dict[str, dict[Any, Any]] = collections.defaultdict(dict)
        states = {key: _numbered(*key, partitions) for key in dict.fromkeys(keys)}
        if partitions:
            states = {key: _with_whole_dicts(state, partitions) for key, state in states.items()}
        return merged_state([states[key] for key in keys], self._buffer_numbers)

    def _distinct_tensors(self) -> list[list[tuple[int, int]]]:
        """Group the offers, each given by its rank and its number, by the tensor that they are parts of."""
        copies = collections.defaultdict(list)
        for rank, own in enumerate(self._offers):
            for number, offer in enumerate(own):
                copies[offer.holders, offer.path].append((rank, number))
        tensors: dict[Hashable, list[tuple[int, int]]] = collections.defaultdict(list)
        for members in copies.values():
            tensors[_identity([self._offers[rank][number] for rank, number in members])] += members
        return list(tensors.values())

    def _add_tensor(self, members: list[tuple[int, int]]) -> dict[_Region, list[Source]]:
        """List a tensor, and return the ranks that could write each of its boxes."""
        sources = collections.defaultdict(list)
        for rank, number in members:
            offer = self._offers[rank][number]
            self._numbers[rank][number] = len(self.tensors)
            if offer.is_buffer:
                self._buffer_numbers.add(len(self.tensors))
            for at, (start, shape, _) in enumerate(offer.boxes):
                sources[start, shape].append(Source(rank, number, at))
        self.tensors.append({"dtype": offer.dtype, "shape": list(offer.shape), "chunks": []})
        return sources

    def _share_out(self, sources: list[dict[_Region, list[Source]]]) -> None:
        """Give each box to the rank with the least to write. Boxes with the fewest holders go first."""
        sizes = [0] * len(self.writes)
        pairs = zip(self.tensors, sources, strict=True)
        boxes = [(tensor, region, holders) for tensor, own in pairs for region, holders in own.items()]
        for tensor, (start, shape), holders in sorted(boxes, key=lambda box: len(box[2])):
            source = min(holders, key=lambda one: sizes[one.rank])
            sizes[source.rank] += math.prod(shape) * DTYPES[CODES[tensor["dtype"]]].size
            place = {"rank": source.rank, "item": len(self.writes[source.rank])}
            tensor["chunks"].append(place | {"start": list(start), "shape": list(shape)})
            self.writes[source.rank].append(source)


def _identity(copy: list[Offer]) -> Hashable:
    """Check that the offers make a whole tensor, and return a key that is equal for equal copies."""
    first = copy[0]
    if any((offer.dtype, offer.shape) != (first.dtype, first.shape) for offer in copy):
        raise EncodeError(f"{first.path}: the ranks disagree on its dtype or its shape")
    boxes = [box for offer in copy for box in offer.boxes]
    regions = {(start, shape) for start, shape, _ in boxes}
    if len(regions) != len(boxes) or sum(math.prod(shape) for _, shape in regions) != math.prod(first.shape):
        raise EncodeError(
            f"{first.path}: the ranks' parts do not make up the whole tensor; "
            "each rank of its mesh must save it, at the same path and with the same placements"
        )
    is_hashed = all(digest for _, _, digest in boxes)
    return first.path, first.dtype, first.shape, frozenset(boxes) if is_hashed else first.holders


def _numbered(data: bytes, numbers: Sequence[int], partitions: dict[str, dict[Any, Any]]) -> Any:
    """Decode a rank's state, with each tensor as its number. Add its parts of dicts to `partitions`."""

    def change(node: Any) -> Any:
        if isinstance(node, Named) and node.name == PLACEHOLDER:
            return Named(SHARDED, numbers[node.value])
        if isinstance(node, Named) and node.name == PARTITION:
            name, part = node.value
            partitions[name] |= rebuild(change, part)
            return Named(PARTITION, name)
        return node

    return rebuild(change, loads(data, registry=AS_STORED, limits=NO_LIMITS), enters_flat=False)


def _with_whole_dicts(state: Any, partitions: dict[str, dict[Any, Any]]) -> Any:
    def change(node: Any) -> Any:
        is_partition = isinstance(node, Named) and node.name == PARTITION
        return dict(sorted(partitions[node.value].items())) if is_partition else node

    return rebuild(change, state, enters_flat=False)
