"""`ev.ipc.Executor`. Where the standard library documents a behaviour, its pool takes the same test."""

import asyncio
import collections
import concurrent.futures
import copyreg
import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import resource_sharer

import ml_dtypes
import numpy as np
import pytest

import evalue_codec as ev
from tests.ipc import tasks
from tests.support.helpers import ROOT, assert_same, run_python

FORK = multiprocessing.get_context("fork")
EVERY_START = pytest.mark.parametrize("start", ["fork", "forkserver", "spawn"])
BOTH_POOLS = pytest.mark.parametrize("Pool", [ev.ipc.Executor, concurrent.futures.ProcessPoolExecutor])


@pytest.fixture(autouse=True)
def no_worker_is_left():
    before = set(multiprocessing.active_children())
    yield
    resource_sharer.stop()  # which passes descriptors for multiprocessing, and keeps a socket
    assert set(multiprocessing.active_children()) <= before


@pytest.fixture
def pool():
    with ev.ipc.Executor(2, FORK) as pool:
        yield pool


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as status:
            return status.read().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@EVERY_START
def test_a_program_works_by_changing_one_name(start, tmp_path):
    (tmp_path / "program.py").write_text(
        f"""
import asyncio, dataclasses, multiprocessing, numpy as np, evalue_codec as ev

@dataclasses.dataclass
class Batch:
    images: np.ndarray

def start(factor):
    global FACTOR
    FACTOR = factor

def scale(batch):
    return Batch(batch.images * FACTOR)

async def in_loop(pool):
    return await asyncio.get_running_loop().run_in_executor(pool, scale, Batch(np.ones(2)))

if __name__ == "__main__":
    with ev.ipc.Executor(2, multiprocessing.get_context({start!r}), start, (3,)) as pool:
        assert pool.submit(abs, -1).result() == 1
        batches = [Batch(np.full(100_000, n)) for n in range(9)]
        assert [done.images[-1] for done in pool.map(scale, batches, chunksize=2)] == list(range(0, 27, 3))
        assert asyncio.run(in_loop(pool)).images.tolist() == [3, 3]
        ev.register(Batch, "Batch")  # after a worker has started
        assert type(pool.submit(ev.loads, ev.dumps(batches[0])).result()) is Batch
    assert not multiprocessing.active_children()
"""
    )
    result = subprocess.run([sys.executable, tmp_path / "program.py"], capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, b"")


def test_containers_and_keywords_keep_their_types(pool):
    value = collections.OrderedDict(a=(1, {2}), b=np.float16(3), c=bytearray(b"4"))
    assert_same(pool.submit(tasks.echo, fn=value).result(), {"fn": value})


def test_torch_and_numpy_each_stay_themselves(pool):
    import torch

    ours, theirs = pool.submit(tasks.echo, (np.ones(50_000), torch.ones(50_000))).result()
    assert (type(ours), type(theirs)) == (np.ndarray, torch.Tensor)


def test_arrays_and_torch_tensors_inside_objects_go_through_shared_memory(pool):
    import pandas
    import torch

    dates = np.arange(50_000).astype("datetime64[s]")
    weight = torch.nn.Linear(300, 300).weight
    box = tasks.Box((pandas.DataFrame({"x": np.ones(50_000)}), dates, weight))
    assert pool.submit(tasks.are_in_segments, box).result() == [True] * 3
    assert tasks.are_in_segments(pool.submit(tasks.echo, box).result()) == [True] * 3
    assert not weight.is_shared() and weight.untyped_storage().resizable()


@EVERY_START
def test_writes_to_a_shared_torch_tensor_arrive(start):
    import torch

    tensor = torch.zeros(3, 2).share_memory_()
    with ev.ipc.Executor(1, multiprocessing.get_context(start)) as pool:
        list(pool.map(tasks.fill, [tensor] * 3, range(3)))
    assert tensor.tolist() == [[1, 1], [2, 2], [3, 3]]


def test_a_part_of_a_torch_tensor_travels_without_the_rest(pool):
    import torch

    matrix = torch.ones(1000, 1000)
    parts = [matrix[4], matrix[:, 0], matrix[:, 1], matrix[0].expand(1000, 1000)]
    assert list(pool.map(tasks.storage_size, parts)) == [4000] * 4
    assert list(pool.map(tasks.storage_size, parts[1:3], chunksize=2)) == [4000] * 2


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_unusual_torch_tensors_keep_their_values(pool):
    import torch

    numbers = torch.tensor([1 + 2j, 3 - 4j])
    quantized = torch.quantize_per_tensor(torch.tensor([0.5, 1.0]), 0.25, 3, torch.quint8)
    for tensor in (numbers.conj(), numbers.conj().imag, quantized, torch.eye(3).to_sparse()):
        result = pool.submit(tasks.echo, [tensor]).result()[0]
        torch.testing.assert_close(result, tensor, rtol=0, atol=0)
    assert pool.submit(tasks.echo, [torch.empty(5, device="meta")]).result()[0].is_meta


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_sparse_torch_tensor_is_copied_like_a_dense_one(pool):
    import torch

    uncoalesced = torch.sparse_coo_tensor([[1, 0, 1]], [1.0, 2.0, 3.0], (3,), requires_grad=True)
    eye = torch.eye(4)
    for tensor in (uncoalesced, eye.to_sparse(), eye.to_sparse_csr(), eye.to_sparse_bsc((2, 2))):
        result = pool.submit(tasks.echo, [tensor]).result()[0]
        assert (repr(result), result.requires_grad) == (repr(tensor), tensor.requires_grad)
        assert not tensor.is_sparse or result.is_coalesced() == tensor.is_coalesced()
    tensor = eye.to_sparse()
    assert pool.submit(tasks.doubled_in_place, tensor).result().sum() == 8
    assert tensor.sum() == 4


@pytest.mark.parametrize("side", [2, 30])
@pytest.mark.parametrize("dtype", ["f4", ">i4", ml_dtypes.bfloat16, "M8[s]", ">U2", [("a", ">f8")]], ids=str)
def test_an_array_keeps_its_dtype_and_its_layout(pool, dtype, side):
    pixels = (np.arange(4 * side * side * 3) % 97).reshape(4, side, side, 3).astype(dtype)
    dense = [pixels, pixels.T, pixels.transpose(0, 3, 1, 2)]
    others = [pixels[:, ::2].T, pixels[::-1], pixels[:0].T, pixels[0, 0, 0, 0, ...]]
    arrays = [*dense, *others, np.broadcast_to(pixels, (2, *pixels.shape))]
    results = pool.submit(tasks.echo, arrays).result()
    for result, array in zip(results, arrays, strict=True):
        assert (result.dtype, result.shape, result.tobytes()) == (array.dtype, array.shape, array.tobytes())
        assert result.flags.writeable
    assert [result.strides for result in results[:3]] == [array.strides for array in dense]
    assert all(result.flags.c_contiguous for result in results[3:])


def test_a_registered_class_arrives_although_it_cannot_be_pickled():
    run_python(
        """
import dataclasses, multiprocessing, pickle, threading
import numpy as np
import evalue_codec as ev

class Guarded:
    def __init__(self, item):
        self.item, self.lock = item, threading.Lock()

class Child(Guarded):
    pass

def echo(value):
    return value

def main():
    @ev.register
    @dataclasses.dataclass
    class Local:
        number: float

    ev.register(Guarded, encode=lambda value: value.item, decode=Guarded, subclasses=True)
    with ev.ipc.Executor(1, multiprocessing.get_context("fork")) as pool:
        guarded = Guarded(np.arange(50_000))
        first, second, local = pool.submit(echo, (guarded, guarded, Local(1))).result()
        assert type(first) is Guarded and first is second and (first.item == guarded.item).all()
        assert local == Local(1) and type(local.number) is int
        assert isinstance(pool.submit(echo, Child(1)).exception(), pickle.UnpicklingError)
        assert "cannot pickle" in str(pool.submit(echo, Guarded(threading.Lock())).exception())

main()
"""
    )


def test_the_pool_keeps_no_argument_of_a_finished_task(pool):
    for extra in (None, threading.Lock()):
        box = tasks.Box(np.ones(3))
        references = [weakref.ref(box), weakref.ref(box.corner)]
        pool.submit(len, [box, extra]).exception()
        del box
        wait_until(lambda: all(reference() is None for reference in references))  # noqa: B023


def test_a_torch_tensor_without_memory_is_refused(pool):
    import torch

    freed = torch.ones(1000)
    freed.untyped_storage().resize_(0)
    assert "freed" in str(pool.submit(len, [freed]).exception())
    assert freed.untyped_storage().nbytes() == 0


def test_a_frozen_exception_arrives(pool):
    error = pool.submit(tasks.raise_frozen).exception()
    assert error == tasks.FrozenError(3) and "raise_frozen" in str(error.__cause__)


def test_a_reply_that_finds_no_memory_breaks_the_pool():
    run_python(
        """
import multiprocessing, resource
from concurrent.futures.process import BrokenProcessPool
import evalue_codec as ev
from evalue_codec.ipc._links import segments

segments.MAX_POOL_BYTES = 1 << 20  # so that a reply needs memory of its own
with ev.ipc.Executor(1, multiprocessing.get_context("fork")) as pool:
    pool.submit(abs, 1).result()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (30 << 20), limits[1]))
    error = pool.submit(bytes, 100 << 20).exception()
    resource.setrlimit(resource.RLIMIT_AS, limits)
    assert isinstance(error, BrokenProcessPool) and "no memory" in str(error.__cause__)
"""
    )


def test_this_librarys_own_values_travel(pool):
    for value in (ev.Named("a.b", 1), ev.EValue(np.arange(3))):
        assert ev.dumps(pool.submit(tasks.echo, [value]).result()) == ev.dumps([value])


@BOTH_POOLS
def test_a_connection_can_be_an_argument(Pool):
    here, there = multiprocessing.Pipe()
    with here, there, Pool(1, FORK) as pool:
        pool.submit(type(there).send, there, "hello").result()
        assert here.recv() == "hello"


@BOTH_POOLS
def test_what_cannot_be_pickled_fails_only_its_own_future(Pool, monkeypatch):
    # Once Dask has been imported, an exception is pickled with its context, which breaks the standard pool.
    monkeypatch.delitem(copyreg.dispatch_table, TypeError, raising=False)
    with Pool(1, FORK) as pool:
        for call in ((tasks.echo, threading.Lock()), (tasks.unpicklable,), (tasks.raise_unpicklable,)):
            with pytest.raises(TypeError, match="cannot pickle"):
                pool.submit(*call).result()
        assert isinstance(pool.submit(lambda: 1).exception(), AttributeError | pickle.PicklingError)
        assert pool.submit(abs, -1).result() == 1


def test_what_cannot_be_unpickled_fails_only_its_own_future(pool):
    assert isinstance(pool.submit(tasks.fail, "picky", 1, 2).exception(), pickle.UnpicklingError)
    assert isinstance(pool.submit(tasks.echo, tasks.Picky(1, 2)).exception(), TypeError)
    assert isinstance(pool.submit(tasks.Picky, 1, 2).exception(), TypeError)
    assert pool.submit(abs, -1).result() == 1


@BOTH_POOLS
def test_a_stop_iteration_does_not_cut_a_chunk_short(Pool):
    with Pool(1, FORK) as pool, pytest.raises(RuntimeError, match="StopIteration"):
        list(pool.map(next, [iter([1]), iter([]), iter([3])], chunksize=3))


@pytest.mark.parametrize("ending", ["dropped", "not waited for", "waited for", "unused", "broken", "failed"])
def test_nothing_stays_after_a_pool(ending):
    def descriptors():
        return len(os.listdir("/proc/self/fd"))

    gc.collect()
    gc.disable()
    try:
        before = descriptors()
        table = np.ones(1000)
        watch = weakref.ref(table)
        pool = ev.ipc.Executor(2, FORK, tasks.echo, (table,))
        del table
        call = {"broken": (os._exit, 1), "failed": (tasks.echo, threading.Lock())}.get(ending, (abs, 1))
        kept = None if ending == "unused" else pool.submit(*call).exception()
        if ending == "dropped":
            del pool
        elif ending != "broken":
            pool.shutdown(wait=ending == "waited for")
        wait_until(lambda: watch() is None and descriptors() <= before)
        assert (kept is not None) == (ending in ("broken", "failed"))
    finally:
        gc.enable()


def test_dask_computes_on_the_pool(pool):
    import dask.array

    total = dask.array.arange(100_000, chunks=25_000).sum()
    assert total.compute(scheduler="processes", pool=pool) == total.compute(scheduler=pool) == 4_999_950_000


@BOTH_POOLS
def test_an_exception_comes_with_the_workers_traceback(Pool):
    with Pool(1, FORK) as pool:
        error = pool.submit(tasks.fail, "plain", "é", 2).exception()
        assert isinstance(pool.submit(sys.exit, 1).exception(), SystemExit)
    assert (type(error), error.args) == (ValueError, ("é", 2))
    assert "in fail" in str(error.__cause__)


def test_kept_results_and_kept_arguments_never_change(pool):
    kept = list(pool.map(tasks.doubled_in_place, (np.full(30_000, n) for n in range(300))))
    with ev.ipc.Executor(1, FORK) as other:
        *_, last = other.map(tasks.keep, [np.full(30_000, n) for n in range(60)])
    pool.shutdown()
    assert last == list(range(60))
    assert all((array == 2 * n).all() and array.flags.writeable for n, array in enumerate(kept))


@pytest.mark.core(reason="only results that come through shared memory are copied")
def test_a_results_memory_is_used_again_only_after_its_last_view_is_dropped():
    def batch(first):
        arrays = [np.full((30, 40, 50), first + number).transpose(2, 0, 1) for number in range(12)]
        results = list(pool.map(np.positive, arrays))
        assert all(map(np.array_equal, results, arrays)) and results[-1].strides == arrays[-1].strides
        return results

    with ev.ipc.Executor(1, FORK) as pool:
        buffer = weakref.ref(batch(0)[5].base)
        results = batch(100)
        assert any(result.base is buffer() for result in results)
        views = [results[2][1:], np.asarray(results[5].data), np.from_dlpack(results[7])]
        del results
        for first in (200, 300, 400):
            batch(first)
        assert [np.unique(view).tolist() for view in views] == [[102], [105], [107]]
    del views
    assert buffer() is None


def test_a_worker_cannot_change_the_callers_array(pool):
    array = np.ones(100_000)
    assert pool.submit(tasks.doubled_in_place, array).result()[0] == 2
    assert (array == 1).all()


@BOTH_POOLS
def test_timeouts_and_cancelling(Pool, tmp_path):
    gate = str(tmp_path / "gate")
    with Pool(1, FORK) as pool:
        first, *_, last = [pool.submit(tasks.wait_for, gate) for _ in range(6)]
        wait_until(first.running)
        with pytest.raises(TimeoutError):
            first.result(0.01)
        with pytest.raises(TimeoutError):
            next(pool.map(abs, [1], timeout=0.01))
        assert last.cancel() and not first.cancel()
        waiting = pool.submit(abs, 1)
        pool.shutdown(wait=False, cancel_futures=True)
        wait_until(waiting.cancelled)
        with pytest.raises(RuntimeError, match="after shutdown"):
            pool.submit(abs, 1)
        open(gate, "w").close()
        assert first.result() == "done"
    wait_until(lambda: not multiprocessing.active_children())


@BOTH_POOLS
def test_a_worker_that_dies_breaks_the_pool(Pool, tmp_path):
    with Pool(2, FORK) as pool:
        futures = [pool.submit(tasks.wait_for, str(tmp_path / "never")) for _ in range(5)]
        wait_until(futures[1].running)
        os.kill(multiprocessing.active_children()[0].pid, signal.SIGKILL)
        assert all(isinstance(future.exception(30), BrokenProcessPool) for future in futures)
        with pytest.raises(BrokenProcessPool):
            pool.submit(abs, 1)


def test_a_death_is_found_although_the_workers_child_lives(pool, tmp_path):
    error = pool.submit(tasks.die_and_leave_a_child, str(tmp_path / "gate")).exception(30)
    (tmp_path / "gate").touch()
    assert isinstance(error, BrokenProcessPool) and "status 3" in str(error)


def test_an_idle_workers_death_breaks_the_pool(pool):
    os.kill(pool.submit(os.getpid).result(), signal.SIGKILL)
    wait_until(lambda: not multiprocessing.active_children())
    with pytest.raises(BrokenProcessPool):
        pool.submit(abs, 1)


@BOTH_POOLS
def test_a_failed_initializer_breaks_the_pool(Pool):
    with Pool(1, FORK, tasks.fail, ("plain", "no GPU")) as pool, pytest.raises(BrokenProcessPool):
        pool.submit(abs, 1).result(30)


def test_max_tasks_per_child():
    code = """
import os, evalue_codec as ev
with ev.ipc.Executor(1, max_tasks_per_child=2) as pool:
    pids = [future.result() for future in [pool.submit(os.getpid) for _ in range(5)]]
print(*map(pids.count, pids))"""
    assert run_python(code).split() == list("22221")


@BOTH_POOLS
def test_bad_arguments(Pool):
    for options in (
        {"max_workers": 0},
        {"max_tasks_per_child": 0},
        {"max_tasks_per_child": 1, "mp_context": FORK},
    ):
        with pytest.raises(ValueError, match="max_"):
            Pool(**options)
    with pytest.raises(TypeError):
        Pool(initializer=1)


def test_threads_and_callbacks_may_submit(pool):
    def ask(first):
        return [pool.submit(np.full, 20_000, n).result()[-1] for n in range(first, first + 30)]

    with concurrent.futures.ThreadPoolExecutor(6) as threads:
        assert np.ravel(list(threads.map(ask, range(0, 180, 30)))).tolist() == list(range(180))
    later = concurrent.futures.Future()
    pool.submit(time.sleep, 0.05).add_done_callback(lambda _: later.set_result(pool.submit(abs, -2)))
    assert later.result(30).result(30) == 2


def test_cancelling_in_asyncio_leaves_the_pool_working(pool):
    async def main():
        loop = asyncio.get_running_loop()
        calls = asyncio.gather(*(loop.run_in_executor(pool, time.sleep, 0.1) for _ in range(100)))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(calls, 0.02)
        return await asyncio.wait_for(loop.run_in_executor(pool, abs, -1), 4)

    assert asyncio.run(main()) == 1


def test_a_pool_that_is_dropped_finishes_its_tasks_and_ends():
    future = ev.ipc.Executor(2, FORK).submit(time.sleep, 0.05)
    gc.collect()
    assert future.result(30) is None
    wait_until(lambda: not multiprocessing.active_children())


def test_a_forked_child_is_refused_and_leaves_the_pool_alone(pool):
    pool.submit(abs, 1).result()

    def child():
        with pytest.raises(RuntimeError, match="belongs"):
            pool.submit(abs, 1)
        pool.shutdown()
        with ev.ipc.Executor(1, FORK) as own:
            assert own.submit(abs, -1).result() == 1

    process = FORK.Process(target=child)
    process.start()
    process.join()
    assert (process.exitcode, pool.submit(abs, -1).result()) == (0, 1)


@EVERY_START
def test_the_exit_waits_for_tasks(start):
    code = f"""
import multiprocessing, evalue_codec as ev
pool = ev.ipc.Executor(1, multiprocessing.get_context({start!r}))
for n in range(3):
    pool.submit(print, n, flush=True)"""
    assert run_python(code).split() == ["0", "1", "2"]


@EVERY_START
@pytest.mark.parametrize("ending", ["ctrl-c", "killed"])
def test_no_worker_outlives_the_program(start, ending):
    code = f"""
import multiprocessing, os, time, evalue_codec as ev
with ev.ipc.Executor(2, multiprocessing.get_context({start!r})) as pool:
    list(pool.map(time.sleep, [0.5] * 4))
    print(*(child.pid for child in multiprocessing.active_children()), flush=True)
    list(pool.map(time.sleep, [1] * 1000))"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, start_new_session=True, **pipes) as program:
        workers = program.stdout.readline().split()
        time.sleep(0.3)
        if ending == "killed":
            program.kill()
        else:
            os.killpg(program.pid, signal.SIGINT)
        _, errors = program.communicate(timeout=30)
    assert len(workers) == 2 and errors.endswith("KeyboardInterrupt\n" * (ending == "ctrl-c"))
    wait_until(lambda: not any(map(is_running, workers)))
