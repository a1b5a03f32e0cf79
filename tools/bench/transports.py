"""Other libraries' ways between two processes, each behind `send` and `recv`, at its fastest."""

import ctypes
import functools
import math
import uuid
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

_ENCODER, _DECODER = msgspec.msgpack.Encoder(), msgspec.msgpack.Decoder()
_HEAD = 64  # before an array in iceoryx2's memory


def _describe(array: np.ndarray) -> bytes:
    return _ENCODER.encode((array.dtype.str, array.shape))


def _view(description: Any, memory: Any, start: int = 0) -> dict[str, np.ndarray]:
    dtype, shape = _DECODER.decode(description)
    return {"x": np.frombuffer(memory, dtype, math.prod(shape), start).reshape(shape)}


class Iceoryx:
    """An array is copied once, and the receiver spins, then views it."""

    @classmethod
    def pair(cls, folder: Path, largest: int) -> list[functools.partial["Iceoryx"]]:
        names = [uuid.uuid4().hex for _ in range(2)]
        return [
            functools.partial(cls, folder, *names, largest),
            functools.partial(cls, folder, *names[::-1], 0),
        ]

    def __init__(self, folder: Path, outgoing: str, incoming: str, largest: int) -> None:
        import iceoryx2

        iceoryx2.set_log_level(iceoryx2.LogLevel.Error)
        config = iceoryx2.config.default()
        config.global_cfg.root_path = iceoryx2.Path.new(str(folder))
        self._node = iceoryx2.NodeBuilder.new().config(config).create(iceoryx2.ServiceType.Ipc)
        services = [
            self._node.service_builder(iceoryx2.ServiceName.new(name))
            .publish_subscribe(iceoryx2.Slice[ctypes.c_uint8])
            .max_subscribers(1)
            .open_or_create()
            for name in (outgoing, incoming)
        ]
        self._publisher = services[0].publisher_builder().initial_max_slice_len(largest + 256).create()
        self._subscriber = services[1].subscriber_builder().create()

    def send(self, message: Any) -> None:
        if isinstance(message, dict) and "x" in message:
            array, description = message["x"], _describe(message["x"])
            sample = self._publisher.loan_slice_uninit(_HEAD + array.nbytes)
            ctypes.memmove(
                sample.payload_ptr, bytes([0xC1, len(description)]) + description, 2 + len(description)
            )
            ctypes.memmove(sample.payload_ptr + _HEAD, array.ctypes.data, array.nbytes)
        else:
            sample = self._publisher.loan_slice_uninit(len(data := _ENCODER.encode(message)))
            ctypes.memmove(sample.payload_ptr, data, len(data))
        sample.assume_init().send()

    def recv(self) -> Any:
        self._sample = None  # the last message's view ends here
        while (sample := self._subscriber.receive()) is None:
            pass
        self._sample, memory = sample, sample.payload().as_memory_view().cast("B")
        if memory[0] != 0xC1:  # which msgpack never uses
            return _DECODER.decode(memory)
        return _view(memory[2 : 2 + memory[1]], memory, _HEAD)


class Zmq:
    """Over a Unix socket, with no copy but the kernel's."""

    @classmethod
    def pair(cls, folder: Path) -> list[functools.partial["Zmq"]]:
        return [functools.partial(cls, f"ipc://{folder}/zmq", binds) for binds in (True, False)]

    def __init__(self, address: str, binds: bool) -> None:
        import zmq

        self._socket = zmq.Context().socket(zmq.PAIR)
        self._socket.bind(address) if binds else self._socket.connect(address)

    def send(self, message: Any) -> None:
        if isinstance(message, dict):
            self._socket.send_multipart([_describe(message["x"]), message["x"]], copy=False)
        else:
            self._socket.send(_ENCODER.encode(message))

    def recv(self) -> Any:
        first = self._socket.recv(copy=False)
        return _view(first, self._socket.recv(copy=False)) if first.more else _DECODER.decode(first)
