"""Capture each step of `generate`, replay it in a new process, then change a weight and find it."""

import multiprocessing
import subprocess
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import evalue_codec as ev

MODEL = "distilbert/distilgpt2"
STEPS = 5


def replay(calls, changed_calls):
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    assert ev.replay(model, calls) == []
    print(f"A new process replays all {STEPS} calls with no difference.")

    with torch.no_grad():
        model.transformer.h[4].mlp.c_proj.weight[0, 0] += 0.5
    with ev.capture(model, changed_calls):
        differences = ev.replay(model, calls)
    paths = {difference.path for difference in differences}
    assert "output.logits" in paths
    assert {path.split("layers")[1][:3] for path in paths if "layers" in path} == {"[5]"}
    print("With one weight of layer 4 changed, the outputs part from layer 5 on:", flush=True)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    calls, changed_calls = folder / "calls.ev", folder / "changed-calls.ev"
    model, tokenizer = AutoModelForCausalLM.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL)
    prompt = tokenizer("The cat sat on the", return_tensors="pt")
    with ev.capture(model, calls):
        model.generate(**prompt, max_new_tokens=STEPS, do_sample=False, pad_token_id=tokenizer.eos_token_id)
    assert len(ev.Reader(calls)) == STEPS

    other = multiprocessing.get_context("spawn").Process(target=replay, args=(calls, changed_calls))
    other.start()
    other.join()
    assert other.exitcode == 0

    command = [sys.executable, "-m", "evalue_codec", "diff", calls, changed_calls, "--record", "0"]
    assert subprocess.run(command).returncode == 1


if __name__ == "__main__":
    main(Path(sys.argv[1]))
