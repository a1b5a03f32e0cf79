"""A message to another process, plus its reply; and small messages from many producers."""

import contextlib
import functools
import multiprocessing
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import evalue_codec as ev

from .measuring import OURS, Bound, Comparison, Effort, Timer, growth, interleave
from .transports import Iceoryx, Zmq

IMAGE = (3, 224, 224)
SMALL = {"id": 7, "prompt": "A tabby cat looks at the camera."}
PRODUCERS = 4
_SPAWN = multiprocessing.get_context("spawn")


def _opened(end: Any) -> Any:
    return end() if isinstance(end, functools.partial) else end


def answer(end: Any, control: Any, uses_torch: bool) -> None:
    """Reply with the message's last number. Between turns it waits on `control`, since some peers spin."""
    if uses_torch:
        import torch

        torch.set_num_threads(1)
    channel = _opened(end)
    control.send(None)
    while count := control.recv():
        control.send(None)
        for _ in range(count):
            message = channel.recv()
            channel.send(float(message["x"].reshape(-1)[-1]) if "x" in message else message["id"])


@contextlib.contextmanager
def in_child(target: Callable[..., None], end: Any, *arguments: Any) -> Iterator[Any]:
    control, theirs = _SPAWN.Pipe()
    child = _SPAWN.Process(target=target, args=(end, theirs, *arguments), daemon=True)
    child.start()
    theirs.close()
    control.recv()
    yield control
    control.send(0)
    child.join()


class _Pair:
    def __init__(self, stack: contextlib.ExitStack, ends: Any, *, uses_torch: bool = False) -> None:
        self._channel = _opened(ends[0])
        self._control = stack.enter_context(in_child(answer, ends[1], uses_torch))

    def timer(self, make: Callable[[], Any], count: int) -> Timer:
        """Making each message is not timed."""
        send, recv = self._channel.send, self._channel.recv

        def timer() -> float:
            self._control.send(count), self._control.recv()
            elapsed = 0.0
            for _ in range(count):
                message = make()
                start = time.perf_counter()
                send(message)
                reply = recv()
                elapsed += time.perf_counter() - start
                assert reply == 7
            return elapsed / count

        return timer


def run(effort: Effort, folder: Path) -> Iterator[Comparison | Bound]:
    yield from _arrays(effort, folder)
    yield from _tensors(effort)
    yield _many_producers(effort)
    yield _waiting(effort)


def _arrays(effort: Effort, folder: Path) -> Iterator[Comparison | Bound]:
    def batch(images: int) -> Callable[[], Any]:
        message = {"x": np.full((effort.sized(images), *IMAGE), 7, np.float32)}
        return lambda: message

    with contextlib.ExitStack() as stack:
        socket, shared = (_Pair(stack, ev.ipc.pipe(shared_memory=shares)) for shares in (False, True))
        peers = {
            "iceoryx2": _Pair(stack, Iceoryx.pair(folder, batch(32)()["x"].nbytes)),
            "Pipe": _Pair(stack, _SPAWN.Pipe()),
            "pyzmq": _Pair(stack, Zmq.pair(folder)),
        }
        for work, make, count, targets in (
            ("a small dict", lambda: SMALL, 3000, {"iceoryx2": 2, "Pipe": 1.5}),
            ("a 0.6 MB image", batch(1), 200, {"iceoryx2": 1, "Pipe": 2, "pyzmq": 1}),
            ("a 19 MB batch", batch(32), 10, {"iceoryx2": 1, "Pipe": 8, "pyzmq": 1}),
        ):
            for peer, target in targets.items():
                name, ours = ("shared memory", shared) if peer == "iceoryx2" else ("socket", socket)
                pairs = {OURS: ours, peer: peers[peer]}
                timers = {who: pair.timer(make, effort.sized(count)) for who, pair in pairs.items()}
                yield Comparison(f"{name}: {work}", interleave(timers, effort.rounds), target)
        for name, pair in (("socket", socket), ("shared memory", shared)):
            yield growth(f"{name}: a 19 MB batch", *(pair.timer(batch(n), 3) for n in (32, 320)), 3)


def _tensors(effort: Effort) -> Iterator[Comparison]:
    """A new tensor each time, as a worker makes: torch moves what it sends into shared memory."""
    import torch
    import torch.multiprocessing

    with contextlib.ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)  # as in a DataLoader worker; idle threads would spin on the receiver's core
        pairs = {
            OURS: _Pair(stack, ev.ipc.pipe(shared_memory=True, framework="torch"), uses_torch=True),
            "torch.multiprocessing": _Pair(stack, _SPAWN.Pipe(), uses_torch=True),
        }
        for work, images, count in (("a 0.6 MB tensor", 1, 100), ("a 19 MB tensor", 32, 10)):

            def make(shape: tuple[int, ...] = (effort.sized(images), *IMAGE)) -> Any:
                return {"x": torch.full(shape, 7.0)}

            timers = {name: pair.timer(make, effort.sized(count)) for name, pair in pairs.items()}
            yield Comparison(f"shared memory: {work}", interleave(timers, effort.rounds), 5)


def produce(end: Any, control: Any) -> None:
    send = end.send if isinstance(end, ev.ipc.Channel) else end.put
    control.send(None)
    while count := control.recv():
        for _ in range(count):
            send(SMALL)


def _many_producers(effort: Effort) -> Comparison:
    import faster_fifo

    count, queue = effort.sized(50_000), faster_fifo.Queue(PRODUCERS << 19)  # as large as our rings
    mine, theirs = zip(*(ev.ipc.pipe(shared_memory=True) for _ in range(PRODUCERS)), strict=True)

    def timer(ends: Any, take: Callable[[], list[Any]]) -> Timer:
        controls = [stack.enter_context(in_child(produce, end)) for end in ends]

        def consume() -> float:
            start, received = time.perf_counter(), 0
            for control in controls:
                control.send(count)
            while received < PRODUCERS * count:
                received += len(messages := take())
            assert messages[-1] == SMALL
            return (time.perf_counter() - start) / received

        return consume

    with contextlib.ExitStack() as stack:
        timers = {
            OURS: timer(theirs, lambda: [channel.recv() for channel in ev.ipc.wait(mine)]),
            "faster-fifo": timer([queue] * PRODUCERS, queue.get_many),
        }
        return Comparison("small messages from four producers", interleave(timers, effort.rounds), 2)


def _waiting(effort: Effort) -> Bound:
    sender, receiver = ev.ipc.pipe(shared_memory=True)
    with sender, receiver:
        for _ in range(3):
            sender.send(SMALL), receiver.recv()
        start, used = time.perf_counter(), time.thread_time()
        with contextlib.suppress(TimeoutError):
            receiver.recv(2 * effort.scale)
        share = (time.thread_time() - used) / (time.perf_counter() - start)
    return Bound("a waiting receiver: share of a core", 100 * share, "%", 1)
