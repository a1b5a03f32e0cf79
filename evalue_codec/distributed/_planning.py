"""Which rank writes what, and the manifest that says so. Every rank works out the same plan."""

from collections.abc import Sequence
from typing import Any

from .._convert.checkpoint.form import PER_RANK, SHARDED
from .._format.dtypes import DTYPES
from .._format.errors import EncodeError
from .._format.named import STATE_DICT, Named
from .._frames.codec import dumps
from .._values.tree import MISSING, attributes, content, rebuild
from ._splitting import PLACEHOLDER, Piece

Offer = dict[str, Any]
"""What one rank could write of a tensor, as a plain value."""


def offer_of(name: str, piece: Piece) -> Offer:
    code, shape, _ = piece.tensor.spec
    box = {"start": list(piece.start), "shape": list(shape)}
    return {"name": name, "dtype": DTYPES[code].name, "whole": list(piece.whole)} | box


def share_out(offers: Sequence[Sequence[Offer]]) -> tuple[list[list[str]], dict[str, dict[str, Any]]]:
    """Give the names that each rank is to write, and the manifest's entry for each name.

    torch's planner gives each chunk to one of the ranks that have it, and checks that they fit together.
    """
    from torch.distributed.checkpoint.default_planner import DefaultSavePlanner
    from torch.distributed.checkpoint.planner import SavePlan

    tensors = _entries_for([offer for own in offers for offer in own])
    plans = [SavePlan([_write_item(offer) for offer in own if all(offer["shape"])]) for own in offers]
    try:
        plans, _ = DefaultSavePlanner(flatten_state_dict=False).create_global_plan(plans)
    except ValueError as error:
        raise EncodeError(f"the ranks' parts of a tensor do not fit together: {error}") from error
    for rank, plan in enumerate(plans):
        for number, item in enumerate(plan.items):
            assert item.tensor_data
            box = {"start": list(item.tensor_data.chunk.offsets), "shape": list(item.tensor_data.chunk.sizes)}
            tensors[item.index.fqn]["chunks"].append({"rank": rank, "item": number} | box)
    return [[item.index.fqn for item in plan.items] for plan in plans], tensors


def merged(states: Sequence[Any], numbers: dict[str, int]) -> Any:
    """One state for all ranks, in which only what differs is kept for each. Some may be `MISSING`."""
    present = [state for state in states if state is not MISSING]
    if len(present) == len(states):
        if all(type(state) is dict for state in states):
            keys = dict.fromkeys(key for state in states for key in state)
            return {key: merged([state.get(key, MISSING) for state in states], numbers) for key in keys}
        if all(isinstance(state, Named) and state.name == STATE_DICT for state in states):
            versions = {name: one for state in states for name, one in attributes(state)["metadata"].items()}
            return Named(STATE_DICT, (merged(list(map(content, states)), numbers), {"metadata": versions}))
    distinct = {dumps(state): state for state in present}
    values = [rebuild(lambda node: _numbered(node, numbers), state) for state in distinct.values()]
    if len(values) == 1 and len(present) == len(states):
        return values[0]
    choices = [None if state is MISSING else list(distinct).index(dumps(state)) for state in states]
    is_buffer = all(_is_placeholder(state) and state.value[1] for state in present)
    return Named(PER_RANK, {"values": values, "choices": choices, "first_is_enough": is_buffer})


def _entries_for(offers: list[Offer]) -> dict[str, dict[str, Any]]:
    entries: dict[str, dict[str, Any]] = {}
    for offer in offers:
        entry = {"dtype": offer["dtype"], "shape": offer["whole"], "chunks": []}
        if entries.setdefault(offer["name"], entry) != entry:
            raise EncodeError(f"{offer['name']}: the ranks disagree on its dtype or its shape")
    return entries


def _write_item(offer: Offer) -> Any:
    import torch
    from torch.distributed.checkpoint.metadata import ChunkStorageMetadata, MetadataIndex, TensorProperties
    from torch.distributed.checkpoint.planner import TensorWriteData, WriteItem, WriteItemType

    chunk = ChunkStorageMetadata(torch.Size(offer["start"]), torch.Size(offer["shape"]))
    properties = TensorProperties(dtype=getattr(torch, offer["dtype"]))
    data = TensorWriteData(chunk, properties, torch.Size(offer["whole"]))
    return WriteItem(MetadataIndex(offer["name"], offer["start"]), WriteItemType.SHARD, tensor_data=data)


def _is_placeholder(node: Any) -> bool:
    return isinstance(node, Named) and node.name == PLACEHOLDER


def _numbered(node: Any, numbers: dict[str, int]) -> Any:
    return Named(SHARDED, numbers[node.value[0]]) if _is_placeholder(node) else node
