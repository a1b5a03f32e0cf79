"""What becomes of a writer's records when nobody closes it, however the process ends."""

import signal
import subprocess
import sys
import textwrap
import threading
import time

import pytest

import evalue_codec as ev
from tests.support.helpers import ROOT

OLD = list(range(-5, 0))
METHODS = ["fork", "spawn", "forkserver"]


@pytest.fixture
def script(tmp_path):
    """Starts a program in a folder of its own, and ends it if the test does not."""
    (folder := tmp_path / "out").mkdir()
    started = []

    def start(code, *arguments):
        (source := tmp_path / f"program{len(started)}.py").write_text(
            f"import os, sys, time\nsys.path.insert(0, {str(ROOT)!r})\nimport evalue_codec as ev\n"
            + textwrap.dedent(code)
        )
        command = [sys.executable, source, *arguments]
        started.append(subprocess.Popen(command, cwd=folder, stdout=-1, stderr=-1, text=True))
        return started[-1]

    start.folder = folder
    yield start
    for process in started:
        process.kill(), process.communicate()


def finish(process, status=0):
    errors = process.communicate(timeout=120)[1]
    assert process.returncode == status, errors
    return errors


def write_old(path):
    with ev.Writer(path) as writer:
        list(map(writer.write, OLD))


def kept_beside(path):
    (kept,) = path.parent.glob(f"{path.name}.unfinished-*")
    return list(ev.Reader(kept, unfinished=True))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("pool", ["Process", "Executor", "Pool"])
def test_a_workers_writer_is_finished_when_the_worker_ends(script, method, pool):
    code = """
        import concurrent.futures, multiprocessing
        writer = ev.Writer(f"{os.getpid()}.ev") if __name__ != "__main__" else None  # but under fork

        def log():
            global writer
            writer = writer or ev.Writer(f"{os.getpid()}.ev")
            list(map(writer.write, range(1000)))
            return os.getpid()

        if __name__ == "__main__":
            context = multiprocessing.get_context(sys.argv[1])
            context.set_forkserver_preload([])
            if sys.argv[2] == "Process":
                (worker := context.Process(target=log)).start(), worker.join()
            elif sys.argv[2] == "Executor":
                with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
                    pool.submit(log).result()
            else:
                (pool := context.Pool(1)).apply(log), pool.close(), pool.join()
    """
    assert finish(script(code, method, pool)) == ""
    assert list(ev.datasets.RecordDataset(script.folder)) == list(range(1000))


@pytest.mark.torch
def test_a_torch_loaders_workers_finish_their_logs(script):
    code = """
        import torch
        writers = []

        def log(batch):
            writers[:] = writers or [ev.Writer(f"worker{torch.utils.data.get_worker_info().id}.ev")]
            list(map(writers[0].write, batch))

        list(torch.utils.data.DataLoader(range(1000), 10, num_workers=2, collate_fn=log))
    """
    finish(script(code))
    assert sorted(ev.datasets.RecordDataset(script.folder)) == list(range(1000))


def test_a_pool_that_terminates_its_workers_loses_no_record(script):
    code = """
        import multiprocessing
        writers = []

        def log(number):
            writers[:] = writers or [ev.Writer("log.ev")]
            writers[0].write(number)

        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.map(log, range(1000))
    """
    finish(script(code))
    assert list(ev.Reader(script.folder / "log.ev", unfinished=True)) == list(range(1000))


@pytest.mark.parametrize("method", METHODS)
def test_a_workers_own_thread_may_write_after_its_job_has_returned(script, method):
    code = """
        import multiprocessing, threading

        def log():
            threading.Timer(0.3, ev.Writer("log.ev").write, ["late"]).start()

        if __name__ == "__main__":
            (worker := multiprocessing.get_context(sys.argv[1]).Process(target=log)).start(), worker.join()
    """
    assert finish(script(code, method)) == ""
    assert ev.load(script.folder / "log.ev") == "late"


@pytest.mark.parametrize("method", ["main", *METHODS])
@pytest.mark.parametrize("scope", ["global writer", "pass"])
def test_an_uncaught_exception_leaves_the_old_file(script, method, scope):
    code = f"""
        import multiprocessing

        def fail():
            {scope}
            writer = ev.Writer("log.ev", "w")
            writer.write(1), writer.write(2)
            raise KeyError

        if __name__ == "__main__":
            if sys.argv[1] == "main":
                fail()
            (worker := multiprocessing.get_context(sys.argv[1]).Process(target=fail)).start(), worker.join()
            sys.exit(worker.exitcode)
    """
    write_old(path := script.folder / "log.ev")
    finish(script(code, method), 1)
    assert (list(ev.Reader(path)), kept_beside(path)) == (OLD, [1, 2])


def test_an_atexit_function_writes_before_the_writer_closes_itself(script):
    code = """
        import atexit
        atexit.register(lambda: writer.write(2))
        writer = ev.Writer("log.ev", "w")
        writer.write(1)
    """
    write_old(script.folder / "log.ev")
    assert finish(script(code)) == ""
    assert list(ev.datasets.RecordDataset(script.folder / "*")) == [1, 2]


def test_four_loggers_lose_no_record_that_is_older_than_flush_every(script):
    code = """
        writer = ev.datasets.ShardWriter("d-*.ev") if sys.argv[1] == "d" else ev.Writer(sys.argv[1] + ".ev")
        list(map(writer.write, range(5000)))
        print(flush=True)
        time.sleep(1 if sys.argv[1] == "a" else 100)
    """
    workers = [script(code, name) for name in "abcd"]
    for worker in workers:
        worker.stdout.readline()
    time.sleep(2)
    for worker, ending in zip(workers, [0, signal.SIGTERM, signal.SIGKILL, signal.SIGKILL], strict=True):
        worker.send_signal(ending), finish(worker, -ending)
    assert list(ev.datasets.RecordDataset(script.folder, unfinished=True)) == 4 * list(range(5000))
    assert ev.Reader(script.folder / "a.ev").finished


def test_a_killed_rewrite_is_kept_beside_the_old_file_for_good(script):
    code = """
        writer = ev.Writer("log.ev", "w", flush_every=0.01)
        writer.write(1), writer.write(2), time.sleep(0.5)
        os.kill(os.getpid(), 9)
    """
    write_old(path := script.folder / "log.ev")
    finish(script(code), -9)
    assert list(ev.datasets.RecordDataset(script.folder)) == OLD
    ev.save(0, path), ev.Writer(path, "w").close()
    assert kept_beside(path) == [1, 2]


def test_a_block_that_raises_says_where_its_records_are(path):
    write_old(path)
    with pytest.raises(KeyError) as caught, ev.Writer(path, "w") as writer:
        writer.write(1)
        raise KeyError
    assert (list(ev.Reader(path)), kept_beside(path)) == (OLD, [1])
    assert f"{path}.unfinished-" in caught.value.__notes__[0]


def test_the_users_own_flush_replaces_the_old_file(path):
    write_old(path)
    with pytest.raises(KeyError), ev.Writer(path, "w") as writer:
        writer.write(1), writer.flush(), writer.write(2)
        raise KeyError
    assert (list(ev.Reader(path, unfinished=True)), list(path.parent.iterdir())) == ([1, 2], [path])


@pytest.mark.parametrize(("status", "is_finished"), [(None, True), (0, True), (1, False)])
def test_sys_exit_in_a_block_is_a_clean_end_unless_it_reports_a_failure(path, status, is_finished):
    with pytest.raises(SystemExit), ev.Writer(path) as writer:
        writer.write(1)
        sys.exit(status)
    assert ev.Reader(path, unfinished=True).finished == is_finished


def count_after(path, wanted):
    deadline = time.monotonic() + 30
    while len(ev.Reader(path, unfinished=True)) < wanted and time.monotonic() < deadline:
        time.sleep(0.01)
    return len(ev.Reader(path, unfinished=True))


def test_the_timer_comes_again_after_each_pause_and_races_with_no_thread(path):
    with ev.Writer(path, flush_every=0.001) as writer:
        for burst in range(1, 4):
            threads = [threading.Thread(target=lambda: list(map(writer.write, range(20_000)))) for _ in "ab"]
            [thread.start() for thread in threads], [thread.join() for thread in threads]
            assert count_after(path, 40_000 * burst) == 40_000 * burst
    assert sorted(ev.Reader(path)) == sorted(6 * list(range(20_000)))


@pytest.mark.parametrize(("flush_every", "visible"), [(0, 3), (None, 1)])
def test_flush_every_of_zero_and_of_none(path, flush_every, visible):
    with ev.Writer(path, flush_every=flush_every) as writer:
        list(map(writer.write, range(3)))
        assert len(ev.Reader(path, unfinished=True)) == visible
    with pytest.raises(ValueError, match="flush_every"):
        ev.Writer(path, "w", flush_every=-1)


def test_a_timed_flush_that_meets_a_full_disk_loses_nothing_or_says_what(script):
    code = """
        import resource, pytest
        for name, has_room_again in (("a.ev", True), ("b.ev", False)):
            writer = ev.Writer(name, flush_every=0.2)
            resource.setrlimit(resource.RLIMIT_FSIZE, (160, -1))  # the first two records never wait
            list(map(writer.write, range(5))), time.sleep(0.5)
            pytest.raises(OSError, writer.write, "refused")
            if has_room_again:
                resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
                writer.close()
            else:
                pytest.raises(OSError, writer.close).match("records 2 to 4 are lost")
    """
    finish(script(code))
    assert list(ev.Reader(script.folder / "a.ev")) == list(range(5))


def test_a_shard_writer_goes_on_after_a_full_disk(script):
    code = """
        import resource, pytest
        with ev.datasets.ShardWriter("*.ev", max_bytes=1) as writer:
            writer.write(0)
            for room in (64, 100):  # none for the index, and some
                resource.setrlimit(resource.RLIMIT_FSIZE, (room, -1))
                pytest.raises(OSError, writer.write, "refused")
            resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
            writer.write(1)
    """
    finish(script(code))
    assert list(ev.datasets.RecordDataset(script.folder)) == [0, 1]


def test_the_next_save_removes_what_a_killed_one_left(script):
    code = """
        os.fsync = lambda _: os.kill(os.getpid(), 9)
        ev.save("new", "a.ev")
    """
    ev.save("old", path := script.folder / "a.ev")
    finish(script(code), -9)
    assert (ev.load(path), len(list(script.folder.iterdir()))) == ("old", 2)
    ev.save("next", path)
    assert list(script.folder.iterdir()) == [path]
