"""`ShardWriter`'s `max_seconds` and `sync`."""

import os
import threading
import time

import fsspec
import pytest

import evalue_codec as ev


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_shard_is_finished_in_time_though_no_record_follows(tmp_path):
    with ev.datasets.ShardWriter(tmp_path / "a-*.ev", max_seconds=0.05) as writer:
        time.sleep(0.15)
        for number in range(2):
            writer.write(number)
            wait_until(lambda: ev.Reader(writer.paths[-1], unfinished=True).finished)
            time.sleep(0.15)
    assert [ev.load(path) for path in sorted(tmp_path.iterdir())] == [0, 1]


def test_at_a_url_that_is_when_the_records_appear(tmp_path):
    folder = f"memory://{tmp_path.name}"
    with ev.datasets.ShardWriter(f"{folder}/a-*.ev", max_seconds=0.05) as writer:
        writer.write(1)
        wait_until(lambda: fsspec.filesystem("memory").exists(f"{folder}/a-00000.ev"))
    assert ev.load(f"{folder}/a-00000.ev") == 1


def test_no_record_is_lost_or_doubled_while_threads_write(tmp_path):
    def write(thread):
        for number in range(2000):
            writer.write((thread, number))
            time.sleep(0.001 if number % 50 == 0 else 0)

    with ev.datasets.ShardWriter(tmp_path / "a-*.ev", max_seconds=0.003) as writer:
        threads = [threading.Thread(target=write, args=(thread,)) for thread in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    records = [record for path in writer.paths for record in ev.Reader(path)]
    assert len(writer.paths) > 2
    assert sorted(records, key=lambda record: record[0]) == [
        (thread, at) for thread in range(3) for at in range(2000)
    ]


@pytest.mark.parametrize("sync", [True, "auto"])
def test_sync(tmp_path, monkeypatch, sync):
    synced = set()
    monkeypatch.setattr(
        "evalue_codec._storage.durability.sync_file", lambda file: synced.add(os.fstat(file).st_ino)
    )
    with ev.datasets.ShardWriter(tmp_path / "a-*.ev", max_bytes=300, sync=sync) as writer:
        for number in range(6):
            writer.write(number)
    assert [os.stat(path).st_ino in synced for path in writer.paths] == [sync is True] * 3


def test_bad_options(tmp_path):
    for options in ({"max_seconds": 0}, {"max_seconds": float("nan")}, {"sync": "yes"}):
        with pytest.raises(ValueError, match=next(iter(options))):
            ev.datasets.ShardWriter(tmp_path / "a-*.ev", **options)
    assert not os.listdir(tmp_path)
