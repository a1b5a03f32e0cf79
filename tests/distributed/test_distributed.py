import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._convert.checkpoint import writing
from evalue_codec._lazy.references import pieces_of, reference_to
from evalue_codec._lazy.sharded import Chunk, ShardedRef, window
from tests.distributed import exiting, ranks
from tests.support.ranks import ON_LOOPBACK

pytestmark = pytest.mark.torch


def run(job, count, folder):
    commands = ([sys.executable, ranks.__file__, job, str(rank), str(count)] for rank in range(count))
    processes = [subprocess.Popen(command, cwd=folder, env=os.environ | ON_LOOPBACK) for command in commands]
    try:
        return [process.wait(200) for process in processes]
    finally:
        for process in processes:
            process.kill()


def assert_like_the_file(state, folder):
    expected = ev.load(folder / "expected.ev", framework="torch")
    assert ev.diff(ranks.whole(state), expected) == []


def test_two_ranks_save_and_any_number_load(tmp_path, evalue):
    assert run("save", 2, tmp_path) == [0, 0]
    files = [path for path in (tmp_path / "ck").rglob("*") if path.is_file()]
    assert sorted(path.name for path in files) == ["manifest.ev", "rank-00000.ev", "rank-00001.ev"]
    assert (
        sum(path.stat().st_size for path in tmp_path.glob("ddp/*/*"))
        < 1.3 * (tmp_path / "expected.ev").stat().st_size
    )
    assert run("load", 3, tmp_path) == [0, 0, 0]

    assert_like_the_file(ev.distributed.load(ranks.training(1, lambda model: model), "ck"), tmp_path)
    ev.load_into(ranks.plain_model(1), "ddp", select="model")
    with pytest.raises(ev.ValidationError, match='"1.weight"]: the target lacks it'):
        ev.distributed.load({"model": {"0.weight": torch.zeros(2, 2)}}, "stages")

    assert evalue("verify", "ck").text.count(": whole") == 3
    assert evalue("get", "ck", "columns[1, 34:37]").json == [104, 105, 106]
    assert evalue("convert", "ck", "whole.ev").status == evalue("diff", "ck", "whole.ev").status == 0
    assert ev.Reader("whole.ev").metadata == {"run": 1}


@pytest.mark.skipif(sys.platform != "linux", reason="it uses Linux's scheduler")
@pytest.mark.parametrize("how", ["save", "save_async"])
def test_a_program_that_ends_with_a_save_exits_cleanly(tmp_path, how):
    command = [sys.executable, exiting.__file__, how]
    statuses = subprocess.check_output(command, cwd=tmp_path, env=os.environ | ON_LOOPBACK, timeout=200)
    assert statuses.split() == [b"0"] * 2 * exiting.JOBS
    assert ev.load(tmp_path / "0", select="step") == 2


def test_saving_in_the_background_while_training_goes_on(tmp_path):
    assert run("save_in_the_background", 2, tmp_path) == [0, 0]
    assert_like_the_file(
        ev.distributed.load(ranks.training(1, lambda model: model), tmp_path / "ck"), tmp_path
    )
    assert not ev.distributed.load({"ballast": torch.ones(50_000_000)}, tmp_path / "last")["ballast"].any()


@pytest.mark.parametrize("read", [ev.distributed.load, ev.load_into, lambda _, folder: ev.load(folder)])
def test_a_read_waits_for_a_pending_save(tmp_path, monkeypatch, read):
    ev.distributed.save({"step": 1}, tmp_path)
    commit = writing.Draft.commit
    monkeypatch.setattr(writing.Draft, "commit", lambda *a, **k: (time.sleep(0.1), commit(*a, **k)))
    ev.distributed.save_async({"step": 2}, tmp_path)
    assert read({"step": 0}, tmp_path) == {"step": 2}


def test_the_old_checkpoint_outlives_a_killed_rank(tmp_path):
    ev.distributed.save({"x": torch.zeros(50, 70)}, tmp_path / "ck")
    assert run("be_killed", 2, tmp_path) == [0, -signal.SIGKILL]
    assert not ev.distributed.load({"x": torch.ones(50, 70)}, tmp_path / "ck")["x"].any()


def test_a_first_save_that_was_cut_off(tmp_path, monkeypatch, evalue):
    with monkeypatch.context() as patch:
        for step in ("commit", "close"):
            patch.setattr(writing.Draft, step, lambda draft, *_, **__: draft._lock.close())
        ev.distributed.save({"x": torch.zeros(1)}, "ck")
    for load in (ev.distributed.load, ev.load_into):
        with pytest.raises(ev.TruncatedError, match="its save was cut off"):
            load({"x": torch.zeros(1)}, "ck")
    evalue("inspect", "ck").assert_fails("its save was cut off")
    ev.distributed.save({"x": torch.zeros(1)}, "ck")
    assert len(os.listdir("ck")) == 2


def test_every_byte_that_is_loaded_is_verified(tmp_path):
    def state(number):
        return {"small": torch.full((2,), number), "large": torch.full((1200,), number), "step": number}

    ev.distributed.save(state(1), tmp_path / "ck")
    ev.distributed.save(state(2), tmp_path / "other")
    (part,) = tmp_path.glob("ck/*/*.ev")
    for path in (part, tmp_path / "ck/manifest.ev"):
        data = path.read_bytes()
        for at in range(0, len(data), 53):
            path.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
            target = state(0)
            try:
                assert ev.diff(ev.distributed.load(target, tmp_path / "ck"), state(1)) == []
            except ev.DecodeError:
                assert ev.diff(target, state(0)) == []
        path.write_bytes(data)
    shutil.copy(next(tmp_path.glob("other/*/*.ev")), part)
    with pytest.raises(ev.ChecksumError, match="not the part that the manifest was written for"):
        ev.distributed.load(state(0), tmp_path / "ck")


def test_another_file_of_the_manifests_name_stays(tmp_path):
    ev.save("mine", tmp_path / "manifest.ev")
    with pytest.raises(FileExistsError):
        ev.distributed.save({}, tmp_path)
    assert (os.listdir(tmp_path), ev.load(tmp_path / "manifest.ev")) == (["manifest.ev"], "mine")


def test_access_never_widens(tmp_path):
    ev.distributed.save({"x": torch.ones(1)}, tmp_path)
    next(tmp_path.glob("parts-*")).chmod(0o700)
    ev.distributed.save({"x": torch.ones(1)}, tmp_path)
    assert [Path(path).stat().st_mode & 0o777 for path in tmp_path.glob("parts-*")] == [0o700]


@given(st.integers(0, 5), st.integers(0, 7), st.data())
def test_a_sharded_tensor_reads_as_the_whole(row, column, data):
    whole = np.arange(35, dtype="i2").reshape(5, 7)
    boxes = [
        (rows, columns)
        for rows in np.split(np.arange(5), [row])
        for columns in np.split(np.arange(7), [column])
    ]
    chunks = [
        Chunk((int(a[0]), int(b[0])), (len(a), len(b)), lambda a=a, b=b: reference_to(whole[np.ix_(a, b)]))
        for a, b in boxes
        if len(a) and len(b)
    ]
    tensor = ShardedRef(2, whole.shape, chunks)
    index = data.draw(st.tuples(st.slices(5) | st.integers(-5, 4), st.slices(7)))
    assert tensor[index].tolist() == whole[index].tolist()
    assert b"".join(map(bytes, pieces_of(window(tensor, (1, 2), (3, 4)), 6))) == whole[1:4, 2:6].tobytes()
