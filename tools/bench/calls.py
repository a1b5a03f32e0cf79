"""A small call over TCP on loopback, to a plain handler in another process."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgspec

import evalue_codec as ev

from .channels import SMALL, in_child
from .measuring import OURS, Comparison, Effort, interleave, repeated

_ENCODE, _DECODE = msgspec.msgpack.encode, msgspec.msgpack.decode


def run(effort: Effort, folder: Path) -> Iterator[Comparison]:
    with _our_call() as ours, _grpc_call() as theirs:
        assert ours(SMALL) == theirs(SMALL) == SMALL["id"]
        timers = {
            name: repeated("call(SMALL)", 5 * effort.seconds, call=call, SMALL=SMALL)
            for name, call in ((OURS, ours), ("grpcio", theirs))
        }
        yield Comparison("a small call over TCP, to a plain handler", interleave(timers, effort.rounds), 2)


def serve_ours(_: None, control: Any) -> None:
    with ev.ipc.serve(lambda request: request["id"], ("127.0.0.1", 0)) as server:
        control.send(None)
        control.send(server.address)
        control.recv()


def serve_grpc(_: None, control: Any) -> None:
    """It carries msgspec's bytes, so that no code need be generated."""
    import grpc

    method = grpc.unary_unary_rpc_method_handler(lambda request, _: request["id"], _DECODE, _ENCODE)
    server = grpc.server(
        ThreadPoolExecutor(32), [grpc.method_handlers_generic_handler("ids", {"get": method})]
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    control.send(None)
    control.send(port)
    control.recv()
    server.stop(None).wait()


@contextlib.contextmanager
def _our_call() -> Iterator[Callable[[Any], Any]]:
    with in_child(serve_ours, None) as control, ev.ipc.Client(control.recv()) as client:
        yield client.call


@contextlib.contextmanager
def _grpc_call() -> Iterator[Callable[[Any], Any]]:
    import grpc

    with (
        in_child(serve_grpc, None) as control,
        grpc.insecure_channel(f"ipv4:127.0.0.1:{control.recv()}", [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        yield channel.unary_unary("/ids/get", _ENCODE, _DECODE)
