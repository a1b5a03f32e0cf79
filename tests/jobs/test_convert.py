"""`ev.convert` keeps clear of its input, and takes a Reader as the Reader gives it."""

import io
import os
import tarfile
import tempfile
import threading
import time
from pathlib import Path

import fsspec
import pytest

import evalue_codec as ev
from tests.support.helpers import Pipe, written

RECORDS = [{"id": number, "email": f"user{number}@example.org"} for number in range(6)]
DATA = written(RECORDS)


@pytest.fixture(autouse=True)
def log(evalue):
    os.mkdir("logs")
    Path("logs/a.ev").write_bytes(DATA)


@pytest.mark.parametrize("prefix", ["local://", "simplecache::file://", "simplecache::local://"])
def test_a_url_of_a_local_file_is_that_file(prefix):
    url = prefix + Path("logs/a.ev").absolute().as_posix()
    for source, target in [(url, "logs/a.ev"), ("logs", url)]:
        with pytest.raises(ValueError, match="is an input"):
            ev.convert(source, target, where="id < 2")
    assert Path("logs/a.ev").read_bytes() == DATA


@pytest.mark.parametrize("source", ["memory:///own/a.ev", "memory://own/", "simplecache::memory://own/a.ev"])
def test_a_remote_file_is_known_under_any_spelling(source):
    store = fsspec.filesystem("memory")
    store.pipe("own/a.ev", DATA)
    try:
        for target in ("memory://own/a.ev", "memory:///own/a.ev"):
            with pytest.raises(ValueError, match="is an input"):
                ev.convert(source, target, where="id < 2")
        ev.convert(source, "memory://own/b.ev", where="id < 2")
        assert (store.cat("own/a.ev"), list(ev.Reader("memory://own/b.ev"))) == (DATA, RECORDS[:2])
    finally:
        store.rm("own", recursive=True)


def test_any_file_object_may_be_open_on_the_target():
    with open("logs/a.ev", "rb") as file, pytest.raises(ValueError, match="is an input"):
        ev.convert(ev.Reader(file, where="id < 2"), "logs/a.ev")
    with tempfile.NamedTemporaryFile(suffix=".ev", dir=".") as file:
        file.write(DATA)
        file.seek(0)
        with pytest.raises(ValueError, match="is an input"):
            ev.convert(file, file.name, where="id < 2")


def test_a_member_of_an_archive_has_no_descriptor_to_compare():
    with tarfile.open("all.tar", "w") as archive:
        archive.add("logs/a.ev")
    with tarfile.open("all.tar") as archive:
        ev.convert(archive.extractfile("logs/a.ev"), "out.ev", where="id < 2")
    assert list(ev.Reader("out.ev")) == RECORDS[:2]


@pytest.mark.parametrize("source", ["logs/a.ev", "logs"])
def test_a_reader_knows_its_files_in_another_working_directory(source, monkeypatch):
    with ev.Reader(source, where="id < 2") as reader:
        monkeypatch.chdir("logs")
        with pytest.raises(ValueError, match="is an input"):
            ev.convert(reader, "a.ev")


@pytest.mark.parametrize(
    ("followed", "target"),
    [
        ("logs/**/*.ev", "logs/out.ev"),
        ("logs/**/*.ev", "logs/x/y/out.ev"),
        ("logs/run[1]", "logs/run[1]/out.ev"),
        ("logs/*[at].ev", "logs/out.ev"),
        ("logs/*0.ev", "logs/part-*.ev"),
    ],
)
def test_an_output_that_would_be_followed_is_refused(followed, target):
    os.mkdir("logs/run[1]")
    reader = ev.Reader(followed, follow=True)
    reader.close()  # so that the test ends even if nothing is refused
    with pytest.raises(ValueError, match="would be followed too"):
        ev.convert(reader, target)


@pytest.mark.parametrize("target", ["logs/out/a.ev", "out.jsonl", "out-*.ev"])
def test_the_output_of_a_followed_reader_grows_until_that_is_closed(target):
    def count():
        try:
            return len(ev.Reader(target, unfinished=True))
        except FileNotFoundError:
            return 0

    os.mkdir("logs/out")
    with ev.Reader("logs", follow=True, where="id < 2") as reader:
        thread = threading.Thread(target=ev.convert, args=(reader, target), kwargs={"drop": "email"})
        thread.start()
        deadline = time.monotonic() + 20
        while count() < 2 and time.monotonic() < deadline:
            time.sleep(0.02)
        assert count() == 2
    thread.join()
    assert list(ev.Reader(target)) == [{"id": 0}, {"id": 1}]


@pytest.mark.parametrize("more", [{"where": "id < 4"}, {"record": slice(0, 4)}])
@pytest.mark.parametrize("kind", [io.BytesIO, Pipe, lambda data: Pipe(data, 50)])
def test_the_query_of_a_reader_comes_before_that_of_convert(kind, more):
    ev.convert(ev.Reader(kind(DATA), where="id > 1", drop="email"), "out.ev", **more)
    assert list(ev.Reader("out.ev")) == [{"id": 2}, {"id": 3}]


def test_a_pipe_that_has_been_read_from_is_refused():
    reader = ev.Reader(Pipe(DATA, 50))
    next(iter(reader))
    with pytest.raises(ValueError, match="can be read only once"):
        ev.convert(reader, "out.ev")


def test_the_limits_of_a_reader_hold():
    ev.save({"text": "x" * 10_000}, "large.ev", compress="zstd")
    with pytest.raises(ev.LimitError):
        ev.convert(ev.Reader("large.ev", limits=ev.Limits(max_record_bytes=1000)), "out.ev")
