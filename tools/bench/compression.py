"""What `compress="zstd"` saves, and what a verified slice costs."""

import functools
import random
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
import zstandard
from zlib_ng.zlib_ng import crc32

import evalue_codec as ev

from .measuring import OURS, Bound, Comparison, Effort, interleave, once, repeated

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PLAIN = "plain zstd"


def run(effort: Effort, folder: Path) -> Iterator[Comparison | Bound]:
    yield from _weights(effort, folder)
    yield from _logs(effort, folder)
    yield from _slices(effort, folder)


def _weights(effort: Effort, folder: Path) -> Iterator[Comparison | Bound]:
    """The peer does the least that whole-tensor zstd needs: level 3, a CRC, and a write or a read."""
    weights = _real_weights() if effort.scale == 1 else {"w": torch.randn(100_000).bfloat16()}
    raw = [tensor.view(torch.uint8).numpy().reshape(-1) for tensor in weights.values()]
    ours, theirs = folder / "weights.ev", folder / "weights.zst"
    stored_sizes = []

    def save_plain() -> None:
        stored_sizes.clear()
        compressor = zstandard.ZstdCompressor()
        with theirs.open("wb") as file:
            for stored in map(compressor.compress, raw):
                crc32(stored)
                stored_sizes.append(file.write(stored))

    def load_plain() -> list[bytes]:
        decompressor = zstandard.ZstdDecompressor()
        with theirs.open("rb") as file:
            frames = map(file.read, stored_sizes)
            return [decompressor.decompress(stored) for stored in frames if crc32(stored) >= 0]

    savers = {OURS: functools.partial(ev.save, weights, ours, compress="zstd", sync=False), PLAIN: save_plain}
    times = interleave(
        {name: functools.partial(once, save) for name, save in savers.items()}, effort.rounds // 2 + 1
    )
    sizes = {OURS: ours.stat().st_size, PLAIN: theirs.stat().st_size}
    assert ev.diff(ev.load(ours), weights) == []
    yield Bound("SmolLM2's bfloat16 weights, compressed", 100 * sizes[OURS] / sum(map(len, raw)), "%", 68)
    yield Comparison("save SmolLM2, compressed", times, 1, sizes=sizes)
    loaders = {OURS: functools.partial(ev.load, ours), PLAIN: load_plain}
    times = interleave({name: functools.partial(once, load) for name, load in loaders.items()}, effort.rounds)
    yield Comparison("load SmolLM2, compressed", times, 1)


def _real_weights() -> dict[str, Any]:
    from huggingface_hub import hf_hub_download

    mapped = safetensors.torch.load_file(hf_hub_download(MODEL, "model.safetensors"))
    return {name: tensor.clone() for name, tensor in mapped.items()}


def _logs(effort: Effort, folder: Path) -> Iterator[Comparison | Bound]:
    """The words are those of Python's own help on its language, and an id stands for each."""
    from pydoc_data.topics import topics

    words = " ".join(topics.values()).split()
    ids = np.array([zlib.crc32(word.encode()) % 50_257 for word in words])
    starts = random.Random(0).choices(range(len(words) - 128), k=effort.sized(20_000))
    records = [{"text": " ".join(words[at : at + 100]), "ids": ids[at : at + 128]} for at in starts]
    paths = {OURS: folder / "small.ev", "uncompressed": folder / "plain.ev"}

    def write(name: str) -> None:
        with ev.Writer(paths[name], "w", compress="zstd" if name == OURS else None, sync=False) as writer:
            for record in records:
                writer.write(record)

    def scan(name: str) -> None:
        assert sum(1 for _ in ev.Reader(paths[name])) == len(records)

    for work, action in (("write", write), ("scan", scan)):
        timers = {name: functools.partial(once, functools.partial(action, name)) for name in paths}
        yield Comparison(
            f"{work} records of 100 words and 128 ids, compressed", interleave(timers, effort.rounds)
        )
    share = paths[OURS].stat().st_size / paths["uncompressed"].stat().st_size
    yield Bound("records of 100 words and 128 ids, compressed", 100 * share, "%", 55)


def _slices(effort: Effort, folder: Path) -> Iterator[Comparison]:
    array = np.random.default_rng(0).standard_normal((effort.sized(16384), 4096), np.float32)
    for compress, target in ((None, 100), ("zstd", None)):
        ev.save(array, path := folder / f"{compress}.ev", compress=compress)
        tensor = ev.Reader(path).lazy(0)
        row = repeated(
            "tensor[pick(len(tensor))]", effort.seconds, tensor=tensor, pick=random.Random(0).randrange
        )
        times = interleave({OURS: row, "all of it": functools.partial(once, tensor.read)}, effort.rounds)
        yield Comparison(
            f"a verified row of a 256 MiB tensor{', compressed' * bool(compress)}", times, target
        )
