"""`ev.ipc.Executor`. Where the standard library documents a behaviour, its pool takes the same test."""

import asyncio
import collections
import concurrent.futures
import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures.process import BrokenProcessPool

import numpy as np
import pytest
from hypothesis import given

import evalue_codec as ev
from tests.ipc import tasks
from tests.support.helpers import ROOT, assert_same, run_python
from tests.support.strategies import values

FORK = multiprocessing.get_context("fork")
EVERY_START = pytest.mark.parametrize("start", ["fork", "forkserver", "spawn"])
BOTH_POOLS = pytest.mark.parametrize("Pool", [ev.ipc.Executor, concurrent.futures.ProcessPoolExecutor])


@pytest.fixture(autouse=True)
def no_worker_is_left():
    before = set(multiprocessing.active_children())
    yield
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
        ev.register(Batch, "Batch")  # after a worker has started
        batches = [Batch(np.full(100_000, n)) for n in range(9)]
        assert [done.images[-1] for done in pool.map(scale, batches, chunksize=2)] == list(range(0, 27, 3))
        assert asyncio.run(in_loop(pool)).images.tolist() == [3, 3]
    assert not multiprocessing.active_children()
"""
    )
    result = subprocess.run([sys.executable, tmp_path / "program.py"], capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, b"")


def test_values_come_back_as_with_exact(pool):
    @given(values)
    def law(value):
        try:
            expected = ev.loads(ev.dumps([[value]], exact=True))[0][0]
        except ev.EncodeError:
            assert isinstance(pool.submit(tasks.echo, value).exception(), ev.EncodeError)
        else:
            future = pool.submit(tasks.echo, value)
            if future.exception():
                assert "Named(" in repr(value) and "register its class" in str(future.exception())
            else:
                assert_same(future.result(), expected)

    law()


def test_containers_and_keywords_keep_their_types(pool):
    value = collections.OrderedDict(a=(1, {2}), b=np.float16(3), c=bytearray(b"4"))
    assert_same(pool.submit(tasks.echo, fn=value).result(), {"fn": value})


def test_torch_and_numpy_each_stay_themselves(pool):
    import torch

    ours, theirs = pool.submit(tasks.echo, (np.ones(50_000), torch.ones(50_000))).result()
    assert (type(ours), type(theirs)) == (np.ndarray, torch.Tensor)


def test_what_cannot_travel_fails_only_its_own_future(pool):
    failures = {
        r"args\[0\].corner: ": (tasks.echo, {"corner": object()}),
        r"args\[0\]: .*register": (tasks.echo, tasks.Box(np.ones(2))),
        r"result.model\[1\]: ": (tasks.unstorable,),
    }
    for message, call in failures.items():
        with pytest.raises(ev.EncodeError, match=message):
            pool.submit(*call).result()
    assert isinstance(pool.submit(lambda: 1).exception(), AttributeError | pickle.PicklingError)
    assert isinstance(pool.submit(tasks.fail, "picky", 1, 2).exception(), pickle.UnpicklingError)
    assert pool.submit(abs, -1).result() == 1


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
