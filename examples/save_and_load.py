"""Save a tokenizer's output and an image tensor, and load them back."""

import json
import sys
from pathlib import Path

import numpy as np

import evalue_codec as ev

sample, path = Path(__file__).with_name("sample"), Path(sys.argv[1])
tokens = json.loads((sample / "tokens.json").read_bytes())
image = np.load(sample / "cat.npy").astype(np.float32) / 255

inputs = {
    "text": tokens.pop("text"),
    "tokens": {name: np.array(rows) for name, rows in tokens.items()},
    "pixel_values": image[None].transpose(0, 3, 1, 2),  # NCHW, lying channels-last in memory
    "options": {"temperature": 0.7, "top_k": 40, "stop": None},
}

path.parent.mkdir(parents=True, exist_ok=True)
ev.save(inputs, path)
assert ev.diff(inputs, ev.load(path)) == []
print(f"Saved {path} and loaded it back unchanged, on the {ev.ENGINE} engine.")
