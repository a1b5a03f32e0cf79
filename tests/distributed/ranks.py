"""`ranks.py JOB RANK COUNT` is one rank of a job. It runs in the test's folder."""

import datetime
import os
import signal
import sys
from unittest import mock

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor

import evalue_codec as ev
from evalue_codec._values.tree import rebuild


def plain_model(seed):
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(70, 70), nn.BatchNorm1d(70), nn.Linear(70, 70), nn.Linear(70, 1))
    model[2].weight = model[0].weight
    return model


def sharded(model):
    fully_shard(model)
    return model


def trained(model, optimizer):
    model(
        torch.randn(4, 70, generator=torch.Generator().manual_seed(dist.get_rank()))
    ).square().sum().backward()
    optimizer.step()
    optimizer.zero_grad()


def training(seed, wrap=sharded):
    model = wrap(plain_model(seed))
    return {"model": model, "optimizer": torch.optim.AdamW(model.parameters(), seed + 0.1), "step": seed}


def whole(state):
    plain = {
        key: dict(item.state_dict()) if hasattr(item, "state_dict") else item for key, item in state.items()
    }
    return rebuild(lambda node: node.full_tensor() if isinstance(node, DTensor) else node, plain)


def matrix(placement, fill=None):
    numbers = torch.arange(50.0 * 70).reshape(50, 70)
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    return distribute_tensor(numbers if fill is None else torch.full_like(numbers, fill), mesh, [placement])


class Application:
    """The pattern that torch's manual teaches."""

    def __init__(self, state):
        self.parts = state["model"], state["optimizer"]

    def state_dict(self):
        return dict(zip(("model", "optimizer"), get_state_dict(*self.parts), strict=True))

    def load_state_dict(self, state):
        set_state_dict(*self.parts, model_state_dict=state["model"], optim_state_dict=state["optimizer"])


def save(rank):
    state = training(0)
    trained(state["model"], state["optimizer"])
    expected = whole(state)
    if rank == 0:
        ev.save(expected, "expected.ev")
    own = {"rng": np.random.default_rng(rank), "seen": {rank: np.ones(2)}}
    ev.distributed.save(state | own | {"columns": matrix(Shard(1))}, "ck", metadata={"run": 1})
    with mock.patch.object(dist, "get_backend_config", return_value="cuda:nccl"):
        ev.distributed.save({"app": Application(state)}, "app", compress="zstd")
    ev.distributed.save({"model": {f"{rank}.weight": torch.full((2, 2), rank + 1.0)}}, "stages")
    replicated = training(0, nn.parallel.DistributedDataParallel)
    trained(replicated["model"], replicated["optimizer"])
    ev.distributed.save(replicated, "ddp")

    again = training(1) | {"rng": np.random.default_rng(9), "seen": {}}
    ev.distributed.load(again, "ck")
    ev.assert_close(whole(again), expected | own, rtol=0, atol=0)
    ev.distributed.load({"model": {f"{rank}.weight": torch.zeros(2, 2)}}, "stages")
    with pytest.raises(ev.EncodeError, match="call ev.distributed.save"):
        ev.save(state["model"].state_dict(), f"{rank}.ev")
    with pytest.raises(ev.EncodeError, match="still pending"):
        ev.distributed.save(
            {"x": DTensor.from_local(torch.ones(1), matrix(Replicate()).device_mesh, [Partial()])}, "ck"
        )
    with pytest.raises(ev.EncodeError, match=r"x\[0\]: cannot encode object"):
        ev.distributed.save({"x": [object() if rank else 1]}, "ck")


def load(rank):
    expected = ev.load("expected.ev", framework="torch")
    state = ev.distributed.load(training(1) | {"columns": matrix(Shard(0), 0)}, "ck")
    assert ev.diff(whole(state), expected | {"columns": matrix(Replicate()).to_local()}) == []
    trained(state["model"], state["optimizer"])

    state = training(1)
    ev.distributed.load({"app": Application(state)}, "app")
    assert ev.diff(whole(state)["optimizer"]["state"], expected["optimizer"]["state"]) == []
    with torch.device("meta"):
        empty = plain_model(1)
    ev.load_into(sharded(empty), "expected.ev", select="model")
    assert ev.diff(whole({"model": empty})["model"], expected["model"]) == []
    empty(torch.ones(2, 70)).sum().backward()
    state = ev.distributed.load(training(1), "ddp")
    trained(state["model"], state["optimizer"])

    state = training(1)
    before = ev.digest(whole(state))
    for misfit, cause in (
        ({"rng": np.random.default_rng()}, "had its own"),
        ({"more": 1} if rank else {}, "lacks it"),
    ):
        with pytest.raises(ev.ValidationError, match=cause):
            ev.distributed.load(state | misfit, "ck")
    assert ev.digest(whole(state)) == before
    os._exit(0)  # after a collective of torch's own, a usual exit can abort; see `_last_collectives`


def save_in_the_background(rank):
    state = training(0)
    for step in range(4):
        trained(state["model"], state["optimizer"])
        expected = ev.dumps(whole(state | {"step": step}))
        ev.distributed.save_async(state | {"step": step, "ballast": torch.zeros(5_000_000)}, "ck")
    trained(state["model"], state["optimizer"])
    assert isinstance(ev.distributed.save_async(state, "/dev/null/ck").exception(), OSError)
    ev.distributed.save_async({"ballast": torch.zeros(50_000_000)}, "last")
    if rank == 0:
        ev.save(ev.loads(expected), "expected.ev")


def be_killed(rank):
    if rank == 1:
        from evalue_codec._storage.local_outputs import LocalFile

        LocalFile.commit = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
    with pytest.raises(RuntimeError):
        ev.distributed.save({"x": matrix(Shard(0), 1)}, "ck")


if __name__ == "__main__":
    job, rank, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    store = f"file://{os.getcwd()}/{job}.store"
    dist.init_process_group("gloo", store, datetime.timedelta(seconds=90), count, rank)
    globals()[job](rank)
    dist.destroy_process_group()
