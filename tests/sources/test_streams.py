"""Pipes: their memory, interrupts, and what a misspelt `drop` lets through."""

import contextlib
import gc
import io
import os
import threading
import tracemalloc

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import Pipe, written


def fed_pipe(write):
    """The reading end of a real pipe, which a thread fills."""
    reading, writing = os.pipe()

    def feed():
        with open(writing, "wb") as file:
            write(file)

    threading.Thread(target=feed, daemon=True).start()
    return open(reading, "rb")


@pytest.mark.parametrize("megabytes", [2, 17])
@pytest.mark.parametrize("options", [{}, {"fields": "id"}, {"where": "id >= 0"}])
def test_memory_and_descriptors_stay_constant_with_no_collector(megabytes, options):
    record = written([{"id": 1, "x": np.zeros(megabytes << 20, "u1")}])
    descriptors = []
    gc.disable()
    tracemalloc.start()
    try:
        with fed_pipe(lambda file: file.writelines([record] * 12)) as file:
            for _ in ev.Reader(file, **options):
                descriptors.append(len(os.listdir("/proc/self/fd")))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert len(descriptors) == 12 and descriptors[-1] <= descriptors[1]
    assert peak < (4 * megabytes + 2) << 20


def test_each_record_comes_as_soon_as_it_has_arrived():
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb") as sink:
        records = iter(ev.Reader(source, where="id != 1", drop="secret"))
        writer = ev.Writer(sink, flush_every=0)
        for number in (0, 2):
            writer.write({"id": 1, "secret": 1})
            writer.write({"id": number, "secret": 1})
            assert next(records) == {"id": number}
        writer.close()


class Flaky(Pipe):
    """Times out before every other read, as a socket may."""

    is_ready = True

    def read(self, size):
        self.is_ready = not self.is_ready
        if not self.is_ready:
            raise TimeoutError
        return super().read(size)


def test_a_timeout_loses_no_record():
    values = [{"id": number, "x": "x" * 70 * number} for number in range(20)]
    reader, found = ev.Reader(Flaky(written(values, metadata={"a": 1}), 50)), []
    while len(found) < 21:
        try:
            found.append(next(iter(reader), None))
        except TimeoutError:
            continue
    assert (found, reader.metadata) == ([*values, None], {"a": 1})


def test_a_timeout_of_the_metadata_and_one_of_a_record_can_alternate():
    reader, found = ev.Reader(Flaky(written([1, 2], metadata={"a": "x" * 200}), 50)), []
    while len(found) < 3:
        with contextlib.suppress(TimeoutError):
            assert reader.metadata == {"a": "x" * 200}
        with contextlib.suppress(TimeoutError):
            found.append(next(iter(reader), None))
    assert found == [1, 2, None]


def test_a_query_that_was_interrupted_never_seems_to_end():
    reader = ev.Reader(Flaky(written([{"id": 1}] * 3)), where="id == 1")
    for error in (TimeoutError, RuntimeError, RuntimeError):
        with pytest.raises(error):
            next(iter(reader), None)


def test_a_misspelt_drop_lets_nothing_through(evalue):
    data = written([{"user": {"email": "a@example.org"}}] * 50, metadata={"a": 1})
    with pytest.raises(ev.PathError, match=r"no record has user\.emial"):
        next(iter(ev.Reader(Pipe(data), drop="user.emial")))
    for to in ("ev", "evt", "jsonl"):
        with pytest.raises(ev.PathError):
            ev.convert(Pipe(data), output := io.BytesIO(), to=to, drop="user.emial")
        assert b"example.org" not in output.getvalue()


def test_records_are_held_back_until_the_dropped_path_is_seen():
    values = [{"id": number} for number in range(100)]
    data = written([*values, {"id": 100, "secret": 1}, {"id": 101}])
    assert list(iter(ev.Reader(Pipe(data, 100), drop="secret"))) == [*values, {"id": 100}, {"id": 101}]


@pytest.mark.parametrize("record", [{"id": 1}, {"x": np.zeros(1 << 20, "u1")}], ids=["small", "large"])
def test_holding_back_is_bounded_and_an_optional_path_holds_nothing(record):
    class Endless(io.RawIOBase):
        data, left = written([record] * 10), b""

        def readable(self):
            return True

        def readinto(self, buffer):
            self.left = self.left or memoryview(self.data)
            count = min(len(buffer), len(self.left))
            buffer[:count], self.left = self.left[:count], self.left[count:]
            return count

    with pytest.raises(ev.PathError, match=r"no record has secret.*end it in \?"):
        next(iter(ev.Reader(io.BufferedReader(Endless()), drop="secret")))
    assert next(iter(ev.Reader(io.BufferedReader(Endless()), drop="secret?"))).keys() == record.keys()


@pytest.mark.parametrize("options", [{}, {"fields": "x"}])
def test_a_stream_is_held_to_the_limit(options):
    data = written([{"x": bytes(2000)}])
    with pytest.raises(ev.LimitError):
        list(
            iter(ev.Reader(io.BufferedReader(Raw(data)), limits=ev.Limits(max_record_bytes=1000), **options))
        )


class Raw(io.RawIOBase):
    def __init__(self, data):
        self.readinto = io.BytesIO(data).readinto

    def readable(self):
        return True
