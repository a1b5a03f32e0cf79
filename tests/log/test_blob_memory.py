"""The tensors of a large record lie side by side, and are as independent as any others."""

import multiprocessing
import sys

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import assert_same, run_python


@pytest.fixture
def weights(path):
    sizes = [(1 << 20) + 37 * number for number in range(40)] + [5000, 262_144, 262_143]
    value = [np.full(size, number + 1, np.uint8) for number, size in enumerate(sizes)]
    ev.save(value, path)
    return value


def test_freeing_some_leaves_their_neighbours_whole(path, weights):
    loaded = ev.load(path)
    kept = [array[1:] for array in loaded[::2]]
    del loaded
    assert_same(kept, [array[1:] for array in weights[::2]])
    assert all(array.flags.writeable for array in kept)


def test_a_child_that_frees_them_takes_nothing_from_its_parent(path, weights):
    loaded = ev.load(path)
    child = multiprocessing.get_context("fork").Process(target=loaded.clear)
    child.start()
    child.join()
    assert_same(loaded, weights)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_one_that_is_kept_does_not_hold_the_memory_of_the_rest(path, weights):
    run_python(
        """
import mmap, sys, evalue_codec as ev
resident = lambda: int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE
loaded = ev.load(sys.argv[1])
before = resident()
del loaded[1:]
assert before - resident() > 35 << 20
""",
        path,
    )
