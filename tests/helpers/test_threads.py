"""The helpers that start threads, interrupted inside `threading` too."""

import itertools
import queue
import threading
import time

import pytest

from evalue_codec._helpers.threads import on_two_cores, start_thread
from tests.support.interrupts import WITH_THREADING, at_every_moment, is_injected, raising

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


def test_no_job_runs_once_an_interrupt_has_passed():
    def do(job):
        time.sleep(0.002)
        done.append(job)

    def share():
        on_two_cores(iter(range(8)), lambda: do)

    done = []
    for error in at_every_moment(share, done.clear, code=WITH_THREADING):
        count = len(done)
        time.sleep(0.01)
        assert is_injected(error) and len(done) == count
    assert sorted(done) == list(range(8))


def test_a_jobs_error_reaches_the_caller_and_ends_the_work():
    def do(job):
        if job == 3:
            raise OSError("no space")

    with pytest.raises(OSError, match="no space"):
        on_two_cores(itertools.count(), lambda: do)
