import os
import signal

import dask
import pytest
from distributed import Client, LocalCluster

import evalue_codec as ev
from tests.helpers import written

LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp://",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
}


def test_one_large_file_is_split_by_size(path):
    records = [bytes([number]) * 900 for number in range(100)]
    path.write_bytes(written(records))
    bag = ev.datasets.read_bag(path, blocksize=9600)
    assert bag.npartitions == 10
    assert bag.compute(scheduler="sync") == records


def test_shards_left_from_a_larger_run_are_refused(shards):
    with dask.config.set(scheduler="sync"), pytest.raises(FileExistsError, match="part-00002.ev"):
        ev.datasets.write_bag(ev.datasets.read_bag(shards).repartition(npartitions=2), shards)


def test_a_worker_that_is_killed_while_writing_leaves_no_trace(shards, tmp_path):
    out, marker = tmp_path / "out", str(tmp_path / "killed")

    class DiesOnceWhenEncoded(dict):
        def items(self):
            if self["n"] == 55 and not os.path.exists(marker):
                with open(marker, "w") as file:
                    file.write(" ".join(os.listdir(out)))
                os.kill(os.getpid(), signal.SIGKILL)
            return super().items()

    bag = ev.datasets.read_bag(shards, blocksize=2000).map(lambda record: DiesOnceWhenEncoded(n=record["n"]))
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **LOOPBACK) as cluster,
        Client(cluster),
    ):
        paths = ev.datasets.write_bag(bag, out / "*.ev")
    assert ".tmp" in (tmp_path / "killed").read_text()
    assert sorted(map(str, out.iterdir())) == paths
    assert list(ev.datasets.RecordDataset(out)) == [{"n": number} for number in range(101)]
