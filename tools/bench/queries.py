"""The command on a million small records, beside jq and the Python loops that a user would write.

Each contender is a process of its own, so that starting it counts too.
"""

import compileall
import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import evalue_codec as ev

from .command import peak_memory
from .measuring import OURS, Bound, Comparison, Effort, Timer, interleave, once

_ROUNDS = 3
_SCHEMA_LOOP = """
import collections
seen = collections.Counter()
def walk(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            walk(item, f"{path}.{key}")
    elif isinstance(value, np.ndarray):
        seen[path, value.dtype, value.shape] += 1
    else:
        seen[path, type(value)] += 1
for record in ev.Reader("log.ev"):
    walk(record, "")
print(seen)
"""
_NONFINITE_LOOP = """
for number, record in enumerate(ev.Reader("log.ev")):
    for key, value in record.items():
        if isinstance(value, np.ndarray) and not np.isfinite(value).all():
            print(number, key)
        elif isinstance(value, float) and not math.isfinite(value):
            print(number, key)
"""


def _request(number: int, random: np.random.Generator) -> dict[str, Any]:
    return {
        "id": number,
        "route": "/v1/embed",
        "latency_ms": round(random.exponential(60), 2),
        "user": {"id": number % 1000, "email": f"user{number % 1000}@example.org"},
        "embedding": random.standard_normal(8, "f4").round(3),
    }


def _event(number: int, random: np.random.Generator) -> dict[str, Any]:
    """With no tensor, and with a key that only some have."""
    record = {
        "id": number,
        "latency_ms": int(random.exponential(60)),
        "level": "info",
        "user": {"id": number % 99},
    }
    return record | ({"error": "timeout"} if number % 50 == 0 else {"tags": ["web", "eu"]})


SHAPES = {"requests": _request, "events": _event}


def run(effort: Effort, folder: Path) -> Iterator[Comparison | Bound]:
    if not shutil.which("jq"):
        raise RuntimeError("this group needs jq")
    compileall.compile_dir(Path(ev.__file__).parent, quiet=1)  # as pip does when it installs
    for name, make in SHAPES.items():
        write_log(folder, effort.sized(1_000_000), make)
        ours = "get log.ev . --where 'latency_ms > 200'"
        theirs = ["jq", "-c", "select(.latency_ms > 200)", "log.jsonl"]
        assert _ids(_command(ours), folder) == _ids(theirs, folder)
        yield compare(f"--where on a million {name}", folder, ours, {"jq": theirs}, 4)
        yield _reader_against_command(name, folder, ours)
        ours = "get log.ev id --where 'user.id in (7, 9) or latency_ms > 400'"
        theirs = ["jq", "select(.user.id == 7 or .user.id == 9 or .latency_ms > 400) | .id", "log.jsonl"]
        yield compare(f"--where of two parts, on a million {name}", folder, ours, {"jq": theirs}, 4)
        for option, loop in (("--schema", _SCHEMA_LOOP), ("--nonfinite", _NONFINITE_LOOP)):
            yield against_loop(f"{option} on a million {name}", folder, f"inspect log.ev {option}", loop, 1)
    jobs = (
        "inspect log.ev --schema",
        "inspect log.ev --nonfinite",
        "convert log.ev out.ev -w id>9 --drop user",
    )
    peak = max(peak_memory(job, folder) for job in jobs)
    yield Bound("queries on a million records: peak memory", peak, "MiB", 300)


def _reader_against_command(name: str, folder: Path, arguments: str) -> Comparison:
    program = "import evalue_codec as ev; records = list(ev.Reader('log.ev', where='latency_ms > 200'))"
    timers = {
        OURS: _timer([sys.executable, "-c", program], folder),
        "--where": _timer(_command(arguments), folder),
    }
    return Comparison(f"Reader(where=) on a million {name}", interleave(timers, _ROUNDS), 1)


def write_log(folder: Path, count: int, make: Callable[[int, np.random.Generator], dict[str, Any]]) -> None:
    """The same records as log.ev and as log.jsonl, where floats have few digits, which is easiest for jq."""
    random = np.random.default_rng(0)
    with ev.Writer(folder / "log.ev", "w") as writer, open(folder / "log.jsonl", "w") as lines:
        for number in range(count):
            record = make(number, random)
            writer.write(record)
            print(json.dumps(record, default=lambda array: array.astype(float).round(3).tolist()), file=lines)


def against_loop(work: str, folder: Path, arguments: str, loop: str, target: float) -> Comparison:
    program = f"import math, numpy as np, evalue_codec as ev\n{loop}"
    return compare(work, folder, arguments, {"a Python loop": [sys.executable, "-c", program]}, target)


def compare(
    work: str, folder: Path, arguments: str, peers: dict[str, list[str]], target: float
) -> Comparison:
    timers = {
        name: _timer(command, folder) for name, command in ({OURS: _command(arguments)} | peers).items()
    }
    return Comparison(work, interleave(timers, _ROUNDS), target)


def _command(arguments: str) -> list[str]:
    return [sys.executable, "-m", "evalue_codec", *shlex.split(arguments)]


def _timer(command: list[str], folder: Path) -> Timer:
    return lambda: once(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))


def _ids(command: list[str], folder: Path) -> list[int]:
    return [json.loads(line)["id"] for line in subprocess.check_output(command, cwd=folder).splitlines()]
