"""Loading into a model, saving in the background, and checkpoints of two ranks."""

import functools
import multiprocessing
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.distributed.fsdp import fully_shard

import evalue_codec as ev

from .measuring import OURS, Bound, Comparison, Effort, interleave, once
from .memory import extra_peak

# Layers and their width: 512 MiB in few large tensors, and 256 MiB in many small ones
_MODELS = {"32 layers": (32, 2048), "1,024 layers": (1024, 256)}


def model_of(layers: int, width: int) -> torch.nn.Module:
    return torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(layers)))


def run(effort: Effort, folder: Path) -> Iterator[Comparison | Bound]:
    for name, (layers, width) in _MODELS.items():
        size = (max(2, effort.sized(layers)), width)
        model = model_of(*size)
        yield from _from_the_hub(name, model, size, effort, folder / f"hub-{layers}")
        yield _in_the_background(name, model.state_dict(), effort, folder / "state.ev")
        yield from _on_two_ranks(name, (max(2, size[0] // 2), width), effort, folder / f"ranks-{layers}")


def _from_the_hub(
    name: str, model: torch.nn.Module, size: tuple[int, int], effort: Effort, hub: Path
) -> Iterator[Comparison | Bound]:
    hub.mkdir()
    path = hub / "model.safetensors"
    safetensors.torch.save_model(model, str(path))
    timers = {
        OURS: lambda: once(lambda: ev.load_into(model, hub)),
        "safetensors": lambda: once(lambda: safetensors.torch.load_model(model, path)),
    }
    yield Comparison(f"load_into from a Hub folder: {name}", interleave(timers, effort.rounds), 1)
    prepare = f"from tools.bench.checkpoints import model_of; model = model_of{size}; ev.load_into"
    peak = extra_peak(prepare, f"ev.load_into(model, {str(hub)!r})")
    yield Bound(
        f"load_into from a Hub folder, {name}: extra peak memory", 100 * peak / path.stat().st_size, "%", 10
    )
    shutil.rmtree(hub)


def _in_the_background(name: str, state: dict[str, Any], effort: Effort, path: Path) -> Comparison:
    def blocked() -> float:
        futures = []
        elapsed = once(lambda: futures.append(ev.save_async(state, path)))
        futures[0].result()
        path.unlink()
        return elapsed

    timers = {
        OURS: blocked,
        "a bare copy": lambda: once(lambda: [tensor.clone() for tensor in state.values()]),
    }
    return Comparison(
        f"save_async, until training goes on: {name}", interleave(timers, effort.rounds), 1 / 1.3
    )


def _on_two_ranks(name: str, size: tuple[int, int], effort: Effort, folder: Path) -> Iterator[Comparison]:
    folder.mkdir()
    start = multiprocessing.get_context("spawn").Process
    ranks = [start(target=_be_a_rank, args=(rank, size, 1 + effort.rounds // 2, folder)) for rank in range(2)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join()
    for work, times in ev.load(folder / "times.ev").items():
        yield Comparison(f"FSDP2 with AdamW on two ranks, half of {name}: {work}", times, 1.2)
    shutil.rmtree(folder)


def _be_a_rank(rank: int, size: tuple[int, int], rounds: int, folder: Path) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store", world_size=2, rank=rank)
    model = fully_shard(model_of(*size))
    state = dict(
        zip(("model", "optimizer"), get_state_dict(model, torch.optim.AdamW(model.parameters())), strict=True)
    )
    times = {}
    for sync in (False, True):
        savers = {
            OURS: functools.partial(ev.distributed.save, state, sync=sync),
            "torch": lambda path, sync=sync: dcp.save(
                state, storage_writer=dcp.FileSystemWriter(path, sync_files=sync)
            ),
        }
        timers = {name: functools.partial(_saving, save, folder / name) for name, save in savers.items()}
        times["save, and wait for the disk" if sync else "save"] = interleave(timers, rounds)
    loaders = {
        OURS: lambda: ev.distributed.load(state, folder / OURS),
        "torch": lambda: dcp.load(state, storage_reader=dcp.FileSystemReader(folder / "torch")),
    }
    times["load"] = interleave(
        {name: functools.partial(_together, load) for name, load in loaders.items()}, rounds
    )
    if rank == 0:
        ev.save(times, folder / "times.ev")
    dist.destroy_process_group()
    os._exit(0)  # a usual exit aborts if a thread of gloo's is still freeing the last barrier's tensor


def _saving(save: Callable[[Path], Any], path: Path) -> float:
    if dist.get_rank() == 0:
        shutil.rmtree(path, ignore_errors=True)
        os.sync()  # so that no contender pays for writing another's files back
    return _together(lambda: save(path))


def _together(action: Callable[[], Any]) -> float:
    dist.barrier()
    return once(lambda: (action(), dist.barrier()))
