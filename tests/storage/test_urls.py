import multiprocessing
import pickle

import fsspec
import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import assert_same, saved
from tests.support.web import serving

WEIGHTS = {f"layer{number}": np.full((512, 512), number, np.float32) for number in range(24)}


@pytest.fixture
def folder(tmp_path):
    return f"memory://{tmp_path.name}"


def test_save_load_writer_and_reader(folder):
    ev.save(WEIGHTS, f"{folder}/a.ev")
    assert_same(ev.load(f"{folder}/a.ev"), WEIGHTS)
    with ev.Writer(f"{folder}/b.ev") as writer:
        writer.write(1), writer.write(2)
    assert list(pickle.loads(pickle.dumps(ev.Reader(f"{folder}/b.ev")))) == [1, 2]
    assert ev.datasets.RecordDataset(f"{folder}/*.ev")[2] == 2
    with pytest.raises(FileExistsError):
        ev.Writer(f"{folder}/b.ev")
    with pytest.raises(ValueError, match="append"):
        ev.Writer(f"{folder}/b.ev", "a")


def test_a_failed_upload_leaves_the_old_file(folder, monkeypatch):
    def fail(self, data):
        raise OSError("connection lost")

    ev.save("old", f"{folder}/a.ev")
    monkeypatch.setattr(fsspec.implementations.memory.MemoryFile, "write", fail)
    with pytest.raises(OSError, match="connection lost"):
        ev.save("new", f"{folder}/a.ev")
    assert ev.load(f"{folder}/a.ev") == "old"


def test_a_file_url_is_a_path(path):
    ev.save(1, f"file://{path}")
    assert ev.load(path) == 1


def test_one_tensor_of_a_remote_file_costs_little_more_than_itself():
    with serving({"/w.ev": saved(WEIGHTS)}) as server, ev.Reader(f"{server.url}/w.ev") as reader:
        record = reader.lazy(0)
        assert_same(record["layer7"].read(), WEIGHTS["layer7"])
        assert server.sent < WEIGHTS["layer7"].nbytes + 2000
        server.sent = 0
        assert_same(record["layer9"][3], WEIGHTS["layer9"][3])
        assert server.sent == (64 << 10) + 4  # one piece, and its CRC
        assert_same(ev.load(f"{server.url}/w.ev"), WEIGHTS)


def test_a_remote_reader_works_after_fork():
    with serving({"/a.ev": saved(5)}) as server, ev.Reader(f"{server.url}/a.ev") as reader:
        child = multiprocessing.get_context("fork").Process(target=lambda: 1 / (reader[0] == 5))
        child.start(), child.join(30)
        assert child.exitcode == 0


def test_what_a_server_cannot_do_is_named():
    with serving({"/a.ev": saved(5)}, ranges=False) as server:
        with pytest.raises(OSError, match="range requests"):
            ev.Reader(f"{server.url}/a.ev")
        with pytest.raises(FileNotFoundError):
            ev.load(f"{server.url}/missing.ev")
        with pytest.raises(OSError, match="read-only"):
            ev.save(1, f"{server.url}/a.ev")
