"""`recover` and `convert` keep the frames of a newer version, or refuse the file."""

import io
import subprocess
import sys
from pathlib import Path

import pytest

import evalue_codec as ev
from tests.support.frame_bytes import build_frame, finished
from tests.support.helpers import Pipe, flipped

ONE, TWO = (build_frame(ev.dumps(number)) for number in (1, 2))
SKIPPABLE = build_frame(b"about the records", kind=200)
NEWER = {
    "version": build_frame(b"\0", version=3),
    "kind": build_frame(b"\0", kind=100),
    "flag": build_frame(b"\0", frame_flags=0x80),
}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recovered(data):
    report = ev.recover(io.BytesIO(data), "out.ev", check=False)
    return report, Path("out.ev").read_bytes()


@pytest.mark.parametrize("frame", NEWER.values(), ids=NEWER)
@pytest.mark.parametrize("first", [ONE, flipped(ONE, 33), flipped(ONE, 9)], ids=["intact", "value", "header"])
@pytest.mark.parametrize("join", [finished, lambda *frames: b"".join(frames)], ids=["finished", "unfinished"])
def test_recover_refuses_an_intact_frame_that_it_cannot_list(frame, first, join):
    with pytest.raises(ev.UnsupportedError, match=r"newer version.*recover the file with that version"):
        recovered(join(first, frame, TWO))
    assert not Path("out.ev").exists()


@pytest.mark.parametrize("frame", NEWER.values(), ids=NEWER)
def test_verify_goes_past_a_newer_frame(frame):
    (file,) = ev.verify(io.BytesIO(ONE + frame + TWO), check=False).files
    assert (file.intact_records, [type(problem.error) for problem in file.problems]) == (
        2,
        [ev.UnsupportedError],
    )


@pytest.mark.parametrize("tail", [b"", ONE[:40], bytes(70)], ids=["none", "torn", "zeros"])
def test_recover_keeps_skippable_frames_with_all_complete_records(tail):
    frames = SKIPPABLE, ONE, SKIPPABLE, TWO
    report, copy = recovered(b"".join(frames) + tail)
    assert bool(report) == (not tail)
    assert copy[:256] == b"".join(frames)
    assert ev.verify("out.ev").files[0].intact_records == 2


def test_recover_reports_the_skippable_frames_that_go_with_a_lost_record():
    report, copy = recovered(finished(SKIPPABLE, ONE, flipped(TWO, 33)))
    assert [stretch.start for stretch in report.lost] == [0, 128]
    assert "may describe records that are lost" in report.lost[0].problem.message
    assert SKIPPABLE not in copy
    assert list(ev.Reader("out.ev")) == [1]


@pytest.mark.parametrize("target", ["out.ev", "part-*.ev"])
@pytest.mark.parametrize("source", ["logs/in.ev", "logs", "pipe"])
def test_convert_drops_skippable_frames_only_if_that_is_allowed(source, target):
    data = finished(ONE, TWO, SKIPPABLE)
    Path("logs").mkdir()
    Path("logs/in.ev").write_bytes(data)
    with pytest.raises(ev.EncodeError, match="frames that a newer version added"):
        ev.convert(Pipe(data) if source == "pipe" else source, target)
    assert not list(Path().glob("*.ev"))
    ev.convert(Pipe(data) if source == "pipe" else source, target, lossy=True)
    assert list(ev.Reader(target)) == [1, 2]


@pytest.mark.parametrize("target", ["out.ev", "part-*.ev"])
@pytest.mark.parametrize("source", ["logs/in.ev", "logs"])
def test_following_stops_at_a_skippable_frame(source, target):
    Path("logs").mkdir()
    Path("logs/in.ev").write_bytes(ONE + SKIPPABLE + TWO)
    command = [sys.executable, "-m", "evalue_codec", "convert", source, target, "--follow"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode
    assert "frames that a newer version added" in done.stderr
    assert list(ev.Reader(target, unfinished=True)) == [1]


def test_a_choice_of_records_or_another_format_leaves_skippable_frames_out():
    Path("in.ev").write_bytes(finished(ONE, SKIPPABLE, TWO))
    ev.convert("in.ev", "out.ev", record=1)
    ev.convert("in.ev", "out.jsonl")
    assert (list(ev.Reader("out.ev")), list(ev.Reader("out.jsonl"))) == ([2], [1, 2])
