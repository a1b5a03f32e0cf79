import datetime
import gzip
import io
import os
import pickle

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import Pipe, assert_same, flipped, saved, written
from tests.support.interrupts import at_every_moment
from tests.support.web import serving

FACTS = {"model": "v3", "step": 7, "mean": np.float32([0.5]), "day": datetime.date(2026, 1, 2)}


@pytest.mark.parametrize("compress", [None, "zstd"])
def test_it_is_no_part_of_the_value(path, compress):
    ev.save([1, 2], path, metadata=FACTS | {"notes": "a" * 500}, compress=compress)
    assert ev.load(path) == ev.load(Pipe(path.read_bytes())) == [1, 2]
    reader = ev.Reader(path, type=list[int])
    assert_same(reader.metadata, FACTS | {"notes": "a" * 500})
    assert b"a" * 500 in path.read_bytes()
    reader.metadata.clear()
    assert len(reader) == 1 and pickle.loads(pickle.dumps(reader)).metadata["step"] == 7


def test_a_file_without_any():
    assert saved(1, metadata={}) == saved(1) and ev.Reader(io.BytesIO(saved(1))).metadata == {}


@pytest.mark.parametrize("metadata", [[("a", 1)], {1: 2}, "text"])
def test_other_than_a_dict_of_text_keys_makes_no_file(path, metadata):
    for write in (
        lambda **options: ev.save(1, path, **options),
        lambda **options: ev.Writer(path, **options),
    ):
        with pytest.raises(TypeError, match="keys are text"):
            write(metadata=metadata)
    with pytest.raises(ev.EncodeError, match="open"):
        ev.Writer(path, metadata={"open": open})
    assert not path.exists()


def test_later_keys_win_after_an_append(path):
    for number in range(3):
        with ev.Writer(path, "a", metadata={"run": number, f"key {number}": True}) as writer:
            writer.write(number)
    reader = ev.Reader(path)
    assert reader.metadata == {"run": 2, "key 0": True, "key 1": True, "key 2": True}
    assert reader[:] == list(reader) == reader.take([0, 1, 2]) == [0, 1, 2]


def test_it_is_taken_when_the_writer_is_made_and_is_there_before_the_file_is_finished(path):
    facts = {"step": 1}
    with pytest.raises(KeyError), ev.Writer(path, metadata=facts) as writer:
        facts["step"] = 2
        writer.write(0)
        raise KeyError
    assert ev.Reader(path, unfinished=True).metadata == {"step": 1}


def test_a_pipe_gives_it_before_the_first_record():
    reader = ev.Reader(Pipe(written([1], metadata={"a": 1}) + written([2], metadata={"a": 2})))
    assert reader.metadata == {"a": 1}
    assert list(iter(reader)) == [1, 2] and reader.metadata == {"a": 2}
    zipped = gzip.compress(written([1], metadata={"a": 1}))
    assert ev.Reader(gzip.open(io.BytesIO(zipped))).metadata == {"a": 1}


def test_damage_to_it_spares_the_records(evalue, path):
    path.write_bytes(flipped(written([1, 2], metadata={"a": 1}), 35))
    assert ev.Reader(path)[:] == [1, 2]
    with pytest.raises(ev.ChecksumError, match="in the metadata at the start"):
        _ = ev.Reader(path).metadata
    assert evalue("recover", path, "whole.ev").status == 3
    assert list(ev.Reader("whole.ev")) == [1, 2]


def test_recover_keeps_it(evalue, path):
    path.write_bytes(written([1, 2], metadata={"a": 1})[:-64])
    assert evalue("recover", path, "whole.ev").status == 0
    assert ev.Reader("whole.ev").metadata == {"a": 1} and list(ev.Reader("whole.ev")) == [1, 2]


def test_every_shard_has_it(tmp_path):
    with ev.datasets.ShardWriter(tmp_path / "s-*.ev", metadata={"a": "b" * 200}, max_bytes=1000) as writer:
        for number in range(30):
            writer.write(number)
    assert len(writer.paths) > 2 and max(map(os.path.getsize, writer.paths)) <= 1000
    assert all(ev.Reader(shard).metadata == {"a": "b" * 200} for shard in writer.paths)
    assert [record for shard in writer.paths for record in ev.Reader(shard)] == list(range(30))


def test_an_interrupted_first_write_leaves_it_there_once(path):
    def prepare():
        path.unlink(missing_ok=True)
        writers[:] = [ev.Writer(path, metadata={"a": 1}, flush_every=None)]

    writers = []
    for _ in at_every_moment(lambda: writers[0].write(0), prepare):
        writers[0].write(1)
        writers[0].close()
        reader = ev.Reader(path)
        assert list(reader) in ([1], [0, 1]) and reader.metadata == {"a": 1}
        assert len(reader._records.table.metadata) == 1


@pytest.mark.parametrize("appends", [1, 40])
def test_it_takes_at_most_one_more_request_than_opening(path, appends):
    for number in range(appends):
        with ev.Writer(path, "a", metadata={f"run {number}": number}) as writer:
            writer.write(np.zeros(30_000))
    with serving({"/a.ev": path.read_bytes()}) as server:
        reader = ev.Reader(f"{server.url}/a.ev")
        server.requests.clear()
        assert len(reader.metadata) == appends and len(server.requests) == 1
