import asyncio
import pickle
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

import evalue_codec as ev


@dataclass
class Request:
    value: object = None
    sleep: float = 0
    fail: str = ""


FAILURES = {
    "key": KeyError("é\x1b"),
    "exit": SystemExit(3),
    "stop": StopIteration(),
    "cancel": asyncio.CancelledError(),
}


def answer(request):
    if request.fail in FAILURES:
        raise FAILURES[request.fail]
    return object() if request.fail else request.value


def handle(request):
    time.sleep(request.sleep)
    return answer(request)


async def handle_async(request):
    await asyncio.sleep(request.sleep)
    return answer(request)


@pytest.fixture(params=["unix", "shared", "tcp", "tls"])
def served(request, tmp_path, tls):
    """The arguments of a client of a running server."""
    kind = request.param
    contexts, address = tls if kind == "tls" else (None, None), ("", 0) if kind[0] == "t" else tmp_path / "s"
    handler, shared = handle_async if kind in ("shared", "tcp") else handle, kind == "shared"
    with ev.ipc.serve(handler, address, ssl=contexts[0], type=Request, shared_memory=shared) as server:
        yield {"address": server.address, "ssl": contexts[1], "shared_memory": shared}


def test_many_threads_share_a_client_and_each_gets_its_own_reply(served):
    def call(number):
        reply = client.call(Request(np.full([1, 100_000][number % 2], number), sleep=0.02 * (number % 3)), 30)
        return set(reply.tolist())

    with ev.ipc.Client(**served) as client, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(call, range(60))) == [{number} for number in range(60)]


def test_many_tasks_share_a_client_and_a_cancelled_one_harms_no_other(served):
    async def main():
        async with ev.ipc.AsyncClient(**served, type=int) as client:
            large = asyncio.create_task(client.call(Request(np.ones(2_000_000))))
            calls = asyncio.gather(*(client.call(Request(n, sleep=0.01 * (n % 3))) for n in range(50)))
            await asyncio.sleep(0.001)
            large.cancel()
            assert await calls == list(range(50))
            for request, error in (
                (Request(fail="key"), ev.ipc.RemoteError),
                (Request("text"), ev.ValidationError),
                (Request(1, sleep=0.3), TimeoutError),
            ):
                with pytest.raises(error):
                    await client.call(request, timeout=0.1 if request.sleep else 30)
            assert await client.call(Request(7, sleep=0.3)) == 7
        with pytest.raises(ConnectionError):
            await client.call(Request())

    asyncio.run(main())


def test_a_failure_reaches_only_its_caller(served):
    cases = [
        (Request(fail="key"), "KeyError", "'é\\x1b'"),
        (Request(fail="exit"), "SystemExit", "3"),
        (Request(fail="cancel"), "CancelledError", ""),
        (Request(fail="reply"), "EncodeError", "cannot encode object; convert it or register the type"),
        ({"sleep": "long"}, "ValidationError", "sleep: expected float, found str 'long'"),
    ]
    with ev.ipc.Client(**served) as client, ThreadPoolExecutor() as pool:
        slow = pool.submit(client.call, Request("slow", sleep=0.2))
        for request, name, message in cases:
            with pytest.raises(ev.ipc.RemoteError) as caught:
                client.call(request, 30)
            error = pickle.loads(pickle.dumps(caught.value))
            assert (error.name, error.message) == (name, message)
        with pytest.raises(ev.ipc.RemoteError, match="StopIteration"):
            client.call(Request(fail="stop"), 30)
        with pytest.raises(ev.EncodeError):
            client.call(object())
        assert (client.call(Request(1)), slow.result()) == (1, "slow")


def test_a_late_reply_is_dropped(served):
    with ev.ipc.Client(**served) as client:
        with pytest.raises(TimeoutError):
            client.call(Request("late", sleep=0.15), timeout=0.02)
        assert client.call(Request("next", sleep=0.3)) == "next"


def test_calls_in_flight_are_bounded_and_a_client_that_never_reads_blocks_no_other(monkeypatch, tmp_path):
    monkeypatch.setattr(sys.modules["evalue_codec.ipc._calls.serving"], "LINGER", 0.1)
    running, counts = [], []

    def count(size):
        running.append(1), counts.append(len(running)), time.sleep(0.01), running.pop()
        return np.zeros(size)

    with ev.ipc.serve(count, tmp_path / "s", max_calls=3) as server, ev.ipc.connect(server.address) as deaf:
        for _ in range(20):
            deaf.send(3_000_000)
        with ev.ipc.Client(server.address) as client, ThreadPoolExecutor(10) as pool:
            assert len(list(pool.map(lambda _: client.call(1, 30), range(30)))) == 30
        assert (max(counts), len(counts)) == (3, 30 + 3)


def test_closing_lets_running_calls_answer(tmp_path):
    started, before = threading.Event(), set(threading.enumerate())
    with ThreadPoolExecutor() as pool:
        with ev.ipc.serve(
            lambda request: started.set() or time.sleep(0.2) or request, tmp_path / "s"
        ) as server:
            client = ev.ipc.Client(server.address)
            running = pool.submit(client.call, "whole")
            started.wait()
        assert running.result() == "whole"
    with client, pytest.raises(ConnectionError):
        client.call(1, 30)
    server.close()
    time.sleep(0.3)
    assert (list(tmp_path.iterdir()), set(threading.enumerate()) - before) == ([], set())


def test_a_handler_can_stop_its_server_and_garbage_ends_only_its_connection():
    with (
        ev.ipc.serve(lambda request: server.close(), ("", 0)) as server,
        ev.ipc.Client(server.address) as client,
    ):
        with socket.create_connection(server.address) as stranger:
            stranger.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert stranger.recv(1) == b""
        assert client.call("stop", 30) is None
        server.wait_closed()


def test_a_server_that_dies_fails_the_waiting_calls():
    with ev.ipc.listen() as listener, ev.ipc.Client(listener.address) as client, ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.call, 1)
        with listener.accept() as channel:
            assert channel.recv() == 1
        with pytest.raises(ConnectionError):
            waiting.result(30)
