import collections
import os
import signal
import subprocess
import sys
import textwrap

import dask.bag
import pytest
from distributed import Client, LocalCluster

import evalue_codec as ev
from tests.support.helpers import written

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
    for number in range(1, 4):
        os.remove(str(shards).replace("*", f"{number:05}"))
    with pytest.raises(FileExistsError, match="part-00004.ev"):
        ev.datasets.write_bag(dask.bag.from_sequence([1, 2], npartitions=2), shards)
    assert len(ev.datasets.RecordDataset(list(shards.parent.iterdir()))) > 20


def test_a_bag_cannot_be_written_over_its_own_input(shards):
    with pytest.raises(FileExistsError, match="the bag reads"):
        ev.datasets.write_bag(ev.datasets.read_bag(shards.parent).map(dict), shards)


@pytest.mark.torch
def test_what_main_registers_reaches_the_workers_of_the_default_scheduler(tmp_path):
    (tmp_path / "job.py").write_text(
        textwrap.dedent("""
        import dataclasses, evalue_codec as ev
        from torch.utils.data import DataLoader

        @dataclasses.dataclass
        class Point:
            x: int

        def x_of(point):
            return point.x

        if __name__ == "__main__":
            ev.register(Point, "point")
            ev.save(Point(1), "in.ev")
            bag = ev.datasets.read_bag("in.ev").map(lambda point: Point(point.x + 1))
            ev.datasets.write_bag(bag, "out-*.ev")
            dataset = ev.datasets.RecordDataset("out-*.ev", transform=x_of)
            assert list(DataLoader(dataset, None, num_workers=1, multiprocessing_context="spawn")) == [2]
    """)
    )
    subprocess.run([sys.executable, "job.py"], cwd=tmp_path, check=True)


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


def test_every_shard_of_a_bag_gets_the_metadata_and_exact_types(tmp_path):
    records = [collections.OrderedDict(n=number) for number in range(4)]
    bag = dask.bag.from_sequence(records, npartitions=2)
    with dask.config.set(scheduler="sync"):
        paths = ev.datasets.write_bag(bag, tmp_path / "part-*.ev", metadata={"by": "me"}, exact=True)
        with pytest.raises(ev.EncodeError):
            ev.datasets.write_bag(bag.map(type("Own", (dict,), {})), tmp_path / "own-*.ev", exact=True)
    assert [ev.Reader(path).metadata for path in paths] == [{"by": "me"}] * 2
    assert [(type(one), one) for one in ev.Reader(paths)] == [(type(one), one) for one in records]
