"""The command on files of 1 GiB: its peak memory."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import safetensors.numpy

import evalue_codec as ev

from .measuring import Bound, Effort

_PROGRAM = """
import atexit, sys
peak = lambda: open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
atexit.register(lambda: print(peak(), file=sys.stderr))
from evalue_codec._cli import main
main()
"""
_ON_A_TENSOR = [
    "inspect w.ev --stats",
    "get w.ev w[5,5]",
    "dump w.ev",
    "diff w.ev w.ev",
    "convert w.ev out.safetensors",
]
_OTHERS = {
    "safetensors": ["inspect w.safetensors --stats", "convert w.safetensors out.ev"],
    "npy": ["inspect w.npy --stats", "convert w.npy out.ev", "convert out.ev out.npy"],
    "JSON Lines": ["inspect rows.jsonl", "convert rows.jsonl out.ev", "convert out.ev out.jsonl"],
    "Parquet": ["convert out.ev out.parquet", "convert out.parquet out.ev"],
    "a page": ["view w.ev -o out.html"],
}


def run(effort: Effort, folder: Path) -> Iterator[Bound]:
    _write_inputs(effort, folder)
    for name, commands in {"a tensor": _ON_A_TENSOR, **_OTHERS}.items():
        peak = max(peak_memory(arguments, folder) for arguments in commands)
        yield Bound(f"the command on 1 GiB, {name}: peak memory", peak, "MiB", 300)


def _write_inputs(effort: Effort, folder: Path) -> None:
    random = np.random.default_rng(0)
    weights = random.standard_normal((effort.sized(16384), 16384), "f4")
    ev.save({"w": weights}, folder / "w.ev")
    safetensors.numpy.save_file({"w": weights}, folder / "w.safetensors")
    np.save(folder / "w.npy", weights)
    rows = [
        json.dumps(
            {"id": number, "text": random.bytes(8000).hex(), "ids": random.integers(9999, size=64).tolist()}
        )
        + "\n"
        for number in range(64)
    ]
    with open(folder / "rows.jsonl", "w") as file:
        while file.tell() < weights.nbytes:
            file.writelines(rows)


def peak_memory(arguments: str, folder: Path) -> float:
    command = [sys.executable, "-c", _PROGRAM, *arguments.split()]
    result = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    return int(result.stderr.split()[-1]) / 1024
