"""512 MiB in 128 tensors, to a new file and back. The file stays in the page cache."""

import functools
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch

import evalue_codec as ev

from .measuring import OURS, Bound, Comparison, Effort, Timer, growth, interleave, once
from .memory import extra_peak

COUNT = 128
_TIMED = """
import time, torch, safetensors.numpy, safetensors.torch, evalue_codec as ev
ev.load
for _ in range({warm_up} + 1):
    start = time.perf_counter()
    weights = {call}
    elapsed = time.perf_counter() - start
    del weights
print(elapsed)
"""


def make_weights(elements: int) -> dict[str, Any]:
    return {f"layer{number}": np.full(elements, number, np.float32) for number in range(COUNT)}


def _bare_write(weights: dict[str, Any], path: Path) -> None:
    with path.open("wb", buffering=0) as file:
        for array in weights.values():
            file.write(array)


def _bare_read(path: Path) -> dict[str, Any]:
    weights = {
        f"layer{number}": np.empty(path.stat().st_size // 4 // COUNT, np.float32) for number in range(COUNT)
    }
    with path.open("rb", buffering=0) as file:
        for array in weights.values():
            file.readinto(array)
    return weights


FORMATS: dict[str, tuple[Callable[[Any, Path], Any], Callable[[Path], Any]]] = {
    OURS: (ev.save, ev.load),
    "safetensors": (safetensors.numpy.save_file, safetensors.numpy.load_file),
    "torch.save": (
        lambda w, path: torch.save({k: torch.from_numpy(a) for k, a in w.items()}, path),
        torch.load,
    ),
    "npz": (lambda w, path: np.savez(path, **w), lambda path: dict(np.load(path))),
    "bare I/O": (_bare_write, _bare_read),
}


def run(effort: Effort, folder: Path) -> Iterator[Comparison | Bound]:
    elements = effort.sized(1 << 20)
    weights = make_weights(elements)
    paths = {name: folder / f"{number}.npz" for number, name in enumerate(FORMATS)}  # np.savez insists
    paths[OURS] = folder / "weights.ev"
    saving = {name: _saving(save, weights, paths[name]) for name, (save, _) in FORMATS.items()}
    times = interleave(saving, effort.rounds)

    for name, (save, load) in FORMATS.items():
        save(weights, paths[name])
        assert ev.diff(load(paths[name]), weights) == []
    sizes = {name: path.stat().st_size for name, path in paths.items()}
    yield Comparison("save 512 MiB in 128 tensors", times, 0.95, "safetensors", sizes)
    yield from _compare_loading(paths, effort)

    nbytes, prepare = 4 * COUNT * elements, f"w = [np.full({elements}, n, 'f4') for n in range({COUNT})]"
    saving_peak = extra_peak(prepare, f"ev.save(w, {str(folder / 'peak.ev')!r})")
    yield Bound("save 512 MiB: extra peak memory", 100 * saving_peak / nbytes, "%", 5)
    loading_peak = extra_peak("", f"w = ev.load({str(paths[OURS])!r})") - nbytes
    yield Bound("load 512 MiB: extra peak memory", 100 * loading_peak / nbytes, "%", 5)
    for path in folder.iterdir():
        path.unlink()

    small, large = make_weights(elements // 2), make_weights(5 * elements)
    pairs = [(small, folder / "small.ev"), (large, folder / "large.ev")]
    yield growth("save 256 MiB", *(_saving(ev.save, *pair) for pair in pairs), 3)
    for pair in pairs:
        ev.save(*pair)
    yield growth("load 256 MiB", *(_loading(ev.load, path) for _, path in pairs), 3)


def _compare_loading(paths: dict[str, Path], effort: Effort) -> Iterator[Comparison]:
    """Every contender gives tensors that are in memory and writable."""
    theirs = str(paths["safetensors"])
    calls = {
        OURS: f"ev.load({str(paths[OURS])!r})",
        "safetensors.numpy": f"safetensors.numpy.load_file({theirs!r})",
        "safetensors.torch": f"[t.clone() for t in safetensors.torch.load_file({theirs!r}).values()]",
        "torch.load": f"torch.load({str(paths['torch.save'])!r})",
    }
    fresh = {name: functools.partial(_in_new_process, call) for name, call in calls.items()}
    times = interleave(fresh, 1 + effort.rounds // 2)
    yield Comparison("load 512 MiB, verified, in a new process", times, 1.2)
    warm = {name: functools.partial(_in_new_process, call, warm_up=3) for name, call in calls.items()}
    yield Comparison("load 512 MiB, verified, again and again", interleave(warm, 1 + effort.rounds // 2))


def _in_new_process(call: str, warm_up: int = 0) -> float:
    return float(subprocess.check_output([sys.executable, "-c", _TIMED.format(call=call, warm_up=warm_up)]))


def _saving(save: Any, weights: Any, path: Path) -> Timer:
    def timer() -> float:
        elapsed = once(functools.partial(save, weights, path))
        path.unlink()  # so that no contender pays for writing another's file back to disk
        return elapsed

    return timer


def _loading(load: Any, path: Path) -> Timer:
    return lambda: once(functools.partial(load, path))
