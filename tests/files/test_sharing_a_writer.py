"""A write that returned is in the file, whole, whatever threads, forks or the caller's arrays do."""

import contextlib
import errno
import io
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import evalue_codec as ev
from evalue_codec._storage import durability
from tests.support.helpers import run_python

OPENERS = {
    "path": "ev.Writer(path)",
    "replacing": "ev.save(0, path) or ev.Writer(path, 'w')",
    "file object": "ev.Writer(open(path, 'wb'))",
    "url": "ev.Writer('local://' + path)",
    "shards": "ev.datasets.ShardWriter(path.replace('.ev', '*.ev'))",
}


@pytest.mark.parametrize("opener", OPENERS)
def test_a_forked_child_cannot_write_and_does_no_harm(path, opener):
    code = f"""
        import os, sys, pytest, evalue_codec as ev
        path = sys.argv[1]
        with ({OPENERS[opener]}) as writer:
            for number in range(6):
                if not os.fork():
                    if number == 3:
                        for refused in (lambda: writer.write("child"), writer.flush):
                            pytest.raises(RuntimeError, refused).match("forked child")
                        writer.close()
                    sys.exit()
                assert os.wait()[1] == 0
                writer.write(number)
    """
    run_python(code, path)
    (written,) = path.parent.iterdir()
    assert list(ev.Reader(written)) == list(range(6))


def test_a_child_does_not_keep_the_lock_of_a_parent_that_died(path):
    code = """
        import os, sys, evalue_codec as ev
        reading, writing = os.pipe()
        writer = ev.Writer(sys.argv[1])
        writer.write(1)
        if os.fork():
            os._exit(0)
        os.close(writing), os.read(reading, 1)
        with ev.Writer(sys.argv[1], "a") as writer:
            writer.write(2)
    """
    run_python(code, path)
    assert list(ev.Reader(path)) == [1, 2]


@pytest.mark.parametrize(
    "ending",
    [
        "del writer",
        "writer.cycle = writer",
        "threading.Thread(target=lambda w=writer: time.sleep(99), daemon=True).start()",
    ],
)
def test_a_writer_that_is_never_closed_finishes_its_file(path, ending):
    code = f"""
        import sys, threading, time, evalue_codec as ev
        writer = ev.Writer(sys.argv[1])
        writer.write(1), writer.write(2)
        {ending}
    """
    run_python(code, path)
    assert list(ev.Reader(path)) == [1, 2]


def test_an_atexit_function_can_finish_the_file(path):
    code = """
        import atexit, sys
        atexit.register(lambda: writer.write(3) or writer.close())
        import evalue_codec as ev
        writer = ev.Writer(sys.argv[1])
        writer.write(1), writer.write(2)
    """
    run_python(code, path)
    assert list(ev.Reader(path)) == [1, 2, 3]


@pytest.fixture
def quick_switching():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


@pytest.mark.parametrize("compress", [None, "zstd"])
@pytest.mark.usefixtures("quick_switching")
def test_threads_share_a_shard_writer(tmp_path, compress):
    def record(number):
        return number, np.random.default_rng(number).integers(9, size=[5, 900, 40_000][number % 3])

    with (
        ev.datasets.ShardWriter(tmp_path / "*.ev", max_bytes=700_000, compress=compress) as writer,
        ThreadPoolExecutor(4) as pool,
    ):
        list(pool.map(lambda number: writer.write(record(number)), range(300)))
    found = sorted((item for shard in writer.paths for item in ev.Reader(shard)), key=lambda item: item[0])
    assert ev.diff(found, list(map(record, range(300)))) == []
    assert len(writer.paths) > 1
    assert max(map(os.path.getsize, writer.paths)) <= 700_000


@pytest.mark.usefixtures("quick_switching")
def test_every_write_that_returned_before_another_thread_closed_is_there(path):
    def write_until_closed(thread):
        with contextlib.suppress(ValueError):
            for number in range(10**6):
                writer.write((thread, number))
                returned.append((thread, number))

    for _ in range(20):
        writer, returned = ev.Writer(path, "w"), []
        with ThreadPoolExecutor(3) as pool:
            pool.map(write_until_closed, range(3))
            while len(returned) < 300:
                writer.flush()
            writer.close()
        assert sorted(ev.Reader(path)) == sorted(returned)


@pytest.mark.parametrize("compress", [None, "zstd"])
@pytest.mark.parametrize("size", [30_000, 1_000_000, 5_000_000])
@pytest.mark.parametrize("zeros", [np.zeros, torch.zeros])
def test_an_array_that_another_thread_changes_still_gives_a_valid_file(path, zeros, size, compress):
    weights, done = zeros(size), threading.Event()

    def train():
        while not done.is_set():
            weights.__iadd__(1)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(train)
        try:
            for _ in range(4):
                ev.save(weights, path, compress=compress, sync=False)
                assert ev.load(path).shape == (size,)
        finally:
            done.set()


@pytest.mark.parametrize("has_links", [True, False])
@pytest.mark.parametrize("old_file", ["none", "replaced"])
def test_a_save_never_replaces_the_file_of_a_writer_that_came_meanwhile(
    path, monkeypatch, has_links, old_file
):
    def intrude(descriptor):
        monkeypatch.setattr(os, "fsync", lambda _: None)
        if old_file == "replaced":
            ev.save("another", path)
        writers.append(ev.Writer(path, "a"))
        writers[0].write("kept"), writers[0].flush()

    if old_file == "replaced":
        ev.save("old", path)
    if not has_links:
        monkeypatch.setattr(os, "link", raising(errno.EPERM))
    writers = []
    monkeypatch.setattr(os, "fsync", intrude)
    with pytest.raises(BlockingIOError, match="another writer"):
        ev.save("lost", path, sync=True)
    writers[0].close()
    assert (ev.Reader(path)[-1], os.listdir(path.parent)) == ("kept", [path.name])


def test_saves_to_one_path_from_many_threads_all_succeed(path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: ev.save(number, path, sync=False), range(200)))
    assert ev.load(path) in range(200)
    assert os.listdir(path.parent) == [path.name]


def test_a_writer_is_not_a_file(tmp_path):
    with ev.Writer(tmp_path / "a.ev") as plain, ev.datasets.ShardWriter(tmp_path / "b*.ev") as shards:
        for writer in (plain, shards):
            for use in (
                lambda w: ev.save(1, w),
                ev.Writer,
                lambda w: ev.capture(torch.nn.ReLU(), w).__enter__(),
            ):
                with pytest.raises(TypeError, match="call its write"):
                    use(writer)
    assert len(ev.datasets.RecordDataset(tmp_path)) == 0


def raising(code):
    def fail(*arguments):
        raise OSError(code, os.strerror(code))

    return fail


def test_replacing_where_an_open_file_cannot_be_renamed_and_modes_do_not_exist(path, monkeypatch):
    def replace(source, target):
        if {os.path.realpath(f"/dev/fd/{name}") for name in os.listdir("/dev/fd")} & {source, target}:
            raise PermissionError(errno.EACCES, "the file is in use")
        os.rename(source, target)

    ev.save("old", path)
    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(os, "chmod", raising(errno.ENOTSUP))
    ev.save("saved", path)
    assert ev.load(path) == "saved"
    with ev.Writer(path, "w") as writer:
        writer.write(1), writer.write(2)
        with pytest.raises(BlockingIOError):
            ev.save(3, path)
    assert (list(ev.Reader(path)), os.listdir(path.parent)) == ([1, 2], [path.name])


def test_a_durable_save_asks_macos_to_empty_the_drives_cache(path, monkeypatch):
    asked = []
    monkeypatch.setattr(durability.fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(durability.fcntl, "fcntl", lambda descriptor, command: asked.append(command))
    ev.save(1, path, sync=True)
    assert set(asked) == {51}
    monkeypatch.setattr(durability.fcntl, "fcntl", raising(errno.ENOTSUP))
    ev.save(2, path)
    assert ev.load(path) == 2


def test_a_file_object_may_keep_the_pieces_that_it_is_given():
    class Keeper(list):
        write = list.append

    ev.save(value := np.arange(3_000_000), pieces := Keeper())
    assert np.array_equal(ev.load(io.BytesIO(b"".join(pieces))), value)
