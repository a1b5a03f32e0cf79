"""Capture each step of `generate` and replay it. Then spoil a bfloat16 copy in two ways, and find where."""

import subprocess
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import evalue_codec as ev

MODEL = "distilbert/distilgpt2"
folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
prompt = AutoTokenizer.from_pretrained(MODEL)("The cat sat on the", return_tensors="pt")


def capture(model, name):
    with ev.capture(model, folder / name, layers=True):
        model.generate(**prompt, max_new_tokens=3, do_sample=False, pad_token_id=0)


def evalue(*arguments):
    print("\n$ evalue", *arguments, flush=True)
    command = [sys.executable, "-m", "evalue_codec", *arguments]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, encoding="utf-8").stdout


capture(AutoModelForCausalLM.from_pretrained(MODEL), "reference.ev")
model = AutoModelForCausalLM.from_pretrained(MODEL)
assert ev.replay(model, folder / "reference.ev") == []
assert ev.compare_layers(model.bfloat16(), folder / "reference.ev").suspect is None
print("Another copy replays every call exactly. In bfloat16, all that differs is rounding.\n")

projection = model.transformer.h[3].attn.c_proj
projection.weight.data = projection.weight.data.T.contiguous()  # a classic mistake in a port
print(report := ev.compare_layers(model, folder / "reference.ev"))
assert report.suspect == "transformer.h.3.attn.c_proj"

model.transformer.h[4].mlp.c_fc.bias.data[7] = torch.nan
capture(model, "spoiled.ev")
print(growth := evalue("diff", "reference.ev", "spoiled.ev", "-o", "growth.png"), end="")
assert "The first large step is at transformer.h.3.attn.c_proj" in growth
print(first := evalue("inspect", "spoiled.ev", "--nonfinite").splitlines()[0])
assert "transformer.h.4.mlp.c_fc" in first
