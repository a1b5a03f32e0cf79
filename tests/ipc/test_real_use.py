"""Channels under forks, interrupts, slow peers and crowds."""

import asyncio
import contextlib
import gc
import socket
import ssl
import threading
import time
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import trustme

import evalue_codec as ev
from evalue_codec.ipc._links import sending as _sending
from tests.support.frame_bytes import build_frame
from tests.support.helpers import run_python, saved
from tests.support.interrupts import at_every_moment

LARGE = np.ones(1_000_000)


@contextlib.contextmanager
def connected(kind, tls, **options):
    if kind in ("unix", "shared"):
        first, second = ev.ipc.pipe(shared_memory=kind == "shared", **options)
    else:
        contexts = tls if kind == "tls" else (None, None)
        with ev.ipc.listen(("", 0), ssl=contexts[0], **options) as listener, ThreadPoolExecutor() as pool:
            accepting = pool.submit(listener.accept, 30)
            first, second = ev.ipc.connect(listener.address, ssl=contexts[1], **options), accepting.result()
    with first, second:
        yield first, second


@pytest.mark.parametrize("kind", ["unix", "shared"])
@pytest.mark.torch
def test_an_intact_message_that_cannot_be_decoded_ends_nothing(kind, tls):
    registry = ev.Registry()
    registry.register(bytearray, "fails", encode=bytes, decode=lambda _: 1 / 0)
    with connected(kind, tls, registry=registry, framework="torch", limits=ev.Limits(max_depth=3)) as (a, b):
        for bad in (bytearray(), np.ones(90_000, ml_dtypes.float8_e3m4), [[[[[]]]]]):
            a.send([np.ones(9000), bad]), a.send("next")
            with pytest.raises(ev.DecodeError):
                b.recv()
            b.send(b.recv())
            assert a.recv() == "next"
        a._link.wire.socket.sendall(build_frame(b"\x63") + build_frame(b"\0"))
        with pytest.raises(ev.UnsupportedError):
            b.recv()
        assert b.recv() is None


@pytest.mark.parametrize("shared_memory", [False, True])
def test_forked_processes_send_on_one_end(shared_memory):
    code = f"""
        import os, numpy as np, evalue_codec as ev
        a, b = ev.ipc.pipe(shared_memory={shared_memory})
        for child in range(4):
            if not os.fork():
                for number in range(50):
                    a.send(np.full([6000, 90_000][number % 2], 50 * child + number))
                os._exit(0)
        a.close()
        assert sorted(np.unique(array).item() for array in b) == list(range(200))
    """
    run_python(code)


@pytest.mark.parametrize("timeout", [None, 30])
@pytest.mark.parametrize(
    ("kind", "size"),
    [("unix", 1), ("unix", 33_000), ("shared", 1), ("shared", 33_000), ("tcp", 1), ("tls", 3000)],
)
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_in_recv_loses_at_most_the_message_that_was_being_returned(kind, size, timeout, tls):
    def prepare():
        sender.send(np.full(size, 1)), sender.send("last")
        time.sleep(0.001 * (kind[0] == "t"))

    with connected(kind, tls) as (sender, receiver), ThreadPoolExecutor(1) as pool:
        for error in at_every_moment(lambda: receiver.recv(timeout), lambda: pool.submit(prepare).result()):
            assert error is None or type(error) is KeyboardInterrupt
            if not isinstance(found := receiver.recv(30), str):
                assert (found.sum(), receiver.recv(30)) == (size, "last")
            assert not receiver.poll()
            if sender._link.sender.store:
                sender._link.sender.store.clear()


@pytest.mark.parametrize("shared_memory", [False, True])
def test_real_signals_in_recv(shared_memory):
    code = f"""
        import os, random, signal, time, numpy as np, evalue_codec as ev
        a, b = ev.ipc.pipe(shared_memory={shared_memory})
        if not os.fork():
            for number in range(3000):
                a.send((number, np.ones([1, 900, 50_000][number % 3])))
                if number % 30 == 0:
                    time.sleep(0.002)  # so that a fast machine has its interrupts too
            os._exit(0)
        a.close()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        seen, interrupts = [], 0
        while True:
            try:
                try:
                    signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 1e-3))
                    while True:
                        seen.append(b.recv(random.choice([None, 30]))[0])
                except EOFError:
                    signal.alarm(0)
                    break
            except KeyboardInterrupt:
                interrupts += 1
        assert seen == sorted(set(seen)) and len(seen) >= 3000 - interrupts and interrupts > 20, interrupts
    """
    run_python(code)


@pytest.mark.parametrize("kind", ["unix", "tcp", "tls"])
def test_when_both_ends_send_at_once_a_timeout_ends_the_wait_and_nothing_is_lost(kind, tls):
    with connected(kind, tls) as ends:
        for end in ends:
            array = np.ones(4_000_000)
            with pytest.raises(TimeoutError) as begun:
                end.send(array, timeout=0.1)
            array[:] = 2
            with pytest.raises(TimeoutError) as unsent:
                end.send("never", timeout=0.01)
            assert begun.value.characters_written > unsent.value.characters_written == 0
        assert [end.recv(30).sum() for end in ends] == [4_000_000] * 2
        ends[0].send("next", timeout=30)
        assert ends[1].recv(30) == "next"


def test_a_peer_that_never_reads_is_given_up_on_after_closing(monkeypatch):
    monkeypatch.setattr(_sending, "LINGER", 0.2)
    a, b = ev.ipc.pipe()
    with a, pytest.raises(TimeoutError):
        a.send(LARGE, timeout=0.01)
    for thread in threading.enumerate():
        thread.join(30) if thread.name == "evalue send" else None
    with b, pytest.raises(ev.TruncatedError):
        b.recv(30)


def test_a_cancelled_send_arrives_whole_though_its_channel_is_closed():
    async def main():
        async with ev.ipc.AsyncChannel(a) as channel:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(channel.send(LARGE), 0.05)

    a, b = ev.ipc.pipe()
    asyncio.run(main())
    with b:
        assert [array.sum() for array in b] == [LARGE.size]


def test_wait_gives_the_channels_that_have_a_whole_message_or_have_ended(tls):
    with connected("unix", tls) as (a, b), connected("tls", tls) as (c, d), connected("tcp", tls) as (e, f):
        assert ev.ipc.wait([b, d, f], 0.01) == []
        a._link.wire.socket.sendall(saved(1)[:40])
        threading.Timer(0.05, lambda: (c.send(1), c.send(2))).start()
        for expected in (1, 2):
            assert ev.ipc.wait([b, d, f]) == ev.ipc.wait([d], 0) == [d]
            assert d.recv(0) == expected
        e.close()
        assert ev.ipc.wait(iter([b, d, f]), 30) == [f]


def test_a_waiting_receiver_uses_next_to_no_processor_time(tls):
    with connected("shared", tls) as (_, b):
        start = time.thread_time()
        assert not b.poll(1)
        assert time.thread_time() - start < 0.05


def test_300_connections_at_once_to_a_unix_socket(tmp_path):
    async def call(number):
        async with await ev.ipc.open_unix_connection(listener.address) as channel:
            await channel.send(number)

    async def crowd():
        await asyncio.gather(*map(call, range(300)))

    with ev.ipc.listen(tmp_path / "s") as listener, ThreadPoolExecutor() as pool:
        listener._socket.listen(16)
        calling = pool.submit(asyncio.run, crowd())
        time.sleep(0.1)
        assert sorted(listener.accept(30).recv(30) for _ in range(300)) == list(range(300))
        calling.result()


def test_200_slow_tls_clients_are_all_served(tls):
    with (
        ev.ipc.serve(lambda request: request, ("", 0), ssl=tls[0]) as server,
        contextlib.ExitStack() as stack,
    ):
        sockets = [stack.enter_context(socket.create_connection(server.address)) for _ in range(200)]
        time.sleep(0.5)
        for plain in sockets:
            with tls[1].wrap_socket(plain, server_hostname="127.0.0.1") as secure:
                secure.sendall(saved(1)[:64])
                assert secure.recv(4) == b"\x89EVF"


def test_200_shared_memory_clients_with_few_descriptors(tmp_path):
    code = """
        import resource, sys, numpy as np, evalue_codec as ev
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
        with ev.ipc.serve(lambda array: array + 1, sys.argv[1], shared_memory=True) as server:
            clients = [ev.ipc.Client(server.address, shared_memory=True) for _ in range(200)]
            replies = [client.call(np.full(10_000, n), 30) for n, client in enumerate(clients)]
        assert [reply[-1] for reply in replies] == list(range(1, 201))
    """
    run_python(code, tmp_path / "s")


def test_the_memory_of_a_cut_message_is_freed_at_once():
    a, b = ev.ipc.pipe()
    gc.disable(), tracemalloc.start()
    try:
        with a:
            a._link.wire.socket.sendall(saved(LARGE)[:100_000])
        before = tracemalloc.get_traced_memory()[0]
        with pytest.raises(ev.TruncatedError):
            b.recv()
        assert tracemalloc.get_traced_memory()[0] - before < 100_000
    finally:
        gc.enable(), tracemalloc.stop(), b.close()


def test_cancelled_connections_to_a_silent_tls_server_leave_nothing_waiting(tls):
    async def main():
        before = set(threading.enumerate())  # fsspec's own event loop keeps executor threads
        for _ in range(6):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(ev.ipc.open_connection(*silent.getsockname(), ssl=tls[1]), 0.02)
        assert set(threading.enumerate()) <= before

    with socket.create_server(("127.0.0.1", 0)) as silent:
        asyncio.run(main())


def test_a_listener_takes_a_context_of_the_general_protocol():
    with warnings.catch_warnings(action="ignore"):
        server, client = ssl.SSLContext(ssl.PROTOCOL_TLS), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    (authority := trustme.CA()).issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(client)
    with connected("tls", (server, client)) as (a, b):
        a.send(1), b.send(b.recv(30))
        assert a.recv(30) == 1
