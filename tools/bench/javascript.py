"""Decoding in Node, against @msgpack/msgpack and JSON."""

import contextlib
import functools
import json
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

import evalue_codec as ev

from .measuring import OURS, Comparison, Effort, interleave

ROOT = Path(__file__).parents[2]
_MSGPACK = "@msgpack/msgpack"


def run(effort: Effort, folder: Path) -> Iterator[Comparison]:
    if not shutil.which("node"):
        print("There is no Node, so JavaScript is not measured.")
        return
    with _node(effort) as seconds_for:

        def compare(forms: dict[str, tuple[str, bytes]]) -> dict[str, list[float]]:
            for suffix, data in forms.values():
                (folder / f"value{suffix}").write_bytes(data)
            timers = {
                name: functools.partial(seconds_for, folder / f"value{suffix}")
                for name, (suffix, _) in forms.items()
            }
            return interleave(timers, effort.rounds)

        for name, value in _plain_values().items():
            times = compare({OURS: (".ev", ev.dumps(value)), _MSGPACK: (".msgpack", msgpack.packb(value))})
            yield Comparison(f"Node: decode {name}", times, 1)
        embeddings = np.random.default_rng(0).standard_normal((64, 768), "f4")
        text = "[[" + "],[".join(",".join(map(str, row)) for row in embeddings) + "]]"  # the shortest digits
        assert np.array_equal(np.array(json.loads(text), "f4"), embeddings)
        for note, checksum in (("", False), (", with checksums", True)):
            times = compare(
                {OURS: (".ev", ev.dumps(embeddings, checksum=checksum)), "JSON": (".json", text.encode())}
            )
            yield Comparison(f"Node: decode 64 embeddings of 768{note}", times, 5)


def _plain_values() -> dict[str, Any]:
    random = np.random.default_rng(0)
    request = {"id": 7, "model": "small", "temperature": 0.7, "stream": False, "stop": ["\n", "User:"]}
    return {
        "a small dict": request,
        "1,000 records": [
            {**request, "id": n, "user": {"name": f"user {n}", "age": n % 90}} for n in range(1000)
        ],
        "2,048 token ids": random.integers(0, 50_000, 2048).tolist(),
        "a chat": [{"role": "user", "content": "Où est la gare ? " * n} for n in range(1, 40)],
        "a vocabulary": {f"word{n}": n for n in range(5000)},
    }


@contextlib.contextmanager
def _node(effort: Effort) -> Iterator[Callable[[Path], float]]:
    subprocess.run(["make", "--silent", "js/build/.built"], cwd=ROOT, check=True)
    command = ["node", str(ROOT / "js/build/bench/decode.js"), str(effort.seconds)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:

        def seconds_for(path: Path) -> float:
            print(path, file=child.stdin, flush=True)
            return float(child.stdout.readline())

        yield seconds_for
