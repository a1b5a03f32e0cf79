"""The Python interfaces of the matrix. Each gives the actions to time: ours, and the others."""

import collections
import contextlib
import functools
import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import evalue_codec as ev

from ..equality import is_same
from ..measuring import OURS
from ..peers import Codec
from .inputs import Input

Actions = dict[str, Callable[[], Any]]
PLAIN = "plain values"
_LOG_REPEATS = 5  # so that opening the file is a small part of the time for a large log
_FITS_A_SOCKET = 16 << 10  # bytes that can be sent before anyone receives


def _codecs(given: Input, peers: dict[str, Codec], ours: Codec) -> dict[str, tuple[Codec, Any]]:
    """Pair each contender with the value that it gets. With no peer, ours also runs on plain values."""
    others = {name: (codec, given.value) for name, codec in peers.items()}
    return {OURS: (ours, given.value)} | (others or {PLAIN: (Codec(ev.dumps, ev.loads), given.plain)})


def _with(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    return functools.partial(function, **options) if options else function


def _default_codecs(given: Input) -> dict[str, tuple[Codec, Any]]:
    return _codecs(
        given, given.peers, Codec(_with(ev.dumps, **given.writing), _with(ev.loads, **given.reading))
    )


def _typed_codecs(given: Input) -> dict[str, tuple[Codec, Any]]:
    ours = Codec(_with(ev.dumps, **given.writing), _with(ev.loads, type=given.kind, **given.reading))
    ours.decode(ours.encode(given.value))  # a refusal comes before the search for peers
    return _codecs(given, given.exact_peers, ours)


def _exact_codecs(given: Input) -> dict[str, tuple[Codec, Any]]:
    ours = Codec(_with(ev.dumps, exact=True, **given.writing), _with(ev.loads, **given.writing))
    assert is_same(ours.decode(ours.encode(given.value)), given.value)
    return _codecs(given, given.exact_peers, ours)


def _encoding(codecs: dict[str, tuple[Codec, Any]]) -> Actions:
    return {name: functools.partial(codec.encode, value) for name, (codec, value) in codecs.items()}


def _decoding(codecs: dict[str, tuple[Codec, Any]]) -> Actions:
    return {
        name: functools.partial(codec.decode, codec.encode(value)) for name, (codec, value) in codecs.items()
    }


def _savers(given: Input) -> dict[str, Callable[[str], Any]]:
    def save_with(codec: Codec, path: str) -> None:
        with open(f"{path}.part", "wb") as file:
            file.write(codec.encode(given.value))
        os.replace(f"{path}.part", path)

    peers = {name: functools.partial(save_with, codec) for name, codec in given.peers.items()}
    ours = functools.partial(ev.save, given.value, **given.writing)
    return {OURS: ours} | (peers or {PLAIN: functools.partial(ev.save, given.plain)})


def _loaders(given: Input) -> dict[str, Callable[[str], Any]]:
    def load_with(codec: Codec, path: str) -> Any:
        with open(path, "rb") as file:
            return codec.decode(file.read())

    peers = {name: functools.partial(load_with, codec) for name, codec in given.peers.items()}
    return {OURS: _with(ev.load, **given.reading), PLAIN: ev.load} | peers


def _log_writers(given: Input) -> dict[str, Callable[[str], Any]]:
    """A peer's log has the size of each record before it."""
    repeats = 1 if given.is_small else _LOG_REPEATS
    items = given.items * repeats

    def write(values: list[Any], path: str, **options: Any) -> None:
        with ev.Writer(path, **options) as writer:
            for value in values:
                writer.write(value)

    def write_with(codec: Codec, path: str) -> None:
        with open(path, "wb") as file:
            for data in map(codec.encode, items):
                file.write(len(data).to_bytes(4) + data)

    peers = {name: functools.partial(write_with, codec) for name, codec in given.item_peers.items()}
    ours = functools.partial(write, items, **given.writing)
    return {OURS: ours} | (peers or {PLAIN: functools.partial(write, given.plain_items * repeats)})


def _log_readers(given: Input) -> dict[str, Callable[[str], Any]]:
    def read(path: str, **options: Any) -> None:
        with ev.Reader(path, **options) as reader:
            collections.deque(reader, maxlen=0)

    def read_with(codec: Codec, path: str) -> None:
        with open(path, "rb") as file:
            while size := file.read(4):
                codec.decode(file.read(int.from_bytes(size)))

    peers = {name: functools.partial(read_with, codec) for name, codec in given.item_peers.items()}
    return {OURS: _with(read, **given.reading), PLAIN: read} | peers


def _writing(given: Input, writers: dict[str, Callable[[str], Any]]) -> Actions:
    """Each contender writes a new file, and removes it."""

    def write_new(write: Callable[[str], Any], path: str) -> None:
        write(path)
        os.unlink(path)

    return {
        name: functools.partial(write_new, write, str(given.new_path())) for name, write in writers.items()
    }


def _reading(
    given: Input, writers: dict[str, Callable[[str], Any]], readers: dict[str, Callable[[str], Any]]
) -> Actions:
    actions = {}
    for name, write in writers.items():
        write(path := str(given.new_path()))
        actions[name] = functools.partial(readers[name], path)
    return actions


def _against_plain(given: Input, ours: Callable[[], Any], on_plain: Callable[[], Any]) -> Actions:
    return {OURS: ours} | ({} if given.is_plain else {PLAIN: on_plain})


def _digest(given: Input) -> Actions:
    ours = functools.partial(ev.digest, given.value, **given.writing)
    return _against_plain(given, ours, functools.partial(ev.digest, given.plain))


def _diff(given: Input) -> Actions:
    twin = Input(given.sample, None if given.is_small else len(given.items), Path())
    ours = functools.partial(ev.diff, given.value, twin.value, **given.writing)
    return _against_plain(
        given, ours, functools.partial(ev.diff, given.plain, ev.loads(ev.dumps(given.plain)))
    )


def echo(value: Any) -> Any:
    return value


class Workers:
    """The interfaces that need a thread or other processes. Those start when they are first needed."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        self._receiver = stack.enter_context(ThreadPoolExecutor(1))
        self._pools = functools.cache(self._start_pools)
        self._channels = functools.cache(self._open_channel)
        self._pipe = tuple(map(stack.enter_context, multiprocessing.Pipe()))

    def channel(self, given: Input) -> Actions:
        """One message goes one way. A peer's bytes go through a `multiprocessing.Pipe`."""
        sending, receiving = self._pipe
        near, far = self._channels(**given.reading)
        ways = {OURS: (functools.partial(near.send, given.value), far.recv)}
        for name, (encode, decode) in given.peers.items():
            ways[name] = (
                lambda encode=encode: sending.send_bytes(encode(given.value)),
                lambda decode=decode: decode(receiving.recv_bytes()),
            )
        if not given.peers:
            near, far = self._channels()
            ways[PLAIN] = (functools.partial(near.send, given.plain), far.recv)
        is_short = given.is_small and len(ev.dumps(given.value, **given.writing)) < _FITS_A_SOCKET
        transfer = self._in_turn if is_short else self._at_once
        return {name: functools.partial(transfer, *way) for name, way in ways.items()}

    def pool(self, given: Input) -> Actions:
        """The value goes to a worker and comes back."""
        pools = self._pools("spawn" if given.sample.framework == "jax" else "fork")  # jax cannot be forked
        return {
            name: lambda pool=pool: pool.submit(echo, given.value).result() for name, pool in pools.items()
        }

    def _open_channel(self, **options: Any) -> tuple[Any, ...]:
        return tuple(map(self._stack.enter_context, ev.ipc.pipe(**options)))

    def _start_pools(self, method: str) -> dict[str, Executor]:
        context = multiprocessing.get_context(method)
        pools = {"ProcessPoolExecutor": ProcessPoolExecutor, OURS: ev.ipc.Executor}
        return {name: self._stack.enter_context(pool(1, context)) for name, pool in pools.items()}

    def _in_turn(self, send: Callable[[], Any], receive: Callable[[], Any]) -> Any:
        send()
        return receive()

    def _at_once(self, send: Callable[[], Any], receive: Callable[[], Any]) -> Any:
        received = self._receiver.submit(receive)
        send()
        return received.result()


@contextlib.contextmanager
def python_interfaces() -> Iterator[dict[str, Callable[[Input], Actions]]]:
    with contextlib.ExitStack() as stack:
        workers = Workers(stack)
        yield {
            "dumps": lambda given: _encoding(_default_codecs(given)),
            "loads": lambda given: _decoding(_default_codecs(given)),
            "loads with type=": lambda given: _decoding(_typed_codecs(given)),
            "dumps with exact=True": lambda given: _encoding(_exact_codecs(given)),
            "loads after exact=True": lambda given: _decoding(_exact_codecs(given)),
            "save": lambda given: _writing(given, _savers(given)),
            "load": lambda given: _reading(given, _savers(given), _loaders(given)),
            "Writer": lambda given: _writing(given, _log_writers(given)),
            "Reader": lambda given: _reading(given, _log_writers(given), _log_readers(given)),
            "channel": workers.channel,
            "pool": workers.pool,
            "digest": _digest,
            "diff": _diff,
        }
