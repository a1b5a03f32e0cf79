import contextlib
import os

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import run_python
from tests.support.interrupts import KINDS, at_every_moment, is_injected, raising

# An interrupt that lands in a finalizer, or in a generator that is being dropped, is only printed.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")

RECORDS = [0, 1, np.ones(100_000), 3, np.ones(1000), 5]


def records_in(path):
    with ev.Reader(path, unfinished=True) as reader:
        return list(reader)


def reset(path, exists):
    path.unlink(missing_ok=True)
    if exists:
        ev.save("old", path, sync=False)


def assert_tidy(path, error):
    """Only the interrupt was raised, no temporary file is left, and no lock."""
    assert error is None or is_injected(error)
    assert set(os.listdir(path.parent)) <= {path.name}
    ev.save("next", path, sync=False)


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_an_interrupt_in_save(path, exists, kind, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for error in at_every_moment(
        lambda: ev.save(RECORDS[2], path), lambda: reset(path, exists), raising(kind)
    ):
        assert exists <= path.exists()
        assert not path.exists() or len(ev.load(path)) in (len("old"), 100_000)
        assert_tidy(path, error)


@pytest.mark.parametrize("mode", ["x", "w", "a"])
def test_a_writer_goes_on_after_ctrl_c_and_loses_nothing(path, mode):
    def prepare():
        reset(path, mode != "x")
        writers[:], returned[:] = [ev.Writer(path, mode, sync=False)], []

    def write():
        for number, record in enumerate(RECORDS):
            with contextlib.suppress(KeyboardInterrupt):
                writers[0].write((number, record))
                returned.append(number)
                writers[0].flush() if number == 3 else None

    writers, returned = [], []
    for error in at_every_moment(write, prepare):
        writers[0].close()
        found = [number for number, _ in list(ev.Reader(path))[mode == "a" :]]
        assert found in (returned, list(range(len(RECORDS))))
        assert_tidy(path, error)
    writers[0].close()


@pytest.mark.parametrize("kind", KINDS)
def test_an_interrupt_in_close_still_finishes_the_file(path, kind):
    def prepare():
        writers[:] = [ev.Writer(path, "w", sync=False)]
        writers[0].write(1), writers[0].write(2)

    writers = []
    for error in at_every_moment(lambda: writers[0].close(), prepare, raising(kind)):
        writers[0].close()  # for an interrupt that came before the first one had begun
        assert list(ev.Reader(path)) == [1, 2]
        assert_tidy(path, error)


def test_a_signal_handler_that_closes_the_writer_succeeds_or_is_refused(path):
    def prepare():
        writers[:], returned[:] = [ev.Writer(path, "w", sync=False)], []
        writers[0].flush()

    def write():
        for record in RECORDS:
            writers[0].write(record)
            returned.append(record)

    writers, returned = [], []
    for error in at_every_moment(write, prepare, lambda: writers[0].close()):
        assert error is None or "is closed" in str(error) or "signal handler" in str(error)
        writers[0].close()
        assert len(returned) <= len(list(ev.Reader(path))) <= len(returned) + 1


@pytest.mark.torch
@pytest.mark.parametrize("exists", [False, True])
def test_ctrl_c_in_capture(path, exists, monkeypatch):
    import torch

    def run():
        with ev.capture(model, path):
            model(torch.ones(80_000))

    monkeypatch.setattr(os, "fsync", lambda _: None)
    model = torch.nn.ReLU()
    for error in at_every_moment(run, lambda: reset(path, exists)):
        assert not path.exists() or len(records_in(path)) <= 1
        assert "_call_impl" not in vars(model)
        assert_tidy(path, error)


def test_real_signals_at_random_moments(path):
    code = """
        import os, random, signal, sys, numpy as np, evalue_codec as ev
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        path, draw, values = sys.argv[1], random.Random(0), [1, np.ones(100_000), np.ones(2_200_000)]
        ev.save(values[2], path)
        for number in range(150):
            try:
                signal.setitimer(signal.ITIMER_REAL, draw.uniform(1e-5, [4e-4, 1e-3, 1e-2][number % 3]))
                for _ in range(50):
                    ev.save(values[number % 3], path, sync=False)
                signal.alarm(0)
            except KeyboardInterrupt:
                assert os.listdir(os.path.dirname(path)) == [os.path.basename(path)]
                ev.load(path), ev.Writer(path, "a").close()
    """
    run_python(code, path)
