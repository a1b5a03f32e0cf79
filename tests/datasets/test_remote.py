"""The real clients of S3, HTTP and FTP, against servers on loopback."""

import io
import logging
import os
import threading
import time
import zipfile

import fsspec
import numpy as np
import pyarrow.fs
import pytest
from fsspec.implementations.arrow import ArrowFSWrapper
from torch.utils.data import DataLoader

import evalue_codec as ev
from evalue_codec._helpers import threads
from evalue_codec._storage import remote
from evalue_codec.datasets import RecordDataset, ShardWriter, StreamingDataset
from tests.support.helpers import assert_same, flipped, saved, written
from tests.support.web import s3_server, serving

TENSORS = {f"layer{number}": np.full(2100, number, np.float32) for number in range(200)}
KILOBYTES = [bytes([number % 256]) * 960 for number in range(3000)]


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(remote, "RETRY_DELAYS", (0, 0, 0))


@pytest.fixture(scope="module")
def s3():
    with s3_server("bucket") as server:
        yield server


@pytest.fixture
def prefix(s3, tmp_path):
    s3.faults.clear()
    return f"s3://bucket/{tmp_path.name}"


@pytest.fixture
def ftp(tmp_path):
    from pyftpdlib import authorizers, handlers, ioloop, servers

    logging.getLogger("pyftpdlib").addHandler(logging.NullHandler())
    (authorizer := authorizers.DummyAuthorizer()).add_user("me", "secret", str(tmp_path), "elradfmw")
    handler = type("Handler", (handlers.FTPHandler,), {"authorizer": authorizer})
    handler.auth_failed_timeout = 0
    server, stopping = servers.FTPServer(("127.0.0.1", 0), handler, ioloop.IOLoop()), threading.Event()

    def serve():
        while not stopping.is_set():
            server.serve_forever(0.01, blocking=False, handle_exit=False)

    (thread := threading.Thread(target=serve)).start()
    yield f"ftp://me:secret@127.0.0.1:{server.address[1]}"
    stopping.set(), thread.join(), server.close_all()


def write_shards(pattern, records, **options):
    with ShardWriter(pattern, **{"max_bytes": 2000} | options) as writer:
        for record in records:
            writer.write(record)
    return writer.paths


def test_a_process_sees_its_own_writes(prefix):
    write_shards(f"{prefix}/t-*.ev", range(11))
    assert len(RecordDataset(f"{prefix}/*.ev")) == 11
    write_shards(f"{prefix}/t-*.ev", range(50), mode="a")
    fsspec.filesystem("s3").ls(prefix)  # which fills the cache of listings
    with ev.Writer(f"{prefix}/t-00000.ev", "w") as writer:
        list(map(writer.write, range(100)))
    assert list(ev.Reader(f"{prefix}/t-00000.ev")) == list(range(100))
    for name in (prefix, f"{prefix}/", f"{prefix}/t-*", f"simplecache::{prefix}/*.ev", f"{prefix}/**/*.ev"):
        assert len(RecordDataset(name)) == 150
    with pytest.raises(FileExistsError):
        ShardWriter(f"{prefix}/t-*.ev")
    assert len(ev.Reader(prefix)) == 150
    with pytest.raises(FileNotFoundError):
        RecordDataset(f"{prefix}/none/")


@pytest.mark.parametrize("kind", ["s3", "http", "memory"])
def test_a_file_that_is_replaced_under_a_reader_gives_an_error(prefix, kind):
    old, new = (saved({"a": np.full(2000, number), "b": np.full(2000, number)}) for number in (1, 2))
    with serving(files := {"/a.ev": old}) as server:
        url = {"s3": prefix, "http": server.url, "memory": "memory://replaced"}[kind] + "/a.ev"
        replace = (
            (lambda data: files.update({"/a.ev": data}))
            if kind == "http"
            else lambda data: ev.save(ev.load(io.BytesIO(data)), url)
        )
        replace(old)
        record, dataset = ev.Reader(url).lazy(0), RecordDataset(url)
        assert record["a"].read()[0] == 1
        replace(new)
        for read in (record["b"].read, lambda: record["b"][:2], lambda: dataset[0]):
            with pytest.raises(OSError, match="has changed since it was opened: .*a.ev"):
                read()


@pytest.mark.parametrize("kind", ["s3", "http"])
def test_passing_faults_are_retried_and_lasting_ones_named(s3, prefix, kind):
    with serving({"/a.ev": written(KILOBYTES)}) as web:
        server, url = (s3, f"{prefix}/a.ev") if kind == "s3" else (web, f"{web.url}/a.ev")
        fsspec.filesystem("s3").pipe(f"{prefix}/a.ev", written(KILOBYTES))
        server.faults[:] = [503, 503]
        dataset = StreamingDataset(url, shuffle=True)
        server.faults[:] = [503, 500] + ["drop"] * (kind == "http")
        assert sorted(dataset) == sorted(KILOBYTES)
        for status, error in ((403, PermissionError), (503, OSError)):
            for read in (lambda: ev.Reader(url), lambda: list(dataset)):
                server.faults[:] = [status] * 2000
                with pytest.raises(error, match="a.ev") as caught:
                    read()
                assert type(caught.value) is error and len(server.faults) > 1500
        time.sleep(0.2)  # for requests that were under way


def test_many_tensors_take_few_requests(s3, prefix):
    ev.save(TENSORS, url := f"{prefix}/a.ev")
    for read in (lambda: ev.load(url), lambda: ev.Reader(url)[0], lambda: next(iter(ev.Reader(url)))):
        s3.requests.clear()
        assert_same(read(), TENSORS)
        assert len(s3.requests) <= 6


def test_reads_are_merged_side_by_side_and_never_compressed():
    with serving({"/a.ev": written(KILOBYTES)}) as server:
        reader = ev.Reader(f"{server.url}/a.ev")
        server.requests.clear()
        server.sent, wanted = 0, [2000, 5, 6, 8, 7, 5, 1000, -1]
        assert reader.take(wanted) == [KILOBYTES[number] for number in wanted]
        assert len(server.requests) == 4 and server.sent == 7 * 1024
        assert {headers["Accept-Encoding"] for headers in server.requests} == {"identity"}


def test_a_scan_reads_ahead_within_a_bound_and_stops_at_damage(monkeypatch):
    monkeypatch.setattr(threads, "_BYTES_AHEAD", 9 << 20)
    data = written(np.full(100_000, number % 256, np.uint8) for number in range(400))
    with serving({"/a.ev": flipped(data, len(data) - 250_000)}) as server:
        records = iter(ev.Reader(f"{server.url}/a.ev"))
        next(records), time.sleep(0.3)
        assert 4 << 20 < server.sent < 10 << 20
        assert len([next(records) for _ in range(300)]) == 300 and len(server.requests) < 20
        assert len([next(records) for _ in range(96)]) == 96
        with pytest.raises(ev.ChecksumError, match="record 397"):
            next(records)


def test_a_shuffled_epoch_is_read_in_blocks_and_in_the_order_of_a_local_one(tmp_path):
    paths = write_shards(tmp_path / "*.ev", range(80_000), max_bytes=1 << 20)
    with serving(
        {f"/my data/{os.path.basename(path)}#": open(path, "rb").read() for path in paths}
    ) as server:
        for pattern in ("my data/*.ev%23", "my%20data/0*"):
            server.requests.clear()
            assert list(StreamingDataset(f"{server.url}/{pattern}", shuffle=True)) == list(
                StreamingDataset(paths, shuffle=True)
            )
            assert len(server.requests) < 80_000 / 64


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_read_from_s3(prefix, method):
    write_shards(
        f"{prefix}/run[v2]/t #*.ev",
        ({"n": number, "x": np.ones(600)} for number in range(40)),
        max_bytes=50_000,
    )
    for kind in (RecordDataset, StreamingDataset):
        loader = DataLoader(
            kind(f"{prefix}/run[v2]/t #*.ev", fields="n"), 8, num_workers=2, multiprocessing_context=method
        )
        assert sorted(number for batch in loader for number in batch["n"].tolist()) == list(range(40))


def test_ftp_with_a_host_and_a_login(ftp, tmp_path):
    ev.save(large := [np.full(2_000_000, number) for number in range(3)], f"{ftp}/large.ev")
    assert_same(ev.load(f"{ftp}/large.ev"), large)
    write_shards(f"{ftp}/train/t-*.ev", range(60))
    for name in ("train/t-*.ev", "train"):
        assert list(RecordDataset(f"{ftp}/{name}")) == list(range(60))
    with pytest.raises(KeyError), ev.Writer(f"{ftp}/large.ev", "w"):
        raise KeyError
    assert sorted(os.listdir(tmp_path)) == ["large.ev", "train"] and len(ev.load(tmp_path / "large.ev")) == 3
    with pytest.raises(PermissionError):
        ev.load(f"{ftp}/large.ev".replace("secret", "wrong"))


def test_a_glob_inside_an_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("d/a.ev", saved(7))
    for name in ("d/*.ev", "d/"):
        assert list(RecordDataset(f"zip://{name}::file://{tmp_path}/all.zip")) == [7]


class Wrapped(ArrowFSWrapper):
    """What hdfs:// is, around Arrow's local file system."""

    protocol = "wrapped"

    def __init__(self, **options):
        super().__init__(pyarrow.fs.LocalFileSystem())

    @classmethod
    def _strip_protocol(cls, path):
        return path.removeprefix("wrapped://")


class Hub(fsspec.AbstractFileSystem):
    """As hf:// is: it has no transactions, and its files read 5 MiB ahead."""

    protocol, store, fetched = "hub", {}, []

    class File(fsspec.spec.AbstractBufferedFile):
        def _fetch_range(self, start, end):
            Hub.fetched.append(len(data := Hub.store[self.path][start:end]))
            return data

        def _upload_chunk(self, final=False):
            Hub.store[self.path] = Hub.store.get(self.path, b"")[: self.offset] + self.buffer.getvalue()

    def ls(self, path, detail=True, **options):
        return [
            {"name": name, "size": len(data), "type": "file"}
            for name, data in self.store.items()
            if name.startswith(path)
        ]

    def _open(self, path, mode="rb", **options):
        return self.File(self, path, mode, **options)

    def start_transaction(self):
        raise NotImplementedError


@pytest.mark.parametrize("kind", [Wrapped, Hub])
def test_file_systems_without_transactions(kind, tmp_path):
    fsspec.register_implementation(kind.protocol, kind, clobber=True)
    with ev.Writer(url := f"{kind.protocol}://{tmp_path}/new/a.ev") as writer:
        list(map(writer.write, KILOBYTES))
    with pytest.raises(KeyError), ev.Writer(url, "w"):
        raise KeyError
    reader = ev.Reader(url)
    Hub.fetched.clear()
    assert [reader[number] for number in range(0, 3000, 300)] == KILOBYTES[::300]
    assert sum(Hub.fetched) <= 10 * 1024
