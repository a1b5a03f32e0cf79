"""A writer that packs keeps every promise of one that does not."""

import contextlib
import errno
import io
import os
import random
import subprocess
import sys
import threading
import time

import numpy as np
import orjson
import pytest
import zstandard

import evalue_codec as ev
from tests.support.helpers import Pipe, run_python, written
from tests.support.interrupts import at_every_moment, is_injected


def requests(count):
    draw = random.Random(0)
    return [
        {"n": n, "model": draw.choice(["small", "large-v2"]), "ms": round(draw.lognormvariate(4, 1), 2)}
        for n in range(count)
    ]


def records_in(path):
    with ev.Reader(path, unfinished=True) as reader:
        return list(reader)


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.core(reason="only the core cuts values into columns")
def test_a_log_is_smaller_than_compressed_json_lines():
    records = requests(20_000)
    lines = zstandard.compress(b"\n".join(map(orjson.dumps, records)))
    assert len(written(records, compress="zstd", flush_every=None)) < len(lines)


def prose(draw, words):
    return " ".join(f"w{draw.randrange(3000)}" for _ in range(words))


def chats(count):
    draw = random.Random(0)
    prompts = [prose(draw, 300) for _ in range(8)]
    return [
        {"n": n, "messages": [{"system": draw.choice(prompts)}, {"user": prose(draw, 30)}]}
        for n in range(count)
    ]


def rounded_scores(count):
    draw = random.Random(0)
    return [{"n": n, "scores": [round(draw.random(), 3) for _ in range(10)]} for n in range(count)]


@pytest.mark.core(reason="only the core cuts values into columns")
@pytest.mark.parametrize("make", [chats, rounded_scores])
def test_repeated_prompts_and_rounded_floats_stay_near_compressed_json_lines(make):
    records = make(2000)
    data = written(records, compress="zstd", flush_every=None)
    assert len(data) < 1.5 * len(zstandard.compress(b"\n".join(map(orjson.dumps, records))))
    with ev.Reader(io.BytesIO(data)) as reader:
        assert list(reader) == reader.take(range(2000)) == records


def test_a_pack_stays_within_its_bounds_if_only_the_first_records_repeat():
    draw = random.Random(0)
    records = [draw.randbytes(3000)] * 30 + [draw.randbytes(3000) for _ in range(140)]
    assert list(ev.Reader(io.BytesIO(written(records, compress="zstd", flush_every=None)))) == records


def test_the_records_that_a_closed_file_object_missed_are_named(path):
    with open(path, "wb") as file:
        writer = ev.Writer(file, compress="zstd", flush_every=None)
        writer.write(0)
        writer.write(1)
    with pytest.raises(OSError, match="written to a BufferedWriter, records 0 to 1 are lost"):
        writer.close()


@pytest.mark.parametrize("sizes", [[0], [0, 0], [20, 20], [3000] * 3, [1] * 5000])
def test_packing_never_makes_a_file_larger(sizes):
    records = [random.Random(number).randbytes(size) for number, size in enumerate(sizes)]
    data = written(records, compress="zstd")
    assert len(data) <= len(written(records))
    assert list(ev.Reader(io.BytesIO(data))) == records


def test_a_record_that_cannot_be_encoded_fails_alone(path):
    with ev.Writer(path, compress="zstd") as writer:
        writer.write(1)
        with pytest.raises(ev.EncodeError):
            writer.write([2, object()])
        writer.write(3)
    assert records_in(path) == [1, 3]


def test_records_reach_a_file_in_time(path):
    with ev.Writer(path, compress="zstd", flush_every=0.05) as writer:
        for total in (3, 6):
            for number in range(total - 3, total):
                writer.write(number)
            wait_until(lambda total=total: records_in(path) == list(range(total)))


def test_with_no_delay_each_record_is_there_at_once(path):
    with ev.Writer(path, compress="zstd", flush_every=0) as writer:
        for number in range(3):
            writer.write(number)
            assert records_in(path) == list(range(number + 1))


def test_records_reach_a_pipe_in_time():
    readable, writable = os.pipe()
    with (
        open(readable, "rb") as source,
        open(writable, "wb") as sink,
        ev.Writer(sink, compress="zstd", flush_every=0.05) as writer,
    ):
        for number in range(4):
            writer.write(number)
        records = iter(ev.Reader(source))
        assert [next(records) for _ in range(4)] == [0, 1, 2, 3]


def test_a_blocked_pipe_delays_no_other_writer(path):
    class Blocked(io.BytesIO):
        def write(self, data):
            is_waiting.set()
            may_go_on.wait()
            return super().write(data)

    is_waiting, may_go_on = threading.Event(), threading.Event()
    with ev.Writer(Blocked(), compress="zstd", flush_every=0.01) as blocked:
        try:
            blocked.write(0)
            assert is_waiting.wait(20)
            with ev.Writer(path, compress="zstd", flush_every=0.01) as writer:
                writer.write(1)
                wait_until(lambda: records_in(path) == [1])
        finally:
            may_go_on.set()


def test_a_timed_write_that_fails_is_reported():
    class Broken(io.BytesIO):
        def write(self, data):
            has_failed.set()
            raise BrokenPipeError(errno.EPIPE, "nobody reads")

    has_failed = threading.Event()
    writer = ev.Writer(Broken(), compress="zstd", flush_every=0.2)
    writer.write(0)
    assert has_failed.wait(20)
    with pytest.raises(BrokenPipeError, match="nobody reads"):
        writer.write(1)
    with pytest.raises(OSError, match="record 0 is lost"):
        writer.close()


@pytest.mark.parametrize("ending", ["pass", "raise SystemExit(0)", "del writer"])
def test_waiting_records_are_written_at_exit_and_not_by_a_forked_child(path, ending):
    code = f"""
        import os, sys, evalue_codec as ev
        writer = ev.Writer(sys.argv[1], compress="zstd", flush_every=None)
        for number in range(100):
            writer.write(number)
        if not os.fork():
            try:
                writer.write("child")
            except RuntimeError:
                sys.exit(0)
            os._exit(1)
        assert os.wait()[1] == 0
        writer.write(100)
        {ending}
    """
    run_python(code, path)
    assert list(ev.Reader(path)) == list(range(101))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_writer_goes_on_after_ctrl_c_and_loses_nothing(path):
    records = [0, 1, 2, b"x" * 5000, 4, 5, 6, 7]

    def prepare():
        path.unlink(missing_ok=True)
        writers[:], returned[:] = [ev.Writer(path, compress="zstd", metadata={"a": 1}, sync=False)], []

    def write():
        for number, record in enumerate(records):
            with contextlib.suppress(KeyboardInterrupt):
                writers[0].write((number, record))
                returned.append(number)
                writers[0].flush() if number == 5 else None
        writers[0].close()

    writers, returned = [], []
    for error in at_every_moment(write, prepare, code=os.path.join(ev.__path__[0], "_log")):
        writers[0].close()
        assert error is None or is_injected(error)
        assert [number for number, _ in ev.Reader(path)] in (returned, list(range(len(records))))


def test_threads_share_a_writer(path):
    def write(thread):
        for number in range(1500):
            writer.write((thread, number, np.ones(2000) if number % 500 == 0 else None))

    with ev.Writer(path, compress="zstd", flush_every=0.002) as writer:
        threads = [threading.Thread(target=write, args=[thread]) for thread in range(3)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
    records = records_in(path)
    for thread in range(3):
        assert [number for owner, number, _ in records if owner == thread] == list(range(1500))


def test_an_appender_cuts_a_torn_pack_and_keeps_the_others(path):
    with ev.Writer(path, compress="zstd", flush_every=None) as writer:
        for number in range(20):
            writer.write(number)
            writer.flush() if number == 9 else None
    path.write_bytes(path.read_bytes()[:-150])
    with pytest.warns(ev.UnfinishedWarning), ev.Writer(path, "a", compress="zstd") as writer:
        writer.write("a"), writer.write("b")
    assert ev.Reader(path)[:] == [*range(10), "a", "b"]


def test_a_live_log_is_followed(path):
    with ev.Writer(path, compress="zstd", flush_every=None) as writer, ev.Reader(path, follow=True) as live:
        records = iter(live)
        for start in (0, 700):
            for number in range(start, start + 700):
                writer.write(number)
            writer.flush()
            assert [next(records) for _ in range(700)] == list(range(start, start + 700))


def test_shards_stay_within_their_size_and_are_packed(tmp_path):
    records = requests(4000)
    with ev.datasets.ShardWriter(tmp_path / "part-*.ev", max_bytes=30_000, compress="zstd") as writer:
        for record in records:
            writer.write(record)
    sizes = [os.path.getsize(path) for path in writer.paths]
    assert max(sizes) <= 30_000 < sum(sizes) < len(written(records)) / 4
    assert list(ev.Reader(tmp_path)) == records


def test_convert_packs_a_log_that_trickled_in(tmp_path):
    records = requests(500)
    (tmp_path / "slow.ev").write_bytes(written(records, compress="zstd", flush_every=0))
    ev.convert(tmp_path / "slow.ev", tmp_path / "small.ev", compress="zstd")
    assert (tmp_path / "small.ev").read_bytes() == written(records, compress="zstd", flush_every=None)


def test_convert_passes_packed_records_on_while_its_input_waits():
    command = [sys.executable, "-m", "evalue_codec", "convert", "-", "-", "--to", "ev", "--compress"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        with ev.Writer(process.stdin) as writer:
            for number in range(5):
                writer.write(number)
            records = iter(ev.Reader(process.stdout))
            assert [next(records) for _ in range(5)] == list(range(5))
        process.stdin.close()
        assert list(records) == []
    assert process.returncode == 0


@pytest.mark.core(reason="a record that is read alone has left the pipe before it is decoded")
def test_a_pipe_is_read_on_after_an_interrupt_inside_a_pack():
    class Interrupts:
        pass

    def decode(value):
        if pending:
            raise pending.pop()
        return value

    pending, registry = [KeyboardInterrupt()], ev.Registry()
    registry.register(Interrupts, "test.Interrupts", encode=lambda _: "late", decode=decode)
    data = written([0, 1, 2, Interrupts(), 4], compress="zstd", registry=registry)
    reader, found = ev.Reader(Pipe(data, 1000), registry=registry), []
    with pytest.raises(KeyboardInterrupt):
        found.extend(iter(reader))
    assert (found, list(reader)) == ([0, 1, 2], ["late", 4])
