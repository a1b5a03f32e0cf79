"""What users of the Java APIs get: setting elements, and Android's bytes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

import evalue_codec as ev

from .measuring import OURS, Bound, Comparison, Effort, growth, interleave, repeated


def run(effort: Effort, folder: Path) -> Iterator[Comparison | Bound]:
    shape = 3, 4, 5
    targets = {OURS: ev.TensorBuilder(shape), "numpy": np.zeros(shape, "f4"), "torch": torch.zeros(shape)}
    timers = {
        n: repeated("t[i, j, k] = x", effort.seconds, t=t, i=1, j=2, k=3, x=0.5) for n, t in targets.items()
    }
    yield Comparison("set one element", interleave(timers, effort.rounds), 1)
    assert ev.diff(targets[OURS].build(), targets["torch"]) == []

    array = np.arange(effort.sized(16 << 20), dtype=np.float32)
    data = ev.executorch.dumps(array)
    assert np.array_equal(ev.executorch.loads(data), array)
    names = {"ev": ev, "np": np, "array": array, "data": data}
    for work, ours, numpys in (
        ("to", "ev.executorch.dumps(array)", "array.astype('>f4').tobytes()"),
        ("from", "ev.executorch.loads(data)", "np.frombuffer(data, '>f4', offset=7).astype('f4')"),
    ):
        timers = {
            OURS: repeated(ours, effort.seconds, **names),
            "numpy": repeated(numpys, effort.seconds, **names),
        }
        yield Comparison(f"64 MiB {work} Android's bytes", interleave(timers, effort.rounds), 0.9)

    nested = ([[0.5] * 100] * effort.sized(rows) for rows in (1000, 10_000))
    small, large = (
        repeated("ev.tensor(rows, dtype='float32')", effort.seconds, ev=ev, rows=rows) for rows in nested
    )
    yield growth("ev.tensor from nested lists", small, large, effort.rounds)
