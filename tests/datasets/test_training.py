"""Shuffling, ranks and resuming."""

import copy
import itertools
import json
import pickle

import numpy as np
import pytest
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import evalue_codec as ev
from evalue_codec._sources.seeking_reader import SeekingReader
from evalue_codec.datasets import StreamingDataset
from tests.datasets.test_loaders import streamed
from tests.support.helpers import run_python, written

pytestmark = pytest.mark.filterwarnings("ignore:.*set_vital")


@pytest.fixture(scope="module")
def sorted_by_label(tmp_path_factory):
    with ev.datasets.ShardWriter(tmp_path_factory.mktemp("sorted") / "*.ev", max_bytes=1 << 20) as writer:
        for number in range(80_000):
            writer.write(number)
    return writer.paths


@pytest.mark.parametrize("ranks", [1, 8])
def test_a_batch_has_most_labels(sorted_by_label, ranks):
    parts = [
        list(StreamingDataset(sorted_by_label, shuffle=True, rank=rank, world_size=ranks))
        for rank in range(ranks)
    ]
    assert sorted(itertools.chain(*parts)) == list(range(80_000))
    batches = np.reshape(parts[0][:9984], (-1, 64)) // 8000
    assert np.mean([len(set(batch)) for batch in batches]) > 9


def test_each_ranks_share_and_the_dropped_record_change_with_the_epoch(path):
    path.write_bytes(written({"n": number} for number in range(101)))
    ranks, halves, dropped = (
        [streamed(path, rank=rank, world_size=2, drop_last=True) for rank in range(2)],
        set(),
        set(),
    )
    for epoch in range(5):
        first, second = (rank.set_epoch(epoch) or frozenset(rank) for rank in ranks)
        halves.add(first), dropped.update(set(range(101)) - first - second)
        assert len(first) == len(second - first) == 50
    assert len(halves) == 5 and len(dropped) > 3


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_process_group_that_starts_after_the_dataset_is_made(shards, tmp_path, method):
    code = """
        import os, sys, torch, evalue_codec as ev
        dataset = ev.datasets.StreamingDataset(sys.argv[1], fields="n", shuffle=True)
        rank, method = int(os.fork() == 0), sys.argv[3]
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        torch.distributed.init_process_group("gloo", f"file://{sys.argv[2]}", rank=rank, world_size=2)
        dataset.set_epoch(3)
        loader = torch.utils.data.DataLoader(dataset, None, num_workers=1, multiprocessing_context=method)
        shares = [None, None]
        torch.distributed.all_gather_object(shares, [record["n"] for record in loader])
        assert len(shares[rank]) == len(dataset) == 50 + rank and sorted(sum(shares, [])) == list(range(101))
        os._exit(0) if rank else os.wait()
    """
    run_python(code, shards, tmp_path / "store", method)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda dataset: pickle.loads(pickle.dumps(dataset))]
)
def test_a_copy_has_an_epoch_of_its_own_which_its_workers_see(shards, duplicate):
    (original := streamed(shards)).set_epoch(1)
    other, first = duplicate(original), list(original)
    loader = DataLoader(other, batch_size=None, num_workers=1, persistent_workers=True)
    assert list(loader) == first
    other.set_epoch(2)
    assert list(loader) == list(other) != first == list(original)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("stop", [3, 26, None])
def test_a_resumed_loader_gives_exactly_the_rest_and_then_the_next_epoch(shards, workers, stop):
    def loader_for(epoch):
        (dataset := streamed(shards)).set_epoch(epoch)
        return StatefulDataLoader(
            dataset, 4, num_workers=workers, collate_fn=list, persistent_workers=bool(workers)
        )

    whole, loader = list(loader_for(1)), loader_for(1)
    seen = list(itertools.islice(loader, stop))
    resumed = loader_for(1 if stop else 2)
    resumed.load_state_dict(ev.loads(ev.dumps(loader.state_dict())))
    if stop:
        assert seen + list(resumed) == whole
        resumed.dataset.set_epoch(2)
    assert list(resumed) == list(loader_for(2)) != whole


@pytest.mark.parametrize("shuffle", [False, True])
def test_resuming_reads_nothing_that_was_done(sorted_by_label, monkeypatch, shuffle):
    (dataset := StreamingDataset(sorted_by_label, shuffle=shuffle)).set_epoch(4)
    records, taken, take = iter(dataset), [], SeekingReader.fetch
    list(itertools.islice(records, 72_001))
    (resumed := StreamingDataset(sorted_by_label, shuffle=shuffle)).load_state_dict(
        json.loads(json.dumps(dataset.state_dict()))
    )
    rest = list(records)
    monkeypatch.setattr(
        SeekingReader,
        "fetch",
        lambda self, numbers, around: taken.extend(numbers) or take(self, numbers, around),
    )
    assert list(resumed) == rest and len(taken) == 7999
    assert list(resumed) == list(dataset)


def test_a_state_of_other_shards_or_another_layout_is_refused(shards, path):
    state = streamed(shards).state_dict()
    path.write_bytes(written({"n": number} for number in range(101)))
    for other, cause in [
        (streamed(path), "other shards"),
        (streamed(shards, seed=1), "seed 0, and this has 1"),
        (streamed(shards, rank=0, world_size=2), "world_size 1"),
    ]:
        with pytest.raises(ValueError, match=cause):
            other.load_state_dict(state)
    (dataset := streamed(shards)).load_state_dict(state)
    with pytest.raises(ValueError, match="workers 1, and this has 2"):
        list(DataLoader(dataset, num_workers=2))


def test_a_type_checker_takes_both_datasets(tmp_path):
    from mypy import api

    (tmp_path / "use.py").write_text(
        "from torch.utils.data import DataLoader\nfrom typing import assert_type\nimport evalue_codec as ev\n"
        "assert_type(DataLoader(ev.datasets.RecordDataset('a', type=int)), DataLoader[int])\n"
        "assert_type(DataLoader(ev.datasets.StreamingDataset('a', type=str, seed=1)), DataLoader[str])\n"
        "assert_type(ev.datasets.RecordDataset('a', transform=repr, fields=['b'])[:2], list[str])\n"
        "ev.datasets.RecordDataset('a')[0].anything\n"
    )
    assert api.run([str(tmp_path / "use.py")])[0].startswith("Success")
