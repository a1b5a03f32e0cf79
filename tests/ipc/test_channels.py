import contextlib
import multiprocessing
import os
import select
import socket
import ssl
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import evalue_codec as ev
from tests.ipc import peers
from tests.support.frame_bytes import build_frame, build_index
from tests.support.helpers import ROOT, assert_same, flipped, run_python, saved


def check_echo(channel):
    for message in peers.MESSAGES * 2:
        channel.send(message)
        assert_same(channel.recv(timeout=60), message)


def raw(channel):
    """The socket under a channel, for writing what `send` would not."""
    return channel._link.wire.socket


@pytest.fixture
def pipe():
    a, b = ev.ipc.pipe()
    with a, b:
        yield a, b


@pytest.mark.parametrize("shared_memory", [False, True])
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_an_end_of_a_pipe_goes_to_a_child(method, shared_memory):
    mine, theirs = ev.ipc.pipe(shared_memory=shared_memory)
    child = multiprocessing.get_context(method).Process(target=peers.echo, args=(theirs,))
    with mine:
        with theirs:
            child.start()
        check_echo(mine)
        mine.send("stop")
        assert list(mine) == []
    child.join()
    assert child.exitcode == 0


def test_a_subprocess_over_its_standard_streams():
    command = [sys.executable, "-m", "tests.ipc.peers"]
    with subprocess.Popen(command, stdin=-1, stdout=-1, stderr=-1, cwd=ROOT) as process:
        with ev.ipc.attach(process) as channel:
            check_echo(channel)
        assert process.communicate()[1] == b"a stray line\n"
    assert process.returncode == 0


@pytest.mark.parametrize("kind", ["unix", "shared", "tcp", "tls"])
def test_listen_and_connect(tmp_path, tls, kind):
    address = ("", 0) if kind in ("tcp", "tls") else tmp_path / "s"
    contexts, shared = tls if kind == "tls" else (None, None), kind == "shared"
    with (
        ev.ipc.listen(address, ssl=contexts[0], shared_memory=shared) as server,
        ThreadPoolExecutor() as pool,
    ):
        if isinstance(address, tuple):
            assert server.address[0] == "127.0.0.1"
        else:
            assert stat.S_IMODE(address.stat().st_mode) == 0o600
        serving = pool.submit(lambda: peers.echo(server.accept(10)))
        with ev.ipc.connect(server.address, ssl=contexts[1], shared_memory=shared) as channel:
            check_echo(channel)
        serving.result()
    assert not os.listdir(tmp_path)


def test_tls_lets_in_only_clients_with_a_certificate(tls):
    with ev.ipc.listen(("", 0), ssl=tls[0]) as server, ThreadPoolExecutor() as pool:
        accepted = pool.submit(server.accept, 10)
        with socket.create_connection(server.address), socket.create_connection(server.address) as garbage:
            garbage.sendall(b"GET / HTTP/1.0\r\n\r\n")  # and the first one stalls
            with pytest.raises((ssl.SSLError, EOFError, ConnectionError)):  # noqa: SIM117
                with ev.ipc.connect(server.address, ssl=tls[2]) as stranger:
                    stranger.recv(10)
            sending = pool.submit(
                lambda: peers.send_numbered(ev.ipc.connect(server.address, ssl=tls[1]), 100)
            )
            with accepted.result() as channel:
                assert channel.peer_certificate["subjectAltName"] == (("DNS", "worker.example"),)
                assert [image[0] for image in channel] == list(range(100))
            sending.result()


def test_a_dead_servers_socket_file_is_replaced_and_nothing_else(tmp_path):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(tmp_path / "s"))
    (tmp_path / "notes").write_text("mine")
    with ev.ipc.listen(tmp_path / "s"):
        for name in ("s", "notes"):
            with pytest.raises(OSError, match="in use"):
                ev.ipc.listen(tmp_path / name)
    assert os.listdir(tmp_path) == ["notes"]


def test_a_bad_client_does_not_harm_the_others():
    with (
        ev.ipc.listen(("", 0)) as server,
        ev.ipc.connect(server.address) as good,
        server.accept() as from_good,
    ):
        with socket.create_connection(server.address) as bad, server.accept() as from_bad:
            bad.sendall(b"GET / HTTP/1.0\r\n\r\n")
            with pytest.raises(ev.DecodeError, match="no frame starts here"):
                from_bad.recv(10)
        good.send(1)
        assert from_good.recv(10) == 1
        with pytest.raises(TimeoutError):
            server.accept(0.01)


def test_a_timeout_in_the_middle_of_a_message_loses_nothing(pipe):
    a, b = pipe
    frame = saved(np.arange(10_000))[:-64]
    for piece in (frame[:10], frame[10:100], frame[100:-1]):
        raw(a).sendall(piece)
        assert not b.poll()
        with pytest.raises(TimeoutError):
            b.recv(timeout=0.01)
    raw(a).sendall(frame[-1:])
    assert b.poll(1)
    assert_same(b.recv(0), np.arange(10_000))


def test_the_descriptor_is_readable_for_every_waiting_message(pipe):
    a, b = pipe
    a.send(1), a.send(2)
    for expected in (1, 2):
        assert select.select([b], [], [], 0)[0] == [b]
        assert b.recv() == expected
    assert not select.select([b], [], [], 0)[0]


def test_a_value_that_cannot_be_encoded_sends_nothing(pipe):
    a, b = pipe
    with pytest.raises(ev.EncodeError):
        a.send([np.ones(5000), object()])
    a.send("next")
    assert b.recv() == "next"


def test_a_clean_close_is_eof_even_with_messages_unread(pipe):
    a, b = pipe
    b.send("unread"), a.send("last"), a.close()
    assert b.recv() == "last"
    assert b.poll()
    with pytest.raises(EOFError):
        b.recv()
    with pytest.raises(BrokenPipeError):
        b.send(1)
    with pytest.raises(OSError, match="closed"):
        a.recv()


def test_closing_wakes_a_thread_that_is_receiving(pipe):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(pipe[0].recv)
        threading.Timer(0.05, pipe[0].close).start()
        with pytest.raises(OSError, match="closed"):
            waiting.result(10)


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (flipped(saved(np.ones(9000))[:-64], 5000), ev.ChecksumError),
        (b"garbage", ev.DecodeError),
        (build_frame(b"\0", version=3), ev.UnsupportedError),
        (flipped(build_frame(b"\0"), 50), ev.DecodeError),
        (build_index([], 0), ev.DecodeError),
        (build_frame(b"", value_size=1 << 40, frame_size=(1 << 40) + 64)[:32], ev.LimitError),
    ],
    ids=["corrupt", "garbage", "newer", "padding", "index", "claim"],
)
def test_bad_bytes_fail_the_channel_at_once_and_for_good(pipe, data, error):
    a, b = pipe
    raw(a).sendall(data)
    for use in (lambda: b.recv(1), lambda: a.send(1) or b.recv(1), lambda: b.send(1)):
        with pytest.raises(error, match="record 0"):
            use()


def test_a_sender_killed_in_the_middle_of_a_message():
    mine, theirs = ev.ipc.pipe()
    child = multiprocessing.get_context("spawn").Process(target=peers.send_endless_message, args=(theirs,))
    with mine:
        with theirs:
            child.start()
        assert mine.recv(60) == "ready"
        select.select([mine], [], [], 10)
        child.kill()
        with pytest.raises(ev.TruncatedError, match="record 1"):
            mine.recv(10)
    child.join()


def test_memory_is_committed_only_as_bytes_arrive():
    code = """
        import resource, evalue_codec as ev
        from tests.support.frame_bytes import build_frame
        a, b = ev.ipc.pipe()
        a._link.wire.socket.sendall(build_frame(bytes(999), value_size=3 << 30, frame_size=(3 << 30) + 64))
        assert not b.poll(0.05)
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    assert int(run_python(code)) < 200_000


@pytest.mark.torch
@pytest.mark.parametrize("shared_memory", [False, True])
def test_threads_send_whole_messages(shared_memory):
    import torch

    a, b = ev.ipc.pipe(shared_memory=shared_memory, framework="torch")
    with a, b, ThreadPoolExecutor(4) as pool, contextlib.closing(iter(b)) as received:
        for number in range(40):
            pool.submit(a.send, torch.full((100_000,), number))
        assert sorted(next(received).unique().item() for _ in range(40)) == list(range(40))
