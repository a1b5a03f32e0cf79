"""A server among clients that are slow, deaf, gone, forked or another user's."""

import asyncio
import gc
import os
import stat
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import evalue_codec as ev
from evalue_codec.ipc._calls import answering as _answering
from evalue_codec.ipc._calls import serving as _serving
from tests.support.helpers import run_python, saved

TCP = ("", 0)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_with_no_address_only_this_user_can_connect():
    async def main():
        async with (
            await ev.ipc.start_server(lambda channel: channel.send(1)) as server,
            await ev.ipc.open_connection(*server.address) as channel,
        ):
            return await channel.recv(), os.stat(server.address[0]).st_mode

    with ev.ipc.listen() as listener, ev.ipc.serve(str) as server:
        modes = [os.stat(one.address).st_mode for one in (listener, server)]
    assert asyncio.run(main()) == (1, stat.S_IFSOCK | 0o600)
    assert modes == 2 * [stat.S_IFSOCK | 0o600] and not os.path.exists(server.address)


def test_tls_works_with_no_address_too(tls):
    with ev.ipc.serve(str, ssl=tls[0]) as server, ev.ipc.Client(server.address, ssl=tls[1]) as client:
        assert client.call(1, 30) == "1"


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("kind", ["one thread", "coroutine", "a buffer for each thread"])
def test_a_handler_may_return_the_same_buffer_each_time(kind, shared):
    def fill(number):
        buffer = buffers.setdefault(threading.get_ident(), np.empty(250_000))
        buffer[:] = number
        return buffer

    async def fill_async(number):
        return fill(number)

    def call_many(first):
        with ev.ipc.Client(server.address, shared_memory=shared) as client:
            return all((client.call(number, 60) == number).all() for number in range(first, first + 25))

    buffers, handler = {}, fill_async if kind == "coroutine" else fill
    calls = 1 if kind == "one thread" else 3
    with (
        ev.ipc.serve(handler, max_calls=calls, shared_memory=shared) as server,
        ThreadPoolExecutor(4) as pool,
    ):
        assert all(pool.map(call_many, range(0, 100, 25)))


def test_a_forked_child_makes_a_connection_of_its_own():
    code = """
        import asyncio, os, pytest, evalue_codec as ev
        with ev.ipc.serve(lambda number: -number) as server, ev.ipc.Client(server.address) as client:
            (closed := ev.ipc.Client(server.address)).close()
            loop, other = asyncio.new_event_loop(), ev.ipc.AsyncClient(server.address)
            assert loop.run_until_complete(other.call(1)) == client.call(1) == -1
            for number in range(2, 6):
                if not os.fork():
                    pytest.raises(ConnectionError, closed.call, 1)
                    assert all(client.call(n * number, 30) == -n * number for n in range(50))
                    os._exit(asyncio.run(other.call(number, 30)) + number)
            assert all(client.call(n, 30) == -n for n in range(50))
            assert [os.wait()[1] for _ in range(4)] == [0] * 4
            assert loop.run_until_complete(other.call(7)) == -7
    """
    run_python(code)


def test_closing_from_another_servers_handler_waits_for_the_calls():
    def slow(_):
        started.set(), time.sleep(0.3), ended.set()

    started, ended = threading.Event(), threading.Event()
    with (
        ev.ipc.serve(slow) as b,
        ev.ipc.serve(lambda _: b.close() or ended.is_set()) as a,
        ev.ipc.Client(a.address) as to_a,
        ev.ipc.Client(b.address) as to_b,
        ThreadPoolExecutor() as pool,
    ):
        pool.submit(to_b.call, 1), started.wait()
        assert to_a.call(1, 30) is True


def test_a_running_calls_reply_arrives_though_later_requests_go_unread():
    def slow(_):
        started.set(), time.sleep(0.1)
        return np.ones(256 << 10, np.uint8)

    started = threading.Event()
    with ev.ipc.serve(slow, TCP, max_calls=1) as server, ev.ipc.connect(server.address) as client:
        list(map(client.send, range(3))), started.wait()
        (closing := threading.Thread(target=server.close)).start(), time.sleep(0.3)
        assert (client.recv(30), client.recv(30).sum()) == ((0, None), 256 << 10)
        closing.join()


@pytest.mark.parametrize("address", [None, TCP])
def test_closing_waits_for_a_client_that_reads_slowly_but_steadily(monkeypatch, address):
    monkeypatch.setattr(_serving, "LINGER", 0.6)
    with ev.ipc.serve(np.zeros, address) as server, ev.ipc.connect(server.address) as client:
        (raw := client._link.wire.socket).settimeout(30)
        client.send(1_500_000)
        total = len(raw.recv(1))
        (closing := threading.Thread(target=server.close)).start()
        while piece := raw.recv(100_000):
            total += len(piece)
            time.sleep(0.02)
        assert total > 12_000_000
        closing.join()


def test_a_server_that_dies_inside_a_reply_is_a_connection_error():
    with ev.ipc.listen() as listener, ev.ipc.Client(listener.address) as client, ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.call, 1)
        with listener.accept() as channel:
            channel.recv(), channel.send((0, None))
            channel._link.wire.socket.sendall(saved(np.ones(999))[:1000])
        assert type(waiting.exception(30)) is ConnectionError


@pytest.mark.parametrize("address", [None, TCP])
def test_a_client_that_never_reads_is_bounded_in_bytes_and_in_time(monkeypatch, caplog, address):
    monkeypatch.setattr(_serving, "LINGER", 0.5)
    monkeypatch.setattr(_answering, "_FIRST_REPLY_SECONDS", 30)  # whatever else this machine is doing
    calls = []
    with (
        ev.ipc.serve(lambda size: calls.append(1) or np.zeros(size, np.uint8), address) as server,
        ev.ipc.connect(server.address) as deaf,
    ):
        [deaf.send(8 << 20) for _ in range(40)]
        wait_until(lambda: "taken no byte" in caplog.text)
    assert len(calls) == _answering.MOST_WAITING >> 23


@pytest.mark.parametrize("address", [None, TCP])
def test_a_request_that_has_not_started_is_dropped_with_its_client(address):
    seen, may_end = [], threading.Event()
    with ev.ipc.serve(lambda number: seen.append(number) or may_end.wait(), address, max_calls=1) as server:
        for number in range(20):
            with ev.ipc.Client(server.address) as client, pytest.raises(TimeoutError):
                client.call(number, 0.02)
        wait_until(lambda: seen), time.sleep(0.3), may_end.set()
        with ev.ipc.Client(server.address) as client:
            client.call("live", 30)
    assert seen == [0, "live"]


@pytest.mark.parametrize("is_coroutine", [False, True])
def test_a_request_is_freed_when_its_handler_raises(is_coroutine):
    def fail(request):
        requests.append(weakref.ref(request))
        raise KeyError

    async def fail_async(request):
        fail(request)

    requests = []
    gc.disable()
    try:
        with (
            ev.ipc.serve(fail_async if is_coroutine else fail) as server,
            ev.ipc.Client(server.address) as client,
        ):
            with pytest.raises(ev.ipc.RemoteError):
                client.call(np.ones(100_000))
            wait_until(lambda: requests[0]() is None)
    finally:
        gc.enable()


@pytest.mark.core(reason="only the core shares memory")
def test_arrays_that_came_by_shared_memory_are_private_after_a_fork():
    code = """
        import os, numpy as np, evalue_codec as ev
        a, b = ev.ipc.pipe(shared_memory=True)
        for size in (500, 8192, 1_000_000, 8192):
            a.send(np.zeros(size))
            array, (reading, writing) = b.recv(), os.pipe()
            array[2] = 3
            if not os.fork():
                array[0] = 1
                os.read(reading, 1)
                os._exit(int(array[:3].tolist() != [1, 0, 3] or array[-1]))
            array[1] = 2
            for _ in range(3):  # which must not reuse the segment
                a.send(np.ones(size)), b.recv()
            os.write(writing, b"x")
            assert (os.wait()[1], array[:3].tolist(), array[-1]) == (0, [0, 2, 3], 0)
    """
    run_python(code)


@pytest.mark.parametrize("address", [None, TCP])
def test_clients_that_come_and_go_get_their_own_replies_of_every_size(address):
    """The handlers' threads and the loop both write, and descriptors' numbers are reused."""

    def visit(number):
        requests = [(number, size) for size in (1, 2_000_000, 9, 40_000, 3, 1_000_000)]
        with ev.ipc.Client(server.address) as client, ThreadPoolExecutor(3) as callers:
            replies = list(callers.map(lambda request: client.call(request, 30), requests))
        return all(
            reply == bytes([number]) * size for reply, (_, size) in zip(replies, requests, strict=True)
        )

    server = ev.ipc.serve(lambda request: bytes([request[0]]) * request[1], address, max_calls=4)
    with server, ThreadPoolExecutor(4) as visitors:
        assert all(visitors.map(visit, range(60)))


def test_a_call_for_which_no_thread_can_start_fails_and_frees_its_place(monkeypatch):
    def refuse(*arguments):
        raise RuntimeError("can't start new thread")

    with ev.ipc.serve(abs, max_calls=1) as server, ev.ipc.Client(server.address) as client:
        with monkeypatch.context() as patch, pytest.raises(ev.ipc.RemoteError, match="new thread"):
            patch.setattr(ThreadPoolExecutor, "submit", refuse)
            client.call(-1, 30)
        assert client.call(-2, 30) == 2
