import functools
import hashlib
import io
import json
import re
import zlib
from pathlib import Path

import numpy as np
import pytest

import evalue_codec as ev
from evalue_codec._codec.registry import AS_STORED
from evalue_codec._format.dtypes import DTYPES
from evalue_codec._format.frames import PACK, RECORD
from evalue_codec._format.zstd_frames import expanded_pack
from evalue_codec._text.tokens import TextError
from evalue_codec.schema.frame import parse_frame
from evalue_codec.schema.pack import parse_content, values_of
from tests.support.frame_bytes import build_frame, finished
from tests.support.helpers import (
    ROOT,
    Pipe,
    assert_same,
    complete_records,
    from_text,
    outcome,
    saved,
    written,
)
from tools.vectors import packs
from tools.vectors.__main__ import FOLDER, SECTIONS, generate
from tools.vectors.forms import neutral

SPEC = "\n".join(page.read_text("utf-8") for page in sorted(ROOT.glob("spec/*.md")))
ERRORS = {
    "truncated": ev.TruncatedError,
    "checksum": ev.ChecksumError,
    "limit": ev.LimitError,
    "unsupported": ev.UnsupportedError,
    "invalid": ev.DecodeError,
}


def vectors(name):
    return json.loads((FOLDER / name).read_text())


def each_of(name):
    return pytest.mark.parametrize("vector", vectors(name), ids=lambda vector: vector["name"])


def check(vector, decode, encode):
    data = bytes.fromhex(vector["hex"])
    if "error" in vector:
        assert outcome(decode, data)[0] is ERRORS[vector["error"]]
    else:
        assert neutral(decode(data)) == vector["expected"]
        assert (encode(decode(data)) == data) == vector["canonical"]


@each_of("values.json")
def test_value_vectors(codec, vector):
    check(vector, codec.loads, functools.partial(codec.dumps, checksum="F6" in vector["rules"]))
    data = bytes.fromhex(vector["hex"])
    assert outcome(codec.loads, data) == outcome(ev.loads, data)


@each_of("names.json")
@pytest.mark.torch
def test_name_vectors(codec, vector):
    """Both as they are stored, and by way of the objects that they stand for."""
    check(vector, functools.partial(codec.loads, registry=AS_STORED), codec.dumps)
    data = bytes.fromhex(vector["hex"])
    if "error" in vector:
        assert outcome(codec.loads, data)[0] is ERRORS[vector["error"]]
    else:
        is_mark = bool({"E27", "E28"} & set(vector["rules"]))
        assert codec.dumps(codec.loads(data, framework="torch"), exact=is_mark) == data


@each_of("names.json")
def test_verify_judges_each_name_as_loading_does(vector):
    report = ev.verify(io.BytesIO(finished(build_frame(bytes.fromhex(vector["hex"])))), check=False)
    assert bool(report) == ("error" not in vector)


@pytest.mark.parametrize("count", [2_000_000, 3_000_000])
def test_a_value_that_shrinks_too_far_is_padded_to_the_size_that_is_allowed(count):
    value = [0.0] * count
    data = written([value], compress="zstd")
    assert len(data) < 8 * count // 100 + 300
    assert ev.load(io.BytesIO(data)) == value


@each_of("executorch.json")
def test_executorch_vectors(vector):
    check(vector, ev.executorch.loads, ev.executorch.dumps)


@each_of("files.json")
def test_file_vectors(vector):
    data = bytes.fromhex(vector["hex"])
    if "crc32" in vector:
        assert zlib.crc32(ev.load(io.BytesIO(data))) == vector["crc32"]
        return
    metadata = ev.Reader(io.BytesIO(data), unfinished=True).metadata if "finished" in vector else {}
    check(vector, complete_records, functools.partial(written, metadata=metadata))
    assert neutral(metadata) == vector.get("metadata", {"dict": []})
    if "finished" in vector:
        streamed = ev.Reader(Pipe(data, 1000), unfinished=True)
        assert (neutral(list(iter(streamed))), neutral(streamed.metadata)) == (
            vector["expected"],
            neutral(metadata),
        )
        reader = ev.Reader(io.BytesIO(data), unfinished=True)
        assert (reader.finished, neutral(reader[:])) == (vector["finished"], vector["expected"])
    elif "L4" in vector["rules"]:
        with pytest.raises(ev.DecodeError):
            ev.Reader(io.BytesIO(bytes.fromhex(vector["hex"])))[:]


def values_by_schema(data):
    """The records of a file, whose packs are read by the schema alone."""
    while data:
        frame = parse_frame(data)
        if frame.kind == PACK:
            content = parse_content(expanded_pack(frame.value), frame.record_count)
            yield from map(ev.reference.loads, values_of(content, frame.record_count))
        elif frame.kind == RECORD:
            yield ev.reference.loads(data[: frame.frame_size])
        data = data[frame.frame_size :]


@pytest.mark.parametrize(
    "vector",
    [one for one in vectors("files.json") if one["rules"][0].startswith("P") and one["rules"][0] != "P9"],
    ids=lambda vector: vector["name"],
)
def test_the_schema_reads_the_pack_vectors(vector):
    try:
        found = neutral(list(values_by_schema(bytes.fromhex(vector["hex"]))))
    except ev.DecodeError as error:
        assert type(error) in [ERRORS[kind] for kind in (vector["error"], *vector.get("also", ()))]
    else:
        assert found == vector["expected"]


@pytest.mark.parametrize(
    "vector", [one for one in vectors("files.json") if one["rules"][0][0] == "P"], ids=lambda one: one["name"]
)
def test_the_commands_judge_the_pack_vectors_as_reading_does(evalue, vector):
    Path("a.ev").write_bytes(bytes.fromhex(vector["hex"]))
    assert evalue("verify", "a.ev").status == (0 if vector.get("finished") else 1)
    assert evalue("dump", "a.ev", "--json").status == (2 if "error" in vector else 0)
    if evalue("recover", "a.ev", "b.ev").status == 2:
        assert vector["error"] == "unsupported"
    elif vector.get("error") != "unsupported":
        assert evalue("verify", "b.ev").status == 0


def test_the_values_of_a_pack_may_have_exactly_1_mib():
    data = finished(packs.pack(packs.one_group(packs.constant(ev.dumps(bytes(253)))), 4096))
    assert complete_records(data) == list(values_by_schema(data)) == [bytes(253)] * 4096


@each_of("text.json")
def test_text_vectors(vector):
    data, metadata = bytes.fromhex(vector["hex"]), {}
    if "error" in vector:
        with pytest.raises(TextError, match=f"^line {vector['line']}[:,]"):
            from_text(data)
    else:
        assert neutral(from_text(data, metadata)) == vector["expected"]
        assert neutral(metadata) == vector.get("metadata", {"dict": []})


@each_of("digests.json")
def test_digest_vectors(evalue, vector):
    data = bytes.fromhex(vector["hex"])
    format = "ev" if "H6" in vector["rules"] else "value"
    assert evalue("hash", "-", "--format", format, stdin=data).text.split()[0] == vector["digest"]
    assert format == "ev" or ev.digest(ev.loads(data)) == vector["digest"]


@pytest.mark.parametrize("name", SECTIONS)
def test_the_vectors_are_current(name):
    assert (FOLDER / name).read_text() == generate(name), "run `make vectors`"


def test_every_rule_has_a_vector():
    cited = {rule for name in SECTIONS for vector in vectors(name) for rule in vector["rules"]}
    assert sorted(re.findall(r"\*\*([A-Z]\d+)\.\*\*", SPEC)) == sorted(cited)


def test_the_dtype_table_is_the_codes():
    rows = re.findall(r"^\| (\d+) \| (\d+ [a-z].*) \|$", SPEC, re.MULTILINE)
    stated = {
        int(code): (name, int(size)) for size, row in rows for code, name in map(str.split, row.split(","))
    }
    assert stated == {code: dtype[:2] for code, dtype in DTYPES.items()}


@pytest.mark.parametrize(
    ("kind", "source", "listing"), re.findall(r"```example(\S*)\n(.*?)\n(.*?)```", SPEC, re.DOTALL)
)
def test_worked_examples(codec, kind, source, listing):
    value, data = eval(source, {"np": np}), bytes.fromhex(re.sub("#.*", "", listing))
    if kind == "-digest":
        assert ev.digest(value) == hashlib.sha256(data).hexdigest()
        return
    if kind == "-records":
        assert complete_records(data) == value
        return
    if kind == "-read":
        assert_same(codec.loads(data), value)
        return
    encode, decode = {
        "": (codec.dumps, codec.loads),
        "-file": (saved, lambda data: ev.load(io.BytesIO(data))),
        "-executorch": (ev.executorch.dumps, ev.executorch.loads),
    }[kind]
    assert encode(value) == data
    assert_same(decode(data), value)
