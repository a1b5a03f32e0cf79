"""An exception from a signal handler is never swallowed, whatever its class and whatever the handler is."""

import errno
import os
import signal
import threading
import time

import fsspec
import numpy as np
import pytest

import evalue_codec as ev
from evalue_codec._helpers.interrupts import try_call
from tests.support.interrupts import (
    HANDLERS,
    KINDS,
    alarm,
    at_every_moment,
    is_caused_by_injected,
    is_injected,
    raising,
)

# An interrupt that lands in a finalizer, or in a generator that is being dropped, is only printed.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")

WAITS = {
    "wait": lambda channel, listener: ev.ipc.wait([channel], 20),
    "poll": lambda channel, listener: channel.poll(20),
    "recv": lambda channel, listener: channel.recv(20),
    "iteration": lambda channel, listener: list(channel),
    "accept": lambda channel, listener: list(listener),
}


@pytest.mark.parametrize("name", HANDLERS)
@pytest.mark.parametrize("waiting", WAITS)
def test_an_alarm_ends_a_wait_and_the_channel_goes_on(waiting, name):
    handler, kind = HANDLERS[name]
    here, there = ev.ipc.pipe()
    with here, there, ev.ipc.listen() as listener:
        with pytest.raises(kind) as raised, alarm(handler, 0.05):
            WAITS[waiting](there, listener)
        assert raised.type is kind
        here.send(1)
        assert there.recv(20) == 1


@pytest.mark.parametrize("name", HANDLERS)
def test_a_send_that_an_alarm_ends_still_arrives_whole(name):
    handler, kind = HANDLERS[name]
    here, there = ev.ipc.pipe()
    with here, there:
        with pytest.raises(kind), alarm(handler, 0.5):
            here.send(np.ones(1_000_000))
        assert there.recv(20).sum() == 1_000_000
        here.send(1)
        assert there.recv(20) == 1
    for thread in threading.enumerate():
        if thread.name == "evalue send":
            thread.join()


@pytest.mark.parametrize("name", HANDLERS)
def test_an_alarm_during_a_remote_request_is_not_retried(name, monkeypatch):
    handler, kind = HANDLERS[name]
    tries = []
    memory = type(fsspec.filesystem("memory"))
    monkeypatch.setattr(memory, "info", lambda *_, **__: (tries.append(1), time.sleep(20)))
    with pytest.raises(kind) as raised, alarm(handler, 0.5):
        ev.load("memory://slow.ev")
    assert raised.type is kind and len(tries) <= 1


class UnknownClientError(Exception):
    pass


@pytest.mark.parametrize(
    "error",
    [
        TimeoutError("The read operation timed out"),  # ssl's
        TimeoutError(),  # paramiko's
        OSError(errno.EIO, "the connection was lost"),
        UnknownClientError("the connection was lost"),
    ],
    ids=repr,
)
def test_any_clients_fault_is_retried_while_a_handler_is_installed(error, monkeypatch):
    ev.save(7, "memory://flaky.ev")
    memory = type(fsspec.filesystem("memory"))
    real_info, faults = memory.info, [error]

    def info(*arguments, **options):
        if faults:
            raise faults.pop()
        return real_info(*arguments, **options)

    monkeypatch.setattr(memory, "info", info)
    with alarm(HANDLERS["object"][0], 60):
        assert ev.load("memory://flaky.ev") == 7
    assert not faults
    fsspec.filesystem("memory").rm_file("flaky.ev")


@pytest.mark.parametrize("name", [name for name in HANDLERS if name != "written in C, with an Exception"])
def test_an_alarm_during_a_replay_of_a_torch_capture_is_no_difference(name, path):
    import torch

    model = torch.nn.Identity()
    with ev.capture(model, path):
        model(torch.ones(2))
    handler, kind = HANDLERS[name]
    with pytest.raises(kind), alarm(handler, 60):
        ev.replay(lambda tensor: signal.raise_signal(signal.SIGALRM), path)
    with alarm(handler, 60):
        assert "division by zero" in str(ev.replay(lambda tensor: 1 / 0, path))


def test_try_call_returns_the_calls_own_error(tmp_path):
    assert try_call(os.stat, tmp_path / "missing").errno == errno.ENOENT
    assert try_call(os.stat, tmp_path) == os.stat(tmp_path)


@pytest.mark.parametrize("kind", KINDS)
def test_try_call_lets_every_interrupt_pass(kind, tmp_path):
    for path in (tmp_path, tmp_path / "missing"):
        errors = at_every_moment(lambda path=path: try_call(os.stat, path), handler=raising(kind))
        assert all(map(is_injected, errors))


@pytest.mark.parametrize("kind", ["alarm", "OSError", "BlockingIOError", "ValueError", "RuntimeError"])
@pytest.mark.parametrize("job", ["save", "wait"])
def test_an_interrupt_at_any_moment_reaches_the_caller(job, kind, path, monkeypatch):
    def exchange():
        ev.ipc.wait([ends[1]], 0)
        ends[0].send(np.ones(10_000))
        ev.ipc.wait([ends[1]], 20)
        ends[1].recv()

    def prepare():
        list(map(ev.ipc.Channel.close, ends))
        ends[:] = ev.ipc.pipe(shared_memory=True)

    ends, unraisable = [], []
    monkeypatch.setattr("sys.unraisablehook", lambda report: unraisable.append(report.exc_type))
    action = exchange if job == "wait" else lambda: ev.save(1, path, sync=False)
    for error in at_every_moment(action, prepare, raising(kind)):
        assert unraisable or is_caused_by_injected(error)
        unraisable.clear()
    list(map(ev.ipc.Channel.close, ends))
