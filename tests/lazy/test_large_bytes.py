"""Large Bytes lie in blobs, which a reader can pass over."""

import io
import random

import numpy as np
import pytest

import evalue_codec as ev
from tests.lazy.test_lazy import Counting
from tests.support.helpers import assert_same, flipped, saved

PHOTO = random.Random(0).randbytes(400_000)


@pytest.mark.parametrize("compress", [None, "zstd"])
def test_select_and_fields_pass_over_them(compress):
    data = saved({"photo": PHOTO, "step": 7, "more": [PHOTO]}, compress=compress)
    for read in (
        lambda file: ev.load(file, select="step"),
        lambda file: ev.Reader(file, fields="step")[0]["step"],
    ):
        file = Counting(data)
        assert read(file) == 7 and file.count < 10_000
    assert ev.load(io.BytesIO(data), select="more") == [PHOTO]
    assert ev.Reader(io.BytesIO(data), fields="photo")[0] == {"photo": PHOTO}
    with pytest.raises(ev.PathError, match=r"it is bytes\(400000\)"):
        ev.load(io.BytesIO(data), select="photo.size")


@pytest.mark.parametrize("size", [4096, 400_000])
def test_they_are_bytes_wherever_they_stand(path, size):
    data = PHOTO[:size]
    value = {
        "keys": {data: 1, (1, data): data},
        "set": {data},
        "strings": np.array([data], object),
        "int": int.from_bytes(data),
        "twice": (data, data),
    }
    ev.save(value, path)
    ways = [ev.load(path), ev.load(path, mmap=True), ev.load(path, select="."), ev.Reader(path).lazy(0)]
    for found in (*ways, ev.Reader(path, fields=value)[0], ev.load_into(dict.fromkeys(value), path)):
        assert_same(found, value)


def test_they_are_verified_even_with_mmap(path):
    path.write_bytes(flipped(saved({"photo": PHOTO}), 100_000))
    for select in (None, "photo"):
        with pytest.raises(ev.ChecksumError, match="photo"):
            ev.load(path, mmap=True, select=select)


@pytest.mark.parametrize("shared_memory", [False, True])
def test_they_go_through_a_channel(shared_memory):
    sender, receiver = ev.ipc.pipe(shared_memory=shared_memory)
    with sender, receiver:
        for size in (5000, 70_000, 70_000, 70_000):
            sender.send(value := {"photo": PHOTO[:size], "text": "a" * 5000})
            assert receiver.recv() == value
