"""Capturing every layer, against the forward pass plus a bare write of as many bytes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import evalue_codec as ev

from .measuring import OURS, Comparison, Effort, interleave, once


def run(effort: Effort, folder: Path) -> Iterator[Comparison]:
    import torch
    import transformers

    layers, tokens = effort.sized(6), torch.randint(8000, (effort.sized(4), effort.sized(128)))
    language = transformers.GPT2Config(
        n_layer=layers, n_embd=512, n_head=8, vocab_size=8000, eos_token_id=0, bos_token_id=0
    )
    vision = transformers.ResNetConfig(
        depths=[effort.sized(2)] * 4, layer_type="basic", hidden_sizes=[64, 128, 256, 512]
    )
    with torch.no_grad():
        yield _compare("a language model", transformers.GPT2LMHeadModel(language), tokens, effort, folder)
        images = torch.randn(effort.sized(4), 3, 224, 224)
        yield _compare("ResNet-18", transformers.ResNetModel(vision), images, effort, folder)


def _compare(name: str, model: Any, inputs: Any, effort: Effort, folder: Path) -> Comparison:
    path = folder / "layers.ev"

    def captured() -> None:
        with ev.capture(model, path, layers=True):
            model(inputs)

    def bare() -> None:
        model(inputs)
        with open(path, "wb", 0) as file:
            for start in range(0, size, len(piece)):
                file.write(piece[: size - start])

    def timed(action: Any) -> float:
        path.unlink()
        return once(action)

    model.eval(), captured()
    size, piece = path.stat().st_size, memoryview(bytes(range(256)) * 4096)
    times = interleave(
        {OURS: lambda: timed(captured), "forward and write": lambda: timed(bare)}, effort.rounds
    )
    return Comparison(f"capture every layer of {name}, {size / 1e6:.0f} MB", times, 1 / 1.5)
