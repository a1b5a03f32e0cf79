"""An index stands for its records and their order."""

import io

import fsspec
import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import written


def swapped(records, **options):
    """A file of records of one size, with the first two in each other's place."""
    data = written(records, **options)
    table = ev.Reader(io.BytesIO(data))._records.table
    first, second, third = table.offsets[:3].tolist()
    return data[:first] + data[second:third] + data[first:second] + data[third:]


@pytest.mark.parametrize("size", [3, 100_000, 2_500_000])
def test_the_commands_refuse_swapped_records(evalue, path, size):
    path.write_bytes(swapped([np.full(size, number) for number in range(3)], metadata={"a": 1}))
    result = evalue("verify", path)
    assert result.status == 1 and "swapped, repeated or replaced" in result.text
    assert evalue("convert", path, "copy.ev").status == 2
    assert evalue("diff", path, path).status == 2
    assert evalue("recover", path, "copy.ev").status == 3


@pytest.mark.parametrize("size", [3, 100_000, 600_000])
@pytest.mark.parametrize("fields", [None, ["id"]])
def test_a_remote_scan_finds_them_too(size, fields):
    records = [{"id": number, "x": np.full(size, number)} for number in range(3)]
    files = fsspec.filesystem("memory")
    files.pipe("binding.ev", written(records, metadata={"a": 1}))
    assert [record["id"] for record in ev.Reader("memory://binding.ev", fields=fields)] == [0, 1, 2]
    files.pipe("binding.ev", swapped(records, metadata={"a": 1}))
    with pytest.raises(ev.ChecksumError, match="in the index after record 2"):
        list(ev.Reader("memory://binding.ev", fields=fields))
    files.rm("binding.ev")


def test_load_refuses_the_record_of_another_file():
    with pytest.raises(ev.ChecksumError, match="replaced"):
        ev.load(io.BytesIO(written([1])[:64] + written([2])[64:]))


def test_joined_and_appended_files_stay_whole(evalue, path):
    path.write_bytes(written([0], metadata={"a": 1}) + written([1, 2]) + written([3])[:64])
    with ev.Writer(path, "a", metadata={"b": 2}) as writer:
        writer.write(4)
    assert evalue("verify", path).status == 0
    reader = ev.Reader(path)
    assert (list(reader), reader[:], reader.metadata) == ([0, 1, 2, 3, 4], [0, 1, 2, 3, 4], {"a": 1, "b": 2})


@pytest.mark.torch
def test_a_loader_state_is_refused_on_other_records_of_the_same_sizes(path):
    path.write_bytes(written(range(100)))
    dataset = ev.datasets.StreamingDataset(path)
    next(iter(dataset))
    state = dataset.state_dict()
    ev.datasets.StreamingDataset(path).load_state_dict(state)
    path.write_bytes(written([*range(100, 199), 99]))
    with pytest.raises(ValueError, match="shards"):
        ev.datasets.StreamingDataset(path).load_state_dict(state)
