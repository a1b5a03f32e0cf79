import contextlib
import io
import itertools
import os
import random
import signal
import time
import warnings

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import flipped, run_python, saved, written


def append(path, *values, **options):
    with ev.Writer(path, "a", **options) as writer:
        for value in values:
            writer.write(value)


def test_appending_adds_records_and_rewrites_nothing(path):
    append(path, 1)
    before = path.read_bytes()
    append(path, 2, 3), append(path), append(path, 4)
    reader = ev.Reader(path)
    assert (list(reader), reader[:], reader.finished) == ([1, 2, 3, 4], [1, 2, 3, 4], True)
    assert path.read_bytes().startswith(before)


def test_appending_to_a_finished_file_reads_only_its_last_index():
    class Counting(io.BytesIO):
        count = 0

        def readinto(self, buffer):
            self.count += len(buffer)
            return super().readinto(buffer)

    append(file := Counting(written([bytes(100_000)] * 20)), "new")
    assert file.count < 300
    file.seek(0)
    assert ev.Reader(file)[20] == "new"


@pytest.mark.parametrize(
    "tail", [b"\x89E", saved("x" * 500)[:200], bytes(5000)], ids=["magic", "frame", "zeros"]
)
@pytest.mark.parametrize("start", [written([1, 2]), written([1, 2])[:128]], ids=["finished", "unfinished"])
def test_a_torn_tail_is_cut_with_a_warning(path, start, tail):
    path.write_bytes(start + tail)
    with pytest.warns(ev.UnfinishedWarning, match=f"cutting {len(tail)} bytes"):
        append(path, 3)
    assert list(ev.Reader(path)) == ev.Reader(path)[:] == [1, 2, 3]


@pytest.mark.parametrize(
    "data",
    [
        b"someone's notes",
        written([1]) + b"junk",
        flipped(written([1]), -20),
        flipped(saved(np.ones(999))[:-64], 999),
    ],
    ids=["foreign", "junk", "index", "record"],
)
def test_damage_is_refused_and_left_alone(path, data):
    path.write_bytes(data)
    for _ in range(2):  # the lock is released too
        with pytest.raises(ev.DecodeError):
            append(path, 2)
    assert path.read_bytes() == data


def test_appending_after_many_crashes_reads_only_the_last_ones_records():
    class Counting(io.BytesIO):
        count = 0

        def readinto(self, buffer):
            self.count += len(buffer)
            return super().readinto(buffer)

    file, inner = Counting(), written([1, 2])  # whose index must not be taken for the file's own
    for number in range(60):
        file.count = 0
        with contextlib.suppress(KeyError), ev.Writer(file, "a") as writer:
            writer.write((number, np.frombuffer(inner * 100, np.uint8)))
            raise KeyError
    assert file.count < len(file.getvalue()) / 8
    append(file)
    assert [number for number, _ in ev.Reader(io.BytesIO(file.getvalue()))] == list(range(60))


def test_sync_of_1_is_true(path, monkeypatch):
    with ev.Writer(path, sync=1) as writer:
        monkeypatch.setattr(os, "fsync", (synced := []).append)
        writer.write(1), writer.flush()
        assert synced


@pytest.mark.parametrize("mode", ["x", "w", "a"])
def test_a_second_writer_is_refused(path, mode):
    if mode != "x":
        ev.save(0, path)
    with ev.Writer(path, mode) as writer:
        writer.write(1)
        for second in (lambda: ev.Writer(path, "a"), lambda: ev.Writer(path, "w"), lambda: ev.save(2, path)):
            with pytest.raises(BlockingIOError, match="another writer"):
                second()
    append(path, 2)
    assert list(ev.Reader(path))[-2:] == [1, 2]


def test_a_durable_writer_syncs_its_records_before_their_index(path, monkeypatch):
    ev.save(1, path)
    sizes = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: sizes.append(path.stat().st_size))
    append(path, 2, sync=True)
    assert sizes[-2:] == [192, 256]


def numbered(number):
    return number, np.full([3, 700, 200_000][number % 3], number, np.int32)


def count_right_records(path):
    with ev.Reader(path, unfinished=True) as reader:
        for expected, (number, array) in enumerate(reader[:]):
            assert number == expected
            assert np.array_equal(array, numbered(number)[1])
        return len(reader)


def write_until_killed(path, start, report):
    warnings.simplefilter("ignore")
    os.write(report, start.to_bytes(4, "little"))
    for first in range(start, start + 400, 4):
        with ev.Writer(path, "a") as writer:
            for number in range(first, first + 4):
                writer.write(numbered(number))
                writer.flush()
                os.write(report, (number + 1).to_bytes(4, "little"))


def kill_a_writer(path, start, delay):
    """The number of records that it had flushed."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        with contextlib.suppress(BaseException):
            write_until_killed(path, start, writing)
        os._exit(1)
    os.close(writing)
    with open(reading, "rb") as reports:
        first = reports.read(4)
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        return int.from_bytes((first + reports.read())[-4:], "little")


def test_a_writer_killed_at_random_moments_loses_nothing_that_it_flushed(path):
    code = "import sys, pathlib, tests.log.test_append as t; t.kill_many(pathlib.Path(sys.argv[1]))"
    assert int(run_python(code, path)) > 0  # in a small process, which forks quickly


def kill_many(path):
    generator, total = random.Random(0), 0
    for _ in range(60):
        path.write_bytes(b"")
        count = 0
        for _ in range(5):
            flushed = kill_a_writer(path, count, generator.uniform(0, 0.008))
            count = count_right_records(path)
            assert count >= flushed
        with warnings.catch_warnings(action="ignore"):
            append(path, numbered(count))
        assert sum(1 for _ in ev.Reader(path)) == count + 1
        total += count
    print(total)


def test_a_full_disk_loses_nothing_that_was_flushed(path):
    code = "import sys, pathlib; from tests.log.test_append import fill; fill(pathlib.Path(sys.argv[1]))"
    assert run_python(code, path).split() == ["0", "1", "2", "2", "5"]


def fill(path):
    import resource

    for room in (50, 1000, 4000, 500_000, 1_000_000):
        path.write_bytes(b"")
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, -1))
        with pytest.raises(OSError), ev.Writer(path, "a") as writer:
            for flushed in itertools.count():
                writer.write(numbered(flushed))
                writer.flush()
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        with warnings.catch_warnings(action="ignore"):
            append(path, numbered(flushed))
        assert count_right_records(path) == flushed + 1
        print(flushed)
