"""What each of four ranks does in test_layouts.py."""

import collections
import functools
import zlib

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import CPUOffloadPolicy, fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.pipelining import PipelineStage, ScheduleGPipe
from torch.distributed.tensor import DTensor, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.distributed.tensor.placement_types import _StridedShard

import evalue_codec as ev
from tests.distributed.ranks import whole


@functools.cache
def grid():
    return init_device_mesh("cpu", (2, 2), mesh_dim_names=("outer", "inner"))


@functools.cache
def line():
    return init_device_mesh("cpu", (4,))


def layers(seed, order="ab"):
    torch.manual_seed(seed)
    return nn.Sequential(collections.OrderedDict((name, nn.Linear(6, 6)) for name in order))


def training(model, make=torch.optim.AdamW):
    return {"model": model, "optimizer": make(model.parameters(), lr=0.1)}


def step(state):
    """Take a step whose gradients depend on the weights alone, so that it is the same on any layout."""
    for parameter in state["model"].parameters():
        parameter.grad = parameter.detach().sin()
    state["optimizer"].step()
    return state


def weights(state):
    return whole({"model": state["model"]})["model"]


def assert_resumes(saved, fresh, folder):
    ev.distributed.save(step(step(saved)), folder)
    ev.distributed.load(fresh, folder)
    ev.assert_close(weights(step(fresh)), weights(step(saved)), rtol=0, atol=1e-6)


def pipeline(rank, seed, folder, steps, action):
    """Train two stages, each under FSDP2 on two ranks, and each with its layers numbered from 0."""
    torch.manual_seed(seed + rank // 2)
    model = nn.Sequential(nn.Linear(7, 7), nn.Tanh(), nn.Linear(7, 7))
    for part in (model[0], model[2], model):
        fully_shard(part, mesh=grid()["inner"])
    state = training(model) | {"data": torch.Generator().manual_seed(seed + rank % 2), "losses": []}
    state["schedule"] = torch.optim.lr_scheduler.ExponentialLR(state["optimizer"], 0.9)
    stage = PipelineStage(model, rank // 2, 2, torch.device("cpu"), group=grid()["outer"].get_group())
    schedule = ScheduleGPipe(stage, 2, loss_fn=nn.functional.mse_loss)
    if action == "load":
        ev.distributed.load(state, folder)
    for _ in range(steps):
        batch, losses = torch.randn(4, 7, generator=state["data"]), []
        if stage.is_first:
            schedule.step(batch)
        else:
            schedule.step(target=batch.flip(1), losses=losses)
        state["optimizer"].step(), state["schedule"].step(), state["optimizer"].zero_grad()
        state["losses"] += [loss.item() for loss in losses]
    if action == "save":
        ev.distributed.save_async(state, folder).result()
    return state["losses"], [parameter.to_local().tolist() for parameter in model.parameters()]


def stages_on_other_ranks(rank):
    def stage(mesh, seed):
        return {"model": fully_shard(layers(seed), mesh=mesh)}

    ev.distributed.save(stage(grid()["inner"], rank // 2), "stages")
    with pytest.raises(ev.ValidationError, match="saved different tensors there"):
        ev.distributed.load(stage(grid()["outer"], 5), "stages")


def stages_joined_on_the_same_ranks(rank):
    number = rank // 2
    stage = layers(0)[number : number + 1]
    from_zero = nn.Sequential(*layers(number)[: number + 1])
    ev.distributed.save({"model": stage, "ab"[number]: stage[0], "from_zero": from_zero}, "joined")
    loaded = ev.distributed.load({"model": layers(5)}, "joined")
    assert ev.diff(loaded["model"].state_dict(), layers(0).state_dict()) == []
    for target in dict(layers(5).named_children()), {"from_zero": nn.Sequential(*layers(5))}:
        with pytest.raises(ev.ValidationError, match="Other ranks saved") as caught:
            ev.distributed.load(target, "joined")
        assert "optional=" not in str(caught.value)


def strided_rows(rank):
    def rows(numbers):
        return distribute_tensor(numbers, grid()["inner"], [_StridedShard(0, sf=2)], src_data_rank=None)

    ev.distributed.save({"x": torch.arange(8)}, "whole")
    state = ev.distributed.load({"x": rows(torch.zeros(8, dtype=torch.int64))}, "whole")
    ev.distributed.save(state, "strided")
    again = ev.distributed.load({"x": torch.zeros(8, dtype=torch.int64)}, "strided")
    return state["x"].to_local().tolist(), again["x"].tolist()


def tensor_parallel_under_fsdp(rank):
    model = parallelize_module(layers(0), grid()["inner"], {"a": ColwiseParallel(), "b": RowwiseParallel()})
    saved = training(fully_shard(model, mesh=grid()["outer"]))
    assert_resumes(saved, training(fully_shard(layers(1), mesh=line())), "2d")


def copies_that_differ(rank):
    data = bytes([rank] * 4)
    same_crc = torch.tensor(list(data + zlib.crc32(data).to_bytes(4, "little")), dtype=torch.uint8)
    state = {
        "plain": same_crc,
        "replicated": DTensor.from_local(torch.full((2,), rank), line(), [Replicate()]),
        "hybrid": DTensor.from_local(torch.full((2,), rank), grid(), [Replicate(), Shard(0)]),
    }
    ev.distributed.save(state, "copies")
    loaded = ev.distributed.load({key: torch.zeros_like(item) for key, item in state.items()}, "copies")
    assert torch.equal(loaded["plain"], same_crc)
    return loaded["replicated"].to_local().tolist(), loaded["hybrid"].to_local().tolist()


def uneven_by_hand(rank):
    local = torch.ones(1 + 4 * (rank == 0))
    tensor = DTensor.from_local(local, line(), [Shard(0)], shape=torch.Size([8]), stride=(1,))
    with pytest.raises(ev.EncodeError, match="its local shape is"):
        ev.distributed.save({"x": tensor}, "uneven")


def background_on_a_subgroup(rank):
    dist.new_group([0, 3])  # so rank 0 belongs to more groups than rank 1
    pair = dist.new_group([0, 1])
    if rank < 2:
        ev.distributed.save_async({"x": rank, "ballast": torch.zeros(4_000_000)}, "pair", process_group=pair)
        assert ev.distributed.load({"x": None}, "pair", process_group=pair) == {"x": rank}
    dist.barrier(dist.new_group([0, 1, 2, 3]))  # the program's later groups still form


def partitioned_optimizer(rank):
    zero = functools.partial(ZeroRedundancyOptimizer, optimizer_class=torch.optim.AdamW)
    fresh = training(layers(1, "ba"), zero)
    assert_resumes(training(layers(0), zero), fresh, "zero")
    assert len(fresh["optimizer"].optim.state) == 1
    assert_resumes(training(layers(0), zero), training(layers(1)), "zero")
    assert_resumes(training(layers(0)), training(layers(1), zero), "zero")
    assert_resumes(training(layers(0), zero), training(fully_shard(layers(1), mesh=line())), "zero")


def sharded_in_another_order(rank):
    saved, fresh = (training(fully_shard(layers(0, order), mesh=line())) for order in ("ab", "ba"))
    assert_resumes(saved, fresh, "order")
    assert_resumes(saved, fresh, "order")  # whose optimizer now has state


def empty_state_dict_as_target(rank):
    ev.distributed.save(step(training(fully_shard(layers(0), mesh=line()))), "moments")
    fresh = training(fully_shard(layers(1), mesh=line()))
    for model in ({"model": fresh["model"]}, {}):
        with pytest.raises(ev.ValidationError, match="pass the optimizer itself"):
            ev.distributed.load(model | {"optimizer": fresh["optimizer"].state_dict()}, "moments")
    ev.distributed.load(fresh | {"optimizer": step(fresh)["optimizer"].state_dict()}, "moments")


def offloaded_to_the_cpu(rank):
    """The mesh claims to be of another device, so that a tensor which is put on that device shows."""
    ev.distributed.save(step(training(layers(0))), "offload")
    mesh = DeviceMesh("cpu", range(4))
    with torch.device("meta"):
        model = layers(1)
    state = training(fully_shard(model, mesh=mesh, offload_policy=CPUOffloadPolicy(pin_memory=False)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DeviceMesh, "device_type", "meta")
        ev.distributed.load(state, "offload")
    moments = [own["exp_avg"] for own in state["optimizer"].state.values()]
    return [tensor.to_local().device.type for tensor in (*model.parameters(), *moments)]


def hooks_on_a_sharded_model(rank):
    def rename_and_scale(module, state, prefix, *_):
        state[prefix + "weight"] = state.pop(prefix + "kernel")
        state[prefix + "bias"] = state[prefix + "bias"] * 2

    def objects(module, keys):
        if rank == 3 and fails:
            raise ValueError("not here")

    stored = layers(0).state_dict()
    expected = dict(stored) | {"a.bias": stored["a.bias"] * 2}
    stored["a.kernel"] = stored.pop("a.weight")
    ev.distributed.save({"model": stored}, "hooks")
    state = {"model": fully_shard(layers(1), mesh=line())}
    state["model"].a.register_load_state_dict_pre_hook(rename_and_scale)
    state["model"].register_load_state_dict_post_hook(objects)
    before, fails = ev.digest(weights(state)), True
    with pytest.raises(ev.ValidationError, match="not here"):
        ev.distributed.load(state, "hooks")
    assert ev.digest(weights(state)) == before
    fails = False
    assert ev.diff(weights(ev.distributed.load(state, "hooks")), expected) == []
