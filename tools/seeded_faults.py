"""python -m tools.seeded_faults [MODEL...]: spoils one layer at a time, and asks `compare_layers` which.

It downloads five small models. The tests use the same faults on tiny ones.
"""

import copy
import random
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers

import evalue_codec as ev

TEXT = "The cat sat on the mat, and looked out of the window at the birds in the garden until it grew dark."


def _has_matrix(module):
    return not list(module.children()) and getattr(module, "weight", torch.empty(0)).ndim > 1


def _change_weight(change):
    def spoil(module):
        # A new parameter, so that what it is tied to stays clean.
        module.weight = torch.nn.Parameter(change(module.weight.detach()).contiguous())

    return spoil


def _attribute(module, names):
    return next((name for name in names if isinstance(getattr(module, name, None), float)), None)


def _change_number(names, change):
    def spoil(module):
        setattr(module, name := _attribute(module, names), change(getattr(module, name)))

    return lambda module: _attribute(module, names), spoil


def _is_activation(module):
    return not list(module.children()) and any(
        word in type(module).__name__ for word in ("GELU", "ReLU", "SiLU")
    )


FAULTS = {
    "scaled": (_has_matrix, _change_weight(lambda weight: weight * 1.25)),
    "shuffled": (_has_matrix, _change_weight(lambda weight: weight[torch.randperm(len(weight))])),
    "transposed": (
        lambda module: _has_matrix(module) and module.weight.shape[-1] == module.weight.shape[-2] > 1,
        _change_weight(lambda weight: weight.mT),
    ),
    "activation": (_is_activation, lambda module: setattr(module, "forward", torch.tanh)),
    "epsilon": _change_number(("eps", "variance_epsilon"), lambda epsilon: 1e5),
    "attention scale": _change_number(("scaling",), lambda scale: 4 * scale),
}


def trials(model, path, count):
    """For each of `count` faults in a bfloat16 copy: its kind, the spoiled layer, and the report."""
    dice, called = random.Random(0), {layer.name for layer in ev.compare_layers(model, path)}
    places = {
        kind: [name for name, module in model.named_modules() if name in called and fits(module)]
        for kind, (fits, _) in FAULTS.items()
    }
    kinds = [kind for kind in FAULTS if places[kind]]
    for number in range(count):
        spoiled, kind = copy.deepcopy(model).bfloat16(), kinds[number % len(kinds)]
        torch.manual_seed(number)
        FAULTS[kind][1](spoiled.get_submodule(name := dice.choice(places[kind])))
        yield kind, name, ev.compare_layers(spoiled, path)


def _models():
    cat = torch.from_numpy(np.load(Path(__file__).parents[1] / "examples/sample/cat.npy"))
    for name in ("distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "google-t5/t5-small"):
        ids = transformers.AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt").input_ids
        kind = transformers.AutoModelForSeq2SeqLM if "t5" in name else transformers.AutoModelForCausalLM
        yield name, kind, {"input_ids": ids} | ({"decoder_input_ids": ids} if "t5" in name else {})
    for name in ("facebook/dinov2-small", "microsoft/resnet-50"):
        yield name, transformers.AutoModel, {"pixel_values": (cat / 64 - 2).permute(2, 0, 1)[None]}


@torch.no_grad()
def main(path):
    for name, kind, inputs in _models():
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        with ev.capture(model := kind.from_pretrained(name, dtype=torch.float32).eval(), path, layers=True):
            model(**inputs)
        clean = ev.compare_layers(copy.deepcopy(model).bfloat16(), path)
        worst = min(layer.snr for layer in clean)
        print(f"{name}: the clean copy's suspect is {clean.suspect}, and its worst layer has {worst:.1f} dB")
        misses = [
            (kind, layer, report.suspect, round(report[layer].snr))
            for kind, layer, report in trials(model, path, 20)
            if report.suspect != layer
        ]
        print(f"  {20 - len(misses)} of 20 faults are named", *misses, flush=True)


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder) / "reference.ev")
