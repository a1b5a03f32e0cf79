"""python -m tools.seeded_faults [MODEL...]: spoils one layer at a time, and asks `compare_layers` which.

It downloads five small models. The tests use the same faults on tiny ones.
"""

import collections
import contextlib
import copy
import math
import random
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch
import transformers

import evalue_codec as ev

TEXTS = [
    "The cat sat on the mat, and looked out of the window at the birds until it grew dark.",
    "It rained.",
]
ROUNDING = {torch.float32: 104, torch.bfloat16: 32}  # dB
SIZES = {
    "over 10%": 20,
    "1% to 10%": 40,
    "0.01% to 1%": 80,
    "under 0.01%": math.inf,
}  # of the output's change


# A fault is a function that gives None for a module that it does not fit, and else a context that spoils it.


def in_weights(change, fits=lambda weight: True):
    def fault(module):
        weight = getattr(module, "weight", None)
        if list(module.children()) or weight is None or weight.ndim < 2 or not fits(weight):
            return None
        return _with_parameter(module, "weight", change)

    return fault


@contextlib.contextmanager
def _with_parameter(module, name, change):
    """A new parameter, so that what it is tied to stays clean."""
    old = getattr(module, name)
    setattr(module, name, torch.nn.Parameter(change(old.detach()).contiguous()))
    yield
    setattr(module, name, old)


def in_number(names, change):
    def fault(module):
        name = next((name for name in names if isinstance(getattr(module, name, None), float)), None)
        return name and mock.patch.object(module, name, change(getattr(module, name)))

    return fault


def in_activation(other):
    def fault(module):
        name = type(module).__name__
        kind = next((kind for kind in ("NewGELU", "GELU", "ReLU", "SiLU") if kind in name), None)
        return (
            None if list(module.children()) or not kind else mock.patch.object(module, "forward", other(kind))
        )

    return fault


def _near_activation(kind):
    """The one that a port is likeliest to take for it."""
    gelu = torch.nn.functional.gelu
    return (lambda x: gelu(x, approximate="tanh")) if kind == "GELU" else gelu


@contextlib.contextmanager
def _with_arguments(module, change):
    with module.register_forward_pre_hook(lambda _, args, kwargs: change(args, kwargs), with_kwargs=True):
        yield


def _mask_off_by_one(module):
    """Each token sees one more, on its right."""

    def shifted(args, kwargs):
        masks = {key: kwargs[key] for key in ("attention_mask", "mask") if kwargs.get(key) is not None}
        wider = {
            key: torch.maximum(mask, torch.cat([mask[..., :1], mask[..., :-1]], -1))
            for key, mask in masks.items()
        }
        return args, kwargs | wider

    is_attention = type(module).__name__.endswith("Attention") and hasattr(module, "layer_idx")
    return _with_arguments(module, shifted) if is_attention else None


def _position_off_by_one(module):
    def later(args, kwargs):
        if "position_ids" in kwargs:
            return args, kwargs | {"position_ids": kwargs["position_ids"] + 1}
        return (*args[:-1], (args[-1] + 1) % getattr(module, "num_embeddings", 1 << 30)), kwargs

    if isinstance(getattr(module, "position_embeddings", None), torch.nn.Parameter):
        return _with_parameter(module, "position_embeddings", lambda table: table.roll(1, 1))
    is_table = isinstance(module, torch.nn.Embedding) and module.num_embeddings in (32, 1024)
    return _with_arguments(module, later) if is_table or "Rotary" in type(module).__name__ else None


EPSILONS = ("eps", "variance_epsilon")
GROSS = {
    "a weight 25% off": in_weights(lambda weight: weight * 1.25),
    "shuffled rows": in_weights(lambda weight: weight[torch.randperm(len(weight))]),
    "a transposed weight": in_weights(
        lambda weight: weight.mT, lambda weight: weight.shape[-1] == weight.shape[-2] > 1
    ),
    "tanh for an activation": in_activation(lambda kind: torch.tanh),
    "a huge epsilon": in_number(EPSILONS, lambda epsilon: 1e5),
    "attention's scale times 4": in_number(("scaling",), lambda scale: 4 * scale),
}
SUBTLE = {
    "a weight 2% off": in_weights(lambda weight: weight * 1.02),
    "an epsilon of 1e-3": in_number(EPSILONS, lambda epsilon: 1e-3),
    "a kindred activation": in_activation(_near_activation),
    "a mask off by one": _mask_off_by_one,
    "a position off by one": _position_off_by_one,
}


class Trial(NamedTuple):
    kind: str
    layer: str
    report: ev.LayerReport
    output_snr: float  # against the same model without the fault


def trials(model, path, faults, count, run=None):
    """Try `count` faults in turn. `run` gives the model's output; a fault that changes nothing is none."""
    dice = random.Random(0)
    called = {layer.name for layer in ev.compare_layers(model, path)}
    modules = {name: module for name, module in model.named_modules() if name in called}
    places = {kind: [name for name in modules if fault(modules[name])] for kind, fault in faults.items()}
    kinds = [kind for kind in faults if places[kind]]
    run = run or (lambda model: _replayed_output(model, path))
    clean = run(model)
    for number in range(3 * count):
        kind = kinds[number % len(kinds)]
        name = dice.choice(places[kind])
        torch.manual_seed(number)
        with faults[kind](modules[name]):
            snr = _snr(clean, run(model))
            report = ev.compare_layers(model, path) if snr < math.inf else None
        if report is not None:
            yield Trial(kind, name, report, snr)
            if not (count := count - 1):
                return


@torch.no_grad()
def _replayed_output(model, path):
    call = ev.Reader(path, framework="torch")[-1]
    args = [one.to(model.dtype) if one.is_floating_point() else one for one in call["args"]]
    return model(*args, **call["kwargs"])[0]


def _snr(clean, found):
    noise = (clean.double() - found.double()).square().sum()
    return float(10 * torch.log10(clean.double().square().sum() / noise)) if noise else math.inf


def harmless_changes(model, path, inputs):
    """Give each change with its report. The batch is padded, and each kernel leaves other numbers there."""
    yield "nothing", ev.compare_layers(model, path)
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if threads > 1 else 2)
    yield "another thread count", ev.compare_layers(model, path)
    torch.set_num_threads(threads)
    if model._supports_sdpa:
        other = type(model).from_pretrained(model.name_or_path, attn_implementation="sdpa", dtype=model.dtype)
        yield (
            "SDPA" + " with left padding" * ("attention_mask" in inputs),
            ev.compare_layers(other.eval(), path),
        )
    if "pixel_values" in inputs:
        yield (
            "channels-last",
            ev.compare_layers(copy.deepcopy(model).to(memory_format=torch.channels_last), path),
        )


def _models():
    for name in ("distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "google-t5/t5-small"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        inputs = dict(tokenizer(TEXTS, padding=True, return_tensors="pt"))
        kind = transformers.AutoModelForSeq2SeqLM if "t5" in name else transformers.AutoModelForCausalLM
        yield (
            name,
            kind,
            inputs | ({"decoder_input_ids": inputs["input_ids"][:, -3:]} if "t5" in name else {}),
        )
    cat = torch.from_numpy(np.load(Path(__file__).parents[1] / "examples/sample/cat.npy"))
    for name in ("facebook/dinov2-small", "microsoft/resnet-50"):
        yield name, transformers.AutoModel, {"pixel_values": (cat[::2, ::2] / 64 - 2).permute(2, 0, 1)[None]}


def _output_of(model, inputs):
    """At the places that are not padded."""
    given = {key: one.to(model.dtype) if one.is_floating_point() else one for key, one in inputs.items()}
    output = model(**given)[0]
    is_padded = "attention_mask" in inputs and "decoder_input_ids" not in inputs
    return output[inputs["attention_mask"].bool()] if is_padded else output


def _summary(dtype, found):
    print(f"\n{dtype}: faults by how much they change the output: tried, named, said to agree")
    by_size = collections.defaultdict(list)
    for trial in found:
        is_rounding = trial.output_snr >= ROUNDING[dtype] and dtype is torch.float32
        size = next(size for size, most in SIZES.items() if trial.output_snr < most)
        by_size["within rounding" if is_rounding else size].append(trial)
    for size in filter(by_size.get, [*SIZES, "within rounding"]):
        named = sum(trial.report.suspect == trial.layer for trial in by_size[size])
        agreed = sum(trial.report.verdict == "agrees" for trial in by_size[size])
        print(f"  {size}: {len(by_size[size])}, {named}, {agreed}")


@torch.no_grad()
def main(path):
    found = collections.defaultdict(list)
    for name, kind, inputs in _models():
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        model = kind.from_pretrained(name, dtype=torch.float32, attn_implementation="eager").eval()
        with ev.capture(model, path, layers=True):
            model(**inputs)
        for dtype, counts in ((torch.float32, (6, 15)), (torch.bfloat16, (4, 5))):
            for change, report in harmless_changes(model.to(dtype), path, inputs):
                worst = min(layer.snr for layer in report)
                print(
                    f"{name}, {dtype}, {change}: {report.verdict}, at worst {worst:.0f} dB",
                    report.suspect or "",
                )
            for faults, count in zip((GROSS, SUBTLE), counts, strict=True):
                for trial in trials(
                    model, path, faults, count, lambda model, inputs=inputs: _output_of(model, inputs)
                ):
                    found[dtype].append(trial)
                    if trial.report.suspect != trial.layer and dtype is torch.float32:
                        own = trial.report[trial.layer].snr
                        print(
                            f"  missed {trial.kind} in {trial.layer}: {own:.0f} dB,",
                            f"output {trial.output_snr:.0f} dB",
                        )
    for dtype in found:
        _summary(dtype, found[dtype])


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder) / "reference.ev")
