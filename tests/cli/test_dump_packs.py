"""`evalue dump` on packs."""

import itertools
import json
from pathlib import Path

import pytest

import evalue_codec as ev
from tests.support.frame_bytes import finished
from tests.support.helpers import flipped, written
from tools.vectors.packs import constant, one_group, pack, pack_of

RECORDS = [
    {"n": 1000 * number, "state": ["ok", "late"][number % 2], "text": "x" * number} for number in range(40)
]


def fields_of(evalue, *options):
    Path("a.ev").write_bytes(written(RECORDS, compress="zstd") * 2)
    return [json.loads(line) for line in evalue("dump", "a.ev", "--json", *options).data.splitlines()]


def size_covered(fields):
    """The size of the bytes that the fields cover, each byte once and in order."""
    *starts, end = itertools.accumulate((field["size"] for field in fields), initial=0)
    assert [field["offset"] for field in fields] == starts
    return end


@pytest.mark.core(reason="only the core cuts a pack into columns")
def test_every_byte_of_the_file_the_content_and_each_record_is_labelled(evalue):
    fields = fields_of(evalue)
    assert size_covered([field for field in fields if "within" not in field]) == Path("a.ev").stat().st_size
    content = [field for field in fields if field.get("within") == "content"]
    assert size_covered(content[: len(content) // 2]) < sum(len(ev.dumps(record)) for record in RECORDS)
    for number, record in enumerate(RECORDS * 2):
        whole, *parts = (field for field in fields if field.get("within") == f"record {number}")
        assert whole["size"] == size_covered(parts) == len(ev.dumps(record))
    meanings = {(field["field"], field["meaning"]) for field in fields}
    assert {("kind", "pack"), ("record_count", "40"), ("form", "constant"), ("form", "fixed")} <= meanings


def test_chosen_records_come_with_their_pack_once(evalue):
    fields = fields_of(evalue, "--record", "41:43")
    assert [field["meaning"] for field in fields if field["field"] in ("kind", "record")] == [
        "pack",
        "41",
        "42",
    ]


@pytest.mark.parametrize(
    ("frame", "last_line", "cause"),
    [
        (flipped(pack_of(b"\0", b"\0"), 45), "value_crc", "the checksum of the value"),
        (pack(one_group(constant(b"\0"), b"\x09"), 2), "form  9", "newer version"),
        (pack_of(b"\0", b"\5\7"), "tag  Bool", "record 1"),
    ],
    ids=["flipped", "form", "value"],
)
def test_dump_goes_up_to_a_packs_fault(evalue, frame, last_line, cause):
    result = evalue("dump", "-", stdin=finished(frame))
    result.assert_fails(cause)
    assert last_line in result.text.splitlines()[-1]
