"""A write that returned is stored, or a later call raises; whatever a signal handler raises, and whenever."""

import io
import itertools
import shutil

import fsspec
import numpy as np
import pytest

import evalue_codec as ev
from tests.support.interrupts import KINDS, at_every_moment, attempt, is_injected, raising

# An interrupt that lands in a finalizer, or in a generator that is being dropped, is only printed.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")

RECORDS = [(0, 0), (1, 1), (2, np.ones(40_000)), (3, 3), (4, np.ones(600)), (5, 5)]


def run_script(writer, returned, errors):
    """Write, flush and close, as a program that catches every error and goes on."""
    for number, record in enumerate(RECORDS):
        if error := attempt(writer.write, record):
            errors.append(error)
        else:
            returned.append(number)
        if number == 3:
            errors.append(attempt(writer.flush))
    return attempt(writer.close) or attempt(writer.close)


def outcomes(open_writer, kind):
    """For each moment: the writes that returned, the errors of writes and flushes, and that of closing."""

    def prepare():
        state.update(writer=open_writer(), returned=[], errors=[])

    def run():
        state["closing"] = run_script(state["writer"], state["returned"], state["errors"])

    state = {}
    for escaped in at_every_moment(run, prepare, raising(kind)):
        assert escaped is None
        attempt(state["writer"].close)  # for an interrupt that came before closing had begun
        yield state["returned"], list(filter(None, state["errors"])), state["closing"]


def assert_stored(records, returned):
    """The interrupted write is there whole or not at all, and every other is there once."""
    found = [number for number, _ in records]
    assert found in (returned, list(range(len(RECORDS))))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mode", ["x", "w", "a"])
def test_a_writer_of_a_path_goes_on_and_loses_nothing(path, mode, kind):
    def open_writer():
        path.unlink(missing_ok=True)
        if mode != "x":
            ev.save("old", path, sync=False)
        return ev.Writer(path, mode, sync=False)

    for returned, errors, closing in outcomes(open_writer, kind):
        assert all(map(is_injected, [*errors, *filter(None, [closing])]))
        assert_stored(list(ev.Reader(path))[mode == "a" :], returned)
        assert list(path.parent.iterdir()) == [path]


@pytest.mark.core(reason="to interrupt each step of the schema too takes over a minute")
@pytest.mark.parametrize("kind", ["Ctrl-C", "alarm", "OSError"])
def test_a_shard_writer_goes_on_and_loses_nothing(tmp_path, kind):
    def open_writer():
        shutil.rmtree(tmp_path)
        return ev.datasets.ShardWriter(tmp_path / "*.ev", max_bytes=4000)

    for returned, errors, closing in outcomes(open_writer, kind):
        assert all(map(is_injected, [*errors, *filter(None, [closing])]))
        assert_stored(ev.datasets.RecordDataset(tmp_path), returned)


@pytest.mark.parametrize("kind", ["Ctrl-C", "alarm"])
def test_a_writer_of_a_file_object_stores_its_records_or_raises(kind):
    def open_writer():
        files.append(io.BytesIO())
        return ev.Writer(files[-1])

    files = []
    for returned, _, closing in outcomes(open_writer, kind):
        if closing is None:
            assert_stored(ev.Reader(io.BytesIO(files[-1].getvalue())), returned)


@pytest.mark.parametrize("kind", ["Ctrl-C", "alarm"])
@pytest.mark.parametrize("name", ["a.ev", "*.ev"])
def test_an_upload_is_whole_or_closing_raises(tmp_path, name, kind):
    def open_writer():
        folders.append(f"memory://{tmp_path.name}/{next(numbers)}")
        url = f"{folders[-1]}/{name}"
        return ev.datasets.ShardWriter(url, max_bytes=300_000) if "*" in name else ev.Writer(url)

    folders, numbers, memory = [], itertools.count(), fsspec.filesystem("memory")
    for returned, _, closing in outcomes(open_writer, kind):
        stored = [record for path in memory.find(folders[-1]) for record in ev.Reader(f"memory://{path}")]
        if closing is None:
            assert_stored(stored, returned)
        memory.store.clear()
