"""The helpers that start threads, interrupted inside `threading` too."""

import queue
import threading
import time

import pytest

from evalue_codec._helpers.threads import share_jobs, start_thread
from tests.interrupts import WITH_THREADING, at_every_moment, is_injected, raising

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.mark.parametrize("kind", ["Ctrl-C", "alarm"])
def test_an_interrupted_start_raises_only_the_interrupt(kind):
    def start():
        start_thread(lambda: names.put(threading.current_thread().name), "worker")

    names = queue.SimpleQueue()
    assert all(map(is_injected, at_every_moment(start, handler=raising(kind), code=WITH_THREADING)))
    assert names.get(timeout=30) == "worker"


def test_a_thread_that_cannot_start_is_an_error_of_the_caller(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    with pytest.raises(RuntimeError, match="can't start"):
        start_thread(print, "worker")


@pytest.mark.parametrize("helpers", [1, 3])
def test_no_job_runs_once_an_interrupt_has_passed(helpers):
    def do(job):
        time.sleep(0.002)
        done.append(job)

    def share():
        share_jobs(iter(range(8)), lambda: do, helpers)

    done = []
    for error in at_every_moment(share, done.clear, code=WITH_THREADING):
        count = len(done)
        time.sleep(0.01)
        assert is_injected(error) and len(done) == count
    assert sorted(done) == list(range(8))


def test_a_helpers_error_reaches_the_caller():
    def do(job):
        if threading.get_ident() != caller:
            has_failed.set()
            raise OSError("no space")
        has_failed.wait(30)

    caller, has_failed = threading.get_ident(), threading.Event()
    with pytest.raises(OSError, match="no space"):
        share_jobs(iter(range(4)), lambda: do)
