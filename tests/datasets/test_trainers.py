"""Under a trainer, each record counts once in an epoch, or an error says what to pass."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

import pytest
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import evalue_codec as ev
from evalue_codec.datasets import StreamingDataset
from tests.support.helpers import written

pytestmark = pytest.mark.filterwarnings("ignore:.*set_vital", "ignore:This DataLoader will create")
EVERY = list(range(200))


@pytest.fixture
def numbers(path):
    path.write_bytes(written(EVERY))
    return path


def test_a_loaders_length_is_true_or_not_given(numbers):
    loader = DataLoader(StreamingDataset(numbers, batch_size=32), 32, num_workers=4, collate_fn=list)
    assert sorted(itertools.chain(*itertools.islice(loader, len(loader)))) == EVERY
    with pytest.raises(TypeError, match="give StreamingDataset batch_size=32"):
        len(DataLoader(StreamingDataset(numbers), 32, num_workers=4))
    with pytest.raises(ValueError, match="give StreamingDataset batch_size=32"):
        len(DataLoader(StreamingDataset(numbers, batch_size=8), 32, num_workers=4))
    assert len(DataLoader(StreamingDataset(numbers), 32)) == 7


@pytest.mark.parametrize("options", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}])
def test_without_set_epoch_each_pass_has_a_new_order(numbers, options):
    ranks = [StreamingDataset(numbers, shuffle=True, rank=rank, world_size=2) for rank in range(2)]
    first, second = (DataLoader(rank, None, **options) for rank in ranks)
    orders = [list(first) for _ in range(3)]
    assert len(set(map(tuple, orders))) == 3
    assert sorted(orders[2] + list(second)) == EVERY  # though the ranks are two passes apart


@pytest.mark.parametrize("workers", [0, 2])
def test_a_state_holds_the_count_of_passes(numbers, workers):
    def new_loader():
        return StatefulDataLoader(StreamingDataset(numbers, shuffle=True), None, num_workers=workers)

    loader = new_loader()
    list(loader)
    records = iter(loader)
    list(itertools.islice(records, 50))
    resumed = new_loader()
    resumed.load_state_dict(ev.loads(ev.dumps(loader.state_dict())))
    assert list(resumed) == list(records)
    assert list(resumed) == list(loader)


@pytest.mark.parametrize("workers", [0, 1])
def test_an_epoch_does_not_end_quietly_after_an_error(numbers, workers):
    dataset = StreamingDataset(numbers, transform=lambda number: 1 / (number - 1))
    records = iter(
        DataLoader(dataset, None, num_workers=workers, multiprocessing_context="fork" if workers else None)
    )
    assert next(records) == -1
    with pytest.raises(ZeroDivisionError):
        next(records)
    with pytest.raises(RuntimeError, match="stopped by ZeroDivisionError"):
        next(records)


@pytest.mark.filterwarnings("ignore::evalue_codec.UnfinishedWarning")
def test_ranks_refuse_a_shard_that_is_growing(path):
    with ev.Writer(path) as writer:
        writer.write(1)
        writer.flush()
        assert list(StreamingDataset(path)) == [1]
        with pytest.raises(ev.TruncatedError, match="file.ev"):
            StreamingDataset(path, rank=0, world_size=2)


@pytest.mark.parametrize("trainer", ["lightning", "accelerate", "transformers"])
def test_real_trainers_on_two_ranks(trainer, tmp_path):
    (tmp_path / "data.ev").write_bytes(written({"n": number} for number in range(256)))
    command = [sys.executable, Path(__file__).with_name("two_ranks.py"), trainer]
    ranks = [subprocess.Popen([*command, str(rank)], cwd=tmp_path) for rank in range(2)]
    try:
        assert [rank.wait(300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    assert first.keys() == second.keys() and len(first) >= 2
    for run in first:
        epochs = [own + other for own, other in zip(first[run], second[run], strict=True)]
        assert [sorted(epoch) for epoch in epochs] == [list(range(256))] * 2, run
        assert epochs[0] != epochs[1], run
