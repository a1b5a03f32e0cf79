import gzip
import io
import os
import pickle
import stat
import threading

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import Pipe, assert_same, flipped, run_python, saved, written

VALUE = {"ids": [1, 2], "small": np.ones(3), "image": np.arange(4100, dtype=np.uint8).reshape(2, -1).T}
LARGE = {"a": np.arange(5_000_001, dtype=np.float64), "b": np.arange(70_000, dtype=np.int16)}


@pytest.mark.parametrize(
    "value", [None, VALUE, LARGE, bytes(600_000)], ids=["none", "small", "large", "bytes"]
)
@pytest.mark.parametrize("mmap", [False, True])
def test_a_path(path, value, mmap):
    ev.save(value, path)
    assert_same(ev.load(str(path), mmap=mmap), value)
    assert_same(ev.load(Pipe(path.read_bytes(), 100_000)), value)


def test_file_objects_are_used_from_their_position_and_left_open():
    file = io.BytesIO()
    file.write(b"prefix")
    ev.save(VALUE, file)
    file.seek(6)
    assert_same(ev.load(file), VALUE)
    assert not file.closed


def test_a_wrapping_file_object(path):
    with gzip.open(path, "wb") as file:
        ev.save(VALUE, file)
    with gzip.open(path) as file:
        assert_same(ev.load(file), VALUE)


def test_a_file_that_takes_a_few_bytes_at_a_time():
    class Slow(io.RawIOBase):
        data = b""

        def write(self, data):
            self.data += bytes(data[:100])
            return len(data[:100])

    ev.save(VALUE, file := Slow())
    assert file.data == saved(VALUE)


def test_a_named_pipe_is_written_and_read_in_place(path):
    os.mkfifo(path)
    threading.Thread(target=ev.save, args=(LARGE, path)).start()
    assert_same(ev.load(path), LARGE)
    assert stat.S_ISFIFO(path.stat().st_mode)


def test_standard_input():
    code = "import sys, evalue_codec as ev; print(ev.load(sys.stdin.buffer)['ids'])"
    assert run_python(code, input=saved(VALUE).decode("latin-1"), encoding="latin-1") == "[1, 2]\n"


@pytest.mark.parametrize("mmap", [False, True])
def test_changing_a_loaded_array_changes_nothing_else(path, mmap):
    ev.save(LARGE, path)
    with ev.Reader(path, mmap=mmap) as reader:
        first = reader[0]
        first["a"][0] += 1
        assert_same(reader[0], LARGE)
    assert first["a"][0] == 1
    assert_same(ev.load(path), LARGE)


def test_the_same_memory_is_stored_once_and_a_slice_alone():
    big = np.arange(1 << 20, dtype=np.float32).reshape(1024, 1024)
    data = saved({"a": big[:2], "b": big[:2], "other": big[:2].view(np.int32)})
    loaded = ev.load(io.BytesIO(data))
    assert len(data) < 2 * big[:2].nbytes + 500
    assert loaded["a"] is loaded["b"] is not loaded["other"]


def test_successive_temporaries_are_not_taken_for_tied():
    class Fresh(int):
        pass

    registry = ev.Registry()
    registry.register(Fresh, "fresh", encode=lambda n: np.full(1000, int(n)), decode=lambda a: a[0])
    data = saved([Fresh(number) for number in range(5)], registry=registry)
    assert ev.load(io.BytesIO(data), registry=registry) == list(range(5))


@pytest.mark.parametrize("opener", [io.BytesIO, lambda data: Pipe(data, 5000)], ids=["file", "stream"])
class TestDamage:
    DATA = saved(VALUE)

    def test_every_cut(self, opener):
        for size in range(len(self.DATA)):
            with pytest.raises(ev.TruncatedError):
                ev.load(opener(self.DATA[:size]))

    def test_every_flipped_bit_names_the_record_and_the_tensor(self, opener):
        blob = self.DATA.index(VALUE["image"].T.tobytes())
        for at in range(len(self.DATA)):
            for bit in range(8):
                with pytest.raises(ev.DecodeError, match=r"record \d") as caught:
                    ev.load(opener(flipped(self.DATA, at, bit)))
                if blob <= at < blob + 4100:
                    error = caught.value
                    assert (type(error), error.record, error.offset, error.path) == (
                        ev.ChecksumError,
                        0,
                        blob,
                        "image",
                    )

    @pytest.mark.parametrize(
        ("data", "cause"),
        [
            (ev.dumps({"a": 1}), "not a .ev file: it looks like a bare value"),
            (pickle.dumps([1] * 50), "not a .ev file: it looks like a pickle"),
            (b"PK\3\4" + bytes(100), "not a .ev file: it looks like a zip"),
            (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
            (b"", "the file is empty"),
            (written([1, 2]), "more than one record; read it with Reader"),
            (written([]), "no record"),
            (saved(1) + b"junk", "no frame starts here"),
        ],
        ids=lambda value: value if isinstance(value, str) else "",
    )
    def test_other_files_are_named(self, opener, data, cause):
        with pytest.raises(ev.DecodeError, match=cause):
            ev.load(opener(data))


def test_wrong_arguments_are_named(path):
    with pytest.raises(TypeError, match="text mode"):
        ev.save(1, io.StringIO())
    with pytest.raises(TypeError, match="BytesIO"):
        ev.load(saved(1))
    with pytest.raises(ValueError, match="mmap"):
        ev.load(io.BytesIO(saved(1)), mmap=True)
    with pytest.raises(ValueError, match="compress"):
        ev.save(1, path, compress="gzip")
    with pytest.raises(FileNotFoundError, match="missing/file.ev"):
        ev.save(1, path.parent / "missing" / "file.ev")
    with pytest.raises(IsADirectoryError):
        ev.save(1, path.parent)


def test_neither_direction_copies_a_whole_record(path):
    code = """
        import sys, tracemalloc, numpy as np, evalue_codec as ev
        ev.save(np.ones(1 << 22), sys.argv[1]), ev.load(sys.argv[1])
        base = np.ones((1 << 13, 1 << 10))
        value = [base, base.T, base[:, ::2], base.view(">f8")]
        tracemalloc.start()
        ev.save(value, sys.argv[1])
        print(tracemalloc.get_traced_memory()[1] / sum(array.nbytes for array in value))
        ev.load(sys.argv[1])
        print(tracemalloc.get_traced_memory()[1] / sum(array.nbytes for array in value))
    """
    saving, loading = map(float, run_python(code, path).split())
    assert saving < 0.04
    assert 1 <= loading < 1.02


@pytest.mark.huge
def test_a_5_gib_tensor(path):
    tensor = np.arange(5 << 27)
    ev.save(tensor, path)
    for mmap in (False, True):
        assert np.array_equal(ev.load(path, mmap=mmap), tensor)
    path.unlink()


def test_a_large_file_can_be_saved_and_loaded_while_python_exits(path):
    code = """
        import atexit, sys, numpy as np, evalue_codec as ev
        atexit.register(lambda: ev.save(np.ones(1 << 24), sys.argv[1]) or print(ev.load(sys.argv[1]).sum()))
    """
    assert run_python(code, path) == "16777216.0\n"


def test_an_object_that_has_only_write():
    class Collector:
        data = b""

        def write(self, data):
            self.data += data

    ev.save(VALUE, file := Collector())
    assert file.data == saved(VALUE)
