"""What the other process, or thread, does."""

import contextlib
import resource

import numpy as np

import evalue_codec as ev

MESSAGES = [
    None,
    {"ids": [1, 2]},
    np.arange(3000.0),
    {"a": np.arange(900_000).reshape(300, -1).T, "b": np.ones(9999)},
]


def echo(channel):
    with channel:
        for value in channel:
            if isinstance(value, str) and value == "stop":
                return
            channel.send(value)


def send_endless_message(channel):
    channel.send("ready")
    channel.send(np.ones(1 << 24))


def send_numbered(channel, count):
    with channel:
        image = np.empty(20_000, np.int32)
        for number in range(count):
            image[:] = number
            channel.send(image)


def is_shared(array):
    with open("/proc/self/maps") as maps:
        spans = [line.split()[0].split("-") for line in maps if "memfd:evalue" in line]
    return any(int(start, 16) <= array.ctypes.data < int(end, 16) for start, end in spans)


@contextlib.contextmanager
def at_most_descriptors(count):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


if __name__ == "__main__":
    channel = ev.ipc.stdio()
    print("a stray line", flush=True)
    echo(channel)
