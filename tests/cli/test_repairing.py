"""verify and recover."""

from pathlib import Path

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.frame_bytes import build_frame, finished
from tests.support.helpers import flipped, saved, written

NUMBERS = written(range(4))  # each frame is 64 bytes


def test_verify_names_each_damaged_record_and_tensor(evalue):
    data = written([{"a": np.full(600, 2 * n + 1), "b": [np.full(600, 2 * n + 2)]} for n in range(3)])
    Path("good.ev").write_bytes(data)
    for number in (1, 2, 6):
        data = flipped(data, data.index(np.full(600, number).tobytes()) + 9)
    Path("bad.ev").write_bytes(data)
    assert evalue("verify", "good.ev") == (0, b"good.ev: whole, 3 intact records\n", "")
    result = evalue("verify", "good.ev", "bad.ev", "missing.ev", "--json")
    assert (result.status, [report["whole"] for report in result.json]) == (1, [True, False, False])
    assert [(p["record"], p["path"]) for p in result.json[1]["problems"]] == [
        (0, "a"),
        (0, "b[0]"),
        (2, "b[0]"),
    ]
    assert [evalue("verify", "bad.ev", "--record", number).status for number in range(3)] == [1, 0, 1]


def test_every_flipped_byte_is_found_and_costs_only_its_record(evalue):
    for at in range(len(NUMBERS)):
        damaged, survivors = flipped(NUMBERS, at), [n for n in range(4) if n != at // 64]
        assert evalue("verify", "-", stdin=damaged).status == 1
        result = evalue("recover", "-", "out.ev", "--json", stdin=damaged)
        assert (list(ev.Reader("out.ev")), result.json["uncertain"]) == (survivors, [])
        assert result.status == (3 if at < 256 + 32 else 0)


def test_every_cut_is_found_and_keeps_the_records_before_it(evalue):
    for size in range(1, len(NUMBERS), 3):
        assert evalue("verify", "-", stdin=NUMBERS[:size]).status == 1
        assert evalue("recover", "-", "out.ev", stdin=NUMBERS[:size]).status == (3 if size % 64 else 0)
        assert list(ev.Reader("out.ev")) == list(range(size // 64))


@pytest.mark.parametrize(
    ("data", "survivors", "uncertain"),
    [
        (flipped(NUMBERS[:-64], 70), [0, 2, 3], [1, 2]),
        (NUMBERS[:100] + NUMBERS[110:], [0, 2, 3], [1, 2]),
        (NUMBERS[:64] + b"inserted" + NUMBERS[64:], [0, 1, 2, 3], [1, 2, 3]),
        (flipped(saved(saved("inner"))[:-64], 9), ["inner"], [0]),
        (NUMBERS[64:], [1, 2, 3], []),
    ],
    ids=["header", "deleted", "inserted", "nested", "whole record"],
)
def test_what_is_found_by_searching_is_uncertain(evalue, data, survivors, uncertain):
    Path("in.ev").write_bytes(data)
    result = evalue("recover", "in.ev", "out.ev", "--json")
    assert (result.status, [item["record"] for item in result.json["uncertain"]]) == (3, uncertain)
    assert list(ev.Reader("out.ev")) == survivors
    assert ("uncertain" in evalue("recover", "in.ev", "out.ev").text) == bool(uncertain)
    assert Path("in.ev").read_bytes() == data


def test_a_record_from_a_newer_version_is_kept_and_an_invalid_one_is_not(evalue):
    newer, invalid = build_frame(b"\x40"), build_frame(b"\5\7")
    result = evalue("recover", "-", "-", stdin=finished(newer, invalid))
    assert (result.status, result.data[:64], len(result.data)) == (3, newer, 128)


def test_recover_never_writes_over_its_input(evalue):
    Path("in.ev").write_bytes(NUMBERS), Path("link.ev").symlink_to("in.ev")
    evalue("recover", "in.ev", "link.ev").assert_fails("another file")
    evalue("recover", "-", "out.ev", stdin=b"some text").assert_fails("not a .ev file")
    assert not Path("out.ev").exists()
