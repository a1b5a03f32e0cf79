import io
import multiprocessing
import os
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import Pipe, assert_same, flipped, saved, written

RECORDS = [{"n": n, "x": np.full(size, n, np.int32)} for n, size in enumerate([1, 2000, 0, 90_000, 5] * 8)]


@pytest.fixture
def file(path):
    path.write_bytes(written(RECORDS))
    return path


def test_indexing_and_iteration(file):
    with ev.Reader(file) as reader:
        assert (len(reader), reader.finished) == (40, True)
        assert_same([reader[3], reader[-1], reader[np.int64(1)]], [RECORDS[3], RECORDS[-1], RECORDS[1]])
        assert_same(reader[5:9:2], RECORDS[5:9:2])
        assert_same(list(zip(reader, reader, strict=True)), list(zip(RECORDS, RECORDS, strict=True)))
        for index in (40, -41):
            with pytest.raises(IndexError):
                reader[index]
    with pytest.raises(ValueError, match="closed"):
        reader[0]


@pytest.mark.parametrize("options", [{}, {"mmap": True}, {"framework": "torch"}])
@pytest.mark.parametrize("compress", [None, "zstd"])
def test_take(path, compress, options):
    path.write_bytes(written(RECORDS, compress=compress))
    picked = [7, 3, -1, 3, 0, 1, 2, *np.random.default_rng(0).integers(40, size=300)]
    with ev.Reader(path, **options) as reader:
        assert ev.diff(reader.take(picked), [RECORDS[number] for number in picked]) == []
        assert ev.diff(reader.take(iter(np.arange(2))), RECORDS[:2]) == reader.take([]) == []
        for wrong, error in (
            ([0, 40], IndexError),
            ([-41], IndexError),
            ([2**70], IndexError),
            ([1.0], TypeError),
        ):
            with pytest.raises(error):
                reader.take(wrong)
    with pytest.raises(ValueError, match="closed"):
        reader.take([0])


@pytest.mark.parametrize("opener", [lambda path: path, lambda path: io.BytesIO(path.read_bytes())])
def test_take_names_the_record_that_fails(path, opener):
    data = written([[[number]] if number == 77 else number for number in range(1000)])
    path.write_bytes(flipped(data, 64 * 500 + 35))
    reader = ev.Reader(opener(path), limits=ev.Limits(max_depth=0))
    assert reader.take(range(999, 600, -1)) == list(range(999, 600, -1))
    for number, error in ((500, ev.ChecksumError), (77, ev.LimitError)):
        with pytest.raises(error, match=f"record {number}: byte {64 * number + 32}"):
            reader.take([*range(999, 600, -1), number])


def test_take_from_a_file_that_has_shrunk(file):
    reader = ev.Reader(file)
    os.truncate(file, 100)
    with pytest.raises(ev.TruncatedError, match="shrunk"):
        reader.take([5, 4] * 100)


def test_many_small_records_cross_read_blocks():
    records = ["x" * (number % 700) for number in range(3000)]
    assert list(ev.Reader(io.BytesIO(written(records)))) == records


def test_a_stream_can_only_be_iterated():
    reader = ev.Reader(Pipe(written(RECORDS), 5000))
    with pytest.raises(TypeError, match="seek"):
        len(reader)
    assert_same(next(iter(reader)), RECORDS[0])
    assert_same(list(reader), RECORDS[1:])
    assert reader.finished


def test_the_default_mode_refuses_an_existing_file(file):
    with pytest.raises(FileExistsError):
        ev.Writer(file)


def test_a_bad_value_leaves_the_writer_usable(path):
    with ev.Writer(path) as writer:
        with pytest.raises(ev.EncodeError):
            writer.write([np.zeros(5000), object()])
        writer.write(1)
    assert ev.load(path) == 1
    with pytest.raises(ValueError, match="closed"):
        writer.write(2)


def test_an_exception_keeps_the_records_and_writes_no_index(path):
    with pytest.raises(KeyError), ev.Writer(path) as writer:
        writer.write(1)
        raise KeyError
    for source in (path, Pipe(path.read_bytes())):
        reader = ev.Reader(source, unfinished=True)
        assert (list(reader), reader.finished) == ([1], False)
    with pytest.raises(ev.TruncatedError, match="unfinished"):
        ev.load(path)


@pytest.mark.parametrize("opener", [io.BytesIO, Pipe])
def test_a_cut_inside_a_frame_is_no_quiet_end(opener):
    seen = []
    with pytest.raises(ev.TruncatedError, match="record 2: byte 128"):
        seen.extend(iter(ev.Reader(opener(written([1, 2, 3])[:150]))))
    assert seen == ([1, 2] if opener is Pipe else [])


def test_a_file_can_be_read_while_it_is_written(path):
    with ev.Writer(path) as writer:
        writer.write(1)
        writer.flush()
        with path.open("ab") as other:  # as if the writer were in the middle of a frame
            other.write(saved(2)[:40])
        with pytest.warns(ev.UnfinishedWarning):
            reader = ev.Reader(path)
        assert (len(reader), list(reader)) == (1, [1])


def test_concatenated_files_are_a_file():
    reader = ev.Reader(io.BytesIO(written([1, 2]) + written([]) + written([3])))
    assert (list(reader), reader[2], reader.finished) == ([1, 2, 3], 3, True)


def test_a_record_that_holds_a_file_is_one_record():
    inner = np.frombuffer(written(RECORDS[:3]), np.uint8)
    assert len(ev.Reader(io.BytesIO(saved(inner)[:-64]), unfinished=True)) == 1


def test_damage_in_one_record_leaves_the_others_readable_by_index():
    data = written([0, 1, 2])
    for at in range(len(data) - 64):
        reader = ev.Reader(io.BytesIO(flipped(data, at)))
        others = [number for number in range(3) if number != at // 64]
        assert [reader[number] for number in others] == others
        for read in (lambda: reader[at // 64], lambda: list(reader)):  # noqa: B023
            with pytest.raises(ev.DecodeError):
                read()


def test_damage_in_the_index_leaves_the_records_readable():
    reader = ev.Reader(
        io.BytesIO(flipped(written([0, 1, 2]), -25)[:-64] + flipped(written([0, 1, 2])[-64:], 34))
    )
    assert (len(reader), reader[2]) == (3, 2)
    with pytest.raises(ev.ChecksumError, match="in the index after record 2"):
        list(reader)


def test_a_missing_record_is_noticed():
    with pytest.raises(ev.DecodeError, match="lists 3 frames"):
        len(ev.Reader(io.BytesIO(written([0, 1, 2])[64:])))


def test_threads_share_a_reader_and_a_writer(path):
    with ev.Writer(path) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(writer.write, RECORDS))
    for source in (path, io.BytesIO(path.read_bytes())):
        with ev.Reader(source) as reader, ThreadPoolExecutor(4) as pool:
            loaded = pool.map(reader.__getitem__, range(40))
            assert_same(sorted(loaded, key=lambda record: record["n"]), RECORDS)


def check_records(reader):
    for _ in range(5):
        assert_same(reader[:], RECORDS)


def test_a_reader_works_after_fork_and_pickling(file):
    reader = ev.Reader(file)
    children = [
        multiprocessing.get_context("fork").Process(target=check_records, args=(reader,)) for _ in "ab"
    ]
    for child in children:
        child.start()
    check_records(pickle.loads(pickle.dumps(reader)))
    assert [child.join() or child.exitcode for child in children] == [0, 0]


def test_mapped_records_share_a_descriptor(path):
    path.write_bytes(written([np.full(1000, number) for number in range(2000)]))
    before = len(os.listdir("/dev/fd"))
    records = list(ev.Reader(path, mmap=True))
    assert [record[0] for record in records] == list(range(2000))
    assert len(os.listdir("/dev/fd")) <= before + 2


@pytest.mark.core(reason="the bound leaves no room for the schema's own objects")
def test_writing_and_iterating_hold_only_the_index(path):
    count, writer = 20_000, ev.Writer(path)
    list(ev.Reader(io.BytesIO(saved(1))))
    tracemalloc.start()
    with writer:
        for _ in range(count):
            writer.write("x" * 1000)
    assert sum(1 for _ in ev.Reader(path)) == count
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 32 * count + (1 << 20)
