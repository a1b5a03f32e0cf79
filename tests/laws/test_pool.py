"""A task gives the same result and side effects in `ev.ipc.Executor` as in `ProcessPoolExecutor`.

There is one difference by design. The standard pool moves a private torch tensor into shared memory, so the
caller sees what the task writes to it. Ours leaves the caller's private tensors alone, as it does arrays.
Ours also keeps an array's byte order and the order of its strides, which tests/ipc/test_pool.py checks.
"""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.reduction import ForkingPickler

from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from tests.laws import heaps

TASKS = st.sampled_from([heaps.echo, heaps.look, heaps.overwrite, heaps.fail])
FORK = multiprocessing.get_context("fork")


def observe(pool, task, recipe):
    """Run a task. Describe its outcome and its arguments, before and after writing to the outcome."""
    heap = heaps.build(recipe)
    private = [item for item in heap if heaps.is_tensor(item) and not item.is_shared()]
    others = [item for item in heap if heaps.is_tensor(item) and item.is_shared()] if private else heap
    before = heaps.describe(private)
    future = pool.submit(task, *heap)
    error = future.exception(60)
    outcome = future.result() if error is None else error
    if task is heaps.look and error is None:
        return outcome, heaps.describe(others)
    seen = [heaps.describe(outcome), heaps.describe(others), bool(error and error.__cause__)]
    heaps.overwrite(*(outcome if error is None else error.args))
    if isinstance(pool, ev.ipc.Executor):
        assert heaps.describe(private) == before
    return *seen, heaps.describe(outcome), heaps.describe(others)


def can_be_unpickled(recipe):
    """Whether it survives pickling both ways. If not, the standard pool breaks, and ours fails one task."""
    heap = heaps.build(recipe)
    try:
        for _ in range(2):
            heap = pickle.loads(ForkingPickler.dumps(heap))
    except Exception:
        return False
    return True


def check(recipes):
    @given(TASKS, recipes)
    def law(task, recipe):
        assert observe(ours, task, recipe) == observe(standard, task, recipe)

    with ev.ipc.Executor(1, FORK) as ours, ProcessPoolExecutor(1, FORK) as standard:
        law()


def test_objects_and_arrays_behave_as_in_the_standard_pool():
    check(heaps.recipes(torch=False).filter(can_be_unpickled))


def test_torch_tensors_behave_as_in_the_standard_pool():
    import torch  # noqa: F401 - before the workers are forked

    check(heaps.recipes(torch=True))
