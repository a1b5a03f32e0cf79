"""Export ResNet-18, and classify the channels-last cat through the C++ runner.

Run `make executorch` first.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from resnet18 import ResNet18, preprocess

import evalue_codec as ev

here, folder, model = Path(__file__).parent, Path(sys.argv[1]), ResNet18()
folder.mkdir(parents=True, exist_ok=True)
program = torch.export.export(model, (torch.zeros(1, 3, 224, 224),))  # in C order
lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
(folder / "resnet18.pte").write_bytes(lowered.to_executorch().buffer)

cat = preprocess(torch.from_numpy(np.load(here / "sample/cat.npy"))[None])
assert not cat.is_contiguous()
with ev.capture(model, folder / "cat.ev"):
    eager = model(cat)

subprocess.run(
    [here.absolute().parent / "build/executorch/runner", "resnet18.pte", "cat.ev", "logits.ev"],
    cwd=folder,
    check=True,
)
(logits,) = ev.load(folder / "logits.ev", framework="torch")
print(f"Eager torch says class {eager.argmax()}, and ExecuTorch {logits.argmax()}.")
assert logits.argmax() == eager.argmax() and ev.diff(logits, eager, atol=1e-3) == []
