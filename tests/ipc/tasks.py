"""What a pool's workers run. A spawned one imports this module, so it imports little."""

import dataclasses
import os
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


def unstorable():
    return {"model": [None, object()]}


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
