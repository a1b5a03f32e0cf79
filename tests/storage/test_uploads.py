"""A file appears at a URL whole or not at all, and whatever is lost on the way is named."""

import io
import os

import fsspec
import numpy as np
import pytest

import evalue_codec as ev
from evalue_codec._storage import remote, uploads
from tests.support.helpers import run_python
from tests.support.web import s3_server


@pytest.fixture(scope="module")
def s3():
    with s3_server("uploads") as server:
        yield server


@pytest.fixture
def prefix(s3, tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "RETRY_DELAYS", (0,))
    monkeypatch.setattr(s3, "refuses", lambda request: None)
    return f"s3://uploads/{tmp_path.name}"


def listing(prefix):
    return [os.path.basename(name) for name in fsspec.filesystem("s3").find(prefix)]


def test_a_part_that_fails_leaves_no_object_and_close_names_the_records(s3, prefix):
    s3.refuses = lambda request: 403 if "partNumber=2" in request["QUERY_STRING"] else None
    writer = ev.Writer(f"{prefix}/a.ev", storage_options={"default_block_size": 5 << 20})
    accepted = 0
    for _ in range(16):
        try:
            writer.write(np.zeros(1 << 20, np.uint8))
            accepted += 1
        except OSError:
            pass
    with pytest.raises(OSError, match=f"records 0 to {accepted - 1} are lost"):
        writer.close()
    assert 5 <= accepted < 16
    assert listing(prefix) == []


def test_a_shard_that_fails_is_named_and_the_others_have_no_gap(s3, prefix):
    refusals = [403]

    def refuse_once(request):
        is_second_shard = request["REQUEST_METHOD"] == "PUT" and request["PATH_INFO"].endswith("00001.ev")
        return refusals.pop() if is_second_shard and refusals else None

    s3.refuses = refuse_once
    writer = ev.datasets.ShardWriter(f"{prefix}/p-*.ev", max_bytes=900)
    accepted = []
    for number in range(40):
        try:
            writer.write(number)
            accepted.append(number)
        except OSError:
            pass
    with pytest.raises(OSError, match="records 10 to 19 are lost"):
        writer.close()
    assert list(ev.datasets.RecordDataset(f"{prefix}/p-*.ev")) == accepted[:10] + accepted[20:]


def test_of_two_new_files_of_one_name_the_store_refuses_the_second(prefix, monkeypatch):
    first = ev.Writer(f"{prefix}/a.ev")
    second = ev.Writer(f"{prefix}/a.ev")
    first.write("first")
    second.write("second")
    first.close()
    looks = iter([False])  # the first look comes too early, as in a race
    monkeypatch.setattr(uploads.Remote, "exists", lambda self: next(looks, True))
    with pytest.raises(FileExistsError, match="record 0 is lost"):
        second.close()
    assert ev.load(f"{prefix}/a.ev") == "first"


def test_a_rewrite_that_fails_leaves_the_old_object(prefix):
    ev.save("old", f"{prefix}/a.ev")
    with pytest.raises(KeyError) as caught, ev.Writer(f"{prefix}/a.ev", "w") as writer:
        writer.write("new")
        writer.flush()
        raise KeyError
    assert "record 0 is lost" in caught.value.__notes__[0]
    assert listing(prefix) == ["a.ev"]
    assert ev.load(f"{prefix}/a.ev") == "old"


def test_a_writer_that_is_open_at_exit_uploads_its_records(s3, prefix):
    code = """
        import sys, evalue_codec as ev
        writer = ev.Writer(sys.argv[1], storage_options={"endpoint_url": sys.argv[2]})
        for number in range(1000):
            writer.write(number)
    """
    run_python(code, f"{prefix}/a.ev", s3.url.replace("127.0.0.1", "localhost"))
    assert list(ev.Reader(f"{prefix}/a.ev")) == list(range(1000))


class Blobs(fsspec.AbstractFileSystem):
    """As adlfs is: closing a file replaces the blob, whatever `autocommit` says."""

    protocol = "blobs"
    store = {}  # noqa: RUF012
    failures = []  # noqa: RUF012

    class File(fsspec.spec.AbstractBufferedFile):
        def _fetch_range(self, start, end):
            return self.fs.store[self.path][start:end]

        def _initiate_upload(self):
            self.blocks = []

        def _upload_chunk(self, final=False):
            if self.blocks and self.fs.failures:
                raise self.fs.failures.pop()
            self.blocks.append(self.buffer.getvalue())
            if final:
                self.fs.store[self.path] = b"".join(self.blocks)

    def ls(self, path, detail=True, **options):
        names = (name for name in self.store if path in (name, os.path.dirname(name)))
        return [{"name": name, "size": len(self.store[name]), "type": "file"} for name in names]

    def _open(self, path, mode="rb", **options):
        return self.File(self, path, mode, **options)


class NoReplacing(Blobs):
    """As WebHDFS is: a rename onto a file does nothing, and says nothing."""

    protocol = "noreplacing"

    def mv(self, source, target):
        if target not in self.store:
            self.store[target] = self.store.pop(source)

    def rm_file(self, path):
        del self.store[path]


@pytest.mark.parametrize("kind", [Blobs, NoReplacing])
def test_a_save_gives_the_old_file_or_the_new_whole(kind, monkeypatch):
    fsspec.register_implementation(kind.protocol, kind, clobber=True)
    monkeypatch.setattr(kind, "store", {})
    monkeypatch.setattr(kind, "failures", [PermissionError("no quota")])
    url = f"{kind.protocol}://folder/a.ev"
    large = np.ones(24 << 20, np.uint8)
    ev.save("old", url)
    with pytest.raises(PermissionError):
        ev.save(large, url)
    assert ev.load(url) == "old"
    ev.save(large, url)
    assert ev.load(url).sum() == large.size
    assert list(kind.store) == ["folder/a.ev"]


@pytest.mark.torch  # which brings the Hub's client
def test_the_hubs_own_file_system_uploads_one_whole_file(monkeypatch):
    import huggingface_hub as hub

    uploaded = {}

    def upload_file(self, *, path_or_fileobj, path_in_repo, **options):
        with open(path_or_fileobj, "rb") as file:
            uploaded[path_in_repo] = file.read()

    monkeypatch.setattr(hub.HfApi, "repo_info", lambda *arguments, **options: None)
    monkeypatch.setattr(hub.HfApi, "upload_file", upload_file)
    options = {"endpoint": "http://127.0.0.1:9", "token": "dummy"}
    ev.save(list(range(9)), "hf://datasets/me/data/a.ev", storage_options=options)
    assert ev.load(io.BytesIO(uploaded.pop("a.ev"))) == list(range(9))
    with (
        pytest.raises(KeyError),
        ev.Writer("hf://datasets/me/data/a.ev", "w", storage_options=options) as writer,
    ):
        writer.write(1)
        raise KeyError
    assert uploaded == {}
