"""What a web server can do wrong, and how many requests a file costs."""

import email.utils
import ntpath
import signal
import subprocess
import sys
import time
from unittest import mock

import pytest

import evalue_codec as ev
from evalue_codec._storage import locations, remote, retrying
from tests.support.helpers import saved, written
from tests.support.web import serving


@pytest.fixture
def naps(monkeypatch):
    taken = []
    monkeypatch.setattr(retrying, "time", mock.Mock(sleep=taken.append, time=time.time))
    return taken


def test_a_server_that_never_answers_is_given_up(monkeypatch):
    assert retrying.SILENCE * 2 + sum(remote.RETRY_DELAYS) < 120
    monkeypatch.setattr(retrying, "SILENCE", 0.2)
    with serving({"/a.ev": saved(1)}) as server:
        server.faults[:] = ["silence"] * 9
        with pytest.raises(TimeoutError, match="does not answer"):
            ev.load(f"{server.url}/a.ev")
        assert len(server.requests) == 2


def test_one_ctrl_c_stops_a_dataset_that_waits_for_it():
    code = "import sys, evalue_codec as ev; ev.datasets.RecordDataset(sys.argv[1:])"
    with serving({}) as server:
        server.faults[:] = ["silence"] * 9
        urls = [f"{server.url}/{name}.ev" for name in "abc"]
        with subprocess.Popen([sys.executable, "-c", code, *urls], stderr=subprocess.DEVNULL) as process:
            while not server.requests and process.poll() is None:
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            assert process.wait(retrying.SILENCE - 5) == -signal.SIGINT


def test_retry_after_is_obeyed_up_to_a_bound(naps):
    with serving({"/a.ev": saved(1)}) as server:
        server.faults[:] = [(429, "7"), (503, email.utils.formatdate(time.time() + 21))]
        assert ev.load(f"{server.url}/a.ev") == 1
        assert naps == [7, pytest.approx(20, abs=3)]
        naps.clear()
        server.faults[:] = [(429, "86400")] * 9
        with pytest.raises(OSError, match="answers 429"):
            ev.load(f"{server.url}/a.ev")
        assert naps == [retrying.MOST_WAITING]


def test_another_range_than_was_asked_for_is_refused():
    with serving({"/a.ev": written([bytes(90_000)] * 3)}) as server:
        reader = ev.Reader(f"{server.url}/a.ev")
        server.faults[:] = ["shift"]
        with pytest.raises(OSError, match="the server gives the range"):
            reader[1]


@pytest.mark.parametrize("fault", [403, 404, 503, "shift"])
def test_an_error_shows_no_login_and_no_signature(naps, fault):
    with serving({"/a.ev": written([bytes(90_000)] * 3)}) as server:
        server.faults[:] = [fault] * 99
        with pytest.raises(OSError, match="a.ev") as caught:
            ev.Reader(server.url.replace("//", "//me:secret@") + "/a.ev?signature=secret")[1]
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(("size", "appends", "most"), [(1, 1000, 8), (300_000, 20, 23)])
def test_a_file_of_many_appends_opens_in_few_requests(path, size, appends, most):
    for _ in range(appends):
        with ev.Writer(path, "a") as writer:
            writer.write(bytes(size))
    with serving({"/a.ev": path.read_bytes()}) as server:
        assert len(ev.Reader(f"{server.url}/a.ev")) == appends
        assert len(server.requests) <= most


def test_a_cache_gets_each_shard_when_it_is_first_needed(tmp_path):
    files = {f"/d/{number}.ev": written([bytes(400_000)] * 2) for number in range(4)}
    with serving(files) as server:
        options = {"simplecache": {"cache_storage": str(tmp_path)}}
        dataset = ev.datasets.RecordDataset(f"simplecache::{server.url}/d/*.ev", storage_options=options)
        assert server.sent < 400_000
        assert dataset[2] == dataset[3] == bytes(400_000)
        assert [file.read_bytes() for file in tmp_path.iterdir()] == [files["/d/1.ev"]]


def test_a_file_url_with_a_drive(monkeypatch):
    monkeypatch.setattr(locations.os, "path", ntpath)
    found = locations.local_path("file:///C:/my%20data/x.ev")
    monkeypatch.undo()
    assert found == "C:/my data/x.ev"
