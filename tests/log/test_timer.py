"""A writer sets its timer only once a record may wait in memory."""

import pytest

import evalue_codec as ev
from evalue_codec._log import keeper


@pytest.fixture
def timers(monkeypatch):
    actions = []
    monkeypatch.setattr(keeper, "call_later", lambda seconds, action: actions.append(action))
    return actions


def test_a_file_of_one_record_needs_no_timer(tmp_path, timers):
    with ev.Writer(tmp_path / "log.ev") as writer:
        writer.write(0)
        assert list(ev.Reader(tmp_path / "log.ev", unfinished=True)) == [0]
    assert timers == []


@pytest.mark.parametrize("compress", [None, "zstd"])
@pytest.mark.parametrize("flushes_first", [False, True])
@pytest.mark.parametrize("count", [1, 2, 3, 50])
def test_every_record_is_written_or_has_a_timer(tmp_path, timers, compress, flushes_first, count):
    with ev.Writer(tmp_path / "log.ev", compress=compress) as writer:
        if flushes_first:
            writer.flush()
        for number in range(count):
            writer.write(number)
        for action in timers:
            action()
        assert list(ev.Reader(tmp_path / "log.ev", unfinished=True)) == list(range(count))
