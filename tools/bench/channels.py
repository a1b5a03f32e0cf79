"""A message to another process, plus its acknowledgement."""

import contextlib
import multiprocessing
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import torch.multiprocessing

import evalue_codec as ev

from .measuring import OURS, Bound, Comparison, Effort, Timer, growth, interleave

IMAGE = (3, 224, 224)
_SPAWN = multiprocessing.get_context("spawn")


def acknowledge(channel: Any) -> None:
    """Answer with the message's last number, so that the sender can check what arrived."""
    torch.set_num_threads(1)
    while (message := channel.recv()) is not None:
        channel.send(float(message["x"].reshape(-1)[-1]) if "x" in message else message["id"])


@contextlib.contextmanager
def _receiver(ends: tuple[Any, Any]) -> Iterator[Any]:
    child = _SPAWN.Process(target=acknowledge, args=(ends[1],), daemon=True)
    child.start()
    ends[1].close()
    yield ends[0]
    ends[0].send(None)
    child.join()


def _exchange(channel: Any, make: Callable[[], Any], count: int) -> Timer:
    """Making each message is not timed."""

    def timer() -> float:
        elapsed = 0.0
        for _ in range(count):
            message = make()
            start = time.perf_counter()
            channel.send(message)
            answer = channel.recv()
            elapsed += time.perf_counter() - start
            assert answer == 7
        return elapsed / count

    return timer


def run(effort: Effort) -> Iterator[Comparison | Bound]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as in a DataLoader worker; idle threads would spin on the receiver's core
    with (
        _receiver(ev.ipc.pipe()) as socket,
        _receiver(ev.ipc.pipe(shared_memory=True, framework="torch")) as shared,
        _receiver(_SPAWN.Pipe()) as pipe,
    ):
        yield from _compare(socket, shared, pipe, effort)
    torch.set_num_threads(threads)


def _compare(socket: Any, shared: Any, pipe: Any, effort: Effort) -> Iterator[Comparison | Bound]:
    def arrays(images: int) -> Callable[[], Any]:
        message = {"x": np.full((effort.sized(images), *IMAGE), 7, np.float32)}
        return lambda: message

    def tensors(images: int) -> Callable[[], Any]:
        """A new tensor each time, as a worker makes: torch moves what it sends into shared memory."""
        return lambda: {"x": torch.full((effort.sized(images), *IMAGE), 7.0)}

    for work, images, count in (
        ("a 0.6 MB image", 1, effort.sized(100)),
        ("a 19 MB batch", 32, effort.sized(10)),
    ):
        timers = {
            OURS: _exchange(socket, arrays(images), count),
            "Pipe": _exchange(pipe, arrays(images), count),
        }
        yield Comparison(f"socket: {work}", interleave(timers, effort.rounds), 3)
        timers = {
            OURS: _exchange(shared, tensors(images), count),
            "torch.multiprocessing": _exchange(pipe, tensors(images), count),
        }
        yield Comparison(f"shared memory: {work}", interleave(timers, effort.rounds), 5)
    small = {"id": 7, "prompt": "A tabby cat looks at the camera."}
    timers = {
        name: _exchange(end, lambda: small, effort.sized(2000))
        for name, end in ((OURS, socket), ("Pipe", pipe))
    }
    yield Comparison("socket: a small message", interleave(timers, effort.rounds))
    for name, channel in (("socket", socket), ("shared memory", shared)):
        yield growth(f"{name}: a 19 MB batch", *(_exchange(channel, arrays(n), 3) for n in (32, 320)), 3)
