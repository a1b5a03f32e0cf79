"""Fine-tune SmolLM2-135M with FSDP2 on two ranks, save in the background, kill them, and go on.

The losses are bit for bit those of a run that was never stopped. Then three ranks load the same checkpoint.
"""

import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
from accelerate import init_empty_weights
from huggingface_hub import snapshot_download
from torch.distributed.fsdp import fully_shard
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

import evalue_codec as ev

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STEPS = 5


class Run:
    """One rank's model, optimizer and data."""

    def __init__(self, hub):
        with init_empty_weights(include_buffers=False):
            self.model = AutoModelForCausalLM.from_config(
                AutoConfig.from_pretrained(hub), dtype=torch.float32
            )
        self.model.tie_weights()
        for layer in self.model.model.layers:
            fully_shard(layer)
        fully_shard(self.model)
        ev.load_into(self.model, hub, cast=True)  # each rank reads only its part of the bfloat16 weights
        self.tokens = AutoTokenizer.from_pretrained(hub)(__doc__, return_tensors="pt").input_ids
        self.state = {
            "model": self.model,
            "optimizer": torch.optim.AdamW(self.model.parameters(), 1e-4),
            "data": torch.Generator().manual_seed(dist.get_rank()),
            "losses": [],
        }

    def step(self):
        start = torch.randint(self.tokens.shape[1] - 24, (), generator=self.state["data"])
        batch = self.tokens[:, start : start + 24]
        loss = self.model(batch, labels=batch).loss
        loss.backward()
        self.state["optimizer"].step()
        self.state["optimizer"].zero_grad()
        losses = [torch.zeros(()) for _ in range(dist.get_world_size())]
        dist.all_gather(losses, loss.detach())
        self.state["losses"].append([one.item() for one in losses])

    def digest(self):
        weight = self.model.lm_head.weight
        moments = self.state["optimizer"].state[weight]
        return ev.digest([weight.full_tensor(), moments["exp_avg_sq"].full_tensor()])


def never_stopped(run, folder):
    for _ in range(STEPS):
        run.step()
    return run.state["losses"]


def killed(run, folder):
    run.step()
    run.step()
    first = ev.distributed.save_async(run.state, folder)
    run.step()  # while that is written
    first.result()
    ev.distributed.save_async(run.state, folder)
    os.kill(os.getpid(), signal.SIGKILL)  # in the middle of saving over it


def resumed(run, folder):
    ev.distributed.load(run.state, folder)
    steps, digest = len(run.state["losses"]), run.digest()
    while len(run.state["losses"]) < STEPS:
        run.step()
    return steps, digest, run.state["losses"]


def on_other_ranks(run, folder):
    del run.state["data"]  # each of the two ranks had a generator of its own
    ev.distributed.load(run.state, folder)
    return run.digest()


def be_a_rank(job, rank, count, hub, folder, scratch):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{scratch}/store", world_size=count, rank=rank)
    result = job(Run(hub), folder)
    if rank == 0:
        ev.save(result, f"{scratch}/result.ev")
    dist.destroy_process_group()


def launch(job, count, hub, folder):
    with tempfile.TemporaryDirectory() as scratch:
        start = multiprocessing.get_context("spawn").Process
        ranks = [
            start(target=be_a_rank, args=(job, rank, count, hub, folder, scratch)) for rank in range(count)
        ]
        for rank in ranks:
            rank.start()
        for rank in ranks:
            rank.join()
        if job is killed:
            return [rank.exitcode for rank in ranks]
        return ev.load(f"{scratch}/result.ev")


def main(folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    hub = snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"])
    expected = launch(never_stopped, 2, hub, folder)
    assert expected[0][0] < 8  # with weights that were not loaded, it would be over 10
    assert -signal.SIGKILL in launch(killed, 2, hub, folder)
    steps, digest, losses = launch(resumed, 2, hub, folder)
    assert (steps, losses) == (2, expected)
    print(f"Killed while saving step 3, and resumed from step 2: all {STEPS} losses are bit-identical.")
    assert launch(on_other_ranks, 3, hub, folder) == digest
    print("Three ranks load the same weights and optimizer state.")
    shutil.rmtree(folder)  # which has gigabytes


if __name__ == "__main__":
    main(Path(sys.argv[1], "smol-checkpoint"))
