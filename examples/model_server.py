"""A ResNet-18 server answers typed requests from eight clients at once, and goes on after an invalid one."""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from jaxtyping import UInt8
from resnet18 import ResNet18, preprocess

import evalue_codec as ev

IMAGENET_CATS = range(281, 286)
CLIENTS = 8


@dataclass
class Request:
    images: UInt8[torch.Tensor, "batch 224 224 3"]
    top_k: int = 1


def ask(address, top_k):
    """A request can be any value with the fields of `Request`."""
    cat = np.load(Path(__file__).with_name("sample") / "cat.npy")
    with ev.ipc.Client(address, shared_memory=True, type=list[list[int]]) as client:
        try:
            client.call({"images": cat})
        except ev.ipc.RemoteError as error:
            refusal = str(error)
        return refusal, client.call({"images": np.stack([cat, cat[:, ::-1]]), "top_k": top_k}, timeout=120)


def main(address):
    model = ResNet18()

    def classify(request):
        return model(preprocess(request.images)).topk(request.top_k).indices.tolist()

    with (
        ev.ipc.serve(classify, address, type=Request, shared_memory=True) as server,
        ProcessPoolExecutor(CLIENTS, multiprocessing.get_context("spawn")) as clients,
    ):
        answers = list(clients.map(ask, [server.address] * CLIENTS, range(1, CLIENTS + 1)))
    for top_k, (refusal, labels) in enumerate(answers, 1):
        assert refusal.startswith("ValidationError: images: ")
        assert all(len(row) == top_k and row[0] in IMAGENET_CATS for row in labels)
    print(f"{CLIENTS} clients were told that it is a cat. A request without a batch dim got:\n{refusal}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder) / "model.sock")
