"""What docs/processes.md promises also holds for messages that go through the ring."""

import asyncio
import fcntl
import multiprocessing
import os
import random
import select
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import evalue_codec as ev
from fuzz.targets import ring
from tests.ipc import peers
from tests.support.helpers import run_python

pytestmark = pytest.mark.core(reason="only the core has a ring")

SIZES = [0, 0, 0, 10, 1000, 7000, 9000, 40_000]


@pytest.fixture
def pipe():
    a, b = ev.ipc.pipe(shared_memory=True)
    with a, b:
        a.send("the first message makes the offer"), b.recv()
        yield a, b


def send_mixed(channel, count, who=0):
    sizes = random.Random(who)
    for number in range(count):
        channel.send((who, number, np.full(sizes.choice(SIZES), number)))


def numbers_of(messages):
    """Of each sender, after checking that each array belongs to its message."""
    found = {}
    for who, number, array in messages:
        assert (array == number).all()
        found.setdefault(who, []).append(number)
    return found


def test_a_run_of_small_messages_puts_one_bell_on_the_socket(pipe):
    for number in range(1000):
        pipe[0].send(number)
    assert len(pipe[1]._link.wire.socket.recv(4096, socket.MSG_PEEK)) == 8
    assert [pipe[1].recv() for _ in range(1000)] == list(range(1000))


def test_order_holds_when_the_ring_overflows_onto_the_socket(pipe):
    for _ in range(3):
        for number in range(30):
            pipe[0].send((number, bytes(20_000)), timeout=30)
        assert [pipe[1].recv(30)[0] for _ in range(30)] == list(range(30))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_each_of_several_processes_keeps_its_order_across_ring_segments_and_socket(pipe, method):
    context = multiprocessing.get_context(method)
    children = [context.Process(target=send_mixed, args=(pipe[0], 1500, who)) for who in range(3)]
    for child in children:
        child.start()
    pipe[0].close()
    assert numbers_of(pipe[1]) == {who: list(range(1500)) for who in range(3)}
    assert [child.join() or child.exitcode for child in children] == [0, 0, 0]


def test_threads_on_both_ends_lose_and_double_nothing(pipe):
    with ThreadPoolExecutor(6) as pool:
        takers = [pool.submit(lambda: numbers_of(pipe[1])) for _ in range(3)]
        list(pool.map(lambda who: send_mixed(pipe[0], 1000, who), range(3)))
        pipe[0].close()
    for who in range(3):
        shares = [taker.result().get(who, []) for taker in takers]
        assert all(share == sorted(share) for share in shares)
        assert sorted(number for share in shares for number in share) == list(range(1000))


def test_no_other_thread_can_run_while_the_ring_is_being_mapped(pipe):
    """It could take a later message, whose segment would then be given to the one after."""
    pipe[0].send("in the ring")
    python_calls = []
    sys.setprofile(lambda frame, event, _: event == "call" and python_calls.append(frame.f_code.co_name))
    has_message = pipe[1]._inbox.has_message()
    sys.setprofile(None)
    assert (has_message, python_calls) == (True, [])


@pytest.mark.parametrize("fault", [None, "unsealed", "short", "holes"])
def test_a_ring_that_could_cause_a_sigbus_is_refused(pipe, fault):
    size = pipe[0]._sender.ring.memory.size
    with open(os.memfd_create("test", os.MFD_ALLOW_SEALING), "wb", 0) as memory:
        memory.write(bytes(4096 if fault in ("short", "holes") else size))
        if fault == "holes":
            memory.truncate(size)
        fcntl.fcntl(memory, fcntl.F_ADD_SEALS, 0 if fault == "unsealed" else fcntl.F_SEAL_SHRINK)
        socket.send_fds(pipe[0]._link.wire.socket, [b"\x89EVR\1\0\0\0"], [memory.fileno()])
    pipe[0].close()
    with pytest.raises(ev.DecodeError if fault else EOFError):
        pipe[1].recv(1)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_another_process_goes_on_where_the_receiver_stopped(pipe, method):
    for number in range(6):
        pipe[0].send(number)
    assert [pipe[1].recv() for _ in range(3)] == [0, 1, 2]
    (child := multiprocessing.get_context(method).Process(target=peers.echo, args=(pipe[1],))).start()
    assert [pipe[0].recv(60) for _ in range(3)] == [3, 4, 5]
    for number in range(20):
        pipe[0].send(np.full(20_000, number))
        assert pipe[0].recv(60)[-1] == number
    pipe[0].send("stop"), child.join()


def test_the_descriptor_is_readable_exactly_while_there_are_messages(pipe):
    counts = random.Random(0)
    for _ in range(200):
        assert not select.select([pipe[1]], [], [], 0)[0]
        send_mixed(pipe[0], count := counts.randrange(1, 6), counts.randrange(99))
        for number in range(count):
            assert select.select([pipe[1]], [], [], 0)[0]
            assert pipe[1].recv(0)[1] == number


def test_every_message_wakes_an_event_loop(pipe):
    async def main():
        channel = ev.ipc.AsyncChannel(pipe[1])
        sending = asyncio.create_task(asyncio.to_thread(send_slowly))
        assert [await asyncio.wait_for(channel.recv(), 30) for _ in range(200)] == list(range(200))
        await sending

    def send_slowly():
        for number in range(200):
            pipe[0].send(number), time.sleep(number % 5 / 5000)

    asyncio.run(main())


def test_a_sender_notices_that_its_peer_has_gone(pipe):
    pipe[0].send(1), pipe[1].close(), time.sleep(0.001)
    with pytest.raises(BrokenPipeError):
        pipe[0].send(2)


@pytest.mark.parametrize("victim", ["sender", "receiver"])
def test_peers_that_are_killed_at_random_moments(victim):
    code = f"""
        import os, random, signal, threading, evalue_codec as ev
        from tests.ipc.test_ring import numbers_of, send_mixed
        moments, before = random.Random(0), os.listdir("/proc/self/fd")
        for attempt in range(60):
            mine, theirs = ev.ipc.pipe(shared_memory=True)
            if not (child := os.fork()):
                mine.close()
                send_mixed(theirs, 10**9, attempt) if "{victim}" == "sender" else numbers_of(theirs)
            theirs.close()
            (killer := threading.Timer(moments.uniform(0, 0.02), os.kill, (child, signal.SIGKILL))).start()
            kept = []
            try:
                send_mixed(mine, 10**9) if "{victim}" == "receiver" else kept.extend(mine)
            except (ev.TruncatedError, ConnectionError):
                pass
            killer.join(), os.waitpid(child, 0), mine.close()
            assert numbers_of(kept).get(attempt, []) == list(range(len(kept)))
        del mine, theirs, kept
        assert os.listdir("/proc/self/fd") == before and "memfd:evalue" not in open("/proc/self/maps").read()
    """
    run_python(code)


def test_whatever_is_written_into_the_ring_gives_a_sent_value_or_an_error():
    scribbles = random.Random(0)
    for _ in range(300):
        ring(scribbles.randbytes(scribbles.randrange(90)))


def test_a_peer_that_writes_into_the_ring_all_the_time_crashes_neither_side():
    code = """
        import contextlib, os, random, time, evalue_codec as ev
        for attempt in range(40):
            a, b = ev.ipc.pipe(shared_memory=True)
            a.send(0), b.recv()
            if not (child := os.fork()):
                memory, dice = a._sender.ring.bytes, random.Random(attempt)
                while True:
                    memory[dice.choice([0, 4, 64, 128, 136, 256]) + dice.randrange(8)] = dice.randrange(256)
            with contextlib.suppress(ev.DecodeError, OSError):
                for number in range(2000):
                    a.send("text", timeout=0.01)
                    assert b.recv(0.01) == "text"
            os.kill(child, 9), os.waitpid(child, 0)
    """
    run_python(code)


def test_a_damaged_entry_ends_the_channel(pipe):
    pipe[0].send("text")
    pipe[0]._sender.ring.bytes[256 + 16 + 34] ^= 1
    for _ in range(2):
        with pytest.raises(ev.ChecksumError):
            pipe[1].recv(0)


@pytest.mark.parametrize(
    "lack",
    [
        "import sys; sys.modules['evalue_codec._core.channels.messages'] = None",
        "import os; del os.memfd_create",
        "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (3 + 9, 3 + 9))",
    ],
    ids=["core", "memfd", "descriptors"],
)
def test_without_something_that_it_needs_a_process_uses_the_socket(tmp_path, lack):
    code = f"""
        {lack}
        import sys, evalue_codec as ev
        from tests.ipc.peers import echo
        echo(ev.ipc.connect(sys.argv[1], shared_memory=True))
    """
    with ev.ipc.listen(tmp_path / "s", shared_memory=True) as listener, ThreadPoolExecutor() as pool:
        peer = pool.submit(run_python, code, listener.address)
        with listener.accept(60) as channel:
            echoes = pool.submit(lambda: numbers_of(channel.recv(60) for _ in range(200)))
            send_mixed(channel, 200)
            assert echoes.result() == {0: list(range(200))}
        peer.result()


def test_a_receiver_that_has_no_descriptor_left_for_the_ring_can_try_again(pipe):
    pipe[0].send("in the ring")
    with peers.at_most_descriptors(3), pytest.raises(OSError, match="too many open files"):
        pipe[1].recv(0)
    assert pipe[1].recv(0) == "in the ring"
