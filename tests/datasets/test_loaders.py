import operator
import os
import random
import time

import numpy as np
import pytest
from torch.utils.data import DataLoader

import evalue_codec as ev
from tests.support.helpers import flipped, run_python, written

number_of = operator.itemgetter("n")


def test_shards_stay_within_their_size_unless_one_record_is_larger(tmp_path):
    records = [bytes(size) for size in (9000, 10, 300, 300, 300, 9000, 10)]
    with ev.datasets.ShardWriter(tmp_path / "*.ev", max_bytes=1100) as writer:
        for record in records:
            writer.write(record)
    assert [(len(ev.Reader(path)), os.path.getsize(path) <= 1100) for path in writer.paths] == [
        *((1, False), (3, True), (1, True), (1, False), (1, True))
    ]
    assert list(ev.datasets.RecordDataset(tmp_path)) == records
    with pytest.raises(FileExistsError):
        ev.datasets.ShardWriter(tmp_path / "*.ev")


def test_wrong_names_are_named(tmp_path):
    with pytest.raises(ValueError, match=r"needs one \*"):
        ev.datasets.ShardWriter(tmp_path / "train.ev")
    with pytest.raises(FileNotFoundError, match="no file matches"):
        ev.datasets.RecordDataset(tmp_path / "*.ev")


def test_indexing(shards):
    dataset = ev.datasets.RecordDataset(shards, transform=number_of)
    assert (len(dataset), dataset[-1], list(dataset)) == (101, 100, list(range(101)))


def test_more_shards_than_stay_open(tmp_path):
    for number in range(150):
        ev.save(number, tmp_path / f"{number:03}.ev")
    before, dataset = len(os.listdir("/dev/fd")), ev.datasets.RecordDataset(tmp_path)
    records = iter(dataset)
    assert next(records) == 0 and len(os.listdir("/dev/fd")) <= before + 64
    assert list(records) == list(range(1, 150))
    assert len(os.listdir("/dev/fd")) <= before + 64


@pytest.mark.parametrize("compress", [None, "zstd"])
def test_records_of_every_size_in_any_order_with_repeats(tmp_path, compress):
    sizes = [10, 5000, 20, 300_000, 30, 40, 9000] * 3 + [10] * 300
    with ev.datasets.ShardWriter(tmp_path / "*.ev", max_bytes=400_000, compress=compress) as writer:
        for number, size in enumerate(sizes):
            writer.write(np.full(size, number % 256, np.uint8))
    wanted = random.Random(0).choices(range(len(sizes)), k=500)
    for numbers in (wanted, wanted[:9], list(range(21, 321, 2)), []):
        found = ev.datasets.RecordDataset(tmp_path).__getitems__(numbers)
        assert [(len(array), array[-1]) for array in found] == [(sizes[n], n % 256) for n in numbers]


@pytest.mark.parametrize("kind", ["RecordDataset", "StreamingDataset"])
def test_a_record_of_the_wrong_type_comes_after_those_before_it(path, kind):
    path.write_bytes(written([0, 1, "two", 3]))
    records = iter(getattr(ev.datasets, kind)(path, type=int))
    assert [next(records), next(records)] == [0, 1]
    with pytest.raises(ev.ValidationError, match=path.name) as caught:
        next(records)
    assert (caught.value.record, caught.value.offset) == (2, 2 * 64 + 32)


@pytest.mark.parametrize("kind", ["RecordDataset", "StreamingDataset"])
def test_a_transform_cannot_end_an_epoch_silently(shards, kind):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(getattr(ev.datasets, kind)(shards, transform=lambda record: next(iter([]))))


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize("kind", ["RecordDataset", "StreamingDataset"])
def test_a_data_loader_gives_each_record_once(shards, kind, method):
    dataset = getattr(ev.datasets, kind)(shards, framework="torch")
    next(iter(dataset))  # so that there is an open file to inherit
    batches = list(DataLoader(dataset, batch_size=8, num_workers=2, multiprocessing_context=method))
    assert sorted(n for batch in batches for n in batch["n"].tolist()) == list(range(101))
    assert all((batch["x"][:, 0] == batch["n"]).all() for batch in batches)


def streamed(shards, **options):
    return ev.datasets.StreamingDataset(shards, shuffle=True, buffer_size=16, transform=number_of, **options)


def test_ranks_share_the_records_even_with_fewer_shards(shards):
    parts = [list(streamed(shards, rank=rank, world_size=7)) for rank in range(7)]
    assert sorted(n for part in parts for n in part) == list(range(101))
    assert set(map(len, parts)) == {14, 15}
    assert {len(list(streamed(shards, rank=r, world_size=7, drop_last=True))) for r in range(7)} == {14}


def test_the_order_follows_seed_and_epoch_in_persistent_workers_too(shards):
    assert list(streamed(shards)) == list(streamed(shards)) != list(streamed(shards, seed=1))
    dataset, orders = streamed(shards), []
    loader = DataLoader(dataset, batch_size=None, num_workers=2, persistent_workers=True)
    for epoch in (0, 1, 0):
        dataset.set_epoch(epoch)
        orders.append(list(loader))
    assert orders[0] == orders[2] != orders[1]
    assert sorted(orders[1]) == list(range(101))


def test_slices_and_batches(shards):
    class Doubled(ev.datasets.RecordDataset):
        def __getitem__(self, index):
            return 2 * super().__getitem__(index)

    dataset = ev.datasets.RecordDataset(shards, transform=number_of)
    assert (dataset[95:3:-30], dataset[5:5], dataset.__getitems__([99, -1, 3, 99])) == (
        [95, 65, 35, 5],
        [],
        [99, 100, 3, 99],
    )
    doubled = Doubled(shards, transform=number_of)
    assert next(iter(DataLoader(doubled, 3))).tolist() == list(doubled)[:3] == [0, 2, 4]
    with pytest.raises(IndexError):
        dataset.__getitems__([101])


def test_a_writer_refuses_any_old_shard_or_goes_on_after_the_last(shards):
    paths = ev.datasets.RecordDataset(shards).paths
    list(map(os.remove, paths[:4]))
    with pytest.raises(FileExistsError, match="part-00004.ev"):
        ev.datasets.ShardWriter(shards)
    assert len(os.listdir(shards.parent)) == 1
    with pytest.raises(KeyError), ev.datasets.ShardWriter(shards, "a") as writer:
        writer.write("before the crash"), {}[0]
    with ev.datasets.ShardWriter(shards, "a") as writer:
        writer.write("after it")
    assert writer.paths[0].endswith("part-00006.ev")
    assert ev.datasets.RecordDataset(shards)[-2:] == ["before the crash", "after it"]


@pytest.mark.parametrize("kind", [ev.datasets.RecordDataset, ev.datasets.StreamingDataset])
@pytest.mark.parametrize("count", [5, 20, 30])
def test_a_shard_that_is_rewritten_under_a_dataset_is_named(tmp_path, kind, count):
    for name in "ab":
        (tmp_path / f"{name}.ev").write_bytes(written(range(20)))
    dataset = kind(tmp_path)
    with ev.Writer(tmp_path / "a.ev", "a") as writer:
        writer.write("appended")
    assert list(dataset) == 2 * list(range(20))
    time.sleep(0.02)  # a file's time is that coarse
    (tmp_path / "b.ev").write_bytes(written(range(1, 1 + count)))
    with pytest.raises(OSError, match="has changed .*b.ev"):
        list(dataset)


@pytest.mark.parametrize("size", [0, 640, 700])
def test_a_shard_that_is_cut_short_or_damaged_is_named(tmp_path, size):
    (tmp_path / "cut.ev").write_bytes(written(range(20))[:size])
    for opening in (ev.datasets.RecordDataset, ev.datasets.StreamingDataset, ev.datasets.read_bag):
        with pytest.raises(ev.TruncatedError, match="cut.ev"):
            opening(tmp_path)
    (tmp_path / "cut.ev").write_bytes(flipped(written(range(20)), 100))
    with pytest.raises(ev.ChecksumError, match="record 1: .*cut.ev"):
        ev.datasets.RecordDataset(tmp_path)[1]


def test_names_that_a_glob_or_a_url_would_misread(tmp_path):
    with ev.datasets.ShardWriter(pattern := tmp_path / "run[v2] 5%" / "t?-*.ev") as writer:
        writer.write(1)
    for name in (
        pattern,
        pattern.parent,
        pattern.parent.as_uri(),
        f"{pattern.parent.as_uri()}/*.ev",
        tmp_path / "run*/[s-u]*",
    ):
        assert list(ev.datasets.RecordDataset(name)) == [1]


def test_two_thousand_mapped_shards_with_few_descriptors(tmp_path):
    code = """
        import resource, sys, numpy as np, evalue_codec as ev
        with ev.datasets.ShardWriter(f"{sys.argv[1]}/*.ev", max_bytes=1) as writer:
            for number in range(2000):
                writer.write(np.full(512, number))
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        kept = list(ev.datasets.RecordDataset(sys.argv[1], mmap=True))
        assert [array[-1] for array in kept] == list(range(2000))
    """
    run_python(code, tmp_path)
