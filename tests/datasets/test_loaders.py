import operator
import os

import pytest
from torch.utils.data import DataLoader

import evalue_codec as ev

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
    assert list(dataset) == list(range(150))
    assert len(os.listdir("/dev/fd")) <= before + 64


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
