"""`ev.verify` and `ev.recover`."""

import io
import pickle
from pathlib import Path

import fsspec
import pytest

import evalue_codec as ev
from tests.support.helpers import written

RECORDS = [{"id": number} for number in range(5)]
WHOLE = written(RECORDS)


def flipped(at):
    return WHOLE[:at] + bytes([WHOLE[at] ^ 1]) + WHOLE[at + 1 :]


FILES = {
    "whole": WHOLE,
    "value": flipped(100),
    "header": flipped(70),
    "index": flipped(len(WHOLE) - 20),
    "searched": flipped(70)[:320],
    "torn": WHOLE[:150],
    "unfinished": WHOLE[:128],
    "empty": b"",
}


@pytest.mark.parametrize("kind", FILES)
def test_reports_are_the_commands_and_damage_raises(evalue, kind):
    Path("a.ev").write_bytes(FILES[kind])
    jobs = {
        ("verify", "a.ev"): lambda **options: ev.verify("a.ev", **options),
        ("verify", "a.ev", "-r", "1,7"): lambda **options: ev.verify("a.ev", record=[1, 7], **options),
        ("recover", "a.ev", "b.ev"): lambda **options: ev.recover(Path("a.ev"), Path("c.ev"), **options),
    }
    for arguments, job in jobs.items():
        report, result = job(check=False), evalue(*arguments)
        assert (bool(report), f"{report}\n") == (result.status == 0, result.text)
        assert report.data == evalue(*arguments, "--json").json
        if report:
            assert job() == report
            continue
        with pytest.raises(ev.DamageError) as caught:
            job()
        assert (str(caught.value), caught.value.report) == (str(report), report)
        assert pickle.loads(pickle.dumps(caught.value)).report.data == report.data
    assert Path("b.ev").read_bytes() == Path("c.ev").read_bytes()


def test_the_work_is_done_before_the_error(evalue):
    Path("a.ev").write_bytes(FILES["value"])
    with pytest.raises(ev.DamageError, match="recovered 4 records") as caught:
        ev.recover("a.ev", "b.ev")
    assert isinstance(caught.value.report.lost[0].problem.error, ev.ChecksumError)
    assert list(ev.Reader("b.ev")) == [RECORDS[0], *RECORDS[2:]]
    Path("torn.ev").write_bytes(FILES["torn"])
    with pytest.raises(ev.DamageError, match="cut 22 bytes"):
        ev.recover("torn.ev", in_place=True)
    assert list(ev.Reader("torn.ev")) == RECORDS[:2]


def test_a_live_file_and_a_damaged_one_stay_as_they_are(evalue):
    with ev.Writer("live.ev") as writer:
        writer.write(1)
        writer.flush()
        assert [file.state for file in ev.recover("live.ev", in_place=True).files] == ["live"]
    Path("a.ev").write_bytes(FILES["searched"])
    with pytest.raises(ev.DamageError, match=r"ev\.recover\(source, target\)"):
        ev.recover("a.ev", in_place=True)
    assert Path("a.ev").read_bytes() == FILES["searched"]


def test_file_objects_lists_and_conditions(evalue):
    source, target = io.BytesIO(WHOLE), io.BytesIO()
    assert ev.recover(source, target).recovered == 5
    assert (target.getvalue(), source.closed) == (WHOLE, False)
    assert ev.verify(io.BytesIO(WHOLE))
    Path("a.ev").write_bytes(WHOLE)
    assert list(map(bool, ev.verify([Path("a.ev"), "absent.ev"], check=False).files)) == [True, False]
    assert ev.verify("a.ev", where="id > 2").files[0].intact_records == 2


def test_storage_options_reach_the_file_system(evalue, tmp_path):
    Path("a.ev").write_bytes(WHOLE)
    options = {"path": str(tmp_path), "fs": fsspec.filesystem("file")}
    assert ev.recover("dir://a.ev", "dir://b.ev", storage_options=options).recovered == 5
    assert ev.verify("dir://b.ev", storage_options=options)
    assert Path("b.ev").read_bytes() == WHOLE


def test_refusals_use_pythons_names(evalue):
    Path("a.ev").write_bytes(WHOLE)
    for call, cause in [
        (lambda: ev.recover("a.ev"), "either a target or in_place=True"),
        (lambda: ev.recover("a.ev", "b.ev", in_place=True), "either a target or in_place=True"),
        (lambda: ev.recover("a.ev", "./a.ev"), "another file than the source; in_place=True"),
        (lambda: ev.recover(".", "b.ev"), "the source must be one file"),
        (lambda: ev.recover("memory://a.ev", in_place=True), "in_place=True is for files on a disk"),
        (lambda: ev.verify(io.BytesIO(WHOLE), where="id > 1"), "where= would read"),
        (lambda: ev.verify([]), "empty"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            call()
