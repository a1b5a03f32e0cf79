import asyncio
import os
import sys

import numpy as np
import pytest

import evalue_codec as ev
from tests.ipc import peers
from tests.support.helpers import ROOT, assert_same


def run(coroutine):
    asyncio.run(asyncio.wait_for(coroutine, 60))


async def echo(channel):
    async for value in channel:
        await channel.send(value)


async def check_echo(channel):
    async with channel:
        for message in peers.MESSAGES:
            await channel.send(message)
            assert_same(await channel.recv(), message)


def async_pipe():
    return map(ev.ipc.AsyncChannel, ev.ipc.pipe())


@pytest.mark.parametrize("kind", ["unix", "shared", "tcp", "tls"])
def test_a_server_with_several_clients(tmp_path, tls, kind):
    async def main():
        if kind in ("tcp", "tls"):
            contexts = tls if kind == "tls" else (None, None)
            server = await ev.ipc.start_server(echo, port=0, ssl=contexts[0])
            clients = [ev.ipc.open_connection(*server.address, ssl=contexts[1]) for _ in range(3)]
        else:
            server = await ev.ipc.start_unix_server(echo, tmp_path / "s", shared_memory=kind == "shared")
            clients = [
                ev.ipc.open_unix_connection(server.address, shared_memory=kind == "shared") for _ in range(3)
            ]
        async with server:
            await asyncio.gather(*map(check_echo, await asyncio.gather(*clients)))

    run(main())
    assert not os.listdir(tmp_path)


def test_a_subprocess(monkeypatch):
    async def main():
        process, channel = await ev.ipc.create_subprocess_exec(sys.executable, "-m", "tests.ipc.peers")
        await check_echo(channel)
        assert await process.wait() == 0

    monkeypatch.chdir(ROOT)
    run(main())


def test_garbage_from_one_client_closes_only_its_channel():
    async def main():
        reported = []
        asyncio.get_running_loop().set_exception_handler(
            lambda _, context: reported.append(context["exception"])
        )
        async with await ev.ipc.start_server(echo, port=0) as server:
            good = await ev.ipc.open_connection(*server.address)
            reader, writer = await asyncio.open_connection(*server.address)
            writer.write(b"garbage")
            assert await reader.read() == b""
            writer.close()
            await check_echo(good)
        assert list(map(type, reported)) == [ev.DecodeError]

    run(main())


def test_a_client_sees_the_end_when_its_handler_returns():
    async def main():
        async with await ev.ipc.start_server(lambda channel: channel.send("hello")) as server:
            assert [value async for value in await ev.ipc.open_connection(*server.address)] == ["hello"]

    run(main())


def test_a_cancelled_recv_loses_nothing():
    async def main():
        (a, b), big, cancelled = async_pipe(), np.arange(3_000_000), 0
        sending = asyncio.create_task(a.send(big))
        while True:
            receiving = asyncio.create_task(b.recv())
            for _ in range(3):
                await asyncio.sleep(0)
            if not receiving.cancel():
                break
            cancelled += 1
        assert cancelled > 3
        assert_same(receiving.result(), big)
        await sending

    run(main())


def test_a_sender_waits_for_a_slow_receiver_and_a_cancelled_send_arrives_whole():
    async def main():
        (a, b), big = async_pipe(), np.ones(3_000_000)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(a.send(big), 0.05)
        big[:] = 2
        first, second, _ = await asyncio.gather(b.recv(), b.recv(), a.send("next"))
        assert (first.sum(), second, b.poll()) == (3_000_000, "next", False)

    run(main())


def test_closing_wakes_a_task_that_is_receiving():
    async def main():
        a, _b = async_pipe()
        asyncio.get_running_loop().call_later(0.01, a.close)
        with pytest.raises(OSError, match="closed"):
            await a.recv()

    run(main())
