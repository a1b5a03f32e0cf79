"""Write sharded tokenized text, embed it on a Dask cluster, and read the result through a DataLoader."""

import itertools
import shutil
import sys
from pathlib import Path

import torch
from distributed import Client, LocalCluster
from torch.utils.data import DataLoader
from transformers import AutoModel, AutoTokenizer

import evalue_codec as ev

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    " ".join(words)
    for words in itertools.product(
        ["The cat", "A violinist", "My neighbour", "The night train", "An old robot", "The committee"],
        ["waited", "slept", "sang loudly", "got lost", "stopped for lunch"],
        ["in the rain.", "near the harbour.", "on Tuesday.", "without telling anyone."],
    )
]
LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp://",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
}


def embed(records):
    model = AutoModel.from_pretrained(MODEL)
    with torch.no_grad():
        return [
            {"id": r["id"], "embedding": model(**r["tokens"]).last_hidden_state[0].mean(0)} for r in records
        ]


def main(folder):
    shutil.rmtree(folder, ignore_errors=True)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    with ev.datasets.ShardWriter(folder / "tokens-*.ev", max_bytes=24 << 10) as writer:
        for number, text in enumerate(TEXTS):
            writer.write({"id": number, "tokens": tokenizer(text, return_tensors="pt")})

    tokens = ev.datasets.read_bag(folder / "tokens-*.ev", blocksize=16 << 10, framework="torch")
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **LOOPBACK) as cluster,
        Client(cluster),
    ):
        shards = ev.datasets.write_bag(tokens.map_partitions(embed), folder / "embeddings-*.ev")

    dataset = ev.datasets.StreamingDataset(shards, shuffle=True, framework="torch")
    batches = list(DataLoader(dataset, batch_size=16, num_workers=2, multiprocessing_context="spawn"))
    ids, embeddings = (torch.cat([batch[key] for batch in batches]) for key in ("id", "embedding"))
    assert sorted(ids.tolist()) == list(range(len(TEXTS)))
    (direct,) = embed([{"id": 0, "tokens": tokenizer(TEXTS[ids[0]], return_tensors="pt")}])
    assert ev.diff(embeddings[0], direct["embedding"], atol=1e-4) == []
    print(f"{len(ids)} texts in {len(writer.paths)} shards, embedded into {len(shards)}: each was read once.")


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "embed-dataset")
