"""What each rank does in the law for ranks. torch's `distribute_tensor` says which elements a rank holds."""

import functools
import math
import zlib

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import Replicate, Shard, distribute_tensor
from torch.distributed.tensor.placement_types import _StridedShard

import evalue_codec as ev

COUNT = 4


def group_of(layout, rank):
    """The group that a rank is in, or the one whose DTensor it holds from outside the mesh, or None."""
    own = (group for group in layout if rank in group["ranks"])
    return next(own, layout[0] if layout[0]["is_seen_outside"] and layout[0]["mesh"] else None)


def copy_number(group, rank):
    """Which copy of the group's tensor a rank has a part of. Ranks outside the mesh count with the first."""
    if rank not in group["ranks"]:
        return 0
    position = group["ranks"].index(rank)
    if not group["mesh"]:
        return position
    coordinate = torch.unravel_index(torch.tensor(position), group["mesh"])
    pairs = zip(coordinate, group["placements"], strict=True)
    return sum(int(at) * COUNT**dim for dim, (at, placement) in enumerate(pairs) if placement is None)


def whole_of(entry, rank):
    """The whole tensor that a rank saves a part of, or None."""
    if (group := group_of(entry["saved"], rank)) is None:
        return None
    seed = group["seed"] + (10 * copy_number(group, rank) if group["diverges"] else 0)
    size = math.prod(entry["shape"]) * 4
    data = bytearray(torch.randint(64, (size,), generator=torch.Generator().manual_seed(seed)).tolist())
    if size > 4:  # data that ends in its own CRC-32 always has the same CRC-32
        data[-4:] = zlib.crc32(data[:-4]).to_bytes(4, "little")
    numbers = torch.frombuffer(data, dtype=torch.int32) if size else torch.zeros(0, dtype=torch.int32)
    return numbers.reshape(entry["shape"])


@functools.cache
def mesh_of(ranks, shape):
    """Nothing is sent over a mesh, so it needs no process groups, which are slow to make."""
    return DeviceMesh("cpu", torch.tensor(ranks).reshape(shape), _init_backend=False)


@functools.cache
def process_group(ranks):
    return dist.new_group(ranks)


def placed(whole, group):
    if not group["mesh"]:
        return whole.clone()
    placements = [
        Replicate() if one is None else Shard(one[0]) if one[1] == 1 else _StridedShard(one[0], sf=one[1])
        for one in group["placements"]
    ]
    return distribute_tensor(
        whole.clone(), mesh_of(group["ranks"], group["mesh"]), placements, src_data_rank=None
    )


def local(tensor):
    return (tensor.to_local() if hasattr(tensor, "to_local") else tensor).flatten().tolist()


def blank(entry):
    return torch.full(entry["shape"], -1, dtype=torch.int32)


def attempt(target, **options):
    """Load, and say whether that was accepted. A refusal must change nothing."""
    try:
        ev.distributed.load({"model": target}, "checkpoint", **options)
    except ev.ValidationError:
        assert all(set(local(tensor)) <= {-1} for tensor in target.values())
        return False
    return True


def save(rank, entries, own_value, in_background):
    groups = {key: group_of(entry["saved"], rank) for key, entry in entries.items()}
    model = {key: placed(whole_of(entries[key], rank), group) for key, group in groups.items() if group}
    state = {"model": model, "own": own_value[rank]}
    if in_background:
        ev.distributed.save_async(state, "checkpoint", sync=False)
    else:
        ev.distributed.save(state, "checkpoint", sync=False)


def load_as_saved(rank, entries, own_value):
    groups = {key: group_of(entry["saved"], rank) for key, entry in entries.items()}
    target = {key: placed(blank(entries[key]), group) for key, group in groups.items() if group}
    state = ev.distributed.load({"model": target, "own": None}, "checkpoint")
    found = {key: local(tensor) for key, tensor in target.items()}, repr(state["own"])
    saved = {key: local(placed(whole_of(entries[key], rank), groups[key])) for key in target}
    return found, (saved, repr(own_value[rank]))


def load_otherwise(rank, entries):
    """Load into other meshes and placements. Each tensor must be the one that all its holders saved."""
    groups = {key: group_of(entry["loaded"], rank) for key, entry in entries.items()}
    target = {key: placed(blank(entries[key]), group) for key, group in groups.items() if group}
    if not attempt(target):
        return False
    for key, tensor in target.items():
        group = groups[key]
        if rank in group["ranks"]:
            holders = [one for one in group["ranks"] if copy_number(group, one) == copy_number(group, rank)]
            for holder in holders:
                assert local(tensor) == local(placed(whole_of(entries[key], holder), group)), key
    return True


def load_on_fewer(rank, entries, count):
    """Load whole tensors on another number of ranks. Each must be what every rank that had it saved."""
    members = tuple(range(count))
    group = process_group(members)
    if rank not in members:
        return None
    target = {key: blank(entry) for key, entry in entries.items()}
    if not attempt(target, process_group=group):
        return False
    for key, entry in entries.items():
        for saver in (one for group in entry["saved"] for one in group["ranks"]):
            assert torch.equal(target[key], whole_of(entry, saver)), key
    return True
