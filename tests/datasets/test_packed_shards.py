"""Datasets and captures on files with packs."""

import itertools

import numpy as np
import pytest

import evalue_codec as ev

COUNT = 3000


@pytest.fixture
def shards(tmp_path):
    with ev.datasets.ShardWriter(tmp_path / "part-*.ev", max_bytes=6000, compress="zstd") as writer:
        for number in range(COUNT):
            writer.write({"n": number, "x": np.full(2000 if number % 400 == 0 else 3, number, np.float32)})
    assert len(writer.paths) > 1
    return tmp_path


def numbers(records):
    found = list(records)
    assert all(record["x"][0] == record["n"] for record in found)
    return [record["n"] for record in found]


@pytest.mark.torch
def test_ranks_share_a_shuffled_epoch(shards):
    parts = [
        numbers(ev.datasets.StreamingDataset(shards, shuffle=True, rank=rank, world_size=3))
        for rank in range(3)
    ]
    assert sorted(itertools.chain(*parts)) == list(range(COUNT))
    assert parts[0] != sorted(parts[0])


@pytest.mark.torch
@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"shuffle": True, "where": "n >= 100"}])
def test_an_epoch_resumes_inside_a_pack(shards, options):
    whole = numbers(ev.datasets.StreamingDataset(shards, **options))
    first, second = (ev.datasets.StreamingDataset(shards, **options) for _ in range(2))
    start = numbers(itertools.islice(first, 1234))
    second.load_state_dict(first.state_dict())
    assert start + numbers(second) == whole


def test_dask_reads_and_writes_packs(shards, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    bag = ev.datasets.read_bag(shards, blocksize=50_000)
    assert bag.npartitions > len(ev.Reader(shards).paths)
    ev.datasets.write_bag(bag, out / "part-*.ev", compress="zstd", compute=False).compute(scheduler="sync")
    assert numbers(ev.Reader(out)) == list(range(COUNT))
    assert sum(path.stat().st_size for path in out.iterdir()) < 32 * COUNT


@pytest.mark.torch
def test_a_packed_capture_replays(path):
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU(), torch.nn.Linear(4, 2))
    for name, compress in ((path, "zstd"), (path.with_name("plain.ev"), None)):
        with ev.capture(model, name, layers=True, compress=compress):
            for number in range(3):
                model(torch.full((1, 4), float(number)))
    assert path.stat().st_size < path.with_name("plain.ev").stat().st_size / 2
    assert ev.replay(model, path) == []
    assert str(ev.compare_layers(model, path)) == str(ev.compare_layers(model, path.with_name("plain.ev")))
