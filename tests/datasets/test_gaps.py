"""A row of shards that lacks one."""

import os

import pytest

import evalue_codec as ev


def test_a_missing_shard_is_named(shards, evalue):
    os.remove(shards.parent / "part-00002.ev")
    for name in (shards, shards.parent):
        with pytest.raises(FileNotFoundError, match="part-00002.ev"):
            ev.datasets.RecordDataset(name)
    evalue("convert", shards.parent, "all.ev").assert_fails("part-00002.ev")
    assert evalue("verify", shards.parent).status == 1
    assert len(ev.datasets.RecordDataset(sorted(shards.parent.iterdir()))) == 77


def test_shards_that_were_dropped_from_the_start_or_left_out_by_the_glob(shards):
    assert len(ev.datasets.RecordDataset(shards.parent / "part-0000[02].ev")) == 48
    os.remove(shards.parent / "part-00000.ev")
    assert len(ev.datasets.RecordDataset(shards)) == 77


@pytest.mark.parametrize("numbers", [["00100", "00200", "00500"], ["41377", "41391"], ["1", "3"]])
def test_steps_and_process_ids_are_no_row(tmp_path, numbers):
    for number in numbers:
        ev.save(number, tmp_path / f"run-{number}.ev")
    assert list(ev.datasets.RecordDataset(tmp_path)) == numbers
