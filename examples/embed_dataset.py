"""Embed text on Dask into shards on S3, train from those on two ranks, kill the job, and resume it."""

import itertools
import logging
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

import dask.bag
import fsspec
import torch
from distributed import Client, LocalCluster
from moto.server import ThreadedMotoServer
from torchdata.stateful_dataloader import StatefulDataLoader

import evalue_codec as ev

MODEL, SHARDS, RANKS = "sentence-transformers/all-MiniLM-L6-v2", "s3://corpus/embeddings/part-*.ev", 2
SUBJECTS = ["The cat", "A violinist", "My neighbour", "The night train", "An old robot", "The committee"]
ACTIONS = ["waited", "slept", "sang loudly", "got lost", "stopped for lunch"]
PLACES = ["in the rain.", "near the harbour.", "on Tuesday.", "without telling anyone."]
SENTENCES = list(itertools.product(SUBJECTS, ACTIONS, PLACES))  # so they are sorted by their label
LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp://",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
}


@torch.no_grad()
def embed(numbers):
    from transformers import AutoModel, AutoTokenizer

    model, tokenizer = AutoModel.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL)
    for number in numbers:
        states = model(**tokenizer(" ".join(SENTENCES[number]), return_tensors="pt")).last_hidden_state
        yield {"id": number, "embedding": states[0].mean(0), "label": SUBJECTS.index(SENTENCES[number][0])}


def train(rank, checkpoint, store, halfway):
    """One epoch. With `halfway`, it says when it has come that far, and waits to be killed."""
    dataset = ev.datasets.StreamingDataset(SHARDS, shuffle=True, drop_last=True, framework="torch")
    loader = StatefulDataLoader(dataset, batch_size=4)
    torch.distributed.init_process_group("gloo", store.as_uri(), rank=rank, world_size=RANKS)
    model, seen = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(384, len(SUBJECTS))), []
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    if checkpoint.exists():
        ev.load_into(model, checkpoint, select="model")
        state, seen = ev.load(checkpoint, select=f"ranks[{rank}]")
        loader.load_state_dict(state)
    for step, batch in enumerate(loader):
        torch.nn.functional.cross_entropy(model(batch["embedding"]), batch["label"]).backward()
        optimizer.step(), optimizer.zero_grad()
        seen += batch["id"].tolist()
        torch.distributed.all_gather_object(ranks := [None] * RANKS, (loader.state_dict(), seen))
        if rank == 0:
            ev.save({"model": model.state_dict(), "ranks": ranks}, checkpoint)
        if halfway and step == 6 and rank == 0:
            halfway.send(None), halfway.recv()
    torch.distributed.destroy_process_group()


def run_job(checkpoint, *, is_killed):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    arguments = checkpoint, checkpoint.with_name(f"store-{is_killed}"), is_killed and theirs
    ranks = [context.Process(target=train, args=(rank, *arguments)) for rank in range(RANKS)]
    for process in ranks:
        process.start()
    if is_killed:
        ours.poll(300)
        ranks[1].kill(), ranks[0].kill()
    for process in ranks:
        process.join()
    return [number for _, seen in ev.load(checkpoint, select="ranks") for number in seen]


def start_s3():
    """A stand-in on this machine. With a real bucket, only this function would go."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    os.environ.update(
        AWS_ENDPOINT_URL="http://{}:{}".format(*server.get_host_and_port()),
        AWS_ACCESS_KEY_ID="dummy",
        AWS_SECRET_ACCESS_KEY="dummy",
        AWS_EC2_METADATA_DISABLED="true",
        GLOO_SOCKET_IFNAME="lo0" if sys.platform == "darwin" else "lo",
    )
    fsspec.filesystem("s3").mkdir("corpus")


def main(checkpoint):
    start_s3()
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **LOOPBACK) as cluster,
        Client(cluster),
    ):
        shards = ev.datasets.write_bag(
            dask.bag.range(len(SENTENCES), npartitions=4).map_partitions(embed), SHARDS
        )
    before, after = run_job(checkpoint, is_killed=True), run_job(checkpoint, is_killed=False)
    assert 0 < len(before) < len(after) and sorted(after) == list(range(len(SENTENCES)))
    print(
        f"{len(shards)} shards. Killed after {len(before)} records; resumed, all {len(after)} were seen once."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder) / "checkpoint.ev")
