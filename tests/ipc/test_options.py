"""Sibling functions take the same options, and each option does the same in all of them."""

import asyncio
import collections
import inspect
import multiprocessing
import socket

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import assert_same

OPENERS = [
    *("pipe", "connect", "listen", "attach", "stdio", "serve", "Client", "AsyncClient", "start_server"),
    *("start_unix_server", "open_connection", "open_unix_connection", "create_subprocess_exec"),
]
COMMON = {"shared_memory": False, "exact": False, "type": None, "framework": "numpy"}
COMMON |= {"limits": None, "registry": None}


def exact_value(size):
    return collections.OrderedDict(a=bytearray(b"1"), b=np.arange(size, dtype=">i4"), c=np.ones(size))


@pytest.mark.parametrize("name", OPENERS)
def test_every_way_to_open_a_channel_has_the_common_options(name):
    opener = getattr(ev.ipc, name)
    assert COMMON.items() <= (opener.__init__ if inspect.isclass(opener) else opener).__kwdefaults__.items()
    with pytest.raises(TypeError, match=rf"{name}.*unexpected keyword argument 'exakt'"):
        opener(exakt=True)


@pytest.mark.parametrize("shared", [False, True])
def test_exact_values_arrive_as_their_types_or_are_refused(shared):
    here, there = ev.ipc.pipe(exact=True, shared_memory=shared)
    with here, there:
        for size in (1, 1, 10_000, 10_000, 1):
            here.send(exact_value(size))
            assert_same(there.recv(), exact_value(size))
            with pytest.raises(ev.EncodeError, match="would not come back"):
                here.send(collections.namedtuple("Point", "x")(1))


def test_an_end_stays_exact_in_another_process():
    here, there = ev.ipc.pipe(exact=True)
    with here, there:
        child = multiprocessing.get_context("spawn").Process(target=there.send, args=[exact_value(2)])
        child.start()
        assert_same(here.recv(60), exact_value(2))
        child.join()


def test_exact_calls():
    async def call(address):
        async with ev.ipc.AsyncClient(address, exact=True, timeout=30) as client:
            return await client.call(exact_value(2))

    with ev.ipc.serve(lambda request: request, exact=True) as server:
        with ev.ipc.Client(server.address, exact=True) as client:
            assert_same(client.call(exact_value(2)), exact_value(2))
        assert_same(asyncio.run(call(server.address)), exact_value(2))


def test_connecting_times_out_when_the_server_never_answers(tls, tmp_path):
    options = {"ssl": tls[1], "timeout": 0.05}
    with socket.create_server(("127.0.0.1", 0)) as silent, ev.ipc.listen(tmp_path / "s") as unix:
        for attempt in (
            ev.ipc.AsyncClient(silent.getsockname(), **options).call(1),
            ev.ipc.open_connection(*silent.getsockname(), **options),
            ev.ipc.open_unix_connection(unix.address, **options),
        ):
            with pytest.raises(TimeoutError):
                asyncio.run(attempt)


def test_an_async_channel_times_out_and_goes_on():
    async def main():
        here, there = map(ev.ipc.AsyncChannel, ev.ipc.pipe())
        async with here, there:
            with pytest.raises(TimeoutError):
                await there.recv(0.01)
            with pytest.raises(TimeoutError) as begun:
                await here.send(np.ones(2_000_000), 0.01)
            with pytest.raises(TimeoutError) as unsent:
                await here.send("never", 0.01)
            assert begun.value.characters_written > 0 == unsent.value.characters_written
            assert (await there.recv(30)).sum() == 2_000_000
            await here.send("last", 30)
            assert await there.recv(0) == "last"

    asyncio.run(main())
