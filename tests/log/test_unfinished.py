"""A file that may lack its end is read only if its writer is at work, or the user says so."""

import gzip
import io

import pytest

import evalue_codec as ev
from tests.support.helpers import Pipe, written

WHOLE = written(range(1000))
CUTS = {0: 0, 32_768: 512, 32_800: 512, 64_000: 1000, 64_010: 1000}  # sizes, and their complete records


@pytest.mark.parametrize("size", CUTS)
def test_a_cut_file_is_refused_unless_it_is_asked_for(path, size):
    path.write_bytes(WHOLE[:size])
    for opening in (ev.Reader, ev.datasets.RecordDataset):
        with pytest.raises(ev.TruncatedError, match="unfinished=True" if size else "empty"):
            opening(path)
        records = opening(path, unfinished=True)
        assert list(records) == records[:] == list(range(CUTS[size]))


@pytest.mark.parametrize("size", CUTS)
@pytest.mark.parametrize("opener", [Pipe, lambda data: gzip.open(io.BytesIO(gzip.compress(data)))])
def test_a_stream_gives_its_records_before_the_error(size, opener):
    seen = []
    with pytest.raises(ev.TruncatedError):
        for record in ev.Reader(opener(WHOLE[:size])):
            seen.append(record)
    assert (
        seen
        == list(iter(reader := ev.Reader(opener(WHOLE[:size]), unfinished=True)))
        == list(range(CUTS[size]))
    )
    assert not reader.finished


def test_a_writer_that_finishes_while_the_file_is_being_opened(path, monkeypatch):
    (writer := ev.Writer(path)).write(1)
    monkeypatch.setattr("evalue_codec._storage.locks.has_writer", lambda _: writer.close())
    assert list(ev.Reader(path)) == [1]


def test_a_copy_that_is_still_growing_has_no_writer(path, monkeypatch):
    def grow(_):
        with path.open("ab") as file:
            file.write(WHOLE[:64])

    path.write_bytes(WHOLE[:64])
    monkeypatch.setattr("evalue_codec._storage.locks.has_writer", grow)
    with pytest.raises(ev.TruncatedError):
        ev.Reader(path)


@pytest.mark.parametrize("name", ["data/part-00000.ev", "data"])
@pytest.mark.parametrize("size", [32_768, 32_800])
def test_the_commands(evalue, tmp_path, name, size):
    (tmp_path / "data").mkdir(), (tmp_path / "data/part-00000.ev").write_bytes(WHOLE[:size])
    for command in (
        ["convert", name, "a.ev"],
        ["get", name, "."],
        ["diff", name, name],
        ["inspect", name, "--nonfinite"],
    ):
        evalue(*command).assert_fails("part-00000.ev: ")
        assert "--unfinished" in evalue(*command).messages
        assert evalue(*command, "--unfinished").status == 0
    assert list(ev.Reader("a.ev")) == list(range(512))
    assert "512 records" in (shown := evalue("inspect", name).text) and "cut short" in shown
    assert evalue("verify", name).status == 1
    assert "its end may be missing" in evalue("recover", "data/part-00000.ev", "b.ev").text
