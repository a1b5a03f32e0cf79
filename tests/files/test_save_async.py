import gc
import io
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from hypothesis import given

import evalue_codec as ev
from evalue_codec._files import background
from evalue_codec._storage.locations import place_of
from tests.support import strategies
from tests.support.helpers import run_python, saved


class Held(io.BytesIO):
    """A file whose writes wait."""

    def __init__(self):
        super().__init__()
        self.go = threading.Event()

    def write(self, data):
        assert self.go.wait(30)
        return super().write(data)


@given(strategies.values, strategies.views())
def test_the_bytes_are_those_of_save(value, view):
    large = np.arange(6000, dtype=">i4").reshape(60, 100)
    whole = [
        value,
        np.broadcast_to(view, (500, *view.shape)),
        large,
        large,
        large.T,
        large[::-2],
        bytes(5000),
    ]
    file = io.BytesIO()
    ev.save_async(whole, file).result()
    assert file.getvalue() == saved(whole)


def test_nothing_that_changes_later_gets_in(path):
    held = Held()
    first = ev.save_async(None, held)
    state = {"w": np.zeros(5_000_000), "small": np.zeros(2), "losses": [0]}
    metadata = {"step": 0}
    future = ev.save_async(state, path, metadata=metadata, compress="zstd")
    state["w"][:] = state["small"][:] = state["losses"][0] = metadata["step"] = 1
    assert not (first.done() or future.done() or future.cancel())
    held.go.set()
    assert future.result() is None
    assert ev.diff(ev.load(path), {"w": np.zeros(5_000_000), "small": np.zeros(2), "losses": [0]}) == []
    assert ev.Reader(path).metadata == {"step": 0}


def test_saves_land_in_order_and_a_plain_one_comes_last(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    held = Held()
    ev.save_async(None, held)
    futures = [ev.save_async(np.full(1 << (20 - number), number), "a.ev", sync=False) for number in range(10)]
    os.chdir("/")
    threading.Timer(0.1, held.go.set).start()
    ev.save("last", tmp_path / "a.ev")
    assert [future.result() for future in futures] == [None] * 10
    assert ev.load(tmp_path / "a.ev") == "last"


def test_snapshots_do_not_pile_up(path, monkeypatch):
    monkeypatch.setattr(background, "_MOST_BYTES", 1000)
    held = Held()
    first = ev.save_async(np.zeros(1000), held)
    ev.save_async(np.zeros(1000), path)
    threading.Timer(0.1, held.go.set).start()
    third = ev.save_async(np.zeros(1000), path)
    assert held.go.is_set()
    assert first.result() is third.result() is None


def test_errors(tmp_path, capsys):
    with pytest.raises(ev.EncodeError):
        ev.save_async(object(), tmp_path / "a.ev")
    assert isinstance(ev.save_async(1, tmp_path / "missing/a.ev").exception(), FileNotFoundError)
    ev.save_async(2, tmp_path / "a.ev").result()
    gc.collect()
    assert (ev.load(tmp_path / "a.ev"), capsys.readouterr().err) == (2, "")


@pytest.mark.parametrize("keep", ["", "kept = "])
def test_a_failure_that_nobody_asks_about_is_printed_once(tmp_path, keep):
    code = f"import evalue_codec as ev; {keep}ev.save_async(1, 'missing/a.ev')"
    messages = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    ).stderr
    assert (messages.count("FileNotFoundError"), "'missing/a.ev' was not saved" in messages) == (1, True)


FAILS = "ev.save_async(1, 'missing/a.ev')"


def status_of(code, folder):
    (folder / "main.py").write_text(f"import multiprocessing, os, sys, evalue_codec as ev\n{code}")
    return subprocess.run([sys.executable, "main.py"], cwd=folder, capture_output=True, timeout=60).returncode


@pytest.mark.parametrize(
    ("code", "status"),
    [
        (FAILS, 120),
        (f"kept = {FAILS}; ev.save_async(1, 'other.ev'); sys.exit()", 120),
        (f"{FAILS}; 1 / 0", 1),
        (f"{FAILS}.exception()", 0),
        (f"{FAILS}; ev.save_async(1, 'b.ev').result(); os.mkdir('missing'); {FAILS}", 0),
    ],
)
def test_a_last_save_that_fails_unobserved_fails_the_process(tmp_path, code, status):
    assert status_of(f"log = open('log', 'w'); log.write('unflushed'); {code}", tmp_path) == status
    assert (tmp_path / "log").read_text() == "unflushed"


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_it_fails_a_worker_too(tmp_path, method):
    code = f"""
def work():
    {FAILS}
if __name__ == "__main__":
    worker = multiprocessing.get_context({method!r}).Process(target=work)
    worker.start(), worker.join()
    sys.exit(7 if worker.exitcode > 0 else 0)
"""
    assert status_of(code, tmp_path) == 7


@pytest.mark.parametrize("name", ["logs/a.ev", "logs", "logs/", "logs/*.ev", "logs/../logs/a.ev"])
def test_a_wait_covers_each_name_that_reaches_the_file(tmp_path, name):
    (tmp_path / "logs").mkdir()
    held = Held()
    ev.save_async(None, held)
    ev.save_async(1, tmp_path / "logs/a.ev")
    background.saves.wait_for(place_of(tmp_path / "logs/a"))  # which is another file
    threading.Timer(0.05, held.go.set).start()
    background.saves.wait_for(place_of(f"{tmp_path}/{name}"))
    assert (tmp_path / "logs/a.ev").exists()


def test_load_into_waits_for_a_pending_save(path):
    ev.save([np.zeros(1)], path)
    held = Held()
    ev.save_async(None, held)
    ev.save_async([np.ones(1)], path)
    threading.Timer(0.05, held.go.set).start()
    assert ev.load_into([np.zeros(1)], path) == [1]


@pytest.mark.parametrize(
    "call",
    [
        "save()",
        "atexit.register(save)",
        "worker = multiprocessing.get_context('fork').Process(target=save); worker.start(); worker.join()",
        "save(); os.fork() or (ev.save_async(1, sys.argv[1] + '2').result(), sys.exit()); os.wait()",
    ],
)
def test_the_exit_waits(path, call):
    start = "import atexit, multiprocessing, os, sys, numpy as np, evalue_codec as ev; ev.save_async\n"
    run_python(f"{start}save = lambda: ev.save_async(np.ones(20_000_000), sys.argv[1])\n{call}", path)
    assert ev.load(path).all()
