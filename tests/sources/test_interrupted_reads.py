"""After an exception, a Reader's iterator gives the next record or raises. It never skips or ends early."""

import contextlib
import gc
import gzip
import io
import itertools
import json
import os
import socket

import numpy as np
import pytest

import evalue_codec as ev
from evalue_codec._frames.decoder import RecordDecoder
from tests.support.helpers import Pipe, flipped, written
from tests.support.interrupts import HANDLERS, alarm, at_every_moment, is_caused_by_injected, raising

SMALL = [{"id": number} for number in range(4)]
LARGE = [{"id": 0}, {"id": 1, "x": np.zeros(300_000, "u1")}, {"id": 2}]


def collect(records, found):
    """Add each record's id, with no moment between at which the test itself could lose one."""
    for record in records:
        found += [record["id"]]


def assert_whole_or_refused(records, found, count):
    try:
        collect(records, found)
    except RuntimeError as error:
        assert "cannot go on" in str(error)
        assert found == list(range(len(found)))
        with pytest.raises(RuntimeError, match="cannot go on"):
            next(iter(records))
    else:
        assert found == list(range(count))


def assert_survives_every_moment(open_reader, count, *, iterates_again=False, kind="Ctrl-C"):
    state = {}

    def prepare():
        reader = open_reader()
        state.update(reader=reader, records=iter(reader), found=[])

    collect(open_reader(), [])  # which does the imports
    for error in at_every_moment(lambda: collect(state["records"], state["found"]), prepare, raising(kind)):
        assert error is None or is_caused_by_injected(error)
        with state["reader"]:
            assert_whole_or_refused(state["reader" if iterates_again else "records"], state["found"], count)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("iterates_again", [False, True])
@pytest.mark.parametrize(
    ("values", "writing", "at_most"),
    [(SMALL, {}, 64), (SMALL, {"compress": "zstd"}, 4096), (LARGE, {"metadata": {"a": 1}}, 1 << 20)],
    ids=["small", "packed", "large"],
)
def test_a_pipe_interrupted_at_every_moment(values, writing, at_most, iterates_again):
    data = written(values, **writing)[:-64]  # with no index, which would notice a missing record

    def open_reader():
        return ev.Reader(Pipe(data, at_most), unfinished=True)

    assert_survives_every_moment(open_reader, len(values), iterates_again=iterates_again, kind="alarm")


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("source", ["file", "folder", "fields", "gzip", "query on a pipe", "text"])
def test_other_sources_interrupted_at_every_moment(tmp_path, source):
    values = SMALL[:2]
    data = written(values)
    (tmp_path / "a.ev").write_bytes(data)
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(value) + "\n" for value in values))
    open_reader = {
        "file": lambda: ev.Reader(tmp_path / "a.ev"),
        "folder": lambda: ev.Reader(tmp_path),
        "fields": lambda: ev.Reader(tmp_path / "a.ev", fields="id"),
        "gzip": lambda: ev.Reader(gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(data)))),
        "query on a pipe": lambda: ev.Reader(Pipe(data, 4096), where="id >= 0"),
        "text": lambda: ev.Reader(tmp_path / "a.jsonl"),
    }[source]
    assert_survives_every_moment(open_reader, len(values))


def test_a_large_record_whose_decoding_is_interrupted_is_not_skipped(monkeypatch):
    def interrupt(self, frame):
        monkeypatch.undo()
        raise KeyboardInterrupt

    reader = ev.Reader(Pipe(written(LARGE), 1 << 20))
    assert next(iter(reader)) == {"id": 0}
    monkeypatch.setattr(RecordDecoder, "decode", interrupt)
    with pytest.raises(KeyboardInterrupt):
        next(iter(reader))
    with pytest.raises(RuntimeError, match="KeyboardInterrupt, and cannot go on") as caught:
        next(iter(reader))
    assert isinstance(caught.value.__cause__, KeyboardInterrupt)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("first", ["metadata", "records"])
def test_the_metadata_of_an_interrupted_pipe_is_whole_or_refused(first):
    data = written(SMALL[:1], metadata={"a": 1})[:-64]
    state = {}

    def prepare():
        state.update(reader=ev.Reader(Pipe(data, 64), unfinished=True), found=[])

    def action():
        return state["reader"].metadata if first == "metadata" else collect(state["reader"], state["found"])

    for _ in at_every_moment(action, prepare):
        with contextlib.suppress(RuntimeError):
            assert state["reader"].metadata == {"a": 1}
        assert_whole_or_refused(state["reader"], state["found"], 1)


@pytest.mark.parametrize("buffering", [0, -1])
@pytest.mark.parametrize("handler", HANDLERS)
def test_a_signal_during_the_wait_for_a_pipe_loses_nothing(handler, buffering):
    handle, raised = HANDLERS[handler]
    values = [{"id": number, "text": "x" * 200} for number in range(3)]
    data = written(values)
    reading, writing = os.pipe()
    with open(reading, "rb", buffering) as source, open(writing, "wb", 0) as sink:
        records, found = iter(ev.Reader(source)), []
        for start, end in itertools.pairwise([0, 0, 10, 100, 400, 512, len(data)]):
            sink.write(data[start:end])
            with pytest.raises(raised), alarm(handle, 0.05):
                collect(records, found)
        sink.close()
        collect(records, found)
    assert found == [0, 1, 2]


def test_bytes_that_a_buffered_file_has_dropped_are_no_torn_tail():
    """`BufferedReader.readinto` forgets how much it has read if a later wait is interrupted."""
    data = written([{"id": 0, "x": np.zeros(40_000, "u1")}])[:-64]
    chunks = [data[:1000], data[1000:2000], None, data[2000:], b""]

    class Raw(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            if (chunk := chunks.pop(0)) is None:
                raise TimeoutError
            buffer[: len(chunk)] = chunk
            return len(chunk)

    records = iter(ev.Reader(io.BufferedReader(Raw()), unfinished=True))
    with pytest.raises(TimeoutError):
        next(records)
    with pytest.raises(RuntimeError, match="cannot go on"):
        next(records)


@pytest.mark.parametrize("handler", ["partial", "written in C"])
def test_a_signal_inside_a_file_that_is_written_in_python_ends_the_pass(handler):
    """Its code may have received bytes just before."""
    handle, raised = HANDLERS[handler]
    one, other = socket.socketpair()
    with one, other, one.makefile("rb") as file:
        records = iter(ev.Reader(file))
        with pytest.raises(raised), alarm(handle, 0.05):
            next(records)
        with pytest.raises(RuntimeError, match="cannot go on"):
            next(records)


def test_damage_is_never_followed_by_a_clean_end():
    data = flipped(written(SMALL), 100)
    of_pipe, of_file = iter(ev.Reader(Pipe(data))), iter(ev.Reader(io.BytesIO(data)))
    for records, later in ((of_pipe, ev.ChecksumError), (of_file, RuntimeError)):
        with pytest.raises(ev.ChecksumError):
            list(records)
        for _ in range(2):
            with pytest.raises(later):
                next(records)


@pytest.mark.parametrize("where", [None, "id >= 0"])
@pytest.mark.parametrize("job", ["failed convert", "convert of one", "to_arrow", "digest"])
def test_a_loop_over_a_pipe_is_refused_once_a_job_has_read_from_it(tmp_path, job, where):
    values = [{"id": number, "v": 1j if number == 1 else 1.0} for number in range(2000)]
    reader = ev.Reader(Pipe(written(values), 4096), where=where, drop="v" if job == "to_arrow" else None)
    if job == "failed convert":
        with pytest.raises(ValueError, match="would lose"):
            ev.convert(reader, tmp_path / "a.jsonl")
    elif job == "convert of one":
        ev.convert(reader, tmp_path / "a.ev", record=3)
    else:
        reader.to_arrow() if job == "to_arrow" else ev.digest(reader)
    with pytest.raises(ValueError, match="can be read only once"):
        list(reader)


def test_a_closed_reader_of_a_pipe_says_so():
    reader = ev.Reader(Pipe(written(SMALL)))
    reader.close()
    with pytest.raises(ValueError, match="the Reader is closed"):
        list(reader)


@pytest.mark.parametrize("compress", [None, "zstd"])
@pytest.mark.parametrize("query", [{}, {"fields": "box"}, {"fields": "box,id"}, {"drop": "id"}])
@pytest.mark.parametrize("size", [1, 300_000])
@pytest.mark.parametrize("read", [list, lambda reader: reader[:], lambda reader: reader.take([0, 1, 2])])
def test_an_interrupt_in_a_decoder_is_not_swallowed_by_a_second_try(read, size, query, compress):
    calls = []

    def decode(value):
        calls.append(value)
        if len(calls) == 2:
            raise TimeoutError
        return value

    registry = ev.Registry()
    registry.register(type("Box", (), {}), "box", encode=id, decode=decode)
    values = [{"id": np.zeros(size, "u1"), "box": ev.Named("box", number)} for number in range(3)]
    data = written(values, compress=compress)
    with pytest.raises(ev.DecodeError) as caught:
        read(ev.Reader(io.BytesIO(data), registry=registry, **query))
    assert isinstance(caught.value.__cause__, TimeoutError)
    assert (calls.count(1), caught.value.record, caught.value.steps) == (1, 1, ("box",))


def test_a_dropped_iterator_closes_its_files_without_the_cycle_collector(tmp_path):
    (tmp_path / "a.ev").write_bytes(written(SMALL))

    def fail():
        records = iter(ev.Reader(tmp_path, type=int))
        with contextlib.suppress(ev.ValidationError):
            next(records)

    def leave_early():
        next(iter(ev.Reader(tmp_path / "a.ev", follow=True)))

    gc.collect()
    gc.disable()
    try:
        before = len(os.listdir("/dev/fd"))
        fail()
        leave_early()
        assert len(os.listdir("/dev/fd")) <= before
    finally:
        gc.enable()
