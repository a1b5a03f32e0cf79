"""Decode and crop photographs in a pool of processes, and get the same numbers from a model as in one."""

import io
import multiprocessing
from pathlib import Path

import matplotlib.cbook
import numpy as np
import PIL.Image
import PIL.ImageOps
import torch
from resnet18 import ResNet18, preprocess

import evalue_codec as ev

CATS = range(281, 286)  # ImageNet's classes


def photographs():
    """JPEG files of many sizes: a cat, and matplotlib's portrait of Grace Hopper."""
    cat = PIL.Image.fromarray(np.load(Path(__file__).parent / "sample/cat.npy"))
    portrait = PIL.Image.open(matplotlib.cbook.get_sample_data("grace_hopper.jpg"))
    for size in range(240, 880, 40):
        for image in (cat, portrait):
            file = io.BytesIO()
            PIL.ImageOps.contain(image, (size, size)).save(file, "JPEG", quality=90)
            yield file.getvalue()


def prepare(files):
    images = [PIL.Image.open(io.BytesIO(file)) for file in files]
    pixels = np.stack([PIL.ImageOps.fit(image, (224, 224)) for image in images])
    return {
        "images": preprocess(torch.from_numpy(pixels)),
        "sizes": np.array([image.size for image in images]),
    }


def main():
    files = list(photographs())
    batches = [files[start : start + 8] for start in range(0, len(files), 8)]
    model = ResNet18()
    with ev.ipc.Executor(2, multiprocessing.get_context("spawn")) as pool:
        for batch, prepared in zip(batches, pool.map(prepare, batches), strict=True):
            here = prepare(batch)
            assert isinstance(prepared["images"], torch.Tensor) and isinstance(prepared["sizes"], np.ndarray)
            assert prepared["images"].is_contiguous(memory_format=torch.channels_last)
            scores = model(prepared["images"])
            assert torch.equal(scores, model(here["images"]))
            assert [int(best) in CATS for best in scores.argmax(1)] == [True, False] * 4
    print(f"{len(files)} photographs were prepared in the pool, and the model's scores are bit-identical.")


if __name__ == "__main__":
    main()
