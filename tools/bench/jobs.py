"""Everyday jobs of the command, beside the plain Python loop that does the same."""

import compileall
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import evalue_codec as ev

from .measuring import Comparison, Effort
from .queries import SHAPES, against_loop, write_log

_VERIFY = """
for record in ev.Reader("log.ev"):
    pass
"""
_RECOVER = """
with ev.Writer("theirs.ev", "w") as writer:
    for record in ev.Reader("log.ev", unfinished=True):
        writer.write(record)
"""
_DIFF = """
def is_same(a, b):
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(is_same(a[key], b[key]) for key in a)
    return np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b
assert all(map(is_same, ev.Reader("{0}.ev"), ev.Reader("{0}.ev")))
"""
_TO_LINES = """
import json
encode = json.JSONEncoder(default=np.ndarray.tolist).encode
with open("theirs.jsonl", "w") as file:
    for record in ev.Reader("log.ev"):
        file.write(encode(record) + "\\n")
"""
_TO_PARQUET = """
import itertools, pyarrow as pa, pyarrow.parquet as pq
records, writer = iter(ev.Reader("log.ev")), None
while batch := list(itertools.islice(records, 10_000)):
    table = pa.Table.from_struct_array(pa.array(batch))
    writer = writer or pq.ParquetWriter("theirs.parquet", table.schema)
    writer.write_table(table.select(writer.schema.names))
writer.close()
"""
_FROM_PARQUET = """
import pyarrow.parquet as pq
with ev.Writer("theirs.ev", "w") as writer:
    for batch in pq.ParquetFile("ours.parquet").iter_batches():
        for record in batch.to_pylist():
            writer.write(record)
"""
_TO_NPZ = 'np.savez("theirs.npz", **ev.load("tiny.ev"))'
_TO_SAFETENSORS = """
import safetensors.numpy
safetensors.numpy.save_file(ev.load("tiny.ev"), "theirs.safetensors")
"""
# Each job's name, the command's arguments, the loop, and the target
ON_RECORDS = [
    ("verify", "verify log.ev", _VERIFY, 1.5),
    ("recover", "recover log.ev ours.ev", _RECOVER, 1),
    ("diff", "diff log.ev log.ev", _DIFF.format("log"), 1),
    ("convert to JSON Lines", "convert log.ev ours.jsonl --lossy", _TO_LINES, 1),
    ("convert to Parquet", "convert log.ev ours.parquet --lossy", _TO_PARQUET, 0.8),
    ("convert from Parquet", "convert ours.parquet ours.ev", _FROM_PARQUET, 0.9),
]
ON_TENSORS = [
    ("diff", "diff tiny.ev tiny.ev", _DIFF.format("tiny"), 0.7),
    ("convert to .npz", "convert tiny.ev ours.npz", _TO_NPZ, 0.7),
    ("convert to .safetensors", "convert tiny.ev ours.safetensors", _TO_SAFETENSORS, 0.7),
]


def run(effort: Effort, folder: Path) -> Iterator[Comparison]:
    compileall.compile_dir(Path(ev.__file__).parent, quiet=1)  # as pip does when it installs
    for shape, make in SHAPES.items():
        write_log(folder, effort.sized(1_000_000), make)
        for name, *job in ON_RECORDS:
            yield against_loop(f"{name}: a million {shape}", folder, *job)
    write_tiny_tensors(folder, effort.sized(100_000))
    for name, *job in ON_TENSORS:
        yield against_loop(f"{name}: 100,000 tiny tensors", folder, *job)


def write_tiny_tensors(folder: Path, count: int) -> None:
    random = np.random.default_rng(0)
    tensors = {f"layer.{n}.weight": random.standard_normal((2, 2 + n % 5), "f4") for n in range(count)}
    ev.save(tensors, folder / "tiny.ev")
