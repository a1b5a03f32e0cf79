"""Save a tokenizer's output as it comes, and get bit-identical embeddings from it in another process."""

import multiprocessing
import subprocess
import sys
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

import evalue_codec as ev

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


@torch.no_grad()
def embed(batch):
    return AutoModel.from_pretrained(MODEL)(**batch)


def embed_file(inputs, outputs):
    ev.save(embed(ev.load(inputs, framework="torch")), outputs)


def main(folder):
    assert ev.ENGINE == "core"
    folder.mkdir(parents=True, exist_ok=True)
    inputs, outputs = folder / "batch.ev", folder / "embeddings.ev"
    texts = ["A tabby cat looks at the camera.", "Où est le chat ?"]
    batch = AutoTokenizer.from_pretrained(MODEL)(texts, padding=True, return_tensors="pt")
    ev.save(batch, inputs)

    other = multiprocessing.get_context("spawn").Process(target=embed_file, args=(inputs, outputs))
    other.start()
    other.join()

    assert other.exitcode == 0
    assert ev.dumps(ev.load(outputs)) == ev.dumps(embed(batch))
    print("The other process's output is bit-identical.", flush=True)
    subprocess.run([sys.executable, "-m", "evalue_codec", "inspect", inputs], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
