"""What a pool's workers run. A spawned one imports this module, so it imports little."""

import dataclasses
import os
import threading
import time
from pathlib import Path

import numpy as np

STATE = []


@dataclasses.dataclass
class Box:
    corner: np.ndarray


class Picky(Exception):
    def __init__(self, first, second):
        super().__init__(first)


@dataclasses.dataclass(frozen=True)
class FrozenError(Exception):
    code: int

    def __reduce__(self):
        return FrozenError, (self.code,)


def raise_frozen():
    raise FrozenError(3)


def echo(value=None, **named):
    return named or value


def keep(array):
    STATE.append(array)
    return [float(kept[0]) for kept in STATE]


def doubled_in_place(array):
    array *= 2
    return array


def fail(kind, *arguments):
    raise (Picky if kind == "picky" else ValueError)(*arguments)


def unpicklable():
    return {"model": [None, threading.Lock()]}


def raise_unpicklable():
    raise ValueError(threading.Lock())


def fill(tensor, row):
    tensor[row] = row + 1


def is_in_a_segment(array):
    """Whether an array's or a tensor's elements lie in one of the pool's shared-memory segments."""
    address = array.data_ptr() if hasattr(array, "data_ptr") else array.ctypes.data
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, stop = (int(edge, 16) for edge in line.split()[0].split("-"))
        if start <= address < stop:
            return "memfd:evalue" in line
    return False


def are_in_segments(box):
    frame, dates, weight = box.corner
    return [is_in_a_segment(array) for array in (frame["x"].to_numpy(), dates, weight)]


def storage_size(tensor):
    return tensor.untyped_storage().nbytes()


def wait_for(path, started=None):
    if started:
        Path(started).touch()
    while not Path(path).exists():
        time.sleep(0.01)
    return "done"


def die_and_leave_a_child(path):
    if os.fork() == 0:
        wait_for(path)
    os._exit(3)
